"""Reads a real argument as the exact fraction that the user means."""

import math
import re
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from numbers import Rational, Real
from typing import Any

from invdim.digits import from_digits, to_digits
from invdim.errors import InvalidTypeError, InvalidValueError, LimitError
from invdim.validation import is_boolean, shown

MAX_DIGITS = 5_000_000

_WHOLE = r"[1-9]\d{0,2}(?:,\d{3})+|\d+(?:_\d+)*"
_DECIMAL = re.compile(rf"([+-]?)(?=\.?\d)({_WHOLE})?(?:\.(\d*))?(?:[eE]([+-]?\d{{1,18}}))?")
_POWER = re.compile(r"(?:(.+)[*x])?(\d{1,18})\^([+-]?\d{1,18})")


def check_real(name: str, value: Any) -> Fraction:
    """Accept a finite number, or text such as 2/3, 1e6, 1,000,000 or 10^6."""
    if isinstance(value, str):
        return _from_text(name, value)
    if is_boolean(value) or not (isinstance(value, Real | Decimal) or hasattr(value, "_mpf_")):
        raise InvalidTypeError(f"{name} must be a number, but is {shown(value)}.")
    if isinstance(value, Rational):
        return Fraction(int(value.numerator), int(value.denominator))
    if hasattr(value, "_mpf_") and abs(value) > 0 and not 1e-300 < abs(value) < 1e300:
        return _from_text(name, str(value))
    if isinstance(value, Decimal) and value.is_finite():
        return _from_text(name, str(value))
    if not math.isfinite(value):
        raise InvalidValueError(f"{name} must be finite, but is {value}.")
    return _simplest(value if hasattr(value, "dtype") else float(value))


def check_positive(name: str, value: Any, most: int | None = None) -> Fraction:
    """Accept a positive number."""
    number = check_real(name, value)
    if number <= 0:
        raise InvalidValueError(f"{name} must be positive, but is {shown(value)}.")
    if most is not None and number > most:
        raise InvalidValueError(f"{name} must be at most {most}, but is {shown(value)}.")
    return number


def check_samples(name: str, value: Any, minimum: int = 1) -> int:
    """Accept a number of samples, which may be written as a float such as 1e6."""
    number = check_real(name, value)
    if number.denominator > 1 or number < minimum:
        raise InvalidValueError(
            f"{name} must be a whole number of at least {minimum}, but is {shown(value)}."
        )
    return number.numerator


def written(number: Fraction | int) -> str:
    """Short exact text that `check_real` reads back."""
    numerator, denominator = to_digits(number.numerator), to_digits(number.denominator)
    if denominator == "1":
        zeros = len(numerator) - len(numerator.rstrip("0"))
        return f"{numerator[:-zeros]}e{zeros}" if zeros > 6 else numerator
    fraction = f"{numerator}/{denominator}"
    decimal = str(Decimal(number.numerator) / Decimal(number.denominator)).lower()
    return decimal if len(decimal) <= len(fraction) and Fraction(decimal) == number else fraction


def log_of(number: Fraction | int) -> float:
    """The logarithm of a number that may be past the range of floats."""
    return math.log(number.numerator) - math.log(number.denominator)


def _simplest(value: Any) -> Fraction:
    """The shortest decimal that rounds to a float, or a fraction that is shorter still."""
    decimal = Decimal(str(value))
    n_digits = len(decimal.normalize().as_tuple().digits)
    for candidate in _convergents(Fraction(float(value))):
        if len(f"{abs(candidate.numerator)}{candidate.denominator}") >= n_digits:
            break
        if type(value)(float(candidate)) == value:
            return candidate
    return Fraction(decimal)


def _convergents(number: Fraction) -> Iterator[Fraction]:
    (p, q), (last_p, last_q) = (1, 0), (0, 1)
    a, b = number.numerator, number.denominator
    while b:
        whole, a, b = a // b, b, a % b
        p, q, last_p, last_q = whole * p + last_p, whole * q + last_q, p, q
        yield Fraction(p, q)


def _from_text(name: str, text: str) -> Fraction:
    def power(base: int, exponent: str) -> Fraction:
        if abs(int(exponent)) * math.log10(base) > MAX_DIGITS:
            raise LimitError(f"{name} has over {MAX_DIGITS} digits, which is the limit.")
        return Fraction(base) ** int(exponent)

    def read(part: str) -> Fraction:
        if match := _POWER.fullmatch(part.strip()):
            return read(match[1] or "1") * power(int(match[2]), match[3])
        if match := _DECIMAL.fullmatch(part.strip()):
            sign, whole, decimals, exponent = match.groups("")
            digits = from_digits(re.sub("[,_]", "", whole) + decimals)
            scale = power(10, exponent or "0") / 10 ** len(decimals)
            return Fraction((-digits if sign == "-" else digits) * scale)
        raise ValueError

    numerator, slash, denominator = text.replace("**", "^").partition("/")
    try:
        return read(numerator) / read(denominator) if slash else read(numerator)
    except (ValueError, ZeroDivisionError):
        raise InvalidValueError(
            f"{name} must be a finite number such as 0.5, 2/3, 1e6 or 10^6, but is {shown(text)}."
        ) from None
