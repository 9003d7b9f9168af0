"""Each way to control overfitting shows its effect."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from ogive import Network, NeuralClassifier, NeuralRegressor
from ogive.errors import SettingError
from samples import base_data, linear_data, named, rmse, standardised
from scipy.special import expit
from sklearn.linear_model import BayesianRidge, Lasso

X, Y = base_data(200, noise=0.5)
FRESH, TRUTH = base_data(2000, seed=1, noise=0)
SOLVERS = ["cg", "lbfgs", "lm", "momentum", "adam"]


def network(hidden=16, kind=NeuralRegressor, **settings):
    return kind(hidden, **{"early_stopping": False, "random_state": 0} | settings)


def assert_unflattered(model, measure, lowest):
    """Each part is scored at the other parts' choice, which cannot beat the lowest of the curve."""
    assert 0.9999 * lowest < model.measures_["validation"][measure] < 1.1 * lowest


def error(model):
    return rmse(model.predict(FRESH), TRUTH)


def fits(seeds, **settings):
    return [network(random_state=seed, **settings).fit(X, Y) for seed in range(seeds)]


def median_error(models):
    return np.median(list(map(error, models)))


@pytest.fixture(scope="module")
def overfitted():
    """One such fit is chaotic: the seed, or rounding alone, moves its error from 0.7 to 1.1."""
    return median_error(fits(15, alpha=0, solver="lbfgs"))


def test_early_stopping_by_cross_validation(overfitted):
    model = network(alpha=0, solver="cg", early_stopping="cv").fit(X, Y)
    history = model.history_
    assert (
        history["cv_validation_loss"].shape
        == history["cv_train_loss"].shape
        == (10, len(history["validation_loss"]))
    )
    assert_allclose(history["cv_validation_loss"].mean(axis=0), history["validation_loss"])
    assert (model.n_iter_, model.stop_reason_) == (
        history["validation_loss"].argmin() + 1,
        "cross_validation",
    )
    assert_array_equal(
        model.weights_, network(alpha=0, solver="cg", max_iter=model.n_iter_).fit(X, Y).weights_
    )
    assert_unflattered(model, "rmse", np.sqrt(history["validation_loss"].min() * Y.var()))
    assert error(model) < 0.6 * overfitted


def test_alpha_by_cross_validation(overfitted):
    model = network(alpha="cv").fit(X, Y)
    alphas, losses = model.history_["alpha"], model.history_["alpha_loss"]
    assert alphas[0] > model.alpha_ == alphas[losses.argmin()] > alphas[-1]
    assert model.measures_["validation"]["n"] == 200
    assert error(model) < 0.5 * overfitted


@pytest.mark.parametrize("solver", ["auto", "lbfgs", "cg", "adam"])
def test_evidence(overfitted, solver):
    models = fits(7, alpha="evidence", solver=solver)
    for model in models:
        assert 10 < model.effective_parameters_ < 0.7 * len(model.weights_)
    assert median_error(models) < 0.5 * overfitted


@pytest.mark.parametrize("solver", ["auto", "lm"])
def test_evidence_for_a_linear_model_is_bayesian_ridge(solver):
    inputs, y = map(standardised, linear_data(2000, 30, noise=150))
    expected = BayesianRidge(tol=1e-12, alpha_1=0, alpha_2=0, lambda_1=0, lambda_2=0).fit(inputs, y)
    model = network((), alpha="evidence", solver=solver).fit(inputs, y)
    assert model.alpha_ == pytest.approx(expected.lambda_ / expected.alpha_, rel=0.005)
    spectrum = np.linalg.eigvalsh(inputs.T @ inputs)
    assert model.effective_parameters_ == pytest.approx(
        1 + np.sum(spectrum / (spectrum + model.alpha_)), rel=1e-3
    )


@pytest.mark.parametrize("n_classes", [2, 3])
def test_evidence_for_classes(n_classes):
    cuts = [0] if n_classes == 2 else [-0.7, 0.7]
    fresh, fresh_y = base_data(2000, seed=1, noise=0.5)
    losses = []
    for alpha in ("evidence", 1e-3):
        model = network(8, NeuralClassifier, alpha=alpha).fit(X, np.digitize(Y, cuts))
        losses.append(
            -model.predict_log_proba(fresh)[np.arange(2000), np.digitize(fresh_y, cuts)].mean()
        )
    assert losses[0] < min(0.5 * losses[1], 0.8 * np.log(n_classes))


