"""Truncated power series with integer coefficients.

These are FLINT polynomials, truncated by hand: its series type obeys a global cap that belongs to
the caller.
"""

from collections.abc import Mapping
from operator import mul
from typing import Any

from flint import fmpz, fmpz_poly

from invdim import progress
from invdim.counting.arithmetic import divide_exactly

_DIRECT = 32
"""Ranges this short are summed term by term."""


def coefficients(series: fmpz_poly, length: int) -> list[int]:
    """The first coefficients as Python integers, padded with zeros."""
    found = [int(c) for c in series.coeffs()[:length]]
    return found + [0] * (length - len(found))


def geometric_power(period: int, exponent: int, length: int) -> fmpz_poly:
    """(1 - t^period)^(-exponent), for an exponent of either sign."""
    terms = [fmpz(1)]
    for i in range((length - 1) // period):
        terms.append(terms[-1] * (exponent + i) // (i + 1))
    return fmpz_poly(terms).inflate(period)


def euler_product(exponents: Mapping[int, int], length: int) -> list[int]:
    """The product of (1 - t^m)^(-exponents[m]).

    Solves k N(k) = sum of c(j) N(k - j) by divide and conquer, in quasi-linear time. Every
    division is checked.
    """
    weights = [0] * length
    for m, exponent in exponents.items():
        for multiple in range(m, length, m):
            weights[multiple] += m * exponent
    kernel = fmpz_poly(weights)
    counts: list[Any] = []

    def solve(first: int, stop: int, carried: fmpz_poly) -> fmpz_poly:
        """The terms first..stop; `carried` is what all earlier terms add to their sums."""
        if stop - first <= _DIRECT:
            for k in range(first, stop):
                own = sum(map(mul, counts[first:], weights[k - first : 0 : -1]))
                counts.append(divide_exactly(int(carried[k - first]) + own, k) if k else 1)
            progress.report("counting", (stop / length) ** 1.5, 1)
            return fmpz_poly(counts[first:])
        half = (stop - first) // 2
        low = solve(first, first + half, carried.truncate(half))
        carried += low.mul_low(kernel.truncate(stop - first), stop - first)
        return low + solve(first + half, stop, carried.right_shift(half)).left_shift(half)

    solve(0, length, fmpz_poly())
    return counts
