"""The monomials on n nodes, divided by n!, for the n that matter and the degrees just below k.

A point is the number of nodes of each kind, and then the number of factors from each part of the
coordinates but the first. The first takes what is left of the degree.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, lru_cache, partial
from math import exp, gamma, inf, lgamma, log, log1p, pi
from typing import Any

import numpy as np

from invdim._support.precision import mp
from invdim.asymptotics import peaks
from invdim.asymptotics.peaks import Point
from invdim.spaces.characters import Characters, Part

MAX_TERMS = 300
"""Of the series that the moved nodes add."""
_LEAST_DEPTH = 5
_FLOAT_DEGREE = 10**9
"""Up to here, doubles can tell which terms are large."""


class FixedNodes:
    """`shares[j, i]` times `exp(log_unit)` is the term of degree k - j at the i-th `nodes`.

    Terms below exp(-depth) of the largest are left out, or more if there are over `most_points`.
    """

    def __init__(
        self, characters: Characters, degree: int, depth: float, most_moved: int, most_points: int
    ) -> None:
        self.characters, self.degree = characters, degree
        self.kinds = sorted(characters.kinds)
        self._parts = sorted(characters.parts, key=_growth, reverse=True)
        self._sizes, self._log_term = cache(self._find_sizes), cache(self._find_log_term)
        most_points //= 1 + (degree > _FLOAT_DEGREE)
        n_axes = n_grid_axes(characters)
        # A peak is a ball of about 0.4 depth strides in radius.
        radius = (most_points * gamma(n_axes / 2 + 1)) ** (1 / n_axes) / pi**0.5
        self._depth = min(depth, max(2.5 * radius, 8))
        periods = [1] * len(self.kinds) + [self._parts[0].weight] * (len(self._parts) - 1)
        terms = peaks.Terms(cache(self._height), lambda point: not self._factors(point)[1], periods)
        summits = peaks.summits(terms, self._starts(), self._depth + 5)
        self.nodes: dict[int, Any] = {}
        self.shares, self.log_unit, self.error = np.zeros((1, 0), object), mp.zero, inf
        self._summits = summits
        if not summits:
            return
        length = self.n_terms(most_moved)
        self.is_cut_short = length > MAX_TERMS
        length *= not self.is_cut_short
        covering = partial(peaks.cover, terms, summits, margins=self._margins(length))
        cover, depth = covering(self._depth, most=3 * most_points), self._depth
        # A peak that does not fit may do so on the coarser lattice of a lesser depth.
        while cover.depth < (depth := 0.8 * depth) and depth > _LEAST_DEPTH:
            cover = max(cover, covering(depth, most=3 * most_points), key=lambda own: own.depth)
        if cover.top > -inf:
            self._tabulate(cover, length)
            self.error = 3 * exp(-cover.depth) * (1 + cover.depth) ** (n_axes / 2)

    def _find_sizes(self, nodes: Point) -> tuple[list[int], int]:
        """The numbers of coordinates in each part, and in the output."""
        size = dict(zip(self.kinds, nodes, strict=True))
        counts = [part.character.coordinates(size) for part in self._parts]
        return counts, self.characters.output.coordinates(size)

    def _factors(self, point: Point) -> tuple[Point, int]:
        """The factors from each part, and what is left of the degree."""
        others = point[len(self.kinds) :]
        used = sum([part.weight * m for part, m in zip(self._parts[1:], others, strict=True)])
        first, left = divmod(self.degree - used, self._parts[0].weight)
        return (first, *others), left

    def _starts(self) -> Iterator[Point]:
        """A pattern may live on the kinds of any one tensor, so each may have a peak."""
        few = max(self.characters.arity(), 1)
        for place, part in enumerate(self._parts):
            n_factors = self.degree // part.weight
            factors = [n_factors * (i == place) for i in range(1, len(self._parts))]
            tied = {frozenset(kind for kind, _ in term[0]) for term in part.character.terms}
            for kinds in sorted(tied | {frozenset(self.kinds)}, key=sorted):
                yield (*(few + n_factors * (kind in kinds) for kind in self.kinds), *factors)

    def _find_log_term(self, nodes: Point, factors: Point, precise: bool) -> Any:
        total = -sum([_log_gamma(n + 1) if precise else lgamma(n + 1) for n in nodes])
        for part, size, m in zip(self._parts, self._sizes(nodes)[0], factors, strict=True):
            total += _log_monomials(size - m + 1 if part.binary else size, m, precise)
        return total

    def _height(self, point: Point) -> Any:
        """Between the degrees that the first part can fill, its term is interpolated."""
        nodes, (factors, left) = point[: len(self.kinds)], self._factors(point)
        precise, (sizes, outputs) = self.degree > _FLOAT_DEGREE, self._sizes(nodes)
        height = self._log_term(nodes, factors, precise) + log(max(outputs, 1))
        if left and height > -inf:
            growth = _log_ratio(self._parts[0], sizes[0], factors[0])
            height += growth * left / self._parts[0].weight
        return height

    def n_terms(self, moved: int) -> int:
        """How many terms of the moved nodes' series matter, by Chernoff's bound."""
        return min(self.degree, max(self._terms_at(peak, moved) for peak in self._summits))

    def _terms_at(self, peak: Point, moved: int) -> int:
        nodes, factors = peak[: len(self.kinds)], self._factors(peak)[0]
        sizes, more = self._sizes(nodes)[0], self._sizes(tuple(n + moved for n in nodes))[0]
        place = max(range(len(factors)), key=lambda i: factors[i] * self._parts[i].weight)
        if not factors[place]:
            return self.degree
        main = self._parts[place]
        # One degree less multiplies a term by t, which is larger on the low side of the peak.
        log_t = (0.4 - _log_ratio(main, sizes[place], factors[place] - 1)) / main.weight
        swaps = {
            (kind, j): n + moved * (1 - j % 2)
            for kind, n in zip(self.kinds, nodes, strict=True)
            for j in range(1, self.characters.arity() + 1)
        }
        added = [
            (part.weight, abs(part.character.at(swaps) - size), (after - size) / 2)
            for part, size, after in zip(self._parts, sizes, more, strict=True)
        ]

        def needed(log_x: float) -> float:
            bound = sum(
                -fixed * log1p(-exp(w * log_x)) - pairs * log1p(-exp(2 * w * log_x))
                for w, fixed, pairs in added
            )
            return (self._depth + bound) / (log_x - log_t)

        shares = (0.1, 0.2, 0.35, 0.5, 0.7, 0.85) if log_t < 0 else ()
        return int(min([self.degree, *(needed(log_t * share) for share in shares)]))

    def _margins(self, length: int) -> list[int]:
        """Moved nodes leave fewer fixed ones, and their factors leave fewer for the others."""
        first = min(self._factors(peak)[0][0] for peak in self._summits) * self._parts[0].weight
        factors = [1 + length // p.weight * (first < 2 * length) for p in self._parts[1:]]
        return [max(2, 12 // len(self.kinds) ** 2)] * len(self.kinds) + factors

    def _tabulate(self, cover: peaks.Cover, length: int) -> None:
        """In integers, with room for the fall of the terms from one degree to the next."""
        first, n_kinds = self._parts[0], len(self.kinds)
        largest = max(max(self._sizes(point[:n_kinds])[0]) for point in cover.points)
        bits = int(1.5 * self._depth) + 64 + length * largest.bit_length()
        precise = abs(cover.top) + self.degree > 1e13 * exp(-self._depth)
        columns: dict[Point, list[int]] = defaultdict(lambda: [0] * (length + 1))
        for point, cell in cover.points.items():
            nodes, (factors, left) = point[:n_kinds], self._factors(point)
            size, share = self._sizes(nodes)[0][0], 0
            for lower in range(
                left, min(length, left + factors[0] * first.weight) + 1, first.weight
            ):
                m = factors[0] - lower // first.weight
                if share:
                    share = share * (m + 1) // (size - m if first.binary else size + m)
                elif (term := self._log_term(nodes, (m, *factors[1:]), precise)) > -inf:
                    share = int(mp.ldexp(mp.exp(term - cover.top), bits)) * cell
                columns[nodes][lower] += share
        self.nodes = dict(zip(self.kinds, np.array(list(columns), object).T, strict=True))
        self.shares = np.array(list(columns.values()), object).T
        self.log_unit = cover.top - bits * mp.ln2


def n_grid_axes(characters: Characters) -> int:
    """The length of a point."""
    return len(characters.kinds) + len(characters.parts) - 1


def _growth(part: Part) -> tuple[float, int]:
    return (part.character.arity() - 1) / part.weight, not part.binary


def _log_ratio(part: Part, size: int, m: int) -> float:
    """From the monomials with m factors to those with one more."""
    choices = size - m if part.binary else size + m
    return log(choices) - log(m + 1) if choices > 0 else -inf


def _log_monomials(variables: int, degree: int, precise: bool) -> Any:
    """log C(variables + degree - 1, degree), without the cancellation of two large log-gammas."""
    if degree <= 0 or variables <= 0:
        return -inf if degree else 0.0
    total = variables + degree
    if precise:
        with mp.extraprec(variables.bit_length() // 64 * 64):
            return mp.loggamma(total) - _log_gamma(variables) - _log_gamma(degree + 1)
    if variables < 1000:
        return lgamma(total) - lgamma(variables) - lgamma(degree + 1)
    stirling = (1 / total - 1 / variables) / 12 - (1 / total**3 - 1 / variables**3) / 360
    leading = (variables - 0.5) * log1p(degree / variables) + degree * (log(total) - 1)
    return leading + stirling - lgamma(degree + 1)


def _log_gamma(number: int) -> Any:
    return mp.make_mpf(_raw_log_gamma(number, mp.prec))


@lru_cache(maxsize=4096)
def _raw_log_gamma(number: int, _bits: int) -> Any:
    """An mpf belongs to one thread's context, so the cache holds its parts."""
    return mp.loggamma(number)._mpf_
