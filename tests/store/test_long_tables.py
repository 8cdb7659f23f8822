"""The ends of the longest tables, against the expansion in the nodes that a symmetry moves.

It shares nothing with the elimination: it is a sum over cycle types with few moved nodes.
"""

from collections import Counter
from fractions import Fraction
from itertools import combinations, product
from math import comb, factorial, gcd, lcm, prod
from operator import mul

import pytest
from flint import fmpz_poly
from sympy.utilities.iterables import partitions

from invdim import Graphs, dimension

MOVED, TERMS = 16, 60


def ordered_pairs(cycles):
    orbits = Counter()
    for a, b in product(cycles, repeat=2):
        orbits[lcm(a, b)] += gcd(a, b)
    return orbits


def unordered_pairs(cycles):
    orbits = Counter()
    for a, b in combinations(cycles, 2):
        orbits[lcm(a, b)] += gcd(a, b)
    for a in cycles:
        orbits[a] += (a - 1) // 2
        orbits[a // 2] += a % 2 == 0
    return orbits


def fixed_monomials(orbits, degree):
    series = fmpz_poly([1])
    for length, count in (+orbits).items():
        factor = [0] * (degree + 1)
        factor[::length] = [comb(count + i - 1, i) for i in range(degree // length + 1)]
        series = series.mul_low(fmpz_poly(factor), degree + 1)
    return series


def expansion(ordered, degree):
    """Over the patterns, the share of automorphisms that move at most MOVED nodes; times e."""
    still = [
        fixed_monomials(Counter({1: n * n if ordered else comb(n, 2)}), degree).coeffs()[::-1]
        for n in range(2, degree)
    ]
    total = Fraction()
    for moved in range(MOVED + 1):
        for parts in partitions(moved):
            if 1 in parts:
                continue
            cycles = list(Counter(parts).elements())
            per_node = fixed_monomials(Counter(cycles * (2 if ordered else 1)), TERMS)
            moving = fixed_monomials((ordered_pairs if ordered else unordered_pairs)(cycles), TERMS)
            moving = moving.mul_low(per_node**2, TERMS)
            summed = 0
            for n, fixed in enumerate(still, 2):
                summed = summed * n + int(sum(map(mul, moving.coeffs(), fixed)))
                moving = moving.mul_low(per_node, TERMS)
            centraliser = prod(a**m * factorial(m) for a, m in parts.items())
            # The first coefficients of exp(u)(1 - u) add up to one over a factorial.
            total += Fraction(summed, centraliser * factorial(MOVED - moved))
    return total / factorial(degree - 1)


@pytest.mark.parametrize(("ordered", "degree", "error"), [(True, 150, 3e-13), (False, 120, 1e-9)])
def test_the_last_entry_lies_just_above_the_expansion(ordered, degree, error):
    e = sum(Fraction(1, factorial(i)) for i in range(40))
    count = dimension(Graphs(directed=ordered, loops=ordered), degree)
    assert 0 < 1 - expansion(ordered, degree) / e / count < error
