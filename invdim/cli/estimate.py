"""`invdim estimate`."""

from typing import Any

import click

from invdim._support.precision import mp, to_mpf
from invdim._support.rationals import check_samples
from invdim.asymptotics.estimates import MAX_DIGITS, Estimate, estimate_dimension
from invdim.cli.options import format_option, number
from invdim.cli.output import show
from invdim.cli.spaces import space_group
from invdim.report.cells import Formula
from invdim.report.table import Table, columns
from invdim.spaces import Space, schema_of

_BITS = 1024
"""For the most digits, with those of an exponent."""
_BOUND_DIGITS = 3


def _print_estimates(space: Space, degree: tuple[str, ...], digits: int, format: str) -> None:
    """Print an estimate of the count, at any degree up to 10^14.

    Only the digits that are reached are printed, and the last may be off by one. Degrees may be
    written as 1e6, 1,000,000 or 10^6.
    """
    degrees = {check_samples("--degree", k, minimum=0): None for k in degree}
    asked = digits + (0 < digits < MAX_DIGITS)  # one more settles the last
    found = {k: estimate_dimension(space, k, digits=asked) for k in sorted(degrees, reverse=True)}
    rows = [(k, *cells(found[k], digits)) for k in degrees]
    notes = ["The error is relative, and is estimated, not proven. The logarithm is natural."]
    if any(row[-1] for row in rows):
        notes.append("The lower bound is proven, and rounded down.")
    if any(row[2] < digits for row in rows):
        notes.append(
            f"Fewer than {digits} digits were reached. At low degrees, invdim table gives them all."
        )
    heads = columns("label", "degree") + columns("asymptotic", "estimate")
    heads += columns("label", "digits") + columns("asymptotic", "error", "log", "lower bound")
    title = f"Estimates of the stable counts for {schema_of(space).words}"
    show(Table(title, heads, rows, notes), format)


def cells(estimate: Estimate, digits: int) -> tuple[Any, int, Any, Any, Any]:
    """The value with the digits reached, their number, the error, the log and the lower bound."""
    with mp.workprec(_BITS):
        value, error = to_mpf(estimate.value), mp.mpf(estimate.error)
        if not (value or error):
            return 0, digits, 0, None, None
        # The count may be value / (1 - error), which is further than value (1 + error).
        slack = error / (1 - error) if error < 1 and value else mp.inf
        reached = _reached(value, value * slack, digits)
        log, lower = to_mpf(estimate.log), estimate.lower_bound
        whole = max(0, _exponent(log) + 1) if log and value else 0
        return (
            _written(value, reached, mp.nint),
            reached,
            _written(error, 2, mp.ceil) if 0 < error < mp.inf else estimate.error,
            _written(log, _reached(log, slack, whole + digits), mp.nint, is_fixed=True),
            _written(to_mpf(lower), max(reached, _BOUND_DIGITS), mp.floor) if lower else None,
        )


def _exponent(number: Any) -> int:
    exponent = int(mp.floor(mp.log10(abs(number))))
    return exponent + (abs(number) >= mp.mpf(10) ** (exponent + 1))


def _reached(number: Any, slack: Any, most: int) -> int:
    """The digits to print, so that the slack is at most half a unit in the last."""
    if not slack:
        return most
    if not (number and mp.isfinite(slack)):
        return 0
    return max(0, min(most, _exponent(number) - _exponent(2 * slack)))


def _written(number: Any, digits: int, rounded: Any, is_fixed: bool = False) -> Formula | None:
    """Text, since a table would cut a number to 7 digits."""
    if not (number and digits):
        return None if number or not digits else Formula("0", "0")
    shift = _exponent(number) - digits + 1
    text = str(
        int(rounded(abs(number) * mp.mpf(10) ** max(-shift, 0) / mp.mpf(10) ** max(shift, 0)))
    )
    sign, exponent = "-" * (number < 0), shift + len(text) - 1
    if is_fixed and shift < 0:
        text = text.zfill(1 - shift)
        return Formula(*[f"{sign}{text[:shift]}.{text[shift:]}"] * 2)
    mantissa = f"{sign}{text[0]}.{text[1:digits]}".rstrip(".")
    return Formula(f"{mantissa}e{exponent:+}", rf"{mantissa} \times 10^{{{exponent}}}")


command = space_group(
    "estimate",
    _print_estimates,
    [
        click.Option(
            ["--degree"],
            metavar="K",
            multiple=True,
            required=True,
            help="The degree; may be repeated.",
        ),
        number("--digits", 15, "N", f"The digits wanted, up to {MAX_DIGITS}."),
        format_option(),
    ],
    every_space=True,
)
