"""`invdim table`."""

from typing import Any

import click

from invdim._support.digits import to_digits
from invdim.cli.options import engine, engine_options, flag, format_option, number
from invdim.cli.output import show, write
from invdim.cli.spaces import space_group
from invdim.counts.queries import dimensions
from invdim.counts.tabulation import table
from invdim.spaces import Space


def _print_table(
    space: Space,
    max_degree: int,
    size: tuple[int, ...],
    format: str,
    cumulative: bool,
    connected: bool,
    **how: Any,
) -> None:
    """Print the exact number of invariants of each degree."""
    if format == "bfile" and len(set(size)) > 1:
        raise click.UsageError("--format bfile holds one sequence: give --size at most once.")
    options = {"cumulative": cumulative, "connected": connected, **engine(**how)}
    if format != "bfile":
        show(table(space, max_degree, sizes=size, **options), format)
        return
    counts = dimensions(space, max_degree, size=size[0] if size else None, **options)
    write("\n".join(f"{degree} {to_digits(count)}" for degree, count in enumerate(counts)))


command = space_group(
    "table",
    _print_table,
    [
        number("--max-degree", 10, "K", "The last degree."),
        number("--size", None, "D", "Also count at this size; may be repeated.", multiple=True),
        flag("--cumulative", "Count all degrees up to each one."),
        flag("--connected", "Count only connected patterns."),
        format_option("bfile"),
        *engine_options(),
    ],
    every_space=True,
)
