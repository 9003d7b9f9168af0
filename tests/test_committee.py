"""The default model."""

from collections import Counter

import numpy as np
import pytest
from ogive import NeuralClassifier, NeuralRegressor
from samples import base_data, rmse
from sklearn.linear_model import LinearRegression


def family_weights(model):
    weights = Counter()
    for member in model.members_:
        weights[member["family"]] += member["weight"]
    return weights


def test_smooth_quiet_data_goes_to_the_small_networks():
    model = NeuralRegressor(random_state=0).fit(*base_data())
    weights = family_weights(model)
    assert weights.total() == pytest.approx(1)
    assert weights["tanh"] > 0.7
    assert [member["family"] for member in model.members_].count("linear") < 5, "dropped early"
    assert model.measures_["validation"]["n"] == 1000
    assert model.measures_["validation"]["r2"] == pytest.approx(
        model.score(*base_data(5000, seed=1)), abs=0.005
    )


def test_steps_go_to_the_ramps():
    X = base_data(2000)[0]
    steps = np.sign(np.sin(4 * X)).sum(axis=1)
    assert family_weights(NeuralRegressor(random_state=0).fit(X, steps)).most_common(1)[0][0] in (
        "ramps",
        "sparse",
    )


def test_a_few_thresholds_among_many_idle_inputs():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((4000, 40))
    y = (X[:, 0] > 0.5) * (X[:, 1] < 0) + (X[:, 2] > 1) + 0.3 * rng.standard_normal(4000)
    model = NeuralRegressor(random_state=0).fit(X[:1500], y[:1500])
    assert family_weights(model)["sparse"] > 0.5
    assert rmse(model.predict(X[1500:]), y[1500:]) < 0.35


def test_pure_noise_is_not_mistaken_for_signal():
    tests, reported = [], []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X, y = rng.standard_normal((6000, 10)), rng.standard_normal(6000)
        model = NeuralRegressor(random_state=seed).fit(X[:1000], y[:1000])
        tests.append(model.score(X[1000:], y[1000:]))
        reported.append(model.measures_["validation"]["r2"])
    assert np.mean(tests) > -0.03
    assert np.mean(reported) < 0.03


@pytest.mark.parametrize(
    "settings",
    [{}, {"hidden": 20, "activation": "logistic", "solver": "cg", "early_stopping": "cv"}],
    ids=repr,
)
def test_a_linear_truth_is_fitted_almost_as_well_as_by_least_squares(settings):
    ours, theirs = [], []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X = 0.27 * rng.standard_normal((2100, 3))
        y = 10 + X @ [2, -3, 1] + rng.standard_normal(2100)
        for errors, model in (
            (ours, NeuralRegressor(random_state=seed, **settings)),
            (theirs, LinearRegression()),
        ):
            errors.append(rmse(model.fit(X[:100], y[:100]).predict(X[100:]), y[100:]))
    assert np.mean(ours) < 1.1 * np.mean(theirs)


def test_effort_is_the_dial():
    X, y = base_data(300)
    models = [
        NeuralClassifier(effort=effort, random_state=0).fit(X, y > 0)
        for effort in ("fast", "normal", "thorough")
    ]
    sizes = [len(model.members_) for model in models]
    assert sizes[0] < sizes[1] < sizes[2]


def test_large_data_gets_fewer_folds():
    model = NeuralRegressor(effort="fast", random_state=0).fit(*base_data(40_000))
    assert {member["fold"] for member in model.members_} == {0, 1}
    assert model.score(*base_data(seed=1)) > 0.99


@pytest.mark.parametrize(
    "settings",
    [{"solver": "cg"}, {"activation": "tanh"}, {"alpha": 1}, {"early_stopping": "holdout"}],
    ids=repr,
)
def test_a_setting_for_one_network_selects_one(settings):
    model = NeuralRegressor(random_state=0, **settings).fit(*base_data())
    assert len(model.members_) == len(model.hidden_) == 1
    assert model.score(*base_data(seed=1)) > 0.95
