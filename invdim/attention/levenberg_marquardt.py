"""Moves A by Levenberg-Marquardt steps, solving for the link exactly at each one."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from invdim.attention.penalised_spline import Knots, smoothing
from invdim.attention.products import cross, times
from invdim.attention.sequences import Array, Sequences

_DENSE_UP_TO = 130
_ROWS_AT_ONCE = 2048
_FLAT = 1e-12
"""Keeps a step finite where the loss does not depend on the matrix."""


class Model(NamedTuple):
    """A matrix, and the link that is best for it. The link takes standardised scores."""

    matrix: Array
    rank: int | None
    """None for a diagonal matrix."""
    knots: Knots
    penalty: Array
    centre: float
    spread: float
    coefficients: Array
    loss: float
    """The squared residuals and the penalty."""

    def scores(self, data: Sequences) -> Array:
        """The standardised score of each pair."""
        return (data.scores(self.matrix) - self.centre) / self.spread

    def residuals(self, data: Sequences) -> Array:
        """One for each row."""
        return data.y - data.mean(self.knots.evaluate(self.coefficients, self.scores(data))[0])


def n_parameters(dim: int, rank: int | None) -> int:
    """Of the matrix."""
    return dim if rank is None else rank * (2 * dim - rank)


def projected(matrix: Array, rank: int | None) -> Array:
    """The nearest matrix of this structure, with norm 1."""
    if rank is None:
        matrix = np.diag(matrix.diagonal())
    elif rank < len(matrix):
        left, values, right = np.linalg.svd(matrix)
        matrix = left[:, :rank] * values[:rank] @ right[:rank]
    return matrix / (np.linalg.norm(matrix) or 1)


def _standardised(data: Sequences, matrix: Array) -> tuple[Array, float, float]:
    scores = data.scores(matrix)
    centre, spread = float(scores.mean()), float(scores.std())
    spread = spread if spread > 1e-12 * abs(centre) else abs(centre) or 1.0
    return (scores - centre) / spread, centre, spread


def _solved(data: Sequences, design: Array, penalty: Array) -> tuple[Array, float]:
    coefficients = np.linalg.solve(cross(design, design) + penalty, cross(design, data.y))
    residuals = data.y - times(design, coefficients)
    return coefficients, float(cross(residuals, residuals) + coefficients @ penalty @ coefficients)


def linked(
    data: Sequences,
    matrix: Array,
    rank: int | None,
    counts: Iterable[int],
    ridge: float | None = None,
) -> Model:
    """The best link for a fixed matrix, among those with these numbers of intervals."""
    scores, centre, spread = _standardised(data, matrix)
    span, best = Knots.covering(scores, 1), None
    for count in counts:
        knots = span._replace(intervals=count)
        design = knots.design(data, scores)
        penalty, score = (
            smoothing(design, data.y) if ridge is None else (ridge * np.eye(count + 3), 0)
        )
        if best is None or score < best[0]:
            solved = _solved(data, design, penalty)
            best = score, Model(matrix, rank, knots, penalty, centre, spread, *solved)
    assert best is not None
    return best[1]


def descend(data: Sequences, model: Model, iterations: int, enough: float = 0.1) -> Model:
    """Knots and penalty stay fixed. It stops once a step gains less than `enough` noise variances."""

    def at(matrix: Array) -> tuple[Model, Array, Array]:
        scores, centre, spread = _standardised(data, matrix)
        design = model.knots.design(data, scores)
        solved = _solved(data, design, model.penalty)
        return Model(matrix, *model[1:4], centre, spread, *solved), scores, design

    current, damping = at(projected(model.matrix, model.rank)), 1e-3
    for _ in range(iterations):
        step, before = _linearised(data, *current), current[0]
        for _ in range(6):
            trial = at(projected(before.matrix + step(damping), model.rank))
            if trial[0].loss < before.loss:
                current, damping = trial, max(damping / 8, 1e-7)
                break
            damping = max(8 * damping, 1e-2)
        if before.loss - current[0].loss < enough * max(before.loss / len(data), 1e-14):
            break
    return current[0]


def _linearised(
    data: Sequences, model: Model, scores: Array, design: Array
) -> Callable[[float], Array]:
    """The Gauss-Newton step for any damping, within the structure's tangent space.

    Row i of the Jacobian is X_i z_i, with z_i the mean of phi'(u_ij) X_j, less the change in the
    scores' mean and spread. What the link can absorb is projected out.
    """
    slopes = model.knots.evaluate(model.coefficients, scores)[1] / model.spread
    left, right, dim = data.tokens, data.attended(slopes), len(model.matrix)
    residuals = data.y - times(design, model.coefficients)
    effects = np.c_[data.mean(slopes), data.mean(slopes * scores)]
    by_pair = left * (data.partners / len(scores))[:, None]
    moves = np.array([cross(by_pair, data.attended(w)) for w in (np.ones_like(scores), scores)])
    pull = cross(left * residuals[:, None], right)
    rows = columns = np.eye(dim)
    free = np.eye(dim, dtype=bool)
    if model.rank is not None:
        rows, columns = _frames(model, pull)
        free = np.minimum.outer(*2 * [np.arange(dim)]) < model.rank
        left, right, moves = times(left, rows), times(right, columns), rows.T @ moves @ columns
    (a, b), moves = np.nonzero(free), moves[:, free]
    gradient = (rows.T @ pull @ columns)[free] - cross(effects, residuals) @ moves
    inverse = np.linalg.inv(cross(design, design) + model.penalty)

    def spread_out(vector: Array) -> Array:
        matrix = np.zeros((dim, dim))
        matrix[free] = vector
        return matrix

    if len(a) <= _DENSE_UP_TO:
        hessian, overlap = np.zeros((len(a), len(a))), np.zeros((len(a), design.shape[1]))
        for first in range(0, len(data), _ROWS_AT_ONCE):
            part = slice(first, first + _ROWS_AT_ONCE)
            jacobian = left[part].take(a, axis=1) * right[part].take(b, axis=1)
            jacobian -= times(effects[part], moves)
            hessian += cross(jacobian, jacobian)
            overlap += cross(jacobian, design[part])
        scale = hessian.trace() / len(a) + _FLAT
        hessian -= overlap @ inverse @ overlap.T

        def solve(damping: float) -> Array:
            return np.linalg.solve(hessian + damping * scale * np.eye(len(a)), gradient)
    else:
        scale = cross(left**2, right**2)[free].mean() + _FLAT

        def product(vector: Array) -> Array:
            change = np.einsum("ij,ij->i", times(left, spread_out(vector)), right)
            change -= times(effects, moves @ vector)
            change -= times(design, inverse @ cross(design, change))
            return cross(left * change[:, None], right)[free] - cross(effects, change) @ moves

        def solve(damping: float) -> Array:
            damped = LinearOperator(
                (len(a),) * 2, lambda v: product(v) + damping * scale * v, dtype=float
            )
            return cg(damped, gradient, rtol=0.1, maxiter=25)[0]

    return lambda damping: rows @ spread_out(solve(damping)) @ columns.T


def _frames(model: Model, pull: Array) -> tuple[Array, Array]:
    """The matrix's singular vectors. Where it has none yet, those in which the loss falls fastest."""
    left, values, right = np.linalg.svd(model.matrix)
    used, right = int((values > 1e-12).sum()), right.T
    if used < (model.rank or 0):
        new_left, _, new_right = np.linalg.svd(left[:, used:].T @ pull @ right[:, used:])
        left[:, used:], right[:, used:] = left[:, used:] @ new_left, right[:, used:] @ new_right.T
    return left, right
