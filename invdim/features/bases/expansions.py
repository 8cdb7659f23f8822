"""Writes one-to-one sums as homomorphism sums, and Hermite features as monomial ones."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, permutations, product
from math import factorial, prod

from invdim.enumeration.canonical import NODE, Factor, Piece, joined, pieces_of
from invdim.enumeration.listing import Convention
from invdim.features.bases.homomorphisms import Union


class Expansions:
    """Numbers the connected pieces that it meets, and remembers what it has worked out."""

    def __init__(self, convention: Convention) -> None:
        self._convention = convention
        self.pieces: list[Piece] = []
        self._numbers: dict[Piece, int] = {}
        self._known: dict[Union, Counter[Union]] = {(): Counter({(): 1})}

    def union(self, pieces: Iterable[Piece]) -> Union:
        """The short form of a pattern."""
        numbers = []
        for piece in pieces:
            numbers.append(self._numbers.setdefault(piece, len(self.pieces)))
            if numbers[-1] == len(self.pieces):
                self.pieces.append(piece)
        return tuple(sorted(numbers))

    def _merged(self, factors: Sequence[Factor], image: Sequence[int]) -> Union:
        moved = [(image[i], NODE if j == NODE else image[j], c, p) for i, j, c, p in factors]
        if self._convention.binary:
            kept = [f for f in moved if f[1] == NODE or self._convention.directed or f[0] <= f[1]]
            kept += [(j, i, c, p) for i, j, c, p in set(moved) - set(kept)]
            moved = [f for f in kept if f[1] == NODE] + sorted({f for f in kept if f[1] != NODE})
        return self.union(pieces_of(moved, self._convention.directed))

    def one_to_one(self, union: Union) -> Counter[Union]:
        """The coefficients of homomorphism sums in which the two ends of an edge differ."""
        if union not in self._known:
            self._known[union] = (self._of_connected if len(union) == 1 else self._of_union)(union)
        return self._known[union]

    def _of_connected(self, union: Union) -> Counter[Union]:
        """Möbius inversion over the partitions of the nodes that keep neighbours apart."""
        n_nodes, factors, _ = self.pieces[union[0]]
        partitions: list[tuple[tuple[int, ...], int]] = [((), 1)]
        for node in range(n_nodes):
            before = [min(i, j) for i, j, *_ in factors if max(i, j) == node and j not in (i, NODE)]
            partitions = [
                ((*blocks, block), weight * (-blocks.count(block) or 1))
                for blocks, weight in partitions
                for block in range(max(blocks, default=-1) + 2)
                if all(blocks[other] != block for other in before)
            ]
        found: Counter[Union] = Counter()
        for blocks, weight in partitions:
            found[self._merged(factors, blocks)] += weight
        return found

    def _of_union(self, union: Union) -> Counter[Union]:
        """The product of one piece and the rest, less every way in which the two can overlap."""
        *rest, last = sorted(union, key=lambda number: -self.pieces[number].n_nodes)
        factors = joined(self.pieces[number] for number in (*rest, last))
        first = sum(self.pieces[number].n_nodes for number in rest)
        own = range(first, first + self.pieces[last].n_nodes)
        overlaps: Counter[Union] = Counter()
        for count in range(1, len(own) + 1):
            for nodes, targets in product(
                combinations(own, count), permutations(range(first), count)
            ):
                moves = dict(zip(nodes, targets, strict=True))
                overlaps[self._merged(factors, [moves.get(v, v) for v in range(own.stop)])] += 1
        found: Counter[Union] = Counter()
        parts = self.one_to_one(tuple(sorted(rest))), self.one_to_one((last,))
        for (a, x), (b, y) in product(*(part.items() for part in parts)):
            found[tuple(sorted(a + b))] += x * y
        for overlap, count in overlaps.items():
            for term, coefficient in self.one_to_one(overlap).items():
                found[term] -= count * coefficient
        return found

    def hermite(self, factors: Sequence[Factor]) -> Iterator[tuple[Union, int, Sequence[int]]]:
        """Each monomial of a Hermite product, its coefficient, and the pairs that each factor lost."""
        for lost in product(*(range(factor[3] // 2 + 1) for factor in factors)):
            left = [(i, j, c, p - 2 * n) for (i, j, c, p), n in zip(factors, lost, strict=True)]
            coefficient = prod(
                factorial(p + 2 * n) // (factorial(p) * factorial(n) * (-2) ** n)
                for (*_, p), n in zip(left, lost, strict=True)
            )
            yield self.union(pieces_of(left, self._convention.directed)), coefficient, lost
