"""The saddle-point estimate of the counts for sets.

With G(s) the logarithm of the series at t = e^-s, the count N(k) is at most exp(G(s) + s k) for
every s. At the best s, dividing by sqrt(2 pi G'') gives the estimate.
"""

from fractions import Fraction
from functools import cache, lru_cache
from math import exp, expm1, factorial, log, log1p, pi
from typing import Any

import numpy as np

from invdim._support.precision import mp, to_mpf

SMALL = 0.02
"""Below this s the sum over j is long, and the expansion in zeta values is exact to rounding."""


def saddle_point(
    dim: int, degree: int, *, cumulative: bool = False, poles: int = 0
) -> tuple[float, float]:
    """The logarithms of the estimate, and of the proven upper bound.

    The series is that of `Sets(dim)` over (1 - t)^poles. Summing up to a degree is one pole more.
    """
    s, value, variance = saddle(dim, degree, poles + cumulative)
    bound = value + s * degree
    return bound - log(2 * pi * variance) / 2, bound


def saddle(dim: int, degree: int, poles: int) -> tuple[float, float, float]:
    """The s at which -G' is the degree, with G and G'' there."""
    # Each of these is the saddle point of a part of G, so the true one lies to the right.
    s = max(exp(log(dim / degree) / (dim + 1)) / 2, log(1 + (dim + poles) / degree))
    while s < 30 and -dim * log(-expm1(-s)) > log(degree) + 10:
        s *= 1.02
    for _ in range(100):
        value, mean, variance = cumulants(dim, s, poles)
        step = log(mean / degree) * mean / (variance * s)  # Newton's method, in log s
        if abs(step) < 1e-12:
            break
        s *= exp(max(-0.5, min(step, 0.5)))
    return s, value, variance


def cumulants(dim: int, s: float, poles: int) -> tuple[float, float, float]:
    """G, -G' and G'', which are infinite if they overflow."""
    with np.errstate(under="ignore", over="ignore"):
        value, mean, variance = _by_zeta(dim, s) if s < SMALL else _by_sum(dim, s)
    odds = 1 / expm1(s)
    return value + poles * log1p(odds), mean + poles * odds, variance + poles * odds * (1 + odds)


def _by_sum(dim: int, s: float) -> tuple[float, float, float]:
    """G, -G' and G'', from G = sum over j of ((1 - e^(-j s))^-dim - 1) / j."""
    j = np.arange(1, 2 + (45 + log(dim)) / s)
    t = np.exp(-j * s)
    odds = t / -np.expm1(-j * s)
    excess = np.expm1(dim * np.log1p(odds))
    slope = dim * odds * (1 + excess)
    return (
        float(np.sum(excess / j)),
        float(slope.sum()),
        float(j @ (slope * (1 + (dim + 1) * odds))),
    )


def _by_zeta(dim: int, s: float) -> tuple[float, float, float]:
    powers, log_weight = _expansion(dim)
    terms = [(power, weight * s**power) for power, weight in powers.items()]
    return (
        sum(term for _, term in terms) - log_weight * log(s),
        (log_weight - sum(power * term for power, term in terms)) / s,
        (log_weight + sum(power * (power - 1) * term for power, term in terms)) / s**2,
    )


@cache
def _expansion(dim: int) -> tuple[dict[int, float], float]:
    powers, log_weight = zeta_expansion(dim, order=6, bits=80)
    return {power: float(weight) for power, weight in powers.items()}, float(log_weight)


@lru_cache(maxsize=64)
def zeta_expansion(dim: int, *, order: int, bits: int) -> tuple[dict[int, Any], Any]:
    """G's weights of the powers of s and of -log s: the residues of its Mellin transform."""
    zeta = mp.zeta
    powers: dict[int, Any] = dict.fromkeys(range(-dim, order + 1), 0)
    log_weight = 0
    with mp.workprec(bits):
        for i in range(dim):
            share = to_mpf(monomial_share(dim, i))
            powers[-i - 1] += share * factorial(i) * zeta(i + 2)
            powers[0] += share * zeta(-i, derivative=1)
            log_weight += share * zeta(-i)
            for n in range(1, order + 1):
                powers[n] += share * (-1) ** n / factorial(n) * zeta(1 - n) * zeta(-n - i)
    return powers, log_weight


def monomial_share(dim: int, i: int) -> Fraction:
    """That of m^i in C(dim + m - 1, m), the number of monomials of degree m."""
    return Fraction(abs(mp.stirling1(dim, i + 1, exact=True)), factorial(dim - 1))
