import json

import numpy as np
import pytest
from brute import SAMPLES
from brute_features import random_sample
from numpy.testing import assert_allclose, assert_array_equal

from invdim import (
    AttentionRegressor,
    Graphs,
    InvariantFeatures,
    InvariantMoments,
    InvdimError,
    ScoreMatching,
    load,
    save,
)

SPACE = Graphs(1, 1, False, True)
X = [random_sample(SPACE, d, np.random.RandomState(d + i)) for i in range(20) for d in (4, 5)]
TOKENS = np.random.RandomState(0).standard_normal((200, 2, 2))


class Attention:
    """Fits as the others do, on X alone."""

    @staticmethod
    def fit(X):
        return AttentionRegressor(random_state=0).fit(X, np.tanh(X[..., 0] * X[:, ::-1, 1]))


MODELS = {
    "attention": (Attention, TOKENS, lambda m: m.predict(TOKENS[:3])),
    "features": (InvariantFeatures(SPACE, 2, basis="hermite"), X, lambda m: m.transform(X[:2])),
    "chosen": (InvariantFeatures(SPACE, patterns=["a-b b"]), X, lambda m: m.transform(X[:2])),
    "moments": (
        InvariantMoments(SPACE, 2),
        X,
        lambda m: np.r_[m.covariance(2).ravel(), m.moments_],
    ),
    "score": (ScoreMatching(SPACE, 2, random_state=np.int64(1)), X, lambda m: m.log_density(X[:2])),
}


@pytest.mark.parametrize("name", MODELS)
def test_round_trip(name, tmp_path):
    model, data, output = MODELS[name]
    save(model := model.fit(data), tmp_path / "model")
    loaded = load(str(tmp_path / "model"))
    assert_array_equal(output(loaded), output(model))
    assert loaded.get_params() == model.get_params() and vars(loaded).keys() == vars(model).keys()


@pytest.mark.parametrize("name", MODELS)
def test_format_1_opens(name):
    """These files must never change."""
    folder = SAMPLES / "model-format-1"
    expected = json.loads((folder / "outputs.json").read_text())[name]
    assert_allclose(MODELS[name][2](load(folder / f"{name}.json")), expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-20], "damaged"),
        (lambda text: text.replace("0.", "1.", 3), "damaged"),
        (lambda text: "[1]", "not a file"),
        (lambda text: text.replace('format": 1', 'format": 2'), "Upgrade"),
    ],
)
def test_bad_files(damage, message, tmp_path):
    (tmp_path / "model").write_text(damage((SAMPLES / "model-format-1/score.json").read_text()))
    with pytest.raises(ValueError, match=message):
        load(tmp_path / "model")


@pytest.mark.parametrize("model", [ScoreMatching(SPACE), "model"])
def test_a_failed_save_keeps_the_old_file(model, tmp_path):
    (tmp_path / "model").write_text("old")
    with pytest.raises(InvdimError):
        save(model, tmp_path / "model")
    assert (tmp_path / "model").read_text() == "old"


def test_a_missing_folder_is_named_as_it_was_given(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"model\.json'$"):
        save(InvariantFeatures(Graphs(), 2).fit([]), tmp_path / "missing" / "model.json")
