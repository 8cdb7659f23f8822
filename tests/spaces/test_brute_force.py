"""Hypergraphs, equivariant maps and point clouds, against brute force."""

import itertools
import pickle
import random

import brute
import numpy as np
import pytest
from scipy.stats import ortho_group

import invdim
from invdim import (
    AlgebraicDecay,
    Equivariant,
    ExponentialDecay,
    Graphs,
    GroupAction,
    Hypergraphs,
    InvdimError,
    LimitError,
    PointClouds,
    Sets,
    ambient_dimension,
    dimension,
    dimensions,
    optimal_cutoff,
    stable_size,
)
from invdim.engines import cycle_types
from invdim.engines.elimination import big_integers, chinese_remainders
from invdim.engines.jobs import Runner
from invdim.spaces import schema_of

TRIPLES = Hypergraphs(3, directed=False, loops=False)
NEW_SPACES = [
    TRIPLES,
    Hypergraphs(1, 1, binary=True),
    Graphs(directed=False, loops=False, binary=True),
    Equivariant(Sets(2)),
    Equivariant(Graphs(1, 0), "edges"),
    Equivariant(Graphs(), "edges"),
    Equivariant(PointClouds(2)),
    PointClouds(3, False),
    GroupAction([[1, 2, 0]]),
    GroupAction([[["-1/2", "-sqrt(3)/2"], ["sqrt(3)/2", "-1/2"]]]),
]
every_new_space = pytest.mark.parametrize("space", NEW_SPACES, ids=lambda s: repr(s)[:40])


def random_hypergraphs(seed):
    rng = random.Random(seed)
    flags = [rng.random() < chance for chance in (0.4, 0.5, 0.3)]
    return Hypergraphs(rng.choice([1, 2, 3, 3, 3, 4]), rng.choice([0, 0, 1]), 1, *flags)


def small_degree(space, size):
    n = len(brute.coordinates(space, size))
    return 4 if n < 12 else 3 if n < 25 else 2 if n < 90 else 1


@pytest.mark.parametrize("seed", range(30))
def test_hypergraphs_equal_the_orbits_of_monomials(seed):
    space, size = random_hypergraphs(seed), 1 + seed % 5
    degree = small_degree(space, size)
    for connected in (False, True):
        expected = [brute.count_orbits(space, size, k, connected) for k in range(degree + 1)]
        assert dimensions(space, degree, size=size, connected=connected) == expected


@pytest.mark.parametrize("seed", range(40))
def test_equivariant_maps_equal_the_orbits_of_monomials_with_an_output(seed):
    space = random_hypergraphs(seed) if seed % 3 == 0 else brute.random_space(seed)
    size, output = seed % 5, "nodes" if isinstance(space, Sets) or seed % 2 else "edges"
    slots = [(i,) for i in range(size)] if output == "nodes" else brute.edge_slots(space, size)
    degree = small_degree(space, size) - 1
    maps = [
        [
            tuple(sorted([*monomial, ("output", 0, slot)]))
            for monomial in brute.monomials(space, size, k)
            for slot in slots
        ]
        for k in range(degree + 1)
    ]
    expected = [sum(1 for _ in brute.orbits(space, size, of_degree)) for of_degree in maps]
    assert dimensions(Equivariant(space, output), degree, size=size) == expected
    assert ambient_dimension(Equivariant(space, output), degree, size=size) == len(maps[-1])


