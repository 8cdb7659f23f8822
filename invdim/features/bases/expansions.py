"""Writes one-to-one sums as homomorphism sums, and Hermite features as monomial ones."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, permutations, product
from math import factorial, prod

from invdim.enumeration.canonical import Component, canonical_components, joined
from invdim.enumeration.factors import NODE, Factor, NodesAndEdges, moved, oriented
from invdim.features.bases.homomorphisms import Union


class Expansions:
    """Numbers the connected components that it meets, and remembers what it has worked out."""

    def __init__(self, tensors: NodesAndEdges) -> None:
        self.tensors = tensors
        self.components: list[Component] = []
        self._numbers: dict[Component, int] = {}
        self._known: dict[Union, Counter[Union]] = {(): Counter({(): 1})}

    def union(self, components: Iterable[Component]) -> Union:
        """The short form of a pattern."""
        numbers = []
        for component in components:
            numbers.append(self._numbers.setdefault(component, len(self.components)))
            if numbers[-1] == len(self.components):
                self.components.append(component)
        return tuple(sorted(numbers))

    def _merged(self, factors: Sequence[Factor], image: Sequence[int]) -> Union:
        found = moved(factors, image)
        if self.tensors.edges.binary:
            edges = oriented([f for f in found if f[1] != NODE], self.tensors.directed)
            found = [f for f in found if f[1] == NODE] + sorted(set(edges))
        return self.union(canonical_components(found, self.tensors.directed))

    def one_to_one(self, union: Union) -> Counter[Union]:
        """The coefficients of homomorphism sums in which the two ends of an edge differ."""
        if union not in self._known:
            self._known[union] = (self._of_connected if len(union) == 1 else self._of_union)(union)
        return self._known[union]

    def _of_connected(self, union: Union) -> Counter[Union]:
        """Möbius inversion over the partitions of the nodes that keep neighbours apart."""
        n_nodes, factors, _ = self.components[union[0]]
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
        """The product of one component and the rest, less every way in which the two can overlap."""
        *rest, last = sorted(union, key=lambda number: -self.components[number].n_nodes)
        factors = joined(self.components[number] for number in (*rest, last))
        first = sum(self.components[number].n_nodes for number in rest)
        own = range(first, first + self.components[last].n_nodes)
        overlaps: Counter[Union] = Counter()
        for count in range(1, len(own) + 1):
            for nodes, ends in product(combinations(own, count), permutations(range(first), count)):
                moves = dict(zip(nodes, ends, strict=True))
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
            yield self.union(canonical_components(left, self.tensors.directed)), coefficient, lost
