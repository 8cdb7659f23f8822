import json
import subprocess

import pytest
from commands import EXECUTABLE, run

from invdim import Graphs, dimensions
from invdim._support import progress
from invdim.store import cache


def test_the_header_names_the_space():
    title = run("table graphs --undirected --no-loops --max-degree 3").stdout.splitlines()[0]
    assert "undirected graphs without loops" in title
    assert "OEIS A050535" in title


def test_flags_reach_the_query():
    line = "table graphs --node-dim 1 --edge-dim 2 --undirected --binary --max-degree 4 --size 3"
    output = run(line + " --connected --cumulative --no-cache --format json").stdout
    space = Graphs(1, 2, directed=False, binary=True)
    expected = dimensions(space, 4, size=3, connected=True, cumulative=True)
    assert [int(row["size 3"]) for row in json.loads(output)["rows"]] == expected


def test_a_bfile_is_bare():
    assert run("table sets --dim 2 --max-degree 3 --format bfile").output == "0 1\n1 2\n2 6\n3 14\n"
    assert run("table sets --max-degree 2 --size 1 --format bfile").output == "0 1\n1 1\n2 1\n"


def test_csv_keeps_its_notes_apart():
    result = run("table sets --max-degree 1 --format csv")
    assert result.stdout == "degree,stable\n0,1\n1,1\n"
    assert "A000041" in result.stderr


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("table sets --dim -1", 2, "--dim"),
        ("table sets --max-degree 2.5", 2, "--max-degree"),
        ("table sets --undirected", 2, "--undirected"),
        ("table sets --size 1 --size 2 --format bfile", 2, "at most once"),
        ("table graphs --max-degree 300", 1, "--force"),
        ("tables", 2, "No such command"),
    ],
)
def test_failures(line, status, message):
    result = run(line, status)
    assert message in result.stderr
    assert not result.stdout


def test_ctrl_c_ends_quietly():
    def interrupt(*_):
        raise KeyboardInterrupt

    with progress.listening(interrupt):
        assert run("table sets --no-cache", 1).output == ""


def test_a_closed_pipe_ends_quietly():
    command = [*EXECUTABLE, "table", "sets", "--max-degree", "5000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


def test_cache_info_and_clear(cache_folder):
    assert "no tables" in run("cache info").stdout
    cache.write("key", [1, 2, 3], "some space")
    (cache_folder / "thesis.txt").write_text("not ours")
    assert json.loads(run("cache info --format json").stdout)["rows"][0]["max degree"] == 2
    assert "Deleted 1 file" in run("cache clear").stderr
    assert cache.files() == []
    assert (cache_folder / "thesis.txt").exists()
