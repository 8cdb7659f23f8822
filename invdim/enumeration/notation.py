"""The text form of a pattern, and its polynomial as a readable sum."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from invdim._support.digits import from_digits
from invdim._support.limits import refuse_unless_forced
from invdim._support.validation import shown
from invdim.enumeration.factors import NODE, Factor, NodesAndEdges
from invdim.errors import InvalidValueError

MAX_FACTORS = 100_000

Described = tuple[str, Any, Any, int, int]
"""Words that name a factor, its first node, its second node or None, its channel, its power."""

_NAME = r"[A-Za-z][A-Za-z0-9_]*"
_FACTOR = re.compile(rf"({_NAME})(?:([->])({_NAME}))?(?::([0-9]+))?(?:\^([0-9]+))?")


def node_name(node: int) -> str:
    """a to z, then a1 to z1, and so on."""
    return chr(ord("a") + node % 26) + str(node // 26 or "")


def write(factors: Sequence[Factor], tensors: NodesAndEdges) -> str:
    """Such as `a-b^2 b-c c:1`."""
    words = []
    for factor in factors:
        i, j, channel, power = factor
        word = node_name(i)
        if j != NODE:
            word += (">" if tensors.directed else "-") + node_name(j)
        if tensors.of(factor).dim > 1:
            word += f":{channel}"
        words.append(word + (f"^{power}" if power > 1 else ""))
    return " ".join(words) or "1"


def check_length(n_factors: int) -> None:
    """Refuse to read very many factors."""
    if n_factors > MAX_FACTORS:
        refuse_unless_forced(
            f"This pattern has more than {MAX_FACTORS} factors, which is the limit. Choose a "
            "smaller one, or write a repeated factor as a power in the text form."
        )


def read(text: str, tensors: NodesAndEdges) -> Iterator[Described]:
    """The factors of a text."""
    link = ">" if tensors.directed else "-"
    check_length(len(text.split(maxsplit=MAX_FACTORS)))
    for word in [] if text.strip() == "1" else text.split() or [""]:
        match = _FACTOR.fullmatch(word)
        if not match or match[2] not in (None, link):
            raise InvalidValueError(
                f"Cannot read the factor {shown(word)}. In this space, write a for a node's "
                f"attribute and a{link}b for an edge, then :1 for a channel and ^2 for a power."
            )
        channel, power = from_digits(match[4] or "0"), from_digits(match[5] or "1")
        yield f"The factor {shown(word)}", match[1], match[3], channel, power


def formula(
    factors: Sequence[Factor], nodes: int, automorphisms: str, tensors: NodesAndEdges, latex: bool
) -> str:
    """The orbit sum, indexed as the data are: A[i, j, channel] and x[i, attribute]."""

    def index(node: int) -> str:
        if nodes <= 6:
            return "ijklmn"[node]
        return f"i_{{{node + 1}}}" if latex else f"i{node + 1}"

    def term(factor: Factor) -> str:
        i, j, channel, power = factor
        indices = [index(node) for node in (i, j) if node != NODE]
        indices += [str(channel)] * (tensors.of(factor).dim > 1)
        letter, inside = "x" if j == NODE else "A", ",".join(indices)
        if latex:
            return f"{letter}_{{{inside}}}" + (f"^{{{power}}}" if power > 1 else "")
        return f"{letter}[{inside}]" + (f"^{power}" if power > 1 else "")

    if not factors:
        return "1"
    terms, over = " ".join(map(term, factors)), ",".join(map(index, range(nodes)))
    if latex:
        weight = rf"\frac{{1}}{{{automorphisms}}} " if automorphisms != "1" else ""
        distinct = r"\ \mathrm{distinct}" if nodes > 1 else ""
        return rf"{weight}\sum_{{{over}{distinct}}} {terms}"
    weight = f" / {automorphisms}" if automorphisms != "1" else ""
    return f"sum({terms} over {'distinct ' if nodes > 1 else ''}{over}){weight}"
