"""The link: a uniform cubic spline, continued linearly, with a penalty on second differences."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from invdim.attention.products import cross, times
from invdim.attention.sequences import Array, Sequences

_BASIS = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6
"""Row k: the coefficient of t^k in each of the four B-splines that meet an interval."""
_TAIL = 1e-4
_INFLATION = 1.4
"""Of the degrees of freedom in generalised cross-validation, which otherwise undersmooths."""


class Knots(NamedTuple):
    """Equal intervals."""

    low: float
    high: float
    intervals: int

    @classmethod
    def covering(cls, scores: Array, intervals: int) -> "Knots":
        """All but the extreme scores."""
        low, high = np.quantile(scores, [_TAIL, 1 - _TAIL]).tolist()
        return cls(low, high if high > low + 1e-9 else low + 1, intervals)

    def _located(self, scores: Array) -> tuple[Array, Array, Array]:
        """The interval, the place in it, and the distance past the ends."""
        place = (scores - self.low) * (self.intervals / (self.high - self.low))
        # Unlike clip, this takes NaN into range: sparse arrays do not check their indices.
        inside = np.fmin(np.fmax(place, 0), self.intervals)
        interval = np.minimum(inside.astype(np.int32), self.intervals - 1)
        return interval, inside - interval, place - inside

    def evaluate(self, coefficients: Array, scores: Array) -> tuple[Array, Array]:
        """The spline and its slope."""
        interval, t, past = self._located(scores)
        pieces = _BASIS @ np.lib.stride_tricks.sliding_window_view(coefficients, 4).T
        a, b, c, d = (row.take(interval) for row in pieces)
        slope = b + t * (2 * c + 3 * t * d)
        return a + t * (b + t * (c + t * d)) + past * slope, slope * (
            self.intervals / (self.high - self.low)
        )

    def design(self, data: Sequences, scores: Array) -> Array:
        """(rows, intervals + 3): each B-spline's mean over a row's pairs."""
        interval, t, past = self._located(scores)
        square = t * t
        powers = np.array(
            [np.ones_like(t), t + past, square + 2 * t * past, square * (t + 3 * past)]
        )
        columns = interval[:, None] + np.arange(4, dtype=np.int32)
        shape = len(data), self.intervals + 3
        found = sparse.csr_array(
            (times(powers.T, _BASIS).ravel(), columns.ravel(), 4 * data.starts), shape
        ).toarray()
        found /= data.partners[:, None]
        return found


def smoothing(design: Array, y: Array) -> tuple[Array, float]:
    """The penalty matrix with the least generalised cross-validation score, and that score."""
    gram, n = cross(design, design), len(y)
    differences = np.diff(np.eye(len(gram)), 2, axis=0)
    rough = (differences.T @ differences + 1e-11 * np.eye(len(gram))) * gram.trace() / len(gram)
    root = np.linalg.inv(np.linalg.cholesky(gram + rough))
    shares, vectors = np.linalg.eigh(root @ gram @ root.T)
    shares, weights = shares.clip(0, 1), np.logspace(-9, 6, 46)
    inverse = 1 / (shares + weights[:, None] * (1 - shares))
    explained = (2 * inverse - inverse**2 * shares) @ (root @ cross(design, y) @ vectors) ** 2
    room = np.maximum(n - _INFLATION * (inverse @ shares), 1e-6)
    scores = n * np.maximum(cross(y, y) - explained, 1e-13 * n) / room**2
    return weights[scores.argmin()] * rough + 1e-13 * gram.trace() * np.eye(len(gram)), float(
        scores.min()
    )
