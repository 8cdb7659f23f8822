"""Work as data: the independent pieces of a job, and the tasks in which they are run."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from invdim._support import progress
from invdim.engines.costs import Work

Piece = tuple[int, ...]
Task = Sequence[Piece]
Rows = list[list[int]]
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
"""`map`, or one that runs on several threads."""

LEAST_TASK = 8
"""A smaller task mostly repeats the work that its pieces share."""


class JobCost(NamedTuple):
    """What the pieces of a job take, alone and together in a task."""

    piece: Work
    most: int = 1
    """Pieces that fit the memory of one task."""
    shared: Work = Work()

    def work(self, n_pieces: int) -> Work:
        """That of so many pieces."""
        return self.shared * -(-n_pieces // self.most) + self.piece * n_pieces

    def seconds(self, n_pieces: int) -> float:
        """Their time on one core."""
        return self.work(n_pieces).seconds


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
    on_threads: Callable[[Mapper, Task], Rows] | None = None
    """`compute`, for a job whose single tasks can use several cores."""
    suspects: Callable[[Rows], Iterable[Piece]] = lambda _: ()
    """Names the wrong pieces after a failed check, if it can tell."""


class Runner:
    """Runs jobs in this process. A subclass adds other processes and stored pieces."""

    has_workers = False

    def seconds_left(self, job: Job) -> float:
        """The estimated time until the job is done."""
        return job.cost.seconds(len(job.pieces))

    def run(self, job: Job) -> Rows:
        """The result of each piece, in order."""
        tasks = in_tasks(job.pieces, job.cost.most)
        return [row for _, rows in self.in_this_process(job, tasks, 0) for row in rows]

    def checked(self, job: Job, combine: Callable[[Rows], list[int]]) -> list[int]:
        """Run a job and combine its pieces, by a function that may raise `VerificationError`."""
        return combine(self.run(job))

    @staticmethod
    def in_this_process(job: Job, tasks: list[Task], done: int) -> Iterator[tuple[Task, Rows]]:
        """Compute one task after another, when `done` pieces are finished already."""
        for task in tasks:
            with progress.as_pieces("Counting", done, len(task), len(job.pieces)):
                rows = job.compute(task)
            yield task, rows
            done += len(task)
            progress.report("Counting", done, len(job.pieces))


def in_tasks(pieces: Sequence[Piece], most: int, workers: int = 1) -> list[Task]:
    """Tasks of nearly equal size, as many as keep all the workers busy to the end."""
    rounds = -(-len(pieces) // (most * workers))
    count = min(len(pieces), rounds * workers)
    return [pieces[len(pieces) * i // count : len(pieces) * (i + 1) // count] for i in range(count)]
