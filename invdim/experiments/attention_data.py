"""Data and simple fits that the attention experiments share."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline

from invdim.experiments.panels import Curve
from invdim.features.data.batch import Array

NOISE, N_TOKENS, N_TEST = 0.07, 3, 2000
Link = Callable[[Array], Array]


def scores(tokens: Array, matrix: Array) -> Array:
    """(sequences, tokens, other tokens)."""
    count, length, _ = tokens.shape
    others = ~np.eye(length, dtype=bool)
    return (tokens @ matrix @ tokens.mT)[:, others].reshape(count, length, length - 1)


def open_knots(n_coefficients: int, degree: int) -> Array:
    """Uniform on [-1, 1], and repeated at the ends."""
    return np.r_[[-1] * degree, np.linspace(-1, 1, n_coefficients - degree + 1), [1] * degree]


def papers_setting(
    n: int, dim: int, degree: int, rng: np.random.Generator
) -> tuple[Array, Array, Link]:
    """The tokens, the diagonal matrix and the random spline of appendix D."""
    coefficients = rng.standard_normal(16)
    link = BSpline(open_knots(16, degree), 4 * coefficients / np.linalg.norm(coefficients), degree)
    matrix = np.diag(np.r_[1, rng.uniform(-1, 1, dim - 1)])
    return rng.random((n, N_TOKENS, dim)) / dim**0.5, matrix, link


def ridge_link(pairs: Array, y: Array, n_coefficients: int, degree: int) -> Link:
    """The ridge regression of appendix D on given scores, with its penalty."""
    knots, others = open_knots(n_coefficients, degree), pairs.shape[2]
    basis = BSpline.design_matrix(pairs.clip(-1, 1).ravel(), knots, degree, extrapolate=True)
    design = sparse.csr_array(
        (basis.data / others, basis.indices, basis.indptr[::others]), (y.size, n_coefficients)
    )
    gram = (design.T @ design).toarray() + 2 * n_coefficients / (len(y) * others) * np.eye(
        n_coefficients
    )
    return BSpline(knots, np.linalg.solve(gram, design.T @ y.ravel()), degree)


def summary(
    sizes: Sequence[int], errors: Array, colour: int, dashed: bool = False
) -> tuple[float, Curve]:
    """The slope of the median over seeds, and its curve within the quartiles."""
    low, median, high = np.quantile(errors, [0.25, 0.5, 0.75], axis=0)
    slope = float(np.polyfit(np.log(sizes), np.log(median), 1)[0])
    return slope, Curve(sizes, median, dashed, None if dashed else (low, high), colour)


def law(curve: Curve, exponent: float, colour: int | None) -> Curve:
    """A power law through the middle of a curve."""
    shape = np.array(curve.x, dtype=float) ** exponent
    return Curve(curve.x, shape * np.exp(np.mean(np.log(curve.y / shape))), True, colour=colour)
