"""Runs the pieces of a count on an executor, and keeps the finished ones in the cache."""

import time
from collections.abc import Callable, Container, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property, partial

from invdim._support import progress
from invdim.engines.jobs import LEAST_TASK, Job, Piece, Rows, Runner, Task, in_tasks
from invdim.errors import VerificationError, WorkerError, warn
from invdim.executors import as_finished, is_local, threads_for, worker_count
from invdim.spaces.base import counted
from invdim.store import cache

_WORTH_KEEPING = 0.25
"""The estimated seconds of a job."""
_TASK_SECONDS = 3.0
"""A longer task loses more when it is interrupted."""
_WINDOW = 10_000
_WORTH_THREADS = 0.2
"""The estimated seconds of a job."""
_SERIAL_SHARE = 0.5
"""Of a task on threads, which take turns in Python itself."""
_PROCESS_START, _PROCESS_DRAG = 0.3, 1.25
"""Seconds, and the factor by which processes on one machine slow each other."""


class ResumableRunner(Runner):
    """A runner with workers, a memory, or both."""

    def __init__(self, executor: Executor | None, keep: bool) -> None:
        self._executor, self._keep = executor, keep
        self.has_workers = executor is not None
        self._kept: set[str] = set()
        self._resumed = False

    def seconds_left(self, job: Job) -> float:
        """The estimated time until the job is done."""
        return self._schedule(job, self._stored(job))[0]

    def run(self, job: Job, found: dict[Piece, list[int]] | None = None) -> Rows:
        """The result of each piece, in order. Those `found`, or else those stored, are not redone."""
        if found is None:
            found = self._stored(job)
            self._resumed = bool(found)
        _, tasks, on_threads = self._schedule(job, found)
        for task, rows in (self._on_threads if on_threads else self._computed)(
            job, tasks, len(found)
        ):
            if [len(row) for row in rows] != [job.length] * len(task):
                raise WorkerError("A piece has the wrong length, and is not used.")
            for piece, row in zip(task, rows, strict=True):
                found[piece] = row
                if self._keeps(job):
                    self._keep = cache.write(_key(job, piece), row, "unfinished work", "piece")
                    self._kept.add(_key(job, piece))
        return [found[piece] for piece in job.pieces]

    def checked(self, job: Job, combine: Callable[[Rows], list[int]]) -> list[int]:
        """Pieces that the check points to are redone. If that does not help, all stored ones are."""
        rows = self.run(job)
        with suppress(VerificationError):
            return combine(rows)
        if suspects := set(job.suspects(rows)):
            warn(
                f"{counted(len(suspects), 'piece')} of the work failed the check, and must be done afresh."
            )
            pairs = zip(job.pieces, rows, strict=True)
            rows = self.run(job, {piece: row for piece, row in pairs if piece not in suspects})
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

    def _schedule(self, job: Job, done: Container[Piece]) -> tuple[float, list[Task], bool]:
        """The estimated seconds, the tasks, and whether each in turn is shared among threads."""
        most, left = job.cost.most, [piece for piece in job.pieces if piece not in done]
        if self._keeps(job):
            most = min(most, max(LEAST_TASK, int(_TASK_SECONDS / job.cost.piece.seconds)))

        def timed(workers: int) -> tuple[float, list[Task]]:
            tasks = in_tasks(left, most, workers)
            return -(-len(tasks) // workers) * job.cost.seconds(
                max(map(len, tasks), default=0)
            ), tasks

        apart, tasks = timed(self._workers)
        if not (job.on_threads and self._workers > 1 and is_local(self._executor)):
            return apart, tasks, False
        alone, in_turn = timed(1)
        shared = alone * (_SERIAL_SHARE + (1 - _SERIAL_SHARE) / self._workers)
        # Separate tasks repeat the sorting, which pays only in processes, and only on more cores.
        in_processes = _PROCESS_START + _PROCESS_DRAG * apart
        pays = in_processes < shared and not isinstance(self._executor, ThreadPoolExecutor)
        if alone >= _WORTH_THREADS and not pays:
            return shared, in_turn, True
        return apart, tasks, False

    def _on_threads(self, job: Job, tasks: list[Task], done: int) -> Iterator[tuple[Task, Rows]]:
        assert job.on_threads
        with threads_for(self._executor) as mapper:
            yield from self.in_this_process(
                job._replace(compute=partial(job.on_threads, mapper)), tasks, done
            )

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
