"""Published answers on the reference data."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from ogive import NeuralClassifier, NeuralRegressor

TABLE_1 = [-0.8298, -0.7587, -0.5282, -0.7159, 0.8045, 0.0183, 0.0730, 0.0640, -0.3943, 1.0147]


def unpenalised(hidden=(), **settings):
    return NeuralRegressor(hidden, alpha=0, early_stopping=False, **settings)


@pytest.fixture
def polymer(reference_data):
    table = pd.read_csv(reference_data / "polymer/polymer.csv")
    return table.filter(like="x"), table["y1"]


@pytest.mark.parametrize("solver", ["auto", "cg", "lbfgs", "lm"])
def test_polymer_regression(polymer, solver):
    X, y = polymer
    model = unpenalised(solver=solver).fit(X.drop(columns="x5"), y)
    assert np.append(model.coef_, model.intercept_).round(4).tolist() == TABLE_1
    collinear = unpenalised(solver=solver, tol=0).fit(X, y)
    exact = unpenalised().fit(X.drop(columns="x5"), y)
    assert_allclose(collinear.predict(X), exact.predict(X), rtol=0, atol=1e-8)


def test_polymer_with_five_logistic_nodes(polymer):
    X, y = polymer[0].drop(columns="x5"), polymer[1]
    settings = {"activation": "logistic", "solver": "cg", "max_iter": 200}
    fits = [unpenalised(5, random_state=seed, **settings).fit(X, y) for seed in range(20)]
    assert np.median([fit.measures_["train"]["sse"] for fit in fits]) <= 0.0304


@pytest.mark.parametrize(
    ("name", "degree", "digits"),
    [("norris", 1, 9), ("longley", 1, 9), ("pontius", 2, 9), ("wampler1", 5, 8), ("filip", 10, 6)],
)
def test_nist_certified_estimates(reference_data, name, degree, digits):
    table = pd.read_csv(reference_data / f"nist/{name}.csv")
    certified = pd.read_csv(reference_data / "nist/certified_parameters.csv").query(
        "dataset == @name"
    )
    y = table.pop("y")
    model = unpenalised().fit(
        np.hstack([table.astype(float) ** power for power in range(1, degree + 1)]), y
    )
    assert_allclose([model.intercept_, *model.coef_], certified["estimate"], rtol=10.0**-digits)


def test_ripley(reference_data):
    train, test = (
        pd.read_csv(reference_data / f"ripley/synth_{part}.csv") for part in ("train", "test")
    )
    model = NeuralClassifier(random_state=0).fit(train.iloc[:, :-1], train.iloc[:, -1])
    assert 1 - model.score(test.iloc[:, :-1], test.iloc[:, -1]) <= 0.105
