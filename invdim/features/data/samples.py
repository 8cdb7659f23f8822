"""The user's samples, served in checked batches of similar size."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from invdim._support.arrays import read_collection, real_array
from invdim._support.limits import refuse_if_costly
from invdim.enumeration.factors import NodesAndEdges
from invdim.errors import InvalidValueError
from invdim.features.data.batch import Array, Batch, n_stored
from invdim.features.data.reading import Sample, check_names, read_sample

BATCH_FLOATS = 1 << 22
_MATRIX_FLOATS = 30_000
"""Larger stacks of matrices leave the processor's cache."""
_ENOUGH_SAMPLES = 200
"""With fewer, NumPy's calls cost more than a stack three times as large loses."""
_DENSE_UP_TO = 200
_DENSE_FROM_SHARE = 0.05


class Samples:
    """Shapes are checked at once, and entries as their batch is made. Nothing else is copied."""

    def __init__(
        self, X: Any, tensors: NodesAndEdges, names: tuple[Any, Any], node_weights: Any = None
    ) -> None:
        self.tensors = tensors
        X = read_collection("X", X)
        self._stacked = X if isinstance(X, np.ndarray) else None
        check_names(X if self._stacked is None else [], tensors, names)
        self._samples = [
            read_sample(sample, tensors, f"Sample {i}", names)
            for i, sample in enumerate(X if self._stacked is None else X[:1])
        ]
        self.sizes = np.resize(np.array([s.size for s in self._samples], dtype=int), len(X))
        self._weights = None if node_weights is None else self._read_weights(node_weights)

    def __len__(self) -> int:
        return len(self.sizes)

    def _read_weights(self, node_weights: Any) -> list[Array]:
        weights = read_collection("node_weights", node_weights)
        if len(weights) != len(self):
            raise InvalidValueError(
                f"node_weights must hold one array for each of the {len(self)} samples."
            )
        arrays = [real_array(f"node_weights[{i}]", own) for i, own in enumerate(weights)]
        for i, (own, size) in enumerate(zip(arrays, self.sizes, strict=True)):
            if own.shape != (size,) or not np.isfinite(own).all():
                raise InvalidValueError(
                    f"Sample {i} needs {size} finite node_weights, one for each node."
                )
        return arrays

    def has_sparse(self) -> bool:
        """Whether some sample is too large and sparse to be made dense."""
        return any(map(_stays_sparse, self._samples))

    def check(self) -> None:
        """Check every entry."""
        for _ in self.batches(lambda d: 3 * d * d * self.tensors.edges.dim, keep_sparse=True):
            pass

    def batches(
        self,
        floats: Callable[[int], float],
        chosen: Array | None = None,
        *,
        keep_sparse: bool = False,
    ) -> Iterator[Batch]:
        """Batches that fit the cache, if the work on one sample of size d holds `floats(d)`."""
        places = np.arange(len(self)) if chosen is None else chosen
        if keep_sparse and self._stacked is None:
            large = np.array([_stays_sparse(self._samples[i]) for i in places], dtype=bool)
            yield from map(self._sparse_batch, places[large])
            places = places[~large]
        places = places[np.argsort(-self.sizes[places], kind="stable")]
        falling, start = -self.sizes[places], 0
        while start < len(places):
            size = int(-falling[start])
            each = floats(size) + n_stored(self.tensors, size)
            refuse_if_costly(
                f"Sample {places[start]}, of size {size},",
                0,
                8 * each,
                "Lower the degree; transform also takes large graphs as sparse matrices.",
            )
            similar = np.searchsorted(falling, -(0.85 * size - 2), side="right")
            cached = _MATRIX_FLOATS / (size * size * self.tensors.edges.dim + 1)
            most = min(BATCH_FLOATS / (each + 1), 3 * cached, max(cached, _ENOUGH_SAMPLES))
            stop = min(int(similar), start + max(1, int(most)))
            yield self._dense_batch(places[start:stop], size)
            start = stop

    def _dense_batch(self, places: Array, d: int) -> Batch:
        node_dim, edge_dim = (tensor.dim for tensor in self.tensors)
        n, sizes = len(places), self.sizes[places]
        edges, nodes = np.zeros((n, edge_dim, d, d)), np.zeros((n, d, node_dim))
        weights = (np.arange(d) < sizes[:, None]).astype(float)
        if self._stacked is not None and edge_dim:
            edges[:] = np.moveaxis(self._stacked[places].reshape(n, d, d, edge_dim), 3, 1)
        elif self._stacked is not None:
            nodes[:] = self._stacked[places].reshape(nodes.shape)
        for row, place in enumerate(places if self._stacked is None else ()):
            own, attributes, size, _ = self._samples[place]
            if isinstance(own, list):
                edges[row, :, :size, :size] = [channel.toarray() for channel in own]
            elif own is not None:
                edges[row, :, :size, :size] = own.transpose(2, 0, 1) if own.ndim == 3 else own
            if attributes is not None:
                nodes[row, :size] = attributes.reshape(size, node_dim)
        for row, place in enumerate(places if self._weights else ()):
            weights[row, : sizes[row]] = self._weights[place]  # type: ignore[index]
        _refuse(places, ~np.isfinite(nodes).all(axis=(1, 2)), _NOT_FINITE)
        edges = self._checked(places, edges) if edges.size else edges
        return Batch(places, sizes, edges, nodes, weights)

    def _checked(self, places: Array, edges: Array) -> Array:
        def largest(entries: Array) -> Any:
            return abs(entries).reshape(len(places), self.tensors.edges.dim, -1).max(axis=2)

        _refuse(places, ~np.isfinite(edges).all(axis=(1, 2, 3)), _NOT_FINITE)
        if self.tensors.edges.binary:
            _refuse(places, ((edges != 0) & (edges != 1)).any(axis=(1, 2, 3)), _NOT_BINARY)

        def check_small(entries: Array, fault: str) -> None:
            rounding = np.array([[self._sample(place).rounding] for place in places])
            _refuse(places, (largest(entries) > rounding * largest(edges)).any(axis=1), fault)

        diagonal = np.einsum("ncii->nci", edges)
        if not self.tensors.edges.diagonal and diagonal.any():
            check_small(diagonal, _LOOPS)
            diagonal[:] = 0
        if not self.tensors.directed and not np.array_equal(edges, edges.mT):
            halves = edges / 2
            check_small(halves - halves.mT, _ASYMMETRIC)
            return np.asarray(halves + halves.mT)
        return edges

    def _sparse_batch(self, place: int) -> Batch:
        given, attributes, size, rounding = self._samples[place]
        memory = 8.0 * size * (self.tensors.nodes.dim + 8 * len(given))
        refuse_if_costly(f"Sample {place}, of size {size},", 0, memory, "Use fewer nodes.")
        places, channels = np.array([place]), []
        nodes = np.zeros((1, size, self.tensors.nodes.dim))
        if attributes is not None:
            nodes[0] = attributes.reshape(nodes.shape[1:])
        for channel in given:
            matrix = sparse.csr_array(channel, copy=True)
            matrix.sum_duplicates()
            _refuse(places, [not np.isfinite(np.r_[matrix.data, nodes.ravel()]).all()], _NOT_FINITE)
            if self.tensors.edges.binary:
                _refuse(places, [not np.isin(matrix.data, (0, 1)).all()], _NOT_BINARY)
            small = rounding * abs(matrix).max()
            if not self.tensors.edges.diagonal:
                _refuse(places, [abs(matrix.diagonal()).max() > small], _LOOPS)
                matrix = matrix - sparse.diags_array(matrix.diagonal())
            if not self.tensors.directed:
                _refuse(places, [abs(matrix / 2 - matrix.T / 2).max() > small], _ASYMMETRIC)
                matrix = matrix / 2 + matrix.T / 2
            channels.append(sparse.csr_array(matrix))
        weights = self._weights[place].astype(float) if self._weights else np.ones(size)
        return Batch(places, self.sizes[places], channels, nodes, weights[None])

    def _sample(self, place: int) -> Sample:
        return self._samples[place if self._stacked is None else 0]

    def shaped(self, place: int, edges: Array, nodes: Array) -> Any:
        """Padded arrays, with any leading axes, in the shape that this sample was given in."""
        own, attributes, d, _ = self._sample(place)
        is_flat = attributes is not None and attributes.ndim == 1
        nodes = nodes[..., :d, 0] if is_flat else nodes[..., :d, :]
        if not self.tensors.edges.dim:
            return nodes
        edges = np.moveaxis(edges[..., :d, :d], -3, -1)
        has_channels = len(own) > 1 if isinstance(own, list) else own.ndim == 3
        edges = edges if has_channels else edges[..., 0]
        return (edges, nodes) if self.tensors.nodes.dim else edges

    def collect(self, results: Iterable[tuple[Batch, Array, Array]]) -> Any:
        """Edges and nodes for each batch, as one array if X was one, and else as a list."""
        found: Any = [None] * len(self)
        for batch, edges, nodes in results:
            if self._stacked is None:
                for row, place in enumerate(batch.places):
                    found[place] = self.shaped(place, edges[row], nodes[row])
                continue
            part = self.shaped(0, edges, nodes)
            if isinstance(found, list):
                found = np.empty((len(self), *part.shape[1:]))
            found[batch.places] = part
        return found


