"""One-to-one sums on sets, by a recursion over the points that subtracts nothing.

A pattern is a multiset of parts, each a monomial h of one point. Over the first i points its orbit
sum is m_P(i) = m_P(i - 1) + sum over the distinct parts a of h_a(x_i) m_{P - a}(i - 1).
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product
from math import prod

import numpy as np

from invdim.enumeration.listing import Convention
from invdim.enumeration.pattern import Pattern
from invdim.features.basis import Basis
from invdim.features.batch import Array, Batch

Part = tuple[tuple[int, int], ...]
"""Pairs of an attribute and its power."""
Multiset = tuple[Part, ...]

_POINTS_AT_ONCE = 4096


def _without(whole: Multiset) -> Iterator[tuple[Part, Multiset]]:
    for place, part in enumerate(whole):
        if not place or part != whole[place - 1]:
            yield part, whole[:place] + whole[place + 1 :]


class SetBasis(Basis):
    """Monomial or Hermite features of sets."""

    def __init__(self, patterns: Sequence[Pattern], convention: Convention, kind: str) -> None:
        super().__init__(patterns, convention, kind)
        wanted = [
            tuple(sorted(tuple(f[2:] for f in piece.factors) for piece in p._pieces))
            for p in patterns
        ]
        needed: set[Multiset] = {(), *wanted}
        pending = list(needed)
        for whole in pending:
            new = {rest for _, rest in _without(whole)} - needed
            needed |= new
            pending += new
        self._row = {
            whole: row for row, whole in enumerate(sorted(needed, key=lambda m: (len(m), m)))
        }
        self._wanted = [self._row[whole] for whole in wanted]
        self._terms = [[(a, self._row[rest]) for a, rest in _without(whole)] for whole in self._row]
        self._parts = {part for whole in needed for part in whole}
        self._top = max((power for part in self._parts for _, power in part), default=0)

    @cached_property
    def _splits(self) -> dict[int, list[tuple[int, int]]]:
        """For each pattern that lacks a part, the ways to share it between two ranges of points."""

        def halves(whole: Multiset) -> Iterator[tuple[int, int]]:
            counts = Counter(whole)
            for taken in product(*(range(n + 1) for n in counts.values())):
                first = Counter(dict(zip(counts, taken, strict=True)))
                yield (
                    self._row[tuple(first.elements())],
                    self._row[tuple((counts - first).elements())],
                )

        rests = {rest for row in self._wanted for _, rest in self._terms[row]}
        return {row: list(halves(whole)) for whole, row in self._row.items() if row in rests}

    def _powers(self, points: Array, variances: Array | None) -> list[Array]:
        """x^m or He_m(x), each of shape (attributes, samples, points)."""
        x = np.ascontiguousarray(np.moveaxis(points, 2, 0))
        variance = 1.0 if variances is None else variances[: len(x), None, None]
        powers = [np.ones_like(x), x]
        for m in range(1, self._top):
            lower = m * variance * powers[m - 1] if self.kind == "hermite" else 0
            powers.append(x * powers[m] - lower)
        return powers

    def _factors(self, powers: list[Array], weights: Array) -> dict[Part, Array]:
        return {a: prod((powers[m][c] for c, m in a), start=weights) for a in self._parts}

    def _running(self, factors: dict[Part, Array], start: Array, length: int) -> Array:
        """(multisets, samples, points + 1): the sums before each point, and after the last."""
        sums = np.empty((*start.shape, length + 1))
        sums[0], sums[..., 0] = 1, start
        for row, ((part, rest), *others) in enumerate(self._terms[1:], 1):
            steps = np.multiply(factors[part], sums[rest, :, :-1], out=sums[row, :, 1:])
            for part, rest in others:
                steps += factors[part] * sums[rest, :, :-1]
            np.cumsum(sums[row], axis=1, out=sums[row])
        return sums

    def _empty(self, batch: Batch) -> Array:
        return np.eye(len(self._row), 1) * np.ones(len(batch.sizes))

    def values(self, batch: Batch, variances: Array | None = None, careful: bool = True) -> Array:
        sums = self._empty(batch)
        for first in range(0, batch.weights.shape[1], _POINTS_AT_ONCE):
            points, weights = (
                a[:, first : first + _POINTS_AT_ONCE] for a in (batch.nodes, batch.weights)
            )
            factors = self._factors(self._powers(points, variances), weights)
            sums = self._running(factors, sums, weights.shape[1])[..., -1].copy()
        return sums[self._wanted]

    def _derivatives(self, batch: Batch) -> Iterator[tuple[int, int, Array]]:
        """The terms of each pattern's derivative in each attribute, of shape (samples, points).

        They need the sums without one point. Joining those before and after it subtracts nothing.
        """
        powers, size = self._powers(batch.nodes, None), batch.weights.shape[1]
        factors = self._factors(powers, batch.weights)
        before = self._running(factors, self._empty(batch), size)[..., :-1]
        backwards = {part: factor[:, ::-1] for part, factor in factors.items()}
        after = self._running(backwards, self._empty(batch), size)[..., :-1][..., ::-1]
        others = {
            row: sum(before[a] * after[b] for a, b in ways) for row, ways in self._splits.items()
        }
        slopes = {
            (part, c): prod((powers[n - (e == c)][e] for e, n in part), start=m * batch.weights)
            for part in self._parts
            for c, m in part
        }
        for place, row in enumerate(self._wanted):
            for part, rest in self._terms[row]:
                yield from ((place, c, slopes[part, c] * others[rest]) for c, _ in part)

    def jacobian(self, batch: Batch, careful: bool = True) -> Array:
        found = np.zeros((len(self._wanted), *batch.nodes.shape))
        for place, attribute, term in self._derivatives(batch):
            found[place, :, :, attribute] += term
        return found.reshape(*found.shape[:2], batch.nodes[0].size)

    def gradient(self, batch: Batch, coefficients: Array) -> Array:
        found = np.zeros_like(batch.nodes)
        for place, attribute, term in self._derivatives(batch):
            found[..., attribute] += coefficients[place, :, None] * term
        return found.reshape(len(found), -1)

    def value_floats(self, size: int) -> float:
        return (len(self._row) + len(self._parts)) * (min(size, _POINTS_AT_ONCE) + 1)

    def gradient_floats(self, size: int) -> float:
        return 3 * (len(self._row) + len(self._parts)) * (size + 1)
