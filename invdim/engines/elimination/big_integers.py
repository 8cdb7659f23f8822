"""Elimination along the divisor lattice, on FLINT's sparse polynomials with big integers.

This is the method in its plainest form. It is the fastest at low degrees, and the reference that
the modular engine is tested and timed against. JobCost: superlinear in the monomials of the state.
"""

from itertools import groupby
from math import comb, factorial, lcm, perm, prod

from flint import fmpz_mpoly, fmpz_mpoly_ctx

from invdim.engines.arithmetic import divide_exactly
from invdim.engines.elimination.order import schedule
from invdim.spaces.characters import Characters


def eliminate(
    characters: Characters, max_degree: int, *, by_nodes: bool = False
) -> list[list[int]]:
    """One row of stable counts; or with `by_nodes`, a row for each exact number of nodes."""
    steps = schedule(characters, max_degree)
    ring = fmpz_mpoly_ctx.get(("u", *(f"F{step.m}" for step in steps)), "lex")
    u, *generators = ring.gens()
    fixed = {step.m: generator for step, generator in zip(steps, generators, strict=True)}
    zero, one = ring.constant(0), ring.constant(1)
    # Entry j is the coefficient of t^j times j! unit^(j + 1), which keeps it in the integers.
    unit = lcm(*(c.denominator for character in characters for _, c in character.terms))

    def monomial(indices: tuple[int, ...]) -> fmpz_mpoly:
        return prod((fixed[j] for j in indices), start=one)

    output = sum((int(c * unit) * monomial(m) for m, c in characters.output.terms), zero)
    state = [output] + [zero] * max_degree
    for m, terms, lower in steps:
        for power, group in groupby(terms, key=lambda term: term.power):
            if power:
                scaled = (
                    int(c * power * unit**power) * monomial(indices) for c, _, indices in group
                )
                _multiply_exponential(state, power, sum(scaled, zero))
        rest = sum((sign * fixed[j] for j, sign in lower), zero)
        state = _integrate(state, fixed[m], m, rest, u**m if by_nodes else one)

    n_rows = characters.stable_size(0) + characters.arity * max_degree + 1 if by_nodes else 1
    rows = [[0] * (max_degree + 1) for _ in range(n_rows)]
    for j, entry in enumerate(state):
        for exponents, value in entry.terms():
            rows[int(exponents[0])][j] = divide_exactly(int(value), factorial(j) * unit ** (j + 1))
    return rows


def _multiply_exponential(state: list[fmpz_mpoly], power: int, scaled: fmpz_mpoly) -> None:
    """Multiply by exp(t^power scaled / power), in place."""
    powers = [scaled**i for i in range((len(state) - 1) // power + 1)]
    for j in reversed(range(len(state))):
        for i in range(1, j // power + 1):
            if state[j - i * power]:
                ways = perm(j, i * power) // (power**i * factorial(i))
                state[j] = state[j] + state[j - i * power] * (powers[i] * ways)


def _integrate(
    state: list[fmpz_mpoly], variable: fmpz_mpoly, m: int, rest: fmpz_mpoly, marker: fmpz_mpoly
) -> list[fmpz_mpoly]:
    """Average over variable = rest + Y_m, where each m-cycle carries the marker."""
    means = [marker**0]

    def mean_power(n: int) -> fmpz_mpoly:
        while len(means) <= n:
            k = len(means) - 1
            cycles = sum((comb(k, i) * m ** (k - i) * means[i] for i in range(k)), means[k])
            means.append(rest * means[k] + marker * cycles)
        return means[n]

    result = []
    for entry in state:
        higher, total = divmod(entry, variable)
        n = 0
        while higher:
            n += 1
            higher, coefficient = divmod(higher, variable)
            total = total + coefficient * mean_power(n)
        result.append(total)
    return result
