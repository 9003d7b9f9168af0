"""Networks on the scores of PCA and PLS."""

import numpy as np
import ogive
import pandas as pd
import pytest
from exported import in_python
from numpy.testing import assert_allclose, assert_array_equal
from ogive import NeuralClassifier, NeuralRegressor
from ogive.errors import SettingError
from samples import base_data, linear_data, rmse, spectra
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

X, Y = spectra(200)
FRESH_X, FRESH_Y = spectra(1000, seed=1)
both = pytest.mark.parametrize("projection", ["pca", "pls"])


@both
@pytest.mark.parametrize("rows", [25, 200])
@pytest.mark.parametrize("responses", [1, 2])
def test_weighted_projections_equal_scikit_learns_on_repeated_rows(projection, rows, responses):
    x, y, counts = X[:rows], np.c_[Y, X[:, 7] ** 2][:rows, :responses], np.arange(rows) % 3 + 1
    model = NeuralRegressor((), projection=projection, n_components=3, alpha=0).fit(x, y, counts)
    x, y = np.repeat(x, counts, axis=0), np.repeat(y, counts, axis=0)
    pcr = make_pipeline(StandardScaler(), PCA(3, svd_solver="full"), LinearRegression())
    peer = pcr if projection == "pca" else PLSRegression(3, tol=1e-24, max_iter=10**5)
    assert_allclose(model.predict(FRESH_X), peer.fit(x, y).predict(FRESH_X), atol=1e-7)
    assert_allclose(FRESH_X @ model.coef_.T + model.intercept_, model.predict(FRESH_X), atol=1e-9)


@both
def test_a_projected_network_is_an_ordinary_model(projection, tmp_path):
    table = pd.DataFrame(X).add_prefix("channel")
    model = NeuralRegressor(4, skip=True, projection=projection, ard=True, random_state=0).fit(
        table, Y
    )
    assert model.score(pd.DataFrame(FRESH_X, columns=table.columns), FRESH_Y) > 0.98
    assert 3 <= model.n_components_ <= 10
    assert f"on {model.n_components_} components" in repr(model.summary())
    model.save(tmp_path / "model.ogive")
    assert_array_equal(ogive.load(tmp_path / "model.ogive").predict(table), model.predict(table))
    assert_allclose(in_python(model, table[:5], tmp_path)[0], model.predict(table[:5]), atol=1e-9)
    up, down = (
        model.predict(table.assign(channel9=table["channel9"] + step)) for step in (1e-6, -1e-6)
    )
    assert_allclose(model.gradient(table)["channel9"], (up - down) / 2e-6, atol=1e-6)
    assert np.isfinite(model.predict_interval(table)).all()


@pytest.mark.parametrize(
    "settings",
    [
        {"hidden": ()},
        {"hidden": 3},
        {"hidden": (), "alpha": "cv"},
        {"hidden": 2, "early_stopping": "cv", "max_iter": 20},
    ],
    ids=repr,
)
def test_pls_never_sees_the_rows_that_measure_it(settings):
    noise = np.random.default_rng(0).standard_normal((100, 201))
    model = NeuralRegressor(projection="pls", n_components=5, random_state=0, **settings)
    assert model.fit(noise[:, 1:], noise[:, 0]).measures_["validation"]["r2"] < 0.15


@both
def test_validation_rows_do_not_shape_the_projection(projection):
    model = NeuralClassifier(
        3, projection=projection, n_components=4, alpha="evidence", random_state=0
    )
    first, second = (
        model.fit(X, Y > 0, validation=(factor * FRESH_X, FRESH_Y > 0)).weights_
        for factor in (1, -9)
    )
    assert_array_equal(first, second)
    assert model.score(FRESH_X, FRESH_Y > 0) > 0.93


def test_the_committee_projects_collinear_columns_only():
    model = NeuralRegressor(random_state=0).fit(X, Y)
    assert sum(each["weight"] for each in model.members_ if each["family"] in ("pca", "pls")) > 0.5
    assert model.score(FRESH_X, FRESH_Y) > 0.99
    independent = np.random.default_rng(0).standard_normal(X.shape)
    assert not any(
        each["components"] for each in model.set_params(effort="fast").fit(independent, Y).members_
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_components": 3}, "without a projection"),
        ({"projection": "ica"}, "projection must be"),
        ({"projection": "pca", "n_components": 6}, "only 5 inputs"),
        ({"projection": "pca", "mask": [[0]]}, "mixes the columns"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(SettingError, match=message):
        NeuralRegressor(**settings).fit(*base_data(50))


def test_tecator(reference_data):
    data = pd.read_csv(reference_data / "tecator/tecator.csv")
    channels, fat = data.iloc[:, :100], data["fat"]
    model = NeuralRegressor(random_state=0).fit(channels[:172], fat[:172])
    assert rmse(model.predict(channels[172:]), fat[172:]) < 0.55


def test_a_typing_slip_does_not_decide_the_number_of_components():
    X, y = linear_data()[:2]
    X = np.repeat(X, 3, axis=1)
    slipped = X.copy()
    slipped[3, 1] = 1e6
    clean, spoilt = (
        NeuralRegressor((), projection="pls", random_state=0).fit(each, y) for each in (X, slipped)
    )
    assert spoilt.score(X, y) > clean.score(X, y) - 0.05


def test_components_past_the_rank_are_not_counted():
    X, y = linear_data()[:2]
    model = NeuralRegressor((), projection="pca", n_components=4).fit(X[:, [0, 1, 0, 1]], y)
    assert model.n_components_ == 2
