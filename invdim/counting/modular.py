"""Elimination modulo word-size primes, put together by the Chinese remainder theorem.

Each prime is an independent piece. There are two more than the counts need, and a result stands
only if these spare primes agree with it. A job too large for one worker's memory is also split by
the value of F_1.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import partial
from itertools import accumulate, count, islice
from math import ceil, factorial, log2, prod
from typing import NamedTuple

from flint import fmpz

from invdim.counting.ambient import orbit_bits
from invdim.counting.plans import Job, Piece, Runner
from invdim.counting.stages import stages
from invdim.errors import VerificationError
from invdim.spaces.characters import Characters

PIECE_MEMORY = 2e9
"""Bytes that one batch aims to stay under."""
_BATCH_SECONDS = 120
"""Longer batches would lose too much when they are interrupted."""
_SPARE_PRIMES = 2


class Split(NamedTuple):
    """How a job falls into pieces, and what it then costs."""

    n_primes: int
    n_values: int
    """The values of F_1 to try for each prime, or 0 to keep it a variable."""
    batch: int
    seconds: float
    memory: float


def state_size(
    characters: Characters, max_degree: int, max_nodes: int | None
) -> tuple[float, float]:
    """The estimated monomials of the largest state, and of all sweeps together."""
    plan = stages(characters, max_degree)
    kinds = max(len(characters.real.terms), len(characters.binary.terms))
    crowding = max(j for c in characters[:2] for monomial, _ in c.terms for j in monomial)
    factor = (1.5 if characters.output.arity else 1) * (1 + (kinds > 1) / 4)
    if max_nodes is not None:
        factor *= min(0.22 * characters.arity * max_degree, 0.6 * max_nodes) + 1
    peak = max((stage.monomials for stage in plan), default=1.0)
    work = sum(stage.work for stage in plan)
    return 0.9 * factor * crowding**1.3 * peak, 0.5 * factor * crowding**0.6 * work


def split(characters: Characters, max_degree: int, max_nodes: int | None) -> Split:
    """Choose the pieces. The constants are fitted by benchmarks/cost_model.py."""
    stable_size = characters.stable_size(max_degree)
    bits = orbit_bits(characters, max_degree, stable_size if max_nodes is None else max_nodes)
    n_primes = ceil((bits + 12) / log2(_modulus_bound(characters, max_degree))) + _SPARE_PRIMES
    peak, work = state_size(characters, max_degree, max_nodes)
    n_values = 0
    if max_nodes is None and (100 + 4 * 10) * peak > PIECE_MEMORY:
        n_values = stable_size + 1
        peak, work = (amount / (1 + max_degree / 25) for amount in (peak, work))
    n_pieces = n_primes * (n_values or 1)
    sorting = 3e-8 * work + 8e-4 * len(stages(characters, max_degree))
    per_lane = 4.5e-9 * work
    by_memory = (PIECE_MEMORY / peak - 100) / 10
    batch = int(min(n_pieces, max(1, by_memory), max(8, _BATCH_SECONDS / (per_lane + 1e-9))))
    seconds = ceil(n_pieces / batch) * sorting + n_pieces * per_lane
    return Split(n_primes, n_values, batch, seconds, 5e7 + (100 + 10 * batch) * peak)


def eliminate(
    characters: Characters, max_degree: int, max_nodes: int | None, runner: Runner
) -> list[list[int]]:
    """One row of stable counts; or with `max_nodes`, a row for each exact number of nodes."""
    n_primes, n_values, batch, seconds, _ = split(characters, max_degree, max_nodes)
    name = f"elimination; {characters}; degree {max_degree}; nodes {max_nodes}"
    compute = partial(_residues, characters, max_degree, max_nodes)

    def attempt(n_primes: int) -> list[int]:
        primes = list(islice(_primes_below(_modulus_bound(characters, max_degree)), n_primes))
        pieces: list[Piece] = [(p, y) for p in primes for y in range(n_values)] or [
            (p,) for p in primes
        ]
        job = Job(name, compute, pieces, batch, seconds)
        return runner.checked(job, partial(_reconstruct, primes, n_values))

    try:
        counts = attempt(n_primes)
    except VerificationError:  # the counts may just be longer than estimated
        counts = attempt(2 * n_primes)
    return [counts[i : i + max_degree + 1] for i in range(0, len(counts), max_degree + 1)]


def _residues(
    characters: Characters, max_degree: int, max_nodes: int | None, lanes: Sequence[Piece]
) -> list[list[int]]:
    from invdim.counting.sweeps import residues  # NumPy is slow to import

    return residues(characters, max_degree, max_nodes, lanes)


def _modulus_bound(characters: Characters, max_degree: int) -> int:
    """Below this, a line's sum of products is under 2^52, and a residue fits single precision."""
    bounds = (max(stage.bounds.values()) for stage in stages(characters, max_degree))
    longest_line = max(max_degree, *bounds, 1) + 1
    return min(1 << 24, int((2**54 / longest_line) ** 0.5))


def _primes_below(bound: int) -> Iterator[int]:
    return (n for n in count(bound - 1, -1) if fmpz(n).is_prime())


def _reconstruct(primes: list[int], n_values: int, rows: list[list[int]]) -> list[int]:
    if n_values:
        rows = [
            _average_over_fixed_nodes(rows[i * n_values : (i + 1) * n_values], p)
            for i, p in enumerate(primes)
        ]
    modulus, limit = prod(primes), prod(primes[:-_SPARE_PRIMES])
    basis = [modulus // p * pow(modulus // p, -1, p) for p in primes]
    counts = [sum(map(int.__mul__, column, basis)) % modulus for column in zip(*rows, strict=True)]
    if max(counts) >= limit:
        raise VerificationError(
            "A count failed its check: the spare primes disagree with the others. No result is "
            "given. Check the machines that took part; if it happens again, please report it."
        )
    return counts


def _average_over_fixed_nodes(rows: list[list[int]], prime: int) -> list[int]:
    """A polynomial of degree at most d has the same mean under Poisson(1) as under S_d."""
    d = len(rows) - 1
    derangements = list(accumulate(Fraction((-1) ** i, factorial(i)) for i in range(d + 1)))
    chances = (derangements[d - y] / factorial(y) for y in range(d + 1))
    weights = [c.numerator * pow(c.denominator, -1, prime) % prime for c in chances]
    return [sum(map(int.__mul__, column, weights)) % prime for column in zip(*rows, strict=True)]
