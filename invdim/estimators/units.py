"""An invariant change of units: one mean and one scale for each role of a coordinate."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from invdim.enumeration.factors import NodesAndEdges
from invdim.features.data.batch import Array, Batch, Coordinates, coordinates, n_coordinates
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


def flattened(batch: Batch, tensors: NodesAndEdges, means: Array, scales: Array) -> Flat:
    """The free coordinates of a batch, in the new units."""
    layout = coordinates(tensors, batch.weights.shape[1])
    present = layout.present(batch.sizes)
    entries = (layout.flatten(batch.edges, batch.nodes) - means[layout.role]) / scales[layout.role]
    return Flat(batch, layout, present, entries * present)


def pooled(samples: Samples) -> tuple[Array, Array]:
    """The mean and the standard deviation of each role, over all samples and coordinates."""
    tensors, roles = samples.tensors, samples.tensors.n_roles

    def parts(means: Array, scales: Array) -> Iterator[Flat]:
        for batch in samples.batches(lambda size: 4 * n_coordinates(tensors, size)):
            yield flattened(batch, tensors, means, scales)

    # Dividing by the largest entry keeps the squares of very large or small data in range.
    counts, totals, squares, largest = np.zeros((4, roles))
    for flat in parts(np.zeros(roles), np.ones(roles)):
        counts += np.bincount(flat.layout.role, flat.present.sum(axis=0), roles)
        totals += np.bincount(flat.layout.role, flat.entries.sum(axis=0), roles)
        np.maximum.at(largest, flat.layout.role, abs(flat.entries).max(axis=0))
    means, largest = totals / np.maximum(counts, 1), np.where(largest, largest, 1)
    for flat in parts(means, largest):
        squares += np.bincount(flat.layout.role, (flat.entries**2).sum(axis=0), roles)
    spread = np.sqrt(squares / np.maximum(counts, 1))
    return means, np.where(spread > 1e-13, spread * largest, 0)
