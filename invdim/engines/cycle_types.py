"""Molien's sum over the cycle types of the permutations of a fixed number of nodes.

JobCost: about two products of series for each partition of the size.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from math import exp, factorial, lcm, pi, prod, sqrt

from invdim.engines.ambient import ambient_bits
from invdim.engines.arithmetic import divide_exactly, divisors
from invdim.engines.jobs import (
    Counts,
    Job,
    JobCost,
    Method,
    Piece,
    Runner,
    bounded,
    product_seconds,
    series_bytes,
)
from invdim.engines.series import Denominator, coefficients, sum_of_reciprocals
from invdim.spaces.characters import Characters

_SHARED_FROM = 13
"""Below this size, dividing by its factorial is too weak a check for pieces from elsewhere."""


class _FixedNodes(dict[int, int]):
    """F_j of one cycle type, computed on demand."""

    def __init__(self, cycles: Sequence[tuple[int, int]]) -> None:
        self._cycles = cycles

    def __missing__(self, j: int) -> int:
        self[j] = fixed = sum(length * count for length, count in self._cycles if j % length == 0)
        return fixed


def _partitions(total: int, smallest: int) -> Iterator[list[tuple[int, int]]]:
    """Partitions into parts from `smallest` up, as pairs (part, multiplicity)."""
    if not total:
        yield []
    elif total >= smallest:
        yield [(total, 1)]
    for part in range(smallest, total // 2 + 1):
        for count in range(1, total // part + 1):
            for rest in _partitions(total - part * count, part + 1):
                yield [(part, count), *rest]


def shards(size: int) -> list[Piece]:
    """The possible numbers of 1-cycles and 2-cycles."""
    pairs = ((a, b) for a in range(size + 1) for b in range((size - a) // 2 + 1))
    return [(a, b) for a, b in pairs if size - a - 2 * b not in (1, 2)]


def denominators(
    characters: Characters, size: int, shard: Piece, max_degree: int | None = None
) -> Counter[Denominator]:
    """det(1 - t g), weighted by the output's character and summed over a shard's permutations."""
    found: Counter[Denominator] = Counter()
    short = [(length, count) for length, count in enumerate(shard, start=1) if count]
    for rest in _partitions(size - shard[0] - 2 * shard[1], 3):
        cycles = short + rest
        fixed = _FixedNodes(cycles)
        periods = divisors(lcm(*(length for length, _ in cycles)))
        if max_degree is not None:
            periods = tuple(period for period in periods if period <= max_degree)
        exponents: Counter[int] = Counter()
        for character, is_binary in ((characters.real, False), (characters.binary, True)):
            on_orbits: dict[int, int] = {}
            for period in periods if character else ():
                shorter = sum(n for divisor, n in on_orbits.items() if period % divisor == 0)
                if moved := character.at(fixed, period) - shorter:
                    on_orbits[period] = moved
                    exponents[period] += moved // period
                    if is_binary:  # 1 + x = (1 - x^2) / (1 - x)
                        exponents[2 * period] -= moved // period
        centraliser = prod(length**count * factorial(count) for length, count in cycles)
        denominator = tuple(sorted(pair for pair in exponents.items() if pair[1]))
        found[denominator] += factorial(size) // centraliser * characters.output.at(fixed)
    return found


def _shard_sums(
    characters: Characters, max_degree: int, size: int, batch: Sequence[Piece]
) -> list[list[int]]:
    sums = (
        sum_of_reciprocals(denominators(characters, size, shard, max_degree), max_degree + 1)
        for shard in batch
    )
    return [coefficients(series, max_degree + 1) for series in sums]


def _cost(characters: Characters, max_degree: int, size: int) -> tuple[float, float]:
    n = min(bounded(size), 1e4)
    partitions = 1 + exp(pi * sqrt(2 * n / 3)) / (7 * n + 20)
    length, bits = bounded(max_degree + 1), ambient_bits(characters, max_degree, size)
    n_terms = len(characters.real.terms) + len(characters.binary.terms)
    each = 1e-6 * (10 + min(n, length) * (1 + n_terms / 10)) + 0.6 * product_seconds(length, bits)
    seconds = partitions * each + 1e-6 * length * min(n * n, partitions)
    memory = (n * n / 4 + 20) * series_bytes(length, bits) + 6000 * partitions / (n + 1)
    return seconds, memory


def plan(characters: Characters, max_degree: int, sizes: Sequence[int]) -> Method:
    """One sum for each size."""
    costs = {size: _cost(characters, max_degree, size) for size in sizes}

    def compute(runner: Runner) -> Counts:
        found: Counts = {}
        for size, (seconds, _) in costs.items():
            name = f"cycle types; {characters}; degree {max_degree}; size {size}"
            work, pieces = partial(_shard_sums, characters, max_degree, size), shards(size)
            job = Job(name, work, pieces, max_degree + 1, JobCost(seconds / len(pieces)))
            chosen = runner if size >= _SHARED_FROM else Runner()
            found[size] = chosen.checked(job, partial(_average, factorial(size)))
        return found

    seconds, memories = zip(*costs.values(), strict=True)
    return Method("sum over cycle types", sum(seconds), max(memories), compute)


def _average(order: int, sums: list[list[int]]) -> list[int]:
    return [divide_exactly(sum(column), order) for column in zip(*sums, strict=True)]
