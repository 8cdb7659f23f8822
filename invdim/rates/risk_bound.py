"""The bound on the risk, and the search for the degree that minimises it.

It is that of Theorems 4 and 5 of *Dimension-Free Scaling Laws for Invariant Score Matching*.
"""

from fractions import Fraction
from functools import cached_property, reduce
from itertools import count
from math import exp, gcd, inf, log
from typing import TYPE_CHECKING, Any

import mpmath
import numpy as np

from invdim._support.limits import refuse_unless_forced
from invdim._support.precision import GUARD_BITS, mp, to_mpf, whole_bits, working
from invdim._support.rationals import check_positive, check_real, log_of, quoted, written
from invdim.asymptotics.bisection import last_true, peak
from invdim.asymptotics.estimates import MAX_DEGREE, check_range, has_estimate
from invdim.counts.queries import AnySize
from invdim.errors import InvalidValueError
from invdim.rates import model_sizes
from invdim.rates.model_sizes import estimated_log_size, exact_sizes, horizons
from invdim.rates.sources import Number, check_length, check_source
from invdim.spaces import schema_of
from invdim.spaces.characters import Size
from invdim.spaces.needs import COORDINATES

if TYPE_CHECKING:
    from invdim.rates.branch_and_bound import SeriesSearch

_CLEAR_MARGIN = 0.01
"""In the logarithm. One degree past the exact counts, the estimate is far closer than this."""