@pytest.mark.parametrize("seed", range(24))
def test_all_engines_agree_and_the_stable_size_is_sharp(seed):
    space, degree = random_hypergraphs(seed), 3
    if seed % 2:
        space = Equivariant(space, ["nodes", "edges"][seed % 4 // 2])
    characters, size = schema_of(space).characters, stable_size(space, degree)
    by_types = cycle_types.plan(characters, degree, [size - 1, size]).compute(Runner())
    assert dimensions(space, degree, cache=False) == by_types[size]
    assert big_integers.eliminate(characters, degree) == [by_types[size]]
    assert chinese_remainders.eliminate(characters, degree, None, Runner()) == [by_types[size]]
    by_nodes = chinese_remainders.eliminate(characters, degree, size - 1, Runner())
    assert list(map(sum, zip(*by_nodes, strict=True))) == by_types[size - 1]
    assert by_types[size - 1][degree] < by_types[size][degree]


@pytest.mark.parametrize(("directed", "loops"), brute.CONVENTIONS)
def test_maps_from_sets_to_triples(directed, loops):
    space = Equivariant(Hypergraphs(3, 2, 0, directed, loops), "edges")
    expected = cycle_types.plan(schema_of(space).characters, 8, [2, 5, 11]).compute(Runner())
    assert {size: dimensions(space, 8, size=size) for size in expected} == expected


def test_the_known_numbers_of_linear_layers():
    # Maron et al., Invariant and Equivariant Graph Networks: Bell numbers.
    assert dimensions(Equivariant(Graphs(), "edges"), 1) == [2, 15]
    assert dimensions(Equivariant(Graphs()), 1) == [1, 5]
    assert dimensions(Equivariant(Sets()), 1) == [1, 2]
    assert dimensions(Equivariant(Hypergraphs(), "edges"), 1) == [5, 203]


def test_two_large_edges_differ_only_in_their_overlap():
    assert dimensions(Hypergraphs(14, directed=False, loops=False, binary=True), 2) == [1, 1, 14]


def test_hypergraphs_of_low_order_are_sets_and_graphs():
    assert dimensions(Hypergraphs(1, 1, 2), 30, cache=False) == dimensions(Sets(3), 30)
    assert dimensions(Hypergraphs(2), 20, cache=False) == dimensions(Graphs(), 20)


@pytest.mark.parametrize(
    ("space", "counts"),
    [
        (PointClouds(3, False), [1, 0, 2, 0, 7, 0, 23, 3, 77, 32]),
        (PointClouds(3), [1, 0, 2, 0, 7, 0, 23, 0, 77, 0]),
        (PointClouds(2, False), [1, 0, 2, 0, 9, 0, 31]),
        (PointClouds(2), [1, 0, 2, 0, 7, 0, 21, 0, 66]),
    ],
)
def test_stable_point_clouds(space, counts):
    degree = len(counts) - 1
    assert dimensions(space, degree) == counts
    assert dimensions(space, degree + 1, size=degree)[:-1] == counts


def rank_of_averages(space, size, degree, marked):
    """Average powers of linear forms over the group, by a quadrature that is exact."""
    rng, dim = np.random.default_rng(0), space.dim

    def turn(angle, i, j):
        matrix = np.eye(dim)
        matrix[[i, i, j, j], [i, j, i, j]] = (
            np.cos(angle),
            -np.sin(angle),
            np.sin(angle),
            np.cos(angle),
        )
        return matrix

    spins = [turn(2 * np.pi * i / (degree + 1), 0, 1) for i in range(degree + 1)]
    rule = [(spin, 1.0) for spin in spins]
    if dim == 3:
        tilts = zip(*np.polynomial.legendre.leggauss(degree // 2 + 1), strict=True)
        rule = [
            (a @ turn(np.arccos(z), 1, 2) @ b, w) for z, w in tilts for a in spins for b in spins
        ]
    if space.reflections:
        rule += [(matrix * ([-1] + [1] * (dim - 1)), w) for matrix, w in rule]
    matrices, weights = map(np.array, zip(*rule, strict=True))
    forms, clouds = rng.normal(size=(2, 30, size, dim)) / np.sqrt(size * dim)
    clouds = clouds @ ortho_group.rvs(dim, random_state=0)
    averages = 0
    for order in itertools.permutations(range(size)):
        if not marked or order[0] == 0:
            moments = np.einsum("fia,cib->fcab", forms, clouds[:, order])
            averages += np.tensordot(moments, matrices, [(2, 3), (1, 2)]) ** degree @ weights
    return np.linalg.matrix_rank(averages / weights.sum(), tol=1e-10)


@pytest.mark.parametrize(("dim", "reflections"), list(itertools.product([2, 3], [False, True])))
@pytest.mark.parametrize(
    ("size", "degree", "marked"), [(1, 4, 0), (2, 6, 0), (3, 7, 0), (4, 4, 0), (3, 4, 1), (4, 5, 1)]
)
def test_point_clouds_equal_the_rank_of_averaged_polynomials(
    dim, reflections, size, degree, marked
):
    cloud = PointClouds(dim, reflections)
    expected = [rank_of_averages(cloud, size, k, marked) for k in range(degree + 1)]
    assert dimensions(Equivariant(cloud) if marked else cloud, degree, size=size) == expected


@every_new_space
def test_new_spaces_are_values(space):
    copy = eval(repr(space), {name: getattr(invdim, name) for name in invdim.__all__})
    assert copy == space == pickle.loads(pickle.dumps(space))
    assert hash(copy) == hash(space)


def test_every_space_has_its_own_place_in_the_cache(cache_folder, monkeypatch):
    monkeypatch.setattr("invdim.counts.lookup._WORTH_CACHING", 0)
    spaces = [*NEW_SPACES, PointClouds(3), PointClouds(2), Equivariant(PointClouds(2, False))]
    fresh = [dimensions(space, 7, cache=False) for space in spaces]
    assert [dimensions(space, 7) for space in spaces] == fresh
    assert len(list(cache_folder.glob("counts-*"))) == len(spaces)
    monkeypatch.setattr("invdim.engines.dispatch.plan_counts", None)
    assert [[row[1] for row in invdim.table(space, 7)] for space in spaces] == fresh


@every_new_space
def test_cutoffs_need_only_counts(space):
    counts, n = dimensions(space, 14), 10**5
    first = 0 if isinstance(space, Equivariant) else 1
    risks = [
        np.exp(-(k**1.5)) + (sum(counts[first : k + 1]) + np.log(20)) / n for k in range(1, 15)
    ]
    risks = np.where(counts[1:], risks, np.inf)
    source = ExponentialDecay(1, 1.5)
    cutoff = optimal_cutoff(space, source, n)
    assert (cutoff.degree, cutoff.exact) == (1 + np.argmin(risks), True)
    assert float(cutoff.risk) == pytest.approx(min(risks))
    assert (cutoff.min_size is None) == isinstance(space, GroupAction) == ("None" in repr(cutoff))
    for degree, first, *_ in invdim.cutoff_steps(space, source, 6):
        assert optimal_cutoff(space, source, first).degree == degree
        assert first == 1 or optimal_cutoff(space, source, first - 1).degree < degree
    with pytest.raises(ValueError, match="No growth law is known"):
        invdim.regime(space, source)


def test_a_cutoff_past_the_exact_counts_is_not_guessed():
    with pytest.raises(LimitError, match="past degree 200,"):
        optimal_cutoff(PointClouds(2), AlgebraicDecay(1), 10**400)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Hypergraphs(0), "order must be at least 1"),
        (lambda: Hypergraphs(10**9), "order must be at most"),
        (lambda: PointClouds(4), "2 or 3"),
        (lambda: PointClouds(3, "no"), "reflections must"),
        (lambda: Equivariant(Sets(), "edges"), "Sets has no edges"),
        (lambda: Equivariant(Graphs(), "faces"), "output must be one of"),
        (lambda: Equivariant(Equivariant(Sets())), "not Equivariant"),
        (lambda: Equivariant(GroupAction([[0]])), "not GroupAction"),
        (lambda: Equivariant("graphs"), "space must be"),
        (lambda: dimension(PointClouds(), 2, connected=True), "connected is not defined"),
        (lambda: dimension(Equivariant(Graphs()), 2, connected=True), "connected is not defined"),
        (lambda: dimension(GroupAction([[0]]), 2, size=3), "size is not defined"),
        (lambda: stable_size(GroupAction([[0]]), 2), "size is not defined"),
        (lambda: invdim.patterns(TRIPLES, 2), "not for Hypergraphs"),
        (lambda: dimension(Hypergraphs(12, directed=False), 50), "would take about"),
        (lambda: dimension(PointClouds(), 10**6), "would take about"),
        (lambda: dimension(GroupAction([[1, 0]]), 10**12), "would take about"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InvdimError, match=message):
        call()
