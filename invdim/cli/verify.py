"""`invdim verify`."""

from itertools import accumulate
from pathlib import Path
from typing import Any

import click

from invdim._support.validation import check_integer
from invdim.asymptotics.comparison import comparison, faults, verdict
from invdim.asymptotics.growth import law_of
from invdim.cli.options import engine, engine_options, format_option, number, plot_option
from invdim.cli.output import save_figure, show
from invdim.cli.spaces import space_group
from invdim.counts.queries import dimensions
from invdim.enumeration.pattern import patterns
from invdim.plots.theory import growth_figure
from invdim.spaces import Space, schema_of

_MOST_LISTED = 100_000


def _verify(space: Space, max_degree: int, format: str, plot: Path | None, **how: Any) -> None:
    """Check the counts against bounds, estimates and a listing of patterns.

    The exit status is 1 if a check fails.
    """
    law = law_of(schema := schema_of(space))
    check_integer("--max-degree", max_degree, minimum=1)
    counts = dict(enumerate(dimensions(space, max_degree, **engine(**how))))
    del counts[0]
    listed = _listed(space, counts)
    note = f"Listing the patterns counts them a second way, to degree {len(listed)}."
    table = comparison(schema, counts.items(), listed)
    found = list(faults(law, counts, listed))
    table.notes += (note, *found, verdict(law, found))
    show(table, format)
    save_figure(plot, lambda: growth_figure(schema, table))
    if found:
        raise click.ClickException("The verification failed.")


def _listed(space: Space, counts: dict[int, int]) -> dict[int, int]:
    totals = zip(counts, accumulate(counts.values()), strict=True)
    return {k: sum(1 for _ in patterns(space, k)) for k, total in totals if total <= _MOST_LISTED}


command = space_group(
    "verify",
    _verify,
    [
        number("--max-degree", 30, "K", "The last degree."),
        format_option(),
        plot_option(),
        *engine_options(),
    ],
    every_space=False,
)
