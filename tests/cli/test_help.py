import click
import pytest
from commands import run

from invdim.cli.main import main


def paths(command, path=""):
    yield path
    for name in command.list_commands(None) if isinstance(command, click.Group) else ():
        yield from paths(command.get_command(None, name), f"{path} {name}")


@pytest.mark.parametrize("path", list(paths(main)))
def test_help_is_whole_and_fits_a_narrow_ascii_terminal(path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "44")
    text = run(f"{path} --help").stdout
    assert text.isascii()
    assert max(map(len, text.splitlines())) <= 44
    assert "..." not in text.replace("[ARGS]...", "")
