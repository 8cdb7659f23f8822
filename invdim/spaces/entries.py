"""Exact algebraic numbers, written as text and read back without running any code."""

import ast
import operator
import re
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import lru_cache
from numbers import Integral, Rational
from typing import Any

import sympy
from flint import fmpq_poly

from invdim._support.validation import is_boolean, shown
from invdim.errors import InvalidTypeError, InvalidValueError, InvdimError
from invdim.spaces import fields
from invdim.spaces.fields import Number, Power, Product, Root, Sum

Matrix = tuple[tuple[int | str, ...], ...]
"""An entry that is no integer is kept as text, so that a space's repr evaluates back."""

MAX_CHARACTERS = 10_000
MAX_DEPTH = 40
MAX_EXPONENT = 10**6

_I = Root(Fraction(1, 4))
_HALF = Power(2, Fraction(-1))
_CONSTANTS: dict[str, tuple[Number, Fraction]] = {
    "I": (_I, Fraction(0)),
    "pi": (1, Fraction(1)),
    "GoldenRatio": (Product((Sum((1, Power(5, Fraction(1, 2)))), _HALF)), Fraction(0)),
}
_RADICALS = {"sqrt": 2, "Sqrt": 2, "ER": 2, "cbrt": 3}
_RATIOS = {
    "cos": (1, 0),
    "sin": (0, 1),
    "tan": (-1, 1),
    "cot": (1, -1),
    "sec": (-1, 0),
    "csc": (0, -1),
}
"""The powers of the cosine and of the sine."""
_SPELLED_FUNCTIONS = ("sqrt", "cbrt", "exp", "cos", "sin", "tan")
_LARGEST_SPELLED_POWER = 1000
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_WAY_OUT = 'Write integers, fractions or algebraic numbers, such as "1/2", "sqrt(3)/2" or "E(5)^2".'


def check_entry(value: Any) -> int | str:
    """An entry of a matrix, as an integer or as text that `read_entries` takes."""
    if is_boolean(value) or not isinstance(value, str | Rational | sympy.Expr):
        raise InvalidTypeError(
            f"A matrix must be exact, but holds {shown(value)} ({type(value).__name__}). {_WAY_OUT}"
        )
    if isinstance(value, Integral):
        if int(value).bit_length() > fields.MAX_BITS:
            fields.refuse(f"a number of more than {fields.MAX_DIGITS} digits")
        return int(value)
    try:
        text = str(value)
    except (ValueError, RecursionError):
        fields.refuse(f"a number that is too long to write in {MAX_CHARACTERS} characters")
    return _stored_form(text)


def read_entries(entries: Sequence[int | str]) -> tuple[fmpq_poly, list[fmpq_poly]]:
    """An irreducible modulus, and checked entries as elements of Q[x] / modulus."""
    return fields.in_one_field([x if isinstance(x, int) else _read(x) for x in entries])


@lru_cache(maxsize=1024)
def _stored_form(text: str) -> int | str:
    """Keys of the cache hold sympy's spelling. What it does not spell stays as it was typed."""
    try:
        _, (value,) = read_entries([text])
    except ZeroDivisionError:
        raise _unreadable(text, "divides by zero") from None
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # the parser's stack is small
        raise _unreadable(text, "is not an algebraic number that invdim can read") from None
    try:
        number = _in_sympy(_parse(text))
        if number.is_Integer:
            return int(number)
        read_entries([spelled := str(number)])
    except (ValueError, InvdimError):
        is_integer = value.degree() < 1 and value.denom() == 1
        return int(value[0]) if is_integer else _on_one_line(text)
    return spelled


def _unreadable(text: str, fault: str) -> InvalidValueError:
    return InvalidValueError(
        f"A matrix must be exact, but holds {shown(text)}, which {fault}. {_WAY_OUT}"
    )


def _on_one_line(text: str) -> str:
    return " ".join(re.sub(r"\\\r?\n", "", text).split())


def _parse(text: str) -> ast.expr:
    if len(text) > MAX_CHARACTERS:
        fields.refuse(f"a text of more than {MAX_CHARACTERS} characters")
    if re.search(r"['\"]|\d(?:and|else|for|i[fns]|not|or)", text):  # the parser would warn
        raise ValueError
    return ast.parse(_on_one_line(text).replace("^", "**"), mode="eval").body


def _chain(node: ast.expr, *actions: type) -> list[tuple[type, ast.expr]]:
    """The operands of a long sum or product, each with the operator before it."""
    found: list[tuple[type, ast.expr]] = []
    while isinstance(node, ast.BinOp) and type(node.op) in actions:
        found.append((type(node.op), node.right))
        node = node.left
    return [(actions[0], node), *reversed(found)]


def _negative(number: Number) -> Number:
    """A root of unity stays one, so that its radicals need no larger field than they span."""
    if number == 1:
        return Root(Fraction(1, 2))
    if isinstance(number, Root) and number.turn.denominator % 2 == 0:
        return Root(number.turn + Fraction(1, 2))
    return Product((-1, number))


def _read(text: str) -> Number:
    return _Reader().multiple(_parse(text), of_pi=0, depth=0)


