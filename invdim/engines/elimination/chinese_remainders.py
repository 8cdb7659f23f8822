"""Elimination modulo word-size primes, put together by the Chinese remainder theorem.

Each prime is an independent piece. There are two more than the counts need, and a result stands
only if these spare primes agree with it. A job can also be split by the value of F_1, which is far
more work in all, but in many more and smaller pieces.
"""

from collections.abc import Iterator
from functools import partial
from itertools import count, islice, product
from math import ceil, log2, prod
from typing import NamedTuple

from flint import fmpz

from invdim._support.limits import MAX_MEMORY
from invdim.engines.ambient import orbit_bits
from invdim.engines.elimination.state_size import longest_line, stages
from invdim.engines.jobs import LEAST_BATCH, Job, JobCost, Rows, Runner, Task
from invdim.errors import VerificationError
from invdim.spaces.characters import Characters

PIECE_MEMORY = 2e9
"""Bytes that a batch stays under, unless it would then hold fewer pieces than `LEAST_BATCH`."""
_SPARE_PRIMES = 2
_BASE_BYTES = 5e7
# For each monomial: bytes and seconds that a batch shares, and those of each piece in it.
_SHARED_BYTES, _LANE_BYTES = 100, 10
_SHARED_SECONDS, _LANE_SECONDS = 3e-8, 4.5e-9


class Split(NamedTuple):
    """One way to cut a job into pieces, and what it then costs."""

    n_primes: int
    n_values: int
    """The values of F_1 to try for each prime, or 0 to keep it a variable."""
    cost: JobCost
    memory: float

    @property
    def seconds(self) -> float:
        """On one core."""
        return self.cost.seconds(self.n_primes * (self.n_values or 1))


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


def splits(characters: Characters, max_degree: int, max_nodes: int | None) -> list[Split]:
    """The splits that fit the memory, by their work. See benchmarks/cost_model.py for the fit."""
    plan, stable_size = stages(characters, max_degree), characters.stable_size(max_degree)
    bits = orbit_bits(characters, max_degree, stable_size if max_nodes is None else max_nodes)
    peak, work = state_size(characters, max_degree, max_nodes)
    n_sweeps = sum(len(stage.step.terms) + len(stage.step.lower) for stage in plan)

    def split(n_values: int, shrink: float) -> Split:
        prime_bits = log2(_modulus_bound(characters, max_degree, n_values))
        n_primes = ceil((bits + 12) / prime_bits) + _SPARE_PRIMES
        easily, at_most = (
            ((memory - _BASE_BYTES) * shrink / peak - _SHARED_BYTES) / _LANE_BYTES
            for memory in (PIECE_MEMORY, MAX_MEMORY)
        )
        fitting = max(1, easily, min(LEAST_BATCH, at_most))
        batch = int(min(n_primes * (n_values or 1), 100, fitting))
        return Split(
            n_primes,
            n_values,
            JobCost(
                _LANE_SECONDS * work / shrink + 3e-5 * n_sweeps,
                batch,
                _SHARED_SECONDS * work / shrink + 4e-4 * n_sweeps,
            ),
            _BASE_BYTES + (_SHARED_BYTES + _LANE_BYTES * batch) * peak / shrink,
        )

    found = [split(0, 1)]
    if max_nodes is None and len(plan) > 1:
        # Before the last step, the state is a polynomial of at most this degree in F_1.
        degree = min(plan[-2].bounds.get(1, 0), stable_size)
        found.append(split(degree + 1, 1 + max_degree / 18))
    return [split for split in found if split.memory <= MAX_MEMORY] or found[-1:]


def eliminate(
    characters: Characters, max_degree: int, max_nodes: int | None, runner: Runner
) -> list[list[int]]:
    """One row of stable counts; or with `max_nodes`, a row for each exact number of nodes."""
    job_of = partial(_job, characters, max_degree, max_nodes)

    def attempt(split: Split) -> list[int]:
        job = job_of(split)
        return runner.checked(job, partial(_reconstruct, [piece[0] for piece in job.pieces]))

    chosen = min(
        splits(characters, max_degree, max_nodes), key=lambda s: runner.seconds_left(job_of(s))
    )
    try:
        counts = attempt(chosen)
    except VerificationError:  # the counts may just be longer than estimated
        counts = attempt(chosen._replace(n_primes=2 * chosen.n_primes))
    return [counts[i : i + max_degree + 1] for i in range(0, len(counts), max_degree + 1)]


def _job(characters: Characters, max_degree: int, max_nodes: int | None, split: Split) -> Job:
    n_primes, n_values, cost, _ = split
    primes = islice(_primes_below(_modulus_bound(characters, max_degree, n_values)), n_primes)
    return Job(
        f"elimination; {characters}; degree {max_degree}; nodes {max_nodes}; values {n_values}",
        partial(_residues, characters, max_degree, max_nodes, n_values),
        list(product(primes, range(n_values)) if n_values else product(primes)),
        ((max_nodes or 0) + 1) * (max_degree + 1),
        cost,
    )


def _residues(
    characters: Characters, max_degree: int, max_nodes: int | None, n_values: int, lanes: Task
) -> Rows:
    from invdim.engines.elimination.residues import residues  # NumPy is slow to import

    return residues(characters, max_degree, max_nodes, n_values, lanes)


def _modulus_bound(characters: Characters, max_degree: int, n_values: int = 0) -> int:
    """Below this, a line's sum of products is under 2^52, and a residue fits single precision."""
    return min(1 << 24, int((2**54 / (longest_line(characters, max_degree) + n_values)) ** 0.5))


def _primes_below(bound: int) -> Iterator[int]:
    return (n for n in count(bound - 1, -1) if fmpz(n).is_prime())


def _reconstruct(prime_of_row: list[int], rows: Rows) -> list[int]:
    """Rows of one prime add up."""
    primes = list(dict.fromkeys(prime_of_row))
    modulus, limit = prod(primes), prod(primes[:-_SPARE_PRIMES])
    units = {p: modulus // p * pow(modulus // p, -1, p) for p in primes}
    basis = [units[p] for p in prime_of_row]
    counts = [sum(map(int.__mul__, column, basis)) % modulus for column in zip(*rows, strict=True)]
    if max(counts) >= limit:
        raise VerificationError(
            "A count failed its check: the spare primes disagree with the others. No result is "
            "given. Check the machines that took part; if it happens again, please report it."
        )
    return counts
