"""The triangular matrices of the sweeps, modulo each prime."""

from collections.abc import Callable, Hashable, Sequence
from fractions import Fraction
from functools import cache, partial
from itertools import accumulate
from math import prod
from operator import mul

import numpy as np
from flint import fmpz, nmod_poly

from invdim.engines.elimination.matrix_products import Floats, Matrices, balanced
from invdim.engines.elimination.order import moments
from invdim.spaces.characters import Variable

Values = tuple[int, ...]
"""A factor for each lane, or none."""


class LineMatrices:
    """Each method gives the `Matrices` of one kind of sweep, and remembers them."""

    def __init__(self, primes: Sequence[int], longest: int) -> None:
        self._primes, self.moduli = primes, np.array(primes, dtype=float)[:, None]
        factorials = list(accumulate(range(1, longest), mul, initial=1))
        self._factorials = self._reduced(factorials)
        tails = list(accumulate(range(longest - 1, 0, -1), mul, initial=1))[::-1]
        inverses = self._by_lane([pow(factorials[-1], -1, p) for p in primes])
        self._inverse_factorials = balanced(self._reduced(tails) * inverses, self.moduli)
        self._lasting: dict[Hashable, Matrices] = {}
        self._passing: dict[Hashable, Matrices] = {}

    def forget(self) -> None:
        """Drop those that only one integration needs."""
        self._passing.clear()

    def exponential(self, coefficient: Fraction, values: Values) -> Matrices:
        """Takes i steps with the weight c^i / i!."""
        make = Matrices(lambda n: self._toeplitz(self._powers(coefficient, values, n)))
        return self._passing.setdefault(("exponential", coefficient, values), make)

    def shift(self, sign: int, values: Values) -> Matrices:
        """Takes i steps from position n with the weight c^i C(n, i)."""
        make = Matrices(lambda n: self._binomial(self._powers(sign, values, n)))
        return self._lasting.setdefault(("shift", sign, values), make)

    def ones(self) -> Matrices:
        """Adds up a line."""
        make = Matrices(lambda n: np.ones((len(self._primes), 1, n)))
        return self._lasting.setdefault("ones", make)

    def mean(self, variable: Variable) -> Matrices:
        """Takes i steps from position n with the weight C(n, i) E[Y^i]."""
        make = Matrices(lambda n: self._binomial(self._reduced(moments(variable, n))))
        return self._passing.setdefault(variable, make)

    def to_falling(self, m: int) -> Matrices:
        """From powers to the falling factorials of step m."""
        return self._passing.setdefault(
            "to", Matrices(partial(self._stirling, fmpz.stirling_s2, m))
        )

    def from_falling(self, m: int) -> Matrices:
        """And back."""
        return self._passing.setdefault(
            "from", Matrices(partial(self._stirling, fmpz.stirling_s1, m))
        )

    def lagrange(self, values: Values, n: int) -> Matrices:
        """From the last position, to the polynomial that is 1 at a lane's value and 0 at the others."""

        def make(_: int) -> Floats:
            columns = []
            for y, prime in zip(values, self._primes, strict=True):
                roots = (nmod_poly([-z, 1], prime) for z in range(n) if z != y)
                basis = prod(roots, start=nmod_poly([1], prime))
                columns.append([int(c) for c in (basis * basis(y) ** -1).coeffs()])
            return balanced(np.array(columns, dtype=float), self.moduli)[:, :, None] * np.eye(
                1, n, n - 1
            )

        return self._passing.setdefault("lagrange", Matrices(make))

    def _powers(self, coefficient: Fraction | int, values: Values, n: int) -> Floats:
        above, below = coefficient.as_integer_ratio()
        rows = []
        for p, y in zip(self._primes, values or [1] * len(self._primes), strict=True):
            base, row = above * y * pow(below, -1, p) % p, [1]
            for _ in range(n - 1):
                row.append(row[-1] * base % p)
            rows.append(row)
        return balanced(np.array(rows, dtype=float), self.moduli)

    def _toeplitz(self, sequence: Floats) -> Floats:
        """Takes i steps with the weight sequence[i] / i!."""
        n_lanes, n = sequence.shape
        weights = np.zeros((n_lanes, 2 * n))  # negative numbers of steps land in the zeros
        weights[:, :n] = balanced(sequence * self._inverse_factorials[:, :n], self.moduli)
        return weights.take(_steps(n), axis=1)

    def _binomial(self, sequence: Floats) -> Floats:
        n, moduli = sequence.shape[1], self.moduli[:, None]
        scaled = balanced(self._toeplitz(sequence) * self._factorials[:, None, :n], moduli)
        return balanced(scaled * self._inverse_factorials[:, :n, None], moduli)

    def _stirling(self, number: Callable[[int, int], fmpz], m: int, size: int) -> Floats:
        pairs = [(n, k) for k in range(size) for n in range(size)]
        entries = [int(number(n, k)) * m ** (n - k) if k <= n else 0 for n, k in pairs]
        return self._reduced(entries).reshape(-1, size, size)

    def _reduced(self, numbers: list[int]) -> Floats:
        rows = [[number % p for number in numbers] for p in self._primes]
        return balanced(np.array(rows, dtype=float), self.moduli)

    def _by_lane(self, numbers: list[int]) -> Floats:
        return np.array(numbers, dtype=float)[:, None]


@cache
def _steps(n: int) -> "np.ndarray":
    return np.arange(n) - np.arange(n)[:, None]
