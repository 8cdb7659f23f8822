"""The one description of a space, which is all that other packages know of it."""

from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import Any

from invdim._support.validation import check_integer
from invdim.errors import InvalidTypeError, InvalidValueError
from invdim.spaces.characters import ONE, ZERO, Character, Characters, tuples
from invdim.spaces.tensor import FiniteGroup, Kind, Rotations, Tensor


@dataclass(frozen=True)
class Schema:
    """The kinds of nodes with the group on each, the tensors over them, and the output."""

    kinds: tuple[Kind, ...]
    tensors: tuple[Tensor, ...] | None
    """None for a space that states only its characters."""
    output: Tensor
    characters: Characters
    words: str = field(compare=False)
    """The space and its conventions, for headers."""
    name: str = field(compare=False)
    """Of the space's class, for messages."""

    @cached_property
    def key(self) -> str:
        """Text that two spaces share only if all their counts agree. Stored tables go by it."""
        parts = [str(self.characters)] * self.has_sizes + [f"group {self.group}"] * bool(self.group)
        return "; ".join(parts)

    @property
    def group(self) -> Rotations | FiniteGroup | None:
        """What acts beside the relabelling, on an axis of fixed length."""
        return next((kind.group for kind in self.kinds if not isinstance(kind.group, str)), None)

    @property
    def has_sizes(self) -> bool:
        """Whether there are nodes to relabel."""
        return any(kind.group == "relabelling" for kind in self.kinds)

    @property
    def is_invariant(self) -> bool:
        """Whether the output is one number."""
        return self.characters.output == ONE

    def stable_size(self, degree: int) -> int:
        """The size from which the count at this degree no longer grows."""
        return self.characters.stable_size(degree)

    def check_size(self, size: Any) -> int | None:
        """Accept a size that the space can have. None is the stable range."""
        if size is not None and not self.has_sizes:
            raise InvalidValueError(
                f"size is not defined for {self.name}, whose generators fix the number of "
                "coordinates. Leave it out."
            )
        return None if size is None else check_integer("size", size)

    def coordinates(self, size: int | None) -> tuple[int, int, int]:
        """The numbers of real coordinates, 0/1 coordinates and outputs at a size."""
        if size is None and self.has_sizes:
            raise InvalidTypeError("size must be an integer: all polynomials never stabilise.")
        real, binary, output = (part.coordinates(size or 0) for part in self.characters)
        return real, binary, output


def characters_of(
    kinds: tuple[Kind, ...], tensors: tuple[Tensor, ...], output: Tensor
) -> Characters:
    """How relabelling permutes the entries. It leaves an axis of fixed length alone."""
    groups = dict(kinds)

    def of_axes(tensor: Tensor, name: str, count: int) -> Character:
        if not isinstance(group := groups[name], str):
            return ONE * group.dim**count
        return tuples(count, ordered=not tensor.symmetry, repeats=tensor.diagonal)

    def of(tensor: Tensor) -> Character:
        return prod(
            (of_axes(tensor, *axes) for axes in tensor.axes.items()), start=ONE * tensor.dim
        )

    real, binary = (sum((of(t) for t in tensors if t.binary == b), ZERO) for b in (False, True))
    return Characters(real, binary, of(output))
