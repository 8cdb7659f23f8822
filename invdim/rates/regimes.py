"""Table 1 of *Dimension-Free Scaling Laws for Invariant Score Matching*, with its constants."""

from dataclasses import dataclass
from typing import Any

import sympy

from invdim._support.limits import forcing
from invdim._support.validation import check_flag
from invdim.asymptotics import symbolic
from invdim.asymptotics.growth import GrowthLaw, law_of
from invdim.asymptotics.symbolic import N, exact, power, with_zeta, zeta
from invdim.rates.sources import AlgebraicDecay, ExponentialDecay, Source, check_source
from invdim.report.table import Table, columns
from invdim.spaces import Space, schema_of
from invdim.spaces.needs import COORDINATES, PAPER
from invdim.spaces.schema import Schema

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

    Examples
    --------
    >>> from invdim import AlgebraicDecay, Graphs, regime
    >>> regime(Graphs(), AlgebraicDecay(2)).cutoff
    log(n)/log(log(n))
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
    """How the error and the best cutoff scale with the number of samples.

    Parameters
    ----------
    space : space
        Sets, or graphs with real entries.
    source : ExponentialDecay or AlgebraicDecay
        The squared bias at each cutoff.
    force : bool
        Lift the limit on the length of the source's parameters.

    Returns
    -------
    Regime
        Its name, rate and cutoff.

    Notes
    -----
    The source's nu is compared with `critical_exponent` exactly. The laws are upper bounds, and
    set in slowly; for a given n, use `optimal_cutoff`.

    References
    ----------
    .. [1] *Dimension-Free Scaling Laws for Invariant Score Matching*, Table 1.

    Examples
    --------
    >>> from invdim import AlgebraicDecay, ExponentialDecay, Graphs, Sets, regime
    >>> print(regime(Graphs(), AlgebraicDecay(2)))
    logarithmic: rate log(log(n))**2/log(n)**2, cutoff log(n)/log(log(n))
    >>> regime(Sets(1), ExponentialDecay(1, 1 / 2)).rate.evalf(4)
    n**(-0.2805)
    """
    with forcing(check_flag("force", force)):
        law, source = law_of(_covered(space)), check_source(source)
    if isinstance(source, AlgebraicDecay):
        row = _algebraic(law, exact(source.tau))
    else:
        assert isinstance(source, ExponentialDecay)
        side = (source.nu > law.threshold) - (source.nu < law.threshold)
        row = _exponential(law, exact(source.a), exact(source.nu), side)
    return Regime(row.name, with_zeta(row.rate, sympy.zeta), with_zeta(row.cutoff, sympy.zeta))


def regime_table(space: Space) -> Table:
    """A space's four rows, with the source's parameters as symbols."""
    a, nu, tau = sympy.symbols("a nu tau")
    law = law_of(schema := _covered(space))
    rows = {
        f"exp(-a k^nu), nu {relation} {law.threshold}": _exponential(law, a, nu, side)
        for relation, side in ((">", 1), ("=", 0), ("<", -1))
    } | {"k^(-tau)": _algebraic(law, tau)}
    return Table(
        f"Scaling regimes for {schema.words}",
        [*columns("label", "bias", "regime"), *columns("asymptotic", "rate", "cutoff")],
        [(bias, row.name, *_printed(row)) for bias, row in rows.items()],
        [f"The threshold is nu = {law.threshold}.", CAVEAT],
    )


def _covered(space: Space) -> Schema:
    return PAPER.check(COORDINATES.check(schema_of(space)))


def _printed(row: Regime) -> tuple[sympy.Expr, sympy.Expr]:
    nearly = sympy.Add(-1, sympy.Function("o")(1), evaluate=False)
    rate = N**nearly if row.name == "nearly parametric" else row.rate
    return with_zeta(rate, zeta), with_zeta(row.cutoff, zeta)


def _algebraic(law: GrowthLaw, tau: Any) -> Regime:
    cutoff = law.affordable_degree(symbolic)
    return Regime("logarithmic", power(cutoff, -tau), cutoff)


def _exponential(law: GrowthLaw, a: Any, nu: Any, side: int) -> Regime:
    if side > 0:
        return Regime("nearly parametric", 1 / N, power(sympy.log(N) / a, 1 / nu))
    if side == 0:
        return Regime(*law.at_threshold(symbolic, a))
    cutoff = law.affordable_degree(symbolic)
    return Regime("stretched logarithmic", sympy.exp(-a * power(cutoff, nu)), cutoff)
