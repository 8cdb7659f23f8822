"""Stabiliser chains of permutation groups, by the Schreier-Sims method on whole arrays.

A permutation is the array of its images, so `g[h]` is h followed by g. Random elements only speed
the search: every chain is proved complete.
"""

import random
from collections.abc import Iterator, Sequence
from itertools import islice
from math import prod

import numpy as np
from numpy.typing import NDArray

from invdim.errors import LimitError

Permutations = NDArray[np.int16]
"""One permutation, or one in each row."""

MAX_POINTS = 5000
MAX_ORDER = 10**20
MOST_POINTS = 2**15 - 1
"""What the type of a permutation holds; `force` does not lift it."""


class TooLarge(LimitError):
    """A group is past a limit on cost. Whoever catches this decides about `force`."""


class Level:
    """The orbit of one point, with an element that takes it to each of its images."""

    def __init__(self, point: int, n_points: int) -> None:
        self.point = point
        self.generators: list[Permutations] = []
        self.orbit = [point]
        self.rows = np.full(n_points, -1)
        self.rows[point] = 0
        self.carriers = self.inverses = np.arange(n_points, dtype=np.int16)[None]

    def add(self, generator: Permutations) -> None:
        """Extend the orbit by one more generator."""
        self.generators.append(generator)
        if (self.rows[generator[self.orbit]] >= 0).all():
            return
        carriers, images = list(self.carriers), [g.tolist() for g in self.generators]
        for row, point in enumerate(self.orbit):  # the list grows as it is read
            for g, image in zip(self.generators, images, strict=True):
                if self.rows[image[point]] < 0:
                    self.rows[image[point]] = len(self.orbit)
                    self.orbit.append(image[point])
                    carriers.append(g[carriers[row]])
        self.carriers = np.array(carriers)
        self.inverses = np.empty_like(self.carriers)
        np.put_along_axis(self.inverses, self.carriers, self.carriers[:1], axis=1)


class Chain:
    """A group as levels, each of which fixes the points of those before it."""

    def __init__(self, n_points: int, levels: Sequence[Level] = ()) -> None:
        self.identity = np.arange(n_points, dtype=np.int16)
        self.levels = list(levels)

    @property
    def order(self) -> int:
        """The number of elements."""
        return prod(len(level.orbit) for level in self.levels)

    @property
    def generators(self) -> list[Permutations]:
        """The trivial group has an empty list."""
        return self.levels[0].generators if self.levels else []

    def elements(self) -> Permutations:
        """All of them."""
        found = self.identity[None]
        for level in reversed(self.levels):
            found = level.carriers[:, found].reshape(-1, len(self.identity))
        return found

    def starting_at(self, point: int) -> "Chain":
        """The same group, with this point on the first level."""
        if self.levels and self.levels[0].point == point:
            return self
        n_points, rng = len(self.identity), random.Random(point)
        chain = Chain(n_points, [Level(point, n_points)])
        while chain.order < self.order:
            element = self.identity
            for level in reversed(self.levels):
                element = rng.choice(level.carriers)[element]
            chain.absorb(element[None])
        return chain

    def absorb(self, elements: Permutations) -> bool:
        """Grow by one of these elements, if the chain lacks any."""
        for depth, level in enumerate(self.levels):
            rows = level.rows[elements[:, level.point]]
            if rows.min() < 0:
                return self._grow(elements[rows.argmin()], depth)
            if rows.any():
                elements = level.inverses[rows[:, None], elements]
        rows, points = np.nonzero(elements != self.identity)
        if not len(rows):
            return False
        self.levels.append(Level(int(points[0]), len(self.identity)))
        return self._grow(elements[rows[0]], len(self.levels) - 1)

    def _grow(self, element: Permutations, depth: int) -> bool:
        for level in self.levels[: depth + 1]:
            level.add(element.copy())
        return True


def chain_of(generators: Sequence[Sequence[int]], limited: bool = True) -> Chain:
    """The chain of the group that these permutations generate."""
    n, most = len(generators[0]), MAX_POINTS if limited else MOST_POINTS
    if n > most:
        raise TooLarge(f"The group moves {n} coordinates together; the limit is {most}.")
    given = np.array(generators, dtype=np.int16)
    chain = Chain(given.shape[1])

    def absorb(elements: Permutations) -> bool:
        grew = chain.absorb(elements)
        if limited and chain.order > MAX_ORDER:
            raise TooLarge(f"The group has more than {MAX_ORDER:.0e} elements, which is the limit.")
        return grew

    for element in islice(random_elements(given), 100):
        absorb(element[None])
    # Schreier's lemma: the chain is complete once it holds every carrier times every generator.
    while absorb(given) or any(
        absorb(g[level.carriers]) for level in chain.levels for g in level.generators
    ):
        pass
    return chain


def random_elements(generators: NDArray[np.integer]) -> Iterator[Permutations]:
    """Nearly uniform elements by product replacement; the same in every run."""
    rng = random.Random(0)
    pool = list(generators) * -(-10 // len(generators))
    element = pool[0]
    while True:
        i, j = rng.sample(range(len(pool)), 2)
        pool[i] = pool[i][pool[j]]
        element = element[pool[i]]
        yield element
