"""The three bases on graphs, all as combinations of homomorphism sums."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from invdim.enumeration.listing import Convention
from invdim.enumeration.pattern import Pattern
from invdim.features.basis import Basis, Work, falling
from invdim.features.batch import Array, Batch, kind_of, n_coordinates, n_kinds
from invdim.features.expansions import Expansions
from invdim.features.homomorphisms import Homomorphisms, Union
from invdim.features.one_to_one import OneToOne, combine
from invdim.features.sparse import sparse_seconds


class _Planned(Basis):
    homomorphisms: Homomorphisms
    _n_terms = 0
    """Of the combinations that turn homomorphism sums into features."""

    def seconds(self, sizes: Array, work: Work) -> Array:
        plan, terms = self.homomorphisms.plan, self._n_terms + 4 * len(self.homomorphisms.rows)
        passes, width = (1.0 if work == "values" else 4.0), np.ones_like(sizes)
        if work == "jacobian":  # Each output runs backwards through about ten steps.
            passes += 3 * len(plan.outputs) * min(1, 10 / len(plan.steps))
            width = n_coordinates(self.convention, sizes)
        return np.asarray(passes * plan.seconds(sizes) + 1e-9 * terms * width)

    def sparse_seconds(self, batch: Batch) -> float:
        return sparse_seconds(self.homomorphisms.plan, batch.edges)

    def value_floats(self, size: int) -> float:
        return self.homomorphisms.plan.floats(size) + 4 * len(self.homomorphisms.rows)

    def gradient_floats(self, size: int) -> float:
        return self.homomorphisms.plan.floats(size, keep=True) + 4 * len(self.homomorphisms.rows)


class HomomorphismBasis(_Planned):
    """Sums over all maps. It serves sets too, where they are products of power sums."""

    def __init__(self, patterns: Sequence[Pattern], convention: Convention, kind: str) -> None:
        super().__init__(patterns, convention, kind)
        expansions = Expansions(convention)
        unions = [expansions.union(pattern._pieces) for pattern in patterns]
        self.homomorphisms = Homomorphisms(expansions.pieces, unions, convention, diagonal=True)
        self._rows = [self.homomorphisms.rows[union] for union in unions]

    def values(self, batch: Batch, variances: Array | None = None, careful: bool = True) -> Array:
        return self.homomorphisms.values(batch)[self._rows]

    def jacobian(self, batch: Batch, careful: bool = True) -> Array:
        return self.homomorphisms.jacobian(batch)[self._rows]


class MonomialBasis(_Planned):
    """Orbit sums."""

    def __init__(self, patterns: Sequence[Pattern], convention: Convention, kind: str) -> None:
        super().__init__(patterns, convention, kind)
        expansions = Expansions(convention)
        unions = [expansions.union(pattern._pieces) for pattern in patterns]
        self._sums = OneToOne(unions, expansions, convention)
        self.homomorphisms, self._n_terms = self._sums.homomorphisms, self._sums.n_terms

    def values(self, batch: Batch, variances: Array | None = None, careful: bool = True) -> Array:
        return self._sums.values(batch, careful) / self._orders

    def jacobian(self, batch: Batch, careful: bool = True) -> Array:
        return self._sums.jacobian(batch, careful) / self._orders[..., None]


class HermiteBasis(_Planned):
    """As densities, these are combinations of monomial ones that do not depend on the size.

    Going through monomials keeps sparse graphs sparse, although He_2(0) is not 0.
    """

    def __init__(self, patterns: Sequence[Pattern], convention: Convention, kind: str) -> None:
        super().__init__(patterns, convention, kind)
        expansions = Expansions(convention)
        columns: dict[Union, int] = {}
        places, coefficients, pairs = [], [], []
        for row, pattern in enumerate(patterns):
            kinds = [kind_of(factor, convention) for factor in pattern._factors]
            for union, coefficient, lost in expansions.hermite(pattern._factors):
                places.append((row, columns.setdefault(union, len(columns))))
                coefficients.append(float(coefficient))
                pairs.append(np.bincount(kinds, lost, n_kinds(convention)))
        self._places, self._coefficients = tuple(np.transpose(places)), np.array(coefficients)
        self._lost_pairs = np.array(pairs)
        self._sums = OneToOne(list(columns), expansions, convention)
        self.homomorphisms, self._n_terms = self._sums.homomorphisms, self._sums.n_terms
        self._standard = self._mixing(np.ones(n_kinds(convention)))

    def _mixing(self, variances: Array) -> sparse.csr_array:
        entries = self._coefficients * (variances**self._lost_pairs).prod(axis=1)
        return sparse.csr_array((entries, self._places))

    def _scales(self, batch: Batch) -> tuple[Array, Array]:
        """From monomial sums to densities, and from Hermite densities to sums."""
        maps = np.maximum(falling(batch.sizes, self._sums.n_nodes), 1)
        return 1 / maps, falling(batch.sizes, self.n_nodes) / self._orders

    def values(self, batch: Batch, variances: Array | None = None, careful: bool = True) -> Array:
        before, after = self._scales(batch)
        mixing = self._standard if variances is None else self._mixing(variances)
        return np.asarray(after * (mixing @ (before * self._sums.values(batch, careful))))

    def jacobian(self, batch: Batch, careful: bool = True) -> Array:
        before, after = self._scales(batch)
        found = self._sums.jacobian(batch, careful)
        found *= before[..., None]
        found = combine(self._standard, found)
        found *= after[..., None]
        return found

    def gradient(self, batch: Batch, coefficients: Array) -> Array:
        before, after = self._scales(batch)
        return self._sums.gradient(batch, before * (self._standard.T @ (after * coefficients)))
