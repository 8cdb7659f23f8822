"""The cost limit: work that would take too long or too much memory is refused before it starts."""

from invdim.errors import LimitError

MAX_SECONDS = 600
MAX_MEMORY = 8e9


def within_limits(seconds: float, memory: float) -> bool:
    """Whether work of this estimated cost may start unforced."""
    return seconds <= MAX_SECONDS and memory <= MAX_MEMORY


def refuse_if_costly(work: str, seconds: float, memory: float, ways_out: str) -> None:
    """Raise `LimitError`, with the estimate, if the work is past the limit."""
    if not within_limits(seconds, memory):
        time = f"{duration(seconds)} on one core and " if seconds else ""
        raise LimitError(
            f"{work} would take about {time}{amount(memory)} of "
            f"memory; the limit is {duration(MAX_SECONDS)} and {amount(MAX_MEMORY)}. {ways_out}"
        )


def duration(seconds: float) -> str:
    """A time in the unit that suits it."""
    for unit, length in (("years", 31557600), ("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{_rounded(seconds / length)} {unit}"
    return f"{_rounded(seconds)} seconds"


def amount(n_bytes: float) -> str:
    """An amount of memory in the unit that suits it."""
    for unit, length in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if n_bytes >= length:
            return f"{_rounded(n_bytes / length)} {unit}"
    return f"{n_bytes:.0f} bytes"


def _rounded(value: float) -> str:
    return f"{float(f'{value:.2g}'):g}"
