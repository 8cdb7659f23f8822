"""Maps whose output is relabelled along with their input."""

from dataclasses import dataclass

from invdim._support.validation import check_choice
from invdim.errors import InvalidValueError
from invdim.spaces.base import Rotations, Space, check_space
from invdim.spaces.characters import NODES, ONE, Characters


@dataclass(frozen=True)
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

    _has_patterns = False
    _counted_things = "Equivariant polynomial maps"

    def __post_init__(self) -> None:
        name = type(check_space(self.space)).__name__
        object.__setattr__(self, "output", check_choice("output", self.output, ["nodes", "edges"]))
        if not self.space._has_sizes or self.space._characters().output != ONE:
            raise InvalidValueError(
                f"Equivariant needs a space of sets, graphs, hypergraphs or point clouds, not {name}."
            )
        if self.output == "edges" and not self.space._edge_slots():
            raise InvalidValueError(
                f"{name} has no edges. Use output='nodes'; or for maps from sets to pairs, "
                "Graphs with node attributes and no edge attributes."
            )

    def _characters(self) -> Characters:
        output = NODES if self.output == "nodes" else self.space._edge_slots()
        return self.space._characters()._replace(output=output)

    def _rotations(self) -> Rotations | None:
        return self.space._rotations()

    def _words(self) -> str:
        return f"{self.space._words()}, with one output for each {self.output.removesuffix('s')}"
