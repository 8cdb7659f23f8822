"""A plan runs on bare arrays."""

from functools import partial

import numpy as np
import pytest

from invdim import Graphs, Pattern
from invdim.enumeration.pattern import components_of
from invdim.features.contraction.evaluator import dense_step, forward
from invdim.features.contraction.plan import plan_for


@pytest.mark.parametrize("leading", [(), (2,), (3, 2)])
@pytest.mark.parametrize("arrows", ["ab", "ab cb", "ab bc ca", "ab ac da bc db cd"])
def test_a_plan_on_read_only_arrays_agrees_with_einsum(arrows, leading):
    pairs = arrows.split()
    matrix = np.random.default_rng(0).integers(-3, 4, (*leading, 5, 5))
    inputs = {("edge", 0): matrix, ("weight", 0): np.ones((*leading, 5), int)}
    for array in inputs.values():
        array.flags.writeable = False
    plan = plan_for(components_of(Pattern(Graphs(), " ".join(map(">".join, pairs)))), True)
    found = forward(plan, inputs, partial(dense_step, np.concatenate))[plan.outputs[0]]
    expected = np.einsum(",".join(f"...{p}" for p in pairs) + "->...", *[matrix] * len(pairs))
    assert np.array_equal(found, expected)
