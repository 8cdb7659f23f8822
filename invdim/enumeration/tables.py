"""The limits on the tables that one listing makes and keeps."""

from collections.abc import Callable, Iterable
from functools import cache
from itertools import islice
from math import inf
from typing import Any

from invdim._support import limits
from invdim._support.limits import MAX_MEMORY, MAX_SECONDS, amount, duration

MAX_MEMORY_AT_FIRST = 1e8
"""Memory is counted as it fills, so a low limit keeps a refusal quick."""


class Tables:
    """Turns streams into tuples, and counts their memory against a limit."""

    def __init__(self, degree: int, force: bool) -> None:
        self._limit, self._patience = MAX_MEMORY_AT_FIRST, float(MAX_SECONDS)
        self._entry, self._memory, self._force = 100 + 8 * degree, 0, force

    def started(self) -> None:
        """A pattern has come, so the usual limit on memory holds from now on, and none on time."""
        self._limit, self._patience = MAX_MEMORY, inf

    def expect(self, seconds: float) -> None:
        """Refuse a table that would hold up the first pattern."""
        if seconds > self._patience:
            self._refuse(
                f"The first pattern would take about {duration(seconds)}, and the limit is "
                f"{duration(self._patience)}."
            )

    def _refuse(self, reason: str) -> None:
        with limits.forcing(self._force):
            limits.refuse_unless_forced(f"{reason} Lower the degree, or choose a smaller space.")

    def listed(self, things: Iterable[Any]) -> tuple[Any, ...]:
        """All the things, for passing use, unless they pass the limit."""
        found = self._kept(things)
        self._memory -= self._entry * len(found)
        return found

    def of(self, make: Callable[..., Iterable[Any]]) -> Callable[..., tuple[Any, ...]]:
        """A function that makes each table once, and keeps it."""
        return cache(lambda *arguments: self._kept(make(*arguments)))

    def _kept(self, things: Iterable[Any]) -> tuple[Any, ...]:
        found, stream = [], iter(things)
        while some := list(islice(stream, 64)):
            found += some
            self._memory += self._entry * len(some)
            if self._memory > self._limit:
                self._refuse(
                    f"The next pattern needs more than the limit of {amount(self._limit)}."
                )
                self._limit = inf
        return tuple(found)  # unlike a list, the garbage collector soon stops looking through it
