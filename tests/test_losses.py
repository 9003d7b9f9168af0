"""Losses and links for regression."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from ogive import NeuralClassifier, NeuralRegressor
from ogive.errors import DataError
from samples import base_data, linear_data, rmse
from scipy import optimize, stats
from scipy.special import expit
from sklearn.linear_model import QuantileRegressor

X, Y = base_data()
FRESH, TRUTH = base_data(2000, seed=1, noise=0)
either_model = pytest.mark.parametrize("hidden", ["auto", 10])


def estimates(model):
    return np.append(model.intercept_, model.coef_)


@pytest.mark.parametrize("solver", ["auto", "cg", "lbfgs"])
def test_poisson_regression_with_exposure(solver):
    rng = np.random.default_rng(0)
    exposure = rng.uniform(1e4, 1e6, len(X))
    counts = rng.poisson(exposure * np.exp(-12 + 0.5 * X[:, 0]))
    expected = sm.GLM(counts, sm.add_constant(X), sm.families.Poisson(), exposure=exposure).fit()
    model = NeuralRegressor((), loss="poisson", alpha=0, solver=solver).fit(
        X, counts, offset=np.log(exposure)
    )
    assert_allclose(estimates(model), expected.params, atol=1e-6)
    assert_allclose(model.predict(X, offset=np.log(exposure)), expected.fittedvalues, rtol=1e-5)
    assert model.measures_["train"]["log_likelihood"] == pytest.approx(expected.llf)
    with pytest.raises(DataError, match="offset"):
        model.predict(X)
    assert_allclose(model.predict(X, offset=0) * exposure, expected.fittedvalues, rtol=1e-5)


def test_logistic_regression_with_an_offset():
    labels = np.random.default_rng(0).random(len(X)) < expit(Y)
    expected = sm.GLM(labels, sm.add_constant(X), sm.families.Binomial(), offset=X[:, 0] ** 2).fit()
    model = NeuralClassifier((), alpha=0).fit(X, labels, offset=X[:, 0] ** 2)
    assert_allclose(estimates(model), expected.params, atol=1e-6)
    assert_allclose(
        model.predict_proba(X, offset=X[:, 0] ** 2)[:, 1], expected.fittedvalues, atol=1e-6
    )


@pytest.mark.parametrize("solver", ["lm", "lbfgs"])
@pytest.mark.parametrize(("link", "inverse"), [("log", np.exp), ("logit", expit)])
def test_links_give_nonlinear_least_squares(link, inverse, solver):
    y = inverse(0.5 * Y - 1)
    expected = optimize.least_squares(
        lambda b: inverse(b[0] + X @ b[1:]) - y, np.zeros(6), xtol=1e-14, ftol=1e-14
    ).x
    assert_allclose(
        estimates(NeuralRegressor((), link=link, alpha=0, solver=solver).fit(X, y)),
        expected,
        atol=1e-6,
    )


@pytest.mark.parametrize(
    ("settings", "level"),
    [({"loss": "absolute_error"}, 0.5), ({"loss": "quantile", "quantile": 0.9}, 0.9)],
)
def test_quantile_regression(settings, level):
    inputs, y = linear_data(500)
    expected = QuantileRegressor(quantile=level, alpha=0).fit(inputs, y).predict(inputs)
    assert (
        rmse(NeuralRegressor((), alpha=0, **settings).fit(inputs, y).predict(inputs), expected)
        < 0.01
    )


def test_an_expectile_balances_its_weighted_residuals():
    residuals = Y - NeuralRegressor((), loss="expectile", quantile=0.8, alpha=0).fit(X, Y).predict(
        X
    )
    assert_allclose(
        sm.add_constant(X).T @ (np.where(residuals > 0, 0.8, 0.2) * residuals), 0, atol=1e-5
    )


def test_huber_is_close_to_the_classical_estimate():
    inputs, y = linear_data(1000)
    y[::10] += 20
    expected = sm.RLM(y, sm.add_constant(inputs), sm.robust.norms.HuberT()).fit().fittedvalues
    assert (
        rmse(NeuralRegressor((), loss="huber", alpha=0).fit(inputs, y).predict(inputs), expected)
        < 0.01
    )


@either_model
@pytest.mark.parametrize("loss", ["huber", "absolute_error"])
def test_robust_losses_resist_outliers(hidden, loss):
    spoilt = Y + 15 * (np.arange(len(Y)) % 12 == 0)
    assert (
        rmse(
            NeuralRegressor(hidden, loss=loss, random_state=0).fit(X, spoilt).predict(FRESH), TRUTH
        )
        < 0.25
    )


@either_model
def test_a_quantile_follows_uneven_noise(hidden):
    def draw(seed):
        inputs, y = base_data(3000, seed, noise=0)
        return inputs, y + np.exp(inputs[:, 4] / 2) * np.random.default_rng(
            seed + 9
        ).standard_normal(3000)

    model = NeuralRegressor(hidden, loss="quantile", quantile=0.9, random_state=0).fit(*draw(0))
    fresh, y = draw(1)
    is_below = y < model.predict(fresh)
    assert_allclose(
        [is_below[fresh[:, 4] > 0].mean(), is_below[fresh[:, 4] < 0].mean()], 0.9, atol=0.045
    )


@either_model
def test_a_network_for_counts(hidden):
    rng = np.random.default_rng(0)
    exposure = rng.uniform(1, 20, len(X))
    counts = stats.poisson.rvs(exposure * np.exp(Y / 2), random_state=rng)
    model = NeuralRegressor(hidden, loss="poisson", random_state=0).fit(
        X, counts, offset=np.log(exposure)
    )
    assert rmse(np.log(model.predict(FRESH, offset=0)), TRUTH / 2) < 0.22


@either_model
def test_the_logit_link_stays_inside_its_bounds(hidden):
    model = NeuralRegressor(hidden, link="logit", random_state=0).fit(X, expit(2 * Y))
    far = model.predict(10 * FRESH)
    assert 0 <= far.min() < far.max() <= 1 + 1e-15
    assert model.score(FRESH, expit(2 * TRUTH)) > 0.97


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"loss": "poisson"}, "negative"), ({"link": "logit"}, "outside 0 to 1")],
)
def test_a_response_outside_the_range_of_the_model(settings, message):
    with pytest.raises(DataError, match=message):
        NeuralRegressor(**settings).fit(X, Y)
