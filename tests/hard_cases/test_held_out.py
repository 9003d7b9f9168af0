"""Validation measures, and the predictions behind them, come from rows that steered nothing."""

import io
import pickle

import matplotlib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from ogive import NeuralClassifier, NeuralRegressor, RBFClassifier, RBFRegressor, load, plots
from ogive.errors import DataError, DataWarning
from samples import named, rmse
from sklearn.linear_model import LinearRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import KFold, cross_val_predict
from subjects import FRESH_X, FRESH_Y, X, Y, clean_model, every_estimator

matplotlib.use("agg")

PROCEDURES = {
    "committee": NeuralClassifier(effort="fast"),
    "network": NeuralClassifier(4, n_init=3, solver="lbfgs", max_iter=30),
    "cv": NeuralClassifier(4, early_stopping="cv", max_iter=30),
    "candidates": NeuralClassifier(candidates=[(), 2, 4], solver="lbfgs", max_iter=20),
    "pruning": NeuralClassifier(2, prune="nodes", solver="lbfgs", max_iter=20),
    "boosting": NeuralClassifier(2, boost=5, max_iter=10),
    "projection": NeuralClassifier((), projection="pls"),
    "radial": RBFClassifier(),
}


@pytest.mark.parametrize("name", PROCEDURES)
def test_coin_flips_get_no_credit(name):
    def area(seed):
        model = PROCEDURES[name].set_params(random_state=seed)
        model.fit(np.random.default_rng(seed).standard_normal((40, 6)), np.arange(40) % 2)
        return model.measures_["validation"]["auc"]

    # One area has an sd of 0.11, and rows that both steer and score give about 0.75.
    assert np.mean([area(seed) for seed in range(12)]) < 0.59


@pytest.mark.parametrize(
    "model",
    [
        NeuralRegressor(effort="fast"),
        NeuralRegressor(3),
        NeuralRegressor(()),
        NeuralRegressor(3, early_stopping=False),
        NeuralRegressor(3, alpha="evidence"),
        NeuralRegressor(3, alpha="cv"),
        RBFRegressor(),
        RBFRegressor(3, width=1),
        RBFRegressor(3, refine=True),
    ],
    ids=repr,
)
def test_every_fit_of_eight_rows_is_validated(model):
    model.set_params(random_state=0)
    assert model.fit(X[:8], Y[:8]).measures_["validation"]["n"] == 8
    assert model.measures_["validation"]["rmse"] == pytest.approx(
        rmse(model.held_out_predictions_, Y[:8])
    )
    assert "validation" not in model.fit(X[:8], Y[:8], validation=False).measures_


def test_a_linear_model_is_cross_validated_as_by_scikit_learn():
    folds = KFold(4, shuffle=True, random_state=0)
    model = NeuralRegressor((), alpha=0).fit(X[:80], Y[:80], validation=folds)
    expected = cross_val_predict(LinearRegression(), X[:80], Y[:80], cv=folds)
    assert_allclose(model.held_out_predictions_, expected, atol=1e-9)


@every_estimator
def test_the_measures_are_those_of_the_held_out_predictions(subject):
    model, y = clean_model(subject), subject.target(Y)
    predictions, measures = model.held_out_predictions_, model.measures_["validation"]
    is_held = ~np.isnan(predictions.reshape(len(y), -1)[:, 0])
    assert is_held.sum() == measures["n"]
    if subject.classifies:
        assert roc_auc_score(y[is_held], predictions[is_held, 1]) == pytest.approx(measures["auc"])
        assert log_loss(y[is_held], predictions[is_held]) == pytest.approx(measures["log_loss"])
    else:
        assert rmse(predictions[is_held], y[is_held]) == pytest.approx(measures["rmse"])


@pytest.fixture(scope="module")
def overfitted():
    table = named(X[:150]).assign(serial=np.random.default_rng(0).random(150))
    y = X[:150, 3] + 2 * FRESH_X[:150, 0]
    model = NeuralRegressor(20, alpha=1e-3, early_stopping=False, max_iter=300, random_state=0)
    return model.fit(table, y), table, y


