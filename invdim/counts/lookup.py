"""A checked request for counts: looks the answer up, or computes and stores it."""

import math
import time
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from invdim._support.digits import to_digits
from invdim._support.limits import duration, forcing, refuse_if_costly
from invdim._support.validation import check_flag, check_integer, shown
from invdim.errors import LimitError
from invdim.spaces import schema_of
from invdim.spaces.needs import COMPONENTS
from invdim.store import cache as user_cache
from invdim.store import shipped

_WORTH_CACHING = 0.1
"""Seconds."""


class Query:
    """A checked request for counts, which can be answered at several sizes together."""

    def __init__(
        self,
        space: Any,
        max_degree: Any,
        cumulative: Any = False,
        connected: Any = False,
        cache: Any = True,
        force: Any = False,
        executor: Any = None,
    ) -> None:
        self.schema, self.space = schema_of(space), space
        self.max_degree = check_integer("max_degree", max_degree)
        self.cumulative = check_flag("cumulative", cumulative)
        self.connected = check_flag("connected", connected)
        self.cache = check_flag("cache", cache)
        self.force = check_flag("force", force)
        self.ways_out = "Lower the degree, or choose a small " + (
            "size" if self.schema.has_sizes else "group"
        )
        self.patience = math.inf
        """Seconds. Longer work is refused even if it is forced."""
        self.executor = None
        if executor is not None:
            from invdim.executors import check_executor  # a shipped table needs no futures

            self.executor = check_executor(executor)
        if self.connected:
            COMPONENTS.check(schema_of(space))

    def stable_size(self, degree: int) -> int:
        """The size from which the count at this degree is the stable one."""
        if not self.connected:
            return max(
                self.schema.stable_size(degree),
                self.cumulative * self.schema.stable_size(0),
            )
        arity = self.schema.stable_size(1)
        return (arity - 1) * degree + 1 if arity and degree else 0

    def counts(self, sizes: Sequence[int | None]) -> list[list[int]]:
        """The counts by degree at each size."""
        stable_from = max(self.stable_size(0), self.stable_size(self.max_degree))
        wanted = [None if size is None or size >= stable_from else size for size in sizes]
        found = self._find(sorted({size for size in wanted if size is not None}), self.connected)
        if None in wanted:
            found[None] = self._stable()
        return [
            list(accumulate(found[size]) if self.cumulative else found[size]) for size in wanted
        ]

    def _stable(self) -> list[int]:
        if not self.connected:
            return self._find([None], connected=False)[None]
        if self.schema.stable_size(1) <= 1:  # without edges, a connected pattern is one node
            return self._find([1], connected=True)[1]
        from invdim.engines import connected

        return connected.stable(self._find([None], connected=False)[None])

    def _find(self, sizes: Sequence[int | None], connected: bool) -> dict[int | None, list[int]]:
        """Look up or compute either the stable counts alone, or those at some sizes."""
        length = self.max_degree + 1
        found = {size: self._stored(size, connected) for size in sizes}
        missing = [size for size in sizes if len(found[size]) < length]
        if missing:
            with forcing(self.force):
                found |= self._compute([size for size in missing if size is not None], connected)
        return {size: list(counts[:length]) for size, counts in found.items()}

    def _stored(self, size: int | None, connected: bool) -> Sequence[int]:
        if not self.cache:
            return ()
        key = self._key(size, connected)
        if shipped.shipped_degree(key) >= self.max_degree and (counts := shipped.read(key)):
            return counts
        return user_cache.read(key)

    def _compute(self, sizes: list[int], connected: bool) -> dict[int | None, list[int]]:
        from invdim.counts.resuming import ResumableRunner
        from invdim.engines.dispatch import plan_connected, plan_counts

        if connected:
            plan = plan_connected(self.space, self.max_degree, sizes)
        else:
            plan = plan_counts(self.space, self.max_degree, sizes or None)
        if plan.seconds > self.patience:
            raise LimitError(f"It would take about {duration(plan.seconds)}.")
        refuse_if_costly(
            f"Counting to degree {shown(self.max_degree)} "
            + (f"at size {shown(sizes[-1])}" if sizes else f"for {self.schema.words}"),
            plan.seconds,
            plan.memory,
            f"{self.ways_out}.",
        )
        started, runner = time.perf_counter(), ResumableRunner(self.executor, keep=self.cache)
        found = plan.compute(runner)
        if runner.has_pieces or (self.cache and time.perf_counter() - started >= _WORTH_CACHING):
            comments = {size: self.schema.words + _qualifiers(size, connected) for size in found}
            if all(user_cache.write(self._key(d, connected), found[d], comments[d]) for d in found):
                runner.forget_pieces()
        return found

    def _key(self, size: int | None, connected: bool) -> str:
        return self.schema.key + _qualifiers(size, connected)


def _qualifiers(size: int | None, connected: bool) -> str:
    return ("" if size is None else f"; size {to_digits(size)}") + (
        "; connected" if connected else ""
    )
