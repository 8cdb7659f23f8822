"""Work as data: what an engine would cost, and the independent pieces that it falls into."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from invdim._support import progress

Counts = dict[int | None, list[int]]
"""The counts by degree at each size; None is the stable range."""

Piece = tuple[int, ...]
Task = Sequence[Piece]
Rows = list[list[int]]

LEAST_BATCH = 8
"""A smaller batch mostly repeats the work that its pieces share."""


class JobCost(NamedTuple):
    """What the pieces of a job take, alone and in batches."""

    piece_seconds: float
    batch: int = 1
    """The most pieces that fit the memory of one call."""
    shared_seconds: float = 0

    def seconds(self, n_pieces: int) -> float:
        """The estimated time of so many pieces on one core."""
        return -(-n_pieces // self.batch) * self.shared_seconds + n_pieces * self.piece_seconds


class Job(NamedTuple):
    """Independent pieces, each of which gives a list of integers."""

    name: str
    """Identifies a stored piece, together with the piece itself. A new meaning needs a new name."""
    compute: Callable[[Task], Rows]
    """It can be pickled."""
    pieces: Sequence[Piece]
    length: int
    """Of each list."""
    cost: JobCost


class Runner:
    """Runs jobs in this process. A subclass adds other processes and stored pieces."""

    has_workers = False

    def seconds_left(self, job: Job) -> float:
        """The estimated time until the job is done."""
        return job.cost.seconds(len(job.pieces))

    def run(self, job: Job) -> Rows:
        """The result of each piece, in order."""
        batches = in_batches(job.pieces, job.cost.batch)
        return [row for _, rows in self.in_this_process(job, batches, 0) for row in rows]

    def checked(self, job: Job, combine: Callable[[Rows], list[int]]) -> list[int]:
        """Run a job and combine its pieces, by a function that may raise `VerificationError`."""
        return combine(self.run(job))

    @staticmethod
    def in_this_process(job: Job, batches: list[Task], done: int) -> Iterator[tuple[Task, Rows]]:
        """Compute one batch after another, when `done` pieces are finished already."""
        for batch in batches:
            with progress.as_pieces("Counting", done, len(batch), len(job.pieces)):
                rows = job.compute(batch)
            yield batch, rows
            done += len(batch)
            progress.report("Counting", done, len(job.pieces))


def in_batches(pieces: Sequence[Piece], most: int, workers: int = 1) -> list[Task]:
    """Batches of nearly equal size, as many as keep all the workers busy to the end."""
    rounds = -(-len(pieces) // (most * workers))
    count = min(len(pieces), rounds * workers)
    return [pieces[len(pieces) * i // count : len(pieces) * (i + 1) // count] for i in range(count)]


class Method(NamedTuple):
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
