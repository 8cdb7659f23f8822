"""One run of the elimination, modulo a batch of word-size primes.

JobCost: a few sweeps for each step, each linear in the monomials of the state and in the primes.
"""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from fractions import Fraction
from functools import partial
from math import factorial, prod
from typing import Any

import numpy as np
from flint import fmpz, nmod_poly

from invdim._support import progress
from invdim.engines.elimination.order import Term, moments
from invdim.engines.elimination.packed_polynomials import Integers, LanePolynomial, Name
from invdim.engines.elimination.state_size import Stage, longest_line, stages
from invdim.engines.methods import Problem
from invdim.spaces.characters import ONE, Monomial, Size, Variable

# Beside the F's, the state has the degree that is still to spend, the output's marker (counting
# down from 1), the marks, a tag for monomials set aside, and under its number each kind's nodes.
_SPARE_DEGREE, _SPARE_MARKER, _MARKS, _ASIDE = "degree", "output", "marks", "aside"
_SWEEPS_TO_SET_ASIDE = 2
"""About what setting monomials aside costs, in sweeps over all of them."""
_SMALL_STATE = 1000


def residues(
    problem: Problem, size: Size, n_values: int, lanes: Sequence[Sequence[int]]
) -> list[list[int]]:
    """In each lane, the counts by the exact nodes of each kind that has a size, then by grade.

    A lane is (prime,). With `n_values` it is (prime, y), and the results for y < n_values add up
    to the counts.
    """
    characters, max_degree, n_marks = problem
    plan, run = stages(characters, max_degree), _Run(problem, size, n_values, lanes)
    total, done = sum(stage.monomials * stage.n_sweeps for stage in plan), 0.0
    for stage in plan:
        run.advance(stage)
        done += stage.monomials * stage.n_sweeps
        progress.report("Counting", done / total, 1)

    state = run.state
    state.keep(state.exponents(_SPARE_MARKER) == 0)
    table = np.zeros((len(lanes), *((n or 0) + 1 for n in size), problem.length), dtype=np.int64)
    grades = (max_degree - state.exponents(_SPARE_DEGREE)) * n_marks + state.exponents(_MARKS)
    places: Any = slice(None), *map(state.exponents, range(len(size))), grades
    table[places] = state.residues()
    rows: list[list[int]] = table.reshape(len(lanes), -1).tolist()
    return rows


