"""Labels simple graphs with pynauty if it is installed, and else with our own, slower search.

Only answers that do not depend on the labeller may leave the listing.
"""

from collections.abc import Hashable, Iterable
from functools import cache
from itertools import combinations
from typing import Any

from invdim.enumeration.canonical import canonical_components, generators_of
from invdim.enumeration.factors import Factor, oriented

Edge = tuple[int, int]


@cache
def library() -> Any:
    """pynauty, or None."""
    try:
        import pynauty
    except ImportError:
        return None
    return pynauty


def plain(edges: Iterable[Edge]) -> list[Factor]:
    """A simple graph as a monomial."""
    return [(i, j, 0, 1) for i, j in edges]


def certificate(n_nodes: int, edges: Iterable[Edge]) -> Hashable:
    """Equal for isomorphic simple graphs, and only for them. Never store it, or sort by it."""
    if library() is None:
        present = set(oriented(plain(edges), False))
        absent = set(plain(combinations(range(n_nodes), 2))) - present
        fewer = min(present, absent, key=len)
        return n_nodes, len(present), canonical_components(fewer, False)
    return bytes(library().certificate(_graph(n_nodes, edges)))


def generators(n_nodes: int, edges: Iterable[Edge]) -> list[list[int]]:
    """Permutations that generate the automorphisms of a graph."""
    if library() is None:
        return generators_of(n_nodes, plain(edges), False)
    return list(library().autgrp(_graph(n_nodes, edges))[0])


def _graph(n_nodes: int, edges: Iterable[Edge]) -> Any:
    neighbours: dict[int, list[int]] = {}
    for i, j in edges:
        neighbours.setdefault(i, []).append(j)
    return library().Graph(n_nodes, adjacency_dict=neighbours)
