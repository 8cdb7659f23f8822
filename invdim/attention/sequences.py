"""Sequences of tokens, of any lengths, as flat rows and pairs."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from invdim.errors import InvalidTypeError, InvalidValueError
from invdim.validation import real_array, shown

Array = np.ndarray[Any, Any]


def read_sequences(name: str, values: Any, shape: str) -> Sequence[Array]:
    """Finite arrays of the given shape, such as "(N, d)"; one stacked array stays one."""
    if not isinstance(values, Iterable) or isinstance(values, str):
        raise InvalidTypeError(
            f"{name} must hold a {shape} array for each sequence, not {shown(values)}."
        )
    rank = 1 + ("d" in shape)
    stacked: Any = np.asarray(values) if hasattr(values, "__array__") else None
    if stacked is not None and stacked.dtype != object and stacked.ndim == rank + 1:
        stacked = real_array(name, stacked).astype(float, copy=False)
        if np.isfinite(stacked).all():
            return stacked
    arrays = [
        real_array(f"Sequence {m} of {name}", v)
        for m, v in enumerate(values if stacked is None else np.atleast_1d(stacked))
    ]
    for m, array in enumerate(arrays):
        if array.ndim != rank:
            raise InvalidValueError(
                f"Sequence {m} of {name} has the shape {array.shape}, but must be {shape}. Put even "
                "a single sequence in a list."
            )
        if not np.isfinite(array).all():
            raise InvalidValueError(
                f"Sequence {m} of {name} has a NaN or infinite entry. Drop it, or fill it in."
            )
    return [array.astype(float, copy=False) for array in arrays]


def read_tokens(X: Any, dim: int | None = None) -> Sequence[Array]:
    """Sequences of at least two tokens, all of one dimension."""
    sequences = read_sequences("X", X, "(N, d)")
    for m, tokens in enumerate(sequences[:1] if isinstance(sequences, np.ndarray) else sequences):
        dim = dim or tokens.shape[1]
        if tokens.shape[1] != dim or not dim:
            raise InvalidValueError(
                f"Sequence {m} has tokens of dimension {tokens.shape[1]}, but all need {dim or 'at least 1'}."
            )
        if len(tokens) < 2:
            raise InvalidValueError(
                f"Sequence {m} has {len(tokens)} token(s), so there is no other token to attend to. Drop it."
            )
    return sequences


def by_length(sequences: Sequence[Array]) -> list[Array]:
    """The places of the sequences of each length."""
    if isinstance(sequences, np.ndarray):
        return [np.arange(len(sequences))] if len(sequences) else []
    lengths = np.array([len(sequence) for sequence in sequences])
    return [np.flatnonzero(lengths == length) for length in np.unique(lengths)]


def stacked(sequences: Sequence[Array], places: Array) -> Array:
    """Some sequences of one length, as one array."""
    return (
        sequences[places]
        if isinstance(sequences, np.ndarray)
        else np.array([sequences[m] for m in places])
    )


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
        return Sequences(
            *(
                [a[part] for a, part in zip(arrays, parts, strict=True)]
                for arrays in (self.groups, self.responses)
            )
        )

    def _others(self) -> Iterator[tuple[Array, Array]]:
        return ((group, np.flatnonzero(1 - np.eye(group.shape[1]))) for group in self.groups)

    def scores(self, matrix: Array) -> Array:
        """X_i A X_j for each pair."""
        found = []
        for group, others in self._others():
            left = (group.reshape(-1, len(matrix)) @ matrix).reshape(group.shape)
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
