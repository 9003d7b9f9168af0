"""Every solver on problems with known answers."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from ogive import Network, NeuralClassifier, NeuralRegressor
from ogive.errors import DataError, DivergenceError, SettingError
from ogive.solvers import LBFGS, Adam, ConjugateGradient, Momentum
from samples import base_data, linear_data, standardised
from scipy.optimize import least_squares, minimize
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

FULL_BATCH = ["cg", ConjugateGradient(beta="fletcher-reeves"), "lbfgs", LBFGS(memory=3), "lm"]
STOCHASTIC = [kind(batch_size=size) for kind in (Momentum, Adam) for size in (1, 32, None)]
# (solver, the precision that it reaches)
SOLVERS = [*((s, 1e-6) for s in ["auto", *FULL_BATCH]), *((s, 2e-3) for s in STOCHASTIC)]


def plain(hidden, kind=NeuralRegressor, **settings):
    return kind(hidden, **{"alpha": 0, "early_stopping": False, "random_state": 0} | settings)


@pytest.mark.parametrize(("solver", "precision"), SOLVERS, ids=repr)
def test_alpha_means_one_thing(solver, precision):
    X, y = linear_data()
    weights = np.random.default_rng(0).uniform(0.5, 3, len(y))
    mean = np.average(X, axis=0, weights=weights)
    spread = np.sqrt(np.average((X - mean) ** 2, axis=0, weights=weights))
    Z = (X - mean) / spread
    ridge = np.linalg.solve(Z.T @ (Z * weights[:, None]) + 10 * np.eye(4), Z.T @ (weights * y))
    model = plain((), alpha=10, solver=solver).fit(X, y, weights)
    assert_allclose(model.coef_, ridge / spread, atol=precision)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(("solver", "precision"), SOLVERS, ids=repr)
def test_logistic_regression(solver, precision, n_classes):
    X, y = linear_data(noise=4)
    X, y = standardised(X), np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes))
    expected = LogisticRegression(alpha=2 * 3, tol=1e-12, solver="newton-cg").fit(X, y)
    model = plain((), NeuralClassifier, alpha=3, solver=solver).fit(X, y)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=3 * precision)
    assert_allclose(model.coef_, expected.coef_, atol=3 * precision)


@pytest.mark.parametrize("solver", FULL_BATCH, ids=repr)
def test_nonlinear_least_squares_agrees_with_scipy(solver):
    rng = np.random.default_rng(0)
    X = standardised(rng.standard_normal((150, 2)))
    y = standardised(np.tanh(X @ [1.5, -1] + 0.3) + 0.1 * rng.standard_normal(150))

    def residuals(w):
        return w[3] * np.tanh(X @ w[:2] + w[2]) + w[4] - y

    expected = least_squares(residuals, [1, -1, 0, 1, 0], method="lm", xtol=1e-15, ftol=1e-15)
    model = plain(1, solver=solver, tol=1e-14).fit(X, y)
    assert model.stop_reason_ == "converged"
    assert_allclose(model.predict(X) - y, expected.fun, atol=1e-6)


@pytest.mark.parametrize("kind", [NeuralRegressor, NeuralClassifier])
@pytest.mark.parametrize("solver", FULL_BATCH, ids=repr)
def test_scipy_finds_nothing_left_to_gain(solver, kind):
    X, y = base_data(120)
    X, hidden = standardised(X), ({"tanh": 2, "gaussian": 1}, {"arctan": 2})
    y, loss = (standardised(y), "squared_error") if kind is NeuralRegressor else (y > 0, "log_loss")
    model = plain(
        hidden, kind, skip=True, alpha=0.3, solver=solver, tol=1e-13, max_iter=20_000
    ).fit(X, y)
    network = Network(5, hidden, skip=True, loss=loss)
    penalised = np.ones(len(network.weights))
    penalised[[15, 16, 17, 24, 25, 28]] = 0

    def objective(w):
        value, gradient = network.loss_and_gradient(X, y, w)
        return value + 0.3 * penalised @ w**2, gradient + 0.6 * penalised * w

    reached = objective(model.weights_)[0]
    assert model.history_["objective"][-1] == pytest.approx(reached / len(y), rel=1e-10)
    assert minimize(objective, model.weights_, jac=True, method="BFGS").fun > reached * (1 - 1e-6)
    assert np.diff(model.history_["objective"]).max() < 1e-13


@pytest.mark.parametrize(("ours", "theirs"), [("cg", "CG"), ("lbfgs", "L-BFGS-B")])
def test_progress_in_each_iteration_matches_scipy(ours, theirs):
    X, y = map(standardised, base_data(400))
    network, ratios = Network(5, 8), []
    for seed in range(7):
        start = plain(8, solver=ours, max_iter=0, random_state=seed).fit(X, y).weights_
        model = plain(8, solver=ours, max_iter=60, tol=0, random_state=seed).fit(X, y)
        result = minimize(
            lambda w: network.loss_and_gradient(X, y, w),
            start,
            jac=True,
            method=theirs,
            options={"maxiter": 60},
        )
        ratios.append(model.history_["train_loss"][-1] * len(y) / result.fun)
    assert np.median(ratios) < 1.3


@pytest.mark.parametrize("momentum", [0, 0.7])
def test_momentum_follows_its_equation(momentum):
    X, y = map(standardised, base_data(90))
    solver = Momentum(learning_rate=0.05, momentum=momentum, batch_size=None)
    weights, change = plain(3, solver=solver, max_iter=0).fit(X, y).weights_, 0
    for _ in range(6):
        change = (
            -0.05 * Network(5, 3).loss_and_gradient(X, y, weights)[1] / len(y) + momentum * change
        )
        weights = weights + change
    assert_allclose(plain(3, solver=solver, max_iter=6).fit(X, y).weights_, weights, atol=1e-12)


def test_adamw_follows_its_equation():
    X, y = map(standardised, base_data(90))
    solver = Adam(learning_rate=0.01, batch_size=None, weight_decay=0.5)
    weights, first, second = plain(3, solver=solver, max_iter=0).fit(X, y).weights_, 0, 0
    decays = np.repeat([1, 0, 1, 0], [15, 3, 3, 1])
    for step in range(1, 7):
        gradient = Network(5, 3).loss_and_gradient(X, y, weights)[1] / len(y)
        first, second = 0.9 * first + 0.1 * gradient, 0.999 * second + 0.001 * gradient**2
        direction = first / (1 - 0.9**step) / (np.sqrt(second / (1 - 0.999**step)) + 1e-8)
        weights = weights - 0.01 * (direction + 0.5 * decays * weights)
    assert_allclose(plain(3, solver=solver, max_iter=6).fit(X, y).weights_, weights, atol=1e-6)


@pytest.mark.parametrize("solver", ["auto", "cg", "lbfgs", "lm", "momentum", "adam"])
def test_each_solver_fits_well_at_its_defaults(solver):
    model = NeuralRegressor(12, solver=solver, random_state=0).fit(*base_data())
    assert model.score(*base_data(seed=1)) > 0.97


@pytest.mark.parametrize("solver", ["cg", "lbfgs", "lm", "momentum", "adam"])
def test_tol_zero_runs_to_max_iter(solver):
    model = plain(6, solver=solver, max_iter=25, tol=0).fit(*base_data(200))
    assert (model.n_iter_, model.stop_reason_, len(model.history_["train_loss"])) == (
        25,
        "max_iter",
        25,
    )


def test_tol_is_free_of_units():
    X, y = base_data(200)
    counts = {
        plain(3, solver="lm", alpha=0.1, tol=1e-3).fit(X * s, y / s).n_iter_
        for s in (1, 2**-20, 2**20)
    }
    assert len(counts) == 1


def test_direct_solve_gives_the_least_norm_answer_when_columns_are_collinear():
    X, y = linear_data()
    X = np.column_stack([X, X[:, 0], X[:, 1] - 2 * X[:, 2]])
    model = plain(()).fit(X, y)
    assert (model.stop_reason_, model.members_[0]["solver"]) == ("solved", "direct")
    assert_allclose(
        model.coef_, np.linalg.lstsq(standardised(X), y, rcond=1e-10)[0] / X.std(axis=0), atol=1e-10
    )


def test_direct_solve_over_many_blocks_with_several_responses_and_an_offset():
    X, y = linear_data(20_000, 12)
    Y, offset = np.column_stack([y, 1e6 * np.sin(y)]), np.cos(X[:, 0])
    expected = np.linalg.lstsq(np.column_stack([X, np.ones(len(X))]), Y - offset[:, None], None)[0]
    model = plain(()).fit(X, Y, offset=offset)
    assert_allclose(np.vstack([model.coef_.T, model.intercept_]), expected, rtol=1e-8)


@pytest.mark.parametrize("kind", [NeuralRegressor, NeuralClassifier])
@pytest.mark.parametrize(
    "solver", [Momentum(1e3), Momentum(1e3, batch_size=None), Adam(1e3)], ids=repr
)
def test_a_learning_rate_far_too_large_is_an_error(solver, kind):
    X, y = base_data(300)
    y = y if kind is NeuralRegressor else y > 0
    for method in ("fit", "partial_fit"):
        model = kind(8, solver=solver, random_state=0)
        with pytest.raises(DivergenceError, match=r"diverged.*learning_rate"):
            getattr(model, method)(X, y)
        assert not hasattr(model, "n_iter_")


@pytest.mark.parametrize("solver", ["momentum", "adam"])
def test_broken_runs_equal_an_unbroken_one(solver):
    X, y = base_data(200)
    expected = plain(4, solver=solver, max_iter=4).fit(X, y).predict(X)
    warm, streamed = plain(4, solver=solver, max_iter=2, warm_start=True), plain(4, solver=solver)
    assert_array_equal(warm.fit(X, y).fit(X, y).predict(X), expected)
    for _ in range(4):
        streamed = pickle.loads(pickle.dumps(streamed.partial_fit(X, y)))
    assert_array_equal(streamed.predict(X), expected)


@pytest.mark.parametrize("validation", [None, 0.2])
def test_warm_start_keeps_its_hold_out_and_its_architecture(validation):
    X, y = base_data(300)
    model = NeuralRegressor(4, solver="lbfgs", warm_start=True)
    first, again, later = (
        model.set_params(max_iter=count, random_state=count)
        .fit(X, y, validation=validation)
        .measures_["validation"]
        for count in (5, 0, 200)
    )
    assert again == first
    assert later["r2"] > first["r2"]
    with pytest.raises(SettingError, match="architecture"):
        model.set_params(hidden=5).fit(X, y)


def test_online_learning_from_the_very_first_row():
    X, y = base_data(4000)
    model = NeuralRegressor(16, solver=Momentum(0.003), random_state=0)
    for row in range(len(y)):
        model.partial_fit(1000 + 50 * X[row : row + 1], 7 + 1e-3 * y[row : row + 1])
    X, y = base_data(seed=1)
    assert model.score(1000 + 50 * X, 7 + 1e-3 * y) > 0.8


def test_a_batch_may_lack_classes_but_not_bring_new_ones():
    X, y = base_data(600)
    labels = np.array(["high", "low", "mid"])[np.digitize(y, [-0.5, 0.5])]
    model = NeuralClassifier(random_state=0).partial_fit(
        X[labels == "low"], labels[labels == "low"], classes=["mid", "low", "high"]
    )
    for _ in range(60):
        model.partial_fit(X, labels)
    assert model.classes_.tolist() == ["high", "low", "mid"]
    assert model.score(X, labels) > 0.8
    with pytest.raises(DataError, match="'other'"):
        model.partial_fit(X[:1], ["other"])


def test_a_start_that_diverges_is_passed_over():
    X, y = base_data(200)
    solver = Momentum(0.5, batch_size=None, schedule="constant")

    def diverges(seed, n_init):
        model = NeuralRegressor(6, activation="relu", solver=solver, max_iter=150, n_init=n_init)
        try:
            return not np.isfinite(model.set_params(random_state=seed).fit(X, y).predict(X)).all()
        except DivergenceError:
            return True

    assert any(diverges(seed, 1) for seed in range(20))
    assert not any(diverges(seed, 8) for seed in range(20))


def test_a_solver_that_needs_all_the_rows_has_no_partial_fit():
    assert not hasattr(NeuralRegressor(solver="lm"), "partial_fit")


def test_a_search_reaches_inside_the_solver():
    model = plain(4, solver=Momentum(1e-3), max_iter=10)
    search = GridSearchCV(model, {"solver__momentum": [0, 0.9]}, cv=2).fit(*base_data(400))
    assert search.best_params_ == {"solver__momentum": 0.9}
