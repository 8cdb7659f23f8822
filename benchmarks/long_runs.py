"""The tuned engine against the plain one, two workers against one, and projections."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from math import ceil

from harness import agree, compare, in_new_process, run, timed

from invdim import Graphs, dimensions
from invdim._support.limits import amount, duration
from invdim.engines.elimination import big_integers, chinese_remainders
from invdim.spaces import schema_of

MULTIGRAPHS = Graphs(directed=False, loops=False)


def against_plain() -> None:
    ours, counts = timed(lambda: dimensions(MULTIGRAPHS, 64, cache=False))
    plain, (expected,) = timed(
        lambda: big_integers.eliminate(schema_of(MULTIGRAPHS).characters, 64)
    )
    agree(counts, expected)
    compare("multigraphs to degree 64, plain big integers", ours, plain, least=2)


def _with_workers(degree: int, workers: int) -> list[int]:
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as executor:
        return dimensions(Graphs(), degree, cache=False, executor=executor)


def two_workers() -> None:
    """Starting the processes is part of the time."""
    for degree, repeats in ((80, 3), (100, 3), (120, 1)):
        one, expected = timed(partial(_with_workers, degree, 1), repeats)
        two, counts = timed(partial(_with_workers, degree, 2), repeats)
        agree(counts, expected)
        compare(f"Graphs() to degree {degree}, one worker", two, one, least=1.5)


def projections() -> None:
    """Time one real task of the split that a large cluster takes, and multiply."""
    for degree in (150, 200):
        split = chinese_remainders.splits(schema_of(Graphs()).characters, degree, None)[-1]
        seconds, peak = in_new_process(
            "from invdim.engines.elimination import chinese_remainders\n"
            "characters = invdim.schema_of(Graphs()).characters\n"
            f"split = chinese_remainders.splits(characters, {degree}, None)[-1]\n"
            f"job = chinese_remainders._job(characters, {degree}, None, split)\n"
            "job.compute(job.pieces[-job.cost.most :])"
        )
        n_pieces = split.n_primes * split.n_values
        tasks = ceil(n_pieces / split.cost.most)
        print(
            f"degree {degree}: {n_pieces} pieces in {tasks} tasks. Measured for one task: "
            f"{duration(seconds)} and {amount(peak)}; the model says "
            f"{duration(split.seconds / tasks)} and {amount(split.memory)}. Projected: "
            f"{duration(tasks * seconds)} of one core, {duration(ceil(tasks / 100) * seconds)} "
            "on 100 workers",
            flush=True,
        )


if __name__ == "__main__":
    run(against_plain, two_workers, projections)
