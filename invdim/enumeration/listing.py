"""Lists patterns as recipes, without labelling each one.

A connected pattern is a skeleton with a rooted tree on each node and a bundle of factors on each
edge. The skeleton is the pattern's core or, for a tree, its central node or edge. Rooted trees are
multisets of smaller ones. So only cores need labels, and they are few; their decorations are listed
up to their automorphisms. The order of every loop here is part of the promised order.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, combinations, combinations_with_replacement, islice, product
from operator import itemgetter
from typing import Any

from invdim.enumeration.cores import Core, automorphisms, cores, seconds_for, seconds_for_group
from invdim.enumeration.factors import NODE, Factor, NodesAndEdges
from invdim.enumeration.multisets import Multisets
from invdim.enumeration.tables import Tables

Channels = tuple[int, ...]
Bundle = tuple[Channels, ...]
"""The factors between two nodes; if directed, those forwards and then those backwards."""
Tree = tuple[Channels, Channels, tuple[Any, ...]]
"""The root's attributes, its loops, and its branches. A branch is a tree, then its bundle."""
Recipe = tuple[int, Core, tuple[Any, ...]]
"""A skeleton's nodes and edges, then a tree for each node and a flattened bundle for each edge."""

_CHUNK = 20_000


class Listing:
    """The recipes of one space, and the tables of small parts that they share."""

    def __init__(self, tensors: NodesAndEdges, tables: Tables) -> None:
        (self._nodes, self._edges), self._directed = tensors, tensors.directed
        self._tables = tables
        self._bundles = tables.of(self._make_bundles)
        self._trees = tables.of(lambda k, v: self._make_trees(k, v, v))
        self._branches = tables.of(self._make_branches)
        self._tree_rows = tables.of(self._make_tree_rows)
        self._bundle_rows = tables.of(self._make_bundle_rows)
        self._forests = Multisets(
            self._branches, lambda k, v: v <= k and self._holds(k, v, v), tables
        )
        reach = 2 if tensors.edges.dim else 1
        self.unions = Multisets(
            self.connected,
            lambda k, v: v <= reach * k and self._holds(k, v, v * (v - 1) // 2),
            tables,
        )

    def _holds(self, degree: int, nodes: int, pairs: int) -> bool:
        """Whether so many nodes and joined pairs have room for a degree, as 0/1 entries may not."""
        slots = self._edges.dim * (nodes * self._edges.diagonal + pairs * (1 + self._directed))
        fits = slots >= degree if self._edges.binary else slots > 0 or not degree
        return fits or bool(nodes and self._nodes.dim)

    def connected(self, degree: int, nodes: int) -> Iterator[Recipe]:
        """The connected patterns with exactly this degree and number of nodes."""
        if not degree or not 1 <= nodes <= (degree + 1 if self._edges.dim else 1):
            return
        if not self._holds(degree, nodes, nodes * (nodes - 1) // 2):
            return
        if self._holds(degree, nodes, nodes - 1):
            yield from self._on_trees(degree, nodes)
        for n in range(3, nodes + 1):
            for m in range(n, min(degree - (nodes - n), n * (n - 1) // 2) + 1):
                if self._holds(degree, nodes, m + nodes - n):
                    yield from self._on_cores(n, m, degree, nodes)

    def _on_trees(self, degree: int, nodes: int) -> Iterator[Recipe]:
        if nodes != 2:
            trees = self._make_trees(degree, nodes, (nodes - 1) // 2)
            yield from ((1, (), (tree,)) for tree in trees)
        if nodes % 2 == 0:
            yield from self._two_equal_halves(degree, nodes // 2)

    def _room(self, degree: int) -> int:
        """How many of so many factors the channels of one entry can take."""
        return (
            degree if self._edges.dim and not self._edges.binary else min(degree, self._edges.dim)
        )

    def _edge_factors(self, degree: int) -> Iterator[Channels]:
        choose = combinations if self._edges.binary else combinations_with_replacement
        return _chosen(choose, self._edges.dim, degree)

    def _make_bundles(self, degree: int) -> Iterator[Bundle]:
        if not self._directed:
            yield from zip(self._edge_factors(degree))
            return
        for back in range(degree - self._room(degree), self._room(degree) + 1):
            for forth in self._edge_factors(degree - back):
                yield from ((forth, others) for others in self._edge_factors(back))

    def _roots(self, degree: int) -> Iterator[tuple[Channels, Channels]]:
        node_dim, most = self._nodes.dim, self._room(degree) * self._edges.diagonal
        for k in range(0 if node_dim else degree, most + 1):
            for own in _chosen(combinations_with_replacement, node_dim, degree - k):
                yield from ((own, loops) for loops in self._edge_factors(k))

    def _make_trees(self, degree: int, nodes: int, widest: int) -> Iterator[Tree]:
        if not self._holds(degree, nodes, nodes - 1):
            return
        for own in range(degree - nodes + 1, -1, -1) if nodes > 1 else [degree]:
            for root in self._roots(own):
                forests = self._forests(degree - own, nodes - 1, widest)
                if (first := next(forests, None)) is None:
                    break  # nor has any other root
                yield from ((*root, forest) for forest in chain([first], forests))

    def _make_branches(self, degree: int, nodes: int) -> Iterator[tuple[Any, ...]]:
        for k in range(degree - nodes + 1, 0, -1):
            for bundle in self._bundles(k):
                yield from ((tree, *bundle) for tree in self._trees(degree - k, nodes))

    def _two_equal_halves(self, degree: int, half: int) -> Iterator[Recipe]:
        edge = ((0, 1),)
        rows = (
            (a, b, *bundle)
            for k in range(degree - 2 * half + 2, 0, -1)
            for bundle in self._make_bundles(k)
            for first in range(degree - k - half + 1, half - 2, -1)
            for a, b in product(self._trees(first, half), self._trees(degree - k - first, half))
        )
        swap = self._action(edge, (1, 0))
        return ((2, edge, row) for row in rows if swap(row) <= row)

    def _make_tree_rows(self, length: int, degree: int, nodes: int) -> Iterator[tuple[Tree, ...]]:
        if not self._holds(degree, nodes, nodes - length):
            return
        if length == 1:
            yield from zip(self._trees(degree, nodes))
            return
        for v in range(nodes - length + 1, 0, -1):
            for k in range(degree - (nodes - v - length + 1), v - 2, -1):
                if trees := self._trees(k, v):
                    rests = self._tree_rows(length - 1, degree - k, nodes - v)
                    yield from ((tree, *rest) for tree in trees for rest in rests)

    def _make_bundle_rows(self, length: int, degree: int) -> Iterator[Bundle]:
        if not self._holds(degree, 0, length):
            return
        if length == 1:
            yield from self._bundles(degree)
            return
        for k in range(degree - length + 1, 0, -1):
            if bundles := self._bundles(k):
                rests = self._bundle_rows(length - 1, degree - k)
                yield from (bundle + rest for bundle in bundles for rest in rests)

    def _decorations(self, n: int, m: int, degree: int, nodes: int) -> Iterator[tuple[Any, ...]]:
        for k in range(degree - (nodes - n), m - 1, -1):
            if self._holds(k, 0, m) and self._holds(degree - k, nodes, nodes - n):
                trees = self._tree_rows(n, degree - k, nodes)
                yield from (row + rest for rest in self._bundle_rows(m, k) for row in trees)

    def _on_cores(self, n: int, m: int, degree: int, nodes: int) -> Iterator[Recipe]:
        def chunks(skip: int) -> Iterator[list[Any]]:
            rows = islice(self._decorations(n, m, degree, nodes), skip, None)
            return iter(lambda: list(islice(rows, _CHUNK)), [])

        self._tables.expect(seconds_for(n, m))
        first = next(chunks(0), [])
        for core in cores(n, m) if first else ():
            self._tables.expect(seconds_for_group(n, core) if len(first) > 1 else 0)
            group = automorphisms(n, core) if len(first) > 1 else []
            actions = self._tables.listed(self._action(core, element) for element in group)
            for rows in chain([first], chunks(_CHUNK) if len(first) == _CHUNK else ()):
                for action in actions:  # of each orbit, only the greatest row stays
                    rows = [row for row in rows if action(row) <= row]
                yield from [(n, core, row) for row in rows]

    def _action(self, edges: Core, image: Sequence[int]) -> Callable[[Any], Any]:
        """How an automorphism permutes a row of decorations."""
        arcs = [arc for i, j in edges for arc in [(i, j), (j, i)][: 1 + self._directed]]
        place = {arc: slot for slot, arc in enumerate(arcs, len(image))}
        moved = [place.get((image[i], image[j])) or place[image[j], image[i]] for i, j in arcs]
        return itemgetter(*image, *moved)


def _chosen(choose: Callable[..., Iterator[Channels]], dim: int, count: int) -> Iterator[Channels]:
    """itertools spends time on both numbers even where one of them settles the answer."""
    return choose(range(dim), count) if dim and count else iter([()] * (not count))


def expand(recipes: Sequence[Recipe]) -> list[Factor]:
    """The factors of a union of recipes."""
    factors: list[Factor] = []
    trees: list[Tree] = []

    def tie(i: int, j: int, bundle: Sequence[Channels]) -> None:
        for ends, channels in zip(((i, j), (j, i)), bundle, strict=False):
            factors.extend((*ends, channel, 1) for channel in channels)

    for n, edges, row in recipes:
        first, width = len(trees), (len(row) - n) // max(len(edges), 1)
        trees += row[:n]
        for slot, (i, j) in enumerate(edges):
            tie(first + i, first + j, row[n + slot * width : n + (slot + 1) * width])
    for node, (attributes, loops, branches) in enumerate(trees):
        tie(node, NODE, [attributes])
        tie(node, node, [loops])
        for tree, *bundle in branches:
            tie(node, len(trees), bundle)
            trees.append(tree)
    return factors
