"""Counts for point clouds: the formulas for sets, with a weight for the rotations about one axis.

The degree t and the weight z share one variable, by Kronecker's substitution. JobCost: that of sets,
for a series of about the square of the degree in length.
"""

from collections.abc import Sequence
from math import prod

from flint import fmpz_poly

from invdim.engines import multisets
from invdim.engines.arithmetic import divide_exactly
from invdim.engines.jobs import Runner
from invdim.engines.methods import Counts, Method, Problem, tally_of
from invdim.engines.series import coefficients, geometric_power
from invdim.spaces.characters import Size
from invdim.spaces.tensor import Rotations


def method(rotations: Rotations, problem: Problem, sizes: Sequence[Size]) -> Method:
    """Rotations leave the output as it is."""
    max_degree, output, points = (
        problem.max_degree,
        problem.characters.output,
        [n for (n,) in sizes],
    )
    width = (rotations.dim - 1) * max_degree + 2
    length = width * (max_degree + 1)

    def invariants(series: fmpz_poly) -> list[int]:
        flat = coefficients(series, length)
        return [
            _invariants(rotations, k, flat[k * width : (k + 1) * width])
            for k in range(max_degree + 1)
        ]

    def compute(_: Runner) -> Counts:
        # A point's coordinates have the weights 0 to dim - 1, shifted from -1, (0,) 1.
        factors = (geometric_power(width + weight, 1, length) for weight in range(rotations.dim))
        point = prod(factors, start=fmpz_poly([1])).truncate(length)
        found = multisets.multisets(lambda _: point, length, points, output)
        return {size: tally_of(invariants(own)) for size, own in zip(sizes, found, strict=True)}

    bits = multisets.count_bits(rotations.dim, max_degree, points)
    return Method(
        "weights of the rotations", *multisets.cost(length, bits, points, output), compute
    )


def _invariants(rotations: Rotations, degree: int, by_weight: list[int]) -> int:
    """Weyl's integration formula, given the dimension of each weight at one degree."""
    if degree % 2 and rotations != (3, False):  # the group holds x -> -x
        return 0
    if rotations.dim == 3:
        return by_weight[degree] - by_weight[degree + 1]
    rotated = by_weight[degree // 2]
    if not rotations.reflections:
        return rotated
    return divide_exactly(rotated + sum(by_weight[::2]) - sum(by_weight[1::2]), 2)
