"""`AttentionRegressor`."""

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import r2_score

from invdim.attention.descent import Model, linked
from invdim.attention.search import knot_counts, refined, search
from invdim.attention.sequences import (
    Array,
    Sequences,
    by_length,
    read_sequences,
    read_tokens,
    stacked,
)
from invdim.attention.spline import Knots
from invdim.errors import InvalidValueError
from invdim.estimators.base import Estimator, seed_from
from invdim.limits import refuse_if_costly
from invdim.rates.attention import KNOT_SCALE, scheduled_coefficients
from invdim.rationals import check_positive
from invdim.report.figures import new_figure
from invdim.validation import check_choice, check_integer, real_array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_HELD_OUT = 0.15
_PAIRS_AT_ONCE = 1 << 18


class AttentionRegressor(RegressorMixin, Estimator):  # type: ignore[misc]
    """Fits Y_i = the mean over j != i of link(X_i A X_j), with no guess of A or the link.

    This is the model of *Dimension-Free Minimax Rates for Learning Pairwise Interactions in
    Attention-Style Models*. `X` is ``(M, N, d)`` and `y` is ``(M, N)``, or both are lists of
    sequences whose lengths differ.

    Parameters
    ----------
    structure : {"low_rank", "diagonal", "full"}
    rank : int, optional
        For ``"low_rank"``. By default it is chosen from the data.
    matrix : array of shape (d, d), optional
        Fixes A, so that only the link is fitted.
    smoothness : float, optional
        The link's beta, to follow the paper's schedule for the knots and the ridge. By default both
        come from generalised cross-validation.
    knot_scale : float
        The constant of that schedule.
    random_state : int, Generator or RandomState, optional

    Attributes
    ----------
    matrix_ : ndarray
        In the tokens' units. Since the link can absorb any scale, it has Frobenius norm 1, and its
        largest entry in absolute value is positive. A given `matrix` is kept as it is.
    rank_ : int
    converged_ : bool
        False, with a ``ConvergenceWarning``, if the starts disagree or the fit is no better than a
        constant on held-out sequences.
    n_features_in_ : int
        The dimension d.

    Examples
    --------
    >>> import numpy as np
    >>> from invdim import AttentionRegressor
    >>> X = np.random.default_rng(0).normal(size=(1000, 2, 2))
    >>> y = np.tanh((X @ np.diag([0.8, -0.6]) * X[:, ::-1]).sum(axis=2))
    >>> model = AttentionRegressor("diagonal", random_state=0).fit(X, y)
    >>> model.matrix_.diagonal().round(2), model.link([0.5, 1.0]).round(2)
    (array([ 0.8, -0.6]), array([0.46, 0.76]))
    """

    _stored = ("matrix_", "rank_", "converged_", "n_features_in_", "_span", "_coefficients")

    def __init__(
        self,
        structure: str = "low_rank",
        rank: int | None = None,
        *,
        matrix: Any = None,
        smoothness: float | None = None,
        knot_scale: float = KNOT_SCALE,
        random_state: Any = None,
    ) -> None:
        self.structure = structure
        self.rank = rank
        self.matrix = matrix
        self.smoothness = smoothness
        self.knot_scale = knot_scale
        self.random_state = random_state

    def _checked_matrix(self, dim: int) -> Array | None:
        check_choice("structure", self.structure, ["low_rank", "diagonal", "full"])
        if self.rank is not None and check_integer("rank", self.rank, minimum=1) > dim:
            raise InvalidValueError(
                f"rank is {self.rank}, above the tokens' dimension {dim}. Lower it."
            )
        if self.rank is not None and self.structure != "low_rank":
            raise InvalidValueError('rank is for structure="low_rank". Leave it out.')
        if self.matrix is None:
            return None
        matrix = real_array("matrix", self.matrix).astype(float)
        if matrix.shape != (dim, dim) or not np.isfinite(matrix).all() or not matrix.any():
            raise InvalidValueError(
                f"matrix must be finite, not zero, and of shape ({dim}, {dim})."
            )
        return matrix

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the matrix and the link."""
        tokens = read_tokens(X)
        responses = _read_responses(y, tokens)
        if len(tokens) < 2:
            raise InvalidValueError(f"X has {len(tokens)} sequence(s), but a fit needs at least 2.")
        dim, rng = tokens[0].shape[1], np.random.default_rng(seed_from(self.random_state))
        given, groups = self._checked_matrix(dim), [rng.permutation(p) for p in by_length(tokens)]
        rows, pairs = (sum(len(p) * len(tokens[p[0]]) ** k for p in groups) for k in (1, 2))
        count = self._scheduled(len(tokens))
        memory = 8 * (25 * pairs + (max(count or 0, 131) + 8 * dim) * rows + 4 * (count or 0) ** 2)
        refuse_if_costly("This fit", 0, memory, "Use fewer or shorter sequences, or fewer knots.")
        raw = Sequences(*([stacked(a, p) for p in groups] for a in (tokens, responses)))
        largest = abs(raw.y).max() or 1.0
        level, unit = (raw.y / largest).mean() * largest, ((raw.y / largest).std() or 1.0) * largest
        frame = (
            np.eye(dim)
            if given is not None
            else _whitening(raw.tokens, self.structure == "diagonal")
        )
        data = Sequences(
            [g @ frame for g in raw.groups], [(r - level) / unit for r in raw.responses]
        )
        del raw
        model, faults = self._fitted(data, given, rng)
        if count:
            ridge = 2 * count / (len(data) - len(tokens))
            model = linked(data, model.matrix, model.rank, [count - 3], ridge)
        self._keep(model._replace(coefficients=level + unit * model.coefficients), frame, given)
        self.converged_, self.n_features_in_ = not faults, dim
        if faults:
            advice = "More sequences, a lower rank or another random_state may help."
            warnings.warn(" ".join([*faults, advice]), ConvergenceWarning, stacklevel=2)
        return self

    def _scheduled(self, n_sequences: int) -> int | None:
        scale = check_positive("knot_scale", self.knot_scale, 10**6)
        if self.smoothness is None:
            return None
        return max(
            4,
            scheduled_coefficients(
                check_positive("smoothness", self.smoothness), n_sequences, scale
            ),
        )

    def _fitted(
        self, data: Sequences, given: Array | None, rng: np.random.Generator
    ) -> tuple[Model, list[str]]:
        dim, faults = data.tokens.shape[1], []
        train, held_out = data.share(0, 1 - _HELD_OUT), data.share(1 - _HELD_OUT, 1)
        choose = self.structure == "low_rank" and self.rank is None
        if given is None:
            rank = None if self.structure == "diagonal" else min(self.rank or dim, dim)
            model, agreed = search(train, rank, choose, rng)
            faults += [] if agreed else ["The starts led to different matrices."]
        matrix = model.matrix if given is None else given
        errors = linked(train, matrix, None, knot_counts(train)[:4]).residuals(held_out) ** 2
        gains = (held_out.y - train.y.mean()) ** 2 - errors
        if gains.mean() <= 2 * gains.std() / len(gains) ** 0.5 + 1e-12:
            faults.append("The fit is not clearly better than a constant on held-out sequences.")
        return refined(data, model, choose) if given is None else linked(
            data, given, None, knot_counts(data)
        ), faults

    def _keep(self, model: Model, frame: Array, given: Array | None) -> None:
        """Go back to the user's units."""
        largest = abs(frame).max()
        matrix, factor = (frame / largest) @ model.matrix @ (frame / largest).T, 1.0
        if given is None:
            factor = np.copysign(np.linalg.norm(matrix) or 1.0, matrix.flat[abs(matrix).argmax()])
        self.matrix_ = matrix / factor + 0.0
        self.rank_ = model.rank or int(np.linalg.matrix_rank(model.matrix))
        span = (
            (model.centre + model.spread * np.array(model.knots[:2])) / factor / largest / largest
        )
        order = slice(None, None, int(np.sign(factor)))
        self._span, self._coefficients = span[order].copy(), model.coefficients[order].copy()

    def link(self, u: Any) -> Array:
        """The fitted link at scores ``x @ matrix_ @ z``. Past the training range it is linear."""
        self._check_fitted()
        scores = real_array("u", u).astype(float)
        knots = Knots(self._span[0], self._span[1], len(self._coefficients) - 3)
        with np.errstate(all="ignore"):
            found = knots.evaluate(self._coefficients, np.nan_to_num(scores))[0]
        if not (np.isfinite(scores).all() and np.isfinite(found).all()):
            raise InvalidValueError(
                "A score is NaN, infinite or too large. Check the tokens' scale."
            )
        return found

    def predict(self, X: Any) -> Any:
        """The responses for sequences of any length: ``(M, N)``, or a list if the lengths differ."""
        self._check_fitted()
        tokens = read_tokens(X, self.n_features_in_)
        found: list[Any] = [None] * len(tokens)
        groups = by_length(tokens)
        for places in groups:
            stride = max(1, _PAIRS_AT_ONCE // len(tokens[places[0]]) ** 2)
            for part in np.split(places, range(stride, len(places), stride)):
                for place, responses in zip(
                    part, self._responses(stacked(tokens, part)), strict=True
                ):
                    found[place] = responses
        return np.array(found) if len(groups) <= 1 else found

    @np.errstate(all="ignore")
    def _responses(self, group: Array) -> Array:
        length = group.shape[1]
        found, stride = np.empty(group.shape[:2]), max(1, _PAIRS_AT_ONCE // length)
        for rows in np.split(np.arange(length), range(stride, length, stride)):
            values = self.link(group[:, rows] @ self.matrix_ @ group.mT)
            values[:, np.arange(len(rows)), rows] = 0
            found[:, rows] = values.sum(axis=2) / (length - 1)
        return found

    def score(self, X: Any, y: Any) -> float:
        """R^2 over all tokens."""
        tokens = read_tokens(X)
        parts = _read_responses(y, tokens), self.predict(tokens)
        return float(r2_score(*map(np.concatenate, parts)))

    def plot_link(self) -> "Figure":
        """The link over the training range of the scores."""
        self._check_fitted()
        figure, (axes,) = new_figure()
        scores = np.linspace(self._span[0], self._span[1], 600)
        axes.plot(scores, self.link(scores))
        axes.set(xlabel=r"score $x^\top A z$", ylabel=r"fitted link $\varphi$")
        return figure


def _read_responses(y: Any, tokens: Sequence[Array]) -> Sequence[Array]:
    responses = read_sequences("y", y, "(N,)")
    if len(responses) != len(tokens):
        raise InvalidValueError(f"X has {len(tokens)} sequences, but y has {len(responses)}.")
    for m, (own, sequence) in enumerate(zip(responses, tokens, strict=True)):
        if len(own) != len(sequence):
            raise InvalidValueError(
                f"Sequence {m} has {len(sequence)} tokens, but {len(own)} responses in y."
            )
    return responses


def _whitening(tokens: Array, diagonal: bool) -> Array:
    """Makes the uncentred second moment the identity, and drops null directions."""
    largest = abs(tokens).max(axis=0)
    if not largest.any():
        return np.eye(len(largest))
    if not ((largest < 1e150) & ((largest > 1e-150) | (largest == 0))).all():
        raise InvalidValueError(
            "The tokens' products leave the range of floats. Rescale the tokens."
        )
    frame = np.eye(len(largest))[:, largest > 0] / np.sqrt(
        (tokens[:, largest > 0] ** 2).mean(axis=0)
    )
    if diagonal:
        return frame
    scaled = tokens @ frame
    values, vectors = np.linalg.eigh(scaled.T @ scaled / len(tokens))
    kept = values > 1e-11 * values[-1]
    return frame @ vectors[:, kept] / np.sqrt(values[kept])
