"""A canonical form that is the same everywhere, with or without nauty.

Nodes are ranked by colour refinement. Where that leaves ties, each tied node is put first in turn,
and the least result wins. Of tries that an automorphism makes equivalent, only one is followed.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from math import factorial, prod
from typing import Any, NamedTuple

from invdim.enumeration.factors import NODE, Factor, moved, oriented
from invdim.enumeration.refinement import Links, Refiner, first_tie, ranks, unite


class Component(NamedTuple):
    """A connected monomial in canonical form."""

    n_nodes: int
    factors: tuple[Factor, ...]
    n_automorphisms: int


def canonical_components(factors: Iterable[Factor], directed: bool) -> tuple[Component, ...]:
    """The canonical components of a monomial, largest first. Repeated factors multiply."""
    powers: Counter[tuple[int, int, int]] = Counter()
    for i, j, channel, power in oriented(factors, directed):
        powers[i, j, channel] += power
    merged = [(*key, power) for key, power in powers.items() if power]
    found = (_remembered(n, tuple(sorted(part)), directed) for n, part in _connected(merged))
    return tuple(sorted(found, key=lambda p: (-sum(f[3] for f in p.factors), p)))


def count_automorphisms(components: Iterable[Component]) -> int:
    """The order of the group of a disjoint union."""
    return prod(p.n_automorphisms**n * factorial(n) for p, n in Counter(components).items())


def joined(components: Iterable[Component]) -> list[Factor]:
    """The factors of a disjoint union, with the nodes numbered component by component."""
    factors, first = [], 0
    for component in components:
        factors += moved(component.factors, range(first, first := first + component.n_nodes))
    return factors


def _connected(factors: list[Factor]) -> list[tuple[int, list[Factor]]]:
    members = {node: [node] for factor in factors for node in factor[:2] if node != NODE}
    for i, j, _, _ in factors:
        if j != NODE:
            unite(members, i, j)
    groups = {nodes[0]: nodes for nodes in members.values()}
    index = {NODE: NODE} | {v: i for nodes in groups.values() for i, v in enumerate(nodes)}
    parts: dict[int, list[Factor]] = {first: [] for first in groups}
    for i, j, channel, power in factors:
        parts[members[i][0]].append((index[i], index[j], channel, power))
    return [(len(groups[first]), part) for first, part in parts.items()]


def canonical(n_nodes: int, factors: Sequence[Factor], directed: bool) -> Component:
    """The form of a connected monomial on the nodes 0 to n_nodes - 1."""
    if n_nodes == 1:
        return Component(1, tuple(sorted(factors)), 1)
    start, links = _coloured_graph(n_nodes, factors, directed)
    graph, best = Refiner(links), None
    stack = [(graph.refined(start), 1, 1)]
    while stack:
        colours, order, width = stack.pop()
        if not (cell := first_tie(colours)):
            leaf = tuple(sorted(oriented(moved(factors, colours), directed))), order
            best = min(best or leaf, leaf)
            graph.steps += len(factors)
        elif graph.are_twins(cell):
            stack.append((graph.singled_out(colours, cell), order * factorial(len(cell)), width))
        else:
            orbits = list(graph.orbits(colours, cell))
            # If the other branches fork as this one has, the search ends in so many leaves.
            width *= len(orbits)
            graph.expect(width * graph.size)
            stack += [(child, order * len(nodes), width) for child, nodes in orbits]
    assert best is not None
    return Component(n_nodes, *best)


_remembered = lru_cache(maxsize=1 << 15)(canonical)


def generators_of(n_nodes: int, factors: Sequence[Factor], directed: bool) -> list[list[int]]:
    """Permutations that generate the automorphisms of a monomial."""
    start, links = _coloured_graph(n_nodes, factors, directed)
    graph = Refiner(links)
    colours = graph.refined(start)
    while cell := first_tie(colours):
        colours, _ = next(graph.orbits(colours, cell))
    return [[moves.get(v, v) for v in range(n_nodes)] for moves in graph.automorphisms]


def _coloured_graph(
    n_nodes: int, factors: Sequence[Factor], directed: bool
) -> tuple[list[int], Links]:
    own: list[list[Any]] = [[] for _ in range(n_nodes)]
    between: dict[tuple[int, int], list[Any]] = {}
    # Negative, so that heavy nodes and the tails of arrows come first.
    weights = [0] * n_nodes
    for i, j, channel, power in factors:
        weights[i] -= power
        if j in (i, NODE):
            own[i].append((j == i, channel, -power))
        else:
            weights[j] -= power
            between.setdefault((i, j), []).append((False, channel, -power))
            between.setdefault((j, i), []).append((directed, channel, -power))
    links: Links = [{} for _ in range(n_nodes)]
    labels = ranks([tuple(sorted(label)) for label in between.values()])
    for (i, j), label in zip(between, labels, strict=True):
        links[i][j] = label * n_nodes
    return ranks([(w, *sorted(label)) for w, label in zip(weights, own, strict=True)]), links
