"""Reads tensors and sizes by kind, as they are typed in a shell."""

import re
from collections.abc import Sequence
from typing import Any

from invdim._support.digits import from_digits
from invdim._support.validation import shown
from invdim.errors import InvalidValueError
from invdim.spaces import Tensor, Tensors

LESSON = """\
Write each tensor as one letter for each axis, and then its options, each after a colon. Axes with
the same letter run over one kind of node, and are relabelled together.

\b
ab                a table
aa a              a matrix, a vector
aa:antisymmetric  flows
ab:binary         0/1 entries
a:dim=3           3 attributes
aa:weight=2       entries of degree 2
aa:symmetric:no-diagonal
row,column        longer names
atom,             one longer name
""                a global number"""

_WORDS: dict[str, tuple[str, Any]] = {
    "symmetric": ("symmetry", "symmetric"),
    "antisymmetric": ("symmetry", "antisymmetric"),
    "nodiagonal": ("diagonal", False),
    "diagonal": ("diagonal", True),
    "binary": ("binary", True),
}
_WORDS |= {f"{name}={value}".lower(): (name, value) for name, value in _WORDS.values()}


def read_tensors(tensors: Sequence[str], orthogonal: Sequence[str]) -> Tensors:
    """The space of these tensors. `orthogonal` holds whole names, or one letter for each."""
    if not tensors:
        raise InvalidValueError(
            "Give at least one tensor, such as ab or aa:symmetric. --help has more examples."
        )
    own = [read_tensor(text) for text in tensors]
    known = {name for tensor in own for name in tensor.indices}
    words = " ".join(orthogonal).replace(",", " ").split()
    names = [n for w in words for n in (w if w not in known and set(w) <= known else [w])]
    return Tensors(*own, orthogonal=names)


def read_tensor(text: str) -> Tensor:
    """Such as ``aa:symmetric:dim=2``."""
    axes, _, rest = text.partition(":")
    if "=" in axes or _folded(axes) in _WORDS:
        raise InvalidValueError(
            f"{shown(axes)} stands where the axes of a tensor belong. Join an option to its axes "
            "by a colon, with no space: aa:symmetric:dim=2. Sizes go after --size."
        )
    names, options = _axes(axes.strip()), dict[str, Any]()
    for word in filter(str.strip, re.split("[:,]", rest)):
        name, value = _option(word)
        if options.setdefault(name, value) != value:
            raise InvalidValueError(f"{shown(text)} sets {name} in two ways. Keep one.")
    if not names and options.keys() & {"symmetry", "diagonal"}:
        raise InvalidValueError(
            f"{shown(text)} has no axes, so it is a global number, without symmetry or diagonal. "
            "Join an option to its axes with no space: aa:symmetric."
        )
    return Tensor(names, **options)


def _folded(word: str) -> str:
    return re.sub(r"[\s_-]", "", word.lower())


def _option(word: str) -> tuple[str, Any]:
    if number := re.fullmatch(r"\s*(dim|weight)\s*=?\s*([0-9]+)\s*", word.lower()):
        return number[1], from_digits(number[2])
    if _folded(word) not in _WORDS:
        raise InvalidValueError(
            f"{shown(word.strip())} is not an option of a tensor. They are symmetric, antisymmetric, "
            "no-diagonal, binary, dim=N and weight=N, for a whole number N. Put a space between "
            "two tensors."
        )
    return _WORDS[_folded(word)]


def _axes(text: str) -> list[str]:
    is_enclosed = text[:1] + text[-1:] in ("()", "[]")
    inner = text[1:-1].strip() if is_enclosed else text
    names = re.sub(r"(?<=\w\w) x (?=\w\w)|,", " ", inner).split()  # titles write row x column
    if inner.isalpha():
        return list(inner)
    if (inner and names == [inner]) or not all(re.fullmatch(r"\w[\w'.-]*", n) for n in names):
        raise InvalidValueError(
            f"Cannot read the axes {shown(text)}. Write one letter for each, as in ab, or names "
            "with commas, as in row,column. One longer name ends in a comma."
        )
    if not is_enclosed and "".join(names)[len(names) :] and all(map(_looks_like_axes, names)):
        raise InvalidValueError(
            f"{shown(text)} could be tensors or longer names. For tensors, write "
            f'{" ".join(names)} without commas or quotes. For names, write "({",".join(names)},)".'
        )
    return names


def _looks_like_axes(name: str) -> bool:
    """Letters that are close in the alphabet, as in aa, ac or ijk, do not make a word."""
    return name.isalpha() and ord(max(name)) - ord(min(name)) < max(len(name), 3)


def read_output(text: str) -> str | Tensor:
    """The output of `Equivariant`."""
    plural = text.strip().lower().removesuffix("s") + "s"
    return plural if plural in ("nodes", "edges") else read_tensor(text)


def read_sizes(text: str) -> dict[str, int | None]:
    """Such as ``a=4,b=1``. A kind may be ``stable``."""
    sizes: dict[str, int | None] = {}
    for pair in "=".join(map(str.strip, re.split("[=:]", text))).replace(",", " ").split():
        found = re.fullmatch(r"([^=]+)=(?:([0-9]+)|stable|none)", pair, re.IGNORECASE)
        if not found:
            raise InvalidValueError(
                f"Cannot read {shown(pair)}. Give one whole number, such as 4, or one for each "
                "kind, such as a=4,b=1."
            )
        if found[1] in sizes:
            raise InvalidValueError(f"The kind {shown(found[1])} is given twice. Keep one.")
        sizes[found[1]] = from_digits(found[2]) if found[2] else None
    return sizes
