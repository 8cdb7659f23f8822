"""Monomial sums over one-to-one maps on graphs, and the digits that their expansion can cancel."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from invdim.enumeration.listing import Convention
from invdim.errors import InvdimWarning
from invdim.features.batch import Array, Batch
from invdim.features.expansions import Expansions
from invdim.features.homomorphisms import Homomorphisms, Union

_WORST_CANCELLATION = 1e7
_MOST_EXACT_MULTIPLICATIONS = 2e7


def combine(matrix: Any, rows: Array) -> Array:
    """A sparse matrix times an array of any rank, which may hold Python ints."""
    flat = rows.reshape(len(rows), -1)
    if rows.dtype == object:
        terms = np.array([[int(entry)] for entry in matrix.data], object) * flat[matrix.indices]
        found = np.add.reduceat(terms, matrix.indptr[:-1])
    else:
        found = matrix @ flat
    return np.reshape(found, (matrix.shape[0], *rows.shape[1:]))


class OneToOne:
    """Results have a row for each of `unions`, then an axis of samples."""

    def __init__(
        self, unions: Sequence[Union], expansions: Expansions, convention: Convention
    ) -> None:
        terms = [expansions.one_to_one(union) for union in unions]
        pieces = expansions.pieces
        self.homomorphisms = Homomorphisms(pieces, set().union(*terms), convention, diagonal=False)
        columns = [self.homomorphisms.rows[term] for row in terms for term in row]
        entries = [float(entry) for row in terms for entry in row.values()]
        self._matrix = sparse.csr_array(
            (entries, columns, np.cumsum([0, *map(len, terms)])),
            shape=(len(terms), len(self.homomorphisms.rows)),
        )
        self._magnitudes, self.n_terms = abs(self._matrix), len(entries)
        self.n_nodes = np.array([sum(pieces[i].n_nodes for i in union) for union in unions], int)
        self._degrees = [sum(f[3] for i in union for f in pieces[i].factors) for union in unions]

    def _fits(self, batch: Batch) -> Array:
        return self.n_nodes[:, None] <= batch.sizes

    def _rough(self, batch: Batch) -> tuple[Array, Array]:
        """The sums in double precision, and the magnitude of the terms that make them."""
        terms, fits = self.homomorphisms.values(batch), self._fits(batch)
        return np.where(fits, self._matrix @ terms, 0), np.where(
            fits, self._magnitudes @ abs(terms), 0
        )

    def _examined(self, batch: Batch) -> tuple[Array, Array]:
        """The sums, and the samples that need exact arithmetic."""
        sums, magnitudes = self._rough(batch)
        doubtful = magnitudes > _WORST_CANCELLATION * abs(sums)
        chosen = np.flatnonzero(doubtful.any(axis=0))
        if not len(chosen):
            return sums, chosen
        part = batch.part(chosen)
        doubtful = doubtful[:, chosen] & ~(_is_whole(part) & (magnitudes[:, chosen] < 2.0**53))
        if doubtful.any():  # A pattern that does not occur at all has the sum 0.
            counts, reach = self._rough(part.mapped(lambda entries: (entries != 0) * 1.0))
            absent = (counts == 0) & (reach < 2.0**53)
            sums[:, chosen] *= ~absent
            doubtful &= ~absent
        if doubtful.any():  # Where the data's own signs cancel, direct summation is no better.
            doubtful &= (
                magnitudes[:, chosen] > _WORST_CANCELLATION * self._rough(part.mapped(abs))[0]
            )
        chosen = chosen[doubtful.any(axis=0)]
        work = self.homomorphisms.plan.multiplications(batch.weights.shape[1])
        if len(chosen) and (batch.is_sparse or work > _MOST_EXACT_MULTIPLICATIONS):
            warnings.warn(
                f"Sample {batch.places[chosen].min()} has entries or node degrees so uneven that "
                "some one-to-one sums keep fewer than 9 digits, or none. Compress the entries' "
                'range, lower the degree, or use basis="homomorphism".',
                InvdimWarning,
                stacklevel=2,
            )
            return sums, chosen[:0]
        return sums, chosen

    def _exactly(self, batch: Batch, sample: int, derivative: bool) -> Array:
        """Floats are integers over a power of two, so the same plan runs without rounding."""
        one = batch.part(np.array([sample]))
        entries = np.r_[one.edges.ravel(), one.nodes.ravel()].tolist()
        scale = max(entry.as_integer_ratio()[1] for entry in entries)

        def whole(entry: float) -> int:
            numerator, denominator = entry.as_integer_ratio()
            return numerator * (scale // denominator)

        one = one.mapped(np.frompyfunc(whole, 1, 1))._replace(
            weights=one.weights.astype(int).astype(object)
        )
        terms = (self.homomorphisms.jacobian if derivative else self.homomorphisms.values)(one)
        rows = zip(combine(self._matrix, terms), self._degrees, strict=True)
        divide = np.frompyfunc(_quotient, 2, 1)
        return np.array([divide(row, scale ** max(k - derivative, 0))[0] for row, k in rows], float)

    def values(self, batch: Batch, careful: bool) -> Array:
        """(rows, samples). With care, sums that cancel are mended or warned of."""
        if not careful:
            return self._rough(batch)[0]
        sums, chosen = self._examined(batch)
        for sample in chosen:
            sums[:, sample] = self._exactly(batch, sample, derivative=False)
        return sums

    def jacobian(self, batch: Batch, careful: bool) -> Array:
        """(rows, samples, coordinates)."""
        found = combine(self._matrix, self.homomorphisms.jacobian(batch))
        found[~self._fits(batch)] = 0
        for sample in self._examined(batch)[1] if careful else ():
            found[:, sample] = self._exactly(batch, sample, derivative=True)
        return found

    def gradient(self, batch: Batch, coefficients: Array) -> Array:
        """(samples, coordinates), for a combination of the rows."""
        return self.homomorphisms.gradient(
            batch, self._matrix.T @ (coefficients * self._fits(batch))
        )


def _is_whole(batch: Batch) -> Array:
    edges = np.concatenate([m.data for m in batch.edges]) if batch.is_sparse else batch.edges
    entries = np.hstack([array.reshape(len(batch.sizes), -1) for array in (edges, batch.nodes)])
    return np.asarray((entries == np.rint(entries)).all(axis=1))


def _quotient(numerator: int, denominator: int) -> float:
    try:
        return numerator / denominator
    except OverflowError:
        return math.inf
