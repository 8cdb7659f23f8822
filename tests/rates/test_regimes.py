from fractions import Fraction

import mpmath
import pytest
import sympy

from invdim import (
    AlgebraicDecay,
    ExponentialDecay,
    Graphs,
    Sets,
    critical_exponent,
    optimal_cutoff,
    regime,
)

N = sympy.Symbol("n")
L = sympy.log(N)
C2 = sympy.Rational(3, 2) * (2 * sympy.zeta(3)) ** sympy.Rational(1, 3)
THREE_HALVES = sympy.Rational(3, 2)
ROWS = [
    (Sets(2), ExponentialDecay(3, 2), "nearly parametric", 1 / N, sympy.sqrt(L / 3)),
    (
        Sets(2),
        ExponentialDecay(3, "2/3"),
        "polynomial",
        N ** (-3 / (3 + C2)),
        (L / (3 + C2)) ** THREE_HALVES,
    ),
    (
        Sets(2),
        ExponentialDecay(3, "1/3"),
        "stretched logarithmic",
        sympy.exp(-3 * sympy.sqrt(L / C2)),
        (L / C2) ** THREE_HALVES,
    ),
    (Sets(2), AlgebraicDecay(2), "logarithmic", (L / C2) ** -3, (L / C2) ** THREE_HALVES),
    (Graphs(), ExponentialDecay(3, 2), "nearly parametric", 1 / N, sympy.sqrt(L / 3)),
    (
        Graphs(),
        ExponentialDecay(3, 1),
        "subpolynomial",
        sympy.exp(-3 * L / sympy.log(L)),
        L / sympy.log(L),
    ),
    (
        Graphs(),
        ExponentialDecay(3, 0.5),
        "stretched logarithmic",
        sympy.exp(-3 * sympy.sqrt(L / sympy.log(L))),
        L / sympy.log(L),
    ),
    (Graphs(), AlgebraicDecay(2), "logarithmic", (L / sympy.log(L)) ** -2, L / sympy.log(L)),
]


def at(formula, n):
    return mpmath.mpf(formula.subs(N, sympy.Float(mpmath.mpf(n), 30)).evalf(30))


@pytest.mark.parametrize(("space", "source", "name", "rate", "cutoff"), ROWS)
def test_the_rows_of_table_1(space, source, name, rate, cutoff):
    found = regime(space, source)
    assert found.name == name
    assert found.rate.free_symbols == found.cutoff.free_symbols == {N}
    assert not found.rate.atoms(sympy.Float)
    for ours, theirs in ((found.rate, rate), (found.cutoff, cutoff)):
        assert abs(at(ours, 10**9) / at(theirs, 10**9) - 1) < 1e-12


@pytest.mark.parametrize("row", range(8))
def test_the_optimum_follows_its_own_law_and_not_a_neighbours(row):
    space, source, *_ = ROWS[row]
    n = 10**30000
    log_risk = mpmath.log(optimal_cutoff(space, source, n).risk)

    def misfit(other):
        return abs(mpmath.log(log_risk / mpmath.log(at(regime(*ROWS[other][:2]).rate, n))))

    # For graphs the cutoff is still near twice L / log L, and no n that can be written mends that.
    tolerance = 0.03 if row < 5 else 0.6
    neighbours = [other for other in (row - 1, row + 1) if other // 4 == row // 4]
    assert misfit(row) < tolerance < min(map(misfit, neighbours))


def test_how_slowly_the_laws_set_in():
    for n, exponent in ((10**6, 0.3086), (10**12, 0.3149), (10**50, 0.3208)):
        risk = optimal_cutoff(Sets(2), ExponentialDecay(1, 2 / 3), n).risk
        assert float(-mpmath.log(risk) / mpmath.log(n)) == pytest.approx(exponent, abs=6e-5)
    for n, ratio in ((10**10, 1.3), (10**1000, 2.0)):
        degree = optimal_cutoff(Graphs(), AlgebraicDecay(2), n).degree
        assert float(degree / at(L / sympy.log(L), n)) == pytest.approx(ratio, abs=0.1)


@pytest.mark.parametrize(
    ("nu", "name"),
    [
        (2 / 3, "polynomial"),
        ("2/3", "polynomial"),
        (Fraction(2, 3), "polynomial"),
        (sympy.Rational(2, 3), "polynomial"),
        (0.667, "nearly parametric"),
        (0.666666666666, "stretched logarithmic"),
        (Fraction(2, 3) + Fraction(1, 10**40), "nearly parametric"),
    ],
)
def test_the_threshold_is_compared_exactly(nu, name):
    assert regime(Sets(2), ExponentialDecay(1, nu)).name == name


def test_graphs_without_edges_are_sets():
    assert critical_exponent(Graphs(3, 0)) == Fraction(3, 4)
    assert critical_exponent(Graphs(3, 1)) == 1


def test_a_space_outside_the_theory_is_not_guessed():
    with pytest.raises(ValueError, match="No regime is known"):
        regime(Graphs(binary=True), AlgebraicDecay(1))


def test_printing():
    found = regime(Graphs(), ExponentialDecay(1, 2))
    assert "n**(o(1) - 1)" in str(found)
    assert r"\sqrt{\log{\left(n \right)}}" in found._repr_latex_()
