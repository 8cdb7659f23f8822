from math import comb

import pytest
from flint import fmpz

from invdim import Sets, dimension, dimensions
from invdim.engines import cycle_types, multisets
from invdim.engines.jobs import Runner
from invdim.spaces import schema_of


@pytest.mark.parametrize("dim", [1, 2, 5, 10**20])
def test_the_euler_product_equals_the_quadratic_recurrence(dim):
    degree = 140
    c = [
        sum(m * comb(dim + m - 1, m) for m in range(1, j + 1) if j % m == 0)
        for j in range(degree + 1)
    ]
    counts = [1]
    for k in range(1, degree + 1):
        counts.append(sum(c[j] * counts[k - j] for j in range(1, k + 1)) // k)
    assert dimensions(Sets(dim), degree, cache=False) == counts
    assert 0.7 < multisets.count_bits(dim, degree) / counts[-1].bit_length() < 1.5


def test_partitions_equal_the_rademacher_series():
    assert dimension(Sets(1), 5000, cache=False) == fmpz(5000).partitions_p()


@pytest.mark.parametrize("dim", [1, 2, 4])
def test_the_size_recurrence_equals_the_cycle_types(dim):
    sizes = [0, 1, 2, 7, 12]
    expected = cycle_types.plan(schema_of(Sets(dim)).characters, 25, sizes).compute(Runner())
    assert multisets.plan(schema_of(Sets(dim)).characters, 25, sizes).compute(Runner()) == expected


def test_connected_sets_are_single_points():
    assert dimensions(Sets(3), 5, connected=True) == [0, 3, 6, 10, 15, 21]
