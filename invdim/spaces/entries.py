"""Exact algebraic numbers, written as text and read back without running any code."""

import ast
import operator
from collections.abc import Callable
from functools import lru_cache
from numbers import Integral, Rational
from typing import Any

import sympy

from invdim.errors import InvalidTypeError, InvalidValueError
from invdim.validation import is_boolean, shown

_CONSTANTS = ("I", "pi", "GoldenRatio")
_FUNCTIONS = ("sqrt", "cbrt", "exp", "cos", "sin", "tan")
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_LARGEST_POWER = 1000
_WAY_OUT = 'Write integers, fractions or algebraic numbers, such as "1/2" or "sqrt(3)/2".'


def check_entry(value: Any) -> int | str:
    """An entry of a matrix, as an integer or as text that `read_entry` takes."""
    if isinstance(value, Integral) and not is_boolean(value):
        return int(value)
    if is_boolean(value) or not isinstance(value, str | Rational | sympy.Expr):
        raise InvalidTypeError(
            f"A matrix must be exact, but holds {shown(value)} ({type(value).__name__}). {_WAY_OUT}"
        )
    number = read_entry(str(value))
    return int(number) if number.is_Integer else str(number)


@lru_cache(maxsize=1024)
def read_entry(entry: int | str) -> sympy.Expr:
    """The number that an entry stands for."""
    if isinstance(entry, int):
        return sympy.Integer(entry)
    try:
        number = _evaluate(ast.parse(entry.strip().replace("^", "**"), mode="eval").body)
    except (SyntaxError, ValueError, RecursionError):
        number = sympy.nan
    if not number.is_algebraic:
        raise InvalidValueError(
            f"A matrix must be exact, but holds {shown(entry)}, which is not an algebraic number "
            f"that invdim can read. {_WAY_OUT}"
        )
    return number


def _evaluate(node: ast.expr) -> sympy.Expr:
    match node:
        case ast.Constant(value) if type(value) is int:
            return sympy.Integer(value)
        case ast.Name(name) if name in _CONSTANTS:
            return getattr(sympy, name)
        case ast.Call(ast.Name(name), [argument], []) if name in _FUNCTIONS:
            return getattr(sympy, name)(_evaluate(argument))
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_evaluate(operand))
        case ast.BinOp(left, action, right) if type(action) in _OPERATORS:
            a, b = _evaluate(left), _evaluate(right)
            if not isinstance(action, ast.Pow) or (b.is_Rational and abs(b) <= _LARGEST_POWER):
                return _OPERATORS[type(action)](a, b)
    raise ValueError
