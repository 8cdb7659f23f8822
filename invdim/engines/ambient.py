"""The number of all monomials, invariant or not."""

from math import comb, lgamma, log, log2

from invdim.engines.jobs import bounded
from invdim.spaces.characters import Characters


def count_monomials(real: int, binary: int, degree: int) -> int:
    """Monomials of one degree in real coordinates and in 0/1 coordinates, where x^2 = x."""
    if not real:
        return comb(binary, degree)
    return sum(
        comb(binary, i) * comb(real + degree - i - 1, degree - i)
        for i in range(min(binary, degree) + 1)
    )


def ambient_bits(characters: Characters, max_degree: int, size: int) -> float:
    """An upper bound on the bits of the ambient dimension, up to a degree."""
    real, binary = characters.real.coordinates(size), characters.binary.coordinates(size)
    free = choose_bits(real + binary, max_degree)
    limited = min(free, bounded(binary) + choose_bits(real, max_degree))
    return limited + log2(characters.output.coordinates(size) + 1)


def orbit_bits(characters: Characters, max_degree: int, max_size: int) -> float:
    """About how many bits the counts have: most monomials are moved by every relabelling."""
    sizes = range(0, max_size + 1, max(1, max_size // 200))
    return max(ambient_bits(characters, max_degree, n) - lgamma(n + 1) / log(2) for n in sizes)


def choose_bits(a: int, b: int) -> float:
    """The entropy bound on log2 C(a + b, a)."""
    small, large = min(a, b), max(a, b)
    if not small:
        return 0.0
    ratio = small / large
    spread = log2(1 + ratio) / ratio if ratio > 1e-9 else 1 / log(2)
    return bounded(small) * (log2(a + b) - log2(small) + spread)


def ambient_cost(real: int, binary: int, degree: int) -> tuple[float, float]:
    """The estimated seconds and bytes of `count_monomials`."""
    bits = (
        choose_bits(real + binary, degree)
        if real
        else min(bounded(binary), choose_bits(binary, degree))
    )
    n_terms = bounded(min(binary, degree)) + 1 if real else 1
    seconds = n_terms * (1e-6 + 2e-11 * bits**1.6)
    return seconds, bits
