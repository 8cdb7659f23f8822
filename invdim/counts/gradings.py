"""Counts that are finer or coarser than by degree: by nodes, by tensor, by attribute, or in all.

To tell tensors apart, each but the last gets a *mark*: one digit of a number in a mixed base. The
marks of a monomial's factors add up to a number whose digits count them.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate
from math import comb
from operator import mul
from typing import TYPE_CHECKING

from invdim._support.digits import to_digits
from invdim._support.limits import forcing, refuse_if_costly
from invdim._support.validation import check_choice, shown
from invdim.counts.lookup import Query
from invdim.counts.queries import AnySize
from invdim.errors import InvalidValueError
from invdim.spaces import Space, schema_of
from invdim.spaces.characters import Characters, Part, Size
from invdim.spaces.needs import NODES_TO_COUNT, TENSORS
from invdim.spaces.schema import character_of
from invdim.spaces.tensor import Tensor

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from invdim.engines.methods import Method

GRADINGS = ("nodes", "tensor", "attribute")
Graded = dict[tuple[int, ...], int]


def graded_dimensions(
    space: Space,
    max_degree: int,
    *,
    by: str,
    size: AnySize = None,
    connected: bool = False,
    cache: bool = True,
    force: bool = False,
    executor: "Executor | None" = None,
) -> dict[tuple[int, ...], int]:
    """The exact counts up to a degree, told apart by their nodes or by their factors.

    Parameters
    ----------
    space : space
        What the data are.
    max_degree : int
        The last degree.
    by : {"nodes", "tensor", "attribute"}
        What a key holds. For ``"nodes"``: the degree, then the exact number of nodes of each
        relabelled kind, in order of first appearance. For ``"tensor"``: the number of factors from
        each tensor; for graphs and hypergraphs, (nodes, edges). For ``"attribute"``: the number of
        factors from each attribute of each tensor.
    size, connected, cache, force, executor
        As in `dimensions`.

    Returns
    -------
    dict
        From keys to counts, by ascending degree. Counts that are 0 are left out.

    Examples
    --------
    >>> from invdim import Graphs, Sets, graded_dimensions
    >>> graded_dimensions(Graphs(), 1, by="nodes")
    {(0, 0): 1, (1, 1): 1, (1, 2): 1}
    >>> graded_dimensions(Sets(2), 4, by="attribute")[2, 2]
    9
    """
    query = Query(
        schema_of(space),
        max_degree,
        connected=connected,
        cache=cache,
        force=force,
        executor=executor,
    )
    return graded(query, by, query.schema.size_of(size))


def graded(query: Query, by: str, size: Size) -> Graded:
    """`graded_dimensions`, after the checks of the query."""
    if check_choice("by", by, GRADINGS) == "nodes":
        return _by_nodes(query, size)
    return _by_factors(query, size, graded_tensors(query, by))


def graded_tensors(query: Query, by: str) -> list[Tensor]:
    """What each place of a key counts the factors of."""
    tensors = TENSORS.check(query.schema).tensors or ()
    places = [(t.weight, 1 if by == "tensor" else t.dim) for t in tensors]
    n_places, n_light, n_keys = sum(n for _, n in places), 0, 1
    for weight, n in sorted(places):  # the keys that need nothing heavier
        n_light, most = min(n_light + n, 10**6), min(query.max_degree // weight, 10**6)
        n_keys = max(n_keys, min(comb(n_light + most, min(n_light, most, 40)), 10**60))
    with forcing(query.force):
        refuse_if_costly(
            f"A result by {shown(n_places)} {by}s",
            (3e-5 * min(n_places, 10**30) + 2e-7 * n_keys) * min(n_places, 10**30),
            n_keys * (200 + 8 * min(n_places, 10**30)),
            "Lower the degree, or the number of attributes.",
        )
    if by == "tensor":
        return list(tensors)
    return [replace(tensor, dim=1) for tensor in tensors for _ in range(tensor.dim)]


def _by_nodes(query: Query, size: Size) -> Graded:
    from invdim.engines import dispatch
    from invdim.engines.methods import Problem

    schema = NODES_TO_COUNT.check(query.schema)
    problem = Problem(query.counted(schema.characters), query.max_degree)
    enough = map(max, query.stable_sizes(0), query.stable_sizes(query.max_degree))
    most = tuple(m if n is None else min(n, m) for n, m in zip(size, enough, strict=True))
    return _tally(
        query,
        lambda: dispatch.by_nodes(problem, schema.group, most, query.connected),
        most,
        f"by nodes to degree {shown(query.max_degree)}",
        1 + len(most),
    )


def _by_factors(query: Query, size: Size, tensors: list[Tensor]) -> Graded:
    from invdim.engines import dispatch
    from invdim.engines.methods import Problem

    schema, characters = query.schema, [character_of(t, query.schema.kinds) for t in tensors]
    places = [place for place, character in enumerate(characters) if character]
    bases = [query.max_degree // tensors[place].weight + 1 for place in places[:-1]]
    *marks, n_marks = accumulate(bases, mul, initial=1)
    parts = (
        Part(characters[place], tensors[place].binary, tensors[place].weight, mark)
        for place, mark in zip(places, [*marks, 0], strict=False)
    )
    marked = query.counted(Characters(output=schema.characters.output, parts=parts))
    problem, size = Problem(marked, query.max_degree, n_marks), query.simplest(size)
    tally = _tally(
        query,
        lambda: dispatch.at_sizes(problem, schema.group, [size], query.connected),
        size,
        f"by factors to degree {shown(query.max_degree)}",
        1,
        f"; marks {to_digits(n_marks)} of {marked}",
    )

    def key_of(grade: int) -> tuple[int, ...]:
        key, (left, digits) = [0] * len(tensors), divmod(grade, n_marks)
        for place, base in zip(places, bases, strict=False):
            digits, key[place] = divmod(digits, base)
            left -= key[place] * tensors[place].weight
        for place in places[-1:]:
            key[place] = left // tensors[place].weight
        return tuple(key)

    found = sorted((grade // n_marks, key_of(grade), count) for (grade,), count in tally.items())
    return {key: count for _, key, count in found}


def _tally(
    query: Query,
    choose: Callable[[], "Method"],
    size: Size,
    what: str,
    width: int,
    detail: str = "",
) -> Graded:
    """Look a tally up, or compute it. It is stored as each key and then its count, end to end."""
    key = f"{query.schema.key}{query.qualifiers(size)}; {what}, end to end{detail}"
    flat = (
        query.stored(key)
        or query.compute(
            choose,
            {size: key},
            lambda tally: [n for own, count in sorted(tally.items()) for n in (*own, count)],
            what,
        )[size]
    )
    rows = zip(*[iter(flat)] * (width + 1), strict=True)
    return {row[:-1]: row[-1] for row in rows}


def total_dimension(
    space: Space,
    *,
    size: AnySize,
    cache: bool = True,
    force: bool = False,
    executor: "Executor | None" = None,
) -> int:
    """The invariants of all degrees of a 0/1 space: as many as it has unlabelled objects.

    Parameters
    ----------
    space : space
        All its entries are 0 or 1.
    size : int or mapping
        Of every kind.
    cache, force, executor
        As in `dimensions`.

    Returns
    -------
    int
        The exact count.

    Notes
    -----
    This is Pólya's sum, the mean of 2^(orbits of the entries) over the relabellings.

    Examples
    --------
    >>> from invdim import Graphs, total_dimension
    >>> total_dimension(Graphs(directed=False, loops=False, binary=True), size=10)  # OEIS A000088
    12005168
    """
    from invdim.engines import polya

    schema = schema_of(space)
    if schema.characters.real:
        raise InvalidValueError(
            f"The total is infinite for {schema.words}: a real entry has powers of every degree. "
            "Make every tensor binary, or use dimensions with cumulative=True."
        )
    nodes = schema.whole_size(schema.size_of(size), "The total over all degrees")
    query = Query(schema, 0, cache=cache, force=force, executor=executor, ways_out="Lower the size")
    return _tally(query, lambda: polya.method(schema.characters, nodes), nodes, "all degrees", 1)[
        0,
    ]
