"""Intervals for numbers and sets for classes."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from ogive import Network, NeuralClassifier, NeuralRegressor
from ogive.errors import DataWarning, IntervalError
from samples import base_data, linear_data, standardised
from scipy import stats


def covered(bounds, y):
    return (bounds[..., 0] <= y) & (y <= bounds[..., 1])


@pytest.mark.parametrize(("kind", "column"), [("prediction", "obs_ci"), ("confidence", "mean_ci")])
@pytest.mark.parametrize("level", [0.5, 0.95, 0.999])
def test_a_linear_model_gives_the_t_interval(kind, column, level):
    (X, y), fresh = linear_data(30), 3 * linear_data(seed=1)[0]
    responses = np.column_stack([y, 1e3 * np.sin(y)])
    # The repeated column must cost no degree of freedom.
    model = NeuralRegressor((), alpha=0).fit(X[:, [0, 1, 2, 3, 0]], responses)
    bounds = model.predict_interval(fresh[:, [0, 1, 2, 3, 0]], level, kind)
    for index, response in enumerate(responses.T):
        frame = (
            sm.OLS(response, sm.add_constant(X))
            .fit()
            .get_prediction(sm.add_constant(fresh))
            .summary_frame(1 - level)
        )
        assert_allclose(bounds[:, index], frame[[f"{column}_lower", f"{column}_upper"]], rtol=1e-8)


def test_weights_count_as_repeated_rows():
    (X, y), counts = linear_data(30), 1 + np.arange(30) % 3
    weighted = NeuralRegressor((), alpha=0).fit(X, y, counts)
    repeated = NeuralRegressor((), alpha=0).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(weighted.predict_interval(X), repeated.predict_interval(X))


def test_one_network_follows_the_delta_method_with_weight_decay():
    X, y = map(standardised, base_data(200))
    model = NeuralRegressor(4, alpha=0.5, early_stopping=False, random_state=0).fit(X, y)
    network = Network(5, 4)
    network.weights = model.weights_
    J = network.jacobian(X)
    inverse = np.linalg.inv(J.T @ J + 0.5 * np.diag(np.repeat([1, 0, 1, 0], [20, 4, 4, 1])))
    hat = J @ inverse @ J.T
    freedom = 200 - np.trace(2 * hat - hat @ hat)
    spread = np.sqrt(model.measures_["train"]["sse"] / freedom * (1 + np.diag(hat @ hat)))
    mean, std = model.predict(X, return_std=True)
    assert_allclose(std, spread, rtol=1e-7)
    assert_allclose(
        model.predict_interval(X).T, stats.t.interval(0.95, freedom, mean, spread), atol=1e-7
    )


def test_an_overfitted_network_has_no_interval_unless_rows_were_held_out():
    X, y = base_data(160, noise=0.5)
    model = NeuralRegressor(30, alpha=0, early_stopping=False, random_state=0)
    with pytest.raises(IntervalError, match="training residuals understate"):
        model.fit(X[:60], y[:60], validation=False).predict_interval(X)
    fresh, fresh_y = base_data(seed=1, noise=0.5)
    for validation in (None, (X[60:], y[60:])):
        model.fit(X[:60], y[:60], validation=validation)
        assert covered(model.predict_interval(fresh), fresh_y).mean() > 0.88


def test_the_width_follows_noise_that_varies():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 1, (8000, 3))
    y = np.sin(6 * X[:, 0]) + (0.1 + 0.4 * X[:, 0]) * rng.standard_normal(8000)
    inside = covered(
        NeuralRegressor(random_state=0).fit(X[:2000], y[:2000]).predict_interval(X[2000:]), y[2000:]
    )
    third = (3 * X[2000:, 0]).astype(int)
    shares = np.bincount(third, inside) / np.bincount(third)
    assert 0.9 < shares.min() < shares.max() < 0.985


@pytest.mark.parametrize(
    "settings", [{}, {"hidden": 10}, {"hidden": 10, "early_stopping": "cv"}], ids=repr
)
def test_intervals_for_the_mean(settings):
    model = NeuralRegressor(random_state=0, **settings).fit(*base_data(noise=0.5))
    fresh, truth = base_data(seed=1, noise=0)
    mean, new = (model.predict_interval(fresh, kind=kind) for kind in ("confidence", "prediction"))
    assert covered(mean, truth).mean() > 0.85
    assert np.diff(mean).mean() < 0.4 * np.diff(new).mean()


def test_a_level_that_the_rows_cannot_support_is_widened_with_a_warning():
    X, y = linear_data(30)
    model = NeuralRegressor(random_state=0).fit(X, y)
    with pytest.warns(DataWarning, match=r"held-out rows are too few.*0\.999"):
        wide = model.predict_interval(X, 0.999)
    assert np.all(np.diff(wide) > 1.2 * np.diff(model.predict_interval(X, 0.95)))


def test_bounds_respect_the_link_and_the_offset():
    X, y = base_data()
    exposure = np.log(np.where(np.arange(1000) % 2, 1, 30))
    counts = np.random.default_rng(0).poisson(np.exp(y / 2 + exposure))
    model = NeuralRegressor(loss="poisson", random_state=0).fit(
        X[:700], counts[:700], offset=exposure[:700]
    )
    bounds = model.predict_interval(X[700:], offset=exposure[700:])
    assert bounds.min() == 0
    assert covered(bounds, counts[700:]).mean() > 0.9
    assert np.diff(bounds[::2]).mean() > 3 * np.diff(bounds[1::2]).mean()


def test_models_that_cannot_say_explain_why():
    X, y = base_data(200)
    with pytest.raises(IntervalError, match="no rows were held out"):
        NeuralRegressor().partial_fit(X, y).predict_interval(X)
    with pytest.raises(IntervalError, match="prediction intervals only"):
        NeuralRegressor(boost=30, random_state=0).fit(X, y).predict_interval(X, kind="confidence")
    model = NeuralClassifier(20, early_stopping=False, solver="lbfgs")
    with pytest.raises(IntervalError, match="no honest sets"):
        model.fit(X, y > 0, validation=False).predict_set(X)


def test_sets_from_a_logistic_regression_with_no_held_out_rows():
    X, y = linear_data(4000, noise=3)
    labels = np.digitize(y, np.quantile(y, [0.3, 0.6]))
    model = NeuralClassifier(()).fit(X[:1000], labels[:1000], validation=False)
    sets = model.predict_set(X[1000:], 0.8)
    assert sets[np.arange(3000), labels[1000:]].mean() > 0.8
    assert 1 < sets.sum(axis=1).mean() < 2.2


@pytest.mark.parametrize("settings", [{"hidden": 3}, {"hidden": (), "alpha": 0}], ids=repr)
def test_large_counts_get_wide_intervals_from_few_rows(settings):
    rng = np.random.default_rng(0)
    X, offset = rng.standard_normal((4400, 3)), rng.uniform(-2, 6, 4400)
    counts = rng.poisson(np.exp(offset + X[:, 0] / 2))
    model = NeuralRegressor(loss="poisson", random_state=0, **settings).fit(
        X[:400], counts[:400], offset=offset[:400]
    )
    large = np.flatnonzero(offset[400:] > 4.6) + 400
    assert (
        covered(model.predict_interval(X[large], offset=offset[large]), counts[large]).mean() > 0.88
    )
    assert model.score(X[large], counts[large], offset=offset[large]) > 0.95


def test_class_weights_do_not_spoil_the_coverage_of_sets():
    X, y = base_data(3000, noise=1)
    labels = (y > 1.5) * 1
    model = NeuralClassifier(class_weight={1: 50}, random_state=0).fit(X[:500], labels[:500])
    assert model.predict_set(X[500:], 0.9)[np.arange(2500), labels[500:]].mean() > 0.87


def test_a_large_network_on_ample_rows_uses_the_average_leverage():
    X, y = base_data(10_000)
    model = NeuralRegressor(64, solver="lbfgs", early_stopping=False, max_iter=5).fit(X, y)
    variance = model.measures_["train"]["sse"] / (10_000 - 449) * (1 + 449 / 10_000)
    assert_allclose(model.predict(X[:9], return_std=True)[1], np.sqrt(variance))
