"""How large the state of an elimination gets, worked out without running it."""

from fractions import Fraction
from functools import lru_cache
from math import exp, expm1, floor, log, pi
from typing import NamedTuple

from invdim.engines.elimination.order import Integration, schedule
from invdim.spaces.characters import Characters


class Stage(NamedTuple):
    """A step, with what the modular engine must know about it in advance."""

    step: Integration
    pivot: int | None
    """The variable whose slot holds the whole signed sum during the step, if that saves room."""
    bounds: dict[int, int]
    """The largest exponent that each live variable can reach."""
    monomials: float
    """An estimate of the state's size."""

    @property
    def work(self) -> float:
        """An estimate of the monomials that the step's sweeps visit."""
        return self.monomials * (len(self.step.terms) + len(self.step.lower) + 1)


@lru_cache(maxsize=16)
def stages(characters: Characters, max_degree: int) -> tuple[Stage, ...]:
    """Follow, for each variable, the most that one unit of degree adds to its exponent."""
    steps = schedule(characters, max_degree)
    # The variables of one term may all end up in one divisor.
    spread = max((len(set(term.monomial)) for step in steps for term in step.terms), default=1)
    rates: dict[int, Fraction] = {}
    found = []
    for step in steps:
        for j in (step.m, *dict(step.lower)):
            rates.setdefault(j, Fraction(0))
        for term in step.terms:
            for j in term.monomial:
                rate = Fraction(term.monomial.count(j), term.power) if term.power else Fraction(0)
                rates[j] = max(rates.get(j, rate), rate)
        mentioned = {j for term in step.terms for j in term.monomial}
        free = [j for j, sign in step.lower if sign > 0 and j > 1 and j not in mentioned]
        pivot = min(free, key=rates.__getitem__) if free and len(step.lower) > 1 else None
        inherited = max(rates[step.m], rates[pivot or step.m])
        for j, _ in step.lower:
            rates[j] = max(rates[j], inherited)
        bounds = {
            j: floor(spread * rate * max_degree) + characters.output.arity
            for j, rate in sorted(rates.items())
        }
        del rates[step.m]
        weights = [1 / float(rate) for rate in rates.values() if rate]
        found.append(Stage(step, pivot, bounds, _lattice_points(weights, max_degree)))
    return tuple(found)


def longest_line(characters: Characters, max_degree: int) -> int:
    """The most monomials that differ in the exponent of one variable alone."""
    bounds = (max(stage.bounds.values()) for stage in stages(characters, max_degree))
    return max(max_degree, *bounds, 1) + 1


def _lattice_points(weights: list[float], budget: int) -> float:
    """About how many (e, t) have sum(weights * e) <= t <= budget, by the saddle point."""
    weights = [1.0, 1.0, *(weight for weight in weights if weight <= budget)]
    s = 1 / (budget + 1)
    for _ in range(4):
        s *= (sum(w / expm1(s * w) for w in weights) / (budget + 1)) ** 0.7
    variance = sum(w * w * exp(s * w) / expm1(s * w) ** 2 for w in weights)
    log_count = s * budget - sum(log(-expm1(-s * w)) for w in weights)
    return exp(log_count - log(2 * pi * variance) / 2)
