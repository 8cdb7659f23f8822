import csv
import io
import json
from pathlib import Path

import pytest

from invdim import Graphs, Sets, Tensor, Tensors, table
from invdim.counts.oeis import SEQUENCES


def test_two_indices_make_a_grid():
    result = table(Graphs(), 2, by="nodes")
    assert result.columns == ("degree \\ nodes", "0", "1", "2", "3", "4")
    assert result.rows == ((0, 1, 0, 0, 0, 0), (1, 0, 1, 1, 0, 0), (2, 0, 1, 5, 4, 1))
    small = table(Graphs(), 2, by="nodes", sizes=[2])
    assert small.rows == tuple(row[:4] for row in result)
    assert "at size 2" in small.title


def test_only_cells_past_the_degree_are_empty():
    assert table(Sets(2), 2, by="attribute").render("csv").splitlines() == [
        "attribute 1 \\ attribute 2,0,1,2",
        *["0,1,1,2", "1,1,2,", "2,2,,"],
    ]
    flows = Tensors(Tensor("aa", symmetry="antisymmetric"), Tensor("", weight=2))
    result = table(flows, 2, by="tensor")
    assert result.rows == ((0, 1, 1), (1, 0, None), (2, 2, None))
    assert any("empty cell is past degree 2" in note for note in result.notes)


def test_other_numbers_of_indices_make_rows():
    result = table(Tensors("ab"), 1, by="nodes")
    assert result.columns == ("degree", "nodes of a", "nodes of b", "count")
    assert result.rows == ((0, 0, 0, 1), (1, 1, 1, 1))
    assert table(Sets(2), 2, by="tensor").rows == ((0, 1), (1, 2), (2, 6))


@pytest.mark.parametrize("format", ["text", "csv", "json", "markdown", "latex", "html"])
@pytest.mark.parametrize("by", [None, "nodes"])
def test_names_of_kinds_stay_text(format, by):
    def rendered(name):
        space = Tensors(Tensor((name, "b")))
        return table(space, 1, sizes=[{name: 1}], by=by).render(format)

    text = rendered("=<i>|\\input{x}%\r\n\x1b\u2028\u00e9\u03bb\u4e2d")
    assert len(text.splitlines()) == len(rendered("plain").splitlines())
    assert all(line.isprintable() for line in text.splitlines())
    if format == "csv":
        assert not any(cell.startswith("=") for cell in next(csv.reader(io.StringIO(text))))
    if format == "json":
        assert "\r\n\x1b" in "".join(json.loads(text)["rows"][0])
    if format in ("markdown", "html"):
        assert "<i>" not in text
    if format == "latex":
        body = "".join(line for line in text.splitlines() if not line.startswith("%"))
        assert body.isascii() and "\\input" not in body
        assert r"\'{e}$\lambda$(U+4E2D)" in body


@pytest.mark.parametrize(
    ("space", "is_least"),
    [
        (Tensors("ab"), True),
        (Tensors(Tensor("aa", symmetry="antisymmetric")), False),
        (Tensors(Tensor("a", weight=2)), False),
        (Tensors("ab", orthogonal="b"), False),
    ],
)
def test_a_note_says_where_the_stable_size_may_not_be_the_least(space, is_least):
    assert any("smaller size" in note for note in table(space, 3, sizes=[2]).notes) != is_least


def test_equal_spaces_share_their_oeis_number():
    assert "A052171" in table(Tensors("xx"), 1).title
    assert "A005380" in table(Tensors("a", "a", Tensor("b", 0)), 1).title
    assert "OEIS" not in table(Tensors("aa", orthogonal="a"), 1).title


@pytest.mark.parametrize("query", [q for q in SEQUENCES if isinstance(q[0], Tensors)], ids=str)
def test_oeis_numbers_of_tensors_are_those_of_published_entries(query):
    space, size, _ = query
    path = Path(__file__).parent.parent / "samples" / "published-tensors.json"
    name = SEQUENCES[query] + f":{size}" * bool(size)
    entry = next(e for e in json.loads(path.read_text("utf-8")) if e["id"] == name)
    published = {degree: int(count) for degree, count in entry["values"] if degree <= 6}
    found = table(space, 6, sizes=[size])
    assert {row[0]: row[1] for row in found if row[0] in published} == published
    assert SEQUENCES[query] in found.title
    assert ("without our 1 at degree 0" in found.title) == (0 not in published)
    assert ("only the even" in found.title) == (1 not in published)
