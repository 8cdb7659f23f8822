"""Matrices over a number field, written as larger rational ones."""

import random
from functools import lru_cache
from itertools import product
from math import lcm
from typing import NamedTuple

from flint import fmpq_mat, fmpq_poly, fmpz, nmod_mat, nmod_poly

from invdim.errors import InvalidValueError, LimitError
from invdim.spaces.entries import Matrix, read_entries
from invdim.spaces.fields import bits_of, refuse

MAX_ROWS = 512
"""Of the rational form of a matrix that is not rational itself."""
_PRODUCTS_TRIED = 20
_PRIME = 2**62 - 57
_SEARCH_WORK = 2 * 10**8
"""Large matrices get fewer products; the walk would find what the search misses."""
_LONG_WORK = 10**10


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
    bits = max(map(bits_of, elements))
    if bits > 64 and (e * len(generators[0])) ** 3 * bits**1.5 > _LONG_WORK:
        refuse("numbers that are too long for matrices of this size over this field")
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
    """Refuse singular matrices, and a group in which a short search finds an infinite order.

    The search runs modulo a prime, where numbers do not grow. A finite group always passes it.
    """
    fractions = [matrix.numer_denom() for matrix in rational_form(generators).matrices]
    prime = _PRIME
    while not fmpz(prime).is_prime() or any(divisor % prime == 0 for _, divisor in fractions):
        prime -= 2
    matrices = [nmod_mat(whole, prime) * pow(int(d), -1, prime) for whole, d in fractions]
    for number, matrix in enumerate(matrices, start=1):
        if not matrix.det():
            raise InvalidValueError(
                f"Generator {number} is singular, so it belongs to no group. Check its entries."
            )
        _check_order(matrix, f"generator {number}")
    rng, word = random.Random(0), matrices[0]
    tries = min(_PRODUCTS_TRIED, 2 + _SEARCH_WORK // word.nrows() ** 3)
    for _ in range(tries if len(matrices) > 1 else 0):
        word = word * rng.choice(matrices)
        _check_order(word, "a product of its generators")


def _check_order(matrix: nmod_mat, name: str) -> None:
    """The order is finite if the eigenvalues are roots of unity, and there is no Jordan block."""
    n, prime, rng = matrix.nrows(), matrix.modulus(), random.Random(0)
    characteristic = matrix.charpoly()  # FLINT's minimal polynomial can take far longer
    distinct = characteristic // characteristic.gcd(characteristic.derivative())
    start = nmod_mat(n, 1, [rng.randrange(prime) for _ in range(n)], prime)
    image = start * 0
    for coefficient in reversed(distinct.coeffs()):
        image = matrix * image + start * coefficient
    multiple = lcm(*range(1, 2 * n + 1))  # a prime power in the order is at most 2n
    remainder = (nmod_poly([0, 1], prime).pow_mod(multiple, distinct) - 1) % distinct
    if remainder or any(image.entries()):
        raise InvalidValueError(
            f"The group is infinite: no power of {name} is the identity. GroupAction takes finite "
            "groups; for all rotations, see PointClouds."
        )
