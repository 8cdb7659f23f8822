"""Picks the engine with the least estimated cost."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from operator import add

from flint import fmpz_poly

from invdim._support.limits import MAX_MEMORY, duration, refuse_unless_forced, within_limits
from invdim.engines import connected, cycle_types, multisets, weyl_integration
from invdim.engines.ambient import ambient_bits, choose_bits, orbit_bits
from invdim.engines.elimination import big_integers, chinese_remainders
from invdim.engines.jobs import Counts, Method, Runner, bounded, product_seconds, series_bytes
from invdim.engines.series import coefficients, sum_of_reciprocals
from invdim.spaces import GroupAction, Space, schema_of
from invdim.spaces.characters import Characters
from invdim.spaces.tensor import Rotations

_MODELLED_WORK = 4000
"""Past this many terms an elimination's cost is extrapolated, as even planning would take long."""
_LONG_BITS, _LONG_SECONDS = 33_220, 20
"""Past 10,000 digits the model is less sure, so an elimination has a tighter limit."""


def plan_counts(space: Space, max_degree: int, sizes: Sequence[int] | None) -> Method:
    """A plan for the stable counts, or for the counts at these sizes."""
    if isinstance(space, GroupAction):
        from invdim.engines.finite_groups import molien_sum  # NumPy is slow to import

        return molien_sum.plan(space, max_degree)
    characters = schema_of(space).characters
    plan = _plan_on_nodes(space, characters.on_nodes(), max_degree, sizes)
    real, binary, length = characters.real.constant, characters.binary.constant, max_degree + 1
    if not real + binary:
        return plan

    def compute(runner: Runner) -> Counts:
        """Coordinates that belong to no node are invariant, and give a factor of the series."""
        factor = sum_of_reciprocals({((1, real + binary), (2, -binary)): 1}, length)
        return {
            size: coefficients(fmpz_poly(counts).mul_low(factor, length), length)
            for size, counts in plan.compute(runner).items()
        }

    bits = choose_bits(real + binary, max_degree)
    return plan._replace(
        seconds=plan.seconds + 2 * product_seconds(bounded(length), bits),
        memory=plan.memory + 4 * series_bytes(bounded(length), bits),
        compute=compute,
    )


def _plan_on_nodes(
    space: Space, characters: Characters, max_degree: int, sizes: Sequence[int] | None
) -> Method:
    if not characters.arity or not max_degree or (sizes is not None and not max(sizes)):
        return _plan_constants(characters, max_degree, sizes)
    if isinstance(group := schema_of(space).group, Rotations):
        return weyl_integration.plan(group, max_degree, sizes, characters.output)
    if characters.arity == 1:
        return multisets.plan(characters, max_degree, sizes)
    if sizes is None:
        by_elimination = _plan_elimination(characters, max_degree, None)
        if characters.arity <= 4:
            return by_elimination
        size = characters.stable_size(max_degree)
        at_size = cycle_types.plan(characters, max_degree, [size])
        as_stable = at_size._replace(compute=lambda runner: {None: at_size.compute(runner)[size]})
        return _cheapest(by_elimination, as_stable)
    by_cycle_types = cycle_types.plan(characters, max_degree, sizes)
    if by_cycle_types.seconds < 0.01:
        return by_cycle_types
    return _cheapest(by_cycle_types, _plan_elimination(characters, max_degree, sizes))


def plan_connected(space: Space, max_degree: int, sizes: Sequence[int]) -> Method:
    """A plan for the connected counts at these sizes, which needs all counts at smaller ones."""
    largest = max(sizes)
    sampled = range(largest, -1, -1 - largest // 1000)  # keeps a refusal quick
    every = plan_counts(space, max_degree, sampled)
    bits = ambient_bits(schema_of(space).characters, max_degree, largest)
    transform = bounded(largest) ** 2 / 2 * product_seconds(bounded(max_degree + 1), bits)

    def compute(runner: Runner) -> Counts:
        counts = plan_counts(space, max_degree, range(largest + 1)).compute(runner)
        rows = connected.up_to_size([counts[size] for size in range(largest + 1)])
        return {size: rows[size] for size in sizes}

    return every._replace(seconds=every.seconds + transform, compute=compute)


def _cheapest(*plans: Method) -> Method:
    return min(plans, key=lambda plan: (plan.memory > MAX_MEMORY, plan.seconds))


def _plan_constants(characters: Characters, max_degree: int, sizes: Sequence[int] | None) -> Method:
    """Only degree 0 has anything to count: there are no coordinates, or nothing more is asked."""
    stable_size, length = characters.stable_size(0), bounded(max_degree + 1)

    def compute(runner: Runner) -> Counts:
        found: Counts = {}
        for size in [None] if sizes is None else sizes:
            nodes = stable_size if size is None else min(size, stable_size)
            constants = cycle_types.plan(characters, 0, [nodes]).compute(runner)[nodes]
            found[size] = constants + [0] * max_degree
        return found

    return Method("constants", 1e-8 * length, series_bytes(length, 0), compute)


def _plan_elimination(
    characters: Characters, max_degree: int, sizes: Sequence[int] | None
) -> Method:
    max_nodes = None if sizes is None else max(sizes)
    n_terms = len(characters.real.terms) + 2 * len(characters.binary.terms)
    modelled = min(max_degree, 320, max(1, _MODELLED_WORK // (n_terms * characters.arity)))
    nodes = None if max_nodes is None else min(max_nodes, characters.stable_size(modelled))
    growth = (bounded(max_degree) / modelled) ** 7

    def collect(engine: Callable[[Runner], list[list[int]]]) -> Callable[[Runner], Counts]:
        def compute(runner: Runner) -> Counts:
            rows = engine(runner)
            if sizes is None:
                return {None: rows[0]}
            totals = list(accumulate(rows, lambda low, high: list(map(add, low, high))))
            return {size: totals[min(size, len(totals) - 1)] for size in sizes}

        return compute

    bits = orbit_bits(characters, modelled, nodes or characters.stable_size(modelled))
    words = bits / 64
    peak, work = chinese_remainders.state_size(
        characters, modelled, nodes and characters.stable_size(modelled)
    )
    plain = Method(
        "elimination with big integers",
        growth * (4e-7 + 4e-10 * words**1.4) * work * max(1.0, work / 1e6) ** 0.25,
        growth * (400 + 12 * words) * peak,
        collect(
            lambda _: big_integers.eliminate(characters, max_degree, by_nodes=sizes is not None)
        ),
    )
    split = chinese_remainders.splits(characters, modelled, nodes)[0]
    by_primes = Method(
        "elimination modulo primes",
        growth * split.seconds,
        growth * split.memory,
        collect(
            lambda runner: chinese_remainders.eliminate(characters, max_degree, max_nodes, runner)
        ),
    )
    best = _cheapest(plain, by_primes)
    shared = by_primes if within_limits(by_primes.seconds, by_primes.memory) else best

    def compute(runner: Runner) -> Counts:
        if bits > _LONG_BITS and best.seconds > _LONG_SECONDS:
            refuse_unless_forced(
                f"These counts have about {bits * 0.30103:.0f} digits, and would take about "
                f"{duration(best.seconds)}. With numbers so long, the limit is "
                f"{duration(_LONG_SECONDS)}. Lower the degree, or the number of attributes."
            )
        return (shared if runner.has_workers else best).compute(runner)

    return best._replace(compute=compute)
