"""Slow, obvious references that share no code with the package."""

import itertools
import json
import random
from pathlib import Path

from invdim import Graphs, Sets

SAMPLES = Path(__file__).parent / "samples"
CONVENTIONS = list(itertools.product([True, False], repeat=2))


def published():
    return json.loads((SAMPLES / "published.json").read_text())


def edge_slots(space, size):
    tuples = itertools.product(range(size), repeat=getattr(space, "order", 2))
    return [
        nodes
        for nodes in tuples
        if (space.loops or len(set(nodes)) == len(nodes))
        and (space.directed or list(nodes) == sorted(nodes))
    ]


def coordinates(space, size):
    """Each is (kind, channel, nodes)."""
    if isinstance(space, Sets):
        return [("node", c, (i,)) for c in range(space.dim) for i in range(size)]
    nodes = [("node", c, (i,)) for c in range(space.node_dim) for i in range(size)]
    slots = edge_slots(space, size)
    return nodes + [("edge", c, slot) for c in range(space.edge_dim) for slot in slots]


def monomials(space, size, degree):
    for monomial in itertools.combinations_with_replacement(coordinates(space, size), degree):
        edges = [factor for factor in monomial if factor[0] == "edge"]
        if not getattr(space, "binary", False) or len(set(edges)) == len(edges):
            yield tuple(sorted(monomial))


def relabelled(space, monomial, permutation):
    order = tuple if getattr(space, "directed", True) else sorted
    moved = ((kind, c, tuple(order(permutation[i] for i in nodes))) for kind, c, nodes in monomial)
    return tuple(sorted(moved))


def orbits(space, size, all_monomials):
    """One monomial of each orbit, with the orbit's size."""
    permutations = list(itertools.permutations(range(size)))
    seen = set()
    for monomial in all_monomials:
        if monomial not in seen:
            orbit = {relabelled(space, monomial, permutation) for permutation in permutations}
            seen |= orbit
            yield monomial, len(orbit)


def is_connected(monomial):
    groups = [set(nodes) for *_, nodes in monomial]
    if not groups:
        return False
    reached = groups[0]
    for _ in groups:
        reached = reached.union(*(group for group in groups if group & reached))
    return all(group <= reached for group in groups)


def count_orbits(space, size, degree, connected=False):
    found = orbits(space, size, monomials(space, size, degree))
    return sum(not connected or is_connected(monomial) for monomial, _ in found)


def random_space(seed):
    rng = random.Random(seed)
    if rng.random() < 0.2:
        return Sets(rng.randint(0, 3))
    flags = [rng.random() < chance for chance in (0.5, 0.5, 0.25)]
    return Graphs(rng.choice([0, 0, 1, 2]), rng.choice([0, 1, 1, 1, 2]), *flags)
