"""Takes the user's numbers to sizes near 1 and a fit back again, or says that floats cannot."""

import numpy as np

from invdim.attention.levenberg_marquardt import Model
from invdim.attention.sequences import Array, Sequences
from invdim.errors import InvalidValueError

_OUT_OF_RANGE = (
    "The scores x @ A @ z leave the range of floats. Rescale the tokens' columns, and any given "
    "matrix, to sizes near 1."
)
_CANCELLED = (
    "The tokens are so far from 0, beside their spread, that the scores x @ A @ z lose their "
    "digits. Centre the tokens, and add a constant column to stand for the shift."
)


def exponent(values: Array, axis: int | None = None) -> Array:
    """The power of 2 just above the largest size. Dividing by it rounds nothing."""
    return np.asarray(np.frexp(abs(values).max(axis=axis, initial=0))[1])


def _outliers(tokens: Array) -> list[str]:
    """A sentence on the first column whose largest entries drown the rest, if there is one."""
    for place, column in enumerate(tokens.T):
        sizes = abs(column[column != 0])
        if sizes.size and np.quantile(sizes, 0.98, method="lower") < 1e-4 * sizes.max():
            return [
                f"A few entries of the tokens' column {place} are over 10^4 times the usual size, "
                "and drown the rest. Drop or clip them; if they are padding, pass mask=."
            ]
    return []


class Units:
    """`data` has standardised responses, and whitened tokens unless the matrix is given."""

    def __init__(self, raw: Sequences, given: Array | None, diagonal: bool) -> None:
        self._given, self._columns = given, exponent(raw.tokens, axis=0)
        self._sample = [group[: 1 + 256 // group.shape[1], :256] for group in raw.groups]
        self.faults = _outliers(raw.tokens)
        self._power = exponent(raw.y)
        y = np.ldexp(raw.y, -self._power)
        self._level, self._unit = y.mean(), y.std() or 1.0
        self._frame = np.eye(len(self._columns))
        self.matrix, self._top = None, 0
        if given is None:
            self._frame = _whitening(np.ldexp(raw.tokens, -self._columns), diagonal)
        else:
            used = raw.tokens.any(axis=0)
            self.matrix, self._top = _rescaled(given * np.outer(used, used), self._columns)
            self._check_scores(self.matrix, given, 1.0, self._top)
        groups = [self._inner(group) for group in raw.groups]
        self.data = Sequences(groups, raw.responses).with_responses((y - self._level) / self._unit)

    def _inner(self, group: Array) -> Array:
        return np.ldexp(group, -self._columns) @ self._frame

    def restored(self, model: Model) -> tuple[Array, Array, Array]:
        """The matrix, the span of the knots and the link's coefficients, in the user's units."""
        matrix, factor, top = self._given, 1.0, self._top
        if matrix is None:
            matrix, top = _rescaled(self._frame @ model.matrix @ self._frame.T, -self._columns)
            factor = np.copysign(np.linalg.norm(matrix) or 1.0, matrix.flat[abs(matrix).argmax()])
            matrix, top = matrix / factor + 0.0, -top
            self._check_scores(model.matrix, matrix, factor, top)
        span = np.ldexp((model.centre + model.spread * np.array(model.knots[:2])) / factor, top)
        if not 1e-300 < abs(span[1] - span[0]) < 1e307:
            raise InvalidValueError(_OUT_OF_RANGE)
        coefficients = np.ldexp(self._level + self._unit * model.coefficients, self._power)
        if not abs(coefficients).max() < 1e306:
            raise InvalidValueError("The link leaves the range of floats. Rescale y.")
        order = slice(None, None, int(np.sign(factor)))
        return matrix, span[order].copy(), coefficients[order].copy()

    def _check_scores(self, inner: Array, matrix: Array, factor: float, top: int) -> None:
        """The user's own tokens and matrix must give the scores that the link was fitted to."""

        def scores(groups: list[Array], matrix: Array) -> Array:
            return Sequences(groups, [group[..., 0] for group in groups]).scores(matrix)

        wanted = scores([self._inner(group) for group in self._sample], inner)
        found = np.ldexp(scores(self._sample, matrix), -top) * factor
        terms = np.ldexp(scores([abs(group) for group in self._sample], abs(matrix)), -top)
        rounding = np.finfo(float).eps * abs(factor) * terms.mean()
        allowed = 1e-3 * (wanted.std() if np.ptp(wanted) else np.inf)
        if np.isfinite(rounding) and rounding > allowed:
            raise InvalidValueError(_CANCELLED)
        if not (np.isfinite(found).all() and abs(found - wanted).mean() <= allowed + 16 * rounding):
            raise InvalidValueError(_OUT_OF_RANGE)


def _rescaled(matrix: Array, columns: Array) -> tuple[Array, int]:
    """Entry (a, b) times 2^(columns[a] + columns[b] - top), with a top that leaves sizes up to 1."""
    shifts = np.add.outer(columns, columns)
    powers = (np.frexp(matrix)[1] + shifts)[matrix != 0]
    top = int(powers.max()) if powers.size else 0
    return np.ldexp(matrix, shifts - top), top


def _whitening(tokens: Array, diagonal: bool) -> Array:
    """Makes the uncentred second moment the identity, and drops null directions."""
    sizes = np.sqrt((tokens**2).mean(axis=0))
    if not sizes.any():
        return np.eye(len(sizes))
    frame = np.eye(len(sizes))[:, sizes > 0] / sizes[sizes > 0]
    if diagonal:
        return frame
    scaled = tokens @ frame
    values, vectors = np.linalg.eigh(scaled.T @ scaled / len(tokens))
    kept = values > 1e-11 * values[-1]
    # Collinear columns cancel within a null direction. Columns that a shift drowns do not.
    null, scaled = vectors[:, ~kept], scaled - scaled[0]
    if ((scaled @ null).std(axis=0) > 0.01 * np.sqrt(scaled.var(axis=0) @ null**2) + 1e-15).any():
        raise InvalidValueError(_CANCELLED)
    return frame @ vectors[:, kept] / np.sqrt(values[kept])
