"""Counts for sets of points.

Stable: the Euler product over the monomials of one point, in quasi-linear time. At size d:
Newton's recurrence d H_d = sum of H_(d-m) / (1 - t^m)^r, which is d^2 / 2 products of series.
"""

from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from math import exp, expm1, lcm, log, log2

from flint import fmpz_poly

from invdim._support import progress
from invdim.engines.arithmetic import divide_exactly, divisors
from invdim.engines.jobs import Counts, Method, Runner, bounded, product_seconds, series_bytes
from invdim.engines.series import coefficients, euler_product, sum_of_reciprocals
from invdim.spaces.characters import NODES, Character, Characters


def multisets(
    point: fmpz_poly, length: int, sizes: Sequence[int] | None, output: Character
) -> Counts:
    """The series of the multisets of monomials from the series `point`, beside one output."""
    marked = marked_points(point, length, output)
    if sizes is None:
        exponents = dict(enumerate(coefficients(point, length)[1:], start=1))
        rest = fmpz_poly(euler_product(exponents, length))
        return {None: coefficients(rest.mul_low(sum(marked, fmpz_poly()), length), length)}
    powers, found = symmetric_powers(point, max(sizes), length), Counts()
    for size in sizes:
        pairs = zip(marked, powers[size::-1], strict=False)
        total = sum((a.mul_low(b, length) for a, b in pairs), fmpz_poly())
        found[size] = coefficients(total, length)
    return found


def marked_points(point: fmpz_poly, length: int, output: Character) -> list[fmpz_poly]:
    """For each v, the series of an output on exactly v points, with a monomial on each."""
    # Each F_i picks a node on a cycle whose length divides i: on a marked cycle, or on a new one.
    weights: dict[tuple[int, ...], Fraction] = defaultdict(Fraction)
    for monomial, coefficient in output.terms:
        partial: dict[tuple[int, ...], Fraction] = {(): coefficient}
        for i in monomial:
            before, partial = partial, defaultdict(Fraction)
            for cycles, weight in before.items():
                partial[cycles] += weight * sum(j for j in cycles if i % j == 0)
                for j in divisors(i):
                    partial[tuple(sorted((*cycles, j)))] += weight
        for cycles, weight in partial.items():
            weights[cycles] += weight
    unit = lcm(*(weight.denominator for weight in weights.values()))
    found = [fmpz_poly()] * (output.arity + 1)
    for cycles, weight in weights.items():
        term = fmpz_poly([int(weight * unit)])
        for j in cycles:
            term = term.mul_low(_power_sum(point, j, length), length)
        found[sum(cycles)] = found[sum(cycles)] + term
    return [divide_exactly(series, unit) for series in found]


def point_series(characters: Characters, length: int) -> fmpz_poly:
    """The monomials in the coordinates of one point."""
    real, binary = characters.real.coordinates(1), characters.binary.coordinates(1)
    return sum_of_reciprocals({((1, real + binary), (2, -binary)): 1}, length)


def symmetric_powers(point: fmpz_poly, max_size: int, length: int) -> list[fmpz_poly]:
    """The series of the multisets of 0, 1, ..., `max_size` monomials from the series `point`."""
    power_sums = [_power_sum(point, m, length) for m in range(1, max_size + 1)]
    found = [fmpz_poly([1])]
    for size in range(1, max_size + 1):
        products = (h.mul_low(p, length) for h, p in zip(reversed(found), power_sums, strict=False))
        found.append(divide_exactly(sum(products, fmpz_poly()), size))
        progress.report("Counting", (size / max_size) ** 2, 1)
    return found


def _power_sum(point: fmpz_poly, m: int, length: int) -> fmpz_poly:
    """point(t^m): one monomial, on each node of a cycle of length m."""
    return point.truncate(-(-length // m)).inflate(m)


def count_bits(dim: int, max_degree: int, size: int | None = None) -> float:
    """About how many bits the largest count has, from the bound N(k) <= G(e^-s) e^(s k)."""
    r, k = bounded(dim), bounded(max_degree)
    log_bounds = [k * log(dim * (max_degree + 1) + 1)]
    for s in (1.3**i for i in range(-200, 10)):
        log_point = -r * log(-expm1(-s))
        if log_point < 600:
            log_bounds.append(1.3 * (exp(log_point) - 1) + s * k)
    bits = min(log_bounds) / log(2)
    return bits if size is None else min(bits, r * bounded(size) * log2(k + 1))


def multiset_cost(
    length: int, bits: float, sizes: Sequence[int] | None, output: Character
) -> tuple[float, float]:
    """The estimated seconds and bytes of `multisets`."""
    n, size = bounded(length), bounded(max(sizes or [0]))
    products = 0.45 * log2(n + 1) if sizes is None else size * (size + 1) / 2
    products += len(output.terms) * output.arity + output.arity * len(sizes or ())
    seconds = products * product_seconds(n, bits) + 4e-6 * n * len(sizes or [None])
    return seconds + 6e-6 * len(output.terms) ** 2, (size + 16) * series_bytes(n, bits)


def plan(characters: Characters, max_degree: int, sizes: Sequence[int] | None) -> Method:
    """For characters whose coordinates each belong to one node."""
    length, dim = max_degree + 1, (characters.real + characters.binary).coordinates(1)
    bits = count_bits(dim, max_degree, max(sizes) if sizes else None)
    bits += characters.output.arity * log2(max_degree + 2)
    if sizes and characters == Characters(NODES):
        seconds, memory = multiset_cost(length, bits, None, characters.output)
        return Method(
            "elementary symmetric polynomials",
            len(sizes) * seconds,
            (1 + len(sizes) / 16) * memory,
            lambda _: {d: euler_product(dict.fromkeys(range(1, d + 1), 1), length) for d in sizes},
        )

    def compute(_: Runner) -> Counts:
        return multisets(point_series(characters, length), length, sizes, characters.output)

    method = "recurrence over sizes" if sizes else "Euler product"
    return Method(method, *multiset_cost(length, bits, sizes, characters.output), compute)
