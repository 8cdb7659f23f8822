"""Score matching on Hermite features is the quadratic loss theta G theta / 2 - b theta.

G is the sum over the samples of the Gram matrix of the gradients. A Hermite feature of degree k has
Laplacian x . grad - k, so b is k times the sum of the features, and no second derivative is needed.
With noise, G is taken at noisy samples and b is averaged over the noise exactly: noise of variance
s turns a Hermite polynomial of variance 1 into one of variance 1 - s.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from invdim.enumeration.pattern import Pattern
from invdim.estimators.transfer import Transfer
from invdim.estimators.units import flattened
from invdim.features.batch import Array
from invdim.features.choice import basis_for
from invdim.features.samples import Samples, refuse_overflow


class Problem(NamedTuple):
    """The data, their units and their folds."""

    samples: Samples
    means: Array
    scales: Array
    noise: float
    rule: str
    folds: Sequence[Array]
    seed: int


class Equations(NamedTuple):
    """G and b for each fold."""

    grams: Array
    targets: Array
    transfer: Transfer

    def solution(self) -> Array:
        """The coefficients from all folds."""
        return solve(self.grams.sum(axis=0), self.targets.sum(axis=0))

    def held_out_loss(self) -> float:
        """The loss of each fold under the fit to the others, relative to the Gaussian's."""
        loss = 0.0
        for fold, (gram, target) in enumerate(zip(self.grams, self.targets, strict=True)):
            theta = solve(
                *(np.delete(a, fold, axis=0).sum(axis=0) for a in (self.grams, self.targets))
            )
            loss += theta @ gram @ theta / 2 - theta @ target
        return float(loss)


def solve(gram: Array, target: Array) -> Array:
    """A least-norm solution, so that a singular Gram matrix does no harm."""
    lengths = np.sqrt(gram.diagonal())
    scale = 1 / np.where(lengths > 1e-11 * lengths.max(initial=0), lengths, np.inf)
    values, vectors = np.linalg.eigh(gram * np.outer(scale, scale))
    kept = values > 1e-12 * values.max(initial=0)
    half = scale[:, None] * vectors[:, kept] / np.sqrt(values[kept])
    return np.asarray(half @ (half.T @ target))


def equations(problem: Problem, listed: tuple[Pattern, ...]) -> Equations:
    """One pass over the data; two if the sizes differ and one-node terms are adjusted."""
    sizes = problem.samples.sizes
    plain = Transfer(
        basis_for(listed, "hermite"), problem.rule, int(sizes.max()), np.zeros((0, len(listed)))
    )
    degrees = np.array([pattern.degree for pattern in listed])
    grams, targets, grown = _sums(problem, plain, degrees)
    pull = solve(grown, grams[:, plain.single].sum(axis=0))
    pull[:, plain.single] = 0
    transfer = plain._replace(pull=pull)
    if len(pull) and sizes.min() < sizes.max():
        grams, targets, _ = _sums(problem, transfer, degrees)
    return Equations(grams, targets, transfer)


def _sums(problem: Problem, transfer: Transfer, degrees: Array) -> tuple[Array, Array, Array]:
    """G and b by fold, and the one-node block of G with each sample weighted by its growth."""
    samples, means, scales, noise, _, folds, seed = problem
    basis, single, p = transfer.basis, transfer.single, len(degrees)
    grams, targets, grown = (
        np.zeros((len(folds), p, p)),
        np.zeros((len(folds), p)),
        np.zeros((len(single),) * 2),
    )
    for fold, chosen in enumerate(folds):
        rng = np.random.default_rng([seed, fold])
        for batch in samples.batches(basis.jacobian_floats, chosen):
            with np.errstate(all="ignore"):
                flat = flattened(batch, basis.convention, means, scales)
                clean = noisy = flat.holding(flat.entries)
                if noise:
                    jitter = (
                        rng.standard_normal(flat.entries.shape) * noise / scales[flat.layout.kind]
                    )
                    noisy = flat.holding(flat.entries + jitter)
                divisors = basis.divisors(batch, "orthonormal")
                values = basis.values(
                    clean, 1 - (noise / scales) ** 2 if noise else None, careful=False
                )
                targets[fold] += transfer.features(
                    degrees[:, None] * values, divisors, batch.sizes
                ).sum(axis=1)
                slopes = basis.jacobian(noisy, careful=False)
                slopes = transfer.features(slopes, divisors, batch.sizes)
                rows = slopes.reshape(p, -1)
                grams[fold] += rows @ rows.T
                if not np.isfinite(grams[fold].trace() + targets[fold].sum()):
                    refuse_overflow(
                        batch,
                        np.c_[slopes.transpose(1, 0, 2).reshape(len(batch.sizes), -1), values.T]
                        ** 2
                        * 1e20,
                    )
                own = slopes[single] * np.sqrt(transfer.growth(batch.sizes))[:, None]
                grown += np.tensordot(own, own, ((1, 2), (1, 2)))
    return grams, targets, grown