class Bound:
    """risk(k) = bias(k) + load(k) / n. Callers set the precision of `mp`, and `forcing`."""

    def __init__(
        self,
        space: Any,
        source: Any,
        *,
        sigma: Number = 1,
        alpha: Number = 1,
        delta: Number = 0.05,
        constant: Number = 1,
        size: AnySize = None,
    ) -> None:
        self.schema = schema = COORDINATES.check(schema_of(space))
        self.space, self.source = space, check_source(source)
        self.sigma, self.alpha = check_positive("sigma", sigma), check_positive("alpha", alpha)
        self.constant, self.delta = check_positive("constant", constant), check_real("delta", delta)
        if not 0 < self.delta < 1:
            raise InvalidValueError(
                f"delta must lie strictly between 0 and 1, but is {quoted(delta)}."
            )
        check_length(sigma=self.sigma, alpha=self.alpha, delta=self.delta, constant=self.constant)
        if not schema.characters.output:
            raise InvalidValueError(f"There is nothing to fit in {schema.words}. Raise its dim.")
        nodes = schema.size_of(size)
        self.size = schema.size_words(nodes) if any(n is not None for n in nodes) else None
        self.max_degree = self._last_stable_degree(nodes)
        self._table_degree = model_sizes.exact_degree(schema)
        self._is_rational = not schema.characters.arity()
        self.exact_degree: Any = inf if self._is_rational else self._table_degree
        self._per_feature = self.constant * (self.sigma / self.alpha) ** 2

    def _last_stable_degree(self, size: Size) -> int | None:
        characters = self.schema.characters
        lasts = (characters.last_degree(kind, n) for kind, n in enumerate(size) if n is not None)
        last = min((degree for degree in lasts if degree is not None), default=None)
        if last is not None and last < (first := min(characters.weights)):
            raise InvalidValueError(
                f"No degree is stable at size {self.size}: degree {quoted(first)} needs size "
                f"{self.schema.size_words(self.schema.stable_sizes(first))}. "
                "Train on larger objects, or leave size out."
            )
        return last

    @cached_property
    def spare_bits(self) -> int:
        """Guard bits, and as many more as very small parameters can cancel."""
        numbers: list[Fraction] = [*vars(self.source).values(), self._per_feature, self.delta]
        return GUARD_BITS + sum(
            x.numerator.bit_length() + x.denominator.bit_length() for x in numbers
        )

    @cached_property
    def _series(self) -> "SeriesSearch":
        from invdim.counts.closed_forms import closed_form
        from invdim.rates.branch_and_bound import SeriesSearch

        form = closed_form(self.space, None, cache=True, force=False, executor=None)
        # A real global number is an invariant, and a 0/1 one is no use as a stride: x^2 = x.
        real = [part.weight for part in self.schema.characters.parts if not part.binary]
        stride = None if self.schema.group else min(real, default=None)
        return SeriesSearch(self.source, form.numerator, form.denominator, stride)

    def words(self) -> str:
        """The bound and its constants, for notes."""
        sigma, alpha, delta = map(written, (self.sigma, self.alpha, self.delta))
        return (
            "Risk = bias + constant (sigma^2 features + log(1/delta)) / (alpha^2 n) is a bound on "
            f"the squared error, with sigma = {sigma}, alpha = {alpha}, delta = {delta}. "
            f"The theorem leaves the constant open; here it is {written(self.constant)}."
        )

    def count_on(self, reason: str) -> None:
        """Refuse what needs counts past the exact degree; or if forced, count as far as it takes."""
        refuse_unless_forced(reason)
        self.exact_degree = inf

    def n_features(self, degree: int) -> Any:
        """An int up to the exact degree, and an mpf past it."""
        if degree > self.exact_degree and self._estimates():
            return mp.exp(estimated_log_size(self.space, degree, cumulative=True))
        if degree > self._table_degree and self._is_rational:
            return self._series.total(degree) - self._series.total(0) + self.n_features(0)
        horizon = next(h for h in horizons(self.schema) if h >= degree)
        return exact_sizes(self.space, horizon).sizes[degree]

    def adds_features(self, degree: int) -> bool:
        """Whether the degree can be a cutoff."""
        if degree > self.exact_degree and self._estimates():
            return estimated_log_size(self.space, degree, cumulative=False) > -inf
        return bool(self.n_features(degree) > self.n_features(degree - 1))

    def next_degree(self, first: int, last: int | None) -> int | None:
        """The least degree from `first` to `last` that adds features."""
        if self._is_rational and not self.schema.characters.real:
            last = self._series.last
        degrees = count(first) if last is None else range(first, last + 1)
        return next(filter(self.adds_features, degrees), None)

    def load(self, degree: int) -> mpmath.mpf:
        """n times the variance."""
        confidence = -mp.log(to_mpf(self.delta)) * to_mpf(self.constant / self.alpha**2)
        return to_mpf(self._per_feature) * to_mpf(self.n_features(degree)) + confidence

    def break_even(self, low: int, high: int) -> mpmath.mpf:
        """The real n past which the higher degree has the lesser risk."""
        added = to_mpf(self.n_features(high) - self.n_features(low))
        gain = self.source._bias(low) * self.source._share(low, high)
        return to_mpf(self._per_feature) * added / gain

    def minimise(self, n: Any) -> tuple[int, bool]:
        """The least degree of least risk that adds features, and whether exact counts settle that."""
        with mp.workprec(64):
            log_price = log_of(self._per_feature) - float(mp.log(to_mpf(n)))
        if (last := self.exact_degree) < (self.max_degree or inf):
            ceiling = log_price + model_sizes.log_size_ceiling(self.schema, last)
            if ceiling < self._rough_log_biases(last):
                self._estimates()  # the exact counts cannot settle it, so refuse before counting
        for horizon in horizons(self.schema):
            top = min(horizon, self.max_degree or horizon)
            _, logs, log_later = exact_sizes(self.space, horizon)
            close, settled = self._rough_optimum(logs[1 : top + 1], log_later, log_price)
            if settled or top == self.max_degree:
                return self._best_of(close, n), True
            if top >= self._table_degree and self._is_rational:
                with mp.workprec(self._tie_bits(min(n, 2**20_000))):
                    price = to_mpf(self._per_feature) / to_mpf(n)
                return self._best_of(self._series.candidates(price), n), True
            if top >= self.exact_degree and self._estimates():
                return self._look_further(self._best_of(close, n), n, log_price)
        raise AssertionError("the horizons have no end")

    def _rough_optimum(self, logs: Any, later: float, log_price: float) -> tuple[list[int], bool]:
        """The degrees that doubles cannot tell from the best, and whether no later one can win."""
        # The share of delta is the same at every degree, so it is left out of the comparison.
        degrees = np.flatnonzero(~np.isnan(logs)) + 1
        if not len(degrees):
            return [], False
        variances, log_radius = log_price + logs[degrees - 1], log_of(self.source.radius)
        with np.errstate(all="ignore"):
            risks = np.logaddexp(self._rough_log_biases(degrees), variances)
        scale = 1 + abs(log_price) + abs(variances[-1]) + abs(log_radius)
        reach = float(risks.min()) + 1e-11 * scale
        return degrees[risks <= reach].tolist(), log_price + later > reach

    @np.errstate(all="ignore")
    def _rough_log_biases(self, degrees: Any) -> Any:
        return 2 * log_of(self.source.radius) - self.source._rough_decays(np.array(degrees, float))

    def _tie_bits(self, n: Any) -> int:
        return 2 * self.spare_bits + whole_bits(n)

    def _best_of(self, degrees: list[int], n: Any) -> int:
        if not degrees:
            raise InvalidValueError(
                f"No degree that is stable at size {self.size} has a feature. "
                "Train on larger objects, or leave size out."
            )
        return reduce(lambda best, k: k if self._is_better(k, best, n) else best, degrees)

    def _is_better(self, high: int, low: int, n: Any) -> bool:
        """Raise the precision until the two risks differ, or are seen to tie."""
        bits, most = GUARD_BITS, self._tie_bits(n)
        while True:
            with working(bits):
                excess = to_mpf(n) / self.break_even(low, high) - 1
                if abs(excess) > mp.ldexp(1, 40 - bits):
                    return bool(excess > 0)
            if bits == most:
                return False
            bits = min(4 * bits, most)

    def _look_further(self, degree: int, n: Any, log_price: float) -> tuple[int, bool]:
        """Search past the exact counts.

        A degree pays if it takes more off the bias than it adds to the variance. The logarithm of
        that ratio is concave in log k, so the degrees that pay form one interval. Weights
        blur its end, so the degrees around it are compared.
        """
        weights = self.schema.characters.weights
        unit, blur = gcd(*weights), 3 * max(weights) * (weights != {1})

        def profit(k: int) -> Any:
            added = estimated_log_size(self.space, k + -k % unit, cumulative=False) - log(unit)
            with mp.workprec(GUARD_BITS):
                return self.source._log_gain(k) - added - log_price

        first, last = self.exact_degree + 1, self.max_degree or MAX_DEGREE + 1
        steepest = exp(min(self.source._log_steepest_degree(), log(MAX_DEGREE / 2)))
        start = peak(profit, first, min(last, max(first, int(steepest) + 2)))
        margin = profit(start)
        if margin <= 0 and not blur:
            return degree, degree < self.exact_degree or margin < -_CLEAR_MARGIN
        further = last_true(lambda k: profit(k) > 0, start, last)
        if blur or start > first or degree < self.exact_degree:
            near = range(max(first, further - blur), min(last, further + blur) + 1)
            further = self._best_of([degree, *filter(self.adds_features, near)], n)
        return further, further == degree and not (blur and degree + blur > self.exact_degree)

    def _estimates(self) -> bool:
        """Asked past the exact degree, where the only other way is to count on."""
        if not self._has_estimates:
            self.count_on(
                f"The answer depends on counts past degree {self.exact_degree}, and no estimate of "
                f"them is known for {self.space}. Try fewer samples or a larger error."
            )
        return self._has_estimates

    @cached_property
    def _has_estimates(self) -> bool:
        if not has_estimate(self.schema):
            return False
        check_range(self.schema, 0)
        return model_sizes.joins_smoothly(self.space)
