"""Patterns to and from the outside: checked factors, networkx and sympy."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from operator import length_hint
from typing import Any

from invdim._support.limits import refuse_if_costly
from invdim._support.validation import check_integer, check_integers, shown
from invdim.enumeration.cores import reached
from invdim.enumeration.factors import NODE, Factor, NodesAndEdges, moved, oriented
from invdim.enumeration.notation import Described, check_length
from invdim.errors import InvalidTypeError, InvalidValueError

MAX_DIGITS = 18


def checked(described: Iterable[Described], tensors: NodesAndEdges) -> list[Factor]:
    """Number the nodes, and refuse what the space does not have."""
    number: dict[Any, int] = {}
    powers: Counter[tuple[int, int, int]] = Counter()
    for words, first, second, channel, power in described:
        i = number.setdefault(first, len(number))
        j = NODE if second is None else number.setdefault(second, len(number))
        (factor,) = oriented([(i, j, channel, power)], tensors.directed)
        key, tensor, noun = factor[:3], tensors.of(factor), "node" if j == NODE else "edge"
        powers[key] += power
        if max(channel, powers[key]) >= 10**MAX_DIGITS:
            raise InvalidValueError(
                f"{words} makes a power or an attribute's number longer than {MAX_DIGITS} digits. "
                "Choose a smaller one."
            )
        if channel >= tensor.dim:
            raise InvalidValueError(
                f"{words} uses {noun} attribute {channel}, counting from 0, but the space has "
                f"{tensor.dim or 'none'}. Remove it, or choose a space with more."
            )
        if i == j and not tensor.diagonal:
            raise InvalidValueError(
                f"{words} is a loop. Remove it, or use a space with loops=True."
            )
        if tensor.binary and powers[key] > 1:
            raise InvalidValueError(
                f"{words} is repeated, but 0/1 entries equal their squares. Give it once."
            )
    return [(*key, power) for key, power in powers.items()]


def described_in(graph: Any, tensors: NodesAndEdges) -> Iterator[Described]:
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
            if len(powers) != tensors.nodes.dim:
                raise InvalidValueError(
                    f"{words} has {len(powers)} exponents, but needs one for each of the space's "
                    f"{shown(tensors.nodes.dim)} node attributes."
                )
            yield from ((words, node, None, channel, p) for channel, p in enumerate(powers))
    for first, second, channel in graph.edges(data="channel", default=0):
        edge = f"({shown(first)}, {shown(second)})"
        if tensors.edges.dim and graph.is_directed() != tensors.directed:
            has, fix = ("no", "MultiDiGraph") if tensors.directed else ("a", "MultiGraph")
            raise InvalidValueError(
                f"Edge {edge} has {has} direction, unlike the edges of the space. Use a {fix}, "
                f"or a space with directed={graph.is_directed()}."
            )
        channel = check_integer(f"the channel of edge {edge}", channel)
        yield f"Edge {edge}", first, second, channel, 1


def to_networkx(factors: Sequence[Factor], nodes: int, tensors: NodesAndEdges) -> Any:
    """A multigraph with one edge for each factor."""
    import networkx

    edges = sum(power for _, j, _, power in factors if j != NODE)
    exponents = min(nodes * tensors.nodes.dim, 10**200)
    refuse_if_costly(
        f"A graph with {shown(edges)} edges and {shown(nodes * tensors.nodes.dim)} exponents",
        5e-6 * edges + 2e-7 * exponents,
        300 * edges + 8 * exponents,
        "Use the text form, in which a power is one factor.",
    )
    graph = networkx.MultiDiGraph() if tensors.directed else networkx.MultiGraph()
    own = {(i, channel): power for i, j, channel, power in factors if j == NODE}
    for i in range(nodes):
        graph.add_node(i, exponents=tuple(own.get((i, c), 0) for c in range(tensors.nodes.dim)))
    for i, j, channel, power in factors:
        if j != NODE:
            graph.add_edges_from([(i, j)] * power, channel=channel)
    return graph


def to_sympy(factors: Sequence[Factor], size: int, tensors: NodesAndEdges) -> Any:
    """The sum of a monomial's orbit, which a swap and a rotation of the nodes generate."""
    import sympy

    def act(monomial: frozenset[Factor], image: Sequence[int]) -> frozenset[Factor]:
        return frozenset(oriented(moved(monomial, image), tensors.directed))

    def power(factor: Factor) -> Any:
        i, j, channel, exponent = factor
        name = f"x_{i}" if j == NODE else f"A_{i}_{j}"
        return sympy.Symbol(name + f"_{channel}" * (tensors.of(factor).dim > 1)) ** exponent

    images = ([1, 0, *range(2, size)], [*range(1, size), 0]) if size > 1 and factors else ()
    orbit = [start := frozenset(factors), *reached(start, images, act)]
    return sympy.Add(*(sympy.Mul(*map(power, monomial)) for monomial in orbit))
