"""Matrices over a number field, written as larger rational ones."""

import random
from functools import lru_cache
from itertools import product
from typing import NamedTuple, NoReturn

from flint import fmpq_mat, fmpq_poly

from invdim.errors import InvalidValueError, LimitError
from invdim.spaces.entries import Matrix, read_entries

MAX_ROWS = 512
"""Of the rational form of a matrix that is not rational itself."""
_PRODUCTS_TRIED = 20
_SQUARINGS = 4


class RationalForm(NamedTuple):
    """The field is Q[x] / modulus. Each entry becomes the block of multiplication by it."""

    modulus: fmpq_poly
    matrices: list[fmpq_mat]


@lru_cache(maxsize=16)
def rational_form(generators: tuple[Matrix, ...]) -> RationalForm:
    """The generators over the rationals."""
    entries = list(dict.fromkeys(x for matrix in generators for row in matrix for x in row))
    modulus, elements = read_entries(entries)
    e = modulus.degree()
    if e > 1 and e * len(generators[0]) > MAX_ROWS:
        raise LimitError(
            f"The matrices have {len(generators[0])} rows over a field of degree {e}; the limit "
            f"on the product is {MAX_ROWS}. Choose a basis with simpler entries."
        )
    columns = {
        entry: [element.left_shift(j) % modulus for j in range(e)]
        for entry, element in zip(entries, elements, strict=True)
    }
    matrices = [
        fmpq_mat([[c[i] for x in row for c in columns[x]] for row, i in product(matrix, range(e))])
        for matrix in generators
    ]
    return RationalForm(modulus, matrices)


def check_finite(generators: tuple[Matrix, ...]) -> None:
    """Refuse singular matrices, and a group in which a short search finds an infinite order."""
    matrices = rational_form(generators).matrices
    for number, matrix in enumerate(matrices, start=1):
        if matrix.rank() < matrix.nrows():
            raise InvalidValueError(
                f"Generator {number} is singular, so it belongs to no group. Check its entries."
            )
        _check_order(matrix, f"generator {number}")
    rng, word = random.Random(0), matrices[0]
    for _ in range(_PRODUCTS_TRIED if len(matrices) > 1 else 0):
        word = word * rng.choice(matrices)
        _check_order(word, "a product of its generators")


def _check_order(matrix: fmpq_mat, name: str) -> None:
    """The order is finite exactly if the minimal polynomial is a product of distinct cyclotomics."""
    power = matrix
    for _ in range(_SQUARINGS):  # a sum of roots of unity is small, which is quicker to see
        trace = sum(power[i, i] for i in range(power.nrows()))
        if trace.q != 1 or abs(trace) > power.nrows():
            _refuse_infinite(name)
        power = power * power
    _, factors = matrix.minpoly().numer().factor()
    if not all(count == 1 and factor.is_cyclotomic() for factor, count in factors):
        _refuse_infinite(name)


def _refuse_infinite(name: str) -> NoReturn:
    raise InvalidValueError(
        f"The group is infinite: no power of {name} is the identity. GroupAction takes finite "
        "groups; for all rotations, see PointClouds."
    )
