"""Work as data: what an engine would cost, and the independent pieces that it falls into."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from invdim import progress

Counts = dict[int | None, list[int]]
"""The counts by degree at each size; None is the stable range."""

Piece = tuple[int, ...]


class Job(NamedTuple):
    """Independent pieces, each of which gives a list of integers."""

    name: str
    """Identifies the pieces' results, together with the piece itself."""
    compute: Callable[[Sequence[Piece]], list[list[int]]]
    """Computes a batch of pieces. It can be pickled."""
    pieces: Sequence[Piece]
    batch: int
    """The most pieces to compute in one call."""
    seconds: float


class Runner:
    """Runs jobs in this process. Subclasses add other processes and stored pieces."""

    def run(self, job: Job) -> list[list[int]]:
        """The result of each piece, in order."""
        results: list[list[int]] = []
        for batch in in_batches(job.pieces, job.batch):
            with progress.as_pieces("counting", len(results), len(batch), len(job.pieces)):
                results += job.compute(batch)
            progress.report("counting", len(results), len(job.pieces))
        return results

    def checked(self, job: Job, combine: Callable[[list[list[int]]], list[int]]) -> list[int]:
        """Run a job and combine its pieces, by a function that may raise `VerificationError`."""
        return combine(self.run(job))


def in_batches(pieces: Sequence[Piece], most: int, workers: int = 1) -> list[Sequence[Piece]]:
    """Batches of nearly equal size, as many as keep all the workers busy to the end."""
    rounds = -(-len(pieces) // (most * workers))
    count = min(len(pieces), rounds * workers)
    return [pieces[len(pieces) * i // count : len(pieces) * (i + 1) // count] for i in range(count)]


class Plan(NamedTuple):
    """An engine that is ready to answer, with its estimated cost on one core."""

    method: str
    seconds: float
    memory: float
    compute: Callable[[Runner], Counts]


def product_seconds(length: float, bits: float) -> float:
    """The estimated time for FLINT to multiply two series."""
    return 4e-6 + 2.5e-9 * math.pow(length * (bits + 30), 1.04)


def series_bytes(length: float, bits: float) -> float:
    """The estimated memory of a series."""
    return length * (bits / 8 + 60)


def bounded(number: int) -> float:
    """An integer of any length as a float that cost formulas can raise to small powers."""
    return float(min(number, 10**30))
