"""Lets long work say how far it is, without knowing who listens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, float, int], None]
"""Called with a label, the pieces done (with the fraction of a running one), and their total."""

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report(label: str, done: float, total: int) -> None:
    """Tell the current listener, if there is one."""
    listener = _listener.get()
    if listener is not None:
        listener(label, done, total)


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

    def rescale(_: str, done: float, of: int) -> None:
        if outer is not None:
            outer(label, first + count * done / of, total)

    with listening(rescale):
        yield
