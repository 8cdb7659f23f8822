"""Reads one sample in any of the forms that users give, and checks its shape."""

from typing import Any, NamedTuple

import networkx
import numpy as np
from scipy import sparse

from invdim.enumeration.listing import Convention
from invdim.errors import InvalidTypeError, InvalidValueError
from invdim.features.batch import Array
from invdim.validation import real_array, shown


class Sample(NamedTuple):
    """A sample of the right shape. Its arrays are the user's own, where that is possible."""

    edges: Any
    """(d, d) or (d, d, channels); a list of sparse channels; or None."""
    nodes: Array | None
    """(d, attributes), (d,) or None."""
    size: int


def read_sample(sample: Any, convention: Convention, words: str, names: tuple[Any, Any]) -> Sample:
    """`words` name the sample, and `names` are networkx's edge and node attribute."""
    node_dim, edge_dim = convention[:2]
    if isinstance(sample, networkx.Graph):
        return _from_networkx(sample, convention, words, names)
    if _is_pair(sample, convention):
        edges, nodes = sample
    elif node_dim and edge_dim:
        raise InvalidValueError(
            f"{words} must be a pair (edges, nodes), as the space has node attributes. For two "
            "stacked arrays, pass list(zip(edges, nodes))."
        )
    else:
        edges, nodes = (sample, None) if edge_dim else (None, sample)
    size = None
    if edge_dim:
        edges = _read_edges(edges, edge_dim, words)
        size = (edges[0] if isinstance(edges, list) else edges).shape[0]
    if nodes is not None or node_dim:
        nodes = _read_nodes(nodes, node_dim, size, words)
        size = len(nodes)
    return Sample(edges if edge_dim else None, nodes, size or 0)


def _is_pair(sample: Any, convention: Convention) -> bool:
    if not isinstance(sample, tuple | list) or len(sample) != 2:
        return False
    if convention.node_dim and convention.edge_dim:
        return True
    unused = sample[1 if convention.edge_dim else 0]
    if unused is None or sparse.issparse(unused):
        return True
    return (
        isinstance(unused, np.ndarray)
        and unused.ndim > 1
        and (not convention.edge_dim or not unused.size)
    )


def _read_edges(edges: Any, edge_dim: int, words: str) -> Any:
    if sparse.issparse(edges):
        real_array(words, np.zeros(0, edges.dtype))
    else:
        edges = real_array(words, edges)
    shape = edges.shape
    if len(shape) < 2 or shape[0] != shape[1] or (shape[2:] or (1,)) != (edge_dim,):
        raise _wrong_shape(
            words, "edges", shape, "(d, d)" if edge_dim == 1 else f"(d, d, {edge_dim})"
        )
    if not sparse.issparse(edges):
        return edges
    return [edges] if edges.ndim == 2 else edges.toarray()


def _read_nodes(nodes: Any, node_dim: int, size: int | None, words: str) -> Array:
    array = real_array(words, nodes.toarray() if sparse.issparse(nodes) else nodes)
    if array.shape == (0,) and node_dim != 1:
        array = array.reshape(0, node_dim)
    if not array.ndim or (array.shape[1:] or (1,)) != (node_dim,) or size not in (None, len(array)):
        expected = f"({'d' if size is None else size}, {node_dim})"
        raise _wrong_shape(words, "points" if size is None else "nodes", array.shape, expected)
    return array


def _wrong_shape(words: str, part: str, shape: Any, expected: str) -> InvalidValueError:
    return InvalidValueError(
        f"{words} has {part} of shape {shape}, but the space needs {expected}. Check the space's "
        "dimensions, and put even a single sample in a list."
    )


def _from_networkx(
    graph: Any, convention: Convention, words: str, names: tuple[Any, Any]
) -> Sample:
    def table(kind: str, name: Any, items: list[tuple[Any, Any]], dim: int) -> Array:
        for owner, value in items:
            if value is None or (1 if np.isscalar(value) else np.size(value)) != dim:
                raise InvalidValueError(
                    f"{words}: {kind} {shown(owner)} needs {dim} number(s) in its attribute "
                    f"{name!r}, but has {shown(value)}. Set it, or choose another {kind}_attribute."
                )
        rows = [[value] if np.isscalar(value) else np.ravel(value) for _, value in items]
        return real_array(f"{words}'s attribute {name!r}", rows).reshape(len(items), dim)

    (node_dim, edge_dim), (edge_name, node_name), size = convention[:2], names, len(graph)
    if isinstance(edge_name, bool) or isinstance(node_name, bool):
        raise InvalidTypeError("edge_attribute and node_attribute must be names.")
    nodes, channels = None, None
    if node_dim:
        nodes = table("node", node_name, list(graph.nodes(data=node_name)), node_dim)
    if edge_dim:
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
