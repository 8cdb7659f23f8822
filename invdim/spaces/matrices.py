"""Matrices over a number field, written as larger rational ones."""

import random
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

import sympy
from flint import fmpq, fmpq_mat, fmpq_poly

from invdim.errors import InvalidValueError
from invdim.spaces.entries import read_entry
from invdim.spaces.generators import Matrix

_PRODUCTS_TRIED = 20


class RationalForm(NamedTuple):
    """The field is Q[x] / modulus. Each entry becomes the block of multiplication by it."""

    modulus: fmpq_poly
    matrices: list[fmpq_mat]


@lru_cache(maxsize=16)
def rational_form(generators: tuple[Matrix, ...]) -> RationalForm:
    """The generators over the rationals."""
    entries = list(dict.fromkeys(x for matrix in generators for row in matrix for x in row))
    modulus, elements = _in_one_field([read_entry(entry) for entry in entries])
    e = modulus.degree()
    columns = {
        entry: [element.left_shift(j) % modulus for j in range(e)]
        for entry, element in zip(entries, elements, strict=True)
    }
    matrices = [
        fmpq_mat([[c[i] for x in row for c in columns[x]] for row, i in product(matrix, range(e))])
        for matrix in generators
    ]
    return RationalForm(modulus, matrices)


def _in_one_field(numbers: list[sympy.Expr]) -> tuple[fmpq_poly, list[fmpq_poly]]:
    def polynomial(descending: list[Any]) -> fmpq_poly:
        return fmpq_poly([fmpq(int(c.numerator), int(c.denominator)) for c in reversed(descending)])

    field, elements = sympy.construct_domain(numbers, extension=True, field=True)
    if field.is_QQ:
        return polynomial([1, 0]), [polynomial([x]) for x in elements]
    if field.is_GaussianField:
        return polynomial([1, 0, 1]), [polynomial([z.y, z.x]) for z in elements]
    return polynomial(field.mod.to_list()), [polynomial(x.to_list()) for x in elements]


def check_finite(generators: tuple[Matrix, ...]) -> None:
    """Refuse singular matrices, and a group in which a short search finds an infinite order."""
    matrices = rational_form(generators).matrices
    for number, matrix in enumerate(matrices, start=1):
        if not matrix.det():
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
    _, factors = matrix.minpoly().numer().factor()
    if not all(count == 1 and factor.is_cyclotomic() for factor, count in factors):
        raise InvalidValueError(
            f"The group is infinite: no power of {name} is the identity. GroupAction takes finite "
            "groups; for all rotations, see PointClouds."
        )
