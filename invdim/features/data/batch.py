"""A batch of samples as arrays, and the order of their free coordinates."""

from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import numpy as np

from invdim.enumeration.factors import NodesAndEdges

Array = np.ndarray[Any, Any]
Size = TypeVar("Size", int, Array)


class Batch(NamedTuple):
    """Samples, padded to one size with nodes of weight 0."""

    places: Array
    """Where each sample stands in the user's sequence."""
    sizes: Array
    edges: Any
    """(samples, channels, d, d); or for one large sparse sample, a list of sparse channels."""
    nodes: Array
    """(samples, d, attributes)."""
    weights: Array
    """(samples, d)."""

    @property
    def is_sparse(self) -> bool:
        """Whether the edges are sparse matrices."""
        return isinstance(self.edges, list)

    def part(self, chosen: Array) -> "Batch":
        """Some of the samples."""
        return self if self.is_sparse else Batch(*(array[chosen] for array in self))

    def mapped(self, function: Any, weights: Array | None = None) -> "Batch":
        """Apply a function that keeps 0 at 0 to the entries, and to the weights unless given."""
        if self.is_sparse:
            edges = [type(m)((function(m.data), m.indices, m.indptr), m.shape) for m in self.edges]
        else:
            edges = function(self.edges)
        weights = function(self.weights) if weights is None else weights
        return self._replace(edges=edges, nodes=function(self.nodes), weights=weights)

    def entries(self) -> list[Array]:
        """(samples, entries) for each channel and each attribute. Zeros may be left out."""
        edges = [m.data for m in self.edges] if self.is_sparse else self.edges.swapaxes(0, 1)
        return [
            own.reshape(len(self.sizes), -1) for own in (*edges, *np.moveaxis(self.nodes, 2, 0))
        ]


def n_coordinates(tensors: NodesAndEdges, size: Size) -> Size:
    """The number of free coordinates."""
    slots = size * (size - 1) // (2 - tensors.directed) + size * tensors.edges.diagonal
    return slots * tensors.edges.dim + size * tensors.nodes.dim


def n_stored(tensors: NodesAndEdges, size: Any) -> Any:
    """The number of entries in the arrays of a sample, free or not."""
    return sum(tensor.dim * size ** len(tensor.indices) for tensor in tensors)


class Coordinates:
    """The free coordinates at a size: edges and then nodes, each as `ravel` orders a sample."""

    def __init__(self, tensors: NodesAndEdges, size: int) -> None:
        self._tensors, self._size = tensors, size
        node_dim, edge_dim = (tensor.dim for tensor in tensors)
        free = np.ones((size, size) if edge_dim else (0, 0), dtype=bool)
        np.fill_diagonal(free, tensors.edges.diagonal)
        free = free if tensors.directed else np.triu(free)
        i, j, channel = self._slots = np.nonzero(free[..., None] & np.ones(edge_dim, bool))
        node, attribute = np.indices((size, node_dim)).reshape(2, size * node_dim)
        self.first, self.second = np.r_[i, node], np.r_[j, node]
        self.channel = np.r_[channel, attribute]
        self.role = np.r_[node_dim + edge_dim * (i == j) + channel, attribute]

    def present(self, sizes: Array) -> Array:
        """For each padded sample, which coordinates are its own."""
        return np.maximum(self.first, self.second) < sizes[:, None]

    def flatten(self, edges: Array, nodes: Array) -> Array:
        """(samples, coordinates)."""
        i, j, channel = self._slots
        return np.concatenate([edges[:, channel, i, j], nodes.reshape(len(nodes), -1)], axis=1)

    def flatten_gradient(self, edges: Array, nodes: Array) -> Array:
        """As `flatten`, where both entries of an undirected edge count towards their coordinate."""
        flat = self.flatten(edges, nodes)
        if not self._tensors.directed:
            i, j, channel = self._slots
            flat[:, : len(i)] += edges[:, channel, j, i] * (i != j)
        return flat

    def unflatten(self, flat: Array) -> tuple[Array, Array]:
        """Edges (..., channels, d, d) and nodes (..., d, attributes)."""
        (i, j, channel), leading, d = self._slots, flat.shape[:-1], self._size
        edges = np.zeros((*leading, self._tensors.edges.dim, d, d))
        edges[..., channel, i, j] = flat[..., : len(i)]
        if not self._tensors.directed:
            edges[..., channel, j, i] = flat[..., : len(i)]
        return edges, flat[..., len(i) :].reshape(*leading, d, self._tensors.nodes.dim)


coordinates = lru_cache(maxsize=8)(Coordinates)