def test_plots_of_training_rows_show_their_held_out_predictions(overfitted):
    model, table, y = overfitted
    rows = np.random.default_rng(0).permutation(150)[:100]
    ax = plots.actual_vs_predicted(model, table.iloc[rows], y[rows])
    assert_allclose(ax.collections[0].get_offsets()[:, 0], model.held_out_predictions_[rows])
    assert ax.get_title() == "On held-out rows"
    assert plots.residuals(model, table + 1, y).get_title() == "On the rows given"
    matplotlib.pyplot.close("all")


def test_a_saved_model_has_none_and_says_that_it_shows_training_rows(overfitted):
    model, table, y = overfitted
    model.save(file := io.BytesIO())
    held_out = model.held_out_predictions_.astype(">f8").reshape(-1, 1)
    assert not any(each.tobytes() in file.getvalue() for each in held_out)
    for reopened in (load(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(model))):
        assert not hasattr(reopened, "held_out_predictions_")
        assert plots.importance(reopened, table[::-1], y[::-1]).get_title() == "On training rows"
    # The fit leans on the idle column, which helps it only on the rows that it has learnt.
    assert reopened.importance(table, y)["serial"] > 0.5
    assert abs(model.importance(table, y)["serial"]) < 0.3
    matplotlib.pyplot.close("all")


def test_the_report_measures_the_rows_that_it_is_given():
    model = NeuralRegressor((), random_state=0).fit(X[:100], Y[:100])
    model.report(page := io.BytesIO(), FRESH_X[:77], FRESH_Y[:77])
    assert "on 77 rows that were given" in page.getvalue().decode()
    assert f"{model.score(FRESH_X[:77], FRESH_Y[:77]):.4g}" in page.getvalue().decode()


@pytest.mark.parametrize("name", ["id", "Unnamed: 0", "order_id", "PassengerId"])
def test_a_number_with_the_name_of_an_id_is_ignored(name):
    table, y = named(X[np.argsort(Y[:200])]), np.sort(Y[:200])
    with pytest.warns(DataWarning, match=f"column '{name}' is ignored"):
        model = NeuralRegressor(3, random_state=0).fit(
            table.assign(**{name: np.r_[np.nan, :199]}), y
        )
    expected = NeuralRegressor(3, random_state=0).fit(table, y).predict(table)
    assert_allclose(model.predict(table), expected, atol=1e-6)


def test_but_not_one_that_repeats_or_has_fractions():
    table = named(X[:100]).assign(site_id=np.arange(100) % 5, id=X[100:200, 0], acid=Y[:100] ** 2)
    kinds = {each["kind"] for each in NeuralRegressor(()).fit(table, Y[:100]).encoding_.values()}
    assert kinds == {"numeric"}


def test_a_counter_is_named_if_it_carries_the_fit():
    table = named(X[:200]).assign(n=range(200))
    with pytest.warns(DataWarning, match="column 'n' just counts the rows"):
        NeuralClassifier((), random_state=0).fit(table, np.arange(200) < 100)
    NeuralRegressor(()).fit(table, Y[:200])
    curve = np.sin(table.n / 30)
    assert NeuralRegressor(6, random_state=0).fit(table[["n"]], curve).score(table, curve) > 0.99


def test_the_response_may_not_be_an_input():
    table = named(X[:50]).assign(price=Y[:50], sold=pd.Categorical(Y[:50] > 0))
    with pytest.raises(DataError, match="response itself, as column 'price'"):
        NeuralRegressor(()).fit(table, table.price)
    with pytest.raises(DataError, match="response itself, as column 'sold'"):
        NeuralClassifier(()).fit(table, table.sold)
    with pytest.raises(DataError, match="response itself"):
        NeuralRegressor(()).fit(pd.DataFrame(X[:50]), pd.DataFrame(X[:50])[0])
    assert NeuralRegressor(()).fit(table, 2 * table.price).n_features_in_ == 7


def test_columns_may_be_named_in_place_of_arguments():
    table = named(X[:60]).assign(y=Y[:60], w=1 + np.arange(60) % 3, batch=np.arange(60) % 10)
    by_name = NeuralRegressor(2, random_state=0).fit(table, "y", "w", groups="batch")
    given = NeuralRegressor(2, random_state=0).fit(
        named(X[:60]), table.y, table.w, groups=table.batch
    )
    assert_array_equal(by_name.predict(table), given.predict(table))
    assert by_name.score(table, "y") == pytest.approx(by_name.evaluate(table, "y")["r2"])
