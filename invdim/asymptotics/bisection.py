"""Searches over the integers."""

from collections.abc import Callable
from typing import Any


def peak(function: Callable[[int], Any], low: int, high: int, slack: int = 0) -> int:
    """Where a function that rises and then falls is largest, give or take the `slack`."""
    while high - low > 2 + slack:
        left, right = low + (high - low) // 3, high - (high - low) // 3
        low, high = (left, high) if function(left) < function(right) else (low, right)
    return max(range(low, high + 1, 1 + slack), key=function) if high > low else low


def last_true(holds: Callable[[int], bool], low: int, last: int) -> int:
    """The end of the run, from `low` up to at most `last`, on which a condition holds."""
    high = low
    while high == low:
        if low == last:
            return last
        high = min(2 * low, last)
        if holds(high):
            low = high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if holds(middle) else (low, middle)
    return low
