"""The rate calculator for attention-style models."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import mpmath

from invdim.errors import InvalidValueError
from invdim.rates.sources import MAX_EXPONENT, Number, to_mpf
from invdim.rationals import check_positive, check_samples, log_of, written
from invdim.report.cells import plain
from invdim.report.table import Column, Table
from invdim.validation import check_integer

KNOT_SCALE = 16


@dataclass(frozen=True, repr=False)
class AttentionRate:
    """The result of `attention_rate`, for M sequences and smoothness beta.

    The `mpf`s are asymptotic: each holds up to a constant that the paper leaves open.

    Attributes
    ----------
    exponent : Fraction
        e = 2 beta / (2 beta + 1).
    rate : mpf
        M^-e.
    dimension_free : bool
        Whether rank * dim is at most (M / log M)^(1 / (2 beta + 1)).
    min_samples : int
        The M from which that holds.
    parametric_term : mpf
        rank * dim * (log M)^2 / M, which adds to the rate where it does not.
    log_factor : mpf
        By which the upper bound exceeds the rate.
    lower_bound : mpf
        (N M)^-e.
    n_coefficients : int
        Of the spline, by the paper's schedule with the constant 16.
    classical_rate : mpf
        M^(-2 beta / (2 beta + 2 dim)), for a function of two tokens with no structure.
    """

    exponent: Fraction
    rate: mpmath.mpf
    dimension_free: bool
    min_samples: int
    parametric_term: mpmath.mpf
    log_factor: mpmath.mpf
    lower_bound: mpmath.mpf
    n_coefficients: int
    classical_rate: mpmath.mpf

    def __repr__(self) -> str:
        shown = {name: plain(value) for name, value in vars(self).items()}
        shown["dimension_free"] = str(self.dimension_free)
        return f"AttentionRate({', '.join(f'{name}={text}' for name, text in shown.items())})"


def attention_rate(
    smoothness: Number, n_samples: Number, *, rank: int, dim: int, n_tokens: int = 2
) -> AttentionRate:
    """The minimax rate of the squared error for Y_i = mean_j phi(X_i A X_j) + noise.

    It is that of *Dimension-Free Minimax Rates for Learning Pairwise Interactions in
    Attention-Style Models*, whose theorem assumes a rank of at least 2.

    Parameters
    ----------
    smoothness : number
        The Hölder exponent beta of phi.
    n_samples : int
        The number M of sequences.
    rank, dim : int
        Of A.
    n_tokens : int
        The length N of a sequence.

    Examples
    --------
    >>> from invdim import attention_rate
    >>> result = attention_rate(2, 20000, rank=2, dim=2)
    >>> result.exponent, result.dimension_free, result.min_samples, result.n_coefficients
    (Fraction(4, 5), True, 9365, 73)
    """
    beta, n = (
        check_positive("smoothness", smoothness, MAX_EXPONENT),
        check_samples("n_samples", n_samples, 2),
    )
    rank, dim = check_integer("rank", rank, minimum=1), check_integer("dim", dim, minimum=1)
    tokens, exponent = check_integer("n_tokens", n_tokens, minimum=2), 2 * beta / (2 * beta + 1)
    if rank > dim:
        raise InvalidValueError(f"rank is {rank}, above dim = {dim}. Lower it.")
    least = _min_samples(beta, rank * dim)
    with mpmath.workprec(128):
        samples, e = to_mpf(n), to_mpf(exponent)
        log = mpmath.log(samples)
        # M / log M dips between 2 and 4, so the condition can hold at 2 and fail at 3.
        free = n >= least or (n == 2 and to_mpf(rank * dim) ** to_mpf(2 * beta + 1) <= 2 / log)
        return AttentionRate(
            exponent,
            samples**-e,
            bool(free),
            least,
            rank * dim * log**2 / samples,
            log ** (e + to_mpf(4 * max(2 * beta, Fraction(1)))),
            (tokens * samples) ** -e,
            scheduled_coefficients(beta, n, Fraction(KNOT_SCALE)),
            samples ** -to_mpf(beta / (beta + dim)),
        )


def scheduled_coefficients(beta: Fraction, n: int, scale: Fraction) -> int:
    """round(scale (n / log n)^(1 / (2 beta + 1)))."""
    with mpmath.workprec(128 + min(n.bit_length(), 20_000)):
        base = to_mpf(n) / mpmath.log(to_mpf(n))
        return int(mpmath.nint(to_mpf(scale) * base ** to_mpf(1 / (2 * beta + 1))))


def _min_samples(beta: Fraction, parameters: int) -> int:
    with mpmath.workprec(128 + int(2 * (2 * beta + 1) * log_of(parameters))):
        c = to_mpf(parameters) ** to_mpf(2 * beta + 1)
        return (
            2 if c <= 3 / mpmath.log(3) else int(mpmath.ceil(-c * mpmath.lambertw(-1 / c, -1).real))
        )


def attention_table(
    smoothness: Number, n_samples: Number, rank: int, dim: int, n_tokens: int
) -> Table:
    """`attention_rate`, ready to print."""
    found = attention_rate(smoothness, n_samples, rank=rank, dim=dim, n_tokens=n_tokens)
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
        "Each C is a constant that the paper leaves open, shown as 1; the rate's grows like N. So is "
        f"the {KNOT_SCALE}, which is that of its experiment. The upper bound is the rate times the log "
        "factor, so it is no usable number."
    ]
    if not found.dimension_free:
        notes.append("The condition fails, so the parametric term adds to the rate.")
    if rank == 1:
        notes.append("Rank 1 can be fitted, but is outside the theorem.")
    beta, n = (
        written(check_positive("smoothness", smoothness)),
        written(check_samples("n_samples", n_samples)),
    )
    return Table(
        f"Attention-style model with beta = {beta}, M = {n}, r = {rank}, d = {dim} and N = {n_tokens}",
        [
            Column("quantity"),
            Column("value", "exact"),
            Column("order", "asymptotic"),
            Column("formula"),
        ],
        [(name, v, None, text) for name, v, text in exact]
        + [(name, None, v, text) for name, v, text in asymptotic],
        notes,
    )
