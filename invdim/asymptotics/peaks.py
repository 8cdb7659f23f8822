"""Sums over many integer points, from a coarse lattice on each smooth peak of the terms."""

import heapq
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations
from math import acos, gcd, inf, pi, prod, sqrt
from typing import Any, NamedTuple

Point = tuple[int, ...]


class Terms(NamedTuple):
    """The terms of a sum, over the points with no negative coordinate."""

    height: Callable[[Point], Any]
    """The logarithm of a smooth function, or -inf."""
    is_term: Callable[[Point], bool]
    """Whether the sum takes the function's value here, and not 0."""
    periods: Sequence[int]
    """Of `is_term`, along each axis."""


class Cover(NamedTuple):
    """The points to add up, each with the number of points that it stands for."""

    points: dict[Point, int]
    top: Any
    """The height of the largest term."""
    depth: float
    """The terms left out are at least this far below it."""


def summits(terms: Terms, starts: Iterable[Point], depth: float) -> list[Point]:
    """The peaks above the starts that are within `depth` of the highest, highest first."""
    found = sorted({_climb(terms, start) for start in starts}, key=terms.height, reverse=True)
    return [peak for peak in found if terms.height(peak) > terms.height(found[0]) - depth]


def _climb(terms: Terms, point: Point) -> Point:
    steps = [max(1, max(point) // 4)] * len(point)
    while True:
        before = point, max(steps)
        for axis, step in enumerate(steps):
            tried = (point, _moved(point, axis, -step), _moved(point, axis, step))
            if (best := max(tried, key=terms.height)) == point:
                steps[axis] = max(1, step // 4)
            else:
                point, steps[axis] = best, step + step // 2 + 1
        if before == (point, 1):
            return point


def _moved(point: Point, axis: int, step: int) -> Point:
    return (*point[:axis], max(0, point[axis] + step), *point[axis + 1 :])


def cover(
    terms: Terms, peaks: Sequence[Point], depth: float, margins: Sequence[int], most: int
) -> Cover:
    """At most about `most` points for each peak. Its lower sides reach further by the `margins`."""
    strides: dict[Point, list[int]] = {}
    for peak in peaks:
        if not any(_is_near(peak, other, steps) for other, steps in strides.items()):
            strides[peak] = [_stride(terms, peak, axis, depth) for axis in range(len(peak))]
    parts = [_flood(terms, [peak], steps, depth, margins, most) for peak, steps in strides.items()]
    if any(_overlap(one, other) for one, other in combinations(parts, 2)):
        finest = [min(steps) for steps in zip(*strides.values(), strict=True)]
        return _flood(terms, list(strides), finest, depth, margins, most * len(parts))
    points = {point: cell for part in parts for point, cell in part.points.items()}
    return Cover(points, max(part.top for part in parts), min(part.depth for part in parts))


def _is_near(point: Point, other: Point, strides: Sequence[int]) -> bool:
    return all(abs(x - y) <= step for x, y, step in zip(point, other, strides, strict=True))


def _overlap(one: Cover, other: Cover) -> bool:
    axes = zip(zip(*one.points, strict=True), zip(*other.points, strict=True), strict=True)
    return all(min(xs) <= max(ys) and min(ys) <= max(xs) for xs, ys in axes)


def _stride(terms: Terms, peak: Point, axis: int, depth: float) -> int:
    """The longest step that changes the sum by less than exp(-depth), if the peak is Poisson's."""

    def bend(step: int) -> float:
        if step > peak[axis]:
            return inf
        sides = (terms.height(_moved(peak, axis, way)) for way in (-step, step))
        return float(2 * terms.height(peak) - sum(sides))

    step = 2
    while bend(step) < 0.5:
        step *= 2
    variance, needed = step**2 / bend(step), 1.2 * depth
    if needed >= 2 * variance or bend(int(1.3 * sqrt(2 * needed * variance))) == inf:
        return 1
    period = terms.periods[axis]
    longest = int(2 * pi / acos(1 - needed / variance)) // period
    return next((step for step in range(longest, 1, -1) if gcd(step, period) == 1), 1)


def _flood(
    terms: Terms,
    peaks: Sequence[Point],
    strides: Sequence[int],
    depth: float,
    margins: Sequence[int],
    most: int,
) -> Cover:
    """Go down from the peaks, always to the highest point next to those taken."""
    queue: list[tuple[Any, Point, Point]] = []
    seen: set[Point] = set()
    margins = [margin * (margin > step) for margin, step in zip(margins, strides, strict=True)]

    def offer(point: Point, peak: Point) -> None:
        if point not in seen and min(point) >= 0:
            seen.add(point)
            axes = zip(point, peak, margins, strict=True)
            raised = tuple(max(x, min(x + margin, summit)) for x, summit, margin in axes)
            if (height := max(terms.height(point), terms.height(raised))) > -inf:
                heapq.heappush(queue, (-height, point, peak))

    for peak in peaks:
        axes = zip(peak, peaks[0], strides, strict=True)
        offer(tuple(x + (origin - x) % step for x, origin, step in axes), peak)
    points: dict[Point, int] = {}
    top = -inf
    while queue and (reached := top + queue[0][0]) < depth:
        if len(points) == most:
            return Cover(points, top, max(0, float(reached)))
        _, point, peak = heapq.heappop(queue)
        points[point] = prod(strides)
        if terms.is_term(point):
            top = max(top, terms.height(point))
        for axis, step in enumerate(strides):
            for way in (-step, step):
                offer((*point[:axis], point[axis] + way, *point[axis + 1 :]), peak)
    return Cover(points, top, depth)
