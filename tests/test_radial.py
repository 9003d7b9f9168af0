"""Radial basis networks."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from ogive import RBFClassifier, RBFRegressor
from ogive.errors import DataError, DataWarning, LimitError, SettingError
from samples import base_data, rmse
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression, Ridge


def surface(rows, seed=0, noise=0.05, low=-3, high=3):
    rng = np.random.default_rng(seed)
    X = rng.uniform(low, high, (rows, 2))
    return X, np.sin(X[:, 0]) * np.cos(X[:, 1]) + noise * rng.standard_normal(rows)


X, Y = surface(600)
FRESH, TRUTH = surface(1000, seed=1, noise=0)
GRID = np.stack(np.meshgrid(*[np.linspace(-3, 3, 5)] * 2), axis=-1).reshape(-1, 2)
FIXED = {"n_centers": GRID, "width": 1.2, "standardize": False}


@pytest.mark.parametrize("basis", ["gaussian", "compact"])
@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("tail", [False, True])
def test_a_fixed_basis_is_ridge_regression_on_its_formula(instruction_set, basis, normalize, tail):
    model = RBFRegressor(
        **FIXED, basis=basis, normalize=normalize, linear_tail=tail, alpha=0.3
    ).fit(X, Y)
    distance = cdist(X, GRID) / 1.2
    r = np.minimum(distance / np.sqrt(20), 1)
    expected = np.exp(-(distance**2) / 2) if basis == "gaussian" else (1 - r) ** 4 * (4 * r + 1)
    expected /= expected.sum(axis=1, keepdims=True) if normalize else 1
    expected = np.hstack([expected, X - X.mean(axis=0)]) if tail else expected
    assert_allclose(model.transform(X), expected, atol=1e-13)
    assert_allclose(model.predict(X), Ridge(0.3).fit(expected, Y).predict(expected), atol=1e-10)
    assert len(model.get_feature_names_out()) == expected.shape[1]


def test_centres_and_widths_are_in_the_users_units():
    scaled = X * [1, 1000] + 50
    model = RBFRegressor(15, width="half_nearest", random_state=0).fit(scaled, Y)
    spread = scaled.std(axis=0)
    between = cdist(model.centers_ / spread, model.centers_ / spread) + np.diag(np.full(15, np.inf))
    assert_allclose(model.widths_, between.min(axis=1, keepdims=True) / 2 * spread)
    distances = (((scaled[:, None] - model.centers_) / model.widths_) ** 2).sum(axis=2)
    assert_allclose(model.transform(scaled), np.exp(-distances / 2), atol=1e-12)
    assert_allclose(RBFRegressor(GRID).fit(X, Y).centers_, GRID, atol=1e-12)


def test_the_default_width_fills_the_holes_that_the_classical_rule_leaves():
    classical, default = (
        RBFRegressor(40, width=w, random_state=0).fit(X, Y) for w in ("half_nearest", "auto")
    )
    assert rmse(default.predict(FRESH), TRUTH) < 0.3 * rmse(classical.predict(FRESH), TRUTH)
    assert rmse(RBFRegressor(random_state=0).fit(X, Y).predict(FRESH), TRUTH) < 0.02


def test_alpha_minimises_generalised_cross_validation():
    model = RBFRegressor(**FIXED).fit(*surface(80, noise=0.3))
    inputs, y = surface(80, noise=0.3)
    design = model.transform(inputs) - model.transform(inputs).mean(axis=0)

    def gcv(alpha):
        hat = design @ np.linalg.solve(design.T @ design + alpha * np.eye(25), design.T) + 1 / 80
        return np.sum((y - hat @ y) ** 2) / (80 - np.trace(hat)) ** 2

    assert gcv(model.alpha_) <= min(map(gcv, np.logspace(-6, 3, 200))) * (1 + 1e-6)


@pytest.mark.parametrize(("shape", "turn"), [("diagonal", 0), ("full", np.pi / 4)])
def test_elliptical_functions_follow_their_clusters(shape, turn):
    rng = np.random.default_rng(0)
    along, across = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
    cloud = rng.standard_normal((400, 1)) * along + 0.1 * rng.standard_normal((400, 1)) * across
    model = RBFRegressor(1, width=1, shape=shape, standardize=False).fit(cloud, cloud[:, 0])
    steps = -2 * np.log(model.transform(model.centers_ + np.array([along, across]))[:, 0])
    assert steps[1] > 5 * steps[0]
    assert steps.prod() == pytest.approx(1, rel=0.01)


@pytest.mark.parametrize("solver", ["auto", "cg", "adam", "momentum"])
@pytest.mark.parametrize("shape", ["spherical", "full"])
def test_refinement_improves_a_few_centres(solver, shape):
    plain = RBFRegressor(6, shape=shape, random_state=0).fit(X, Y)
    refined = RBFRegressor(6, shape=shape, refine=True, solver=solver, random_state=0).fit(X, Y)
    assert rmse(refined.predict(FRESH), TRUTH) < 0.7 * rmse(plain.predict(FRESH), TRUTH)
    assert refined.history_["validation_loss"].min() < refined.history_["validation_loss"][0]


@pytest.mark.parametrize("cuts", [[0], [-0.3, 0.3]])
def test_the_classifier_is_logistic_regression_on_the_basis(cuts):
    labels = np.digitize(surface(600, noise=0.3)[1], cuts)
    model = RBFClassifier(**FIXED, alpha=0.5).fit(X, labels)
    expected = LogisticRegression(alpha=1, tol=1e-10, solver="newton-cg").fit(
        model.transform(X), labels
    )
    assert_allclose(
        model.predict_proba(FRESH), expected.predict_proba(model.transform(FRESH)), atol=1e-5
    )


def test_four_distinct_points_and_six_centres():
    model = RBFRegressor(6, alpha=0, random_state=0)
    with pytest.warns(DataWarning, match="6 centres were asked for, but there are 4"):
        model.fit(X[:4].repeat(10, axis=0), Y[:4].repeat(10))
    assert len(np.unique(model.centers_, axis=0)) == len(model.centers_) == 4
    assert model.widths_.min() > 0
    assert_allclose(model.predict(X[:4]), Y[:4], atol=1e-9)


@pytest.mark.parametrize("alpha", ["auto", 0])
@pytest.mark.parametrize("width", [1e3, 1e9])
def test_functions_far_wider_than_the_data_add_no_noise(width, alpha):
    predictions = (
        RBFRegressor(30, width=width, alpha=alpha, random_state=0).fit(X, Y).predict(FRESH)
    )
    assert rmse(predictions, TRUTH) < 1.02 * TRUTH.std()


@pytest.mark.parametrize("alpha", [0, 1e-4, 1])
def test_row_by_row_equals_the_batch_solve(alpha):
    responses, weights = np.column_stack([Y, 1e3 * X[:, 0] ** 2]), 1.0 + np.arange(600) % 3
    batch, online = (RBFRegressor(**FIXED, alpha=alpha) for _ in range(2))
    for row in range(600):
        online.partial_fit(X[[row]], responses[[row]], weights[[row]])
    expected = batch.fit(X, responses, weights).predict(FRESH)
    assert_allclose(online.predict(FRESH) / [1, 1e3], expected / [1, 1e3], rtol=0, atol=1e-8)


@pytest.mark.parametrize("kind", [RBFRegressor, RBFClassifier])
def test_a_pickle_in_mid_stream_changes_no_bit(kind):
    y = Y if kind is RBFRegressor else np.digitize(Y, [-0.3, 0.3])
    model = (
        kind(20, forgetting=0.99, random_state=0)
        .fit(X[:300], y[:300])
        .partial_fit(X[300:400], y[300:400])
    )
    copy, is_high = pickle.loads(pickle.dumps(model)), Y > 0.3
    assert_array_equal(
        *(each.partial_fit(X[is_high], y[is_high]).weights_ for each in (model, copy))
    )


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_classifier_learns_from_a_stream(n_classes):
    inputs, signal = surface(6000, noise=0)
    truth = softmax(4 * np.outer(signal, np.linspace(-1, 1, n_classes)), axis=1)
    labels = (np.random.default_rng(1).random((6000, 1)) > truth.cumsum(axis=1)).sum(axis=1)
    model = RBFClassifier(**FIXED, alpha=0.05).fit(inputs[:100], labels[:100])
    before = rmse(model.predict_proba(inputs), truth)
    assert (
        rmse(model.partial_fit(inputs[100:], labels[100:]).predict_proba(inputs), truth)
        < 0.4 * before
    )


def test_forgetting_adapts_one_regime_and_leaves_the_other_alone():
    def regime(rows, seed, shift):
        inputs, y = surface(rows, seed, noise=0.02, low=-1, high=1)
        return inputs + shift, y

    (near, near_y), (far, far_y) = regime(500, 0, 0), regime(500, 1, 8)
    y = np.append(near_y, far_y + 1)
    model = RBFRegressor(forgetting=0.99, random_state=0).fit(np.vstack([near, far]), y)
    before = model.predict(far)
    model.partial_fit(*regime(100_000, 2, 0))
    inputs, later = regime(500, 3, 0)
    model.partial_fit(inputs, later + 1 + inputs[:, 0])
    assert rmse(model.predict(near), near_y + 1 + near[:, 0]) < 0.1
    assert np.abs(model.predict(far) - before).max() < 0.01 * y.std()


def test_a_stream_stuck_at_one_point_does_not_wind_up():
    model = RBFRegressor(**FIXED, forgetting=0.9).fit(X, Y)
    model.partial_fit(
        np.tile([[2.0, 2.0]], (50_000, 1)), np.sin(2) * np.cos(2) + surface(50_000)[0][:, 0] / 100
    )
    assert rmse(model.predict(FRESH), TRUTH) < 0.06


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: RBFRegressor(10**9).fit(X, Y), LimitError, "limit of 4000"),
        (lambda: RBFRegressor(width=0).fit(X, Y), SettingError, "width"),
        (lambda: RBFRegressor(solver="cg").fit(X, Y), SettingError, "without refine"),
        (lambda: RBFRegressor(GRID).fit(*base_data(50)), DataError, "2 features"),
        (lambda: RBFRegressor().partial_fit(X[:1], Y[:1]), DataError, "first batch"),
        (
            lambda: RBFRegressor(5).fit(X, Y).set_params(forgetting=0.9).partial_fit(X, Y),
            SettingError,
            "first fit",
        ),
    ],
)
def test_bad_arguments_are_explained(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_centres_in_a_long_tail_keep_the_columns_of_x():
    rng = np.random.default_rng(0)
    inputs = np.c_[rng.lognormal(0, 2, 500), rng.standard_normal(500)]
    first = RBFRegressor(10, random_state=0).fit(inputs, inputs.sum(axis=1))
    assert first.centers_[:, 0].max() > first.encoding_["x0"]["fences"][1]
    assert RBFRegressor(first.centers_).fit(inputs, inputs.sum(axis=1)).centers_.shape == (10, 2)
