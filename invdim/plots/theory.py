"""Figures of growth, risk and regimes."""

import textwrap
from collections.abc import Iterable
from functools import partial
from math import log
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from invdim._support.precision import GUARD_BITS, mp, to_mpf
from invdim._support.rationals import check_samples, written
from invdim.asymptotics.comparison import compare_asymptotics
from invdim.asymptotics.growth import law_of
from invdim.errors import InvalidValueError, LimitError
from invdim.rates.cutoff_table import sweep_table
from invdim.rates.cutoffs import cutoff_for
from invdim.rates.options import Options, bounding, spelled_out
from invdim.rates.risk_bound import Bound
from invdim.rates.sources import Number, Source
from invdim.report.cells import plain
from invdim.report.figures import BLUE, GREEN, GREY, ORANGE, RED, new_figure, power_ticks
from invdim.report.table import Table
from invdim.spaces import Space, schema_of
from invdim.spaces.schema import Schema

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from matplotlib.figure import Figure

_FARTHEST = 10**15
"""An axis holds floats, which tell no neighbours apart much past this."""


def plot_growth(
    space: Space,
    degrees: Iterable[int],
    *,
    cache: bool = True,
    force: bool = False,
    executor: "Executor | None" = None,
) -> "Figure":
    """The exact counts against the paper's law and the close estimate.

    Like all plots, this needs the extra ``plot``.

    Parameters
    ----------
    space : space
        Sets, or graphs with real entries.
    degrees : iterable of int
        The degrees to compare at.
    cache : bool
        If false, count afresh.
    force : bool
        Lift the cost limit.
    executor : concurrent.futures.Executor, optional
        Runs the pieces of a long count, as in `dimensions`.

    Returns
    -------
    matplotlib.figure.Figure
        The counts, and the relative errors, of `compare_asymptotics`.

    Examples
    --------
    >>> from invdim import Graphs, plot_growth
    >>> figure = plot_growth(Graphs(), range(1, 61))
    """
    comparison = compare_asymptotics(space, degrees, cache=cache, force=force, executor=executor)
    return growth_figure(schema_of(space), comparison)


