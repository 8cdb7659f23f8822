"""Small number theory, remembered, and division that must be exact."""

from functools import cache
from typing import Any

from flint import fmpz

from invdim.errors import VerificationError


@cache
def factorisation(n: int) -> tuple[tuple[int, int], ...]:
    """The primes of n with their exponents, ascending."""
    return tuple(sorted((int(prime), int(exponent)) for prime, exponent in fmpz(n).factor()))


@cache
def divisors(n: int) -> tuple[int, ...]:
    """The divisors of n, ascending."""
    found = [1]
    for prime, exponent in factorisation(n):
        found = [d * prime**e for d in found for e in range(exponent + 1)]
    return tuple(sorted(found))


@cache
def moebius(n: int) -> int:
    """The Moebius function."""
    return int(fmpz(n).moebius_mu())


@cache
def totient(n: int) -> int:
    """Euler's function."""
    return int(fmpz(n).euler_phi())


def divide_exactly(dividend: Any, divisor: Any) -> Any:
    """Divide an integer or an integer polynomial. A remainder proves a fault in an engine."""
    quotient = dividend // divisor
    if quotient * divisor != dividend:
        raise VerificationError(
            "A count failed its check: a division that must be exact left a remainder. "
            "No result is given. Please report this, with the call that caused it."
        )
    return quotient
