"""`partial_fit`, after a fit and on streams whose source changes."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from ogive import NeuralRegressor, RBFRegressor
from ogive.errors import DataWarning, SettingError
from samples import base_data, named, rmse
from subjects import FRESH_X, FRESH_Y, X, Y, clean_model, every_estimator, every_neural

LATER_X, LATER_Y = base_data(8000, seed=2)


def feed(model, inputs, y, size):
    for start in range(0, len(y), size):
        model.partial_fit(inputs[start : start + size], y[start : start + size])
    return model


def shifted(inputs, y):
    return y + 2 - 2 * inputs[:, 3]


@every_estimator
@pytest.mark.parametrize("size", [1, 20, 2000])
def test_more_rows_of_the_same_source_do_no_harm(subject, size):
    model, before = copy.deepcopy(clean_model(subject)), subject.score(clean_model(subject))
    for rows in np.arange(4 * size).reshape(4, size):
        model.partial_fit(LATER_X[rows], subject.target(LATER_Y[rows]))
        assert subject.score(model) > before - 0.02


@pytest.mark.parametrize(
    "settings",
    [
        {"hidden": ()},
        {"effort": "fast"},
        {"hidden": 2, "boost": 10},
        {"hidden": 8, "prune": True},
        {"hidden": 8, "projection": "pca", "n_components": 5},
        {"hidden": 8, "alpha": "evidence", "ard": True},
        {"hidden": 8, "alpha": "cv"},
        {"hidden": 8, "early_stopping": "cv", "max_iter": 30},
        {"hidden": 8, "loss": "huber"},
        {"hidden": 20, "activation": "relu", "dropout": 0.1},
        {"candidates": [(), 6]},
    ],
    ids=str,
)
def test_nor_after_any_other_kind_of_fit(settings):
    model = NeuralRegressor(random_state=0, **settings).fit(X[:300], Y[:300])
    before = model.score(FRESH_X, FRESH_Y)
    assert feed(model, LATER_X[:100], LATER_Y[:100], 20).score(FRESH_X, FRESH_Y) > before - 0.02


def test_nor_under_the_log_link():
    rates = np.exp(3 + 0.3 * X[:120, 0])
    counts = np.random.default_rng(0).poisson(rates)
    model = NeuralRegressor(2, loss="poisson", random_state=0).fit(X[:120], counts, offset=3)
    before = model.predict(X[:120], offset=3)
    model.partial_fit(X[:120], counts, offset=3)
    assert_allclose(model.predict(X[:120], offset=3), before, rtol=0.1)


@every_neural
def test_a_shifted_source_is_learnt_after_a_fit(subject):
    model = copy.deepcopy(clean_model(subject))
    feed(model, LATER_X, subject.target(shifted(LATER_X, LATER_Y)), 100)
    assert subject.score(model, FRESH_X, shifted(FRESH_X, FRESH_Y)) > subject.healthy


@every_neural
def test_a_saved_update_goes_on_with_the_same_bits(subject):
    y = subject.target(shifted(LATER_X, LATER_Y))
    model = feed(copy.deepcopy(clean_model(subject)), LATER_X[:30], y[:30], 10)
    same = pickle.loads(pickle.dumps(model))
    for each in (model, same):
        feed(each, LATER_X[30:900], y[30:900], 100)
    assert_array_equal(subject.answers(same, FRESH_X), subject.answers(model, FRESH_X))


@pytest.mark.parametrize("begin", ["fit", "partial_fit"])
def test_a_column_that_idled_at_first_is_learnt_over_its_later_range(begin):
    rng = np.random.default_rng(0)
    inputs = rng.uniform(0, 100, (20_000, 2))
    inputs[:200, 0] = rng.normal(20, 0.1, 200)
    truth = inputs @ [1, 0.2]
    y = truth + rng.standard_normal(len(truth))
    model = getattr(NeuralRegressor(random_state=0), begin)(inputs[:200], y[:200])
    assert rmse(feed(model, inputs[200:], y[200:], 200).predict(inputs), truth) < 2


def test_a_slip_in_a_stream_moves_no_scale():
    slipped = LATER_X.copy()
    slipped[4000, 0] = 1e6
    scores = [
        feed(NeuralRegressor(random_state=0), each, LATER_Y, 50).score(FRESH_X, FRESH_Y)
        for each in (LATER_X, slipped)
    ]
    assert scores[1] > scores[0] - 0.02


@pytest.mark.parametrize("begin", ["fit", "partial_fit"])
def test_a_level_that_comes_later_is_learnt(begin):
    lines = np.resize(["a", "c", "b"], len(LATER_Y))
    lines[:300] = np.resize(["a", "c"], 300)
    table, y = named(LATER_X).assign(line=lines), LATER_X[:, 3] + 3 * (lines == "b")
    y += 0.1 * LATER_X[::-1, 0]
    model = getattr(NeuralRegressor(random_state=0), begin)(table[:300], y[:300])
    feed(model, table[300:], y[300:], 50)
    probes = named(np.zeros((3, 5))).assign(line=["a", "b", "c"])
    assert_allclose(model.predict(probes), [0, 3, 0], atol=0.4)


def test_a_level_with_too_few_rows_is_not_named_by_a_stream():
    table = pd.DataFrame({"x": X[:200, 0], "who": np.resize(["a", "b"], 200)})
    model = NeuralRegressor(random_state=0).partial_fit(table, Y[:200])
    for _ in range(9):
        model.partial_fit(table[:1].assign(who="a rare name"), Y[:1])
    assert b"a rare name" not in pickle.dumps(model)


def test_a_radial_stream_says_that_a_level_is_new():
    table = pd.DataFrame({"x": X[:200, 0], "who": np.resize(["a", "b"], 200)})
    model = RBFRegressor(5, random_state=0).fit(table, Y[:200])
    with pytest.warns(DataWarning, match="not seen in training: 'c'"):
        model.partial_fit(table.assign(who="c"), Y[:200])


def test_batches_from_several_threads_all_count():
    batches = [(LATER_X[start::8], LATER_Y[start::8] + start) for start in range(8)]
    serial = RBFRegressor(40, alpha=1e-3, random_state=0).fit(X, Y)
    threaded = copy.deepcopy(serial)
    for batch in batches:
        serial.partial_fit(*batch)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda batch: threaded.partial_fit(*batch), batches))
    assert_allclose(threaded.predict(FRESH_X), serial.predict(FRESH_X), atol=1e-6)


@pytest.mark.parametrize("setting", ["max_iter", "patience"])
def test_a_rule_for_stopping_is_never_passed_over(setting):
    with pytest.raises(SettingError, match=f"{setting}.* cannot take effect"):
        NeuralRegressor(3, **{setting: 5}).partial_fit(X, Y)
    with pytest.raises(SettingError, match=f"{setting}.* cannot take effect"):
        NeuralRegressor((), **{setting: 5}).fit(X, Y)


@pytest.mark.parametrize("begins_with", ["fit", "a clean batch", "a coded row"])
def test_a_code_that_comes_later_gets_its_indicator(begins_with):
    model, coded = NeuralRegressor(8, random_state=0), LATER_X.copy()
    coded[::4, 3] = -999
    if begins_with == "fit":
        model.fit(X[:500], Y[:500])
    elif begins_with == "a clean batch":
        model.partial_fit(X[:10], Y[:10])
    else:
        model.partial_fit(coded[:1], LATER_Y[:1])
    clean = feed(copy.deepcopy(model), LATER_X[:3000], LATER_Y[:3000], 10)
    feed(model, coded[:3000], LATER_Y[:3000], 10)
    assert list(model.encoding_["x3"]["codes"]) == [-999]
    assert model.score(FRESH_X, FRESH_Y) > clean.score(FRESH_X, FRESH_Y) - 0.1
