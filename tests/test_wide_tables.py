"""The default model on tables with more columns than rows."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from ogive import NeuralClassifier, NeuralRegressor, load
from sklearn.linear_model import LassoCV
from sklearn.metrics import r2_score
from test_committee import family_weights

ROWS = 100
QUICK = {"effort": "fast", "random_state": 0}


def columns_and_noise(columns, seed=0):
    rng = np.random.default_rng(seed)
    return rng.standard_normal((ROWS + 1000, columns)), rng.standard_normal(ROWS + 1000)


def fresh_score(model, x, y):
    return model.fit(x[:ROWS], y[:ROWS]).score(x[ROWS:], y[ROWS:])


def test_a_few_linear_effects_are_found_as_a_lasso_finds_them():
    x, noise = columns_and_noise(2000)
    y = 3 * x[:, 1500] - x[:, 7] + x[:, 900] + 0.5 * noise
    model = NeuralRegressor(**QUICK)
    assert fresh_score(model, x, y) > fresh_score(LassoCV(cv=3, eps=0.03), x, y) - 0.01
    members = model._state().model.lower()["members"]
    assert max(len(member["features"]["inputs"]) for member in members) <= 250


def test_an_effect_with_no_linear_part_is_found():
    x, noise = columns_and_noise(300)
    model = NeuralRegressor(**QUICK)
    assert fresh_score(model, x, x[:, 200] ** 2 + 0.2 * noise) > 0.7
    assert family_weights(model)["screened"] > 0.7


def test_each_class_brings_its_own_column():
    x, _ = columns_and_noise(300)
    assert fresh_score(NeuralClassifier(**QUICK), x, x[:, [5, 150, 290]].argmax(axis=1)) > 0.85


def test_choosing_columns_does_not_flatter_the_validation_figure():
    reported = []
    for seed in range(3):
        x, noise = columns_and_noise(600, seed)
        model = NeuralRegressor(**QUICK).fit(x[:ROWS], noise[:ROWS])
        reported.append(model.measures_["validation"]["r2"])
    assert np.mean(reported) < 0.05


@pytest.mark.filterwarnings("ignore::ogive.errors.DataWarning")
def test_members_that_read_few_columns_answer_alike_everywhere_and_go_on_learning():
    x, noise = columns_and_noise(80)
    table = pd.DataFrame(x).add_prefix("x").assign(kind=np.where(x[:, 0] * x[:, 1] > 0, "a", "b"))
    y = 2 * x[:, 40] + 3.0 * (table["kind"] == "a") + 0.3 * noise
    model = NeuralRegressor(dtype="float64", n_jobs=2, **QUICK)
    assert fresh_score(model, table, y) > 0.95
    alone = NeuralRegressor(dtype="float64", n_jobs=1, **QUICK).fit(table[:ROWS], y[:ROWS])
    assert_array_equal(alone.predict(table), model.predict(table))
    assert model.predict_one(table.iloc[0].to_dict()) == model.predict(table)[0]
    assert_allclose(np.median(model.gradient(table)["x40"]), 2, atol=0.2)
    later = table[ROWS:400].assign(x3=table["x3"] + 50)
    later.loc[later.index[::4], "kind"] = "c"
    later.loc[later.index[::5], "x9"] = -999
    model.partial_fit(later, y[ROWS:400])
    assert model.score(table[400:], y[400:]) > 0.9


@pytest.mark.parametrize("way", ["partial_fit", "warm_start"])
def test_a_column_that_was_screened_out_can_be_learnt_later(way):
    x, noise = columns_and_noise(60)
    y = 3 * x[:, 5] - 2 * x[:, 7] + 0.3 * noise
    model = NeuralRegressor(**QUICK).fit(x[:ROWS], y[:ROWS])
    read = model._state().model.leading_member()["input_columns"]
    later = y + 5 * x[:, min(set(range(60)) - set(read))]
    if way == "warm_start":
        with pytest.warns(UserWarning, match="stands alone"):
            model.set_params(warm_start=True, effort="normal").fit(x[:800], later[:800])
    else:
        model.partial_fit(x[:20], later[:20]).save(file := io.BytesIO())
        model = load(io.BytesIO(file.getvalue()))
        for batch in [*np.split(np.arange(800), 8)] * 4:
            model.partial_fit(x[batch], later[batch])
    assert model.score(x[800:], later[800:]) > 0.9


def test_text_columns_alone_leave_no_member_without_inputs():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(0, 25, (150, 3))).map("level {}".format)
    model = NeuralRegressor(**QUICK).fit(table, rng.standard_normal(150))
    assert "screened" not in family_weights(model)
    assert all(member["features"]["inputs"] for member in model._state().model.lower()["members"])


def test_exposures_do_not_choose_the_columns():
    x, noise = columns_and_noise(200)
    rate = np.exp(3 + 0.5 * x[:, 5])
    offset = 2 * noise[:ROWS]
    counts = np.random.default_rng(1).poisson(rate[:ROWS] * np.exp(offset))
    model = NeuralRegressor(loss="poisson", **QUICK).fit(x[:ROWS], counts, offset=offset)
    assert r2_score(rate, model.predict(x, offset=np.zeros(len(x)))) > 0.95


@pytest.mark.filterwarnings("ignore::ogive.errors.DataWarning")
def test_under_a_robust_loss_outliers_do_not_choose_the_columns():
    x, noise = columns_and_noise(200)
    y = 3 * x[:, 5] - 2 * x[:, 7] + 0.3 * noise
    y[:6] += 50
    assert fresh_score(NeuralRegressor(loss="absolute_error", **QUICK), x, y) > 0.8
