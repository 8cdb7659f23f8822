"""m(k), the number of features up to degree k: exact up to a fixed degree, then estimated."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate
from math import log
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from invdim.asymptotics.growth import critical_exponent, estimate
from invdim.counts.queries import dimensions
from invdim.spaces import Space, schema_of
from invdim.spaces.characters import ONE
from invdim.store.shipped import shipped_degree

_EXACT_BY_ARITY = {1: 2000, 2: 60, 3: 30, 4: 20}
_EXACT_WITH_ROTATIONS = 200
_ONE_BY_ONE = 8
"""Up to here, a huge group may have counts at one degree and not at the next."""


class ExactSizes(NamedTuple):
    """m(0), m(1), ..., and their logarithms. The latter are NaN where a degree adds no feature."""

    sizes: list[int]
    logs: NDArray[np.float64]


def exact_degree(space: Space) -> int:
    """How far a rate tabulates the counts. It depends on the space alone; see docs/limits.md."""
    if not schema_of(space).has_sizes:
        return _EXACT_BY_ARITY[1]
    if schema_of(space).group:
        return _EXACT_WITH_ROTATIONS
    arity = schema_of(space).stable_size(1) - schema_of(space).stable_size(0)
    return max(
        _EXACT_BY_ARITY.get(arity, max(2, 60 // arity)), shipped_degree(schema_of(space).key)
    )


def horizons(space: Space) -> Iterator[int]:
    """Growing degrees, `exact_degree` among them, so that a search counts no more than it needs."""
    last, degree = exact_degree(space), max(shipped_degree(schema_of(space).key), 1)
    while True:
        yield degree
        if degree >= last:
            degree += 1 + degree // 8
        else:
            degree = min(degree + (1 if degree < _ONE_BY_ONE else degree // 2), last)


@lru_cache(maxsize=256)
def exact_sizes(space: Space, max_degree: int) -> ExactSizes:
    """The exact sizes up to a degree."""
    counts = dimensions(space, max_degree)
    # A constant function has no gradient, but the constant maps are biases, which are fitted.
    if not schema_of(space).has_sizes or schema_of(space).characters.output == ONE:
        counts[0] = 0
    sizes = list(accumulate(counts))
    logs = [log(size) if added else np.nan for size, added in zip(sizes, counts, strict=True)]
    return ExactSizes(sizes, np.array(logs))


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
