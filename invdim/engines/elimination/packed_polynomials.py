"""Sparse polynomials modulo many primes at once, changed by triangular matrices along lines.

Multiplying by an exponential, shifting one variable by another and taking moments all move each
monomial along one fixed direction of exponents. So each is a *sweep*: group the monomials into
lines in that direction, and multiply each line by a triangular matrix. The grouping is one sort,
shared by all primes (the *lanes*), and the products run in BLAS.

Residues are kept in [-p/2, p/2]. The caller's primes must be below 2^24, and small enough for a
line's sum of products to stay below 2^52. Floating point is then exact.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Name = Any
Integers = NDArray[np.int64]
Matrices = Callable[[int], Integers]
"""For lines of a given length, one matrix for each lane, indexed [lane, to, from]."""

_WORD_BITS = 63
_BLOCK = 1 << 14
"""Entries handled at a time, so that they stay in the processor's cache."""


class _Field(NamedTuple):
    word: int
    shift: int
    mask: int


class LanePolynomial:
    """One set of monomials, with a coefficient in each lane.

    Variables are named by integers. Their exponents are packed into as few 63-bit words as
    `reserve` allows.
    """

    def __init__(self, primes: list[int], monomial: Mapping[Name, int]) -> None:
        self._primes = np.array(primes, dtype=np.int64)[:, None, None]
        self._moduli = self._primes.astype(float)
        self._fields = {name: _Field(i, 0, -1) for i, name in enumerate(monomial)}
        self._words = [np.array([power], dtype=np.int64) for power in monomial.values()]
        # The last column is a zero, which stands in for the monomials that a line lacks.
        self._values = np.tile(np.array([1, 0], dtype=np.float32), (len(primes), 1))
        self._buffers = [np.empty(0, dtype=np.float32)] * 2

    def __len__(self) -> int:
        return len(self._words[0])

    def exponents(self, variable: Name) -> Integers:
        """The exponent of one variable in each monomial."""
        word, shift, mask = self._fields[variable]
        exponents = self._words[word] >> shift
        exponents &= mask
        return exponents

    def residues(self) -> Integers:
        """The coefficients, indexed [lane, monomial]."""
        residues: Integers = self._values[:, :-1].astype(np.int64) % self._primes[:, 0]
        return residues

    def reserve(self, bounds: Mapping[Name, int]) -> None:
        """Repack with room for these exponents. The slots of all other variables are freed."""
        fields, words, used = {}, [np.zeros(len(self), dtype=np.int64)], 0
        for variable, bound in bounds.items():
            bits = bound.bit_length()
            if used + bits > _WORD_BITS:
                words.append(np.zeros_like(words[0]))
                used = 0
            fields[variable] = _Field(len(words) - 1, used, (1 << bits) - 1)
            if variable in self._fields:
                exponents = self.exponents(variable)
                exponents <<= used
                words[-1] |= exponents
            used += bits
        self._fields, self._words = fields, words

    def keep(self, wanted: NDArray[np.bool_]) -> None:
        """Drop all other monomials."""
        self._words = [word[wanted] for word in self._words]
        columns = np.flatnonzero(np.append(wanted, True))
        values = self._spare_values(len(columns) - 1)
        self._values = self._values.take(columns, axis=1, out=values, mode="clip")

    @contextmanager
    def only(self, wanted: NDArray[np.bool_], tag: Name) -> Iterator[None]:
        """Set the other monomials aside within the block. `tag` is a spare variable of one bit."""
        others = np.flatnonzero(~wanted)
        words = [word[others] for word in self._words]
        words[self._fields[tag].word] += 1 << self._fields[tag].shift
        values = self._values.take(np.append(others, len(self)), axis=1, mode="clip")
        self.keep(wanted)
        yield
        self._words = [np.concatenate(pair) for pair in zip(self._words, words, strict=True)]
        joined = self._spare_values(len(self))
        self._values = np.concatenate([self._values[:, :-1], values], axis=1, out=joined)
        del others, words, values
        self.sweep(tag, {tag: -1}, lambda n: np.ones_like(self._primes).repeat(n, 2), merge=True)

    def multiply_by_power(self, variable: Name, exponent: int) -> None:
        """Raise one exponent of every monomial."""
        self._words[self._fields[variable].word] += exponent << self._fields[variable].shift

    def drop_zeros(self) -> None:
        """Drop the monomials that have cancelled in every lane."""
        self.keep(np.asarray(self._values[:, :-1].any(axis=0)))

    def sweep(
        self,
        source: Name,
        direction: Mapping[Name, int],
        matrices: Matrices,
        *,
        merge: bool = False,
    ) -> None:
        """Move monomials along `direction`, which must lower the exponent of `source`.

        A monomial's position on its line is the number of moves that it has left. With `merge`,
        the matrices have one row, and only the end of each line remains.
        """
        moves = [0] * len(self._words)
        for variable, change in direction.items():
            moves[self._fields[variable].word] += change << self._fields[variable].shift
        positions = self.exponents(source)
        if direction[source] != -1:
            positions //= -direction[source]
        longest = int(positions.max(initial=0)) + 1
        if longest == 1:
            return
        ends = [word + positions * move for word, move in zip(self._words, moves, strict=True)]
        ends, lengths, sources = _group_into_lines(ends, positions)

        matrix = _balanced(matrices(longest).astype(float), self._moduli)
        size = len(lengths) if merge else len(sources)
        words = [np.empty(size, dtype=np.int64) for _ in ends]
        values = self._spare_values(size)
        read = written = 0
        for lines, length in _blocks(lengths):
            count, kept = lines.stop - lines.start, 1 if merge else length
            target = slice(written, written + count * kept)
            for word, end, move in zip(words, ends, moves, strict=True):
                word[target] = (end[lines] - move * np.arange(kept)[:, None]).ravel()
            block = sources[read : read + count * length].reshape(count, length).T.copy()
            self._multiply(block, matrix[:, :kept, :length], values[:, target])
            read, written = read + block.size, target.stop
        self._words, self._values = words, values

    def _spare_values(self, size: int) -> NDArray[np.float32]:
        # Two buffers take turns: touching fresh memory costs as much as the arithmetic.
        self._buffers.reverse()
        needed = len(self._primes) * (size + 1)
        if len(self._buffers[0]) < needed:
            self._buffers[0] = np.empty(needed * 3 // 2, dtype=np.float32)
        values = self._buffers[0][:needed].reshape(len(self._primes), -1)
        values[:, -1] = 0
        return values

    def _multiply(
        self, block: Integers, matrix: NDArray[np.float64], target: NDArray[np.float32]
    ) -> None:
        stride = max(1, _BLOCK // block.size)
        for first in range(0, len(matrix), stride):
            lanes = slice(first, first + stride)
            lines = self._values[lanes].take(block, axis=1, mode="clip").astype(float)
            product = _balanced(matrix[lanes] @ lines, self._moduli[lanes])
            target[lanes] = product.reshape(len(product), -1)


def _balanced(numbers: NDArray[np.float64], moduli: NDArray[np.float64]) -> NDArray[np.float64]:
    """Reduce whole numbers to about [-p/2, p/2], in place."""
    excess = numbers * (1 / moduli)
    np.rint(excess, out=excess)
    excess *= moduli
    numbers -= excess
    return numbers


def _group_into_lines(
    ends: list[Integers], positions: Integers
) -> tuple[list[Integers], Integers, Integers]:
    """Return the lines by ascending length: their ends, their lengths, and their monomials."""
    count = len(positions)
    order, keys = _sort(_one_word(ends))
    starts = np.concatenate([[True], keys[1:] != keys[:-1]]).nonzero()[0]
    sorted_positions = positions.astype(np.uint16)[order]
    lengths = np.maximum.reduceat(sorted_positions, starts) + np.uint16(1)
    by_length = np.argsort(lengths, kind="stable")
    sorted_lengths = lengths[by_length].astype(np.int64)
    offsets = np.empty(len(starts), dtype=np.int64)
    offsets[by_length] = np.cumsum(sorted_lengths) - sorted_lengths
    places = np.repeat(offsets, np.concatenate([starts[1:], [count]]) - starts)
    places += sorted_positions
    sources = np.full(int(sorted_lengths.sum()), count, dtype=np.int64)
    sources[places] = order
    firsts = order[starts[by_length]]
    return [end[firsts] for end in ends], sorted_lengths, sources


def _one_word(words: list[Integers]) -> Integers:
    """Keys that are equal exactly where all the words are."""
    keys = words[0]
    for word in words[1:]:
        ranks = [np.unique(part, return_inverse=True)[1] for part in (keys, word)]
        keys = ranks[0] * len(word) + ranks[1]
    return keys


def _sort(keys: Integers) -> tuple[Integers, Integers]:
    """The sorting permutation and the sorted keys."""
    index_bits = len(keys).bit_length()
    if int(keys.max()).bit_length() + index_bits > _WORD_BITS:
        order = np.argsort(keys)
        return order, keys[order]
    # A plain sort that carries the index in the low bits is several times faster than argsort.
    tagged = keys << index_bits
    tagged |= np.arange(len(keys))
    tagged.sort()
    order = tagged & ((1 << index_bits) - 1)
    tagged >>= index_bits
    return order, tagged


def _blocks(lengths: Integers) -> Iterator[tuple[slice, int]]:
    """Cut the lines into runs of one length that fit the cache."""
    borders = [0, *(np.flatnonzero(lengths[1:] != lengths[:-1]) + 1).tolist(), len(lengths)]
    for first, stop in pairwise(borders):
        length = int(lengths[first])
        stride = max(1, _BLOCK // length)
        for start in range(first, stop, stride):
            yield slice(start, min(start + stride, stop)), length
