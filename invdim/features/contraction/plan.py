"""One plan of matrix operations for the homomorphism sums of many connected patterns.

Nodes are summed out one at a time. One with a single neighbour is a matrix-vector product, and one
with two is a matrix product. If every node has more, one is pinned to each of its values in turn,
and the rest gets a plan of its own. Equal steps are planned once, up to transposition.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from itertools import accumulate, combinations, count, permutations
from typing import Any, NamedTuple

import networkx

from invdim.enumeration.canonical import Component
from invdim.enumeration.factors import NODE

Ref = tuple[int, bool]
"""A step's result, and whether it is transposed."""
Links = dict[int, dict[int, list[Ref]]]


class Step(NamedTuple):
    """`rank` counts the result's node indices.

    | op | arguments | result | detail |
    | input | | | its name |
    | times | a, b | a * b | |
    | apply | M, v | M v | |
    | chain | M, v, N | M diag(v) N | whether it is needed only on the sample's edges |
    | total | v, and perhaps w | sum(v), or sum(v * w) | |
    | pin | any | its plan's output, for each value of the pinned node | a `Pin` |
    """

    op: str
    rank: int
    args: tuple[Ref, ...] = ()
    detail: Any = None


class Plan:
    """Steps in order, and when each result may be dropped."""

    def __init__(self, steps: Sequence[Step], outputs: Sequence[int]) -> None:
        self.steps, self.outputs = steps, outputs
        last = {arg: i for i, step in enumerate(steps) for arg, _ in step.args}
        self.expiring: list[list[int]] = [[] for _ in steps]
        for arg in last.keys() - set(outputs):
            self.expiring[last[arg]].append(arg)
        census: list[Any] = [(s.op, s.rank, s.detail if s.op == "pin" else 0) for s in steps]
        self._census = Counter(census)
        self._most, self._all = {}, {}
        for rank in (1, 2):
            made = [step.rank == rank for step in steps]
            changes = (made[i] - sum(made[j] for j in old) for i, old in enumerate(self.expiring))
            self._most[rank], self._all[rank] = max(accumulate(changes), default=0), sum(made)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Plan) and self.steps == other.steps and self.outputs == other.outputs
        )

    def __hash__(self) -> int:
        return hash(tuple(self.steps))

    @cached_property
    def slots(self) -> dict[Step, int]:
        """A buffer for each product of matrices, shared with those that have expired."""
        found: dict[Step, int] = {}
        free, unused = list[int](), count()
        for step, expiring in zip(self.steps, self.expiring, strict=True):
            if step.rank == 2 and step.op in ("times", "chain"):
                found[step] = free.pop() if free else next(unused)
            free += [found[self.steps[old]] for old in expiring if self.steps[old] in found]
        return found

    def floats(self, size: int, keep: bool = False) -> int:
        """About the most numbers held for one sample, if results are dropped or all kept."""
        held = self._all if keep else self._most
        return (1 + keep) * (held[2] + 2 * bool(held[2])) * size**2 + (held[1] + 2) * size

    def seconds(self, size: Any) -> Any:
        """About how long one dense sample takes, for a size or an array of them, as floats."""
        return sum(
            n * (size * detail.plan.seconds(size) if op == "pin" else 0)
            + n * (4e-11 * size**3 if op == "chain" else 0)
            + n * (3e-8 + 7e-10 * size ** max(rank + (op == "apply"), 1))
            for (op, rank, detail), n in self._census.items()
        )

    def multiplications(self, size: int) -> int:
        """About how many one dense sample takes."""
        powers = {"total": 1, "apply": 2, "chain": 3}
        return sum(
            size * s.detail.plan.multiplications(size)
            if s.op == "pin"
            else size ** powers.get(s.op, s.rank)
            for s in self.steps
        )


class Pin(NamedTuple):
    """A plan whose input i is argument i. The first `n_rows` give their row at the pinned node."""

    plan: Plan
    n_rows: int
    radius: int
    """The most links between the pinned node and another, where the result is needed."""


def plan_for(components: Iterable[Component], directed: bool) -> Plan:
    """Its inputs are ("weight", 0), and ("node" | "loop" | "edge", channel)."""
    planner, outputs = _Planner(), []
    for component in components:
        own = {node: [planner.input(("weight", 0), 1)] for node in range(component.n_nodes)}
        links: Links = {node: {} for node in own}
        for i, j, channel, power in component.factors:
            if j in (i, NODE):
                own[i] += [planner.input(("loop" if i == j else "node", channel), 1)] * power
            else:
                for _ in range(power):
                    planner.link(links, i, j, planner.input(("edge", channel), 2, not directed))
        outputs.append(planner.contract(own, links))
    return planner.finish(outputs)


