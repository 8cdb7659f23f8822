from math import comb

import pytest
from flint import fmpz

from invdim import Sets, dimension, dimensions
from invdim.engines import cycle_types, multisets
from invdim.engines.jobs import Runner
from invdim.engines.methods import Problem
from invdim.spaces.characters import NODES, Characters, Part, tuples

OTHERS = tuples(1, ordered=True, repeats=True, kind=1)
FLOWS = tuples(2, ordered=False, repeats=True, signed=True, kind=1)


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


@pytest.mark.parametrize(
    "characters",
    [
        Characters(NODES * 2),
        Characters(NODES, NODES, tuples(3, ordered=False, repeats=False)),
        Characters(NODES * 2, output=tuples(3, ordered=True, repeats=True)),
        Characters(NODES * FLOWS, OTHERS * OTHERS, NODES * NODES * OTHERS),
        Characters(NODES, parts=[Part(NODES * OTHERS, True, 2)]),
    ],
    ids=str,
)
def test_the_recurrence_and_the_product_equal_the_cycle_types(characters):
    problem = Problem(characters, 9)
    for sizes in ([(0, 3), (1, 3), (2, 1), (7, 4)], [(None, 4)]):
        expected = cycle_types.method(problem, sizes).compute(Runner())
        assert multisets.method(problem, sizes, 0).compute(Runner()) == expected


def test_elementary_polynomials_equal_the_recurrence():
    problem, sizes = Problem(Characters(NODES), 25), [(0,), (1,), (7,), (12,)]
    (free,) = multisets.elementary(problem, sizes)
    assert free.compute(Runner()) == multisets.method(problem, sizes, 0).compute(Runner())


def test_connected_sets_are_single_points():
    assert dimensions(Sets(3), 5, connected=True) == [0, 3, 6, 10, 15, 21]
