"""The counts for sets to many digits: Cauchy's integral through the saddle, by the trapezoid rule.

At t = e^-s, the terms N(n) t^n / e^G(s) are the probabilities of a random degree. The rule with M
nodes on the circle gives the sum of those at k, k + M, k - M, and so on. Each thing that we leave
out changes that sum by less than e^-depth, and that bounds the error.
"""

from collections.abc import Iterator
from itertools import count
from math import ceil, exp, expm1, inf, lgamma, log, pi, sqrt
from typing import Any, NamedTuple

import numpy as np
from flint import fmpz_poly

from invdim._support.precision import mp, to_mpf
from invdim.asymptotics.saddle_point import SMALL, cumulants, saddle, zeta_expansion

_MAX_EFFORT = 25_000
"""In terms of G. Past it we settle for fewer digits."""
_TERMS_PER_NODE = 5
_OMISSIONS = 8
"""Two tails of aliases, two sets of small nodes, the end of G, rounding, and two to spare."""


class _Rule(NamedTuple):
    """What is needed for a depth."""

    depth: float
    period: int
    """The number of nodes on the whole circle."""
    last: int
    """The nodes from -last to last count."""
    terms: int
    """Of G: in t, or in s if `by_zeta`."""
    by_zeta: bool


def cauchy_integral(dim: int, degree: int, digits: int, *, poles: int = 0) -> tuple[Any, float]:
    """The logarithm of a coefficient, and a bound on the coefficient's relative error.

    The series is that of `Sets(dim)` over (1 - t)^poles.
    """
    s, value, variance = saddle(dim, degree, poles)
    depth = digits * log(10) + log(4 * _OMISSIONS * sqrt(2 * pi * variance))
    while True:
        rule = _rule(dim, degree, poles, s, depth)
        if rule.terms + _TERMS_PER_NODE * rule.last <= _MAX_EFFORT:
            break
        depth *= 0.93
    # The digits before the point are lost, and the powers of a root of unity gather rounding.
    lost = (1 + value + s * degree) * (rule.terms + rule.last) ** 3
    with mp.workprec(64 * ceil((depth + log(lost) + 10) / log(2) / 64)):
        logarithms = list((_by_zeta if rule.by_zeta else _by_sum)(dim, poles, s, rule))
        peak, turn, total = logarithms[0][0], 2 * mp.pi / rule.period, 0
        floor = peak - depth
        for node, (real, imaginary) in enumerate(logarithms):
            if real > floor:
                term = mp.exp(real - peak) * mp.cos(imaginary - node * degree % rule.period * turn)
                total += 2 * term if node else term
        probability = total / rule.period
        omitted = _OMISSIONS * exp(-depth)
        error = omitted / (float(probability) - omitted) if probability > omitted else inf
        return peak + mp.mpf(s) * degree + mp.log(probability), error


