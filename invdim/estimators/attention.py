"""`AttentionRegressor`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import r2_score

from invdim._support.arrays import real_array
from invdim._support.limits import refuse_if_costly
from invdim._support.rationals import check_positive
from invdim._support.validation import check_choice, check_integer, shown
from invdim.attention.cost import cost_of_fit, cost_of_prediction
from invdim.attention.levenberg_marquardt import Model, linked, n_parameters
from invdim.attention.misfit import misfit
from invdim.attention.multistart import knot_counts, refined, search
from invdim.attention.penalised_spline import Knots
from invdim.attention.reading import read_mask, read_responses, read_tokens, read_weights
from invdim.attention.sequences import Array, Sequences, by_length, stacked
from invdim.attention.units import Units, exponent
from invdim.errors import InvalidValueError, warn
from invdim.estimators.base import Estimator, seed_from
from invdim.rates.attention import KNOT_SCALE, scheduled_coefficients
from invdim.report.figures import new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_HELD_OUT = 0.15
_PAIRS_AT_ONCE = 1 << 18


class AttentionRegressor(RegressorMixin, Estimator):  # type: ignore[misc]
    """Fits Y_i = the mean over j != i of link(X_i A X_j), with no guess of A or the link.

    `X` is ``(M, N, d)`` and `y` is ``(M, N)``, or both are lists of sequences whose lengths
    differ. Padded sequences take a `mask`.

    Parameters
    ----------
    structure : {"low_rank", "diagonal", "full"}
        Of the matrix A.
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
        For the starts, and the choice of held-out sequences.
    force : bool
        Lifts the limits on the estimated time and memory of a fit and a prediction.

    Attributes
    ----------
    matrix_ : ndarray
        In the tokens' units. Since the link can absorb any scale, it has Frobenius norm 1, and its
        largest entry in absolute value is positive. A given `matrix` is kept as it is.
    rank_ : int
        Of `matrix_`.
    converged_ : bool
        False, with a ``ConvergenceWarning``, if the starts disagree, if the fit is no better than a
        constant on held-out sequences, or if their residuals show that the model does not fit.
    n_features_in_ : int
        The dimension d.

    Notes
    -----
    The link is a penalised cubic spline, solved for exactly at each A. Levenberg-Marquardt steps
    move A from several starts, so a global optimum is not guaranteed.

    References
    ----------
    .. [1] *Dimension-Free Minimax Rates for Learning Pairwise Interactions in
       Attention-Style Models*, estimator (3.1) and appendix D.2.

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
        force: bool = False,
    ) -> None:
        self.structure = structure
        self.rank = rank
        self.matrix = matrix
        self.smoothness = smoothness
        self.knot_scale = knot_scale
        self.random_state = random_state
        self.force = force

    def _checked_matrix(self, dim: int) -> Array | None:
        check_choice("structure", self.structure, ["low_rank", "diagonal", "full"])
        if self.rank is not None and check_integer("rank", self.rank, minimum=1) > dim:
            raise InvalidValueError(
                f"rank is {shown(self.rank)}, above the tokens' dimension {dim}. Lower it."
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

    def fit(self, X: Any, y: Any, mask: Any = None) -> Self:
        """Fit the matrix and the link.

        Parameters
        ----------
        X : array of shape (M, N, d), or list of arrays
            The sequences of tokens.
        y : array of shape (M, N), or list of arrays
            A response for each token.
        mask : array of shape (M, N), optional
            True for tokens, and False for padding.

        Returns
        -------
        AttentionRegressor
            This estimator.

        Warns
        -----
        ConvergenceWarning
            With the reasons, if `converged_` is false.

        Examples
        --------
        >>> import numpy as np
        >>> from invdim import AttentionRegressor
        >>> X = np.random.default_rng(0).normal(size=(200, 2, 1))
        >>> y = 2 * X[..., 0] * X[:, ::-1, 0]
        >>> model = AttentionRegressor(matrix=[[1]], random_state=0).fit(X, y)
        >>> model.converged_
        True
        """
        if faults := self._fit(X, y, mask):
            warn(faults, ConvergenceWarning)
        return self

    @np.errstate(all="ignore")
    def _fit(self, X: Any, y: Any, mask: Any = None) -> str:
        """Fit, and return the reasons for doubt."""
        mask = read_mask(mask)
        tokens = read_tokens(X, mask)
        responses = read_responses(y, mask, tokens)
        if len(tokens) < 2:
            raise InvalidValueError(f"X has {len(tokens)} sequence(s), but a fit needs at least 2.")
        dim, rng = tokens[0].shape[1], np.random.default_rng(seed_from(self.random_state))
        given, groups = self._checked_matrix(dim), [rng.permutation(p) for p in by_length(tokens)]
        count, choose = self._scheduled(len(tokens)), self.structure == "low_rank" and not self.rank
        rank = None if self.structure == "diagonal" else int(self.rank or dim)
        searched = 0 if given is not None else n_parameters(dim, min(dim, 3) if choose else rank)
        refuse_if_costly(
            "This fit",
            *cost_of_fit(*_sizes(tokens, groups), dim, searched, count or 0),
            "Use fewer or shorter sequences, a lower rank or dimension, or fewer knots.",
        )
        raw = Sequences(*([stacked(a, p) for p in groups] for a in (tokens, responses)))
        units = Units(raw, given, rank is None)
        del raw  # as large as the data
        model, faults = _fitted(units.data, units.matrix, rank, choose, rng)
        faults = units.faults + faults
        if count:
            ridge = 2 * count / (len(units.data) - len(tokens))
            model = linked(units.data, model.matrix, model.rank, [count - 3], ridge)
        self.matrix_, self._span, self._coefficients = units.restored(model)
        ranked = model.matrix if given is None else np.ldexp(given, -exponent(given))
        self.rank_ = model.rank or int(np.linalg.matrix_rank(ranked))
        self.converged_, self.n_features_in_ = not faults, dim
        return " ".join(faults)

    def _scheduled(self, n_sequences: int) -> int | None:
        scale = check_positive("knot_scale", self.knot_scale, 10**6)
        if self.smoothness is None:
            return None
        beta = check_positive("smoothness", self.smoothness)
        return max(4, scheduled_coefficients(beta, n_sequences, scale))

    def link(self, u: Any) -> Array:
        """The fitted link at scores ``x @ matrix_ @ z``. Past the training range it is linear.

        Parameters
        ----------
        u : array
            The scores.

        Returns
        -------
        ndarray
            Of the shape of `u`.

        Examples
        --------
        >>> import numpy as np
        >>> from invdim import AttentionRegressor
        >>> X = np.random.default_rng(0).normal(size=(200, 2, 1))
        >>> y = 2 * X[..., 0] * X[:, ::-1, 0]
        >>> model = AttentionRegressor(matrix=[[1]], random_state=0).fit(X, y)
        >>> model.link([-1, 0.5]).round(2)
        array([-2.,  1.])
        """
        self._check_fitted()
        scores = real_array("u", u).astype(float)
        knots = Knots(self._span[0], self._span[1], len(self._coefficients) - 3)
        found = knots.evaluate(self._coefficients, scores)[0]
        if not (np.isfinite(scores).all() and np.isfinite(found).all()):
            raise InvalidValueError(
                "A score is NaN, infinite or too large. Check the tokens' scale."
            )
        return found

    def predict(self, X: Any, mask: Any = None) -> Any:
        """The responses for sequences of any length.

        Parameters
        ----------
        X : array of shape (M, N, d), or list of arrays
            The sequences of tokens.
        mask : array of shape (M, N), optional
            True for tokens, and False for padding.

        Returns
        -------
        ndarray of shape (M, N), or list of ndarray
            A list if the lengths differ. With a `mask` it has that shape, and NaN in the padding.

        Examples
        --------
        >>> import numpy as np
        >>> from invdim import AttentionRegressor
        >>> X = np.random.default_rng(0).normal(size=(200, 2, 1))
        >>> y = 2 * X[..., 0] * X[:, ::-1, 0]
        >>> model = AttentionRegressor(matrix=[[1]], random_state=0).fit(X, y)
        >>> model.predict([[[1.0], [0.5], [0.0]]])[0, :2].round(2)
        array([0.5, 0.5])
        """
        self._check_fitted()
        mask = read_mask(mask)
        found = self._predicted(read_tokens(X, mask, self.n_features_in_))
        if mask is not None:
            real, found = found, [np.full(len(row), np.nan) for row in mask]
            for padded, row, responses in zip(found, mask, real, strict=True):
                padded[row] = responses
        return np.array(found) if len(by_length(found)) <= 1 else found

    def _predicted(self, tokens: Sequence[Array]) -> list[Array]:
        found: list[Any] = [None] * len(tokens)
        groups = by_length(tokens)
        refuse_if_costly(
            "This prediction",
            *cost_of_prediction(*_sizes(tokens, groups), self.n_features_in_),
            "Use fewer or shorter sequences.",
        )
        for places in groups:
            stride = max(1, _PAIRS_AT_ONCE // len(tokens[places[0]]) ** 2)
            for part in np.split(places, range(stride, len(places), stride)):
                predicted = self._responses(stacked(tokens, part))
                for place, responses in zip(part, predicted, strict=True):
                    found[place] = responses
        return found

    def _responses(self, group: Array) -> Array:
        length = group.shape[1]
        found, stride = np.empty(group.shape[:2]), max(1, _PAIRS_AT_ONCE // length)
        for rows in np.split(np.arange(length), range(stride, length, stride)):
            values = self.link(group[:, rows] @ self.matrix_ @ group.mT)
            values[:, np.arange(len(rows)), rows] = 0
            found[:, rows] = (values / (length - 1)).sum(axis=2)
        return found

    def score(self, X: Any, y: Any, sample_weight: Any = None, mask: Any = None) -> float:
        """R^2 over all real tokens.

        Parameters
        ----------
        X : array of shape (M, N, d), or list of arrays
            The sequences of tokens.
        y : array of shape (M, N), or list of arrays
            A response for each token.
        sample_weight : array of shape (M,), optional
            Each token has the weight of its sequence.
        mask : array of shape (M, N), optional
            True for tokens, and False for padding.

        Returns
        -------
        float
            1 for a perfect fit, and 0 for the best constant.

        Examples
        --------
        >>> import numpy as np
        >>> from invdim import AttentionRegressor
        >>> X = np.random.default_rng(0).normal(size=(200, 2, 1))
        >>> y = 2 * X[..., 0] * X[:, ::-1, 0]
        >>> model = AttentionRegressor(matrix=[[1]], random_state=0).fit(X, y)
        >>> round(model.score(X, y), 3)
        1.0
        """
        self._check_fitted()
        mask = read_mask(mask)
        tokens = read_tokens(X, mask, self.n_features_in_)
        responses = read_responses(y, mask, tokens)
        if not len(tokens):
            raise InvalidValueError("X has no sequences, but a score needs at least 1.")
        weights = np.repeat(read_weights(sample_weight, len(tokens)), [len(r) for r in responses])
        both = np.array([np.concatenate(a) for a in (responses, self._predicted(tokens))])
        both = both[:, weights > 0]
        both = np.ldexp(both, -exponent(both[0]))
        both = (both - both[0, 0]).clip(-1e200, 1e200)
        return float(r2_score(*both, sample_weight=weights[weights > 0]))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        tags.target_tags.single_output, tags.target_tags.multi_output = False, True
        return tags

    def plot_link(self) -> "Figure":
        """The link over the training range of the scores.

        Returns
        -------
        matplotlib.figure.Figure
            It needs the extra ``plot``.

        Examples
        --------
        >>> import numpy as np
        >>> from invdim import AttentionRegressor
        >>> X = np.random.default_rng(0).normal(size=(200, 2, 1))
        >>> y = 2 * X[..., 0] * X[:, ::-1, 0]
        >>> model = AttentionRegressor(matrix=[[1]], random_state=0).fit(X, y)
        >>> figure = model.plot_link()
        """
        self._check_fitted()
        figure, (axes,) = new_figure()
        scores = np.linspace(self._span[0], self._span[1], 600)
        axes.plot(scores, self.link(scores))
        axes.set(xlabel=r"score $x^\top A z$", ylabel=r"fitted link $\varphi$")
        return figure


def _sizes(tokens: Sequence[Array], groups: list[Array]) -> tuple[int, int]:
    """The numbers of rows and of pairs."""
    rows, pairs = (sum(len(p) * len(tokens[p[0]]) ** k for p in groups) for k in (1, 2))
    return rows, pairs - rows


def _fitted(
    data: Sequences, given: Array | None, rank: int | None, choose: bool, rng: np.random.Generator
) -> tuple[Model, list[str]]:
    """The model, and the reasons for doubt."""
    train, held_out = data.share(0, 1 - _HELD_OUT), data.share(1 - _HELD_OUT, 1)
    faults = []
    if given is None:
        found, agreed = search(train, rank and min(rank, data.tokens.shape[1]), choose, rng)
        faults += [] if agreed else ["The starts led to different matrices."]
        matrix, model = found.matrix, refined(data, found, choose)
    else:
        matrix, model = given, linked(data, given, None, knot_counts(data))
    errors = linked(train, matrix, None, knot_counts(train)[:4]).residuals(held_out) ** 2
    gains = (held_out.y - train.y.mean()) ** 2 - errors
    if not gains.mean() > 2 * gains.std() / len(gains) ** 0.5 + 1e-12:
        faults.append("The fit is not clearly better than a constant on held-out sequences.")
    if faults:
        faults.append("More sequences, a lower rank or another random_state may help.")
    return model, [*filter(None, [misfit(data, model, rng)]), *faults]
