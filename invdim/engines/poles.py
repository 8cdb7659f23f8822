"""From a series of counts to a rational function.

Every pole is a root of unity. Given a bound on the order of each, enough counts fix the numerator,
and a few spare ones check it.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, product
from math import inf, lcm, prod

from flint import fmpz_poly

from invdim._support.limits import refuse_if_costly
from invdim.engines.arithmetic import divide_exactly, divisors, totient
from invdim.engines.cycle_types import visit_work
from invdim.engines.permutations import CycleType, cycle_types, shards
from invdim.engines.series import Denominator
from invdim.errors import VerificationError
from invdim.spaces.characters import NODES, Characters, Part, tuples
from invdim.spaces.tensor import FiniteGroup, Rotations

Poles = Counter[int]
"""The order of the pole at the primitive k-th roots of unity, for each k."""

SPARE_TERMS = 10
_DOUBLINGS = 20


def pole_bounds(
    characters: Characters, group: Rotations | FiniteGroup | None, size: tuple[int, ...]
) -> Iterator[Poles]:
    """Growing bounds, so that a caller can give up early. The last one holds."""
    if isinstance(group, FiniteGroup):
        from invdim.engines.finite_groups.molien_sum import factors

        yield sum((_highest(factor.terms()) for factor in factors(group)), Counter())
        return
    parts = [part for part in characters.parts if not part.binary]
    if group:  # The invariants are a finite module over the polynomials in the inner products.
        parts = [Part(tuples(2, ordered=False, repeats=True), weight=2)]
    real = Characters(parts=parts)
    found = +Counter({1: real.real.coordinates(size)})
    yield found
    if found and real == Characters(NODES * (dim := real.real.coordinates([1] * len(size)))):
        yield of_points(dim, size[0])
    elif found:
        seconds = visit_work(real, size, inf).seconds
        refuse_if_costly("Finding the poles of this series", seconds, 1e6, "Choose a smaller size.")
        every = (g for shard in reversed(shards(size)) for g in cycle_types(size, shard))
        for g in chain(_with_equal_cycles(size), every):
            if not (own := _highest([g.denominator(parts)])) <= found:
                yield (found := found | own)


def _with_equal_cycles(size: tuple[int, ...]) -> Iterator[CycleType]:
    """A few cycle types that raise the bound quickly."""
    for lengths in product(*(range(1, n + 1) if n else [1] for n in size)):
        yield CycleType([[(a, n // a), (1, n % a)] for a, n in zip(lengths, size, strict=True)])


def of_points(dim: int, size: int) -> Poles:
    """The bound for a set of points."""
    return +Counter({k: dim * (size // k) for k in range(1, size + 1)})


def _highest(denominators: Iterable[Denominator]) -> Poles:
    found: Poles = Counter()
    for denominator in denominators:
        orders: Poles = Counter()
        for period, exponent in denominator:
            orders.update(dict.fromkeys(divisors(period), exponent))
        found |= orders
    return found


def degree_of(poles: Poles) -> int:
    """The degree of the least denominator with these poles."""
    return sum(totient(k) * order for k, order in poles.items())


def rational_function(counts: list[int], poles: Poles) -> tuple[list[int], Denominator]:
    """The numerator's coefficients, and one factor 1 - t^a for each order of the pole at 1."""
    numerator = fmpz_poly(counts).mul_low(_polynomial(poles), len(counts))
    if numerator.degree() >= len(counts) - SPARE_TERMS:
        raise VerificationError(
            "A closed form failed its check: it disagrees with the spare counts. No result is "
            "given. Please report this, with the call that caused it."
        )
    poles = poles.copy()
    for k in poles:
        factor = _polynomial(Counter([k]))
        while poles[k] and not (division := divmod(numerator, factor))[1]:
            numerator = division[0]
            poles[k] -= 1
    periods = [1] * poles[1]
    for k in sorted(poles, reverse=True):
        periods.sort(key=lambda a: (a % k > 0, lcm(a, k)))
        periods[: poles[k]] = [lcm(a, k) for a in periods[: poles[k]]]
    chosen = _highest([tuple(Counter(periods).items())])
    numerator *= divide_exactly(_polynomial(chosen), _polynomial(poles))
    numerator, periods = _without_signs(numerator, periods) or (numerator, periods)
    return [int(c) for c in numerator.coeffs()], tuple(sorted(Counter(periods).items()))


def _without_signs(numerator: fmpz_poly, periods: list[int]) -> tuple[fmpz_poly, list[int]] | None:
    """Look for the textbooks' form: a negative term of degree k hints at a period k too many."""
    periods = periods.copy()
    for _ in range(_DOUBLINGS):
        k = next((k for k in range(len(numerator)) if numerator[k] < 0), None)
        if k is None:
            return numerator, periods
        period = max((a for a in periods if k % a == 0), default=0)
        if not period:
            break
        periods[periods.index(period)] *= 2
        numerator = numerator + numerator.left_shift(period)
    return None


def _polynomial(poles: Poles) -> fmpz_poly:
    """The product of cyclotomic polynomials, with the constant term 1."""
    whole = prod((fmpz_poly.cyclotomic(k) ** n for k, n in poles.items()), start=fmpz_poly([1]))
    return whole * whole[0]
