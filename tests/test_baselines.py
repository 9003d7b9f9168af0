"""The rival methods: what each is known to find, and the hard cases."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from ogive import baselines
from ogive.baselines import MARS, Discriminant, NonlinearPLS, ProjectionPursuit
from ogive.errors import DataError, DataWarning
from samples import base_data, linear_data, named, rmse, spectra
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LinearRegression
from sklearn.utils.estimator_checks import check_estimator

X, Y = base_data(400)
FRESH_X, FRESH_Y = base_data(2000, seed=1)
# The least R² or accuracy on the base data. A straight line reaches 0.6, and an additive model
# 0.85.
HEALTHY = {
    "LinearRegression": 0.57, "PCR": 0.57, "PLS": 0.57, "Stepwise": 0.57, "CART": 0.65, "GAM": 0.8,
    "MARS": 0.95, "ProjectionPursuit": 0.97, "NonlinearPLS": 0.55, "LogisticRegression": 0.74,
    "CARTClassifier": 0.78, "GAMClassifier": 0.84, "Discriminant": 0.85,
}  # fmt: skip
every_baseline = pytest.mark.parametrize("name", baselines.__all__)


def make(name):
    return getattr(baselines, name)(*[MARS()] * (name == "Discriminant"), random_state=0)


def target(name, y):
    return np.asarray(y) > 0 if is_classifier(make(name)) else y


def fit(name, X=X, y=Y, *arguments, **options):
    return make(name).fit(X, target(name, y), *arguments, **options)


clean = cache(fit)


def answers(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def score(name, model, X=FRESH_X, y=FRESH_Y):
    return model.score(X, target(name, y))


@every_baseline
def test_it_learns_the_base_data_and_survives_a_pickle(name):
    assert score(name, clean(name)) > HEALTHY[name]
    assert_array_equal(answers(pickle.loads(pickle.dumps(clean(name))), X), answers(clean(name), X))
    assert_allclose(answers(clean(name), X[:1]), answers(clean(name), X)[:1], atol=1e-12)


@every_baseline
def test_units_constants_and_junk_rows_of_weight_zero_change_nothing(name):
    def awkward(X):
        return np.column_stack([X[:, 0] + 1e6, 1e-9 * X[:, 1:], np.full(len(X), 0.1)])

    x, y = np.vstack([awkward(X), np.full((9, 6), 1e20)]), np.r_[1e6 * Y, np.ones(9)]
    model = fit(name, x, y, np.r_[np.full(400, 3), np.zeros(9)])
    assert score(name, model, awkward(FRESH_X), 1e6 * FRESH_Y) == pytest.approx(
        score(name, clean(name)), abs=0.02
    )


@every_baseline
def test_raw_tables(name):
    def table(X):
        return pd.DataFrame(
            {
                "size": np.where(X[:, 0] > 1, np.nan, X[:, 3]),
                "kind": np.where(X[:, 1] > 0, "own", "rent"),
                "idle": X[:, 4],
            }
        )

    def response(X):
        return np.where(X[:, 0] > 1, 2, X[:, 3]) - 2 * (X[:, 1] > 0) + 1

    model = fit(name, table(X), response(X))
    assert score(name, model, table(FRESH_X)[["kind", "idle", "size"]], response(FRESH_X)) > 0.93
    assert_array_equal(answers(model, pl.from_pandas(table(X))), answers(model, table(X)))
    with pytest.warns(DataWarning, match="Did you mean 'own'"):
        model.predict(table(X).assign(kind="Own"))
    with pytest.raises(DataError, match=r"column 'size' has .* infinite"):
        fit(name, table(X).assign(size=np.inf))


@every_baseline
def test_noise_repeats_and_few_rows_give_about_the_mean(name):
    noise = np.random.default_rng(0).standard_normal((550, 201))
    model = fit(name, np.repeat(noise[:50, 1:], 4, axis=0), np.repeat(noise[:50, 0], 4))
    assert answers(model, noise[50:, 1:]).std(axis=0).max() < (
        0.3 if is_classifier(model) else 0.75
    )
    for rows in (2, 3, 12):
        assert np.isfinite(answers(fit(name, X[:rows], (-1.0) ** np.arange(rows)), FRESH_X)).all()
    if not is_classifier(model):
        assert_array_equal(fit(name, X, np.full(400, 0.1)).predict(X), 0.1)
        assert fit(name, X, np.c_[Y, X[:, 0]]).predict(X).shape == (400, 2)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", [MARS(), baselines.CARTClassifier()], ids=repr)
def test_scikit_learns_conventions(model):
    excused = {"check_sample_weight_equivalence_on_dense_data": "folds and knots count rows"}
    check_estimator(model, expected_failed_checks=excused)


@pytest.mark.parametrize("name", ["LinearRegression", "PCR", "PLS", "Stepwise", "GAM", "MARS"])
def test_on_a_quiet_line_it_is_weighted_least_squares(name):
    (x, y), weights = linear_data(noise=1e-3), np.arange(200) % 5 + 1
    assert_allclose(
        fit(name, x, y, weights).predict(x),
        LinearRegression().fit(x, y, weights).predict(x),
        atol=2e-3,
    )


def test_mars_finds_hinges_and_its_terms_are_its_predictions():
    table = named((X * [1, 2, 3, 1, 1] + 10).round()).assign(e=np.where(X[:, 4] > 0, "x", "y"))
    y = (
        3 * np.maximum(table["a"] - 10, 0) * np.maximum(11 - table["b"], 0)
        + 2 * table["c"]
        + (table["e"] == "y")
    )
    model = MARS().fit(table, y)
    assert model.score(table, y) > 0.9999
    assert model.terms_[
        "h(11 - b) * h(a - 10)"
        if "h(11 - b) * h(a - 10)" in model.terms_
        else "h(a - 10) * h(11 - b)"
    ] == pytest.approx(3, rel=0.01)
    names = {"h": lambda z: np.maximum(z, 0), "intercept": 1, "is_y": table["e"] == "y", **table}
    total = sum(
        value * eval(term.replace("e=y", "is_y"), names) for term, value in model.terms_.items()
    )
    assert_allclose(total, model.predict(table), atol=1e-8)
    assert not any("*" in term for term in MARS(degree=1).fit(table, y).terms_)


def test_projection_pursuit_finds_a_ridge_that_has_no_slope():
    model = ProjectionPursuit(random_state=0).fit(
        named(X), np.cos(X[:, 0] - X[:, 1]) + 0.05 * X[:, 4] * X[:, 3]
    )
    assert_allclose(np.abs(list(model.directions_[0].values())), [0.707, 0.707, 0, 0, 0], atol=0.04)


def test_nonlinear_pls_bends_the_inner_relation():
    (x, _), (fresh, _) = spectra(200), spectra(500, seed=1)
    y, fresh_y = (np.tanh(each.mean(axis=1) / 3) for each in (x, fresh))
    errors = [
        rmse(model.fit(x, y).predict(fresh), fresh_y)
        for model in (NonlinearPLS(random_state=0), make("PLS"))
    ]
    assert errors[0] < 0.2 * errors[1]


@pytest.mark.parametrize(
    "model", [MARS(), ProjectionPursuit(2, random_state=0), NonlinearPLS(random_state=0)], ids=repr
)
def test_the_same_bits_on_any_number_of_threads(model):
    x, y = base_data(6000)
    first, second = (
        clone(model).set_params(n_jobs=n_jobs).fit(x, y).predict(X) for n_jobs in (1, 7)
    )
    assert_array_equal(first, second)


def test_a_discriminant_takes_many_classes_and_one_with_a_single_row():
    labels = np.array(["low", "mid", "high"], object)[np.digitize(Y, [-0.6, 0.6])]
    labels[0] = "odd"
    model = Discriminant(ProjectionPursuit(3), random_state=0).fit(X, labels)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert model.score(X, labels) > 0.8


@pytest.mark.parametrize("name", ["LinearRegression", "PLS", "Stepwise", "ProjectionPursuit"])
@pytest.mark.parametrize("trouble", ["slip", "one group", "six rows"])
def test_a_line_is_found_in_spite_of(name, trouble):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 1 if trouble == "six rows" else 4))
    y, given = 2 * X[:, 0] + 0.1 * rng.normal(size=80), X.copy()
    rows = 6 if trouble == "six rows" else 80
    given[3, 0] = 1e6 if trouble == "slip" else given[3, 0]
    groups = np.zeros(80) if trouble == "one group" else None
    model = getattr(baselines, name)(random_state=0).fit(given[:rows], y[:rows], groups=groups)
    assert model.score(X, y) > 0.8
