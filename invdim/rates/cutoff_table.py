"""The optimum for several numbers of samples, beside the regime's law."""

from collections.abc import Iterable
from typing import Any

import mpmath

from invdim._support.precision import GUARD_BITS, exported, mp, to_mpf
from invdim._support.rationals import written
from invdim.asymptotics.growth import has_growth_law
from invdim.rates.cutoffs import cutoff_for
from invdim.rates.risk_bound import Bound
from invdim.report.table import Column, Kind, Table
from invdim.spaces import schema_of

DEFAULT_SAMPLES = tuple(10**e for e in range(2, 13))
_LAW_FROM = 16
"""The laws for graphs divide by log log n, which passes 1 here."""


def sweep_table(bound: Bound, sample_sizes: Iterable[Any], *, solved: bool = False) -> Table:
    """One row for each n. If the n were `solved` for, they are results and keep every digit."""
    cutoffs = [(n, cutoff_for(bound, n)) for n in sample_sizes]
    all_exact = all(cutoff.exact for _, cutoff in cutoffs)
    counted: Kind = "exact" if all_exact else "numerical"
    columns = [
        Column("samples", counted if solved else "label"),
        *(Column(name, counted) for name in ("degree", "features", "min size")),
        *(Column(name, "numerical") for name in ("bias", "variance", "risk")),
    ]
    rows: list[list[Any]] = [
        [
            n if solved or n < 10**15 else written(n),
            c.degree,
            c.n_features,
            c.min_size,
            c.bias,
            c.variance,
            c.risk,
        ]
        for n, c in cutoffs
    ]
    notes = [bound.words()]
    if bound.size is not None:
        notes.append(f"Size {bound.size} allows degrees up to {bound.max_degree}.")
    if not all_exact:
        columns.append(Column("exact"))
        notes.append(f"Past degree {bound.exact_degree} the features are estimated.")
        for row, (_, cutoff) in zip(rows, cutoffs, strict=True):
            row.append(cutoff.exact)
    if has_growth_law(bound.space):
        from invdim.rates.regimes import CAVEAT, regime

        law = regime(bound.space, bound.source)
        columns += [Column("law cutoff", "asymptotic"), Column("law rate", "asymptotic")]
        notes.insert(0, f"The regime is {law}. {CAVEAT}")
        for row, (n, _) in zip(rows, cutoffs, strict=True):
            row += [_value(formula, n) for formula in (law.cutoff, law.rate)]
    else:
        notes.insert(0, "No growth law is known for this space, so no regime is named.")
    return Table(
        f"Optimal cutoff for {schema_of(bound.space).words}, with {bound.source}",
        columns,
        rows,
        notes,
    )


def _value(formula: Any, n: Any) -> mpmath.mpf | None:
    """A law at n. sympy's own evalf would set mpmath's global precision."""
    functions = {"Add": lambda *terms: mp.fsum(terms), "Mul": lambda *factors: mp.fprod(factors)}
    functions |= {"Pow": mp.power, "Pi": mp.pi, "Symbol": lambda: to_mpf(n)}

    def value(part: Any) -> Any:
        if part.is_Rational:
            return to_mpf(part)
        name = type(part).__name__
        return (functions.get(name) or getattr(mp, name))(*map(value, part.args))

    if n < _LAW_FROM:
        return None
    with mp.workprec(GUARD_BITS):
        return exported(value(formula))
