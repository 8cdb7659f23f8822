"""An invariant change of units: one mean and one scale for each kind of coordinate."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from invdim.enumeration.listing import Convention
from invdim.features.data.batch import (
    Array,
    Batch,
    Coordinates,
    coordinates,
    n_coordinates,
    n_kinds,
)
from invdim.features.data.samples import Samples


class Flat(NamedTuple):
    """A batch as (samples, coordinates), with 0 in the padding."""

    batch: Batch
    layout: Coordinates
    present: Array
    entries: Array

    def holding(self, entries: Array) -> Batch:
        """The batch with other entries."""
        edges, nodes = self.layout.unflatten(entries * self.present)
        return self.batch._replace(edges=edges, nodes=nodes)


def flattened(batch: Batch, convention: Convention, means: Array, scales: Array) -> Flat:
    """The free coordinates of a batch, in the new units."""
    layout = coordinates(convention, batch.weights.shape[1])
    present = layout.present(batch.sizes)
    entries = (layout.flatten(batch.edges, batch.nodes) - means[layout.kind]) / scales[layout.kind]
    return Flat(batch, layout, present, entries * present)


def pooled(samples: Samples) -> tuple[Array, Array]:
    """The mean and the standard deviation of each kind, over all samples and coordinates."""
    convention, kinds = samples.convention, n_kinds(samples.convention)

    def parts(means: Array, scales: Array) -> Iterator[Flat]:
        for batch in samples.batches(lambda size: 4 * n_coordinates(convention, size)):
            yield flattened(batch, convention, means, scales)

    # Dividing by the largest entry keeps the squares of very large or small data in range.
    counts, totals, squares, largest = np.zeros((4, kinds))
    for flat in parts(np.zeros(kinds), np.ones(kinds)):
        counts += np.bincount(flat.layout.kind, flat.present.sum(axis=0), kinds)
        totals += np.bincount(flat.layout.kind, flat.entries.sum(axis=0), kinds)
        np.maximum.at(largest, flat.layout.kind, abs(flat.entries).max(axis=0))
    means, largest = totals / np.maximum(counts, 1), np.where(largest, largest, 1)
    for flat in parts(means, largest):
        squares += np.bincount(flat.layout.kind, (flat.entries**2).sum(axis=0), kinds)
    spread = np.sqrt(squares / np.maximum(counts, 1))
    return means, np.where(spread > 1e-13, spread * largest, 0)
