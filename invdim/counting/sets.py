"""Counts for sets of points.

Stable: the Euler product over the monomials of one point, in quasi-linear time. At size d:
Newton's recurrence d H_d = sum of H_(d-m) / (1 - t^m)^r, which is d^2 / 2 products of series.
"""

from collections.abc import Sequence
from math import exp, expm1, log, log2

from flint import fmpz_poly

from invdim import progress
from invdim.counting.arithmetic import divide_exactly
from invdim.counting.plans import Counts, Plan, bounded, product_seconds, series_bytes
from invdim.counting.series import coefficients, euler_product, geometric_power


def stable_counts(dim: int, max_degree: int) -> list[int]:
    """N_dim(k) for k up to `max_degree`."""
    monomials = coefficients(geometric_power(1, dim, max_degree + 1), max_degree + 1)
    return euler_product(dict(enumerate(monomials[1:], start=1)), max_degree + 1)


def symmetric_powers(point: fmpz_poly, max_size: int, length: int) -> list[fmpz_poly]:
    """The series of the multisets of 0, 1, ..., `max_size` monomials from the series `point`."""
    power_sums = [point.truncate(-(-length // m)).inflate(m) for m in range(1, max_size + 1)]
    found = [fmpz_poly([1])]
    for size in range(1, max_size + 1):
        products = (h.mul_low(p, length) for h, p in zip(reversed(found), power_sums, strict=False))
        found.append(divide_exactly(sum(products, fmpz_poly()), size))
        progress.report("counting", (size / max_size) ** 2, 1)
    return found


def counts_at_sizes(dim: int, max_degree: int, sizes: Sequence[int]) -> Counts:
    """The counts for sets of exactly these sizes."""
    length = max_degree + 1
    if dim == 1:  # the elementary symmetric polynomials are free generators
        return {d: euler_product(dict.fromkeys(range(1, d + 1), 1), length) for d in sizes}
    found = symmetric_powers(geometric_power(1, dim, length), max(sizes), length)
    return {size: coefficients(found[size], length) for size in sizes}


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


def plan_stable(dim: int, max_degree: int) -> Plan:
    """The Euler product."""
    length, bits = bounded(max_degree + 1), count_bits(dim, max_degree)
    seconds = 0.45 * log2(length + 1) * product_seconds(length, bits) + 4e-6 * length
    memory = 16 * series_bytes(length, bits)
    return Plan("Euler product", seconds, memory, lambda _: {None: stable_counts(dim, max_degree)})


def plan_sizes(dim: int, max_degree: int, sizes: Sequence[int]) -> Plan:
    """The recurrence over sizes."""
    length, size = bounded(max_degree + 1), bounded(max(sizes))
    bits = count_bits(dim, max_degree, max(sizes))
    products = len(sizes) * log2(length + 1) / 2 if dim == 1 else size * (size + 1) / 2
    return Plan(
        "recurrence over sizes",
        products * product_seconds(length, bits) + 4e-6 * length * len(sizes),
        ((len(sizes) if dim == 1 else size) + 16) * series_bytes(length, bits),
        lambda _: counts_at_sizes(dim, max_degree, sizes),
    )
