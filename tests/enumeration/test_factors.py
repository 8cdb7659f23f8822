"""A space has patterns and features by its tensors, whatever its class."""

import numpy as np
import pytest

from invdim import (
    Equivariant,
    Graphs,
    Hypergraphs,
    InvariantFeatures,
    PointClouds,
    load,
    patterns,
    save,
)
from invdim.errors import InvalidValueError


def test_hypergraphs_of_order_2_have_the_features_of_graphs(tmp_path):
    X = np.random.default_rng(0).normal(size=(3, 4, 4))
    save(InvariantFeatures(Hypergraphs(2), 3).fit(X), tmp_path / "model.json")
    model = load(tmp_path / "model.json")
    assert model.space == Hypergraphs(2)
    assert np.array_equal(model.transform(X), InvariantFeatures(Graphs(), 3).fit_transform(X))


@pytest.mark.parametrize(
    "space", [Hypergraphs(1), Hypergraphs(3), PointClouds(2), Equivariant(Graphs(), "nodes")]
)
def test_other_tensors_are_refused(space):
    with pytest.raises(InvalidValueError, match="dimensions gives its counts"):
        patterns(space, 2)
