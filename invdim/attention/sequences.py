"""Sequences of tokens, of any lengths, as flat rows and pairs."""

from collections.abc import Iterator, Sequence

import numpy as np

from invdim._support.arrays import Array as Array
from invdim.attention.products import times


def by_length(sequences: Sequence[Array]) -> list[Array]:
    """The places of the sequences of each length."""
    if isinstance(sequences, np.ndarray):
        return [np.arange(len(sequences))] if len(sequences) else []
    lengths = np.array([len(sequence) for sequence in sequences])
    return [np.flatnonzero(lengths == length) for length in np.unique(lengths)]


def stacked(sequences: Sequence[Array], places: Array) -> Array:
    """Some sequences of one length, as one array."""
    if isinstance(sequences, np.ndarray):
        return sequences[places]
    return np.array([sequences[m] for m in places])


class Sequences:
    """A row is a token with its response. Its pairs, one for each other token, are consecutive."""

    def __init__(self, groups: Sequence[Array], responses: Sequence[Array]) -> None:
        self.groups, self.responses = groups, responses
        self.tokens = np.concatenate([g.reshape(-1, g.shape[2]) for g in groups])
        self.y = np.concatenate([r.ravel() for r in responses])
        self.partners = np.concatenate([np.full(r.size, r.shape[1] - 1) for r in responses])
        self.starts = np.r_[0, self.partners.cumsum()]

    def __len__(self) -> int:
        return len(self.y)

    def share(self, low: float, high: float) -> "Sequences":
        """That range of the sequences of each length. Callers shuffle first."""
        total, parts = 0, []
        for group in self.groups:  # rounding carries over, so that rare lengths get their share
            first, last = (int((total + len(group)) * x) - int(total * x) for x in (low, high))
            parts.append(slice(first, last))
            total += len(group)
        both = self.groups, self.responses
        return Sequences(*([a[p] for a, p in zip(arrays, parts, strict=True)] for arrays in both))

    def with_responses(self, y: Array) -> "Sequences":
        """The same tokens, with these responses for their rows."""
        parts = np.split(y, np.cumsum([r.size for r in self.responses])[:-1])
        return Sequences(
            self.groups, [a.reshape(r.shape) for a, r in zip(parts, self.responses, strict=True)]
        )

    def totals(self, rows: Array) -> Array:
        """For each sequence, the sum over its rows."""
        return np.concatenate([r.sum(axis=1) for r in self.with_responses(rows).responses])

    def _others(self) -> Iterator[tuple[Array, Array]]:
        return ((group, np.flatnonzero(1 - np.eye(group.shape[1]))) for group in self.groups)

    def scores(self, matrix: Array) -> Array:
        """X_i A X_j for each pair."""
        found = []
        for group, others in self._others():
            left = times(group.reshape(-1, len(matrix)), matrix).reshape(group.shape)
            found.append(
                (left @ group.mT).reshape(-1, group.shape[1] ** 2).take(others, axis=1).ravel()
            )
        return np.concatenate(found)

    def mean(self, pairs: Array) -> Array:
        """For each row, the mean over its pairs."""
        return np.add.reduceat(pairs, self.starts[:-1]) / self.partners

    def attended(self, pairs: Array) -> Array:
        """For each row, the mean over its pairs of a weight times the other token."""
        found, first = [], 0
        for group, others in self._others():
            count, length, dim = group.shape
            weights = np.zeros((count, length * length))
            weights[:, others] = pairs[first : first + count * len(others)].reshape(
                count, len(others)
            ) / (length - 1)
            found.append((weights.reshape(count, length, length) @ group).reshape(-1, dim))
            first += count * len(others)
        return np.concatenate(found)
