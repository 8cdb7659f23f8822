import pytest

from invdim import Graphs, Sets, compare_asymptotics, dimensions, growth_law
from invdim.asymptotics.comparison import faults
from invdim.asymptotics.growth import law_of
from invdim.spaces import schema_of
from invdim.store import shipped


@pytest.mark.parametrize(
    ("r", "constant", "to_law", "to_estimate"),
    [
        (1, 2.56509966, [0.461, 0.743, 0.891], [0.956, 0.985, 0.995]),
        (2, 2.00944566, [0.822, 0.986, 1.020], [0.963, 0.991, 0.998]),
        (3, 1.78981563, [1.042, 1.116, 1.089], [0.966, 0.993, 0.999]),
    ],
)
def test_known_ratios_for_sets(r, constant, to_law, to_estimate):
    result = compare_asymptotics(Sets(r), [10, 100, 1000])
    assert float(growth_law(Sets(r), 1)) == pytest.approx(constant, abs=1e-8)
    assert result["log count / law"] == pytest.approx(to_law, abs=6e-4)
    assert result["count / estimate"] == pytest.approx(to_estimate, abs=6e-4)


def test_every_shipped_count_keeps_its_bound_and_the_stated_accuracy():
    for key, entry in shipped.catalogue().items():
        counts = shipped.read(key)
        degrees = {1, 2, 3, 5, 10, *range(len(counts) - 1, 10, -13)}
        assert not list(
            faults(law_of(schema_of(entry.spaces[0])), {k: counts[k] for k in degrees}, {})
        )


def test_wrong_counts_are_faults():
    count = dimensions(Graphs(), 40)[40]
    assert "lower bound" in next(faults(law_of(schema_of(Graphs())), {40: count * 97 // 100}, {}))
    assert "stated accuracy" in next(
        faults(law_of(schema_of(Graphs())), {40: count * 11 // 10}, {})
    )
    assert "upper bound" in next(faults(law_of(schema_of(Sets(1))), {10: 10**4}, {}))


def test_corners():
    assert compare_asymptotics(Graphs(), [0, 1])["log count / law"] == [None, None]
    with pytest.raises(ValueError, match="degrees is empty"):
        compare_asymptotics(Graphs(), [])
