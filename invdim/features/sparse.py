"""Runs the steps of a plan on one large sparse graph."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from invdim.features import dense
from invdim.features.batch import Array
from invdim.features.plan import Pin, Plan, Step
from invdim.limits import refuse_if_costly

_LOOKUPS_AT_ONCE = 1 << 20
_WAY_OUT = "The graph has hubs. Lower the degree, or choose patterns= without long cycles."


class SparseSteps:
    """A replacement for `dense.execute`."""

    def __init__(self, channels: Sequence[Any]) -> None:
        self._edges = _support(channels).tocoo()

    def __call__(self, step: Step, args: Sequence[Any]) -> Any:
        if step.op == "apply":
            return args[0] @ args[1]
        if step.op == "pin":
            return _pinned(step.detail, args)
        if step.op != "chain":
            return dense.execute(step, args)
        left, right = sparse.csr_array(args[0] * args[1]), sparse.csr_array(args[2])
        size = left.shape[0]
        products = float(
            np.bincount(left.indices, minlength=size) @ np.diff(right.indptr).astype(float)
        )
        if step.detail and products > 30 * self._edges.nnz:
            return _product_at(left, sparse.csr_array(right.T), self._edges)
        refuse_if_costly("A sparse product", 1e-8 * products, 40 * min(products, size**2), _WAY_OUT)
        return left @ right


def sparse_seconds(plan: Plan, channels: Sequence[Any]) -> float:
    """About how long a plan takes. Counts of walks bound the rows of each matrix."""
    links = _support(channels).astype(float)
    size, rows = links.shape[0], [np.ones(links.shape[0])]

    def reach(length: int) -> Array:
        while len(rows) <= length:
            rows.append(np.minimum(links @ rows[-1], size))
        return rows[length]

    seconds, lengths = 0.0, list[int]()
    for step in plan.steps:
        own = [lengths[arg] for arg, _ in step.args]
        seconds += 5e-9 * (size + reach(max(own, default=0)).sum() * (max(own, default=0) < 2))
        if step.op == "chain" and not step.detail:
            seconds += 1e-8 * reach(own[0]) @ reach(own[2])
        elif step.op == "pin":
            near = reach(step.detail.radius)
            seconds += (5e-4 + step.detail.plan.seconds(near[near > 0])).sum()
        wide = step.op == "chain" and not step.detail
        lengths.append(
            0 if step.rank < 2 else sum(own) if wide else min(own) if step.op == "times" else 1
        )
    return float(seconds)


def _support(matrices: Sequence[Any]) -> Any:
    union = sparse.csr_array(sum(abs(matrix) for matrix in matrices))
    return sparse.csr_array((union + union.T) != 0)


def _product_at(left: Any, right: Any, where: Any) -> Any:
    """left @ right.T at some entries. Each walks the shorter of its two rows, so hubs are cheap."""
    values = np.zeros(where.nnz)
    shorter = np.diff(left.indptr)[where.row] <= np.diff(right.indptr)[where.col]
    values[shorter] = _row_products(left, where.row[shorter], right, where.col[shorter])
    values[~shorter] = _row_products(right, where.col[~shorter], left, where.row[~shorter])
    return sparse.csr_array((values, (where.row, where.col)), shape=where.shape)


def _row_products(walked: Any, rows: Array, searched: Any, partners: Array) -> Array:
    searched = searched.sorted_indices()
    work = np.cumsum(np.diff(walked.indptr)[rows], dtype=np.int64) // _LOOKUPS_AT_ONCE
    found = np.zeros(len(rows))
    for chosen in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(work)) + 1):
        entries = walked[rows[chosen]].tocoo()
        if entries.nnz:
            terms = entries.data * searched[partners[chosen][entries.row], entries.col]
            found[chosen] = np.bincount(entries.row, terms, minlength=len(chosen))
    return found


def _pinned(pin: Pin, args: Sequence[Any]) -> Array:
    """The rest of the pattern lies near the pinned node, where the graph is small and dense."""
    args = [arg if arg.ndim == 1 else sparse.csr_array(arg) for arg in args]
    links = _support([arg for arg in args if arg.ndim == 2])
    found = np.zeros(links.shape[0])
    for node in np.flatnonzero(np.diff(links.indptr)):
        near = np.union1d(links.indices[links.indptr[node] : links.indptr[node + 1]], [node])
        for _ in range(pin.radius - 1):
            near = np.union1d(near, links[near].indices)
        work = pin.plan.multiplications(len(near))
        refuse_if_costly(
            "A dense neighbourhood", 1e-10 * work, 8 * pin.plan.floats(len(near)), _WAY_OUT
        )
        blocks = {id(a): a[near] if a.ndim == 1 else a[near][:, near].toarray() for a in args}
        centre = np.searchsorted(near, node)
        inputs = {
            i: blocks[id(a)][centre] if i < pin.n_rows else blocks[id(a)]
            for i, a in enumerate(args)
        }
        found[node] = dense.forward(pin.plan, inputs)[pin.plan.outputs[0]]
    return found
