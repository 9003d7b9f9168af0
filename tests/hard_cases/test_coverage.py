"""Intervals and sets hold in each place where they are used, and not only on average."""

import numpy as np
import pandas as pd
import pytest
from ogive import NeuralClassifier, NeuralRegressor, RBFRegressor
from ogive.errors import DataWarning, ExtrapolationError
from samples import base_data, named, standardised
from subjects import X, Y


def covered(bounds, y):
    return (bounds[:, 0] <= y) & (y <= bounds[:, 1])


def test_a_noisy_site_keeps_its_width_beside_an_idle_column_of_many_levels():
    rng, (inputs, y) = np.random.default_rng(0), base_data(5000)
    is_noisy = rng.random(5000) < 0.1
    table = named(inputs).assign(site=is_noisy, idle=pd.Categorical(rng.integers(0, 150, 5000)))
    y = y + 2 * is_noisy * rng.standard_normal(5000)
    model = NeuralRegressor(effort="fast", random_state=0).fit(table[:2000], y[:2000])
    bounds, is_noisy = model.predict_interval(table[2000:]), is_noisy[2000:]
    assert covered(bounds, y[2000:])[is_noisy].mean() > 0.88
    assert np.diff(bounds)[is_noisy].mean() > 2 * np.diff(bounds)[~is_noisy].mean()


@pytest.mark.parametrize(
    "model", [NeuralRegressor(effort="fast"), NeuralRegressor(()), RBFRegressor(60)], ids=repr
)
@pytest.mark.parametrize("lone_rows", [0, 10])
def test_a_new_level_is_as_uncertain_as_the_known_ones_differ(model, lone_rows):
    rng = np.random.default_rng(0)
    shops = np.r_[30 + np.arange(lone_rows), np.arange(500 - lone_rows) % 20, 100 + np.arange(500)]
    table = named(X[:, 3:]).assign(shop=pd.Categorical(shops))
    effects = np.r_[standardised(rng.standard_normal(20)), rng.standard_normal(580)]
    y = X[:, 3] + 0.2 * rng.standard_normal(1000) + 3 * effects[shops]
    model.set_params(random_state=0).fit(table[:500], y[:500])
    with pytest.warns(DataWarning, match="not seen in training"):
        bounds = model.predict_interval(table[500:])
    assert covered(bounds, y[500:]).mean() > 0.88
    assert np.diff(model.predict_interval(table[20:500])).mean() < 0.5 * np.diff(bounds).mean()


@pytest.mark.parametrize("hidden", [(), 4])
def test_a_set_holds_a_rare_class(hidden):
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((30_000, 3))
    y = rng.random(30_000) < 1 / (1 + np.exp(4.5 - 1.5 * inputs[:, 0]))
    model = NeuralClassifier(hidden, random_state=0).fit(inputs[:5000], y[:5000])
    sets, y = model.predict_set(inputs[5000:]), y[5000:]
    assert sets[y, 1].mean() > 0.88
    assert sets[~y, 0].mean() > 0.93
    assert sets[~y, 1].mean() < 0.95


def test_intervals_for_the_mean_allow_for_what_few_rows_cannot_learn():
    rng, (inputs, truth) = np.random.default_rng(0), base_data(2300)
    inputs = np.c_[inputs, rng.standard_normal((2300, 25))]
    model = NeuralRegressor(effort="fast", random_state=0)
    model.fit(inputs[:300], truth[:300] + rng.standard_normal(300))
    bounds = model.predict_interval(inputs[300:], kind="confidence")
    assert covered(bounds, truth[300:]).mean() > 0.88
    assert np.diff(bounds).mean() < 0.8 * np.diff(model.predict_interval(inputs[300:])).mean()


def test_another_value_in_a_constant_column_is_extrapolation():
    table = named(X[:200]).assign(dose=0.1, plant="A", is_open=True)
    model = NeuralRegressor((), on_extrapolation="raise").fit(table, Y[:200])
    row = table[:1].assign(**dict.fromkeys("abcde", 0.0))
    same = [row, row.drop(columns="dose"), row.astype({"dose": "float32"}).assign(plant=" A")]
    assert all(model.extrapolation(each) < 1 for each in same)
    for name, value in {"dose": 1000.0, "plant": "B", "is_open": False}.items():
        other = row.assign(**{name: value})
        assert model.extrapolation(other) == model.extrapolation_by_column(other)[name] == 2
        with pytest.raises(ExtrapolationError, match=f"column '{name}'"):
            model.predict(other)
        with pytest.raises(ExtrapolationError, match=f"column '{name}'"):
            model.predict_one(other.iloc[0].to_dict())
