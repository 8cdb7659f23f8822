"""One array of a sample, and the groups that act on its axes."""

import hashlib
from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple


@dataclass(frozen=True)
class Tensor:
    """An array whose axes run over nodes. Axes with one name are relabelled together."""

    indices: str
    dim: int = 1
    symmetry: Literal["symmetric"] | None = None
    diagonal: bool = True
    binary: bool = False

    @property
    def axes(self) -> Counter[str]:
        """How many axes each kind has, in order of first appearance."""
        return Counter(self.indices)


SCALAR = Tensor("")


class Rotations(NamedTuple):
    """The group O(dim), or without reflections SO(dim)."""

    dim: int
    reflections: bool

    def __str__(self) -> str:
        return f"{'O' if self.reflections else 'SO'}({self.dim})"


class FiniteGroup(NamedTuple):
    """The group that some permutations or matrices generate."""

    generators: tuple[Any, ...]

    @property
    def dim(self) -> int:
        """The coordinates that it acts on."""
        return len(self.generators[0])

    @property
    def has_matrices(self) -> bool:
        """Whether the generators are matrices."""
        return isinstance(self.generators[0][0], tuple)

    def __str__(self) -> str:
        return hashlib.sha256(repr(self.generators).encode()).hexdigest()


class Kind(NamedTuple):
    """What an axis runs over: any number of nodes that are relabelled, or a group's fixed range."""

    name: str
    group: Literal["relabelling"] | Rotations | FiniteGroup = "relabelling"
