"""One run of the elimination, modulo a batch of word-size primes.

JobCost: a few sweeps for each step, each linear in the monomials of the state and in the primes.
"""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from fractions import Fraction
from math import comb, factorial, prod

import numpy as np
from flint import fmpz, nmod_poly

from invdim._support import progress
from invdim.engines.elimination.order import Term
from invdim.engines.elimination.packed_polynomials import Integers, LanePolynomial
from invdim.engines.elimination.state_size import Stage, longest_line, stages
from invdim.spaces.characters import ONE, Characters

# Beside each F_j, named j, the state has four variables: the degree that is still to spend, the
# output's marker (counting down from 1), the number of nodes, and a tag for monomials set aside.
_SPARE_DEGREE, _SPARE_MARKER, _NODES, _ASIDE = 0, -1, -2, -3
_SWEEPS_TO_SET_ASIDE = 2
"""About what setting monomials aside costs, in sweeps over all of them."""
_SMALL_STATE = 1000


def residues(
    characters: Characters,
    max_degree: int,
    max_nodes: int | None,
    n_values: int,
    lanes: Sequence[Sequence[int]],
) -> list[list[int]]:
    """The counts by degree in each lane; with `max_nodes`, by exact number of nodes, then degree.

    A lane is (prime,). With `n_values` it is (prime, y), and the results for y < n_values add up
    to the counts.
    """
    plan = stages(characters, max_degree)
    counters = {_SPARE_DEGREE: max_degree, _SPARE_MARKER: int(characters.output != ONE)}
    run = _Run(
        lanes, n_values, counters, max_nodes, longest_line(characters, max_degree) + n_values
    )
    total, done = sum(stage.work for stage in plan), 0.0
    for stage in plan:
        run.advance(stage)
        done += stage.work
        progress.report("Counting", done / total, 1)

    state = run.state
    state.reserve(counters | {_NODES: max_nodes or 0})
    state.keep(state.exponents(_SPARE_MARKER) == 0)
    table = np.zeros((len(lanes), (max_nodes or 0) + 1, max_degree + 1), dtype=np.int64)
    table[:, state.exponents(_NODES), max_degree - state.exponents(_SPARE_DEGREE)] = (
        state.residues()
    )
    rows: list[list[int]] = table.reshape(len(lanes), -1).tolist()
    return rows


class _Run:
    """The state of one run, and the operations of a step, each written as sweeps."""

    def __init__(
        self,
        lanes: Sequence[Sequence[int]],
        n_values: int,
        counters: dict[int, int],
        max_nodes: int | None,
        longest: int,
    ) -> None:
        self._primes = [lane[0] for lane in lanes]
        self._fixed = [lane[1] for lane in lanes if len(lane) > 1]
        self._moduli = np.array(self._primes, dtype=np.int64)[:, None]
        self._n_values, self._counters, self._max_nodes = n_values, counters, max_nodes
        self._factorials = self._reduce([factorial(n) for n in range(longest)])
        inverses = [[pow(f, -1, p) for f in row] for row, p in self._by_lane(self._factorials)]
        self._inverse_factorials = np.array(inverses, dtype=np.int64)
        self.state = LanePolynomial(self._primes, counters)

    def advance(self, stage: Stage) -> None:
        """Multiply a step's terms in, and integrate its variable out."""
        (m, terms, lower), state = stage.step, self.state
        nodes = 0 if self._max_nodes is None else self._max_nodes + m * stage.bounds[m]
        bounds = {_ASIDE: 1} | self._counters | {_NODES: nodes} | stage.bounds
        if m == 1 and self._fixed:
            state.reserve(bounds | {1: bounds[1] + self._n_values})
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
        self.state.multiply_by_power(1, n - 1)
        self.state.sweep(1, {1: -1}, lambda _: np.array(matrices))
        self._fixed = []

    def _step(self, stage: Stage) -> None:
        (m, terms, lower), pivot = stage.step, stage.pivot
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
        direction = {source: -(term.power or 1)} | moves
        self.state.sweep(source, direction, lambda n: self._exponential(powers(n)))

    def _shift(self, source: int, target: int, sign: int, *, merge: bool = False) -> None:
        """Replace F_source by F_source + sign F_target; with `merge`, by the second part alone."""
        moves, powers = self._geometric(Fraction(sign), (target,) if sign else ())
        direction = {source: -1} | moves
        if merge:
            self.state.sweep(source, direction, lambda n: powers(n)[:, None, :], merge=True)
        else:
            self.state.sweep(source, direction, lambda n: self._binomial(powers(n)))

    def _add_poisson(self, m: int) -> None:
        """Replace F_m by F_m + Y_m, and average over Y_m."""
        down = {m: -1}
        if self._max_nodes is None:
            self.state.sweep(m, down, lambda n: self._binomial(self._reduce(_moments(m, n))))
            return
        # The falling factorials of step m obey the binomial theorem, and that of order i of Y_m
        # has the mean u^(m i), where u counts nodes.
        self.state.sweep(m, down, lambda n: self._stirling(fmpz.stirling_s2, m, n))
        self.state.sweep(m, down | {_NODES: m}, lambda n: self._binomial(self._reduce([1] * n)))
        self.state.keep(self.state.exponents(_NODES) <= self._max_nodes)
        self.state.sweep(m, down, lambda n: self._stirling(fmpz.stirling_s1, m, n))

    def _geometric(
        self, coefficient: Fraction, monomial: tuple[int, ...]
    ) -> tuple[dict[int, int], Callable[[int], Integers]]:
        """Split a term into its moves of exponents and the powers of its numeric part."""
        moves = {j: monomial.count(j) for j in monomial}
        ratios = [coefficient.numerator * pow(coefficient.denominator, -1, p) for p in self._primes]
        if self._fixed and 1 in moves:
            exponent = moves.pop(1)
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


def _moments(m: int, count: int) -> list[int]:
    moments = [1]
    for n in range(count - 1):
        moments.append(sum(comb(n, i) * moments[i] * m ** (n - i) for i in range(n + 1)))
    return moments