class _Reader:
    """Reads one entry. Each part of it is an algebraic number times a power of pi."""

    def __init__(self) -> None:
        self._allowance = fields.Allowance()

    def multiple(self, node: ast.expr, of_pi: int, depth: int) -> Number:
        number, power = self._part(node, depth)
        if power != of_pi and self._rational(number):
            raise ValueError
        return number

    def _rational(self, number: Number) -> Fraction:
        _, (value,) = fields.in_one_field([number], self._allowance)
        if value.degree() > 0:
            raise ValueError
        return Fraction(int(value[0].p), int(value[0].q))

    def _part(self, node: ast.expr, depth: int) -> tuple[Number, Fraction]:
        if (depth := depth + 1) > MAX_DEPTH:
            fields.refuse(f"an expression that is nested more than {MAX_DEPTH} deep")
        match node:
            case ast.Constant(value) if type(value) is int:
                return value, Fraction(0)
            case ast.Name(name) if name in _CONSTANTS:
                return _CONSTANTS[name]
            case ast.Call(ast.Name(name), [argument], []) if name in _RADICALS:
                return self._power(argument, Fraction(1, _RADICALS[name]), depth)
            case ast.Call(ast.Name(name), [argument], []):
                return self._function(name, argument, depth), Fraction(0)
            case ast.UnaryOp(ast.UAdd() | ast.USub() as sign, operand):
                number, power = self._part(operand, depth)
                return _negative(number) if isinstance(sign, ast.USub) else number, power
            case ast.BinOp(left, ast.Pow(), right):
                return self._power(left, self._rational(self.multiple(right, 0, depth)), depth)
            case ast.BinOp(_, ast.Mult() | ast.Div(), _):
                factors = [
                    self._power(x, Fraction(-1), depth) if by is ast.Div else self._part(x, depth)
                    for by, x in _chain(node, ast.Mult, ast.Div)
                ]
                return Product(tuple(x for x, _ in factors)), Fraction(sum(p for _, p in factors))
            case ast.BinOp(_, ast.Add() | ast.Sub(), _):
                terms: dict[Fraction, list[Number]] = {}
                for by, x in _chain(node, ast.Add, ast.Sub):
                    number, power = self._part(x, depth)
                    terms.setdefault(power, []).append(
                        _negative(number) if by is ast.Sub else number
                    )
                return self._single([(Sum(tuple(xs)), power) for power, xs in terms.items()])
        raise ValueError

    def _single(self, sums: list[tuple[Number, Fraction]]) -> tuple[Number, Fraction]:
        """Of the multiples of different powers of pi, all but one must vanish."""
        if len(sums) > 1:
            left = [s for s in sums if fields.in_one_field([s[0]], self._allowance)[1][0]]
            if len(left) > 1:
                raise ValueError
            sums = left or sums
        return sums[0]

    def _power(self, node: ast.expr, exponent: Fraction, depth: int) -> tuple[Number, Fraction]:
        if max(abs(exponent.numerator), exponent.denominator) > MAX_EXPONENT:
            fields.refuse(f"an exponent past {MAX_EXPONENT}")
        base, power = self._part(node, depth)
        if isinstance(base, Root):
            angle = Fraction(1, 2) - (Fraction(1, 2) - base.turn) % 1
            return Root(angle * exponent), power * exponent
        return Power(base, exponent), power * exponent

    def _function(self, name: str, argument: ast.expr, depth: int) -> Number:
        if name == "E":
            order = self._rational(self.multiple(argument, 0, depth))
            if order.denominator > 1 or order < 1:
                raise ValueError
            return Root(1 / order)
        if name == "exp":
            return Root(-self._rational(Product((_I, self.multiple(argument, 1, depth)))) / 2)
        if name not in _RATIOS:
            raise ValueError
        turn = self._rational(self.multiple(argument, 1, depth)) / 2
        return Product(
            tuple(
                Power(Product((Sum((Root(t), Root(-t))), _HALF)), Fraction(power))
                for t, power in zip((turn, Fraction(1, 4) - turn), _RATIOS[name], strict=True)
                if power
            )
        )


def _in_sympy(node: ast.expr) -> sympy.Expr:
    """Only for text that has been evaluated, and so is within the limits."""
    match node:
        case ast.Constant(value):
            return sympy.Integer(value)
        case ast.Name(name):
            return getattr(sympy, name)
        case ast.Call(ast.Name(name), [argument]) if name in _SPELLED_FUNCTIONS:
            return getattr(sympy, name)(_in_sympy(argument))
        case ast.UnaryOp(sign, operand):
            return _OPERATORS[type(sign)](_in_sympy(operand))
        case ast.BinOp(left, ast.Pow(), right):
            exponent = _in_sympy(right)
            if exponent.is_Rational and abs(exponent) <= _LARGEST_SPELLED_POWER:
                return _in_sympy(left) ** exponent
        case ast.BinOp():
            (_, first), *rest = _chain(node, ast.Add, ast.Sub, ast.Mult, ast.Div)
            total = _in_sympy(first)
            for by, operand in rest:
                total = _OPERATORS[by](total, _in_sympy(operand))
            return total
    raise ValueError