class _Run:
    """The state of one run, and the operations of a step, each written as sweeps."""

    def __init__(
        self, problem: Problem, size: Size, n_values: int, lanes: Sequence[Sequence[int]]
    ) -> None:
        characters, max_degree, n_marks = problem
        self._primes = [lane[0] for lane in lanes]
        self._fixed = [lane[1] for lane in lanes if len(lane) > 1]
        self._last = stages(characters, max_degree)[-1].integration.variable
        self._moduli = np.array(self._primes, dtype=np.int64)[:, None]
        self._n_values = n_values
        self._most = {kind: nodes for kind, nodes in enumerate(size) if nodes is not None}
        counters: dict[Name, int] = {_SPARE_DEGREE: max_degree}
        counters[_SPARE_MARKER] = int(characters.output != ONE)
        self._bounds = {_ASIDE: 1, _MARKS: n_marks - 1} | counters
        self._bounds |= {kind: nodes or 0 for kind, nodes in enumerate(size)}
        longest = longest_line(characters, max_degree) + n_values
        self._factorials = self._reduce([factorial(n) for n in range(longest)])
        inverses = [[pow(f, -1, p) for f in row] for row, p in self._by_lane(self._factorials)]
        self._inverse_factorials = np.array(inverses, dtype=np.int64)
        self.state = LanePolynomial(self._primes, counters)

    def advance(self, stage: Stage) -> None:
        """Multiply a step's terms in, and integrate its variable out."""
        (m, terms, lower), state = stage.integration, self.state
        bounds = self._bounds | stage.bounds
        if m[0] in self._most:
            bounds[m[0]] += m[1] * stage.bounds[m]
        if m == self._last and self._fixed:
            state.reserve(bounds | {m: bounds[m] + self._n_values})
            self._interpolate()
        else:
            state.reserve(bounds)
        # A step leaves alone what lacks its variable and has no degree left for its terms.
        touched = state.exponents(m) > 0
        for power in {term.power for term in terms}:
            touched |= state.exponents(_SPARE_DEGREE if power else _SPARE_MARKER) >= (power or 1)
        saved = (1 - touched.mean()) * (len(terms) + 2 * len(lower))
        pays = saved > _SWEEPS_TO_SET_ASIDE and len(state) > _SMALL_STATE
        with state.only(touched, _ASIDE) if pays else nullcontext():
            self._step(stage)

    def _interpolate(self) -> None:
        """Make F_1 a variable again: multiply by the Lagrange polynomial of each lane's value."""
        n, matrices = self._n_values, []
        for y, prime in zip(self._fixed, self._primes, strict=True):
            roots = (nmod_poly([-z, 1], prime) for z in range(n) if z != y)
            lagrange = prod(roots, start=nmod_poly([1], prime))
            matrices.append([[int(c)] * n for c in (lagrange * lagrange(y) ** -1).coeffs()])
        self.state.multiply_by_power(self._last, n - 1)
        self.state.sweep(self._last, {self._last: -1}, lambda _: np.array(matrices))
        self._fixed = []

    def _step(self, stage: Stage) -> None:
        (m, terms, lower), pivot = stage.integration, stage.pivot
        # With the whole signed sum in the pivot's slot, F_m merges into it at once, and the sum
        # is expanded only afterwards, in a state with one variable fewer.
        folded = [(pivot, j, sign) for j, sign in lower if pivot is not None and j != pivot]
        for source, j, sign in folded:
            self._shift(source, j, -sign)
        for term in terms:
            self._multiply(term)
        self._add_poisson(m)
        *others, last = ((pivot, 1),) if pivot else lower or ((m, 0),)
        for j, sign in others:
            self._shift(m, j, sign)
        self._shift(m, *last, merge=True)
        for source, j, sign in folded:
            self._shift(source, j, sign)
        if folded:
            self.state.drop_zeros()

    def _multiply(self, term: Term) -> None:
        source = _SPARE_DEGREE if term.power else _SPARE_MARKER
        moves, powers = self._geometric(term.coefficient, term.monomial)
        direction = {source: -(term.power or 1), _MARKS: term.mark} | moves
        self.state.sweep(source, direction, lambda n: self._exponential(powers(n)))

    def _shift(self, source: Variable, target: Variable, sign: int, *, merge: bool = False) -> None:
        """Replace F_source by F_source + sign F_target; with `merge`, by the second part alone."""
        moves, powers = self._geometric(Fraction(sign), (target,) if sign else ())
        direction = {source: -1} | moves
        if merge:
            self.state.sweep(source, direction, lambda n: powers(n)[:, None, :], merge=True)
        else:
            self.state.sweep(source, direction, lambda n: self._binomial(powers(n)))

    def _add_poisson(self, variable: Variable) -> None:
        """Replace the variable by itself plus its own Y, and average over that."""
        (kind, m), down = variable, dict[Name, int]({variable: -1})
        sweep = partial(self.state.sweep, variable)
        if kind not in self._most:
            sweep(down, lambda n: self._binomial(self._reduce(moments(variable, n))))
            return
        # The falling factorials of step m obey the binomial theorem, and that of order i of Y_m
        # has the mean u^(m i), where u counts nodes.
        sweep(down, lambda n: self._stirling(fmpz.stirling_s2, m, n))
        sweep(down | {kind: m}, lambda n: self._binomial(self._reduce([1] * n)))
        self.state.keep(self.state.exponents(kind) <= self._most[kind])
        sweep(down, lambda n: self._stirling(fmpz.stirling_s1, m, n))

    def _geometric(
        self, coefficient: Fraction, monomial: Monomial
    ) -> tuple[dict[Name, int], Callable[[int], Integers]]:
        """Split a term into its moves of exponents and the powers of its numeric part."""
        moves: dict[Name, int] = {j: monomial.count(j) for j in monomial}
        ratios = [coefficient.numerator * pow(coefficient.denominator, -1, p) for p in self._primes]
        if self._fixed and self._last in moves:
            exponent = moves.pop(self._last)
            ratios = [ratio * y**exponent for ratio, y in zip(ratios, self._fixed, strict=True)]
        bases = list(zip(ratios, self._primes, strict=True))
        return moves, lambda n: np.array([[pow(r, i, p) for i in range(n)] for r, p in bases])

    def _exponential(self, sequence: Integers) -> Integers:
        """The matrix that takes i steps with the weight sequence[i] / i!."""
        index = np.arange(sequence.shape[1])
        weights = sequence * self._inverse_factorials[:, index] % self._moduli
        # Negative numbers of steps land in the zeros.
        return np.hstack([weights, np.zeros_like(weights)]).take(index - index[:, None], axis=1)

    def _binomial(self, sequence: Integers) -> Integers:
        """The matrix that takes i steps from position n with the weight sequence[i] C(n, i)."""
        n = sequence.shape[1]
        scaled = self._exponential(sequence) * self._factorials[:, None, :n]
        matrix: Integers = scaled % self._moduli[:, None] * self._inverse_factorials[:, :n, None]
        return matrix

    def _stirling(self, number: Callable[[int, int], fmpz], m: int, size: int) -> Integers:
        pairs = [(n, k) for k in range(size) for n in range(size)]
        entries = [int(number(n, k)) * m ** (n - k) if k <= n else 0 for n, k in pairs]
        return self._reduce(entries).reshape(-1, size, size)

    def _reduce(self, numbers: list[int]) -> Integers:
        return np.array([[number % p for number in numbers] for p in self._primes], dtype=np.int64)

    def _by_lane(self, array: Integers) -> "zip[tuple[list[int], int]]":
        return zip(array.tolist(), self._primes, strict=True)
