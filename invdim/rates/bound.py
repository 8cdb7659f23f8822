"""The bound on the risk, and the search for the degree that minimises it.

It is that of Theorems 4 and 5 of *Dimension-Free Scaling Laws for Invariant Score Matching*.
"""

from fractions import Fraction
from functools import cached_property
from math import exp, log
from typing import Any, NamedTuple

import mpmath
import numpy as np

from invdim.asymptotics.growth import MAX_DEGREE, has_growth_law
from invdim.asymptotics.search import last_true, peak
from invdim.errors import InvalidValueError, LimitError
from invdim.rates.model_sizes import estimated_log_size, exact_degree, exact_sizes, horizons
from invdim.rates.sources import check_source, to_mpf
from invdim.rationals import check_positive, check_real, log_of, written
from invdim.spaces.base import check_has_features
from invdim.validation import shown

GUARD_BITS = 128
_CLEAR_MARGIN = 0.01
"""In the logarithm. One degree past the exact counts, the estimate is far closer than this."""


class Optimum(NamedTuple):
    """The best degree, and whether the exact counts settle that."""

    degree: int
    exact: bool


class Bound:
    """risk(k) = bias(k) + load(k) / n. Callers set the precision of mpmath."""

    def __init__(
        self,
        space: Any,
        source: Any,
        sigma: Any = 1,
        alpha: Any = 1,
        delta: Any = 0.05,
        constant: Any = 1,
        size: Any = None,
    ) -> None:
        self.space, self.source = check_has_features(space), check_source(source)
        self.sigma, self.alpha = check_positive("sigma", sigma), check_positive("alpha", alpha)
        self.constant, self.delta = check_positive("constant", constant), check_real("delta", delta)
        if not 0 < self.delta < 1:
            raise InvalidValueError(
                f"delta must lie strictly between 0 and 1, but is {shown(delta)}."
            )
        self.size = self.space._check_size(size)
        self.exact_degree = exact_degree(self.space)
        self.max_degree = None if self.size is None else self._last_stable_degree(self.size)
        self._per_feature = self.constant * (self.sigma / self.alpha) ** 2

    def _last_stable_degree(self, size: int) -> int:
        base, first = self.space._stable_size(0), self.space._stable_size(1)
        if size < first:
            raise InvalidValueError(
                f"No degree is stable at size {size}: degree 1 needs size {first}. "
                "Train on larger objects, or leave size out."
            )
        return (size - base) // (first - base)

    @cached_property
    def spare_bits(self) -> int:
        """Guard bits, and as many more as very small parameters can cancel."""
        numbers: list[Fraction] = [*vars(self.source).values(), self._per_feature, self.delta]
        return GUARD_BITS + sum(
            x.numerator.bit_length() + x.denominator.bit_length() for x in numbers
        )

    def words(self) -> str:
        """The bound and its constants, for notes."""
        values = (
            f"{name} = {written(getattr(self, name))}" for name in ("sigma", "alpha", "delta")
        )
        return (
            "Risk = bias + constant (sigma^2 features + log(1/delta)) / (alpha^2 n) is a bound on "
            f"the squared error, with {', '.join(values)}. The theorem leaves the constant open; "
            f"here it is {written(self.constant)}."
        )

    def n_features(self, degree: int) -> Any:
        """An int up to the exact degree, and an mpf past it."""
        if degree > self.exact_degree:
            self._require_estimates()
            return mpmath.exp(estimated_log_size(self.space, degree, cumulative=True))
        horizon = next(h for h in horizons(self.space) if h >= degree)
        return exact_sizes(self.space, horizon).sizes[degree]

    def load(self, degree: int) -> mpmath.mpf:
        """n times the variance."""
        confidence = -mpmath.log(to_mpf(self.delta)) * to_mpf(self.constant / self.alpha**2)
        return to_mpf(self._per_feature) * self.n_features(degree) + confidence

    def minimise(self, n: Any) -> Optimum:
        """The least degree with the least risk, for an int or an mpf n."""
        with mpmath.workprec(64):
            log_price = log_of(self._per_feature) - float(mpmath.log(to_mpf(n)))
        last = min(self.exact_degree, self.max_degree or self.exact_degree)
        for horizon in horizons(self.space):
            top = min(horizon, last)
            # The share of delta is the same at every degree, so it is left out of the comparison.
            variances = log_price + exact_sizes(self.space, horizon).logs[1 : top + 1]
            decays = self.source._rough_decays(np.arange(1.0, top + 1))
            risks = np.logaddexp(2 * log_of(self.source.radius) - decays, variances)
            best = float(risks.min())
            reach = best + 1e-11 * (1 + abs(log_price) + abs(log_of(self.source.radius)))
            settled = variances[-1] > reach or top == self.max_degree
            if settled or top == last:
                break
        degree = self._best_of((np.flatnonzero(risks <= reach) + 1).tolist(), n)
        return Optimum(degree, True) if settled else self._look_further(degree, n, log_price)

    def _best_of(self, degrees: list[int], n: Any) -> int:
        """Decide at high precision between degrees that doubles cannot tell apart."""
        if len(degrees) == 1:
            return degrees[0]
        with mpmath.workprec(2 * self.spare_bits + min(int(mpmath.mag(to_mpf(n))), 4000)):
            price = to_mpf(self._per_feature) / to_mpf(n)
            risks = [self.source._bias(k) + price * self.n_features(k) for k in degrees]
            tie = min(risks) * (1 + mpmath.ldexp(1, 40 - mpmath.mp.prec))
            return next(k for k, risk in zip(degrees, risks, strict=True) if risk <= tie)

    def _look_further(self, degree: int, n: Any, log_price: float) -> Optimum:
        """Search past the exact counts.

        A degree pays if it takes more off the bias than it adds to the variance. The logarithm of
        that ratio is concave in log k, so the degrees that pay form one interval.
        """
        self._require_estimates()

        def profit(k: int) -> Any:
            added = estimated_log_size(self.space, k, cumulative=False)
            with mpmath.workprec(self.spare_bits):
                return self.source._log_gain(k) - added - log_price

        first, last = self.exact_degree + 1, self.max_degree or MAX_DEGREE + 1
        steepest = exp(min(self.source._log_steepest_degree(), log(MAX_DEGREE / 2)))
        start = peak(profit, first, min(last, max(first, int(steepest) + 2)))
        margin = profit(start)
        if margin <= 0:
            return Optimum(degree, degree < self.exact_degree or margin < -_CLEAR_MARGIN)
        further = last_true(lambda k: profit(k) > 0, start, last)
        if start > first or degree < self.exact_degree:
            further = self._best_of([degree, further], n)
        return Optimum(further, further == degree)

    def _require_estimates(self) -> None:
        if not has_growth_law(self.space):
            raise LimitError(
                f"The answer depends on counts past degree {self.exact_degree}, and no estimate of "
                f"them is known for {self.space}. Try fewer samples or a larger error."
            )
