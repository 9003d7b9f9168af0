"""The models that release 0.1.0 saved open, and answer as they did then."""

import json
import pickle
import warnings
from pathlib import Path

import numpy as np
import ogive
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import InconsistentVersionWarning

FOLDER = Path(__file__).parent / "saved" / "0.1.0"
RECORDED = json.loads((FOLDER / "answers.json").read_text(encoding="utf-8"))
# A call of each object in `every_class.pickle`, and what it gave.
PICKLED_CALLS = json.loads((FOLDER / "every_class.json").read_text(encoding="utf-8"))

# Some recorded rows have a level that training never had.
pytestmark = pytest.mark.filterwarnings("ignore:.*not seen in training")


def argument(value):
    return pd.DataFrame(**value) if isinstance(value, dict) else value


def assert_answers_as_recorded(model, name):
    assert "Treatment" in repr(model.summary()) or hasattr(model, "simulate")
    for method, call in RECORDED[name].items():
        answer = getattr(model, method)(*map(argument, call["arguments"]))
        assert_allclose(answer, call["answer"], rtol=0, atol=1e-4, err_msg=method)


@pytest.mark.parametrize("name", RECORDED)
def test_a_file_answers_as_recorded_and_again_once_saved_anew(name, tmp_path):
    model = ogive.load(FOLDER / f"{name}.ogive")
    assert_answers_as_recorded(model, name)
    model.save(tmp_path / "again.ogive")
    again = ogive.load(tmp_path / "again.ogive")
    assert_answers_as_recorded(again, name)
    assert repr(again.summary()) == repr(model.summary())


def test_a_pickle_answers_as_recorded():
    assert_answers_as_recorded(pickle.loads((FOLDER / "boosted.pickle").read_bytes()), "boosted")


@pytest.fixture(scope="module")
def unpickled():
    # Some baselines hold scikit-learn's estimators, which warn under any other version of it.
    with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
        return pickle.loads((FOLDER / "every_class.pickle").read_bytes())


@pytest.mark.parametrize("name", PICKLED_CALLS)
def test_a_pickle_of_each_public_class_answers_as_recorded(name, unpickled):
    call = PICKLED_CALLS[name]
    arguments = [
        pd.DataFrame(each) if isinstance(each, dict) else np.array(each)
        for each in call["arguments"]
    ]
    for value in (unpickled[name], pickle.loads(pickle.dumps(unpickled[name]))):
        assert type(value).__name__ == name
        answer = getattr(value, call["method"])(*arguments)
        if isinstance(answer, str):
            assert answer == call["answer"]
        else:
            assert_allclose(answer, call["answer"], rtol=0, atol=1e-4)


def test_a_hybrid_model_answers_as_recorded():
    model = ogive.load(FOLDER / "hybrid.ogive", lambda v: {"level": v["inflow"] - v["outflow"]})
    call = json.loads((FOLDER / "hybrid.json").read_text(encoding="utf-8"))["simulate"]
    answer = model.simulate(pd.DataFrame({"inflow": call["inflow"]}), call["y0"])
    assert_allclose(answer.ravel(), call["answer"], rtol=0, atol=1e-4)
    assert "level" in repr(model.summary())


def test_levels_that_differ_in_white_space_stay_apart():
    model = ogive.load(FOLDER / "least_squares.ogive")
    assert {"flat", "flat "} <= set(model.encoding_["kind"]["kept"])
    row = {"size": 1, "age": 20, "new": True}
    assert model.predict_one(row | {"kind": "flat"}) != model.predict_one(row | {"kind": "flat "})
