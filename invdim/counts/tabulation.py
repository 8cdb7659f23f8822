"""Counts as a table."""

from collections.abc import Iterable
from itertools import accumulate
from typing import TYPE_CHECKING

from invdim._support.validation import check_integers, shown
from invdim.counts.lookup import Query
from invdim.counts.oeis import oeis_label
from invdim.counts.queries import ambient_dimensions
from invdim.errors import LimitError
from invdim.report.table import Column, Table
from invdim.spaces import Space, schema_of

if TYPE_CHECKING:
    from concurrent.futures import Executor

_STABLE_COLUMN_SECONDS = 60


def table(
    space: Space,
    max_degree: int,
    *,
    sizes: Iterable[int] = (),
    cumulative: bool = False,
    connected: bool = False,
    cache: bool = True,
    force: bool = False,
    executor: "Executor | None" = None,
) -> Table:
    """The counts by degree, ready to print.

    With `sizes`, each size stands beside the stable count, the size from which that holds, and
    the ambient dimension. A stable column that would take over a minute is then left out. The
    other options are those of `dimensions`.

    Examples
    --------
    >>> from invdim import Graphs, table
    >>> print(table(Graphs(), 3, sizes=[4]).render(width=72))
    Invariant polynomials of each degree for directed graphs with loops, 1
    real edge attribute, no node attributes (OEIS: size 4 is A050929, stable
    is A052171)
    <BLANKLINE>
    degree  size 4  stable  stable from size  ambient at size 4
    ------  ------  ------  ----------------  -----------------
         0       1       1                 0                  1
         1       2       2                 2                 16
         2      11      11                 4                136
         3      47      52                 6                816
    <BLANKLINE>
    All results are exact.
    Size 4 is stable up to degree 2.
    Ambient counts all polynomials, invariant or not.
    """
    query = Query(space, max_degree, cumulative, connected, cache, force, executor)
    chosen = list(dict.fromkeys(check_integers("sizes", sizes)))
    for size in chosen:
        schema_of(space).check_size(size)
    counts = dict(zip(chosen, query.counts(chosen), strict=True))
    degrees = range(query.max_degree + 1)
    columns = {Column(f"size {shown(size)}", "exact"): counts[size] for size in chosen}
    notes = [_stability_note(query, size) for size in chosen]
    listed: list[int | None] = [*chosen]
    if chosen:
        query.patience = _STABLE_COLUMN_SECONDS
    try:
        heading = Column("stable" if schema_of(space).has_sizes else "count", "exact")
        columns[heading] = query.counts([None])[0]
        listed.append(None)
    except LimitError as error:
        if not chosen:
            raise
        notes.append(f"The stable column is left out. {error} Ask for it without a size.")
    if chosen:
        columns[Column("stable from size")] = [query.stable_size(k) for k in degrees]
        if schema_of(space).group:
            notes.append("Point clouds may be stable from a smaller size than is shown.")
        notes.append("Ambient counts all polynomials, invariant or not.")
    for size in chosen:
        ambient = ambient_dimensions(space, degrees, size, query.force)
        heading = Column(f"ambient at size {shown(size)}", "exact")
        columns[heading] = list(accumulate(ambient)) if query.cumulative else ambient
    rows = zip(degrees, *columns.values(), strict=True)
    return Table(_title(query, listed), [Column("degree"), *columns], rows, notes)


def _title(query: Query, sizes: list[int | None]) -> str:
    what = (
        "Connected patterns"
        if query.connected
        else "Invariant polynomials"
        if schema_of(query.space).is_invariant
        else "Equivariant polynomial maps"
    )
    title = f"{what} {'up to' if query.cumulative else 'of'} each degree for {schema_of(query.space).words}"
    numbers = {size: oeis_label(query.space, size, query.connected) for size in sizes}
    if not any(numbers.values()):
        return title
    source = "partial sums of OEIS" if query.cumulative else "OEIS"
    if sizes == [None]:
        return f"{title} ({source} {numbers[None]})"
    named = (
        f"{'stable' if size is None else f'size {size}'} is {number}"
        for size, number in numbers.items()
        if number
    )
    return f"{title} ({source}: {', '.join(named)})"


def _stability_note(query: Query, size: int) -> str:
    first = next((k for k in range(query.max_degree + 1) if query.stable_size(k) > size), None)
    if first is None:
        return f"Size {shown(size)} is stable at every degree shown."
    if first == 0:
        return f"Size {size} is below the stable range."
    return f"Size {size} is stable up to degree {first - 1}."