def test_relevance_determination_finds_the_idle_inputs():
    rng = np.random.default_rng(5)
    table, fresh = (
        named(np.hstack([inputs, rng.standard_normal(inputs.shape)])) for inputs in (X, FRESH)
    )
    model = network(8, alpha="evidence", ard=True).fit(table, Y)
    relevance = model.relevance_
    assert list(relevance) == list("abcdefghij")
    assert min(relevance[name] for name in "abcd") > 2 * max(relevance[name] for name in "efghij")
    assert rmse(model.predict(fresh), TRUTH) < 0.9 * rmse(
        network(8, alpha="evidence").fit(table, Y).predict(fresh), TRUTH
    )


@pytest.mark.parametrize("solver", ["auto", "lbfgs", "cg"])
def test_l1_is_the_lasso(solver):
    inputs, y = standardised(X), standardised(Y)
    expected = Lasso(alpha=60 / (2 * len(y)), tol=1e-12).fit(inputs, y).coef_
    model = network((), penalty="l1", alpha=60, solver=solver).fit(inputs, y)
    assert_allclose(model.coef_, expected, atol=1e-4)
    assert_array_equal(model.coef_ == 0, expected == 0)
    assert (expected == 0).any()


def test_weight_elimination_spares_large_weights_and_removes_small_ones():
    inputs, y = standardised(X), standardised(Y)
    model = network((), penalty="elimination", alpha=20).fit(inputs, y)
    w = model.coef_
    loss, gradient = Network(5, ()).loss_and_gradient(inputs, y, model.weights_)
    assert model.history_["objective"][-1] * len(y) == pytest.approx(
        loss + 20 * np.sum(w**2 / (w**2 + 0.25))
    )
    assert_allclose(gradient[:5] + 20 * 0.5 * w / (w**2 + 0.25) ** 2, 0, atol=1e-4)
    kept = w / network((), alpha=0).fit(inputs, y).coef_
    assert kept[3] > 0.9 > 0.8 > kept[0]


@pytest.mark.parametrize("solver", ["adam", "momentum"])
def test_dropout(solver):
    inputs, y = base_data(150, noise=1)
    settings = {"activation": "relu", "solver": solver, "alpha": 0, "max_iter": 600}
    without, dropped = (network(64, dropout=rate, **settings).fit(inputs, y) for rate in (0, 0.5))
    assert dropped.measures_["train"]["rmse"] > without.measures_["train"]["rmse"]
    assert error(dropped) < 0.85 * error(without)
    assert dropped.predict(inputs).mean() == pytest.approx(y.mean(), abs=0.15)


def test_choice_of_architecture():
    candidates = [(), 1, {"tanh": 6}]
    model = NeuralRegressor(candidates=candidates, random_state=0).fit(*base_data(400))
    assert (model.hidden_, model.candidate_losses_.argmin()) == (({"tanh": 6},), 2)
    assert (
        NeuralRegressor(candidates=[12, ()], solver="lbfgs", random_state=0)
        .fit(*linear_data(80))
        .hidden_
        == ()
    )


@pytest.mark.parametrize(("prune", "solver"), [("nodes", "auto"), ("links", "lbfgs"), (True, "lm")])
def test_pruning_finds_a_small_teacher(prune, solver):
    inputs, noise = base_data(800)[0], 0.1 * np.random.default_rng(1).standard_normal(800)

    def teacher(x):
        return np.tanh(2 * x[:, 0] - x[:, 1]) - np.tanh(1.5 * x[:, 2] + 1)

    model = NeuralRegressor(10, prune=prune, solver=solver, random_state=0).fit(
        inputs, teacher(inputs) + noise
    )
    assert model.history_["pruning_links"][0] == 60
    assert np.count_nonzero(model.weights_[60:70]) <= 3
    assert model.members_[0]["n_weights"] <= (22 if prune == "nodes" else 12)
    assert rmse(model.predict(FRESH), teacher(FRESH)) < 0.04


