"""Maps whose output is relabelled along with their input."""

from dataclasses import dataclass, replace

from invdim._support.validation import check_choice
from invdim.errors import InvalidValueError
from invdim.spaces.base import Space, schema_of
from invdim.spaces.characters import Characters
from invdim.spaces.schema import character_of
from invdim.spaces.tensor import Kind, Tensor


@dataclass(frozen=True, repr=False)
class Equivariant(Space):
    """Polynomial maps from a space to its nodes or edges that commute with relabelling.

    Parameters
    ----------
    space : Sets, Graphs, Hypergraphs or PointClouds
        The input. For point clouds, rotations leave the output as it is.
    output : {"nodes", "edges"}
        One number for each node, or for each edge slot of the space, by its `directed` and `loops`.

    Examples
    --------
    The 2 biases and 15 linear layers of *Invariant and Equivariant Graph Networks*:

    >>> from invdim import Equivariant, Graphs, dimensions
    >>> dimensions(Equivariant(Graphs(), "edges"), 2)
    [2, 15, 117]
    """

    space: Space
    output: str = "nodes"

    def __post_init__(self) -> None:
        schema = schema_of(self.space)
        object.__setattr__(self, "output", check_choice("output", self.output, ["nodes", "edges"]))
        if not schema.has_sizes or not schema.is_invariant:
            raise InvalidValueError(
                "Equivariant needs a space of sets, graphs, hypergraphs or point clouds, not "
                f"{schema.name}."
            )
        self._output()

    def _kinds(self) -> tuple[Kind, ...]:
        return self.space._kinds()

    def _tensors(self) -> tuple[Tensor, ...] | None:
        return self.space._tensors()

    def _output(self) -> Tensor:
        if self.output == "nodes":
            return Tensor("a")
        if len(tensors := self._tensors() or ()) < 2:
            raise InvalidValueError(
                f"{type(self.space).__name__} has no edges. Use output='nodes'; or for maps from "
                "sets to pairs, Graphs with node attributes and no edge attributes."
            )
        return replace(tensors[-1], dim=1, binary=False)

    def _characters(self) -> Characters:
        output = character_of(self._output(), self._kinds())
        return Characters(output=output, parts=schema_of(self.space).characters.parts)

    def _words(self) -> str:
        return f"{self.space._words()}, with one output for each {self.output.removesuffix('s')}"
