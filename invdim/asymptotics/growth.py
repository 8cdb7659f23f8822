"""The growth of the stable counts, for the two families that the theory covers."""

import math
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import mpmath

from invdim._support.precision import GUARD_BITS, exported, mp, to_mpf
from invdim._support.validation import check_integer
from invdim.asymptotics.mass_formula import mass_formula
from invdim.asymptotics.saddle_point import saddle_point
from invdim.errors import InvalidValueError, LimitError
from invdim.spaces import Space, schema_of
from invdim.spaces.needs import COORDINATES, GROWTH_LAW

MAX_DEGREE = 10**14
MAX_ATTRIBUTES = 10**9


class Estimate(NamedTuple):
    """Logarithms: the close estimate, and a proven bound (upper for sets, lower for graphs)."""

    value: float
    bound: float


def has_growth_law(space: Space) -> bool:
    """Whether the space is one of sets or of graphs with real entries."""
    schema = schema_of(space)
    return COORDINATES.is_met(schema) and GROWTH_LAW.is_met(schema)


def set_dimension(space: Space) -> int | None:
    """The r of a space that counts like `Sets(r)`, and None for graphs. Refuses all others."""
    COORDINATES.check(schema_of(space))
    if not has_growth_law(space):
        raise InvalidValueError(
            f"No growth law is known for {space}: the theory covers sets, and graphs with real "
            "entries. optimal_cutoff (--samples) needs only the counts, and works for it."
        )
    characters = schema_of(space).characters
    return characters.real.coordinates(1) if characters.arity == 1 else None


def critical_exponent(space: Space) -> Fraction:
    """The nu at which an exponential source stops being nearly parametric.

    It is r / (r + 1) for sets of points in R^r, and 1 for graphs.

    Examples
    --------
    >>> from invdim import Sets, critical_exponent
    >>> critical_exponent(Sets(2))
    Fraction(2, 3)
    """
    r = set_dimension(space)
    return Fraction(1) if r is None else Fraction(r, r + 1)


def growth_law(space: Space, degree: int) -> mpmath.mpf:
    """The leading term of log dim(degree), which is asymptotic and converges slowly.

    It is C_r k^(r / (r + 1)) for sets and k log k for graphs, as in *Dimension-Free Scaling Laws
    for Invariant Score Matching*. For a usable number, see `estimate_log_dimension`.

    Examples
    --------
    >>> from invdim import Sets, growth_law
    >>> round(float(growth_law(Sets(1), 100)), 4)
    25.651
    """
    r, k = set_dimension(space), check_integer("degree", degree)
    with mp.workprec(GUARD_BITS):
        if r is None:
            return exported(to_mpf(k) * mp.log(to_mpf(k or 1)))
        dim = to_mpf(r)
        constant = (dim + 1) * mp.power(dim * mp.zeta(min(r + 1, 1000)), 1 / (dim + 1)) / dim
        return exported(constant * mp.power(to_mpf(k), dim / (dim + 1)))


def estimate_log_dimension(space: Space, degree: int) -> mpmath.mpf:
    """A close asymptotic estimate of the natural logarithm of the stable count.

    It is the saddle point for sets and the mass formula for graphs, evaluated in double precision.
    `compare_asymptotics` shows how close it is.

    Examples
    --------
    >>> from math import log
    >>> from invdim import Graphs, dimension, estimate_log_dimension
    >>> round(float(estimate_log_dimension(Graphs(), 100)), 3)
    273.318
    >>> round(log(dimension(Graphs(), 100)), 3)
    273.321
    """
    schema_of(space)
    value = estimate(space, check_integer("degree", degree)).value
    return exported(mp.convert(value))


@lru_cache(maxsize=1 << 16)
def estimate(space: Space, degree: int, cumulative: bool = False) -> Estimate:
    """The estimate of the count at a degree, or up to it."""
    r, real = set_dimension(space), schema_of(space).characters.real
    if degree > MAX_DEGREE or real.coordinates(2) > 8 * MAX_ATTRIBUTES:
        raise LimitError(
            f"The estimates hold their digits up to degree {MAX_DEGREE:.0e} and "
            f"{MAX_ATTRIBUTES:.0e} attributes, and this is past that. "
            "growth_law and regime still apply."
        )
    if not degree:
        return Estimate(0.0, 0.0)
    if r is None:
        return Estimate(*mass_formula(real, degree, cumulative=cumulative))
    return Estimate(*saddle_point(r, degree, cumulative=cumulative))


def stated_accuracy(space: Space, degree: int) -> float:
    """The bound on |log(count / estimate)| that we have measured, though not proven."""
    return 2.5 / degree if set_dimension(space) is None else 0.4 / math.sqrt(degree)
