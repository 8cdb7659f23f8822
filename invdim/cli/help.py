"""Help that fits a narrow terminal, where click would overflow and cut summaries short."""

import shutil
from collections.abc import Iterable
from inspect import cleandoc

import click

_TWO_COLUMNS_FROM = 64


class _Formatter(click.HelpFormatter):
    def write_dl(
        self, rows: Iterable[tuple[str, str]], col_max: int = 24, col_spacing: int = 2
    ) -> None:
        super().write_dl(list(rows), col_max if self.width >= _TWO_COLUMNS_FROM else 2, col_spacing)


class Context(click.Context):
    """Formats help for the real width."""

    def make_formatter(self) -> click.HelpFormatter:
        """Lines of at most 100 characters."""
        return _Formatter(width=max(20, min(shutil.get_terminal_size().columns, 100) - 2))


def fitted(command: click.Command) -> click.Command:
    """Give a command and all below it this help."""
    command.context_class = Context
    command.short_help = command.short_help or cleandoc(command.help or "").partition("\n")[0]
    for below in getattr(command, "commands", {}).values():
        fitted(below)
    return command
