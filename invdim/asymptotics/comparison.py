"""Exact counts beside the growth law and the close estimate."""

from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Executor
from math import log

from invdim._support.precision import GUARD_BITS, exported, mp, to_mpf
from invdim._support.validation import check_integers
from invdim.asymptotics.growth import GrowthLaw, law_of
from invdim.counts.queries import dimensions
from invdim.errors import InvalidValueError
from invdim.report.table import Table, columns
from invdim.spaces import Space, schema_of
from invdim.spaces.schema import Schema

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

    Parameters
    ----------
    space : space
        Sets, or graphs with real entries.
    degrees : iterable of int
        The degrees to compare at.
    cache : bool
        If false, count afresh.
    force : bool
        Lift the cost limit.
    executor : concurrent.futures.Executor, optional
        Runs the pieces of a long count, as in `dimensions`.

    Returns
    -------
    Table
        One row for each degree.

    Notes
    -----
    The law, `growth_law`, is compared with the logarithm of the count. The estimate, the
    exponential of `estimate_log_dimension`, is compared with the count itself.

    References
    ----------
    .. [1] *Dimension-Free Scaling Laws for Invariant Score Matching*, appendices E.4 and E.6.

    Examples
    --------
    >>> from invdim import Graphs, compare_asymptotics
    >>> result = compare_asymptotics(Graphs(), [20, 60])
    >>> [round(ratio, 3) for ratio in result["log count / law"]]
    [0.664, 0.605]
    >>> [round(ratio, 4) for ratio in result["count / estimate"]]
    [1.0166, 1.0054]
    """
    law_of(schema := schema_of(space))
    chosen = check_integers("degrees", degrees)
    if not chosen:
        raise InvalidValueError("degrees is empty. Give at least one, such as [10, 20].")
    counts = dimensions(space, max(chosen), cache=cache, force=force, executor=executor)
    return comparison(schema, [(k, counts[k]) for k in chosen], {})


def comparison(
    schema: Schema, counts: Iterable[tuple[int, int]], listed: Mapping[int, int]
) -> Table:
    """The comparison for given pairs of degree and count, and the counts found by listing."""
    law, rows = law_of(schema), []
    for k, count in counts:
        with mp.workprec(GUARD_BITS):
            term = float(law.leading_term(to_mpf(k)))
        with mp.workprec(53):
            estimated = mp.exp(law.estimate(k)[0])
            close = exported(estimated), float(count / estimated)
        second = [listed.get(k)] if listed else []
        rows.append((k, count, *second, term, log(count) / term if term else None, *close))
    heads = columns("label", "degree") + columns("exact", "count", *["listed"] * bool(listed))
    for name, ratio in (("law", "log count / law"), ("estimate", "count / estimate")):
        heads += columns("asymptotic", name) + columns("numerical", ratio)
    note = f"The law, {law.formula}, is for the logarithm of the count. The estimate is the "
    title = f"Growth of the stable counts for {schema.words}"
    return Table(title, heads, rows, [f"{note}{law.method}."])


def verdict(law: GrowthLaw, faults: list[str]) -> str:
    """Whether the checks of `faults` passed, and if so what they were."""
    right, _, which = law.bound_sides
    passed = f"passed; every count is {right} its proven {which} bound, and within "
    return (
        "Verdict: FAILED." if faults else f"Verdict: {passed}{law.accuracy_words} of its estimate."
    )


def faults(law: GrowthLaw, counts: Mapping[int, int], listed: Mapping[int, int]) -> Iterator[str]:
    """A sentence for each count that breaks a proven bound, the stated accuracy or the listing."""
    _, wrong, which = law.bound_sides
    for k, count in counts.items():
        if listed.get(k, count) != count:
            yield f"At degree {k} the count differs from the number of patterns listed."
        close, bound = law.estimate(k)
        excess = {"above": log(count) - bound, "below": bound - log(count)}
        if excess[wrong] > _ROUNDING * (1 + abs(bound)):
            yield f"At degree {k} the count is {wrong} its proven {which} bound."
        if abs(log(count) - close) > law.stated_accuracy(k):
            yield f"At degree {k} the estimate is outside its stated accuracy."
