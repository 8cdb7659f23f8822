"""The growth of the stable counts, for the two families that the theory covers."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Any, ClassVar

import mpmath

from invdim._support.precision import GUARD_BITS, exported, mp, to_mpf
from invdim._support.validation import check_integer
from invdim.asymptotics.mass_formula import mass_formula
from invdim.asymptotics.saddle_point import saddle_point
from invdim.errors import LimitError
from invdim.report.cells import Formula
from invdim.spaces import Space, schema_of
from invdim.spaces.characters import Character
from invdim.spaces.needs import COORDINATES, GROWTH_LAW
from invdim.spaces.schema import Schema

MAX_DEGREE = 10**14
MAX_ATTRIBUTES = 10**9


@dataclass(frozen=True)
class GrowthLaw:
    """All that the theory says of a space's growth. This is the law of graphs, k log k."""

    real: Character
    formula: ClassVar = Formula("k log k", r"k \log k")
    method: ClassVar = "mass formula"
    bound_sides: ClassVar = "above", "below", "lower"
    """Where the counts lie beside the proven bound, where they do not, and which bound it is."""
    accuracy_words: ClassVar = "2.5/k"

    @property
    def threshold(self) -> Fraction:
        """The power of k in the law."""
        return Fraction(1)

    def leading_term(self, k: mpmath.mpf) -> mpmath.mpf:
        """The law's value for the logarithm of the count."""
        return k * mp.log(k or 1)

    def stated_accuracy(self, degree: int) -> float:
        """The bound on |log(count / estimate)| that we have measured, though not proven."""
        return 2.5 / degree

    def affordable_degree(self, algebra: Any) -> Any:
        """The degree with n features. `algebra` is the module `symbolic`, which is slow to import."""
        return algebra.log(algebra.N) / algebra.log(algebra.log(algebra.N))

    def at_threshold(self, algebra: Any, a: Any) -> tuple[str, Any, Any]:
        """The regime's name, rate and cutoff for a squared bias of exp(-a k^threshold)."""
        cutoff = self.affordable_degree(algebra)
        return "subpolynomial", algebra.exp(-a * cutoff), cutoff

    def check_range(self, degree: int) -> None:
        """Refuse a degree, or a number of attributes, at which the estimates lose their digits."""
        if degree > MAX_DEGREE or self.real.coordinates([2]) > 8 * MAX_ATTRIBUTES:
            raise LimitError(
                f"The estimates hold their digits up to degree {MAX_DEGREE:.0e} and "
                f"{MAX_ATTRIBUTES:.0e} attributes, and this is past that. "
                "growth_law and regime still apply."
            )

    @lru_cache(maxsize=1 << 16)  # noqa: B019 (laws are small values)
    def estimate(self, degree: int, cumulative: bool = False) -> tuple[float, float]:
        """The logarithms of the close estimate and of the proven bound, at a degree or up to it."""
        self.check_range(degree)
        return self._estimate(degree, cumulative) if degree else (0.0, 0.0)

    def _estimate(self, degree: int, cumulative: bool) -> tuple[float, float]:
        return mass_formula(self.real, degree, cumulative=cumulative)


class SetLaw(GrowthLaw):
    """C_r k^(r / (r + 1)) for points in R^r, with C_r = (r + 1) / r (r zeta(r + 1))^(1 / (r + 1))."""

    formula = Formula("C_r k^(r/(r+1))", "C_r k^{r/(r+1)}")
    method, accuracy_words = "saddle point", "0.4/sqrt(k)"
    bound_sides = "below", "above", "upper"

    @property
    def threshold(self) -> Fraction:
        return 1 - Fraction(1, self.real.coordinates([1]) + 1)

    def leading_term(self, k: mpmath.mpf) -> mpmath.mpf:
        r = to_mpf(dim := self.threshold.numerator)
        constant = (r + 1) * mp.power(r * mp.zeta(min(dim + 1, 1000)), 1 / (r + 1)) / r
        return constant * mp.power(k, r / (r + 1))

    def stated_accuracy(self, degree: int) -> float:
        return 0.4 / math.sqrt(degree)

    def affordable_degree(self, algebra: Any) -> Any:
        return algebra.power(algebra.log(algebra.N) / self._constant(algebra), 1 / self.threshold)

    def at_threshold(self, algebra: Any, a: Any) -> tuple[str, Any, Any]:
        total = a + self._constant(algebra)
        cutoff = (algebra.log(algebra.N) / total) ** algebra.exact(1 / self.threshold)
        return "polynomial", algebra.N ** (-a / total), cutoff

    def _constant(self, algebra: Any) -> Any:
        r = self.threshold.numerator
        # Past small r, the closed form of an even zeta value is longer than its name.
        root = algebra.power(r * algebra.zeta(r + 1, evaluate=r < 8), Fraction(1, r + 1))
        return algebra.exact(1 / self.threshold) * root

    def _estimate(self, degree: int, cumulative: bool) -> tuple[float, float]:
        return saddle_point(self.threshold.numerator, degree, cumulative=cumulative)


