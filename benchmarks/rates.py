"""The time of one warm query, and of one estimate."""

import random

from harness import report, run, timed

from invdim import (
    AlgebraicDecay,
    ExponentialDecay,
    Graphs,
    Sets,
    estimate_log_dimension,
    optimal_cutoff,
    sample_complexity,
)


def queries() -> None:
    rng = random.Random(0)
    for digits in (30, 1000):
        slowest = 0.0
        for space in (Sets(1), Sets(8), Graphs(), Graphs(3, 3, directed=False)):
            for source in (AlgebraicDecay(2), ExponentialDecay(1, 0.5), ExponentialDecay(1, 2)):
                optimal_cutoff(space, source, 10**digits)
                sizes = [rng.randrange(1, 10 ** rng.randint(1, digits)) for _ in range(200)]
                seconds, _ = timed(lambda: [optimal_cutoff(space, source, n) for n in sizes], 1)  # noqa: B023
                slowest = max(slowest, seconds / len(sizes))
        report(f"optimal_cutoff, n up to 1e{digits}, slowest space", slowest * 1e3, "ms", most=10)
    seconds, _ = timed(lambda: sample_complexity(Graphs(), ExponentialDecay(1, 0.5), 0.01))
    report("sample_complexity", seconds * 1e3, "ms", most=10)


def estimates() -> None:
    spaces = (Sets(1), Sets(3), Sets(50), Graphs(), Graphs(3, 3, directed=False))
    times = [timed(lambda s=s: estimate_log_dimension(s, 10**6), 1)[0] for s in spaces]
    report("estimate_log_dimension at degree 1e6, slowest space", max(times), "s", most=1)


if __name__ == "__main__":
    run(queries, estimates)
