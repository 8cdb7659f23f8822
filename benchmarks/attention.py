"""Cold starts against the floor, which is the error with A known plus sigma^2 p / n."""

import warnings

import numpy as np
from harness import compare, report, run, timed, traced
from sklearn.neural_network import MLPRegressor

from invdim import AttentionRegressor
from invdim.experiments import attention_rates
from invdim.experiments.attention_data import N_TEST, NOISE, papers_setting, scores

LINKS = {
    "tanh u": np.tanh,
    "cos 2u": lambda u: np.cos(2 * u),
    "|u|": abs,
    "sin 3u": lambda u: np.sin(3 * u),
}


def gaussian(n, dim, rank, rng, correlation=0.0):
    """Sequences of 8 tokens, and a matrix that gives scores of variance 1."""
    root = np.linalg.cholesky(correlation ** abs(np.subtract.outer(*2 * [np.arange(dim)])))
    matrix = rng.standard_normal((dim, rank)) @ rng.standard_normal((rank, dim))
    tokens = rng.standard_normal((n + N_TEST, 8, dim)) @ root.T
    return tokens, matrix / np.linalg.norm(root.T @ matrix @ root)


def trial(model, tokens, matrix, link, rng):
    """The seconds and the test error of a fit, and the data that it saw."""
    truth = link(scores(tokens, matrix)).mean(axis=2)
    data = tokens[:-N_TEST], truth[:-N_TEST] + NOISE * rng.standard_normal(truth[:-N_TEST].shape)

    def error(fitted):
        return np.mean((fitted.predict(tokens[-N_TEST:]) - truth[-N_TEST:]) ** 2)

    seconds, _ = timed(lambda: model.fit(*data), 1)
    return (
        seconds,
        error(model),
        error(AttentionRegressor(matrix=matrix, random_state=0).fit(*data)),
        data,
        truth,
    )


def paper() -> None:
    for dim in (5, 30):
        ratios = []
        for seed in range(10):
            rng = np.random.default_rng(seed)
            model = AttentionRegressor("diagonal", random_state=seed)
            _, error, known, *_ = trial(model, *papers_setting(20000 + N_TEST, dim, 3, rng), rng)
            ratios.append(error / (known + NOISE**2 * dim / 60000))
        report(f"the paper's setting, d = {dim}, worst of 10 seeds", max(ratios), "floors", most=2)


def own_token_first(tokens):
    """What a network needs to predict one response: its token, and then the others."""
    length = tokens.shape[1]
    return tokens[:, (np.arange(length)[:, None] + np.arange(length)) % length].reshape(
        len(tokens) * length, -1
    )


def links() -> None:
    for name, correlation in [(name, c) for c in (0, 0.7) for name in LINKS]:
        ratios, ranks, label = [], [], f"{name}, correlation {correlation}"
        for seed in reversed(range(10)):
            rng, model = np.random.default_rng(seed), AttentionRegressor(random_state=seed)
            tokens, matrix = gaussian(2000, 16, 2, rng, correlation)
            seconds, error, known, (X, y), truth = trial(model, tokens, matrix, LINKS[name], rng)
            ratios.append(error / (known + NOISE**2 * 60 / 16000))
            ranks.append(model.rank_)
        report(f"{label}, worst of 10 seeds", max(ratios), "floors", most=2)
        report("  true rank found", ranks.count(2), "of 10", least=9)
        with warnings.catch_warnings(action="ignore"):
            network = MLPRegressor(random_state=0)
            theirs, _ = timed(lambda: network.fit(own_token_first(X), y.ravel()), 1)  # noqa: B023
        missed = network.predict(own_token_first(tokens[-N_TEST:])) - truth[-N_TEST:].ravel()
        report("  MLPRegressor's error, seed 0", np.mean(missed**2) / error, "times ours", least=30)
        compare("  time", seconds, theirs, least=1)


def scaling() -> None:
    found = {}
    for n, dim, rank in ((2000, 16, 2), (20000, 16, 2), (2000, 64, 4), (8000, 64, 4)):
        rng, model = np.random.default_rng(0), AttentionRegressor(rank=rank, random_state=0)
        seconds, error, known, data, _ = trial(model, *gaussian(n, dim, rank, rng), np.tanh, rng)
        floor = known + NOISE**2 * rank * (2 * dim - rank) / (8 * n)
        memory = traced(lambda: model.fit(*data)) / 1e6  # noqa: B023
        found = found or {"seconds": seconds, "memory": memory}
        report(
            f"M = {n}, d = {dim}, rank {rank}: {error / floor:.3g} floors, {memory:.3g} MB, {seconds:.3g} s",
            seconds / found["seconds"],
            "times the first",
            most=10 if dim == 16 else 30,
        )


def figure_1() -> None:
    """The reference slopes come from an independent implementation, over 100 seeds."""
    seconds, outcome = timed(lambda: attention_rates.run(0), 1)
    gap = abs(np.array(outcome.table["slope"]) - [-0.77, -0.90, -0.76, -0.90]).max()
    report(f"Figure 1 in {seconds:.3g} s, the slopes differ by up to", gap, "", most=0.2)


if __name__ == "__main__":
    run(paper, links, scaling, figure_1)
