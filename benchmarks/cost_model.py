"""Measured time and memory beside the estimates that the cost limit uses."""

from harness import in_new_process, run

from invdim import Graphs, Sets
from invdim._support.limits import amount, duration
from invdim.engines.dispatch import plan_counts
from invdim.spaces import Space

MULTIGRAPHS = Graphs(directed=False, loops=False)


def _measure(space: Space, degree: int, size: int | None = None) -> None:
    plan = plan_counts(space, degree, None if size is None else [size])
    call = f"invdim.dimensions(invdim.{space}, {degree}, size={size}, cache=False, force=True)"
    seconds, peak = in_new_process(call)
    print(
        f"{space}, degree {degree}, size {size}, {plan.method}: "
        f"{seconds:.3g} s and {amount(peak)}; "
        f"estimated {duration(plan.seconds)} and {amount(plan.memory)}",
        flush=True,
    )


def other_engines() -> None:
    _measure(Sets(2), 30000)
    _measure(Sets(8), 10000)
    _measure(Sets(1), 20000, 500)
    _measure(Sets(3), 1000, 100)
    _measure(Graphs(), 30000, 8)
    _measure(Graphs(), 1000, 25)
    _measure(MULTIGRAPHS, 100, 40)
    _measure(MULTIGRAPHS, 50, 70)
    _measure(Graphs(), 60, 100)


def stable_graphs() -> None:
    for degree in (40, 60, 80, 100, 120):
        _measure(Graphs(), degree)
        _measure(MULTIGRAPHS, degree)


if __name__ == "__main__":
    run(other_engines, stable_graphs)