def interaction(model, first, second):
    """The second difference in two columns, which is zero where their effects add."""
    corners = []
    for steps in ([0, 0], [1, 1], [0, 1], [1, 0]):
        table = named(FRESH[:200].copy())
        table[[first, second]] += steps
        corners.append(model.predict(table))
    return np.abs(corners[0] + corners[1] - corners[2] - corners[3]).max()


@pytest.mark.parametrize(
    "settings",
    [
        {},
        *({"hidden": (9, 6), "solver": solver} for solver in SOLVERS),
        {"hidden": 9, "prune": True},
        {"hidden": 9, "alpha": "cv"},
        {"boost": 40},
    ],
    ids=repr,
)
def test_a_mask_keeps_inputs_from_interacting(settings):
    inputs, y = base_data(400)
    model = NeuralRegressor(mask=[["a"], ["b", "c"]], random_state=0, **settings).fit(
        named(inputs), y
    )
    assert max(interaction(model, *pair) for pair in ("ab", "ad", "cd")) < 1e-5
    assert interaction(model, "b", "c") > 0.2
    if "solver" in settings:
        first = model.weights_[:45].reshape(5, 9)
        assert_array_equal(first != 0, np.arange(9) % 3 == np.array([[0], [1], [1], [2], [2]]))


@pytest.mark.parametrize("activation", ["tanh", "logistic", "arctan", "linear", "gaussian", "relu"])
@pytest.mark.parametrize("skip", [False, True])
def test_a_linear_start(activation, skip):
    start = network(
        (4, 3), activation=activation, skip=skip, init="linear", alpha=0, max_iter=0
    ).fit(X, Y)
    exact = skip or activation in ("linear", "relu")
    assert rmse(start.predict(X), network((), alpha=0).fit(X, Y).predict(X)) < (
        1e-12 if exact else 0.03
    )


def test_a_linear_start_for_classes_then_training():
    classes = np.digitize(Y, [-0.7, 0.7])
    expected = network((), NeuralClassifier).fit(X, classes).predict_proba(X)
    assert_allclose(
        network(5, NeuralClassifier, init="linear", max_iter=0).fit(X, classes).predict_proba(X),
        expected,
        atol=0.03,
    )
    assert (
        NeuralRegressor(10, init="linear", random_state=0).fit(*base_data()).score(FRESH, TRUTH)
        > 0.97
    )
    with pytest.raises(SettingError, match="skip=True"):
        network(2, NeuralClassifier, init="linear").fit(X, classes)


def test_boosting():
    inputs, y = base_data(800)
    model = NeuralRegressor(2, boost=200, boost_rate=0.3, random_state=0).fit(inputs, y)
    losses = model.history_["stage_loss"]
    assert 3 < model.n_stages_ == losses.argmin() + 1
    assert_unflattered(model, "rmse", np.sqrt(losses.min() * y.var()))
    assert model.transform(inputs).shape == (800, 2 * model.n_stages_)
    assert error(model) < 0.5 * error(NeuralRegressor(2, random_state=0).fit(inputs, y))


def test_boosting_for_classes_stops_early_on_noise():
    rng = np.random.default_rng(0)
    inputs, y = base_data(800)
    labels = rng.random(800) < expit(3 * y - 2)
    model = NeuralClassifier(boost=100, random_state=0).fit(inputs, labels)
    assert_unflattered(model, "log_loss", model.history_["stage_loss"].min())
    assert rmse(model.predict_proba(FRESH)[:, 1], expit(3 * TRUTH - 2)) < 0.17
    assert (
        len(
            NeuralClassifier(boost=100, random_state=0)
            .fit(inputs, rng.permutation(labels))
            .history_["stage_loss"]
        )
        < 60
    )


def test_evidence_keeps_weights_finite_on_separable_classes():
    model = NeuralClassifier(3, random_state=0).fit(X[:12], X[:12, 0] > 0)
    assert np.abs(model.weights_).max() < 50
    assert model.partial_fit(X[:12], X[:12, 0] > 0).score(X[:12], X[:12, 0] > 0) == 1