def _rule(dim: int, degree: int, poles: int, s: float, depth: float) -> _Rule:
    value, _, variance = cumulants(dim, s, poles)
    # Chernoff's bound on the right tail, with 1 for rounding. The left tail is lighter.
    shifts = (min(sqrt(2 * depth / variance), 0.9 * s) * 0.75**i for i in range(10))
    reach = min((depth + 1 + cumulants(dim, s - x, poles)[0] - value) / x for x in shifts)
    period = ceil(reach - degree) | 1  # odd, so that all nodes but the first come in pairs
    angle = _last_angle(dim, poles, s, 1 / sqrt(1 + variance), depth)
    last = min(int(angle * period / (2 * pi)), period // 2)
    if s < SMALL and angle < 2 * s:
        # Off the real line, the expansion's remainder is like its term at |z|^2 / s.
        ratio = (s + angle**2 / s) / (2 * pi) ** 2
        order = next(n for n in count(8, 8) if lgamma(n + dim + 2) + n * log(ratio) < -depth)
        return _Rule(depth, period, last, order, by_zeta=True)
    return _Rule(depth, period, last, _length(dim, poles, s, depth), by_zeta=False)


def _last_angle(dim: int, poles: int, s: float, width: float, depth: float) -> float:
    """Past this angle the series is below e^-depth of its peak, at other roots of unity too.

    G's coefficients are positive, so it falls by at least as much as its part (1 - t)^-dim and the
    poles do. Their moduli fall all the way round. The phase helps while it rises to a right angle.
    """
    t, gap = exp(-s), -expm1(-s)
    angles = np.geomspace(width, pi, 400)
    with np.errstate(under="ignore"):
        versine = 2 * np.sin(angles / 2) ** 2
        distance = np.log1p(2 * t * versine / gap**2) / 2
        phase = dim * np.arctan2(t * np.sin(angles), gap + t * versine)
        rising = np.logical_and.accumulate((phase < pi / 2) & (versine < gap))
        cosine = np.where(rising[1:], np.cos(phase[:-1]), 1)
        fall = gap**-dim * (1 - np.exp(-dim * distance[:-1]) * cosine) + poles * distance[:-1]
    # Each `fall` holds from its angle to the next.
    return float(angles[1:][fall < depth + 1].max(initial=width))


def _length(dim: int, poles: int, s: float, depth: float) -> int:
    """So many terms of G suffice: the n-th is at most (n + poles) C(dim + n - 1, n) t^n."""
    n = 4
    while True:
        n += 1 + n // 16
        term = log(n + poles) + lgamma(dim + n) - lgamma(dim) - lgamma(n + 1) - n * s
        ratio = exp(-s) * (1 + dim / n)
        if ratio < 1 and term - log(1 - ratio) < -depth:
            return n


def _by_zeta(dim: int, poles: int, s: float, rule: _Rule) -> Iterator[tuple[Any, Any]]:
    """The real and imaginary parts of G at the nodes."""
    powers, log_weight = zeta_expansion(dim, order=rule.terms, bits=mp.prec)
    weights = [to_mpf(weight) for weight in reversed(powers.values())]
    for node in range(rule.last + 1):
        z = mp.mpc(s, -2 * mp.pi * node / rule.period)
        value = mp.polyval(weights, z) / z**dim - to_mpf(log_weight) * mp.log(z)
        if poles:
            value -= poles * mp.log(-mp.expm1(-z))
        yield value.real, value.imag


def _by_sum(dim: int, poles: int, s: float, rule: _Rule) -> Iterator[tuple[Any, Any]]:
    """The same from G's series in t, in fixed point, with all nodes in one convolution.

    That is Bluestein's: n j = T(n + j) - T(n) - T(j), with T(n) = n (n - 1) / 2.
    """
    bits = mp.prec
    chirp = _chirp(rule.period, rule.terms + rule.last + 1, bits)
    terms = list(zip(_terms(dim, poles, s, rule.terms, bits), chirp, strict=False))[::-1]
    a, b = (fmpz_poly([term * root[part] >> bits for term, root in terms]) for part in (0, 1))
    c, d = (fmpz_poly([root[part] for root in chirp]) for part in (0, 1))
    ac, bd = a * c, b * d
    real, imaginary = ac + bd, (a - b) * (c + d) - ac + bd  # of (a - ib) (c + id)
    for node, (cos, sin) in enumerate(chirp[: rule.last + 1]):
        x, y = int(real[rule.terms + node]), int(imaginary[rule.terms + node])
        yield mp.mpf((x * cos + y * sin, -3 * bits)), mp.mpf((y * cos - x * sin, -3 * bits))


def _terms(dim: int, poles: int, s: float, length: int, bits: int) -> Iterator[int]:
    """G's terms at t = e^-s, times 2^bits."""
    sums, monomials = [0] + [poles] * length, 1
    for m in range(1, length + 1):
        monomials = monomials * (dim + m - 1) // m
        for n in range(m, length + 1, m):
            sums[n] += m * monomials
    extra = max(sums).bit_length()
    with mp.workprec(scale := bits + extra):
        t, power = int(mp.ldexp(mp.exp(-s), scale)), 1 << scale
    for n, total in enumerate(sums):
        yield (total * power >> extra) // (n or 1)
        power = power * t >> scale


def _chirp(period: int, length: int, bits: int) -> list[tuple[int, int]]:
    """The cosines and sines of 2 pi T(n) / period, times 2^bits."""
    root = mp.expjpi(mp.mpf(2) / period)
    cos, sin = int(mp.ldexp(root.real, bits)), int(mp.ldexp(root.imag, bits))
    x, y = u, v = 1 << bits, 0
    found = []
    for _ in range(length):
        found.append((x, y))
        x, y = (x * u - y * v) >> bits, (x * v + y * u) >> bits
        u, v = (u * cos - v * sin) >> bits, (u * sin + v * cos) >> bits
    return found
