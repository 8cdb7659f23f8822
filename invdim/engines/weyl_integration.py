"""Counts for point clouds: the formulas for sets, with a weight for the rotations about one axis.

The degree t and the weight z share one variable, by Kronecker's substitution. JobCost: that of sets,
for a series of about the square of the degree in length.
"""

from collections.abc import Sequence
from math import prod

from flint import fmpz_poly

from invdim.engines import multisets
from invdim.engines.arithmetic import divide_exactly
from invdim.engines.jobs import Counts, Method, Runner
from invdim.engines.series import geometric_power
from invdim.spaces.characters import Character
from invdim.spaces.tensor import Rotations


def plan(
    rotations: Rotations, max_degree: int, sizes: Sequence[int] | None, output: Character
) -> Method:
    """Rotations leave the output as it is."""
    width = (rotations.dim - 1) * max_degree + 2
    length = width * (max_degree + 1)

    def compute(_: Runner) -> Counts:
        # A point's coordinates have the weights 0 to dim - 1, shifted from -1, (0,) 1.
        factors = (geometric_power(width + weight, 1, length) for weight in range(rotations.dim))
        point = prod(factors, start=fmpz_poly([1])).truncate(length)
        return {
            size: [
                _invariants(rotations, k, series[k * width : (k + 1) * width])
                for k in range(max_degree + 1)
            ]
            for size, series in multisets.multisets(point, length, sizes, output).items()
        }

    bits = multisets.count_bits(rotations.dim, max_degree, max(sizes) if sizes else None)
    cost = multisets.multiset_cost(length, bits, sizes, output)
    return Method("weights of the rotations", *cost, compute)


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
