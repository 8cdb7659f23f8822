import itertools

import numpy as np
import pytest
from brute import CONVENTIONS, coordinates
from brute_features import feature, free_entries, permuted, random_sample
from numpy.testing import assert_allclose

from invdim import Graphs, InvariantMoments, InvdimWarning, LimitError, Sets
from invdim.features import samples

SPACES = [
    Sets(2),
    Graphs(1, 1, False, True, True),
    *(Graphs(1, 2, *flags) for flags in CONVENTIONS),
]


@pytest.mark.parametrize("space", SPACES, ids=repr)
def test_the_fit_is_that_of_all_relabellings(space):
    rng = np.random.default_rng(0)
    X = [random_sample(space, 4, rng) for _ in range(6)]
    orders = list(map(list, itertools.permutations(range(4))))
    rows = np.array([free_entries(space, permuted(space, x, o), 4) for x in X for o in orders])
    model = InvariantMoments(space, 1).fit(X)
    assert_allclose(free_entries(space, model.mean(4), 4), rows.mean(axis=0))
    free = coordinates(space, 4)
    order = sorted(range(len(free)), key=lambda c: (free[c][0], free[c][2], free[c][1]))
    assert_allclose(model.covariance(4), np.cov(rows[:, order].T, bias=True), atol=1e-12)


def test_each_moment_uses_the_samples_that_are_large_enough(monkeypatch):
    monkeypatch.setattr(samples, "BATCH_FLOATS", 300)
    rng = np.random.default_rng(1)
    X = [rng.random((d, 1)) for d in rng.integers(1, 6, 40)]
    model = InvariantMoments(Sets(1), 3).fit(X)
    for pattern, moment, error in zip(
        model.patterns_, model.moments_, model.standard_errors_, strict=True
    ):
        values = [feature(pattern, x, scaling="density") for x in X if len(x) >= pattern.n_nodes]
        assert_allclose(
            [moment, error], [np.mean(values), np.std(values, ddof=1) / len(values) ** 0.5]
        )


def test_a_far_mean_costs_no_digits():
    X = np.random.default_rng(2).standard_normal((50, 4, 1))
    near, far = (InvariantMoments(Sets(1), 2).fit(X + shift).covariance(3) for shift in (0, 1e8))
    assert_allclose(near, far, atol=1e-6)


def test_limits_are_told():
    model = InvariantMoments(Sets(1), 2).fit([[1, -1, 0], [2, 0, -2]])
    assert np.linalg.eigvalsh(model.covariance(3))[0] > -1e-12
    with pytest.warns(InvdimWarning, match="positive semidefinite"):
        model.covariance(4)
    with pytest.raises(LimitError):
        model.covariance(10**6)
    with pytest.warns(InvdimWarning, match="NaN"):
        model.fit([[1], [2]])
    with pytest.raises(ValueError, match="too small"):
        model.covariance(2)
