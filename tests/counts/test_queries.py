import subprocess
import sys

import brute
import flint
import numpy as np
import pytest
import sympy

import invdim
from invdim import (
    Graphs,
    InvdimError,
    LimitError,
    Sets,
    ambient_dimension,
    dimension,
    dimensions,
    stable_size,
)

MULTIGRAPHS = Graphs(directed=False, loops=False)


@pytest.mark.parametrize("cache", [False, True])
@pytest.mark.parametrize("entry", brute.published(), ids=lambda entry: entry["id"])
def test_published_counts(entry, cache):
    space = getattr(invdim, entry["space"])(**entry["args"])
    values, first = list(map(int, entry["values"].split())), entry["first_degree"]
    assert (
        dimensions(space, first + len(values) - 1, cache=cache, **entry["query"])[first:] == values
    )


@pytest.mark.parametrize(
    ("space", "degree", "size", "count"),
    [
        (Sets(1), 1001, None, 25032297938763929621013218349796),
        (Sets(2), 10, None, 2139),
        (Sets(1), 50, 9, 45812),
        (MULTIGRAPHS, 20, 4, 2405),
        (Graphs(loops=False, binary=True), 6, 4, 48),
    ],
)
def test_inputs_on_which_other_tools_went_wrong(space, degree, size, count):
    found = dimension(space, degree, size=size, cache=False)
    assert found == count
    assert type(found) is int


@pytest.mark.parametrize("space", [Sets(0), Sets(3), Graphs(), Graphs(0, 0), MULTIGRAPHS])
def test_corners(space):
    assert dimensions(space, 0, cache=False) == dimensions(space, 0, size=3) == [1]
    assert dimensions(space, 3, size=0) == [1, 0, 0, 0]
    assert dimensions(space, 3, size=0, connected=True) == [0, 0, 0, 0]
    assert dimensions(space, 0, connected=True) == [0]
    assert dimensions(space, 4, size=10**100) == dimensions(space, 4)


def test_spaces_without_attributes_have_only_constants():
    assert dimensions(Sets(0), 3) == dimensions(Graphs(0, 0), 3, size=2) == [1, 0, 0, 0]
    assert dimensions(Graphs(0, 0), 3, connected=True) == [0, 0, 0, 0]
    assert dimensions(Graphs(3, 0), 20, cache=False) == dimensions(Sets(3), 20)


def test_numpy_and_sympy_integers_are_integers():
    space = Sets(np.int8(2))
    assert repr(space) == "Sets(dim=2)"
    assert dimension(space, sympy.Integer(10), size=np.uint64(10), cumulative=np.False_) == 2139


@pytest.mark.parametrize("bad", [-1, 2.5, 2.0, True, np.True_, "3", [1], sympy.Rational(1, 2)])
@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("dim", Sets),
        ("node_dim", Graphs),
        ("edge_dim", lambda x: Graphs(0, x)),
        ("degree", lambda x: dimension(Sets(), x)),
        ("degree", lambda x: stable_size(Sets(), x)),
        ("max_degree", lambda x: dimensions(Sets(), x)),
        ("size", lambda x: dimension(Sets(), 2, size=x)),
        ("size", lambda x: ambient_dimension(Sets(), 2, size=x)),
        ("each of sizes", lambda x: invdim.table(Sets(), 2, sizes=[x])),
    ],
)
def test_bad_integers_are_named(name, call, bad):
    with pytest.raises((TypeError, ValueError), match=f"^{name} must") as caught:
        call(bad)
    assert isinstance(caught.value, InvdimError)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Graphs(directed="no"), "directed must be True or False"),
        (lambda: dimension(Graphs, 2), r"write Graphs\(\)"),
        (lambda: dimension("graphs", 2), "space must be"),
        (lambda: dimension(Sets(), 2, connected=1), "connected must"),
        (lambda: dimension(Sets(), 2, executor=4), "executor must"),
        (lambda: ambient_dimension(Sets(), 2, size=None), "size must be an integer"),
        (lambda: invdim.table(Sets(), 2, sizes=3), "sizes must be a sequence"),
    ],
)
def test_bad_types_are_named(call, message):
    with pytest.raises(TypeError, match=message):
        call()


@pytest.mark.parametrize(
    ("space", "degree", "options"),
    [
        (Graphs(), 250, {}),
        (Graphs(), 10**400, {}),
        (Graphs(), 200, {"size": 150}),
        (Graphs(), 10**9, {"size": 3}),
        (Graphs(), 10**30, {"size": 10**20, "connected": True}),
        (Sets(2), 10**8, {}),
        (Sets(10**50), 10**5, {}),
        (Sets(2), 10**5, {"size": 10**4}),
        (Sets(0), 10**12, {}),
    ],
)
def test_costly_work_is_refused_with_the_ways_out(space, degree, options):
    with pytest.raises(LimitError, match=r"would take about .* force=True"):
        dimensions(space, degree, **options)


@pytest.mark.parametrize(
    ("space", "degree", "size"),
    [
        (Graphs(edge_dim=10**300), 70, None),
        (Graphs(10**300), 70, 100),
        (Graphs(edge_dim=10**100_000), 40, None),
        (Graphs(edge_dim=10**100_000), 400, 5),
        (invdim.Equivariant(invdim.Hypergraphs(20, 2, 0, False, False), "edges"), 30_000, None),
    ],
    ids=lambda _: "",
)
def test_the_cost_counts_long_numbers_and_large_outputs(space, degree, size):
    with pytest.raises(LimitError, match=r"would take about .* force=True"):
        dimensions(space, degree, size=size)


def test_counts_ignore_the_callers_numpy_settings():
    with np.errstate(all="raise"):
        assert dimensions(Graphs(), 40, cache=False) == dimensions(Graphs(), 40)


def test_force_lifts_the_limit(monkeypatch):
    monkeypatch.setattr("invdim._support.limits.MAX_SECONDS", 0)
    with pytest.raises(LimitError):
        dimension(Graphs(), 4, cache=False)
    assert dimension(Graphs(), 4, cache=False, force=True) == dimension(Graphs(), 4) == 296


def test_the_callers_series_cap_is_neither_used_nor_changed(monkeypatch):
    monkeypatch.setattr(flint.ctx, "cap", 3)
    assert dimension(Sets(2), 10, cache=False) == 2139
    assert dimension(MULTIGRAPHS, 20, size=4, cache=False) == 2405
    assert flint.ctx.cap == 3


def test_results_are_the_callers_to_change():
    dimensions(Graphs(), 3).clear()
    assert dimensions(Graphs(), 3) == [1, 2, 11, 52]


def test_a_shipped_table_loads_no_heavy_library():
    code = (
        "import sys, invdim.cli.main, invdim.cli.table; print(invdim.table(invdim.Graphs(), 100));"
        "print([m for m in ('sympy', 'scipy', 'sklearn', 'networkx', 'matplotlib', 'numpy', 'rich')"
        " if m in sys.modules])"
    )
    output = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert output.stdout.endswith("\n[]\n")
