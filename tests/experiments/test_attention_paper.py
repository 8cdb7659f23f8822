"""The reference slopes come from an independent implementation."""

import numpy as np
from numpy.testing import assert_allclose

from invdim.experiments import attention_holder, attention_rates


def test_figure_1(monkeypatch):
    # benchmarks/attention.py checks all four settings, at all five sizes.
    monkeypatch.setattr(attention_rates, "_SIZES", (20000, 70000))
    monkeypatch.setattr(attention_rates, "_SETTINGS", attention_rates._SETTINGS[:2])
    outcome = attention_rates.run(0, seeds=15)
    assert_allclose(outcome.table["slope"], [-0.77, -0.90], atol=0.2)
    assert len(outcome.figure().axes) == 2


def test_rough_links_follow_the_rate_and_the_control_does_not(monkeypatch):
    monkeypatch.setattr(attention_holder, "_SIZES", (250, 2000, 16000))
    table = attention_holder.run(0, seeds=(4, 1)).table
    for name in ("scheduled knots", "knots by GCV"):
        assert_allclose(table[name][::2], table["theory"][::2], atol=0.15)
        # At these sizes the cost of finding A still fades, which makes a cold start steeper.
        assert (np.array(table[name][1::2]) < np.array(table["theory"][::2]) + 0.15).all()
    assert (
        np.array(table["frozen knots"][:4]) > np.array(table["scheduled knots"][:4]) + 0.1
    ).all()