def law_of(schema: Schema) -> GrowthLaw:
    """The growth law of a space. A space that has none is refused."""
    characters = GROWTH_LAW.check(COORDINATES.check(schema)).characters
    return (SetLaw if characters.arity() == 1 else GrowthLaw)(characters.real)


def critical_exponent(space: Space) -> Fraction:
    """The nu at which an exponential source stops being nearly parametric.

    Parameters
    ----------
    space : space
        Sets, or graphs with real entries.

    Returns
    -------
    Fraction
        r / (r + 1) for sets of points in R^r, and 1 for graphs.

    Notes
    -----
    It is the power of k in `growth_law`: past it, the bias falls faster than the counts grow.

    References
    ----------
    .. [1] *Dimension-Free Scaling Laws for Invariant Score Matching*, Table 1.

    Examples
    --------
    >>> from invdim import Sets, critical_exponent
    >>> critical_exponent(Sets(2))
    Fraction(2, 3)
    """
    return law_of(schema_of(space)).threshold


def growth_law(space: Space, degree: int) -> mpmath.mpf:
    """The leading term of log dim(degree), which is asymptotic and converges slowly.

    For a usable number, see `estimate_log_dimension`.

    Parameters
    ----------
    space : space
        Sets, or graphs with real entries.
    degree : int
        The degree k.

    Returns
    -------
    mpf
        The law for the natural logarithm of the stable count.

    Notes
    -----
    It is k log k for graphs. For sets of points in R^r it is C_r k^(r / (r + 1)), with
    C_r = (r + 1) / r * (r zeta(r + 1))^(1 / (r + 1)).

    References
    ----------
    .. [1] *Dimension-Free Scaling Laws for Invariant Score Matching*, appendices E.4 and E.6.

    Examples
    --------
    >>> from invdim import Sets, growth_law
    >>> round(float(growth_law(Sets(1), 100)), 4)
    25.651
    """
    law, k = law_of(schema_of(space)), check_integer("degree", degree)
    with mp.workprec(GUARD_BITS):
        return exported(law.leading_term(to_mpf(k)))


def estimate_log_dimension(space: Space, degree: int) -> mpmath.mpf:
    """A close asymptotic estimate of the natural logarithm of the stable count.

    Parameters
    ----------
    space : space
        Sets, or graphs with real entries.
    degree : int
        At most 10^14.

    Returns
    -------
    mpf
        Evaluated in double precision. `compare_asymptotics` shows how close it is.

    Notes
    -----
    For sets it is the saddle point of the series. For graphs it is the mass formula: the shares of
    the identity and of the transpositions in Molien's average.

    References
    ----------
    .. [1] *Dimension-Free Scaling Laws for Invariant Score Matching*, appendices E.4 and E.6,
       for the series. The estimates go beyond the paper.

    Examples
    --------
    >>> from math import log
    >>> from invdim import Graphs, dimension, estimate_log_dimension
    >>> round(float(estimate_log_dimension(Graphs(), 100)), 3)
    273.318
    >>> round(log(dimension(Graphs(), 100)), 3)
    273.321
    """
    value, _ = law_of(schema_of(space)).estimate(check_integer("degree", degree))
    return exported(mp.convert(value))
