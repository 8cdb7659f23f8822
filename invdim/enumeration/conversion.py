"""Patterns to and from the outside: checked factors, networkx and sympy."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from operator import length_hint
from typing import Any

from invdim._support.limits import refuse_if_costly
from invdim._support.validation import check_integer, check_integers, shown
from invdim.enumeration.canonical import NODE, Factor
from invdim.enumeration.listing import Convention
from invdim.enumeration.notation import check_length, has_channels
from invdim.errors import InvalidTypeError, InvalidValueError

MAX_DIGITS = 18

Described = tuple[str, Any, Any, int, int]
"""Words that name a factor, its first node, its second node or None, its channel, its power."""


def checked(described: Iterable[Described], convention: Convention) -> list[Factor]:
    """Number the nodes, and refuse what the space does not have."""
    number: dict[Any, int] = {}
    powers: Counter[tuple[int, int, int]] = Counter()
    for words, first, second, channel, power in described:
        i = number.setdefault(first, len(number))
        j = NODE if second is None else number.setdefault(second, len(number))
        kind, dim = ("node", convention.node_dim) if j == NODE else ("edge", convention.edge_dim)
        key = (i, j, channel) if convention.directed or j == NODE or i < j else (j, i, channel)
        powers[key] += power
        if max(channel, powers[key]) >= 10**MAX_DIGITS:
            raise InvalidValueError(
                f"{words} makes a power or an attribute's number longer than {MAX_DIGITS} digits. "
                "Choose a smaller one."
            )
        if channel >= dim:
            raise InvalidValueError(
                f"{words} uses {kind} attribute {channel}, counting from 0, but the space has "
                f"{dim or 'none'}. Remove it, or choose a space with more."
            )
        if i == j and not convention.loops:
            raise InvalidValueError(
                f"{words} is a loop. Remove it, or use a space with loops=True."
            )
        if convention.binary and j != NODE and powers[key] > 1:
            raise InvalidValueError(
                f"{words} is repeated, but 0/1 entries equal their squares. Give it once."
            )
    return [(*key, power) for key, power in powers.items()]


def described_in(graph: Any, convention: Convention) -> Iterator[Described]:
    """The factors of a networkx graph."""
    import networkx

    if not isinstance(graph, networkx.Graph):
        raise InvalidTypeError(f"graph must be a networkx graph, but is {shown(graph)}.")
    n_factors = graph.number_of_edges()
    check_length(n_factors)
    for node, exponents in graph.nodes(data="exponents"):
        if exponents is not None:
            words = f"Node {shown(node)}"
            check_length(n_factors := n_factors + length_hint(exponents))
            powers = check_integers(f"the exponents of node {shown(node)}", exponents)
            if len(powers) != convention.node_dim:
                raise InvalidValueError(
                    f"{words} has {len(powers)} exponents, but needs one for each of the space's "
                    f"{shown(convention.node_dim)} node attributes."
                )
            yield from ((words, node, None, channel, p) for channel, p in enumerate(powers))
    for first, second, channel in graph.edges(data="channel", default=0):
        edge = f"({shown(first)}, {shown(second)})"
        if convention.edge_dim and graph.is_directed() != convention.directed:
            has, fix = ("no", "MultiDiGraph") if convention.directed else ("a", "MultiGraph")
            raise InvalidValueError(
                f"Edge {edge} has {has} direction, unlike the edges of the space. Use a {fix}, "
                f"or a space with directed={graph.is_directed()}."
            )
        yield (
            f"Edge {edge}",
            first,
            second,
            check_integer(f"the channel of edge {edge}", channel),
            1,
        )


def to_networkx(factors: Sequence[Factor], nodes: int, convention: Convention) -> Any:
    """A multigraph with one edge for each factor."""
    import networkx

    edges = sum(power for _, j, _, power in factors if j != NODE)
    exponents = min(nodes * convention.node_dim, 10**200)
    refuse_if_costly(
        f"A graph with {shown(edges)} edges and {shown(nodes * convention.node_dim)} exponents",
        5e-6 * edges + 2e-7 * exponents,
        300 * edges + 8 * exponents,
        "Use the text form, in which a power is one factor.",
    )
    graph = networkx.MultiDiGraph() if convention.directed else networkx.MultiGraph()
    own = {(i, channel): power for i, j, channel, power in factors if j == NODE}
    for i in range(nodes):
        graph.add_node(i, exponents=tuple(own.get((i, c), 0) for c in range(convention.node_dim)))
    for i, j, channel, power in factors:
        if j != NODE:
            graph.add_edges_from([(i, j)] * power, channel=channel)
    return graph


def to_sympy(factors: Sequence[Factor], size: int, convention: Convention) -> Any:
    """The sum of a monomial's orbit, which a swap and a rotation of the nodes generate."""
    import sympy

    def moved(monomial: frozenset[Factor], image: Sequence[int]) -> frozenset[Factor]:
        found = ((image[i], NODE if j == NODE else image[j], c, p) for i, j, c, p in monomial)
        return frozenset(
            (j, i, c, p) if not convention.directed and 0 <= j < i else (i, j, c, p)
            for i, j, c, p in found
        )

    def power(factor: Factor) -> Any:
        i, j, channel, exponent = factor
        name = f"x_{i}" if j == NODE else f"A_{i}_{j}"
        return sympy.Symbol(name + f"_{channel}" * has_channels(factor, convention)) ** exponent

    orbit = [frozenset(factors)]
    seen = set(orbit)
    images = ([1, 0, *range(2, size)], [*range(1, size), 0]) if size > 1 and factors else ()
    for monomial in orbit:
        for image in images:
            if (new := moved(monomial, image)) not in seen:
                seen.add(new)
                orbit.append(new)
    return sympy.Add(*(sympy.Mul(*map(power, monomial)) for monomial in orbit))
