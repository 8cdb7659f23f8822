"""m(k), the number of features of degrees 1 to k: exact up to a fixed degree, then estimated."""

from functools import lru_cache
from itertools import accumulate
from math import log
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from invdim.asymptotics.growth import critical_exponent, estimate
from invdim.queries import dimensions
from invdim.spaces import Space
from invdim.store.shipped import shipped_degree

_EXACT_BY_ARITY = {1: 2000, 2: 60, 3: 30, 4: 20}
_EXACT_WITH_ROTATIONS = 200


class ExactSizes(NamedTuple):
    """m(0), m(1), ..., and their logarithms."""

    sizes: list[int]
    logs: NDArray[np.float64]


def exact_degree(space: Space) -> int:
    """How far the counts in a rate are exact. It depends on the space alone; see docs/limits.md."""
    if not space._has_sizes:
        return _EXACT_BY_ARITY[1]
    if space._rotations():
        return _EXACT_WITH_ROTATIONS
    arity = space._stable_size(1) - space._stable_size(0)
    return max(_EXACT_BY_ARITY.get(arity, max(2, 60 // arity)), shipped_degree(space._key()))


def horizons(space: Space) -> list[int]:
    """Growing degrees up to the last exact one, so that a search computes no more counts than it needs."""
    last = exact_degree(space)
    found = [max(shipped_degree(space._key()), last // 8, 1)]
    while found[-1] < last:
        found.append(2 * found[-1])
    return [*found[:-1], last]


@lru_cache(maxsize=256)
def exact_sizes(space: Space, max_degree: int) -> ExactSizes:
    """The exact sizes up to a degree."""
    sizes = [0, *accumulate(dimensions(space, max_degree)[1:])]
    return ExactSizes(sizes, np.array([log(size) if size else -np.inf for size in sizes]))


def estimated_log_size(space: Space, degree: int, *, cumulative: bool) -> float:
    """log m(degree), or the log of its last increment, past the exact counts.

    The estimate's error at the last exact degree is known, and fades at a known rate. Taking it
    off makes the two ranges join smoothly.
    """
    last, error, rate = _anchor(space, cumulative)
    return estimate(space, degree, cumulative).value + error * float((last / degree) ** rate)


@lru_cache(maxsize=256)
def _anchor(space: Space, cumulative: bool) -> tuple[int, float, float]:
    last = exact_degree(space)
    *_, before, size = exact_sizes(space, last).sizes
    error = log(size if cumulative else size - before) - estimate(space, last, cumulative).value
    return last, error, float(critical_exponent(space))
