"""Lists the patterns of a basis, if it is affordable, and picks the way to evaluate them."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from math import factorial, prod

from flint import fmpz

from invdim._support.digits import to_digits
from invdim._support.limits import refuse_if_costly
from invdim.counts.queries import dimensions
from invdim.enumeration.canonical import Component
from invdim.enumeration.factors import tensors_of
from invdim.enumeration.pattern import Pattern, components_of, factors_of, patterns
from invdim.errors import LimitError
from invdim.features.bases.basis import Basis
from invdim.features.bases.graphs import HermiteBasis, HomomorphismBasis, MonomialBasis
from invdim.features.bases.sets import SetBasis
from invdim.spaces import Space, schema_of
from invdim.spaces.needs import COORDINATES

BASES = {"monomial": MonomialBasis, "hermite": HermiteBasis, "homomorphism": HomomorphismBasis}
MAX_DEGREE = 170
"""Past it, a factorial is no float."""
_LAST_COUNTED = 50
"""Graphs have far too many features well before it, and counting further is slow."""


def count_features(space: Space, max_degree: int, connected: bool = False) -> int:
    """The number of patterns of degrees 1 to `max_degree`."""
    _check_degree(max_degree)
    counted = min(max_degree, _LAST_COUNTED) if tensors_of(space).edges.dim else max_degree
    COORDINATES.check(schema_of(space))
    count = sum(dimensions(space, counted, connected=connected)[1:])
    if counted < max_degree:
        raise LimitError(f"This basis has more than {to_digits(count)} features. Lower max_degree.")
    return count


def _check_degree(degree: int) -> None:
    if degree > MAX_DEGREE:
        raise LimitError(f"Features go up to degree {MAX_DEGREE}. Choose a lower degree.")


def check_chosen(listed: Sequence[Pattern], family: str) -> None:
    """Refuse single patterns that take too long to plan."""
    _check_degree(max(pattern.degree for pattern in listed))
    if family == "homomorphism":
        seconds, memory = 5e-4 * len(listed), 4e3 * len(listed)
    elif not tensors_of(listed[0].space).edges.dim:
        # The recursion has a row for each part of a pattern, which the patterns largely share.
        steps = max(len(set(components_of(p))) * _n_parts(components_of(p)) for p in listed)
        seconds, memory = 1e-5 * steps, 150 * steps
    else:
        monomials = [
            prod(f[3] // 2 + 1.0 for f in factors_of(p)) if family == "hermite" else 1
            for p in listed
        ]
        distinct = [n / min(n, p.n_automorphisms) for n, p in zip(monomials, listed, strict=True)]
        partitions = sum(n * _n_partitions(p) for n, p in zip(distinct, listed, strict=True))
        overlaps = max(n * _n_overlaps(p) for n, p in zip(distinct, listed, strict=True))
        seconds = 1.5e-4 * (sum(monomials) + partitions + overlaps)
        memory = 4e3 * sum(distinct) + 500 * sum(monomials)
    refuse_if_costly(
        "Planning these patterns",
        min(seconds, 1e200),
        memory,
        'Choose patterns with fewer nodes and lower powers, or basis="homomorphism".',
    )


def _n_parts(components: Sequence[Component]) -> float:
    return prod(n + 1.0 for n in Counter(components).values())


def _n_partitions(pattern: Pattern) -> float:
    """One-to-one sums run over the partitions of each component's nodes."""
    return float(fmpz.bell_number(min(max(p.n_nodes for p in components_of(pattern)), 100) - 1))


def _n_overlaps(pattern: Pattern) -> float:
    """They also run over the overlaps of components, which the patterns largely share."""
    count = len(components_of(pattern))
    if count < 2:
        return 0
    orders = prod(map(factorial, Counter(components_of(pattern)).values()))
    groupings = max(int(fmpz.bell_number(count)) // orders, int(fmpz(count).partitions_p()))
    return max(5.0 ** min(pattern.n_nodes - count, 200), 0.05 * min(groupings, 10**100) ** 1.5)


def check_affordable(
    space: Space, max_degree: int, family: str, connected: bool = False, copies: float = 0
) -> None:
    """Refuse a basis that takes too long to plan, or too much memory with `copies` of each value."""
    count = count_features(space, max_degree, connected)
    expanded = family != "homomorphism" and tensors_of(space).edges.dim
    seconds, memory = (1e-4 * 2.5**max_degree, 2e4) if expanded else (5e-4, 4e3)
    refuse_if_costly(
        f"A basis of {to_digits(count)} features",
        seconds * min(count, 10**200),
        (memory + 8 * copies) * min(count, 10**200),
        "Lower max_degree; for InvariantFeatures, connected=True or patterns= also give fewer.",
    )


@lru_cache(maxsize=16)
def patterns_up_to(space: Space, max_degree: int, connected: bool = False) -> tuple[Pattern, ...]:
    """The patterns of degrees 1 to `max_degree`, by degree."""
    return tuple(
        p for k in range(1, max_degree + 1) for p in patterns(space, k, connected=connected)
    )


@lru_cache(maxsize=16)
def basis_for(listed: tuple[Pattern, ...], family: str) -> Basis:
    """Planning is the slow part, so recent bases are kept."""
    on_sets = family != "homomorphism" and not tensors_of(listed[0].space).edges.dim
    return (SetBasis if on_sets else BASES[family])(listed, family)