_NOT_FINITE = "has a NaN or infinite entry. Drop the sample, or fill the entry in."
_NOT_BINARY = (
    "has an edge entry other than 0 and 1. Threshold it, or use binary=False. For a networkx graph, "
    "edge_attribute=None ignores the weights, and networkx.Graph(graph) merges parallel edges."
)
_LOOPS = "has a non-zero diagonal. Set it to zero, or use a space with loops=True."
_ASYMMETRIC = "is not symmetric. Take (A + A.T) / 2, or use a space with directed=True."


def _refuse(places: Array, faulty: Any, fault: str) -> None:
    if np.any(faulty):
        raise InvalidValueError(f"Sample {places[np.asarray(faulty)].min()} {fault}")


def refuse_overflow(batch: Batch, results: Array, axis: int = 0) -> None:
    """Raise if a result is not finite. The samples run along `axis`."""
    finite = np.moveaxis(np.isfinite(results), axis, 0)
    if not finite.all():
        fault = "makes the features overflow. Scale the data down, or lower the degree."
        _refuse(batch.places, ~finite.reshape(len(finite), -1).all(axis=1), fault)


def _stays_sparse(sample: Sample) -> bool:
    return (
        isinstance(sample.edges, list)
        and sample.size > _DENSE_UP_TO
        and max(channel.nnz for channel in sample.edges) < _DENSE_FROM_SHARE * sample.size**2
    )
