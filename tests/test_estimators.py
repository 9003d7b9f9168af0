"""Settings, fitted attributes and measures of fit."""

import io

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal
from ogive import NeuralClassifier, NeuralRegressor
from ogive._common import progress
from ogive.errors import SettingError
from ogive.solvers import Momentum
from reference import Reference
from samples import base_data, linear_data, named, standardised
from scipy import stats
from sklearn import metrics
from sklearn.model_selection import KFold, cross_val_predict

X, Y = base_data(300)


def test_transform_and_predict_follow_from_the_weights():
    hidden = ({"tanh": 4, "linear": 1}, {"relu": 2, "gaussian": 1})
    model = NeuralRegressor(hidden, skip=True, max_iter=5, random_state=0).fit(X, Y)
    values, _, outputs = Reference(model.weights_, 5, hidden, 1, skip=True).forward(standardised(X))
    assert model.hidden_ == hidden
    assert_allclose(model.transform(X), values[2], atol=1e-12)
    assert_allclose(model.transform(X, layer=0), values[1], atol=1e-12)
    assert_allclose(model.predict(X), Y.mean() + Y.std() * outputs[:, 0], atol=1e-12)
    with pytest.raises(SettingError, match="2 hidden layers"):
        model.transform(X, layer=2)


def test_linear_nodes_reproduce_least_squares():
    model = NeuralRegressor(3, activation="linear", alpha=0, early_stopping=False, random_state=0)
    assert_allclose(
        model.fit(X, Y).predict(X), NeuralRegressor((), alpha=0).fit(X, Y).predict(X), atol=1e-6
    )


def test_coefficients_are_named_and_in_the_users_units():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"size": 100 + 20 * X[:, 0], "year": 2024, "region": rng.choice(["N", "S", "W"], 300)}
    )
    table.loc[:30, "size"] = np.nan
    model = NeuralRegressor((), alpha=0).fit(table, Y)
    assert model.coef_names_.tolist() == [
        "size",
        "size=(missing)",
        "year",
        "region=N",
        "region=S",
        "region=W",
    ]
    filled = table.assign(
        size=table["size"].fillna(table["size"].mean()), gap=table["size"].isna() * 1.0, y=Y
    )
    expected = smf.ols("y ~ size + gap + C(region, Sum)", filled).fit().params.to_numpy()
    assert_allclose([model.intercept_, *model.coef_[[3, 4, 0, 1]]], expected)
    assert model.coef_[2] == 0
    assert not hasattr(NeuralRegressor(2).fit(X, Y), "coef_")


def test_a_linear_model_is_never_clipped():
    inputs, y = linear_data()
    model = NeuralRegressor((), alpha=0).fit(inputs, y)
    assert_allclose(model.predict(1e8 * inputs), 1e8 * inputs @ model.coef_ + model.intercept_)


def test_hold_out_keeps_the_best_weights():
    inputs, y = base_data(200, noise=1)
    settings = {"solver": "lbfgs", "alpha": 0, "patience": 40, "random_state": 0}
    model = NeuralRegressor(30, **settings).fit(
        inputs[:120], y[:120], validation=(inputs[120:], y[120:])
    )
    curve = model.history_["validation_loss"]
    assert (model.stop_reason_, model.best_iter_, model.n_iter_) == (
        "early_stopping",
        curve.argmin() + 1,
        curve.argmin() + 41,
    )
    assert np.mean((model.predict(inputs[120:]) - y[120:]) ** 2) == pytest.approx(
        curve.min() * y[:120].var()
    )
    assert curve[-1] > 1.5 * curve.min()


def test_restarts_keep_the_best():
    def loss(n_init, seed):
        model = NeuralRegressor(
            3, alpha=0.01, early_stopping=False, n_init=n_init, random_state=seed
        )
        return model.fit(X, Y).history_["objective"][-1]

    gains = np.array([loss(1, seed) - loss(8, seed) for seed in range(6)])
    assert gains.min() >= 0
    assert gains.max() > 0.01


def test_several_responses_share_a_network_each_on_its_own_scale():
    def responses(inputs, y):
        return pd.DataFrame({"large": 1e6 * y, "small": 1e-4 * np.tanh(inputs[:, 4])})

    fresh, fresh_y = base_data(seed=1)
    for hidden in ("auto", 10):
        model = NeuralRegressor(hidden, random_state=0).fit(X, responses(X, Y))
        assert (
            metrics.r2_score(
                responses(fresh, fresh_y), model.predict(fresh), multioutput="raw_values"
            ).min()
            > 0.9
        )
        assert model.measures_["validation"]["r2"].shape == (2,)
    assert NeuralRegressor(()).fit(X, Y[:, None]).predict(X).shape == (300, 1)


