"""The factors that a pattern may hold: entries of the tensors of its space."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from invdim.spaces import schema_of
from invdim.spaces.needs import FACTORS
from invdim.spaces.tensor import Tensor

NODE = -1
Factor = tuple[int, int, int, int]
"""(i, j, channel, power): a power of an edge's entry, or of node i's attribute if j is NODE."""


class NodesAndEdges(NamedTuple):
    """The tensors with one axis and with two. Where the second is missing, it has no entries."""

    nodes: Tensor
    edges: Tensor = Tensor("aa", 0, symmetry="symmetric", diagonal=False)

    @property
    def directed(self) -> bool:
        """Whether (i, j) and (j, i) are separate entries."""
        return self.edges.symmetry is None

    def of(self, factor: Factor) -> Tensor:
        """The tensor whose entry a factor is."""
        return self.nodes if factor[1] == NODE else self.edges

    @property
    def n_roles(self) -> int:
        """Relabelling mixes the coordinates of one role: a node attribute, a channel, its loops."""
        return self.nodes.dim + self.edges.dim * (1 + self.edges.diagonal)

    def role_of(self, factor: Factor) -> int:
        """The role of the coordinate in a factor."""
        i, j, channel, _ = factor
        return channel if j == NODE else self.nodes.dim + self.edges.dim * (i == j) + channel


def tensors_of(space: Any) -> NodesAndEdges:
    """Refuses spaces that have no patterns."""
    return NodesAndEdges(*FACTORS.check(schema_of(space)).tensors or ())


def oriented(factors: Iterable[Factor], directed: bool) -> Iterable[Factor]:
    """One name for each entry: an undirected edge starts at its lesser node."""
    return (
        factors if directed else [(f[1], f[0], *f[2:]) if 0 <= f[1] < f[0] else f for f in factors]
    )


def moved(factors: Iterable[Factor], image: Sequence[int]) -> list[Factor]:
    """The factors after each node has gone to its image."""
    return [(image[i], NODE if j == NODE else image[j], c, p) for i, j, c, p in factors]
