"""Permutations in cycle notation, counted from 1, as GAP, Magma and Sage write them."""

import re
from typing import Any, NoReturn

from invdim._support.validation import shown
from invdim.errors import InvalidValueError, LimitError

MAX_CHARACTERS = 10**6
MAX_POINT = 10**6
MAX_IMAGES = 10**7

_HEAD = re.compile(
    r"(?:\w+ ?:?= ?)?(?:(?:Permutation)?Group ?\((?P<call>.*)\)"
    r"|Permutation Group with generators (?P<printed>.*)"
    r"|(?:PermutationGroup ?< ?|sub ?< ?Sym ?\( ?)(?P<degree>[0-9]+)[ )]*\|(?P<magma>.*)>)"
)
_CYCLE = re.compile(r"\( ?(?:[0-9]++(?:(?: ?, ?| )[0-9]++)*+ ?,? ?)?\)")
_GENERATOR = re.compile(r" ?(['\"]?)c(?: ?\*? ?c)*+\1 ?")
"""With c in the place of each cycle."""


def read_cycles(given: str | list[str]) -> tuple[tuple[int, ...], ...]:
    """The images of 0, 1, 2, ... up to the largest point that is named, for each generator."""
    texts = [given] if isinstance(given, str) else given
    if sum(map(len, texts)) > MAX_CHARACTERS:
        _refuse_size(f"have more than {MAX_CHARACTERS} characters")
    if isinstance(given, str) and "[" not in given and re.search(r"\)[ \r]*\n\s*\(", given):
        # Magma prints one generator on each line, and GAP breaks one over several.
        _refuse(given, "a new line may or may not start a generator. Give a list of strings")
    read = [_read(text) for text in texts]
    moves = [move for _, found in read for move in found]
    n = max(degree for degree, _ in read)
    if not n:
        _refuse(texts[0], 'it names no point. For the trivial group on 3 points, write "(3)"')
    if n * len(moves) > MAX_IMAGES:
        _refuse_size(f"have more than {MAX_IMAGES} images in all")
    identity = list(range(n))
    generators = []
    for move in moves:
        images = identity.copy()
        for point, image in move.items():
            images[point - 1] = image - 1
        generators.append(tuple(images))
    return tuple(generators)


def _read(text: str) -> tuple[int, list[dict[int, int]]]:
    """The number of points, and where each generator takes those that it names."""
    body = " ".join(re.sub(r"\\\r?\n", "", text).split()).rstrip("; ")
    degree = 0
    if head := _HEAD.fullmatch(body):
        body = (head["call"] or head["printed"] or head["magma"] or "").strip()
        degree = _point(head["degree"] or "0")
    if body.startswith("[") and body.endswith("]"):
        body = body[1:-1]
    body = re.sub(r"Id\((?:\w+|\$)\)", "()", body)
    cycles = iter(_CYCLE.findall(body))
    shapes = _CYCLE.sub("c", body).split(",")
    if "c" in body or not all(map(_GENERATOR.fullmatch, shapes)):
        _refuse(text, 'write cycles such as "(1,2,3)(4,5)", with commas between generators')
    moves = [_move(text, [next(cycles) for _ in range(shape.count("c"))]) for shape in shapes]
    largest = max(max(move, default=0) for move in moves)
    if largest > degree > 0:
        _refuse(text, f"it names the point {largest} in a group on {degree} points")
    return max(degree, largest), moves


def _move(text: str, written: list[str]) -> dict[int, int]:
    cycles = [[_point(digits) for digits in re.findall("[0-9]+", cycle)] for cycle in written]
    move = {a: b for c in cycles for a, b in zip(c, c[1:] + c[:1], strict=True)}
    if 0 in move:
        _refuse(text, "cycles count from 1. Add 1 to each point")
    if max(map(len, cycles)) == 1 and max(move) > 9:
        _refuse(text, "put commas or spaces between the points of a cycle")
    if len(move) < sum(map(len, cycles)):
        _refuse(
            text,
            "a point occurs twice in one generator. Multiply its cycles out, or put a comma "
            "between two generators",
        )
    return move


def _point(digits: str) -> int:
    if len(digits) > 20 or int(digits) > MAX_POINT:
        _refuse_size(f"name a point past {MAX_POINT}")
    return int(digits)


def _refuse(text: str, reason: str) -> NoReturn:
    raise InvalidValueError(f"Cannot read {shown(text)} as cycles: {reason}.")


def _refuse_size(fault: str) -> NoReturn:
    raise LimitError(f"The cycles {fault}, which is the limit. Give lists of images.")


def as_text(generators: list[Any]) -> list[str] | None:
    """The text form of generators that look like cycles, each a tuple or a list of them."""
    found = []
    for generator in generators:
        is_cycle = isinstance(generator, tuple) and all(type(x) is int for x in generator)
        cycles = [generator] if is_cycle else generator
        if not isinstance(cycles, list | tuple):
            return None
        if not all(isinstance(cycle, list | tuple) for cycle in cycles):
            return None
        points = [point for cycle in cycles for point in cycle]
        if not all(type(point) is int and 0 <= point <= MAX_POINT for point in points):
            return None
        if len(set(points)) < len(points):
            return None
        found.append(cycles)
    if not any(cycle for cycles in found for cycle in cycles):
        return None
    shift = any(0 in cycle for cycles in found for cycle in cycles)
    return [
        "".join(f"({','.join(str(point + shift) for point in cycle)})" for cycle in cycles) or "()"
        for cycles in found
    ]
