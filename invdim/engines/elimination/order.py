"""The order in which the elimination engines integrate the F's out.

For a large random permutation, F_m = sum of Y_j over the divisors j of m, with independent
Y_j = j Poisson(1/j). The series of counts is the expectation of a product of exponentials in the
F's. Once every multiple of m is gone, F_m = Y_m + (a signed sum of F_j, j | m), and nothing else
depends on Y_m. See docs/mathematics.md.
"""

from collections import defaultdict
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from invdim.engines.arithmetic import divisors, factorisation, moebius
from invdim.spaces.characters import ONE, Characters, Monomial


class Term(NamedTuple):
    """The factor exp(coefficient * t^power * monomial).

    Power 0 marks a term of the output's character. It stands with a marker e, where e^2 = 0, so
    that the coefficient of e in the end is the expectation weighted by that character.
    """

    coefficient: Fraction
    power: int
    monomial: Monomial


class Integration(NamedTuple):
    """Multiply the terms in, then integrate F_m = Y_m + sum(sign * F_j for j, sign in lower)."""

    m: int
    terms: tuple[Term, ...]
    lower: tuple[tuple[int, int], ...]


@lru_cache(maxsize=16)
def schedule(characters: Characters, max_degree: int) -> tuple[Integration, ...]:
    """The steps, in descending order of prime exponents, which keeps few variables alive."""
    exponent: dict[tuple[int, Monomial], Fraction] = defaultdict(Fraction)
    for m in range(1, max_degree + 1):
        parts = [(characters.real, m, 1), (characters.binary, m, 1), (characters.binary, 2 * m, -1)]
        for character, power, sign in parts:
            if power <= max_degree:
                for monomial, coefficient in character.terms:
                    exponent[power, tuple(j * m for j in monomial)] += sign * coefficient / m
    if characters.output != ONE:
        exponent.update(((0, monomial), c) for monomial, c in characters.output.terms)

    # Ranking the prime 2 above 3 saves a quarter of the monomials, unless a term ties F_m to F_2m.
    rank_of_two = 2 if any(len(set(monomial)) > 1 for power, monomial in exponent if power) else 4

    def rank(m: int) -> list[tuple[int, int]]:
        return sorted(
            ((rank_of_two if p == 2 else p, e) for p, e in factorisation(m)), reverse=True
        )

    due: dict[int, list[Term]] = defaultdict(list)
    for (power, monomial), coefficient in sorted(exponent.items(), reverse=True):
        if coefficient:
            due[max(monomial, key=rank)].append(Term(coefficient, power, monomial))
    mentioned = {j for terms in due.values() for term in terms for j in term.monomial}
    variables = {j for m in mentioned for j in divisors(m)}
    return tuple(
        Integration(m, tuple(due[m]), _lower(m)) for m in sorted(variables, key=rank, reverse=True)
    )


def _lower(m: int) -> tuple[tuple[int, int], ...]:
    signs = ((j, -moebius(m // j)) for j in reversed(divisors(m)[:-1]))
    return tuple((j, sign) for j, sign in signs if sign)
