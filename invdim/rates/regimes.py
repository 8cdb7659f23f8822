"""Table 1 of *Dimension-Free Scaling Laws for Invariant Score Matching*, with its constants."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import sympy

from invdim._support.limits import forcing
from invdim._support.precision import mp
from invdim._support.validation import check_flag
from invdim.asymptotics.growth import critical_exponent, set_dimension
from invdim.rates.sources import AlgebraicDecay, ExponentialDecay, Source, check_source
from invdim.report.table import Column, Table
from invdim.spaces import Space, schema_of

N = sympy.Symbol("n")
CAVEAT = "These are upper bounds, and their exponents hold up to a factor 1 + o(1)."
_SHORT = 1000
_LITTLE_O = sympy.Function("o")(1)


class zeta(sympy.zeta):  # type: ignore[misc]
    """Stands in while we simplify and print, when sympy's own sets mpmath's global precision."""

    def _eval_evalf(self, prec: int) -> sympy.Float:
        with mp.workprec(prec):
            return sympy.Float._new(mp.zeta(int(self.args[0]))._mpf_, prec)


def _with_zeta(formula: Any, function: Any) -> Any:
    """The same tree with the other zeta function, and nothing simplified."""
    if not formula.has(sympy.zeta):
        return formula
    head = function if isinstance(formula, sympy.zeta) else formula.func
    return head(*(_with_zeta(part, function) for part in formula.args), evaluate=False)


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
        rate, cutoff = _printed(self)
        return f"{self.name}: rate {rate}, cutoff {cutoff}"

    def _repr_latex_(self) -> str:
        rate, cutoff = map(sympy.latex, _printed(self))
        return rf"$\mbox{{{self.name}: rate }} {rate} \mbox{{, cutoff }} {cutoff}$"


def regime(space: Space, source: Source, *, force: bool = False) -> Regime:
    """The row of Table 1 in *Dimension-Free Scaling Laws for Invariant Score Matching*.

    The source's nu is compared with `critical_exponent` exactly. The laws set in slowly; for a
    given n, use `optimal_cutoff`. `force` lifts the limit on the length of the parameters.

    Examples
    --------
    >>> from invdim import AlgebraicDecay, ExponentialDecay, Graphs, Sets, regime
    >>> print(regime(Graphs(), AlgebraicDecay(2)))
    logarithmic: rate log(log(n))**2/log(n)**2, cutoff log(n)/log(log(n))
    >>> regime(Sets(1), ExponentialDecay(1, 1 / 2)).rate.evalf(4)
    n**(-0.2805)
    """
    with forcing(check_flag("force", force)):
        threshold, source = critical_exponent(space), check_source(source)
    if isinstance(source, AlgebraicDecay):
        row = _algebraic(space, _exact(source.tau))
    else:
        assert isinstance(source, ExponentialDecay)
        side = (source.nu > threshold) - (source.nu < threshold)
        row = _exponential(space, _exact(source.a), _exact(source.nu), side)
    return Regime(row.name, _with_zeta(row.rate, sympy.zeta), _with_zeta(row.cutoff, sympy.zeta))


def regime_table(space: Space) -> Table:
    """A space's four rows, with the source's parameters as symbols."""
    a, nu, tau = sympy.symbols("a nu tau")
    threshold = critical_exponent(space)
    rows = {
        f"exp(-a k^nu), nu {relation} {threshold}": _exponential(space, a, nu, side)
        for relation, side in ((">", 1), ("=", 0), ("<", -1))
    } | {"k^(-tau)": _algebraic(space, tau)}
    return Table(
        f"Scaling regimes for {schema_of(space).words}",
        [
            Column("bias"),
            Column("regime"),
            Column("rate", "asymptotic"),
            Column("cutoff", "asymptotic"),
        ],
        [(bias, row.name, *_printed(row)) for bias, row in rows.items()],
        [f"The threshold is nu = {threshold}.", CAVEAT],
    )


def _exact(number: Fraction) -> sympy.Rational:
    return sympy.Rational(number.numerator, number.denominator)


def _printed(row: Regime) -> tuple[sympy.Expr, sympy.Expr]:
    nearly = sympy.Add(-1, _LITTLE_O, evaluate=False)
    rate = N**nearly if row.name == "nearly parametric" else row.rate
    return _with_zeta(rate, zeta), _with_zeta(row.cutoff, zeta)


def _power(base: Any, exponent: Any) -> Any:
    """sympy simplifies a root by raising the base's primes to powers as high as its order."""
    numbers = (base.atoms(sympy.Rational), exponent.atoms(sympy.Rational))
    short = all(x.q < _SHORT for x in numbers[1]) and all(x.p * x.q < 10**30 for x in numbers[0])
    return sympy.Pow(base, exponent, evaluate=short)


def _growth_constant(r: int) -> sympy.Expr:
    # Past small r, the closed form of an even zeta value is longer than its name.
    value = zeta(r + 1, evaluate=r < 8)
    return sympy.Rational(r + 1, r) * _power(r * value, sympy.Rational(1, r + 1))


def _affordable_degree(space: Space) -> sympy.Expr:
    """The degree at which the number of features reaches n."""
    r = set_dimension(space)
    if r is None:
        return sympy.log(N) / sympy.log(sympy.log(N))
    return _power(sympy.log(N) / _growth_constant(r), sympy.Rational(r + 1, r))


def _algebraic(space: Space, tau: Any) -> Regime:
    cutoff = _affordable_degree(space)
    return Regime("logarithmic", _power(cutoff, -tau), cutoff)


def _exponential(space: Space, a: Any, nu: Any, side: int) -> Regime:
    r, cutoff = set_dimension(space), _affordable_degree(space)
    if side > 0:
        return Regime("nearly parametric", 1 / N, _power(sympy.log(N) / a, 1 / nu))
    if side < 0:
        return Regime("stretched logarithmic", sympy.exp(-a * _power(cutoff, nu)), cutoff)
    if r is None:
        return Regime("subpolynomial", sympy.exp(-a * cutoff), cutoff)
    total = a + _growth_constant(r)
    cutoff = (sympy.log(N) / total) ** sympy.Rational(r + 1, r)
    return Regime("polynomial", N ** (-a / total), cutoff)
