"""Runs a plan on arrays with any leading axes, forwards and backwards."""

import heapq
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from invdim.features.contraction.plan import Pin, Plan, Step
from invdim.features.data.batch import Array

_PINNED_FLOATS = 1 << 16


def execute(step: Step, args: Sequence[Array]) -> Any:
    """One step."""
    if step.op == "times":
        return args[0] * args[1]
    if step.op == "apply":
        return (args[0] @ args[1][..., None])[..., 0]
    if step.op == "total":
        return args[0].sum(axis=-1)
    if step.op == "chain":
        return _product(args[0] * args[1][..., None, :], args[2])
    pin: Pin = step.detail
    parts = (forward(pin.plan, inputs)[pin.plan.outputs[0]] for _, inputs in _slices(pin, args))
    return np.concatenate(list(parts), axis=-1)


def _product(left: Array, right: Array) -> Any:
    if left.dtype == np.int64:  # BLAS is far faster, and exact on small integers.
        a, b = left.astype(float), right.astype(float)
        if (abs(a) @ abs(b)).max(initial=0) < 2.0**53:
            return (a @ b).astype(np.int64)
    return left @ right


def _arguments(step: Step, values: Sequence[Any]) -> list[Any]:
    return [_transposed(values[arg]) if flipped else values[arg] for arg, flipped in step.args]


def _transposed(matrix: Any) -> Any:
    return matrix.mT if isinstance(matrix, np.ndarray) else matrix.T


def forward(
    plan: Plan,
    inputs: Mapping[Any, Any],
    keep: bool = False,
    execute: Callable[[Step, Sequence[Any]], Any] = execute,
) -> list[Any]:
    """The result of each step. Unless all are kept for `backward`, only the outputs remain."""
    values: list[Any] = []
    for step, expiring in zip(plan.steps, plan.expiring, strict=True):
        values.append(execute(step, _arguments(step, values)) if step.args else inputs[step.detail])
        for old in () if keep else expiring:
            values[old] = None
    return values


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
        pulled = _pull(step, _arguments(step, values), gradient)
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
        matrix, vector = args
        return gradient[..., None] * vector[..., None, :], (gradient[..., None, :] @ matrix)[
            ..., 0, :
        ]
    if step.op == "total":
        return [np.broadcast_to(gradient[..., None], (*gradient.shape, args[0].shape[-1]))]
    if step.op == "chain":
        left, middle, right = args[0], args[1][..., None, :], args[2]
        shared = gradient @ right.mT
        return shared * middle, (shared * left).sum(axis=-2), (left * middle).mT @ gradient
    pin: Pin = step.detail
    axis = gradient.ndim - 1
    totals = [np.zeros(gradient.shape[:axis] + arg.shape[axis:], gradient.dtype) for arg in args]
    for chosen, inputs in _slices(pin, args):
        values = forward(pin.plan, inputs, keep=True)
        for i, part in backward(
            pin.plan, values, {pin.plan.outputs[0]: gradient[..., chosen]}
        ).items():
            if i < pin.n_rows:
                totals[i][..., chosen, :] = part
            else:
                totals[i] += part.sum(axis=axis)
    return totals


def _slices(pin: Pin, args: Sequence[Array]) -> Iterator[tuple[slice, dict[int, Array]]]:
    """A few values of the pinned node at a time, as one more leading axis."""
    axis, size = args[0].ndim - 2, args[0].shape[-1]
    leading = np.prod(np.broadcast_shapes(*(arg.shape[:axis] for arg in args)), dtype=int)
    stride = max(1, _PINNED_FLOATS // max(1, leading * size**2))
    shared = {i: np.expand_dims(arg, axis) for i, arg in enumerate(args)}
    for start in range(0, max(size, 1), stride):
        chosen = slice(start, start + stride)
        yield chosen, shared | {i: args[i][..., chosen, :] for i in range(pin.n_rows)}
