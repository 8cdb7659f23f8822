"""Molien's sum for any finite group.

Generators that move different coordinates give independent factors. A symmetric or alternating
group has a known series; any other is walked by cosets.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import cache, lru_cache
from itertools import islice
from math import comb
from typing import Any, NamedTuple

import numpy as np
from flint import fmpz, fmpz_poly

from invdim.counting.ambient import choose_bits
from invdim.counting.arithmetic import divide_exactly
from invdim.counting.chains import Permutations, chain_of, random_elements
from invdim.counting.cosets import CosetWalk, cycle_lengths, orbit_labels
from invdim.counting.plans import Counts, Plan, Runner, bounded, product_seconds, series_bytes
from invdim.counting.series import Denominator, coefficients, sum_of_reciprocals
from invdim.spaces import GroupAction

_JORDAN_TRIES = 300


class SeriesFactor(NamedTuple):
    """A factor of the series: the sum of numerator / denominator over `terms`, over `divisor`."""

    terms: Callable[[], dict[Denominator, Any]]
    divisor: int
    seconds: float
    """To find the terms."""
    n_products: float
    """Of series, to add them up."""


def plan(space: GroupAction, max_degree: int) -> Plan:
    """Multiply the factors out."""
    length, parts = max_degree + 1, factors(space)
    bits = choose_bits(len(space.generators[0]), max_degree)

    def compute(_: Runner) -> Counts:
        series = fmpz_poly([1])
        for part in parts:
            total = sum_of_reciprocals(part.terms(), length)
            series = series.mul_low(divide_exactly(total, part.divisor), length)
        return {None: coefficients(series, length)}

    each = product_seconds(bounded(length), bits) + 1e-7 * bounded(length)
    seconds = sum(part.seconds + (part.n_products + 1) * each for part in parts)
    return Plan("sum over a group", seconds, 50 * series_bytes(bounded(length), bits), compute)


@lru_cache(maxsize=4)
def factors(space: GroupAction) -> list[SeriesFactor]:
    """The factors of a group's series. Their terms are found on first use."""
    if space._has_matrices():
        from invdim.counting.matrix_groups import MatrixGroup

        group = MatrixGroup(space.generators)
        return [_walked(group.permutations, group.traces, group.fraction, group.field_degree)]
    blocks = _independent_blocks(np.array(space.generators))
    n_fixed = len(space.generators[0]) - sum(block.shape[1] for block in blocks)
    return [
        SeriesFactor(lambda: {((1, n_fixed),): 1}, 1, 0, 1),
        *(_giant(block) or _walked(block.tolist(), _cycle_types, _fraction) for block in blocks),
    ]


def _independent_blocks(generators: Any) -> list[Any]:
    """Sets of generators that share no moved point, each on its own points."""
    identity = np.arange(generators.shape[1])
    moved = generators != identity
    firsts = moved.argmax(axis=1)
    labels = orbit_labels(np.where(moved, firsts[:, None], identity))
    blocks = []
    for label in np.unique(labels[moved.any(axis=0)]):
        points = np.flatnonzero(labels == label)
        own = generators[moved[:, points].any(axis=1)]
        blocks.append(np.searchsorted(points, own[:, points]))
    return blocks


def _giant(generators: Any) -> SeriesFactor | None:
    """Jordan: a transitive group with a cycle of prime length in (n/2, n - 2) holds all of A_n."""
    n = generators.shape[1]
    if n < 8 or orbit_labels(generators).any():
        return None
    longest = (int(cycle_lengths(g[None]).max()) for g in random_elements(generators))
    if not any(n / 2 < p < n - 2 and fmpz(p).is_prime() for p in islice(longest, _JORDAN_TRIES)):
        return None
    has_odd = ((n - np.count_nonzero(cycle_lengths(generators), axis=1)) % 2).any()
    denominator = tuple((degree, 1) for degree in range(1, n + 1))

    def terms() -> dict[Denominator, Any]:
        return {denominator: 1 if has_odd else 1 + fmpz_poly([1]).left_shift(comb(n, 2))}

    return SeriesFactor(terms, 1, 0, n)


def _walked(
    generators: Sequence[Sequence[int]],
    classify: Callable[[Permutations], Sequence[Hashable]],
    fraction: Callable[[Any], tuple[Any, Denominator]],
    multiple: int = 1,
) -> SeriesFactor:
    """`fraction` gives `multiple` times the share of one element, from its class."""
    chain = chain_of(generators)
    walk = CosetWalk(chain)

    @cache
    def terms() -> dict[Denominator, Any]:
        found: dict[Denominator, Any] = {}
        for key, count in walk.tally(classify).items():
            numerator, denominator = fraction(key)
            found[denominator] = found.get(denominator, 0) + count * numerator
        return found

    leaves, elements = walk.estimate()
    seconds = 2e-4 * leaves + elements * (3e-6 + 5e-8 * len(generators[0]))
    return SeriesFactor(terms, chain.order * multiple, seconds, 2 * elements**0.5)


def _cycle_types(elements: Permutations) -> list[bytes]:
    return [row.tobytes() for row in np.sort(cycle_lengths(elements).astype(np.int16))]


def _fraction(cycle_type: bytes) -> tuple[int, Denominator]:
    cycles = Counter(np.frombuffer(cycle_type, dtype=np.int16).tolist())
    return 1, tuple(pair for pair in cycles.items() if pair[0])