def test_continuous_measures():
    weights, is_test = 1.0 + np.arange(300) % 3, np.arange(300) >= 200
    model = NeuralRegressor(3, random_state=0).fit(X, Y, weights, validation=2 * is_test)
    y, predicted, weights = Y[is_test], model.predict(X[is_test]), weights[is_test]
    mse = metrics.mean_squared_error(y, predicted, sample_weight=weights)
    assert model.measures_["test"] == pytest.approx(
        {
            "r2": metrics.r2_score(y, predicted, sample_weight=weights),
            "rmse": np.sqrt(mse),
            "mae": metrics.mean_absolute_error(y, predicted, sample_weight=weights),
            "sse": mse * weights.sum(),
            "log_likelihood": weights @ stats.norm.logpdf(y, predicted, np.sqrt(mse)),
            "n": weights.sum(),
        }
    )


@pytest.mark.parametrize("cuts", [[0.5], [-1, 1]])
def test_categorical_measures(cuts):
    coarse, y, weights = X.round(), np.digitize(Y, cuts), 1.0 + np.arange(300) % 3
    model = NeuralClassifier(()).fit(coarse, y, weights)
    measures, probabilities = model.measures_["train"], model.predict_proba(coarse)
    loss = metrics.log_loss(y, probabilities, sample_weight=weights)
    null = stats.entropy(np.bincount(y, weights))
    scores = probabilities if len(cuts) > 1 else probabilities[:, 1]
    assert_array_equal(
        measures.pop("confusion"),
        metrics.confusion_matrix(y, model.predict(coarse), sample_weight=weights),
    )
    assert measures == pytest.approx(
        {
            "misclassification": 1 - model.score(coarse, y, weights),
            "entropy_r2": 1 - loss / null,
            "generalized_r2": (1 - np.exp(2 * (loss - null))) / (1 - np.exp(-2 * null)),
            "log_loss": loss,
            "auc": metrics.roc_auc_score(y, scores, sample_weight=weights, multi_class="ovr"),
            "n": weights.sum(),
        }
    )


def test_a_splitter_gives_cross_validated_measures_even_if_training_needs_no_split():
    model = NeuralRegressor((), alpha=0)
    expected = metrics.r2_score(Y, cross_val_predict(model, X, Y, cv=KFold(4)))
    assert model.fit(X, Y, validation=KFold(4)).measures_["validation"]["r2"] == pytest.approx(
        expected
    )


def test_float32_is_close_to_float64():
    single, double = (
        NeuralRegressor(4, solver="adam", max_iter=3, dtype=dtype, random_state=0)
        .fit(X, Y)
        .predict(X)
        for dtype in (np.float32, "float64")
    )
    assert 0 < np.abs(single - double).max() < 1e-4


def test_the_progress_bar(capsys, monkeypatch):
    NeuralRegressor(random_state=0).fit(X, Y)
    assert capsys.readouterr() == ("", "")
    NeuralRegressor(4, verbose=True).fit(X, Y)
    assert "100%" in capsys.readouterr().err

    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda _: True})()
    monkeypatch.setattr("sys.stderr", terminal)
    monkeypatch.setattr(progress, "_DELAY", 0)
    NeuralRegressor(effort="thorough").fit(X, Y)
    assert "100%" in terminal.getvalue()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"hidden": 0}, "hidden must be a whole number"),
        ({"hidden": {"tanh": 0}}, "at least one node"),
        ({"hidden": "wide"}, "hidden"),
        ({"solver": "sgd"}, "solver must be one of"),
        ({"solver": Momentum(momentum=1)}, r"momentum must be a number in \[0, 1\)"),
        ({"alpha": -1}, "alpha"),
        ({"alpha": np.nan}, "alpha"),
        ({"dtype": "float16"}, "dtype"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"random_state": -1}, "random_state"),
        ({"hidden": 3, "effort": "fast"}, "effort='fast' cannot take effect"),
        ({"hidden": (), "activation": "relu"}, "no hidden layer"),
        ({"hidden": {"tanh": 2}, "activation": "relu"}, "names its own"),
        ({"hidden": 3, "candidates": [2, 4]}, "candidates"),
        ({"solver": "cg", "dropout": 0.1}, "dropout"),
        ({"alpha": 1, "ard": True}, "ard"),
        ({"alpha": "evidence", "penalty": "l1"}, "penalty"),
        ({"early_stopping": False, "patience": 5}, "patience"),
        ({"boost_rate": 0.5}, "boost_rate"),
        ({"warm_start": True, "n_init": 3}, "n_init"),
        ({"quantile": 0.9}, "quantile"),
        ({"loss": "poisson", "link": "identity"}, "link"),
        ({"mask": [["a", "z"]]}, "'z'"),
        ({"hidden": 2, "mask": [["a"], ["b"]]}, "3 groups"),
    ],
    ids=repr,
)
def test_a_setting_that_is_wrong_or_idle_is_an_error(settings, message):
    with pytest.raises(SettingError, match=message):
        NeuralRegressor(**settings).fit(named(X), Y)


@pytest.mark.filterwarnings("error")
def test_a_single_precision_setting_is_taken_with_no_warning():
    x, y = base_data(60)
    model = NeuralRegressor((), alpha=np.float32(0.5)).fit(x, y)
    assert model.alpha_ == 0.5
