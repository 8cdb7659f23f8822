"""The public counts."""

from typing import TYPE_CHECKING

from invdim._support.limits import forcing, refuse_if_costly
from invdim._support.validation import check_flag, check_integer
from invdim.counts.lookup import Query
from invdim.errors import InvalidValueError
from invdim.spaces import Space, schema_of

if TYPE_CHECKING:
    from concurrent.futures import Executor


def dimensions(
    space: Space,
    max_degree: int,
    *,
    size: int | None = None,
    cumulative: bool = False,
    connected: bool = False,
    cache: bool = True,
    force: bool = False,
    executor: "Executor | None" = None,
) -> list[int]:
    """The exact number of invariant polynomials of each degree, from 0 to `max_degree`.

    Parameters
    ----------
    space : space
        What the data are, such as ``Sets(2)`` or ``Graphs()``.
    max_degree : int
        The last degree.
    size : int, optional
        The number of points or nodes. The default is the stable range, where it does not matter.
    cumulative : bool
        Count all degrees up to each one, degree 0 included.
    connected : bool
        Count only the weakly connected patterns, on at most `size` nodes. There are none at
        degree 0.
    cache : bool
        If false, compute afresh: use neither the shipped tables nor the user's cache.
    force : bool
        Lift the cost limit.
    executor : concurrent.futures.Executor, optional
        Runs the pieces of a long computation; a Dask ``Client`` serves too. The result does not
        depend on it. With `cache`, finished pieces are kept, and the same call goes on from them.
        Sets, point clouds, groups, and graphs of fewer than 13 nodes are one piece.

    Returns
    -------
    list of int
        Indexed by degree.

    Raises
    ------
    LimitError
        If the work is estimated at over 10 minutes or 8 GB, and `force` is false.

    Examples
    --------
    >>> from invdim import Graphs, dimensions
    >>> dimensions(Graphs(), 6)  # OEIS A052171
    [1, 2, 11, 52, 296, 1724, 11060]
    >>> dimensions(Graphs(), 6, size=3)
    [1, 2, 10, 31, 90, 222, 520]
    >>> dimensions(Graphs(), 6, connected=True)
    [0, 2, 8, 32, 167, 928, 5924]
    """
    query = Query(space, max_degree, cumulative, connected, cache, force, executor)
    return query.counts([schema_of(query.space).check_size(size)])[0]


def dimension(
    space: Space,
    degree: int,
    *,
    size: int | None = None,
    cumulative: bool = False,
    connected: bool = False,
    cache: bool = True,
    force: bool = False,
    executor: "Executor | None" = None,
) -> int:
    """The exact number of invariant polynomials of one degree.

    The options are those of `dimensions`, which gives all lower degrees at the same cost.

    Examples
    --------
    >>> from invdim import Sets, dimension
    >>> dimension(Sets(1), 1001)
    25032297938763929621013218349796
    """
    query = Query(
        space, check_integer("degree", degree), cumulative, connected, cache, force, executor
    )
    return query.counts([schema_of(query.space).check_size(size)])[0][-1]


def ambient_dimension(
    space: Space, degree: int, *, size: int | None = None, force: bool = False
) -> int:
    """The number of all polynomials of one degree at a size, invariant or not.

    Only a `GroupAction` needs no size. For `Equivariant`, this counts all polynomial maps.

    Examples
    --------
    >>> from invdim import Graphs, ambient_dimension
    >>> ambient_dimension(Graphs(), 2, size=10)
    5050
    """
    degree = check_integer("degree", degree)
    degrees = range(degree, degree + 1)
    return ambient_dimensions(
        space, degrees, schema_of(space).check_size(size), check_flag("force", force)
    )[0]


def ambient_dimensions(space: Space, degrees: range, size: int | None, force: bool) -> list[int]:
    """`ambient_dimension` at several degrees, under one limit."""
    from invdim.engines.ambient import ambient_cost, count_monomials

    real, binary, outputs = schema_of(space).coordinates(size)
    seconds, memory = (len(degrees) * part for part in ambient_cost(real, binary, degrees[-1]))
    with forcing(force):
        refuse_if_costly("This ambient dimension", seconds, memory, "Lower the degree or the size.")
    return [outputs * count_monomials(real, binary, degree) for degree in degrees]


def stable_size(space: Space, degree: int) -> int:
    """The size from which the count at this degree no longer grows.

    It is the least such size, except that point clouds may settle sooner.

    Examples
    --------
    >>> from invdim import Graphs, Sets, stable_size
    >>> stable_size(Sets(3), 5), stable_size(Graphs(), 5)
    (5, 10)
    """
    if not schema_of(space).has_sizes:
        raise InvalidValueError(
            "A size is not defined for GroupAction, and so no stable size. dimensions needs none."
        )
    return schema_of(space).stable_size(check_integer("degree", degree))
