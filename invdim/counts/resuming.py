"""Runs the pieces of a count on an executor, and keeps the finished ones in the cache."""

import time
from collections.abc import Callable, Container, Iterator
from concurrent.futures import Executor
from functools import cached_property

from invdim._support import progress
from invdim.engines.jobs import LEAST_TASK, Job, Piece, Rows, Runner, Task, in_tasks
from invdim.errors import VerificationError, WorkerError, warn
from invdim.executors import as_finished, worker_count
from invdim.store import cache

_WORTH_KEEPING = 1.0
"""The estimated seconds of a job."""
_TASK_SECONDS = 3.0
"""A longer task loses more when it is interrupted."""
_WINDOW = 10_000


class ResumableRunner(Runner):
    """A runner with workers, a memory, or both."""

    def __init__(self, executor: Executor | None, keep: bool) -> None:
        self._executor, self._keep = executor, keep
        self.has_workers = executor is not None
        self._kept: set[str] = set()
        self._resumed = False

    def seconds_left(self, job: Job) -> float:
        """The estimated time until the job is done."""
        tasks = self._tasks(job, self._stored(job))
        rounds = -(-len(tasks) // self._workers)
        return rounds * job.cost.seconds(max(map(len, tasks), default=0))

    def run(self, job: Job) -> Rows:
        """The result of each piece, in order."""
        found = self._stored(job)
        self._resumed = bool(found)
        for task, rows in self._computed(job, self._tasks(job, found), len(found)):
            if [len(row) for row in rows] != [job.length] * len(task):
                raise WorkerError("A piece has the wrong length, and is not used.")
            for piece, row in zip(task, rows, strict=True):
                found[piece] = row
                if self._keeps(job):
                    self._keep = cache.write(_key(job, piece), row, "unfinished work", "piece")
                    self._kept.add(_key(job, piece))
        return [found[piece] for piece in job.pieces]

    def checked(self, job: Job, combine: Callable[[Rows], list[int]]) -> list[int]:
        """No check tells which piece is wrong, so a failed one drops all of the job's."""
        rows = self.run(job)
        try:
            return combine(rows)
        except VerificationError:
            self._remove([_key(job, piece) for piece in job.pieces])
            if not self._resumed:
                raise
        message = "The pieces in the cache failed their check, so they are computed afresh."
        warn(message)
        self._keep = self._keep and not self._stored(job)  # they may be impossible to delete
        return self.checked(job, combine)

    @property
    def has_pieces(self) -> bool:
        """Whether the cache holds pieces of this work."""
        return bool(self._kept)

    def forget_pieces(self) -> None:
        """Call once the finished table is stored."""
        self._remove(list(self._kept))

    def _remove(self, keys: list[str]) -> None:
        for key in self._kept.intersection(keys):
            cache.remove(key, "piece")

    def _keeps(self, job: Job) -> bool:
        return self._keep and job.cost.seconds(len(job.pieces)) >= _WORTH_KEEPING

    def _stored(self, job: Job) -> dict[Piece, list[int]]:
        if not self._keeps(job):
            return {}
        rows = {piece: cache.read(_key(job, piece), "piece") for piece in job.pieces}
        found = {piece: row for piece, row in rows.items() if len(row) == job.length}
        self._kept.update(_key(job, piece) for piece in found)
        return found

    @cached_property
    def _workers(self) -> int:
        """Asked once, since for a cluster that is a call to its scheduler."""
        return 1 if self._executor is None else worker_count(self._executor)

    def _tasks(self, job: Job, done: Container[Piece]) -> list[Task]:
        most = job.cost.most
        if self._keeps(job):
            most = min(most, max(LEAST_TASK, int(_TASK_SECONDS / job.cost.piece.seconds)))
        return in_tasks([piece for piece in job.pieces if piece not in done], most, self._workers)

    def _computed(self, job: Job, tasks: list[Task], done: int) -> Iterator[tuple[Task, Rows]]:
        if self._executor is None:
            yield from self.in_this_process(job, tasks, done)
            return
        # Workers are silent until they finish, so the model tells how far the running ones are.
        workers, since = self._workers, time.monotonic()
        size = max(map(len, tasks), default=0)

        def report() -> None:
            elapsed = (time.monotonic() - since) / job.cost.seconds(size)
            running = (
                min(workers * size, len(job.pieces) - done) * elapsed / (1 + elapsed**2) ** 0.5
            )
            progress.report("Counting", done, len(job.pieces), running)

        for n, (task, rows) in enumerate(
            as_finished(self._executor, job.compute, tasks, _WINDOW, report), start=1
        ):
            yield task, rows
            done += len(task)
            since = time.monotonic() if n % workers == 0 else since


def _key(job: Job, piece: Piece) -> str:
    return f"{job.name}; piece {' '.join(map(str, piece))}"
