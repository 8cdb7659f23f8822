"""`InvariantMoments`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import linalg, sparse

from invdim._support.limits import refuse_if_costly
from invdim._support.validation import check_integer, shown
from invdim.enumeration.factors import NODE, NodesAndEdges, tensors_of
from invdim.enumeration.pattern import Pattern, factors_of, from_factors
from invdim.errors import InvalidValueError, warn
from invdim.estimators.base import SpaceEstimator
from invdim.estimators.units import flattened
from invdim.features.data.batch import Array, Batch, Coordinates, n_coordinates
from invdim.features.data.samples import Samples, refuse_overflow
from invdim.features.selection import basis_for, check_affordable, patterns_up_to
from invdim.spaces import Space


class InvariantMoments(SpaceEstimator):
    """The moments of an exchangeable distribution, one for each pattern.

    A moment is the expectation of a pattern's monomial. Its estimate is the mean density over the
    samples that are large enough for the pattern. `X` is as in `InvariantFeatures`.

    Parameters
    ----------
    space : Sets or Graphs
    max_degree : int
    edge_attribute, node_attribute : str
        Where networkx graphs hold their numbers.
    force : bool
        Lift the limits on time and memory, in every method.

    Attributes
    ----------
    patterns_ : list of Pattern
    moments_, standard_errors_ : ndarray
        A moment is NaN if no sample is large enough, and its error if fewer than two are.

    Notes
    -----
    Under exchangeability, all monomials of a pattern have one expectation. So each sample's
    density is an unbiased estimate of it, whatever the sample's size.

    Examples
    --------
    >>> from invdim import InvariantMoments, Sets
    >>> model = InvariantMoments(Sets(1), 2).fit([[1, 1, 4], [3, 5, 4]])
    >>> dict(zip(map(str, model.patterns_), model.moments_.round(3).tolist()))
    {'a': 3.0, 'a^2': 11.333, 'a b': 9.333}
    >>> model.covariance(2).round(3)
    array([[2.333, 0.333],
           [0.333, 2.333]])
    """

    _stored = ("patterns_", "moments_", "standard_errors_", "_pairs", "_covariances")

    def __init__(
        self,
        space: Space,
        max_degree: int,
        *,
        edge_attribute: str | None = "weight",
        node_attribute: str = "features",
        force: bool = False,
    ) -> None:
        self.space = space
        self.max_degree = max_degree
        self.edge_attribute = edge_attribute
        self.node_attribute = node_attribute
        self.force = force

    def fit(self, X: Any, y: Any = None) -> Self:
        """Estimate the moments.

        Parameters
        ----------
        X : sequence of samples, or ndarray
            As in `InvariantFeatures`.
        y : None
            Ignored.

        Returns
        -------
        self
        """
        tensors = tensors_of(self.space)
        degree = check_integer("max_degree", self.max_degree, minimum=1)
        check_affordable(self.space, max(degree, 2), "monomial")
        samples, listed = self._read(X, least=1), patterns_up_to(self.space, degree)
        low = patterns_up_to(self.space, 2)
        for each in (listed, low):
            basis_for(each, "monomial").check_run(samples, "values", keep_sparse=True)
        moments, errors = _mean_densities(samples, listed)
        if np.isnan(moments).any():
            warn(
                f"No sample has more than {samples.sizes.max()} nodes, so the moments of larger "
                "patterns are NaN. Lower max_degree, or use larger samples."
            )
        pairs = [p for p in low if p.degree == 2]
        # Centring first keeps the digits of data that are far from 0. Edges that must stay 0/1 or
        # sparse are left as they are, but their mean is not far from 0.
        centres = np.nan_to_num(_by_role(listed, moments))
        if tensors.edges.binary:
            centres[tensors.nodes.dim :] = 0
        elif samples.has_sparse():
            centres[tensors.nodes.dim : tensors.nodes.dim + tensors.edges.dim] = 0
        centred = _mean_densities(samples, low, partial(_centred, tensors, centres))[0]
        means = np.nan_to_num(_by_role(low, centred))
        roles = np.array(
            [[tensors.role_of(f) for f in (factors_of(p) * 2)[:2]] for p in pairs], int
        )
        self._covariances = centred[len(means) :] - means[roles.reshape(-1, 2)].prod(axis=1)
        own = np.flatnonzero([len(factors_of(p)) == 1 for p in pairs])
        spreads = np.sqrt(self._covariances[own])
        if ((spreads > 0) & (spreads < 1e-13 * abs(centres[roles[own, 0]]))).any():
            warn(
                "An attribute varies only in its last digits, so the standard errors are mostly "
                "rounding. Subtract its mean first."
            )
        self.patterns_, self._pairs = list(listed), pairs
        self.moments_, self.standard_errors_ = moments, errors
        return self

    def _layout(
        self, size: int, seconds: Callable[[int], float], floats: Callable[[int], float]
    ) -> Coordinates:
        self._check_fitted()
        tensors = tensors_of(self.space)
        size = check_integer("size", size)
        count = min(n_coordinates(tensors, size), 10**50)
        refuse_if_costly(
            f"Size {shown(size)}", seconds(count), 8 * floats(count), "Choose a smaller size."
        )
        return Coordinates(tensors, size)

    def mean(self, size: int) -> Any:
        """The mean of a sample of any size.

        Parameters
        ----------
        size : int
            The number of points or nodes.

        Returns
        -------
        ndarray, or pair of ndarrays
            In a sample's shape: ``(d, r)``, ``(d, d)``, ``(d, d, r')`` or ``(edges, nodes)``.
        """
        layout = self._layout(size, lambda _: 0, lambda count: 10 * count)
        means = _by_role(self.patterns_, self.moments_)
        edges, nodes = layout.unflatten(_estimated(means[layout.role]))
        if not len(edges):
            return nodes
        edges = edges[0] if len(edges) == 1 else np.moveaxis(edges, 0, -1)
        return (edges, nodes) if nodes.shape[1] else edges

    def covariance(self, size: int) -> Array:
        """The covariance at any size. With `mean`, it is the Gaussian maximum-likelihood fit.

        A warning says if it is not positive semidefinite, as a negative correlation becomes at
        large sizes.

        Parameters
        ----------
        size : int
            The number of points or nodes.

        Returns
        -------
        ndarray of shape (coordinates, coordinates)
            Its rows are the free coordinates: edges and then nodes, each in the order of ``ravel``,
            with i <= j if undirected.
        """
        layout = self._layout(size, lambda count: 1e-11 * count**3, lambda count: 6 * count**2)
        code = layout.role[:, None] * tensors_of(self.space).n_roles + layout.role
        for a in (layout.first, layout.second):
            for b in (layout.first, layout.second):
                code = 2 * code + (a[:, None] == b)
        _, examples, inverse = np.unique(code, return_index=True, return_inverse=True)
        known = dict(zip(self._pairs, self._covariances, strict=True))
        values = [self._between(layout, divmod(place, len(code)), known) for place in examples]
        matrix = _estimated(np.array(values))[inverse].reshape(code.shape)
        deviations = np.sqrt(abs(matrix.diagonal())) + 1e-150
        try:
            linalg.cholesky(matrix / np.outer(deviations, deviations) + 1e-9 * np.eye(len(matrix)))
        except linalg.LinAlgError:
            warn(
                f"The covariance at size {size} is not positive semidefinite: no exchangeable "
                "distribution of that size has these moments. Stay nearer the training size."
            )
        return matrix

    def _between(
        self, layout: Coordinates, pair: Sequence[int], known: dict[Pattern, float]
    ) -> float:
        tensors = tensors_of(self.space)
        second = np.where(layout.role < tensors.nodes.dim, NODE, layout.second)
        factors = [(int(layout.first[c]), int(second[c]), int(layout.channel[c]), 1) for c in pair]
        if tensors.of(factors[0]).binary and pair[0] == pair[1]:
            share = float(_by_role(self.patterns_, self.moments_)[layout.role[pair[0]]])
            return share * (1 - share)
        return known[from_factors(self.space, factors)]


def _by_role(listed: Sequence[Pattern], moments: Array) -> Array:
    tensors = tensors_of(listed[0].space)
    roles = [tensors.role_of(factors_of(p)[0]) for p in listed if p.degree == 1]
    return moments[np.argsort(roles)]


def _estimated(values: Array) -> Array:
    if np.isnan(values).any():
        raise InvalidValueError(
            "The training samples were too small to show every correlation at this size. Fit on "
            "sets of at least 2 points, or graphs of at least 4 nodes."
        )
    return values


def _centred(tensors: NodesAndEdges, centres: Array, batch: Batch) -> Batch:
    if not batch.is_sparse:
        flat = flattened(batch, tensors, centres, np.ones_like(centres))
        return flat.holding(flat.entries)
    edges, loops = batch.edges, centres[tensors.nodes.dim + tensors.edges.dim :]
    if loops.any():
        identity = sparse.eye_array(batch.sizes[0], format="csr")
        edges = [matrix - loop * identity for matrix, loop in zip(edges, loops, strict=True)]
    return batch._replace(edges=edges, nodes=batch.nodes - centres[: tensors.nodes.dim])


def _mean_densities(
    samples: Samples, listed: Sequence[Pattern], change: Callable[[Batch], Batch] | None = None
) -> tuple[Array, Array]:
    """Means and standard errors, merged batch by batch as Chan, Golub and LeVeque do.

    `hypot` stands in for the sum of squares, which would leave the range of floats much sooner.
    """
    basis = basis_for(tuple(listed), "monomial")
    counts, means, norms = np.zeros((3, len(listed)))
    for batch in samples.batches(basis.value_floats, keep_sparse=True):
        sums = basis.values(change(batch) if change else batch, n_samples=len(samples))
        values = sums / basis.divisors(batch, "density")
        refuse_overflow(batch, values * 4 * len(samples), axis=1)
        fits = basis.n_nodes[:, None] <= batch.sizes
        new = fits.sum(axis=1)
        own = values.sum(axis=1) / np.maximum(new, 1)
        share = new / np.maximum(counts + new, 1)
        within = np.hypot.reduce((values - own[:, None]) * fits, axis=1)
        norms = np.hypot(norms, np.hypot(within, (own - means) * np.sqrt(counts * share)))
        means += (own - means) * share
        counts += new
    errors = norms / np.sqrt(counts * (counts - 1))
    return np.where(counts > 0, means, np.nan), np.where(counts > 1, errors, np.nan)
