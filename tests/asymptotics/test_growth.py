from math import comb, exp, log

import brute
import mpmath
import pytest

from invdim import (
    Graphs,
    LimitError,
    Sets,
    dimensions,
    estimate_log_dimension,
    growth_law,
)
from invdim.asymptotics import saddle_point
from invdim.asymptotics.growth import law_of
from invdim.spaces import schema_of


@pytest.mark.parametrize(
    ("space", "degree"), [(Graphs(), 100), *((Sets(r), 1000) for r in range(1, 6))]
)
def test_the_estimate_is_within_half_a_percent(space, degree):
    counts = dimensions(space, degree)
    assert abs(exp(log(counts[-1]) - estimate_log_dimension(space, degree)) - 1) < 0.005
    assert abs(log(sum(counts)) - law_of(schema_of(space)).estimate(degree, True)[0]) < 0.005


@pytest.mark.parametrize("dim", [1, 2, 5])
def test_the_zeta_expansion_equals_the_sum(dim):
    assert saddle_point._by_zeta(dim, 0.02) == pytest.approx(
        saddle_point._by_sum(dim, 0.02), rel=1e-12
    )


def test_partitions_of_a_million_by_rademachers_first_term():
    k = 10**6
    x = mpmath.pi * mpmath.sqrt(mpmath.mpf(2) / 3 * (k - 1 / 24))
    expected = x + mpmath.log((1 - 1 / x) / (4 * mpmath.sqrt(3) * (k - 1 / 24)))
    assert abs(estimate_log_dimension(Sets(1), k) - expected) < 2e-4


@pytest.mark.parametrize("convention", brute.CONVENTIONS)
def test_the_mass_formula_in_doubles_equals_it_in_integers(convention):
    directed, loops = convention
    k = 700

    def slots(n):
        return (n * (n - 1) if directed else comb(n, 2)) + n * loops

    with mpmath.workdps(40):
        plain = swapped = mpmath.mpf(0)
        for n in range(150, 400):
            fixed = slots(n) + (not directed)
            pairs = (slots(n + 2) - fixed) // 2
            terms = (
                comb(pairs + i - 1, i) * comb(fixed + k - 2 * i - 1, k - 2 * i) for i in range(14)
            )
            plain += comb(slots(n) + k - 1, k) / mpmath.factorial(n)
            swapped += sum(terms) / mpmath.factorial(n)
        expected = mpmath.log(plain) - 1 + (swapped / plain - 1) / 2
    assert abs(estimate_log_dimension(Graphs(0, 1, *convention), k) - expected) < 1e-9


def test_corners():
    assert growth_law(Graphs(), 0) == estimate_log_dimension(Sets(2), 0) == 0
    assert estimate_log_dimension(Graphs(), 10**6) < growth_law(Graphs(), 10**6)
    with pytest.raises(LimitError):
        estimate_log_dimension(Graphs(), 10**20)
