"""Connected patterns from all patterns: each pattern is a multiset of connected ones.

JobCost: quadratic in the degree when stable, and size^2 / 2 products of series at a size.
"""

from collections.abc import Sequence

from flint import fmpz_poly

from invdim.engines.arithmetic import divide_exactly, divisors
from invdim.engines.series import coefficients


def stable(counts: Sequence[int]) -> list[int]:
    """The inverse Euler transform."""
    logarithmic, connected = [0], [0]
    for k in range(1, len(counts)):
        logarithmic.append(k * counts[k] - sum(logarithmic[j] * counts[k - j] for j in range(k)))
        repeated = sum(j * connected[j] for j in divisors(k)[:-1])
        connected.append(divide_exactly(logarithmic[k] - repeated, k))
    return connected


def up_to_size(counts_by_size: Sequence[Sequence[int]]) -> list[list[int]]:
    """From the counts at sizes 0, 1, ..., d, the connected counts at each of those sizes.

    The components share the nodes, so the transform must run over nodes and degree together.
    """
    length = len(counts_by_size[0])
    at_size = [fmpz_poly(list(counts)) for counts in counts_by_size]
    on_nodes = [at_size[0]] + [at_size[v] - at_size[v - 1] for v in range(1, len(at_size))]
    logarithmic, connected, total = [fmpz_poly()], [fmpz_poly()], fmpz_poly()
    found = [[0] * length]
    for v in range(1, len(on_nodes)):
        mixed = (logarithmic[j].mul_low(on_nodes[v - j], length) for j in range(1, v))
        logarithmic.append(v * on_nodes[v] - sum(mixed, fmpz_poly()))
        repeated = (j * connected[j].inflate(v // j).truncate(length) for j in divisors(v)[:-1])
        connected.append(divide_exactly(logarithmic[v] - sum(repeated, fmpz_poly()), v))
        total += connected[v]
        found.append(coefficients(total, length))
    return found
