from itertools import product

import brute
import pytest

from invdim import Graphs, InvdimWarning, Sets, Tensor, Tensors, dimensions, table
from invdim.cli import write_tables
from invdim.counts.oeis import SEQUENCES
from invdim.store import shipped

# The others are in tests/report/test_tensor_tables.py.
OF_ONE_KIND = {query: n for query, n in SEQUENCES.items() if not isinstance(query[0], Tensors)}


@pytest.mark.parametrize("key", shipped.catalogue(), ids=lambda key: shipped.catalogue()[key].name)
def test_each_table_is_whole_and_starts_as_computed(key):
    entry, counts = shipped.catalogue()[key], shipped.read(key)
    assert len(counts) == entry.max_degree + 1
    for space in entry.spaces:
        assert list(counts[:21]) == dimensions(space, 20, cache=False)


def test_the_promised_tables_need_no_computing(monkeypatch):
    monkeypatch.setattr("invdim._support.limits.MAX_SECONDS", 0)
    for r, e, convention in product(range(4), range(1, 4), brute.CONVENTIONS):
        degree = 100 if (r, e) == (0, 1) else 50
        assert len(dimensions(Graphs(r, e, *convention), degree)) == degree + 1
    assert len(dimensions(Graphs(), 150)) == 151
    assert len(dimensions(Graphs(directed=False, loops=False), 120)) == 121
    assert all(len(dimensions(Tensors(Tensor("ab", binary=b)), 70)) == 71 for b in (False, True))
    assert all(len(dimensions(Sets(r), 200)) == 201 for r in range(1, 9))


def test_the_folder_is_what_the_command_writes(tmp_path):
    write_tables.main([str(tmp_path), "--only", "sets-r2"], standalone_mode=False)
    assert {path.name for path in tmp_path.iterdir()} == {"README.md", "sets-r2.txt"}
    for path in tmp_path.iterdir():
        assert path.read_text() == (shipped.folder() / path.name).read_text()
    names = {entry.name for entry in shipped.catalogue().values()}
    assert {path.name for path in shipped.folder().glob("*.txt")} == names


def test_a_damaged_table_is_recomputed(tmp_path, monkeypatch):
    text = (shipped.folder() / "sets-r2.txt").read_text()
    (tmp_path / "sets-r2.txt").write_text(text.replace("10 2139", "10 2138"))
    monkeypatch.setattr(shipped, "folder", lambda: tmp_path)
    monkeypatch.setattr(shipped, "read", shipped.read.__wrapped__)
    with pytest.warns(InvdimWarning, match="Reinstall"):
        assert dimensions(Sets(2), 10)[10] == 2139


def test_each_oeis_number_is_that_of_a_published_entry():
    import invdim

    listed = {
        (
            getattr(invdim, e["space"])(**e["args"]),
            e["query"].get("size"),
            "connected" in e["query"],
            e["id"],
        )
        for e in brute.published()
    }
    assert {(*query, number) for query, number in OF_ONE_KIND.items()} <= listed


@pytest.mark.parametrize("query", OF_ONE_KIND, ids=OF_ONE_KIND.values())
def test_a_title_says_where_its_sequence_differs(query):
    space, size, connected = query
    entry = next(e for e in brute.published() if e["id"] == SEQUENCES[query])
    found = table(space, 3, sizes=[size] if size else [], connected=connected)
    first = entry["first_degree"]
    assert [str(row[1]) for row in found][first:] == entry["values"].split()[: 4 - first]
    assert entry["id"] in found.title
    assert ("at degree 0" in found.title) == (first > 0)
