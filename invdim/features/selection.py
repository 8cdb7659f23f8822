"""Lists the patterns of a basis, if it is affordable, and picks the way to evaluate them."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from math import factorial, prod

from flint import fmpz

from invdim._support.digits import to_digits
from invdim._support.limits import refuse_if_costly
from invdim.counts.queries import dimensions
from invdim.enumeration.canonical import Piece
from invdim.enumeration.pattern import Pattern, convention_of, patterns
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
    counted = min(max_degree, _LAST_COUNTED) if convention_of(space).edge_dim else max_degree
    COORDINATES.check(schema_of(space))
    count = sum(dimensions(space, counted, connected=connected)[1:])
    if counted < max_degree:
        raise LimitError(f"This basis has more than {to_digits(count)} features. Lower max_degree.")
    return count


def _check_degree(degree: int) -> None:
    if degree > MAX_DEGREE:
        raise LimitError(f"Features go up to degree {MAX_DEGREE}. Choose a lower degree.")


def check_chosen(listed: Sequence[Pattern], kind: str) -> None:
    """Refuse single patterns that take too long to plan."""
    _check_degree(max(pattern.degree for pattern in listed))
    if kind == "homomorphism":
        seconds, memory = 5e-4 * len(listed), 4e3 * len(listed)
    elif not convention_of(listed[0].space).edge_dim:
        # The recursion has a row for each part of a pattern, which the patterns largely share.
        steps = max(len(set(p._pieces)) * _n_parts(p._pieces) for p in listed)
        seconds, memory = 1e-5 * steps, 150 * steps
    else:
        monomials = [
            prod(f[3] // 2 + 1.0 for f in p._factors) if kind == "hermite" else 1 for p in listed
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


def _n_parts(pieces: Sequence[Piece]) -> float:
    return prod(n + 1.0 for n in Counter(pieces).values())


def _n_partitions(pattern: Pattern) -> float:
    """One-to-one sums run over the partitions of each piece's nodes."""
    return float(fmpz.bell_number(min(max(p.n_nodes for p in pattern._pieces), 100) - 1))


def _n_overlaps(pattern: Pattern) -> float:
    """They also run over the overlaps of pieces, which the patterns largely share."""
    count = len(pattern._pieces)
    if count < 2:
        return 0
    orders = prod(map(factorial, Counter(pattern._pieces).values()))
    groupings = max(int(fmpz.bell_number(count)) // orders, int(fmpz(count).partitions_p()))
    return max(5.0 ** min(pattern.n_nodes - count, 200), 0.05 * min(groupings, 10**100) ** 1.5)


def check_affordable(
    space: Space, max_degree: int, kind: str, connected: bool = False, copies: float = 0
) -> None:
    """Refuse a basis that takes too long to plan, or too much memory with `copies` of each value."""
    count = count_features(space, max_degree, connected)
    expanded = kind != "homomorphism" and convention_of(space).edge_dim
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
def basis_for(listed: tuple[Pattern, ...], kind: str) -> Basis:
    """Planning is the slow part, so recent bases are kept."""
    convention = convention_of(listed[0].space)
    if kind != "homomorphism" and not convention.edge_dim:
        return SetBasis(listed, convention, kind)
    return BASES[kind](listed, convention, kind)
