"""The only door to pynauty. Only answers that do not depend on its labels may leave the listing."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from invdim.validation import require

Edge = tuple[int, int]


@cache
def library() -> Any:
    """pynauty, or an error that says how to get it."""
    return require("pynauty", "Listing or comparing the patterns of graphs", "pynauty")


def certificate(n_nodes: int, edges: Iterable[Edge]) -> bytes:
    """Equal for isomorphic simple graphs, and only for them. Never store it, or sort by it."""
    return bytes(library().certificate(_graph(n_nodes, edges)))


def generators(n_nodes: int, edges: Iterable[Edge]) -> list[list[int]]:
    """Permutations that generate the automorphisms of a simple graph."""
    return list(library().autgrp(_graph(n_nodes, edges))[0])


def orbits(colours: Sequence[Any], edges: Iterable[Edge]) -> list[int]:
    """For each node of a coloured simple graph, the first node of its orbit."""
    cells: dict[Any, set[int]] = {}
    for node, colour in enumerate(colours):
        cells.setdefault(colour, set()).add(node)
    return list(library().autgrp(_graph(len(colours), edges, list(cells.values())))[3])


def _graph(n_nodes: int, edges: Iterable[Edge], cells: Sequence[set[int]] = ()) -> Any:
    neighbours: dict[int, list[int]] = {}
    for i, j in edges:
        neighbours.setdefault(i, []).append(j)
    return library().Graph(n_nodes, adjacency_dict=neighbours, vertex_coloring=cells)
