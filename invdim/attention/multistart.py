"""Finds A from nothing: races several starts, chooses the rank, and refines the winner."""

from math import log

import numpy as np

from invdim.attention.levenberg_marquardt import Model, descend, linked, n_parameters, projected
from invdim.attention.products import cross
from invdim.attention.sequences import Array, Sequences

_ROUNDS, _RANDOM_STARTS, _AGREEMENT, _FIRST_RANK = 3, 5, 0.95, 3


def knot_counts(data: Sequences) -> list[int]:
    """The numbers of intervals to choose among."""
    return [count for count in (4, 8, 16, 32, 64, 128) if count == 4 or 8 * count < len(data)]


def searched_rows(parameters: int) -> int:
    """Enough rows to find a matrix with this many parameters."""
    return max(8000, 40 * parameters)


def search(
    data: Sequences, rank: int | None, choose_rank: bool, rng: np.random.Generator
) -> tuple[Model, bool]:
    """The best model found, and whether a second start led to the same scores."""
    dim, finalists = data.tokens.shape[1], list[Model]()
    for attempt in range(_ROUNDS):
        rank = min(dim, _FIRST_RANK << attempt) if choose_rank else rank
        part = data.share(
            0, min(1, (searched_rows(n_parameters(dim, rank)) << attempt) / len(data))
        )
        part = part if len(part) else data
        starts = [*rng.standard_normal((_RANDOM_STARTS + 3 * attempt, dim, dim))]
        starts += [] if attempt else [linear_start(part)]
        raced = [
            improved(part, projected(start, rank), rank, [6], 6 + 4 * attempt) for start in starts
        ]
        leaders = sorted(raced, key=lambda model: model.loss)[:2] + finalists[:1]
        finalists = [improved(part, model.matrix, model.rank, [12, 24], 6) for model in leaders]
        finalists.sort(key=lambda model: _criterion(part, model))
        if choose_rank:
            finalists[0] = _best_rank(part, finalists[0])
            if not _agree(part, *finalists[:2]):
                finalists[1] = _best_rank(part, finalists[1])
                finalists.sort(key=lambda model: _criterion(part, model))
        if _agree(part, *finalists[:2]):
            return finalists[0], True
    return finalists[0], False


def refined(data: Sequences, model: Model, choose_rank: bool) -> Model:
    """Choose the knots at a fixed matrix, and then move it: doing both at once overfits."""
    for attempt in range(4):
        chosen = linked(data, model.matrix, model.rank, knot_counts(data))
        if attempt and chosen.knots.intervals == model.knots.intervals:
            break
        model = descend(data, chosen, 20)
        if choose_rank and not attempt:
            model = _best_rank(data, model)
    return linked(data, model.matrix, model.rank, [model.knots.intervals])


def linear_start(data: Sequences) -> Array:
    """Close to the linear regression on X_i and the mean of the others. It is 0 for an even link."""
    others = data.attended(np.ones(data.starts[-1]))
    return cross(data.tokens * (data.y - data.y.mean())[:, None], others)


def improved(
    data: Sequences, matrix: Array, rank: int | None, counts: list[int], iterations: int
) -> Model:
    """A short descent for each number of intervals in turn."""
    for count in counts:
        model = descend(data, linked(data, matrix, rank, [count]), iterations, enough=3)
        matrix = model.matrix
    return model


def _agree(data: Sequences, a: Model, b: Model) -> bool:
    return bool(abs(np.mean(a.scores(data) * b.scores(data))) > _AGREEMENT)


def _criterion(data: Sequences, model: Model) -> float:
    """The best further rank gains about 2 for each of its parameters from noise alone."""
    price = 3 * n_parameters(len(model.matrix), model.rank) + log(len(data)) * (model.rank or 0)
    return len(data) * log(model.loss / len(data) + 1e-12) + price


def _best_rank(data: Sequences, model: Model) -> Model:
    """Lower the rank while that pays; if it never does, raise it in growing strides first."""

    def moved(rank: int) -> Model | None:
        if not 1 <= rank <= len(model.matrix) or rank == model.rank:
            return None
        trial = descend(data, model._replace(rank=rank), 8, enough=1)
        return trial if _criterion(data, trial) < _criterion(data, model) else None

    assert model.rank is not None
    rank, stride = model.rank, 1
    lower = moved(rank - 1)
    while not lower and (higher := moved(min(rank + stride, len(model.matrix)))):
        model, rank, stride = higher, higher.rank or 0, 2 * stride
    lower = lower or (moved(rank - 1) if stride > 2 else None)
    while lower:
        model, rank = lower, rank - 1
        lower = moved(rank - 1)
    return model
