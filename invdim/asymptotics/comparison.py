"""Exact counts beside the growth law and the close estimate."""

from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Executor
from math import log

from invdim._support.precision import exported, mp
from invdim._support.validation import check_integers
from invdim.asymptotics.growth import estimate, growth_law, set_dimension, stated_accuracy
from invdim.counts.queries import dimensions
from invdim.errors import InvalidValueError
from invdim.report.table import Column, Table
from invdim.spaces import Space, schema_of

_ROUNDING = 1e-9


def compare_asymptotics(
    space: Space,
    degrees: Iterable[int],
    *,
    cache: bool = True,
    force: bool = False,
    executor: Executor | None = None,
) -> Table:
    """The exact count, the paper's law, the close estimate and their ratios, by degree.

    The options are those of `dimensions`.

    Examples
    --------
    >>> from invdim import Graphs, compare_asymptotics
    >>> result = compare_asymptotics(Graphs(), [20, 60])
    >>> [round(ratio, 3) for ratio in result["log count / law"]]
    [0.664, 0.605]
    >>> [round(ratio, 4) for ratio in result["count / estimate"]]
    [1.0166, 1.0054]
    """
    set_dimension(space)
    chosen = check_integers("degrees", degrees)
    if not chosen:
        raise InvalidValueError("degrees is empty. Give at least one, such as [10, 20].")
    counts = dimensions(space, max(chosen), cache=cache, force=force, executor=executor)
    return comparison(space, [(k, counts[k]) for k in chosen])


def comparison(
    space: Space, counts: Iterable[tuple[int, int]], listed: Mapping[int, int] | None = None
) -> Table:
    """The comparison for given pairs of degree and count, and the counts found by listing."""
    rows = []
    for k, count in counts:
        law, close = float(growth_law(space, k)), estimate(space, k).value
        with mp.workprec(53):
            estimated = mp.exp(close)
            ratio = float(count / estimated)
        second = [listed.get(k)] if listed else []
        rows.append(
            (k, count, *second, law, log(count) / law if law else None, exported(estimated), ratio)
        )
    columns = [
        Column("degree"),
        Column("count", "exact"),
        *([Column("listed", "exact")] if listed else []),
        Column("law", "asymptotic"),
        Column("log count / law", "numerical"),
        Column("estimate", "asymptotic"),
        Column("count / estimate", "numerical"),
    ]
    law_text, method = (
        ("k log k", "mass formula")
        if set_dimension(space) is None
        else ("C_r k^(r/(r+1))", "saddle point")
    )
    note = f"The law, {law_text}, is for the logarithm of the count. The estimate is the {method}."
    return Table(f"Growth of the stable counts for {schema_of(space).words}", columns, rows, [note])


def promises(space: Space) -> str:
    """What `faults` checks, in words."""
    if set_dimension(space) is None:
        return "every count is above its proven lower bound, and within 2.5/k of its estimate"
    return "every count is below its proven upper bound, and within 0.4/sqrt(k) of its estimate"


def faults(
    space: Space, counts: Mapping[int, int], listed: Mapping[int, int] | None = None
) -> Iterator[str]:
    """A sentence for each count that breaks a proven bound, the stated accuracy or the listing."""
    is_graph = set_dimension(space) is None
    for k, count in counts.items():
        if listed and listed.get(k, count) != count:
            yield f"At degree {k} the count differs from the number of patterns listed."
        close, bound = estimate(space, k)
        slack = _ROUNDING * (1 + abs(bound))
        if is_graph and log(count) < bound - slack:
            yield f"At degree {k} the count is below its proven lower bound."
        if not is_graph and log(count) > bound + slack:
            yield f"At degree {k} the count is above its proven upper bound."
        if abs(log(count) - close) > stated_accuracy(space, k):
            yield f"At degree {k} the estimate is outside its stated accuracy."
