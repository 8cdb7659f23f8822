"""The rate of an attention-style model as a table."""

from typing import Any

from invdim._support.rationals import check_positive, check_samples, written
from invdim.rates.attention import KNOT_SCALE, attention_rate
from invdim.rates.sources import Number
from invdim.report.table import Column, Table


def attention_table(
    smoothness: Number, n_samples: Number, rank: int, dim: int, n_tokens: int, force: bool = False
) -> Table:
    """`attention_rate`, ready to print."""
    found = attention_rate(
        smoothness, n_samples, rank=rank, dim=dim, n_tokens=n_tokens, force=force
    )
    exact: list[tuple[str, Any, str]] = [
        ("exponent e", found.exponent, "2 beta / (2 beta + 1)"),
        ("dimension-free", found.dimension_free, "r d <= T = (M / log M)^(1 / (2 beta + 1))"),
        ("dimension-free from", found.min_samples, "the least such M"),
        ("spline coefficients", found.n_coefficients, f"round({KNOT_SCALE} T)"),
    ]
    asymptotic = [
        ("rate", found.rate, "C M^-e"),
        ("log factor", found.log_factor, "(log M)^(e + 4 max(2 beta, 1))"),
        ("parametric term", found.parametric_term, "C r d (log M)^2 / M"),
        ("lower bound", found.lower_bound, "C (N M)^-e"),
        ("classical rate", found.classical_rate, "C M^(-2 beta / (2 beta + 2 d))"),
    ]
    notes = [
        "Each C is a constant that the paper leaves open, shown as 1. That of the rate grows like N. "
        f"The {KNOT_SCALE} is the value in the paper's experiment. The upper bound is the rate times the "
        "log factor, so it is no usable number."
    ]
    if not found.dimension_free:
        notes.append("The condition fails, so the parametric term adds to the rate.")
    if rank == 1:
        notes.append("Rank 1 can be fitted, but is outside the theorem.")
    beta = written(check_positive("smoothness", smoothness))
    n = written(check_samples("n_samples", n_samples))
    values = Column("value", "exact"), Column("order", "asymptotic")
    return Table(
        f"Attention-style model with beta = {beta}, M = {n}, r = {rank}, d = {dim} and N = {n_tokens}",
        [Column("quantity"), *values, Column("formula")],
        [(name, v, None, text) for name, v, text in exact]
        + [(name, None, v, text) for name, v, text in asymptotic],
        notes,
    )
