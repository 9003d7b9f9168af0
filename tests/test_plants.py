"""The default model of a plant: never much worse than linear, and honest about its error."""

import numpy as np
import pytest
from ogive import NARX
from ogive.errors import ExtrapolationError, ExtrapolationWarning, SettingError
from plants import FRESH_U, FRESH_Y, NOISE, U, Y, default, free_run_error, make, plant
from samples import rmse
from scipy.signal import lfilter


def linear_part(model):
    return sum(member["weight"] for member in model.members_ if not member["hidden"])


def test_a_titration_curve_does_not_run_away():
    rng = np.random.default_rng(0)
    u = np.repeat(rng.uniform(-1, 1, 60), 20)
    y = np.arcsinh(3000 * lfilter([0, 0.1], [1, -0.9], u)) + 0.05 * rng.normal(size=1200)
    model = NARX(effort="fast", random_state=0).fit(u[:600], y[:600])
    linear = NARX(2, 2, hidden=()).fit(u[:600], y[:600])
    assert free_run_error(model, u[600:], y[600:]) < 0.6 * free_run_error(linear, u[600:], y[600:])
    assert model.warmup_ <= 50


def test_a_linear_plant_with_a_slow_disturbance_stays_linear():
    rng = np.random.default_rng(1)
    u = lfilter([0.3], [1, -0.95], rng.standard_normal((1500, 3)), axis=0)
    truth = lfilter([0, 0.2], [1, -0.8], u @ [1, -0.5, 0])
    y = truth + lfilter([0.15], [1, -0.95], rng.standard_normal(1500))
    model = NARX(effort="fast", on_extrapolation="ignore", random_state=0).fit(u[:300], y[:300])
    arx = NARX(1, 1, hidden=(), horizon=1, on_extrapolation="ignore").fit(u[:300], y[:300])
    assert linear_part(model) > 0.7
    assert free_run_error(model, u[300:], y[300:]) < 1.15 * free_run_error(arx, u[300:], y[300:])


def test_validation_is_by_horizon_and_beside_the_linear_models():
    model = default(NARX)
    table = model.validation_by_horizon_
    assert table["steps"].tolist() == [1, 2, 5, 10, 20, 50, model.validation_steps_]
    assert 0.7 < table["rmse"][-1] / free_run_error(model) < 1.5
    linear = NARX(2, 2, hidden=()).fit(U, Y)
    assert 0.7 < table["linear_rmse"][-1] / free_run_error(linear) < 1.5
    assert f"up to {model.validation_steps_} steps" in repr(model.summary())
    assert sum(member["weight"] for member in model.members_) == pytest.approx(1)


def test_a_committee_that_keeps_no_network_is_validated_without_any():
    def slightly_bent(seed):
        rng = np.random.default_rng(seed)
        u = rng.normal(size=150)
        x = lfilter([0, 0.4], [1, -0.6], u)
        y = x + 0.42 * x**2 + 0.25 * rng.normal(size=150)
        return NARX(1, 1, effort="fast", random_state=0).fit(u, y)

    models = map(slightly_bent, (0, 10, 13, 29))
    tables = [each.validation_by_horizon_ for each in models if linear_part(each) > 0.999]
    assert tables
    for table in tables:
        assert table["rmse"] == pytest.approx(table["linear_rmse"])


def test_given_validation_scores_the_finished_committee_and_steers_nothing():
    clean, spoilt = (
        NARX(1, 1, effort="fast", max_iter=5, random_state=0).fit(U, Y, validation=(FRESH_U, y))
        for y in (FRESH_Y, -FRESH_Y)
    )
    assert clean.measures_["validation"] == pytest.approx(clean.evaluate(FRESH_U, FRESH_Y))
    assert free_run_error(clean) == free_run_error(spoilt)


def test_far_outside_it_is_the_linear_model_and_afterwards_it_recovers():
    model = default(NARX)
    excursion = lambda size: FRESH_U.assign(a=FRESH_U["a"].mask(FRESH_U.index // 100 == 1, size))  # noqa: E731
    with pytest.warns(ExtrapolationWarning, match="the input 'a' is outside.*first row 100"):
        runs = [model.simulate(excursion(size), FRESH_Y[:50]) for size in (5, 7, 9)]
    assert runs[1][190] - runs[0][190] > 1
    assert runs[2][190] - runs[1][190] == pytest.approx(runs[1][190] - runs[0][190], rel=1e-6)
    assert rmse(runs[2][260:], FRESH_Y[260:]) < 1.5 * NOISE


def test_extrapolation_and_what_is_done_about_it():
    model = make("narx", on_extrapolation="raise").fit(U, Y)
    assert model.extrapolation(FRESH_U, FRESH_Y).max() < 1
    far = FRESH_U.assign(b=FRESH_U["b"].mask(FRESH_U.index == 70, -3))
    scores = model.extrapolation(far, FRESH_Y.mask(FRESH_Y.index == 20, 9))
    assert np.flatnonzero(scores > 1).tolist() == [20, 70]
    for call in (lambda: model.simulate(far, FRESH_Y[:9]), lambda: model.forecast(600, far)):
        with pytest.raises(ExtrapolationError, match="'b'"):
            call()
    model.set_params(on_extrapolation="ignore").simulate(far, FRESH_Y[:9])
    with pytest.raises(SettingError, match="on_extrapolation"):
        model.set_params(on_extrapolation="stop").fit(U, Y)


def test_inputs_that_moved_together_and_now_do_not():
    twin = U["a"] + 0.05 * np.random.default_rng(0).standard_normal(400)
    model = make("narx", max_iter=2).fit(U.assign(twin=twin), Y)
    model.simulate(FRESH_U.assign(twin=FRESH_U["a"]), FRESH_Y[:9])
    with pytest.warns(ExtrapolationWarning, match="combination of the inputs 'a', 'twin'"):
        model.simulate(FRESH_U.assign(twin=-FRESH_U["a"]), FRESH_Y[:9])


def test_a_trend_that_goes_on_is_not_extrapolation():
    model = make("narx", max_iter=2).fit(U.assign(age=U.index), Y + U.index / 20)
    later = FRESH_U.assign(age=400 + FRESH_U.index)
    assert model.extrapolation(later, FRESH_Y + later["age"] / 20).max() < 1
    assert model.extrapolation(later.assign(age=-3000)).min() > 1


def test_an_integrator_is_modelled_by_its_differences():
    rng = np.random.default_rng(0)
    u = np.repeat(rng.uniform(-1, 1, 150), 10)
    level = np.cumsum(lfilter([0, 0.3], [1, -0.7], u + 0.5 * u**3))
    model = NARX(effort="fast", random_state=0).fit(u[:500], level[:500])
    assert model.members_[0]["differenced"]
    model.set_params(on_extrapolation="ignore")
    assert free_run_error(model, u[500:], 500 + level[500:]) < 0.1 * level.std()


@pytest.mark.parametrize("seed", range(3))
def test_twenty_rows_give_a_linear_model_of_the_inputs(seed):
    model = NARX(random_state=0, on_extrapolation="ignore").fit(*plant(20, seed))
    assert model.hidden_ == ()
    assert model.score(FRESH_U, FRESH_Y) > 0.3
