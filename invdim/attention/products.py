"""Products of tall, narrow arrays, in pieces that are too small for BLAS to share among threads.

A fit makes thousands of them. Threads gain nothing there, and on a busy machine each product waits
for them. For the same reason we avoid `scipy.linalg`, which has a second pool of threads.
"""

import numpy as np

from invdim._support.arrays import Array

_MOST_TERMS, _MOST_ROWS, _LEAST_ROWS = 230_000, 8192, 12


def _pieces(rows: int, terms_per_row: int) -> list[slice]:
    stride = min(_MOST_ROWS, _MOST_TERMS // max(terms_per_row, 1))
    if stride < _LEAST_ROWS or rows <= stride:
        return [slice(None)]
    return [slice(first, first + stride) for first in range(0, rows, stride)]


def times(tall: Array, small: Array) -> Array:
    """``tall @ small``."""
    found = np.empty((len(tall), *small.shape[1:]))
    for part in _pieces(len(tall), small.size):
        np.matmul(tall[part], small, out=found[part])
    return found


def cross(a: Array, b: Array) -> Array:
    """``a.T @ b``, for two tall arrays."""
    parts = _pieces(len(a), a[:1].size * b[:1].size)
    return np.asarray(sum(a[part].T @ b[part] for part in parts))
