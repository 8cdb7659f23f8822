"""Turns one value into text. Integers and fractions keep every digit."""

from fractions import Fraction
from numbers import Integral
from typing import Any, NamedTuple

from invdim._support.digits import to_digits

SIGNIFICANT_DIGITS = 7


class Formula(NamedTuple):
    """A formula that the package has written itself, in both ways."""

    text: str
    latex: str

    def __str__(self) -> str:
        return self.text


def is_formula(value: object) -> bool:
    """Whether the value is a `Formula` or a sympy expression, found without importing sympy."""
    return isinstance(value, Formula) or hasattr(value, "free_symbols")


def is_number(value: object) -> bool:
    """Whether the value is an exact or a rounded number."""
    if isinstance(value, bool) or is_formula(value):
        return False
    return isinstance(value, Integral | Fraction | float) or hasattr(value, "_mpf_")


def plain(value: Any) -> str:
    """The value as plain text; None is an empty cell."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not is_number(value):
        return str(value)
    if isinstance(value, Integral):
        return to_digits(int(value))
    if isinstance(value, Fraction):
        parts = [value.numerator] + [value.denominator] * (value.denominator > 1)
        return "/".join(map(to_digits, parts))
    if isinstance(value, float):
        text = f"{value:.{SIGNIFICANT_DIGITS}g}"
        # A rounded number must not look like a count.
        return text + ".0" if text.lstrip("-").isdigit() else text
    from mpmath.libmp import mpf_pos, to_str

    # Rounded first, since mpmath may pass a whole long mantissa to str, which refuses it.
    short = mpf_pos(value._mpf_, 128, "n")
    return str(to_str(short, SIGNIFICANT_DIGITS, min_fixed=-5, max_fixed=SIGNIFICANT_DIGITS - 1))


def printable(value: Any) -> str:
    """`plain` on one line, and with nothing that a terminal would obey."""
    text = plain(value)
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else " " if c.isspace() else ascii(c)[1:-1] for c in text)


def result_repr(result: Any) -> str:
    """The repr of a dataclass of results, without the hundreds of digits that an mpf may hold."""
    fields = (
        f"{name}={plain(value) if is_number(value) else value}"
        for name, value in vars(result).items()
    )
    return f"{type(result).__name__}({', '.join(fields)})"
