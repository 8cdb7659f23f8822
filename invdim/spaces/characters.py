"""Character polynomials: all that the counting engines know about a space.

F_j is the number of nodes that the j-th power of a permutation fixes. The number of coordinates
that the permutation fixes is a polynomial in the F_j, the same at every size.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from math import lcm, prod
from typing import NamedTuple

from invdim._support.digits import to_digits

Monomial = tuple[int, ...]
"""The indices of a product of F's, ascending: (1, 1, 2) is F_1^2 F_2."""


class Character:
    """An immutable polynomial in F_1, F_2, ... with rational coefficients."""

    __slots__ = ("_denominator", "_numerators", "terms")

    def __init__(self, terms: Iterable[tuple[Monomial, Fraction | int]] = ()) -> None:
        merged: dict[Monomial, Fraction] = defaultdict(Fraction)
        for monomial, coefficient in terms:
            merged[tuple(sorted(monomial))] += coefficient
        self.terms = tuple(sorted(term for term in merged.items() if term[1]))
        self._denominator = lcm(*(c.denominator for _, c in self.terms))
        self._numerators = [(m, int(c * self._denominator)) for m, c in self.terms]

    def __add__(self, other: "Character") -> "Character":
        return Character(self.terms + other.terms)

    def __mul__(self, other: "Character | Fraction | int") -> "Character":
        if isinstance(other, Character):
            return Character((m + n, a * b) for m, a in self.terms for n, b in other.terms)
        return Character((m, a * other) for m, a in self.terms)

    def __bool__(self) -> bool:
        return bool(self.terms)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Character) and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(self.terms)

    def __str__(self) -> str:
        """The canonical text. Stored tables are keyed by it, so it must never change."""
        return (
            " + ".join("*".join([_written(c), *(f"F{j}" for j in m)]) for m, c in self.terms) or "0"
        )

    @property
    def arity(self) -> int:
        """The most nodes that one coordinate touches."""
        return max((sum(monomial) for monomial, _ in self.terms), default=0)

    @property
    def constant(self) -> int:
        """The coordinates that belong to no node."""
        return self.coordinates(0)

    def at(self, fixed: Sequence[int] | Mapping[int, int], power: int = 1) -> int:
        """The coordinates fixed by a power of a permutation whose F_j is `fixed[j]`."""
        total = 0
        for monomial, value in self._numerators:
            for j in monomial:
                value *= fixed[j * power]
            total += value
        return total // self._denominator

    def coordinates(self, size: int) -> int:
        """The number of coordinates at a size: the value at the identity."""
        return sum(c * prod(size for _ in m) for m, c in self._numerators) // self._denominator


def _written(number: Fraction) -> str:
    return "/".join(map(to_digits, number.as_integer_ratio())).removesuffix("/1")


ZERO = Character()
ONE = Character([((), 1)])
NODES = Character([((1,), 1)])


@lru_cache(maxsize=256)
def tuples(order: int, *, ordered: bool, repeats: bool) -> Character:
    """The character of the tuples of `order` nodes."""
    if ordered:
        result = ONE
        for taken in range(order):
            result = result * (NODES if repeats else NODES + ONE * -taken)
        return result
    # Newton's identity for [x^n] exp(sum_j p_j x^j / j). Banning repeats subtracts x^2j F_j / j.
    found = [ONE]
    for n in range(1, order + 1):
        total = ZERO
        for j in range(1, n + 1):
            power_sum = Character([((j,), 1), ((j // 2,), 0 if repeats or j % 2 else -2)])
            total = total + power_sum * found[n - j]
        found.append(total * Fraction(1, n))
    return found[order]


class Characters(NamedTuple):
    """The characters of the real coordinates, of the 0/1 coordinates, and of the output."""

    real: Character
    binary: Character = ZERO
    output: Character = ONE

    def __str__(self) -> str:
        return f"real {self.real}; binary {self.binary}; output {self.output}"

    @property
    def arity(self) -> int:
        """The most nodes that one factor of a monomial touches."""
        return max(self.real.arity, self.binary.arity)

    def on_nodes(self) -> "Characters":
        """Without the coordinates that belong to no node."""
        real, binary = (part + ONE * -part.constant for part in (self.real, self.binary))
        return Characters(real, binary, self.output)

    def stable_size(self, degree: int) -> int:
        """The most nodes that a pattern of this degree has."""
        if degree and not self.arity:
            return 0
        return self.arity * degree + self.output.arity
