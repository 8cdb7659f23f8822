"""Reads one sample in any of the forms that users give, and checks its shape."""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import networkx
import numpy as np
from scipy import sparse

from invdim._support.arrays import real_array, real_sparse
from invdim._support.limits import refuse_if_costly
from invdim._support.validation import shown
from invdim.enumeration.factors import NodesAndEdges
from invdim.errors import InvalidTypeError, InvalidValueError, warn
from invdim.features.data.batch import Array
from invdim.spaces.tensor import Tensor


class Sample(NamedTuple):
    """A sample of the right shape. Its arrays are the user's own, where that is possible."""

    edges: Any
    """(d, d) or (d, d, channels); a list of sparse channels; or None."""
    nodes: Array | None
    """(d, attributes), (d,) or None."""
    size: int
    rounding: float = 1e-9
    """The share of the largest edge that may be rounding error, in the type that was given."""


def check_names(samples: Sequence[Any], tensors: NodesAndEdges, names: tuple[Any, Any]) -> None:
    """Refuse what cannot name an attribute, and warn of an edge attribute that no edge has."""
    graphs = [sample for sample in samples if isinstance(sample, networkx.Graph)]
    try:
        if graphs and bool in map(type, set(names)):
            raise TypeError
    except TypeError:
        raise InvalidTypeError(
            f"edge_attribute and node_attribute must each be one name, but are {shown(names)}."
        ) from None
    if not graphs or not tensors.edges.dim or names[0] in (None, "weight"):
        return
    found: dict[Any, Any] = {}
    for graph in graphs:
        for _, _, data in graph.edges(data=True):
            if names[0] in data:
                return
            found |= data
    if any(graph.number_of_edges() for graph in graphs):
        warn(
            f"No edge has the attribute {names[0]!r}, so every weight is 1. The edges have "
            f"{shown(list(found))}. Correct edge_attribute, or set it to None."
        )


def read_sample(sample: Any, tensors: NodesAndEdges, words: str, names: tuple[Any, Any]) -> Sample:
    """`words` name the sample, and `names` are networkx's edge and node attribute."""
    node_dim, edge_dim = (tensor.dim for tensor in tensors)
    if isinstance(sample, networkx.Graph):
        return _from_networkx(sample, tensors, words, names)
    if isinstance(sample, np.ndarray) and sample.dtype == object and sample.shape == (2,):
        sample = list(sample)  # a row of an array of pairs
    if _is_pair(sample, tensors):
        edges, nodes = sample
    elif node_dim and edge_dim:
        raise InvalidValueError(
            f"{words} must be a pair (edges, nodes), as the space has node attributes. For two "
            "stacked arrays, pass list(zip(edges, nodes))."
        )
    else:
        edges, nodes = (sample, None) if edge_dim else (None, sample)
    size, rounding = None, 1e-9
    if edge_dim:
        edges = edges if sparse.issparse(edges) else real_array(words, edges)
        if edges.dtype.kind == "f" and edges.dtype.itemsize < 8:
            rounding = 1e-5
        size = _checked_size(edges.shape, tensors.edges, None, words)
        if sparse.issparse(edges):
            edges = [real_sparse(words, edges)] if edges.ndim == 2 else _dense(edges, words)
    if nodes is not None or node_dim:
        nodes = _dense(nodes, words) if sparse.issparse(nodes) else real_array(words, nodes)
        if nodes.shape == (0,) and node_dim != 1:
            nodes = nodes.reshape(0, node_dim)
        size = _checked_size(nodes.shape, tensors.nodes, size, words)
    if not edge_dim and edges is not None and edges.shape[:2] != (size, size):
        raise InvalidValueError(
            f"{words} holds two arrays, but is no pair (edges, nodes). Pass each set as a sample."
        )
    return Sample(edges if edge_dim else None, nodes, size or 0, rounding)


def _is_pair(sample: Any, tensors: NodesAndEdges) -> bool:
    if not isinstance(sample, tuple | list) or len(sample) != 2:
        return False
    if tensors.nodes.dim and tensors.edges.dim:
        return True
    unused = sample[1 if tensors.edges.dim else 0]
    if unused is None or sparse.issparse(unused):
        return True
    is_matrix = isinstance(unused, np.ndarray) and unused.ndim > 1
    return is_matrix and not (tensors.edges.dim and unused.size)


def _dense(matrix: Any, words: str) -> Array:
    memory = 8 * prod(map(float, matrix.shape))
    refuse_if_costly(f"{words}, made dense,", 0, memory, "Use smaller samples.")
    return real_sparse(words, matrix).toarray()


def _checked_size(shape: tuple[int, ...], tensor: Tensor, size: int | None, words: str) -> int:
    """The one length of a tensor's axes. The axis of a single attribute may be left out."""
    rank = len(tensor.indices)
    axes = shape[:1] * rank if size is None else (size,) * rank
    if shape and shape[:rank] == axes and (shape[rank:] or (1,)) == (tensor.dim,):
        return shape[0]
    part = "edges" if rank > 1 else "points" if size is None else "nodes"
    needed = ["d" if size is None else size] * rank + [tensor.dim] * (rank == 1 or tensor.dim > 1)
    raise InvalidValueError(
        f"{words} has {part} of shape {shape}, but the space needs ({', '.join(map(str, needed))}). "
        "Check the space's dimensions, and put even a single sample in a list."
    )


def _from_networkx(
    graph: Any, tensors: NodesAndEdges, words: str, names: tuple[Any, Any]
) -> Sample:
    def table(noun: str, name: Any, items: list[tuple[Any, Any]], dim: int) -> Array:
        label, rows = f"{words}'s attribute {name!r}", []
        for owner, value in items:
            single = value is None or np.isscalar(value)
            rows.append([value] if single else real_array(label, value).ravel())
            if value is None or len(rows[-1]) != dim:
                raise InvalidValueError(
                    f"{words}: {noun} {shown(owner)} needs {dim} number(s) in its attribute "
                    f"{name!r}, but has {shown(value)}. Set it, or choose another {noun}_attribute."
                )
        return real_array(label, rows).reshape(len(items), dim)

    (edge_name, node_name), size, nodes, channels = names, len(graph), None, None
    if node_dim := tensors.nodes.dim:
        nodes = table("node", node_name, list(graph.nodes(data=node_name)), node_dim)
    if edge_dim := tensors.edges.dim:
        number = {node: i for i, node in enumerate(graph)}
        arcs = [((u, v), data.get(edge_name, 1)) for u, v, data in graph.edges(data=True)]
        if not graph.is_directed():
            arcs += [((v, u), value) for (u, v), value in arcs if u != v]
        ends = np.array([(number[u], number[v]) for (u, v), _ in arcs], dtype=int).reshape(-1, 2)
        channels = [
            sparse.coo_array((column, tuple(ends.T)), shape=(size, size))
            for column in table("edge", edge_name, arcs, edge_dim).T.astype(float)
        ]
    return Sample(channels, nodes, size)
