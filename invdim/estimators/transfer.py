"""How the orthonormal Hermite coefficients of a log-density change with the size."""

from typing import NamedTuple

import numpy as np

from invdim.features.bases.basis import Basis, falling
from invdim.features.data.batch import Array

RULES = ["mean_field", "isometric"]


class Transfer(NamedTuple):
    """A linear map from the coefficients at the training size to those at any other."""

    basis: Basis
    rule: str
    size: int
    pull: Array
    """Column P: the one-node features that best mimic the force of P's feature on a node.

    In a graph, that force grows with the number of other nodes. The one-node terms take the growth
    back, so that a node's own distribution stays what it was. It has no rows where that is not done.
    """

    @property
    def single(self) -> Array:
        """The rows of the one-node patterns, if the rule adjusts them."""
        adjusts = self.rule == "mean_field" and self.basis.tensors.edges.dim and self.size > 1
        return np.flatnonzero((self.basis.n_nodes == 1) & bool(adjusts))

    def ratios(self, sizes: Array) -> Array:
        """(patterns, sizes): each coefficient's own factor."""
        distinct, which = np.unique(sizes, return_inverse=True)
        nodes, both = self.basis.n_nodes, np.r_[self.size, distinct]
        maps = falling(both, nodes)
        if self.rule == "isometric":
            scales = (maps > 0) * 1.0
        else:
            base = np.minimum(nodes, 2 if self.basis.tensors.edges.dim else 1)
            scales = falling(both, base) / np.sqrt(np.where(maps, maps, np.inf))
        return (scales[:, 1:] / np.where(scales[:, :1], scales[:, :1], np.inf))[:, which]

    def growth(self, sizes: Array) -> Array:
        """How many times as many other nodes there are."""
        return np.maximum(sizes - 1, 0) / max(self.size - 1, 1)

    def coefficients(self, trained: Array, sizes: Array) -> Array:
        """(patterns, sizes)."""
        found = np.repeat(trained[:, None], len(sizes), axis=1)
        if len(self.pull):
            found[self.single] -= np.outer(self.pull @ trained, self.growth(sizes) - 1)
        return np.asarray(found * self.ratios(sizes))

    def features(self, sums: Array, divisors: Array, sizes: Array) -> Array:
        """The adjoint: (patterns, samples, ...) as functions of the trained coefficients."""
        extra = (...,) + (None,) * (sums.ndim - 2)
        values = np.multiply(sums, (self.ratios(sizes) / divisors)[extra], order="C")
        if len(self.pull):
            values -= np.tensordot(
                self.pull.T, values[self.single] * (self.growth(sizes) - 1)[extra], 1
            )
        return values
