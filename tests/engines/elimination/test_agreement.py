"""The three engines for graphs share little, so each checks the others."""

import brute
import numpy as np
import pytest

from invdim import Graphs, dimensions
from invdim.engines import cycle_types, dispatch
from invdim.engines.arithmetic import divide_exactly
from invdim.engines.elimination import (
    big_integers,
    chinese_remainders,
    packed_polynomials,
    residues,
)
from invdim.engines.jobs import Runner, in_batches
from invdim.errors import VerificationError
from invdim.spaces import schema_of
from invdim.spaces.characters import NODES, ZERO, Character, Characters, tuples

PAIRS = tuples(2, ordered=False, repeats=False)
CHARACTERS = [
    *(schema_of(Graphs(0, 1, *convention)).characters for convention in brute.CONVENTIONS),
    schema_of(Graphs(2, 3, False, True)).characters,
    schema_of(Graphs(10**9, 10**12)).characters,
    schema_of(Graphs(1, 2, False, False, True)).characters,
    Characters(ZERO, PAIRS, PAIRS),
    Characters(NODES, ZERO, tuples(2, ordered=True, repeats=False)),
    Characters(tuples(3, ordered=False, repeats=False), ZERO, NODES),
    Characters(NODES, tuples(3, ordered=True, repeats=False)),
]


@pytest.mark.parametrize("characters", CHARACTERS, ids=str)
def test_modular_elimination_equals_the_plain_one(characters):
    degree = 31 if characters.arity < 3 else 15
    plain = big_integers.eliminate(characters, degree)
    assert chinese_remainders.eliminate(characters, degree, None, Runner()) == plain


@pytest.mark.parametrize("characters", CHARACTERS, ids=str)
def test_all_engines_agree_at_every_size(characters):
    degree, largest = 12, 13
    plain = big_integers.eliminate(characters, degree, by_nodes=True)
    assert (
        chinese_remainders.eliminate(characters, degree, largest, Runner()) == plain[: largest + 1]
    )
    summed = cycle_types.plan(characters, degree, range(largest + 1)).compute(Runner())
    for size, counts in summed.items():
        assert counts == [sum(column) for column in zip(*plain[: size + 1], strict=True)]


@pytest.mark.parametrize("characters", CHARACTERS, ids=str)
def test_fixing_the_first_variable_changes_nothing(characters, monkeypatch):
    monkeypatch.setattr(chinese_remainders, "MAX_MEMORY", 1)
    for degree in (2, 3, 9):
        assert all(
            split.n_values > 1 for split in chinese_remainders.splits(characters, degree, None)
        )
        plain = big_integers.eliminate(characters, degree)
        assert chinese_remainders.eliminate(characters, degree, None, Runner()) == plain


@pytest.mark.parametrize("characters", CHARACTERS, ids=str)
def test_setting_monomials_aside_changes_nothing(characters, monkeypatch):
    monkeypatch.setattr(residues, "_SWEEPS_TO_SET_ASIDE", -1)
    monkeypatch.setattr(residues, "_SMALL_STATE", 0)
    assert chinese_remainders.eliminate(characters, 10, None, Runner()) == big_integers.eliminate(
        characters, 10
    )
    by_nodes = big_integers.eliminate(characters, 10, by_nodes=True)
    assert chinese_remainders.eliminate(characters, 10, 8, Runner()) == by_nodes[:9]


def test_keys_may_span_several_words(monkeypatch):
    monkeypatch.setattr(packed_polynomials, "_WORD_BITS", 12)
    characters = Characters(PAIRS)
    plain = big_integers.eliminate(characters, 24)
    assert chinese_remainders.eliminate(characters, 24, None, Runner()) == plain


def test_a_sweep_is_exact_at_the_largest_residues():
    characters, length = Characters(PAIRS), 201
    prime = next(
        chinese_remainders._primes_below(chinese_remainders._modulus_bound(characters, 100))
    )
    worst = np.triu(np.full((1, length, length), prime // 2))
    state = packed_polynomials.LanePolynomial([prime], {0: length - 1})
    for _ in range(2):
        state.sweep(0, {0: -1}, lambda n: worst)
    expected = [(length - int(n)) * (prime // 2) ** 2 % prime for n in state.exponents(0)]
    assert state.residues().tolist() == [expected]


def test_too_few_primes_are_noticed_and_added(monkeypatch):
    characters = schema_of(Graphs()).characters
    monkeypatch.setattr(chinese_remainders, "orbit_bits", lambda *_: 1)
    assert chinese_remainders.eliminate(characters, 30, None, Runner())[0] == dimensions(
        Graphs(), 30
    )


def test_a_wrong_residue_is_never_returned():
    class Faulty(Runner):
        def run(self, job):
            rows = super().run(job)
            rows[1][9] += 1
            return rows

    with pytest.raises(VerificationError, match="spare primes"):
        chinese_remainders.eliminate(Characters(PAIRS), 12, None, Faulty())
    with pytest.raises(VerificationError, match="remainder"):
        cycle_types.plan(Characters(PAIRS), 12, [13]).compute(Faulty())


def test_an_impossible_character_fails_the_exact_division():
    with pytest.raises(VerificationError):
        big_integers.eliminate(
            Characters(Character([((2, 2), 1), ((3,), 1)]) * PAIRS.terms[1][1]), 4
        )
    with pytest.raises(VerificationError):
        divide_exactly(7, 2)


@pytest.mark.parametrize(
    ("degree", "sizes", "method"),
    [
        (10, None, "elimination with big integers"),
        (60, None, "elimination modulo primes"),
        (60, [6], "sum over cycle types"),
        (40, [70], "elimination modulo primes"),
    ],
)
def test_each_engine_is_chosen_where_it_wins(degree, sizes, method):
    assert dispatch.plan_counts(Graphs(), degree, sizes).method == method


def test_a_large_size_by_elimination_equals_the_cycle_types():
    plan = dispatch._plan_elimination(Characters(PAIRS), 14, [5, 22])
    assert plan.compute(Runner()) == cycle_types.plan(Characters(PAIRS), 14, [5, 22]).compute(
        Runner()
    )


@pytest.mark.parametrize(
    ("count", "most", "workers"), [(1, 5, 3), (20, 8, 1), (20, 20, 2), (7, 1, 9)]
)
def test_batches_cover_the_pieces_once(count, most, workers):
    pieces = [(i,) for i in range(count)]
    batches = in_batches(pieces, most, workers)
    assert [piece for batch in batches for piece in batch] == pieces
    assert all(0 < len(batch) <= most for batch in batches)
    assert len(batches) >= min(count, workers)
