"""The mass formula for graphs: the first terms of Burnside's lemma, at a Poisson number of nodes.

T_0 sums 1 / |Aut| over the patterns, and T_2 adds the relabellings that swap one pair of nodes.
T_0 + T_2 is a proven lower bound on the count, and T_0 exp(T_2 / T_0) is the estimate.
"""

from collections.abc import Iterator
from itertools import count, takewhile
from math import exp, inf, isqrt, lgamma, log, log1p

from invdim.asymptotics import bisection
from invdim.spaces.characters import Character

_NEGLIGIBLE = 40
"""Terms this far below the largest, in the logarithm, are left out."""


def mass_formula(real: Character, degree: int, *, cumulative: bool = False) -> tuple[float, float]:
    """The logarithms of the estimate, and of the proven lower bound."""
    extra = int(cumulative)  # one fixed coordinate more makes up the missing degree

    def identity(n: int) -> float:
        return _log_monomials(real.coordinates([n]) + extra, degree) - lgamma(n + 1)

    def swap(n: int) -> float:
        fixed = real.at({(0, 1): n, (0, 2): n + 2})
        pairs = (real.coordinates([n + 2]) - fixed) // 2
        return _log_symmetric_monomials(fixed + extra, pairs, degree) - lgamma(n + 1)

    peak = bisection.peak(identity, 1, 2 * degree + 2, slack=isqrt(degree) // 200)
    top = identity(peak)
    # The terms form a smooth bell, so sampling it at half its width loses nothing.
    stride = max(1, int((peak / (1 + 2 * degree / peak)) ** 0.5 / 2))

    def side(nodes: Iterator[int]) -> Iterator[int]:
        return takewhile(lambda n: n >= 0 and (n < 3 or identity(n) > top - _NEGLIGIBLE), nodes)

    window = [*side(count(peak, stride)), *side(count(peak - stride, -stride))]
    mass = sum(exp(identity(n) - top) for n in window)
    ratio = (sum(exp(swap(n) - top) for n in window) / mass - 1) / 2
    log_mass = top + log(stride * mass) - 1
    return log_mass + ratio, log_mass + log1p(ratio)


def _log_monomials(variables: int, degree: int) -> float:
    """log C(variables + degree - 1, degree), without the cancellation of two large log-gammas."""
    if not variables:
        return -inf if degree else 0.0
    if variables < 100:
        return lgamma(variables + degree) - lgamma(variables) - lgamma(degree + 1)
    total = variables + degree
    stirling = (1 / total - 1 / variables) / 12 - (1 / total**3 - 1 / variables**3) / 360
    leading = (variables - 0.5) * log1p(degree / variables) + degree * (log(total) - 1)
    return leading + stirling - lgamma(degree + 1)


def _log_symmetric_monomials(fixed: int, pairs: int, degree: int) -> float:
    """log [t^degree] (1 - t)^-fixed (1 - t^2)^-pairs."""
    terms: list[float] = []
    top = -inf
    for i in range(degree // 2 + 1):
        terms.append(_log_monomials(pairs, i) + _log_monomials(fixed, degree - 2 * i))
        top = max(top, terms[-1])
        if terms[-1] < top - _NEGLIGIBLE:
            break
    return top if top == -inf else top + log(sum(exp(term - top) for term in terms))
