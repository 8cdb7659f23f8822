"""Runs a plan, as a function of the plan and the arrays alone.

The arrays may have any leading axes, and come from any library that has NumPy's operators and
indexing, `mT` and `sum(axis=)`. Nothing is written in place, so it can differentiate the result.
"""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from math import prod
from typing import Any

from invdim.features.contraction.plan import Pin, Plan, Step

Execute = Callable[[Step, Sequence[Any]], Any]
_PINNED_FLOATS = 1 << 16


def forward(
    plan: Plan, inputs: Mapping[Any, Any], execute: Execute, keep: bool = False
) -> list[Any]:
    """The result of each step. Unless all are kept, only the outputs remain."""
    values: list[Any] = []
    for step, expiring in zip(plan.steps, plan.expiring, strict=True):
        values.append(execute(step, arguments(step, values)) if step.args else inputs[step.detail])
        for old in () if keep else expiring:
            values[old] = None
    return values


def dense_step(concat: Any, step: Step, args: Sequence[Any], matmul: Any = operator.matmul) -> Any:
    """With an array library's `concat` bound to it, this is an `Execute`."""
    if step.op == "times":
        return args[0] * args[1]
    if step.op == "apply":
        return (args[0] @ args[1][..., None])[..., 0]
    if step.op == "total":
        return (args[0] * args[1] if len(args) == 2 else args[0]).sum(axis=-1)
    if step.op == "chain":
        return matmul(args[0] * args[1][..., None, :], args[2])
    plan, execute = step.detail.plan, partial(dense_step, concat, matmul=matmul)
    parts = [forward(plan, own, execute)[plan.outputs[0]] for _, own in slices(step.detail, args)]
    return concat(parts, axis=-step.rank)


def arguments(step: Step, values: Sequence[Any]) -> list[Any]:
    """The earlier results that a step takes."""
    return [_transposed(values[arg]) if flipped else values[arg] for arg, flipped in step.args]


def _transposed(matrix: Any) -> Any:
    return matrix.T if matrix.ndim == 2 else matrix.mT


def slices(pin: Pin, args: Sequence[Any]) -> Iterator[tuple[slice, dict[int, Any]]]:
    """A few values of the pinned node at a time, as one more leading axis."""
    axis, size = args[0].ndim - 2, args[0].shape[-1]
    leading = prod(max(arg.shape[k] for arg in args) for k in range(axis))
    stride = max(1, _PINNED_FLOATS // max(1, leading * size**2))
    shared = {i: arg[(slice(None),) * axis + (None, ...)] for i, arg in enumerate(args)}
    for start in range(0, max(size, 1), stride):
        chosen = slice(start, start + stride)
        yield chosen, shared | {i: args[i][..., chosen, :] for i in range(pin.n_rows)}
