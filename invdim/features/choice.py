"""Lists the patterns of a basis, if it is affordable, and picks the way to evaluate them."""

from collections.abc import Sequence
from functools import lru_cache

from flint import fmpz

from invdim.digits import to_digits
from invdim.enumeration.pattern import Pattern, convention_of, patterns
from invdim.errors import LimitError
from invdim.features.basis import Basis
from invdim.features.graph_bases import HermiteBasis, HomomorphismBasis, MonomialBasis
from invdim.features.set_basis import SetBasis
from invdim.limits import refuse_if_costly
from invdim.queries import dimensions
from invdim.spaces import Space
from invdim.spaces.base import check_has_features

BASES = {"monomial": MonomialBasis, "hermite": HermiteBasis, "homomorphism": HomomorphismBasis}
MAX_DEGREE = 170
"""Past it, a factorial is no float."""
_LAST_COUNTED = 50
"""Graphs have far too many features well before it, and counting further is slow."""


def count_features(space: Space, max_degree: int, connected: bool = False) -> int:
    """The number of patterns of degrees 1 to `max_degree`."""
    _check_degree(max_degree)
    counted = min(max_degree, _LAST_COUNTED) if convention_of(space).edge_dim else max_degree
    count = sum(dimensions(check_has_features(space), counted, connected=connected)[1:])
    if counted < max_degree:
        raise LimitError(f"This basis has more than {to_digits(count)} features. Lower max_degree.")
    return count


def _check_degree(degree: int) -> None:
    if degree > MAX_DEGREE:
        raise LimitError(f"Features go up to degree {MAX_DEGREE}. Choose a lower degree.")


def check_chosen(listed: Sequence[Pattern], kind: str) -> None:
    """Refuse single patterns that take too long to plan."""
    _check_degree(max(pattern.degree for pattern in listed))
    if kind == "homomorphism" or not convention_of(listed[0].space).edge_dim:
        return
    # One-to-one sums run over the partitions of each piece's nodes, and over the overlaps of
    # pieces, which the patterns largely share.
    sizes = [[min(piece.n_nodes, 100) for piece in pattern._pieces] for pattern in listed]
    partitions = sum(float(fmpz.bell_number(max(own) - 1)) for own in sizes)
    overlaps = max(5.0 ** (sum(own) - len(own)) if own[1:] else 0 for own in sizes)
    refuse_if_costly(
        "Planning these patterns",
        1.5e-4 * (partitions + overlaps),
        4e3 * len(listed),
        'Choose patterns with fewer nodes, or basis="homomorphism".',
    )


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
