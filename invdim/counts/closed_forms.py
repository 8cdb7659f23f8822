"""The series of all counts, in closed form."""

from collections import Counter
from math import comb
from typing import TYPE_CHECKING, Any, NamedTuple

from invdim._support.limits import forcing, refuse_unless_forced
from invdim.counts.lookup import Query
from invdim.engines import multisets, poles
from invdim.engines.ambient import count_monomials
from invdim.engines.series import Denominator, coefficients
from invdim.errors import InvalidValueError
from invdim.spaces import Space, schema_of

if TYPE_CHECKING:
    from concurrent.futures import Executor

    import sympy

MAX_TERMS = 20_000


class ClosedForm(NamedTuple):
    """A rational function, times an infinite product for stable sets."""

    numerator: list[int]
    denominator: Denominator
    product: tuple[int, int] | None = None
    """The real and the 0/1 coordinates of a point. The factors start past the latter's number."""


def molien_series(
    space: Space,
    *,
    size: int | None = None,
    cache: bool = True,
    force: bool = False,
    executor: "Executor | None" = None,
) -> "sympy.Expr":
    """The series whose coefficient of t^k is the count at degree k, exactly.

    At a size, and for a `GroupAction`, it is a rational function of ``Symbol("t")`` whose
    denominator is a product of factors 1 - t^a, as few as possible. For sets in the stable range
    it is an infinite ``Product``. The options are those of `dimensions`.

    Raises
    ------
    ValueError
        In the stable range of any other space, where no closed form is known.

    Examples
    --------
    >>> from invdim import Graphs, Sets, molien_series
    >>> molien_series(Graphs(), size=2)
    (t**2 + 1)/((1 - t)**2*(1 - t**2)**2)
    >>> molien_series(Sets(2))
    Product((1 - t**m)**(-m - 1), (m, 1, oo))
    """
    import sympy

    numerator, denominator, product = closed_form(space, size, cache, force, executor)
    t = sympy.Symbol("t")
    factors = [(1 - t**period) ** -exponent for period, exponent in denominator]
    if product:
        m, first, exponent = product_exponent(*product)
        factors.append(sympy.Product((1 - t**m) ** -exponent, (m, first, sympy.oo)))
    return sympy.Mul(sympy.Add(*(c * t**k for k, c in enumerate(numerator) if c)), *factors)


def product_exponent(real: int, binary: int) -> tuple["sympy.Symbol", int, "sympy.Expr"]:
    """The index m of the infinite product, its start, and the monomials of degree m of a point."""
    import sympy

    m = sympy.Symbol("m")
    terms = (
        comb(binary, i) * sympy.binomial(m - i + real - 1, real - 1) for i in range(binary + 1)
    )
    return m, binary + 1, sympy.Add(*terms)


def closed_form(space: Any, size: Any, cache: Any, force: Any, executor: Any) -> ClosedForm:
    """`molien_series`, as data."""
    query = Query(space, 0, cache=cache, force=force, executor=executor)
    size = schema_of(query.space).check_size(size)
    query.ways_out = (
        f"Choose a smaller {'space' if size is None else 'size'}, or get the first terms from "
        "dimensions (invdim table)"
    )
    with forcing(query.force):
        return (
            _stable(query)
            if size is None and schema_of(query.space).has_sizes
            else _rational(query, size)
        )


def _rational(query: Query, size: int | None) -> ClosedForm:
    _, binary, _ = schema_of(query.space).coordinates(size)
    for bound in poles.pole_bounds(query.space, size):
        degree = poles.degree_of(bound) + binary
        _check_length(query, degree)
    query.max_degree = degree + poles.SPARE_TERMS
    return ClosedForm(*poles.rational_function(query.counts([size])[0], bound))


def _stable(query: Query) -> ClosedForm:
    characters = schema_of(query.space).characters
    if not characters.arity:
        return ClosedForm(query.counts([None])[0], ())
    if characters.arity > 1 or schema_of(query.space).group:
        raise InvalidValueError(
            f"No closed form is known for {query.space} in the stable range, where the series is "
            "not rational. Give a size (--size), or get its terms from dimensions (invdim table)."
        )
    (real, binary, _), n_marked = schema_of(query.space).coordinates(1), characters.output.arity
    _check_length(query, 100 * binary + real * n_marked**2)
    # The points that an output touches give a rational factor, and all others the product.
    bound = poles.of_points(real, n_marked)
    length = poles.degree_of(bound) + binary * n_marked + poles.SPARE_TERMS + 1
    marked = multisets.marked_points(
        multisets.point_series(characters, length), length, characters.output
    )
    numerator, denominator = poles.rational_function(
        coefficients(sum(marked[1:], marked[0]), length), bound
    )
    first_factors = Counter({m: count_monomials(real, binary, m) for m in range(1, binary + 1)})
    exponents = first_factors + Counter(dict(denominator))
    return ClosedForm(numerator, tuple(sorted(exponents.items())), (real, binary) if real else None)


def _check_length(query: Query, n_terms: int) -> None:
    if n_terms > MAX_TERMS:
        refuse_unless_forced(
            f"This closed form needs more than {MAX_TERMS} terms, which is the limit. "
            f"{query.ways_out}."
        )
