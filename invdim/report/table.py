"""The one shape in which results are reported."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from invdim._support.validation import check_choice, check_integer
from invdim.report.formats import lines

Kind = Literal["label", "exact", "numerical", "asymptotic"]


class Column(NamedTuple):
    """A column's heading, and what its numbers are worth. Labels are inputs and words."""

    name: str
    kind: Kind = "label"


class Table:
    """Rows of results, with a title and notes. It prints as text and shows as HTML in Jupyter.

    Tables are made by functions such as `table`; the constructor is not public.

    Attributes
    ----------
    title : str
    columns : tuple of str
        The headings.
    kinds : tuple of str
        For each column ``"exact"``, ``"numerical"`` or ``"asymptotic"``; or ``"label"`` for
        inputs and words.
    rows : tuple of tuple
        The values themselves, unrounded. An empty cell is None.
    notes : tuple of str

    Examples
    --------
    >>> from invdim import Sets, table
    >>> result = table(Sets(2), 3)
    >>> result["stable"]
    [1, 2, 6, 14]
    >>> print(result.render("csv"))
    degree,stable
    0,1
    1,2
    2,6
    3,14
    """

    def __init__(
        self,
        title: str,
        columns: Sequence[Column],
        rows: Iterable[Sequence[Any]],
        notes: Iterable[str] = (),
    ) -> None:
        self.title = title
        self.columns = tuple(column.name for column in columns)
        self.kinds = tuple(column.kind for column in columns)
        self.rows = tuple(tuple(row) for row in rows)
        self.notes = tuple(notes)

    def __getitem__(self, heading: str) -> list[Any]:
        index = self.columns.index(check_choice("the column", heading, self.columns))
        return [row[index] for row in self.rows]

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def render(self, format: str = "text", *, width: int | None = None) -> str:
        """The table as text, without a final newline.

        Parameters
        ----------
        format : {"text", "csv", "json", "markdown", "latex", "html"}
        width : int, optional
            For ``"text"``: columns that do not fit move to a further block. No number is cut.
        """
        width = None if width is None else check_integer("width", width, minimum=1)
        return "\n".join(lines(self, format, width))

    def __eq__(self, other: object) -> bool:
        return vars(self) == vars(other) if isinstance(other, Table) else NotImplemented

    def __repr__(self) -> str:
        return self.render()

    def _repr_html_(self) -> str:
        return self.render("html")
