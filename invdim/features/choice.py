"""Lists the patterns of a basis, if it is affordable, and picks the way to evaluate them."""

from functools import lru_cache

from invdim.digits import to_digits
from invdim.enumeration.pattern import Pattern, convention_of, patterns
from invdim.errors import InvalidValueError, LimitError
from invdim.features.basis import Basis
from invdim.features.graph_bases import HermiteBasis, HomomorphismBasis, MonomialBasis
from invdim.features.set_basis import SetBasis
from invdim.limits import refuse_if_costly
from invdim.queries import dimensions
from invdim.spaces import Space

BASES = {"monomial": MonomialBasis, "hermite": HermiteBasis, "homomorphism": HomomorphismBasis}
MAX_DEGREE = 170
"""Past it, a factorial is no float."""


def count_features(space: Space, max_degree: int, connected: bool = False) -> int:
    """The number of patterns of degrees 1 to `max_degree`."""
    if not space._has_features():
        raise InvalidValueError(
            f"{space} has no coordinates, and so no features. Give it an attribute."
        )
    if max_degree > MAX_DEGREE:
        raise LimitError(f"Features go up to degree {MAX_DEGREE}. Lower max_degree.")
    return sum(dimensions(space, max_degree, connected=connected)[1:])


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
