"""Lets long work say how far it is, without knowing who listens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, float, int, float], None]
"""Called with a label, the pieces done, their total, and the running ones' share of work done.

Work that is one piece reports the fraction done.
"""

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report(label: str, done: float, total: int, running: float = 0) -> None:
    """Tell the current listener, if there is one."""
    listener = _listener.get()
    if listener is not None:
        listener(label, done, total, running)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send all reports within the block to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def as_pieces(label: str, first: int, count: int, total: int) -> Iterator[None]:
    """Show the reports within the block as `count` pieces of a larger job."""
    outer = _listener.get()

    def rescale(_: str, done: float, of: int, running: float) -> None:
        if outer is not None:
            outer(label, first, total, count * (done + running) / of)

    with listening(rescale):
        yield
