"""Runs recorded sweeps modulo several primes (the *lanes*), as exact floating-point products.

Residues are kept in [-p/2, p/2]. The primes must be below 2^24, so that a residue fits single
precision, and small enough for a line's sum of products to stay below 2^52. Sums are reduced only
when the next product could pass that.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Residues = NDArray[np.float32]

_EXACT = 2.0**52
_IN_CACHE = 1 << 18
"""Entries handled at a time. A few lanes go through all the sweeps while they are in the cache."""


class Group(NamedTuple):
    """Lines that are multiplied in one call."""

    length: int
    kept: int
    """The rows of the result."""
    n_lines: int


class Matrix(NamedTuple):
    """Indexed [lane, to, from]. Its corners serve shorter lines."""

    entries: Floats
    growth: list[float]
    """By the last position, the most that a product exceeds the largest entry of a line."""


class Matrices:
    """Makes a sweep's matrix once, and again only for longer lines."""

    def __init__(self, make: Callable[[int], Floats]) -> None:
        self._make, self._matrix = make, Matrix(np.empty(0), [])

    def at_least(self, length: int) -> Matrix:
        """For lines up to this length."""
        if len((matrix := self._matrix).growth) < length:
            entries = self._make(length)
            growth = abs(entries).max(axis=0).cumsum(axis=1).max(axis=0).tolist()
            matrix = self._matrix = Matrix(entries, growth)
        return matrix


class Sweep(NamedTuple):
    """Gather the coefficients from these slots, and multiply them group by group."""

    sources: Integers
    groups: list[Group]
    matrix: Matrix


def balanced(numbers: Floats, moduli: Floats, excess: Floats | None = None) -> Floats:
    """Reduce whole numbers to about [-p/2, p/2], in place. `excess` is room to work in."""
    numbers -= _excess(numbers, moduli, excess)
    return numbers


def _excess(numbers: Floats, moduli: Floats, room: Floats | None) -> Floats:
    room = np.multiply(numbers, 1 / moduli, out=room)
    np.rint(room, out=room)
    room *= moduli
    return room


class Program(NamedTuple):
    """Some columns of the coefficients go through the sweeps, and then stand in these slots."""

    columns: Integers
    sweeps: Sequence[Sweep]
    slots: Integers


def run(program: Program, values: Residues, found: Residues, moduli: Floats) -> None:
    """Read `values` and fill `found`. Both are indexed [lane, monomial, place in the tile]."""
    (columns, sweeps, slots), reduced = program, moduli.max() / 2 + 1
    (n_lanes, _, tile), n_given = values.shape, len(columns)
    if not sweeps:
        chosen = columns[slots - 1]
        for lane in range(n_lanes):
            values[lane].take(chosen, axis=0, out=found[lane], mode="clip")
        return
    size = 1 + n_given + sum(g.kept * g.n_lines for sweep in sweeps for g in sweep.groups)
    longest = max(len(slots), *(len(sweep.sources) for sweep in sweeps))
    n_rounds = -(-n_lanes // max(1, _IN_CACHE // (size * tile)))
    width = -(-n_lanes // n_rounds)
    state, buffers = np.empty((width, size, tile)), np.empty((2, width * longest * tile))
    state[:, 0] = 0

    def view(buffer: int, size: int) -> Floats:
        return buffers[buffer, : width * size * tile].reshape(width, size, tile)

    steps, bound, written = [], reduced, 1 + n_given
    for sources, groups, (entries, growth) in sweeps:
        lines, products, read, n_safe, before = view(0, len(sources)), [], 0, 0, bound
        for length, kept, n_lines in groups:  # by ascending length, so the safe ones come first
            given = lines[:, read : (read := read + length * n_lines)].reshape(width, length, -1)
            target = state[:, written : (written := written + kept * n_lines)]
            products.append((entries[:, :kept, :length], given, target.reshape(width, kept, -1)))
            is_safe = before == reduced or before * growth[length - 1] <= _EXACT
            bound = max(bound, (before if is_safe else reduced) * growth[length - 1])
            n_safe = read if is_safe else n_safe
        steps.append((sources, lines, lines[:, n_safe:], view(1, read - n_safe), products))

    taken = np.empty((width, n_given, tile), dtype=np.float32)
    last, spare = view(0, len(slots)), view(1, len(slots))
    for start in range(0, n_lanes, width):
        lanes = slice(min(start, n_lanes - width), min(start + width, n_lanes))
        primes = moduli[lanes, None] if width > 1 else moduli[start, 0]
        state[:, 1 : 1 + n_given] = values[lanes].take(columns, axis=1, out=taken, mode="clip")
        for sources, lines, large, excess, products in steps:
            state.take(sources, axis=1, out=lines, mode="clip")
            if large.size:
                balanced(large, primes, excess)
            for entries, given, target in products:
                np.matmul(entries[lanes], given, out=target)
        state.take(slots, axis=1, out=last, mode="clip")
        np.subtract(last, _excess(last, primes, spare), out=found[lanes], casting="same_kind")