class _Planner:
    def __init__(self) -> None:
        self._steps: list[Step] = []
        self._ids: dict[Step, int] = {}
        self._lengths: list[int] = []
        self._symmetric: set[int] = set()
        self._chosen: set[int] = set()
        self._needed_everywhere: set[int] = set()

    def _add(self, step: Step, symmetric: bool = False) -> Ref:
        if step not in self._ids:
            self._ids[step] = len(self._steps)
            self._steps.append(step)
            self._lengths.append(1 + sum(self._lengths[arg] for arg, _ in step.args))
        if symmetric or step.rank < 2:
            self._symmetric.add(self._ids[step])
        return self._ids[step], False

    def input(self, name: Hashable, rank: int, symmetric: bool = False) -> Ref:
        return self._add(Step("input", rank, (), name), symmetric)

    def _flip(self, ref: Ref) -> Ref:
        return ref if ref[0] in self._symmetric else (ref[0], not ref[1])

    def link(self, links: Links, i: int, j: int, ref: Ref) -> None:
        links[i].setdefault(j, []).append(ref)
        links[j].setdefault(i, []).append(self._flip(ref))

    def _product(self, refs: Iterable[Ref]) -> Ref:
        ordered = sorted(refs)
        flipped = sorted(map(self._flip, ordered))
        result, *others = min(ordered, flipped)
        for ref in others:
            step = Step("times", self._steps[ref[0]].rank, (result, ref))
            result = self._add(step, {result[0], ref[0]} <= self._symmetric)
        if ordered == flipped:
            self._symmetric.add(result[0])
        return self._flip(result) if flipped < ordered else result

    def _summed_out(self, own: list[Ref], around: dict[int, list[Ref]]) -> Ref:
        if not around:
            *others, last = sorted(own)
            vectors = (self._product(others), last) if others else (last,)
            return self._add(Step("total", 0, vectors))
        vector, outward = self._product(own), [self._product(refs) for refs in around.values()]
        if len(outward) == 1:
            return self._add(Step("apply", 1, (self._flip(outward[0]), vector)))
        left, right = sorted(outward)
        ref = self._add(Step("chain", 2, (self._flip(left), vector, right)), left == right)
        return ref if left == outward[0] else self._flip(ref)

    def _has_input(self, refs: Iterable[Ref]) -> bool:
        return any(self._steps[step].op == "input" for step, _ in refs)

    def _length(self, *factors: list[Ref]) -> int:
        return sum(self._lengths[self._product(refs)[0]] for refs in factors)

    def contract(self, own: dict[int, list[Ref]], links: Links, kept: int | None = None) -> Ref:
        """Sum out all nodes but `kept`, preferring steps that are planned already, then short ones."""
        totals: list[Ref] = []
        while free := [node for node in own if node != kept]:
            fewest = min(len(links[node]) for node in free)
            if fewest > 2:
                return self._product([*totals, self._pinned(own, links)])
            options = []
            for node in (node for node in free if len(links[node]) == fewest):
                ref, ends = self._summed_out(own[node], links[node]), list(links[node])
                wide = fewest == 2 and not self._has_input(links[ends[0]].get(ends[1], ()))
                options.append((ref[0] not in self._chosen, wide, self._lengths[ref[0]], ref, node))
            _, wide, _, ref, node = min(options)
            self._chosen.add(ref[0])
            if wide:
                self._needed_everywhere.add(ref[0])
            ends = list(links.pop(node))
            for end in ends:
                del links[end][node]
            del own[node]
            if fewest == 2:
                self.link(links, ends[0], ends[1], ref)
            else:
                (own[ends[0]] if ends else totals).append(ref)
        return self._product(totals if kept is None else own[kept])

    def _outer_pair(self, own: dict[int, list[Ref]], links: Links) -> tuple[int, int]:
        """The two nodes of K4 that carry the most, so that what is left is the most plain."""
        wide = {(i, j): not self._has_input(links[i][j]) for i, j in permutations(own, 2)}
        # A wide link outside adds to the radius, which is dear if another one is left inside.
        alone = sum(wide.values()) == 2
        return max(
            (pair for pair in wide if wide[pair] == alone or all(wide.values())),
            key=lambda pair: self._length(links[pair[0]][pair[1]], own[pair[0]], own[pair[1]]),
        )

    def _pinned(self, own: dict[int, list[Ref]], links: Links) -> Ref:
        # What stays outside the step may differ between the patterns that share it: the pinned
        # node's own factors, and in K4 also a second node's, and the link between the two.
        kept: int | None = None
        if len(own) == 4:
            pinned, kept = self._outer_pair(own, links)
        else:
            pinned = max(own, key=lambda node: (len(links[node]), self._length(own[node])))
        inner, args = _Planner(), list[Ref]()

        def passed(refs: list[Ref], rank: int) -> Ref:
            args.append(self._product(refs))
            return inner.input(len(args) - 1, rank, args[-1][0] in self._symmetric)

        summed = [node for node in own if node not in (pinned, kept)]
        rows = {v: [passed(links[pinned][v], 1)] for v in summed if v in links[pinned]}
        rest = {v: [passed(own[v], 1), *rows.get(v, ())] for v in summed}
        rest |= {} if kept is None else {kept: []}
        inner_links: Links = {node: {} for node in rest}
        for i, j in combinations(rest, 2):
            if j in links[i]:
                inner.link(inner_links, i, j, passed(links[i][j], 2))
        skeleton = networkx.Graph({node: list(around) for node, around in links.items()})
        plan = inner.finish([inner.contract(rest, inner_links, kept)])
        pin = Pin(plan, len(rows), networkx.eccentricity(skeleton, pinned))
        ref = self._add(Step("pin", 1 if kept is None else 2, tuple(args), pin))
        if kept is not None:
            if not self._has_input(links[pinned][kept]):
                self._needed_everywhere.add(ref[0])
            across = [self._flip(ref), *links[kept][pinned]]
            ref = self._summed_out(own[kept], {pinned: across})
        return self._summed_out([ref, *own[pinned]], {})

    def finish(self, outputs: Sequence[Ref]) -> Plan:
        """Drop the steps that were only considered."""
        needed = {step for step, _ in outputs}
        for index in reversed(range(len(self._steps))):
            if index in needed:
                needed.update(arg for arg, _ in self._steps[index].args)
        place = {old: new for new, old in enumerate(sorted(needed))}
        steps = []
        for old in place:
            op, rank, args, detail = self._steps[old]
            if op == "chain":
                detail = old not in self._needed_everywhere
            elif old in self._needed_everywhere and op == "pin":
                detail = detail._replace(radius=detail.radius + 1)
            steps.append(Step(op, rank, tuple((place[a], flip) for a, flip in args), detail))
        return Plan(steps, [place[step] for step, _ in outputs])
