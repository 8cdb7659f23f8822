"""Table 1 of *Dimension-Free Scaling Laws for Invariant Score Matching*, with its constants."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import sympy

from invdim.asymptotics.growth import critical_exponent, set_dimension
from invdim.rates.sources import AlgebraicDecay, ExponentialDecay, Source, check_source
from invdim.report.table import Column, Table
from invdim.spaces import Space

N = sympy.Symbol("n")
CAVEAT = "These are upper bounds, and their exponents hold up to a factor 1 + o(1)."


@dataclass(frozen=True)
class Regime:
    """The result of `regime`: asymptotic laws, as sympy expressions in ``Symbol("n")``.

    Attributes
    ----------
    name : str
        ``"nearly parametric"``, ``"polynomial"``, ``"subpolynomial"``,
        ``"stretched logarithmic"`` or ``"logarithmic"``.
    rate : sympy.Expr
        The squared error. Its exponent holds up to a factor 1 + o(1).
    cutoff : sympy.Expr
        The degree that attains it.
    """

    name: str
    rate: sympy.Expr
    cutoff: sympy.Expr

    def __str__(self) -> str:
        return f"{self.name}: rate {_printed_rate(self)}, cutoff {self.cutoff}"

    def _repr_latex_(self) -> str:
        rate, cutoff = sympy.latex(_printed_rate(self)), sympy.latex(self.cutoff)
        return rf"$\text{{{self.name}: rate }} {rate} \text{{, cutoff }} {cutoff}$"


def regime(space: Space, source: Source) -> Regime:
    """The row of Table 1 in *Dimension-Free Scaling Laws for Invariant Score Matching*.

    The source's nu is compared with `critical_exponent` exactly. The laws set in slowly; for a
    given n, use `optimal_cutoff`.

    Examples
    --------
    >>> from invdim import AlgebraicDecay, ExponentialDecay, Graphs, Sets, regime
    >>> print(regime(Graphs(), AlgebraicDecay(2)))
    logarithmic: rate log(log(n))**2/log(n)**2, cutoff log(n)/log(log(n))
    >>> regime(Sets(1), ExponentialDecay(1, 1 / 2)).rate.evalf(4)
    n**(-0.2805)
    """
    threshold, source = critical_exponent(space), check_source(source)
    if isinstance(source, AlgebraicDecay):
        return _algebraic(space, _exact(source.tau))
    assert isinstance(source, ExponentialDecay)
    side = (source.nu > threshold) - (source.nu < threshold)
    return _exponential(space, _exact(source.a), _exact(source.nu), side)


def regime_table(space: Space) -> Table:
    """A space's four rows, with the source's parameters as symbols."""
    a, nu, tau = sympy.symbols("a nu tau")
    threshold = critical_exponent(space)
    rows = {
        f"exp(-a k^nu), nu {relation} {threshold}": _exponential(space, a, nu, side)
        for relation, side in ((">", 1), ("=", 0), ("<", -1))
    } | {"k^(-tau)": _algebraic(space, tau)}
    return Table(
        f"Scaling regimes for {space._words()}",
        [
            Column("bias"),
            Column("regime"),
            Column("rate", "asymptotic"),
            Column("cutoff", "asymptotic"),
        ],
        [(bias, row.name, _printed_rate(row), row.cutoff) for bias, row in rows.items()],
        [f"The threshold is nu = {threshold}.", CAVEAT],
    )


def _exact(number: Fraction) -> sympy.Rational:
    return sympy.Rational(number.numerator, number.denominator)


def _printed_rate(row: Regime) -> sympy.Expr:
    nearly = sympy.Add(-1, sympy.Function("o")(1), evaluate=False)
    return N**nearly if row.name == "nearly parametric" else row.rate


def _growth_constant(r: int) -> sympy.Expr:
    # Past small r, the closed form of an even zeta value is longer than its name.
    zeta = sympy.zeta(r + 1, evaluate=r < 8)
    return sympy.Rational(r + 1, r) * (r * zeta) ** sympy.Rational(1, r + 1)


def _affordable_degree(space: Space) -> sympy.Expr:
    """The degree at which the number of features reaches n."""
    r = set_dimension(space)
    if r is None:
        return sympy.log(N) / sympy.log(sympy.log(N))
    return (sympy.log(N) / _growth_constant(r)) ** sympy.Rational(r + 1, r)


def _algebraic(space: Space, tau: Any) -> Regime:
    cutoff = _affordable_degree(space)
    return Regime("logarithmic", cutoff**-tau, cutoff)


def _exponential(space: Space, a: Any, nu: Any, side: int) -> Regime:
    r, cutoff = set_dimension(space), _affordable_degree(space)
    if side > 0:
        return Regime("nearly parametric", 1 / N, (sympy.log(N) / a) ** (1 / nu))
    if side < 0:
        return Regime("stretched logarithmic", sympy.exp(-a * cutoff**nu), cutoff)
    if r is None:
        return Regime("subpolynomial", sympy.exp(-a * cutoff), cutoff)
    total = a + _growth_constant(r)
    cutoff = (sympy.log(N) / total) ** sympy.Rational(r + 1, r)
    return Regime("polynomial", N ** (-a / total), cutoff)
