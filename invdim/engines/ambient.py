"""The number of all monomials, invariant or not, and how long the counts are."""

from collections.abc import Mapping, Sequence
from math import comb, lgamma, log, log2

from invdim.engines.costs import Work, bounded, product_work
from invdim.engines.series import coefficients, sum_of_reciprocals
from invdim.spaces.characters import Characters, Size

Nodes = Sequence[int] | Mapping[int, int]


def count_monomials(real: int, binary: int, degree: int) -> int:
    """Monomials of one degree in real coordinates and in 0/1 coordinates, where x^2 = x."""
    if not real:
        return comb(binary, degree)
    return sum(
        comb(binary, i) * comb(real + degree - i - 1, degree - i)
        for i in range(min(binary, degree) + 1)
    )


def ambient_counts(characters: Characters, size: Nodes, degrees: range) -> list[int]:
    """The monomials of each degree, times the outputs."""
    real, binary = characters.real.coordinates(size), characters.binary.coordinates(size)
    if characters.weights <= {1}:  # a binomial reaches degrees that no series does
        counts = [count_monomials(real, binary, degree) for degree in degrees]
    else:
        factors = tuple(
            factor
            for character, is_binary, weight, _ in characters.parts
            for n in [character.coordinates(size)]
            for factor in [(weight, n), (2 * weight, -n * is_binary)]
        )
        series = sum_of_reciprocals({factors: 1}, degrees.stop)
        counts = coefficients(series, degrees.stop)[degrees.start :]
    return [characters.output.coordinates(size) * count for count in counts]


def ambient_cost(characters: Characters, size: Nodes, degrees: range) -> tuple[Work, float]:
    """The estimated work and bytes of `ambient_counts`."""
    bits, n = ambient_bits(characters, degrees[-1], size), bounded(degrees.stop - degrees.start)
    if not characters.weights <= {1}:
        n = bounded(degrees.stop)
        return product_work(n, bits) * len(characters.parts) * 2, n * (bits + 200)
    real, binary = characters.real.coordinates(size), characters.binary.coordinates(size)
    n_terms = bounded(min(binary, degrees[-1])) + 1 if real else 1
    return Work({"coefficient": 1, "bit of a binomial": bits**1.6}) * (n * n_terms), n * (bits + 60)


def ambient_bits(characters: Characters, max_degree: int, size: Nodes) -> float:
    """About the most bits of an ambient dimension up to a degree."""
    found, real, binary = [0.0], 0, 0
    for character, is_binary, weight, _ in sorted(characters.parts, key=lambda part: part.weight):
        n = character.coordinates(size)
        real, binary = (real, binary + n) if is_binary else (real + n, binary)
        free = choose_bits(real + binary, max_degree // weight)
        found.append(min(free, bounded(binary) + choose_bits(real, max_degree // weight)))
    return max(found) + log2(characters.output.coordinates(size) + 1)


def count_bits(characters: Characters, max_degree: int, size: Size) -> float:
    """About how many bits the counts have: most monomials are moved by every relabelling."""
    most = {kind: min(characters.most_nodes(kind, max_degree), 10**9) for kind in characters.kinds}
    most |= {kind: min(n, most.get(kind, 0)) for kind, n in enumerate(size) if n is not None}
    nodes = dict(most)

    def bits(kind: int, n: int) -> float:
        nodes[kind] = n
        relabellings = sum(lgamma(count + 1) for count in nodes.values()) / log(2)
        return ambient_bits(characters, max_degree, nodes) - relabellings

    found = ambient_bits(characters, max_degree, nodes)
    for kind in sorted(most) * min(len(most), 2):
        low, high = min(characters.arity(kind), most[kind]), most[kind]
        while high - low > low // 200:
            middle = (low + high) // 2
            rises = bits(kind, middle) < bits(kind, middle + 1 + middle // 400)
            low, high = (middle + 1, high) if rises else (low, middle)
        found = bits(kind, low)
    return max(found, 1)


def choose_bits(a: int, b: int) -> float:
    """The entropy bound on log2 C(a + b, a)."""
    small, large = min(a, b), max(a, b)
    if not small:
        return 0.0
    ratio = small / large
    spread = log2(1 + ratio) / ratio if ratio > 1e-9 else 1 / log(2)
    return bounded(small) * (log2(a + b) - log2(small) + spread)
