"""The steps of a plan on NumPy's arrays, and their gradients."""

import heapq
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from invdim.features.contraction.evaluator import Execute, arguments, dense_step, forward, slices
from invdim.features.contraction.plan import Plan, Step
from invdim.features.data.batch import Array


def _product(left: Array, right: Array, out: Array | None = None) -> Any:
    if left.dtype == np.int64:  # BLAS is far faster, and exact on small integers.
        a, b = left.astype(float), right.astype(float)
        if (abs(a) @ abs(b)).max(initial=0) < 2.0**53:
            return (a @ b).astype(np.int64)
    return np.matmul(left, right, out=out)


execute = partial(dense_step, np.concatenate, matmul=_product)


def in_buffers(plan: Plan, edges: Array) -> Execute:
    """An `execute` for one pass that drops its results, on (samples, channels, d, d) edges.

    Matrices allocated one by one go back to the system, and each page of the next is faulted in anew.
    """
    slots = plan.slots
    buffers = np.empty(
        (max(slots.values(), default=-1) + 1, len(edges), *edges.shape[2:]), edges.dtype
    )

    def buffered(step: Step, args: Sequence[Array]) -> Any:
        if step.op == "chain":
            return _product(args[0] * args[1][..., None, :], args[2], buffers[slots[step]])
        if step.op == "times" and step.rank == 2:
            return np.multiply(args[0], args[1], out=buffers[slots[step]])
        return execute(step, args)

    return buffered


def backward(plan: Plan, values: Sequence[Array], seeds: Mapping[int, Array]) -> dict[Any, Array]:
    """The gradient, in each input that it depends on, of a weighted sum of steps."""
    pending, found = dict(seeds), {}
    queue = sorted(-index for index in pending)
    while queue:
        index = -heapq.heappop(queue)
        step, gradient = plan.steps[index], pending.pop(index)
        if not step.args:
            found[step.detail] = gradient
            continue
        pulled = _pull(step, arguments(step, values), gradient)
        for (arg, flipped), part in zip(step.args, pulled, strict=True):
            part = part.mT if flipped else part
            if arg not in pending:
                heapq.heappush(queue, -arg)
            pending[arg] = pending[arg] + part if arg in pending else part
    return found


def _pull(step: Step, args: Sequence[Array], gradient: Array) -> Sequence[Array]:
    if step.op == "times":
        return gradient * args[1], gradient * args[0]
    if step.op == "apply":
        backwards = (gradient[..., None, :] @ args[0])[..., 0, :]
        return gradient[..., None] * args[1][..., None, :], backwards
    if step.op == "total" and len(args) == 2:
        return gradient[..., None] * args[1], gradient[..., None] * args[0]
    if step.op == "total":
        return [np.broadcast_to(gradient[..., None], (*gradient.shape, args[0].shape[-1]))]
    if step.op == "chain":
        left, middle, right = args[0], args[1][..., None, :], args[2]
        shared = gradient @ right.mT
        return shared * middle, (shared * left).sum(axis=-2), (left * middle).mT @ gradient
    pin, axis = step.detail, gradient.ndim - step.rank
    totals = [np.zeros(gradient.shape[:axis] + arg.shape[axis:], gradient.dtype) for arg in args]
    for chosen, inputs in slices(pin, args):
        seeds = {pin.plan.outputs[0]: gradient[(slice(None),) * axis + (chosen,)]}
        for i, part in backward(pin.plan, forward(pin.plan, inputs, execute, True), seeds).items():
            if i < pin.n_rows:
                totals[i][..., chosen, :] = part
            else:
                totals[i] += part.sum(axis=axis)
    return totals
