"""Source conditions: how fast the part of the target above degree k falls."""

import math
from dataclasses import dataclass, fields
from fractions import Fraction
from typing import Any, ClassVar

import mpmath
import numpy as np
from numpy.typing import NDArray

from invdim._support.limits import refuse_unless_forced
from invdim._support.precision import mp, to_mpf, whole_bits
from invdim._support.rationals import check_positive, log_of, written
from invdim._support.validation import shown
from invdim.errors import InvalidTypeError

Number = float | Fraction | str
MAX_EXPONENT = 1000
MAX_PARAMETER_DIGITS = 1000
_LONGEST = 10**MAX_PARAMETER_DIGITS


def check_length(**numbers: Fraction) -> None:
    """Refuse parameters so long that arithmetic with all their digits is slow."""
    for name, number in numbers.items():
        if max(number.numerator, number.denominator) > _LONGEST:
            refuse_unless_forced(
                f"As a fraction, {name} has over {MAX_PARAMETER_DIGITS} digits, which is the limit. "
                "Choose a less extreme value."
            )


class Source:
    """A bound radius^2 * exp(-decay(k)) on the squared bias at the cutoff k."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    radius: Fraction

    def _set(self, name: str, value: Number, most: int | None = None) -> None:
        object.__setattr__(self, name, check_positive(name, value, most))

    def __repr__(self) -> str:
        texts = {field.name: written(getattr(self, field.name)) for field in fields(self)}
        plain = {
            name: text.replace(".", "").isdigit() and len(text) < 16 for name, text in texts.items()
        }
        arguments = (
            f"{name}={text if plain[name] else repr(text)}" for name, text in texts.items()
        )
        return f"{type(self).__name__}({', '.join(arguments)})"

    def _decay(self, degree: int) -> mpmath.mpf:
        raise NotImplementedError

    def _drop(self, low: int, high: int) -> mpmath.mpf:
        """decay(high) - decay(low), without cancellation. At a fixed distance it is monotone."""
        raise NotImplementedError

    def _rough_decays(self, degrees: NDArray[np.float64]) -> NDArray[np.float64]:
        """The decay in double precision, which may be infinite."""
        raise NotImplementedError

    def _log_degree_at(self, decay: mpmath.mpf) -> mpmath.mpf:
        """The logarithm of the real degree with this decay."""
        raise NotImplementedError

    def _log_steepest_degree(self) -> float:
        """From this degree on, each further one lowers the bias less than the last."""
        return 0.0

    def _bias(self, degree: int) -> mpmath.mpf:
        decay = self._decay(degree)
        if decay > 2**20:  # the exponential loses the digits of the whole part
            with mp.extraprec(whole_bits(decay)):
                decay = self._decay(degree)
                return to_mpf(self.radius**2) * mp.exp(-decay)
        return to_mpf(self.radius**2) * mp.exp(-decay)

    def _share(self, low: int, high: int) -> mpmath.mpf:
        """1 - bias(high) / bias(low)."""
        drop = self._drop(low, high)
        return -mp.expm1(-drop) if drop < mp.prec else mp.one

    def _log_gain(self, degree: int) -> mpmath.mpf:
        """log(bias(degree - 1) - bias(degree))."""
        share = mp.log(self._share(degree - 1, degree))
        return 2 * log_of(self.radius) - self._decay(degree - 1) + share


def _log_ratio(low: int, high: int) -> mpmath.mpf:
    return mp.log1p(to_mpf(high - low) / to_mpf(low))


@dataclass(frozen=True, init=False, repr=False)
class ExponentialDecay(Source):
    """The squared bias at cutoff k is at most radius^2 exp(-a k^nu).

    Arguments are kept as exact fractions. A float stands for the simple fraction that it rounds
    from, and text such as ``"2/3"`` is read exactly.

    Parameters
    ----------
    a : number
        Positive, and at most 10^9.
    nu : number
        Positive, and at most 1000.
    radius : number
        Its square scales the bias.

    Attributes
    ----------
    a, nu, radius : Fraction
        The arguments, exactly.

    References
    ----------
    .. [1] *Dimension-Free Scaling Laws for Invariant Score Matching*, Table 1.

    Examples
    --------
    >>> from invdim import ExponentialDecay
    >>> ExponentialDecay(0.5, 2 / 3)
    ExponentialDecay(a=0.5, nu='2/3', radius=1)
    """

    a: Fraction
    nu: Fraction
    radius: Fraction

    def __init__(self, a: Number, nu: Number, radius: Number = 1) -> None:
        self._set("a", a, 10**9)
        self._set("nu", nu, MAX_EXPONENT)
        self._set("radius", radius)

    def _decay(self, degree: int) -> mpmath.mpf:
        return to_mpf(self.a) * mp.power(degree, to_mpf(self.nu))

    def _drop(self, low: int, high: int) -> mpmath.mpf:
        return self._decay(low) * mp.expm1(to_mpf(self.nu) * _log_ratio(low, high))

    def _rough_decays(self, degrees: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.exp(log_of(self.a) + float(self.nu) * np.log(degrees))

    def _log_degree_at(self, decay: mpmath.mpf) -> mpmath.mpf:
        return mp.log(decay / to_mpf(self.a)) / to_mpf(self.nu)

    def _log_steepest_degree(self) -> float:
        return log_of((self.nu - 1) / (self.a * self.nu)) / self.nu if self.nu > 1 else -math.inf


@dataclass(frozen=True, init=False, repr=False)
class AlgebraicDecay(Source):
    """The squared bias at cutoff k is at most radius^2 k^(-tau).

    Arguments are read as in `ExponentialDecay`.

    Parameters
    ----------
    tau : number
        Positive, and at most 1000.
    radius : number
        Its square scales the bias.

    Attributes
    ----------
    tau, radius : Fraction
        The arguments, exactly.

    References
    ----------
    .. [1] *Dimension-Free Scaling Laws for Invariant Score Matching*, Table 1.

    Examples
    --------
    >>> from invdim import AlgebraicDecay
    >>> AlgebraicDecay("3/2").tau
    Fraction(3, 2)
    """

    tau: Fraction
    radius: Fraction

    def __init__(self, tau: Number, radius: Number = 1) -> None:
        self._set("tau", tau, MAX_EXPONENT)
        self._set("radius", radius)

    def _decay(self, degree: int) -> mpmath.mpf:
        return to_mpf(self.tau) * mp.log(degree)

    def _drop(self, low: int, high: int) -> mpmath.mpf:
        return to_mpf(self.tau) * _log_ratio(low, high)

    def _rough_decays(self, degrees: NDArray[np.float64]) -> NDArray[np.float64]:
        return float(self.tau) * np.log(degrees)

    def _log_degree_at(self, decay: mpmath.mpf) -> mpmath.mpf:
        return decay / to_mpf(self.tau)


def check_source(source: Any) -> Source:
    """Accept only a source condition."""
    if not isinstance(source, Source):
        raise InvalidTypeError(
            f"source must be ExponentialDecay(a, nu) or AlgebraicDecay(tau), not {shown(source)}."
        )
    check_length(**vars(source))
    return source
