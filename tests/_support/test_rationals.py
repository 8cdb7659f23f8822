import decimal
import random
import re
from decimal import Decimal
from fractions import Fraction

import mpmath
import numpy as np
import pytest

from invdim import ExponentialDecay, InvdimError, LimitError
from invdim._support.rationals import check_real, written


@pytest.mark.parametrize(
    "text",
    ["1000000", "1e6", "1E+6", "1_000_000", "1,000,000", "10^6", "10**6", "0.1e7", "10x10^5"],
)
def test_spellings_of_a_million(text):
    assert check_real("n", text) == 10**6


@pytest.mark.parametrize(
    "text", ["", "1,5", "0,500", "1,00,000", "1/0", "nan", "inf", "e5", "1 000", "--1"]
)
def test_unclear_text_is_refused(text):
    with pytest.raises(ValueError, match="n must be a finite number"):
        check_real("n", text)


def test_text_of_absurd_length_is_refused_at_once():
    with pytest.raises(LimitError):
        check_real("n", "1e999999999999")


@pytest.mark.parametrize(
    ("value", "meant"),
    [
        (0.01, Fraction(1, 100)),
        (1e23, 10**23),
        (1e-30, Fraction(1, 10**30)),
        (0.123456789, Fraction(123456789, 10**9)),
        (np.float32(0.1), Fraction(1, 10)),
        (np.float32(2 / 3), Fraction(2, 3)),
        (np.float64(-1 / 7), Fraction(-1, 7)),
        (Decimal("0.3"), Fraction(3, 10)),
        (mpmath.mpf("1e-500"), Fraction(1, 10**500)),
        (mpmath.mpf(2) / 3, Fraction(2, 3)),
    ],
)
def test_a_float_stands_for_its_simple_fraction(value, meant):
    assert check_real("x", value) == meant


def test_fractions_survive_floats_text_and_repr():
    rng = random.Random(0)
    for _ in range(300):
        number = Fraction(rng.randint(1, 999), rng.randint(1, 999))
        assert check_real("x", float(number)) == number
        number *= Fraction(10) ** rng.randint(-30, 5)
        assert check_real("x", written(number)) == number
        source = ExponentialDecay(number, 1)
        assert eval(repr(source)) == source


def test_products_and_quotients_go_from_left_to_right():
    assert check_real("x", "1/2*10^-1") == Fraction(1, 20)
    assert check_real("x", "-2^2") == -4
    for text in ("1/2x10^3", "2^3^2", "0^-1", "0^0", "0x10", "1/0*5", "2*" * 5000 + "1"):
        with pytest.raises(ValueError, match="finite number"):
            check_real("x", text)
    with pytest.raises(LimitError):
        check_real("x", "10^4000000*" * 50 + "1")


def check_random_text(seed):
    """Whether the text was read. Python's own grammar is the judge."""
    rng = random.Random(seed)
    numbers = ["0", "1", "2", "10", "37", "0.5", ".25", "3.", "1e2", "2.5E-3", "1_0", "-3", "+2"]
    signs = ["*", "*", "/", "/", "^", "**", "^-", " * ", " / ", "x", "-", " "]
    text = rng.choice(numbers)
    for _ in range(rng.randint(0, 4)):
        text += rng.choice(signs) + rng.choice(numbers)
    try:
        ours = check_real("x", text)
    except InvdimError:
        return False
    python = text.replace("^", "**").replace("x", "*")
    exact = re.sub(r"[\d._]+([eE][+-]?[\d_]+)?", r"F('\g<0>')", python)
    assert ours == eval(exact, {"F": Fraction}), text
    return True


def test_random_text_is_read_rightly_or_refused():
    assert sum(map(check_random_text, range(2000))) > 600


def test_the_callers_decimal_context_does_not_matter():
    with decimal.localcontext(decimal.Context(prec=2, traps=[decimal.Inexact])):
        assert check_real("x", 0.123456789) == Fraction(123456789, 10**9)
        assert [written(Fraction(1, q)) for q in (3, 8)] == ["1/3", "1/8"]
