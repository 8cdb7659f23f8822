import csv
import io
import json
from fractions import Fraction

import mpmath
import pytest
import sympy

from invdim import Graphs, Sets, dimensions, table
from invdim.report.cells import plain
from invdim.report.table import Column, Table

FORMATS = ["text", "csv", "json", "markdown", "latex", "html"]


def one_cell(value, kind="label"):
    return Table("title", [Column("heading", kind)], [[value]])


@pytest.mark.parametrize("format", FORMATS)
def test_every_digit_is_kept(format):
    assert "1" + "0" * 4999 + "1" in one_cell(10**5000 + 1, "exact").render(format, width=20)


def test_json_counts_are_strings():
    document = json.loads(table(Sets(2), 2).render("json"))
    assert document["rows"][2] == {"degree": 2, "stable": "6"}
    assert document["columns"][1] == {"name": "stable", "kind": "exact"}


@pytest.mark.parametrize(
    ("format", "text", "expected"),
    [
        ("csv", "=SUM(A1)", "\n'=SUM(A1)"),
        ("latex", r"\input{x}_50%&", r"\textbackslash{}input\{x\}\_50\%\&"),
        ("html", "<b>&", "&lt;b&gt;&amp;"),
        ("markdown", "a|b*<i>", r"a\|b\*\<i\>"),
    ],
)
def test_text_stays_text(format, text, expected):
    assert expected in one_cell(text).render(format)


def test_numbers_and_formulas_are_not_escaped():
    assert list(csv.reader(io.StringIO(one_cell(-1.5).render("csv")))) == [["heading"], ["-1.5"]]
    assert r"$2.5 \times 10^{-9}$" in one_cell(2.5e-9).render("latex")
    assert r"$\frac{1}{n}$" in one_cell(1 / sympy.Symbol("n")).render("latex")


@pytest.mark.parametrize(
    ("value", "text"),
    [(3.0, "3.0"), (Fraction(2, 3), "2/3"), (mpmath.mpf("1e-1000"), "1.0e-1000"), (None, "")],
)
def test_rounded_numbers_do_not_look_exact(value, text):
    assert plain(value) == text


def test_kinds_are_stated():
    mixed = Table("t", [Column("a"), Column("b", "exact"), Column("c", "asymptotic")], [])
    assert "Exact: b. Asymptotic: c." in mixed.render()


def test_a_narrow_terminal_moves_whole_columns():
    result = table(Graphs(), 20, sizes=[3, 5])
    text = result.render(width=40)
    assert max(map(len, text.splitlines())) <= 40
    assert {str(value) for row in result for value in row} <= set(text.split())


def test_sizes_stand_beside_the_stable_count():
    result = table(Graphs(), 3, sizes=[4, 2], cumulative=True)
    assert result["size 2"] == [1, 3, 9, 19]
    assert result["stable"] == [1, 3, 14, 66]
    assert result["stable from size"] == [0, 2, 4, 6]
    assert result["ambient at size 2"] == [1, 5, 15, 35]
    assert "Size 2 is stable up to degree 1." in result.notes
    assert "partial sums of OEIS" in result.title
    assert "<table" in result._repr_html_()


def test_a_stable_column_out_of_reach_is_dropped_with_a_note():
    result = table(Graphs(), 400, sizes=[3])
    assert "stable" not in result.columns
    assert result["size 3"] == dimensions(Graphs(), 400, size=3)
    assert any("stable column is left out" in note for note in result.notes)


def test_force_is_not_spent_on_the_stable_column():
    result = table(Graphs(), 300, sizes=[2], force=True)
    assert "size 2" in result.columns
    assert "stable" not in result.columns


def test_tables_are_values():
    assert table(Graphs(), 3) == table(Graphs(), 3) != table(Graphs(), 4)
    with pytest.raises(ValueError, match="width must be at least 1"):
        table(Graphs(), 3).render(width=-1)