def growth_figure(schema: Schema, comparison: Table) -> "Figure":
    """`plot_growth`, from the finished table."""
    degrees = comparison["degree"]
    figure, (counts, ratios) = new_figure(2)
    law, terms = law_of(schema), np.array(comparison["law"]) / log(10)
    counts.plot(degrees, terms, "--", color=ORANGE, label=f"law, $\\exp({law.formula.latex})$")
    counts.plot(degrees, _decimal_logs(comparison["estimate"]), color=GREEN, label="close estimate")
    every = max(1, len(degrees) // 30)
    exact = _decimal_logs(comparison["count"])
    counts.plot(degrees, exact, "o", color=BLUE, ms=3, markevery=every, label="exact count")
    counts.set(xlabel="degree $k$", ylabel="invariants of degree $k$")
    power_ticks(counts.yaxis)
    errors = {
        ("law, relative error of the logarithm", ORANGE, "--"): comparison["log count / law"],
        ("close estimate, relative error of the count", GREEN, "-"): comparison["count / estimate"],
    }
    for (label, colour, style), values in errors.items():
        gaps = [abs(value - 1) if value and abs(value - 1) > 1e-9 else np.nan for value in values]
        ratios.plot(degrees, gaps, style, color=colour, label=label)
    stated = [law.stated_accuracy(k) if k else np.nan for k in degrees]
    ratios.plot(degrees, stated, ":", color=GREY, label="its stated accuracy")
    ratios.set(xlabel="degree $k$", ylabel="relative error", yscale="log")
    return _finish(figure, schema.words)


@spelled_out
def plot_tradeoff(
    space: Space, source: Source, n_samples: Number, **options: Unpack[Options]
) -> "Figure":
    """Bias, variance and risk against the degree.

    Parameters
    ----------
    space : space
        What the data are, such as ``Sets(2)`` or ``Graphs()``.
    source : ExponentialDecay or AlgebraicDecay
        The squared bias at each cutoff.
    n_samples : int
        Of any length. A whole float such as 1e6 is fine.
    {options}

    Returns
    -------
    matplotlib.figure.Figure
        The bound of `optimal_cutoff`, with its optimum marked.

    Examples
    --------
    >>> from invdim import ExponentialDecay, Sets, plot_tradeoff
    >>> figure = plot_tradeoff(Sets(2), ExponentialDecay(1, 1), 10**6)
    """
    with bounding(space, source, **options) as bound:
        return tradeoff_figure(bound, check_samples("n_samples", n_samples))


def tradeoff_figure(bound: Bound, n: Any) -> "Figure":
    """`plot_tradeoff`, for an int or an mpf n."""
    best = cutoff_for(bound, n)
    _check_degree(best.degree)
    last = max(3 * best.degree // 2 + 1, best.degree + 3)
    last = min(last, bound.max_degree or last)
    if best.exact:
        last = min(last, bound.exact_degree)
    degrees = sorted({best.degree, last, *range(1, last, max(1, last // 200))})
    degrees = sorted({bound.next_degree(k, last) or best.degree for k in degrees})
    with mp.workprec(GUARD_BITS):
        biases = [bound.source._bias(k) for k in degrees]
        variances = [bound.load(k) / to_mpf(n) for k in degrees]
        risks = _decimal_logs(map(mp.fadd, biases, variances))
    figure, (axes,) = new_figure(panel=(6.0, 4.0))
    axes.plot(degrees, _decimal_logs(biases), "--", color=ORANGE, label="bias")
    axes.plot(degrees, _decimal_logs(variances), "-.", color=GREEN, label="variance")
    axes.plot(degrees, risks, ".-" if last < 50 else "-", color=BLUE, label="risk")
    label = f"optimum, $k = {best.degree}$" + ("" if best.exact else " (estimated)")
    axes.plot([best.degree], _decimal_logs([best.risk]), "o", color=RED, label=label)
    floor = min(*_decimal_logs(variances), min(risks) - 2)
    axes.set(xlabel="degree $k$", ylabel="bound on the squared error", ylim=(floor - 0.3, None))
    axes.xaxis.get_major_locator().set_params(integer=True)
    power_ticks(axes.yaxis)
    samples = written(n) if isinstance(n, int) else plain(n)
    return _finish(figure, f"{_setting(bound)}, n = {samples}")


@spelled_out
def plot_risk(
    space: Space, source: Source, sample_sizes: Iterable[Number], **options: Unpack[Options]
) -> "Figure":
    """The least risk and its degree against n, beside the regime's laws.

    Parameters
    ----------
    space : space
        What the data are, such as ``Sets(2)`` or ``Graphs()``.
    source : ExponentialDecay or AlgebraicDecay
        The squared bias at each cutoff.
    sample_sizes : iterable of int
        The values of n.
    {options}

    Returns
    -------
    matplotlib.figure.Figure
        The risk and the degree of `optimal_cutoff`.

    Examples
    --------
    >>> from invdim import AlgebraicDecay, Graphs, plot_risk
    >>> figure = plot_risk(Graphs(), AlgebraicDecay(2), [10**e for e in range(2, 20)])
    """
    is_list = isinstance(sample_sizes, Iterable) and not isinstance(sample_sizes, str)
    sizes = [check_samples("each of sample_sizes", n) for n in (sample_sizes if is_list else ())]
    if not sizes:
        raise InvalidValueError("sample_sizes must list some numbers, such as [100, 1000].")
    with bounding(space, source, **options) as bound:
        return risk_figure(bound, sorted(sizes))


def risk_figure(bound: Bound, sizes: list[Any]) -> "Figure":
    """`plot_risk`, for ascending ints or mpfs."""
    table, logs = sweep_table(bound, sizes, solved=True), _decimal_logs(sizes)
    _check_degree(table["degree"][-1])
    figure, (risks, degrees) = new_figure(2)
    style = ".-" if len(sizes) < 40 else "-"
    risks.plot(logs, _decimal_logs(table["risk"]), style, color=BLUE, label="least bound")
    degrees.plot(logs, table["degree"], style, color=BLUE, label="optimum")
    if "law rate" in table.columns:
        rates = _decimal_logs(table["law rate"])
        risks.plot(logs, rates, "--", color=ORANGE, label="asymptotic law")
        cutoffs = [float(k) if k and k < _FARTHEST else np.nan for k in table["law cutoff"]]
        degrees.plot(logs, cutoffs, "--", color=ORANGE, label="asymptotic law")
    risks.set(xlabel="samples $n$", ylabel="squared error")
    degrees.set(xlabel="samples $n$", ylabel="degree $k$")
    degrees.yaxis.get_major_locator().set_params(integer=True)
    for axis in (risks.xaxis, risks.yaxis, degrees.xaxis):
        power_ticks(axis)
    return _finish(figure, _setting(bound))


def plot_regimes() -> "Figure":
    """The regimes of an exponential source, over nu and the dimension r of the points.

    Returns
    -------
    matplotlib.figure.Figure
        The regions in which `regime` gives each name.

    References
    ----------
    .. [1] *Dimension-Free Scaling Laws for Invariant Score Matching*, Table 1.

    Examples
    --------
    >>> from invdim import plot_regimes
    >>> figure = plot_regimes()
    """
    figure, (axes,) = new_figure(panel=(6.0, 4.0))
    dims, top = range(1, 9), 1.5
    places, thresholds = [*dims, 9.7], np.array([r / (r + 1) for r in dims] + [1])
    bar = partial(axes.bar, places, width=0.8, alpha=0.35)
    bar(top - thresholds, bottom=thresholds, color=GREEN, label="nearly parametric")
    bar(thresholds, color=ORANGE, label="stretched logarithmic")
    axes.plot(places[:-1], thresholds[:-1], "o", color=BLUE, label=r"polynomial, $\nu = r/(r+1)$")
    axes.plot(places[-1:], [1], "s", color=RED, label=r"subpolynomial, $\nu = 1$")
    axes.set_xticks(places, [*map(str, dims), "graphs"])
    axes.set(xlabel="dimension $r$ of the points of a set", ylabel=r"$\nu$", ylim=(0, top))
    axes.grid(False)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    figure.suptitle(r"Regimes for a squared bias of $\exp(-a k^\nu)$", fontsize="medium")
    return figure


def _decimal_logs(values: Iterable[Any]) -> list[float]:
    with mp.workprec(GUARD_BITS):
        logs = (None if value is None else mp.log10(to_mpf(value)) for value in values)
        return [np.nan if x is None else float(max(x, -_FARTHEST)) for x in logs]


def _check_degree(degree: int) -> None:
    if degree > _FARTHEST:
        raise LimitError(
            f"The best degree is past {_FARTHEST:.0e}, which an axis cannot show. "
            "Choose fewer samples, or get the numbers from optimal_cutoff."
        )


def _setting(bound: Bound) -> str:
    return f"{bound.schema.words}; {bound.source}, constant = {written(bound.constant)}"


def _finish(figure: "Figure", title: str) -> "Figure":
    for axes in figure.axes:
        axes.legend(frameon=False, fontsize="small")
    wrapped = textwrap.fill(title[0].upper() + title[1:], int(11 * figure.get_figwidth()))
    figure.suptitle(wrapped, fontsize="medium")
    return figure
