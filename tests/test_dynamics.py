"""NARX and recurrent models. The gradients of every diagram are also checked in the Rust tests."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from ogive import NARX, RecurrentRegressor, plots
from ogive.errors import DataError, IntervalError, SettingError
from plants import (
    FRESH_U,
    FRESH_Y,
    NOISE,
    U,
    Y,
    default,
    every_black_box,
    every_kind,
    fitted,
    free_run_error,
    make,
    plant,
)
from samples import rmse
from scipy.integrate import solve_ivp
from scipy.signal import lfilter

WHITE = np.random.default_rng(0).standard_normal((3, 3000))


def arx(y_lags, u_lags, **settings):
    return NARX(y_lags, u_lags, **{"hidden": (), "horizon": 1, "alpha": 0} | settings)


@pytest.mark.parametrize("kind", [NARX, RecurrentRegressor])
def test_the_default_simulates_down_to_the_noise_and_reports_that(kind):
    model = default(kind)
    assert free_run_error(model) < 1.3 * NOISE < 0.4 * free_run_error(arx(2, 1).fit(U, Y))
    assert model.measures_["validation"]["rmse"] == pytest.approx(free_run_error(model), rel=0.4)
    assert sum(bool(member["hidden"]) for member in model.members_) == 12
    assert model.horizon_ > 1
    assert f"committee of {len(model.members_)}" in repr(model.summary())


@every_kind
def test_each_kind_learns_the_plant(kind, instruction_set):
    model = make(kind).fit(U, Y)
    assert free_run_error(model) < 1.5 * NOISE
    assert model.score(FRESH_U, FRESH_Y) > 0.99


def test_free_run_training_removes_the_bias_of_noisy_lags():
    u, noise = WHITE[:2]
    truth = lfilter([0, 1], [1, -0.9], u)
    errors = [
        rmse(arx(1, [1], horizon=horizon).fit(u, truth + noise).simulate(u, truth[:1]), truth)
        for horizon in (1, 100)
    ]
    assert errors[1] < 0.1 < 0.5 < errors[0]


def test_the_linear_model_is_least_squares():
    design = np.column_stack([np.ones(397), Y[2:-1], Y[:-3], U["a"][3:], U["b"][1:-2]])
    expected = design @ np.linalg.lstsq(design, Y[3:], rcond=None)[0]
    predictions = arx([1, 3], {"a": 0, "b": [2]}).fit(U, Y).predict(U, Y)
    assert_allclose(predictions[3:], expected, atol=1e-8)
    assert_array_equal(predictions[:3], Y[:3])


def test_a_lag_of_zero_is_the_present_input_and_y0_is_the_first_samples():
    u = WHITE[0, :100]
    model = arx(1, 0).fit(u, lfilter([2], [1, -0.5], u))
    assert (model.y_lags_, model.u_lags_, model.warmup_) == ([1], {"u": [0]}, 1)
    assert_allclose(model.simulate([9, 9, 1, 0], [7, 4]), [7, 4, 4, 2], atol=1e-7)
    assert arx(2, 2).fit(u, u).u_lags_ == {"u": [0, 1, 2]}


@every_kind
def test_simulate_predict_and_the_stepper_agree(kind):
    model, given = fitted(kind), 30
    run, rows = model.simulate(FRESH_U, FRESH_Y[:given]), FRESH_U[given:].to_dict("records")
    assert_array_equal(run[:given], FRESH_Y[:given])
    stepper = model.stepper(FRESH_U[:given], FRESH_Y[:given])
    assert_array_equal([stepper.step(row) for row in rows], run[given:])
    stepper.reset()
    stepper.copy().step(np.array([1.0, 0]))
    assert stepper.step(pd.Series(rows[0])) == run[given]

    stepper = model.stepper(FRESH_U[: model.warmup_], FRESH_Y[: model.warmup_])
    steps = [
        stepper.step(u, y)
        for u, y in zip(FRESH_U.to_numpy()[model.warmup_ :], FRESH_Y[model.warmup_ :], strict=True)
    ]
    assert_allclose(steps, model.predict(FRESH_U, FRESH_Y)[model.warmup_ :], atol=1e-12)


@every_kind
def test_a_prediction_never_reads_the_present_or_the_future(kind):
    changed = FRESH_Y.where(FRESH_Y.index < 100, 0.5)
    before, after = (fitted(kind).predict(FRESH_U, y) for y in (FRESH_Y, changed))
    assert_array_equal(before[:101], after[:101])
    assert before[101] != after[101]


@every_black_box
def test_a_forecast_goes_on_from_the_training_data(kind):
    model = fitted(kind)
    expected = model.simulate(pd.concat([U, FRESH_U[:20]], ignore_index=True), Y)[len(U) :]
    assert_array_equal(model.forecast(20, FRESH_U[:20]), expected)
    assert_array_equal(model.forecast(20, FRESH_U[:20], 0.9, after=(U, Y)).mean, expected)
    assert model.stepper().step(FRESH_U.iloc[0].to_dict()) == expected[0]


def test_forecast_intervals_widen_as_an_autoregressions_should():
    y = lfilter([1], [1, -0.8], WHITE[0, :1500])
    _, lower, upper = NARX(random_state=0).fit(None, y).forecast(20, level=0.9)
    sds = np.sqrt(np.cumsum(0.64 ** np.arange(20)))
    assert_allclose(upper - lower, 2 * 1.645 * sds, rtol=0.15)


@every_black_box
def test_forecast_intervals_cover_when_the_noise_is_in_the_measurements(kind):
    inside, widths = [], []
    for start in range(50, 580, 10):
        after = FRESH_U[:start], FRESH_Y[:start]
        _, lower, upper = fitted(kind).forecast(10, FRESH_U[start : start + 10], 0.9, after=after)
        inside.append((lower < FRESH_Y[start : start + 10]) & (FRESH_Y[start : start + 10] < upper))
        widths.append(upper - lower)
    assert 0.84 < np.mean(inside) < 0.98
    assert np.mean(widths) < 5.5 * NOISE


@pytest.mark.parametrize("seed", [1, 8])
def test_a_recurrent_model_of_a_random_walk_has_honest_intervals(seed):
    walk = np.random.default_rng(seed).standard_normal(120).cumsum()
    _, lower, upper = RecurrentRegressor(random_state=0).fit(None, walk).forecast(1, level=0.9)
    assert upper - lower == pytest.approx(2 * 1.645, rel=0.3)


def test_past_residuals_fit_a_moving_average():
    y = lfilter([1, 0.9], [1, -0.5], WHITE[0])
    plain, with_residuals = (
        rmse(arx(1, 0, e_lags=lags).fit(None, y).predict(None, y)[20:], y[20:]) for lags in (0, 1)
    )
    assert with_residuals < 1.01 * WHITE[0].std() < 0.9 * plain


def test_automatic_lags_find_a_dead_time_and_a_season():
    u, noise = WHITE[:2, :400]
    y = lfilter([0] * 17 + [1], [1, -0.5], np.tanh(u)) + 0.05 * noise
    assert NARX(hidden=3, random_state=0).fit(u, y).score(u, y) > 0.99
    seasonal = lfilter([1], [1, *[0] * 23, -0.9], noise)
    assert 24 in NARX(hidden=(), random_state=0).fit(None, seasonal).y_lags_


@pytest.mark.parametrize("model", [NARX(1, 1, hidden=4), RecurrentRegressor(2, 4)], ids=repr)
def test_several_outputs_and_a_text_input(model):
    u = U.assign(b=np.where(U["b"] > 0, "open", "shut"))
    first = lfilter([0, 0.3], [1, -0.7], np.tanh(2 * U["a"]))
    y = pd.DataFrame({"p": first, "q": 100 + lfilter([0, 5], [1, -0.5], first + (U["b"] > 0))})
    model.set_params(random_state=0, max_iter=30).fit(u, y)
    run = model.simulate(u, y[["q", "p"]][:20])
    assert (np.abs(run - y).max() < 0.05 * y.std()).all()
    assert_array_equal(model.stepper(u[:20], y[:20]).step(u.iloc[20].to_dict()), run[20])
    stepper = model.stepper()
    stepper.step(u.iloc[0], y[["q", "p"]].iloc[0])
    assert stepper.step(u.iloc[1])[0] < 50
    assert model.forecast(3, u[:3], 0.8).lower.shape == (3, 2)


def test_continuous_time_takes_uneven_samples():
    def sampled(seed):
        rng = np.random.default_rng(seed)
        t, u, states = (
            np.cumsum(rng.uniform(0.05, 0.5, 300)),
            np.repeat(rng.uniform(-1, 1, 60), 5),
            [[0, 0]],
        )
        for span, held in zip(np.c_[t[:-1], t[1:]], u, strict=False):
            spring = lambda _, x, held=held: [x[1], held - x[0] - x[0] ** 3 - 0.8 * x[1]]  # noqa: E731
            states.append(solve_ivp(spring, span, states[-1], rtol=1e-6).y[:, -1])
        return u, np.array(states)[:, 0], t

    model = RecurrentRegressor(2, 4, continuous=True, random_state=0, max_iter=40).fit(*sampled(0))
    u, y, t = sampled(1)
    run = model.simulate(u, y[:30], t)
    assert rmse(run, y) < 0.03 * y.std()
    assert model.stepper(u[:30], y[:30], t[:30]).step(u[30], dt=t[30] - t[29]) == run[30]
    assert_allclose(
        model.forecast(5, u[30:35], t=t[30:35], after=(u[:30], y[:30], t[:30])), run[30:35]
    )
    dates = pd.Timestamp("2024-03-01", tz="Europe/Oslo") + pd.to_timedelta(t, "s")
    assert_allclose(model.simulate(u, y[:30], pd.Series(dates)), run, atol=1e-4)
    with pytest.raises(DataError, match="pass t="):
        model.simulate(u, y[:30])
    with pytest.raises(DataError, match="falling values, first in row 1"):
        model.simulate(u, y[:30], t[::-1])


@pytest.mark.parametrize("solver", ["cg", "lbfgs", "adam", "momentum"])
def test_every_solver_improves_on_the_linear_model(solver):
    model = make("narx", solver=solver, max_iter=150, horizon=20).fit(U, Y)
    assert free_run_error(model) < 0.8 * free_run_error(arx(2, 1, horizon=20).fit(U, Y))
    assert len(model.history_["validation_loss"]) == model.n_iter_


@every_black_box
def test_the_gradient_through_time_matches_finite_differences(kind):
    state, weights = fitted(kind)._fitted, fitted(kind).weights_ + 0.01

    def loss_and_gradient(weights):
        return state.model.loss_and_gradient(state.read(U, Y, None), weights, 15, 1)

    steps = 1e-6 * np.eye(len(weights))
    expected = [
        (loss_and_gradient(weights + step)[0] - loss_and_gradient(weights - step)[0]) / 2e-6
        for step in steps
    ]
    assert_allclose(loss_and_gradient(weights)[1], expected, rtol=1e-5, atol=1e-5)


@every_kind
def test_given_validation_is_measured_and_never_trained_on(kind):
    other_u, other_y = plant(200, seed=2)
    clean, spoilt = (make(kind).fit(U, Y, validation=(other_u, y)) for y in (other_y, -other_y))
    assert_array_equal(clean.weights_, spoilt.weights_)
    assert clean.measures_["validation"] == pytest.approx(clean.evaluate(other_u, other_y))
    assert make(kind).fit(U, Y, validation=0.25).measures_["validation"]["n"] == 100


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: NARX(y_lags=[0, 1]).fit(U, Y), SettingError, "at least 1"),
        (lambda: NARX(u_lags={"c": 1}).fit(U, Y), SettingError, "u_lags names 'c'"),
        (lambda: NARX(u_lags=2).fit(None, Y), SettingError, "cannot take effect with u=None"),
        (lambda: NARX().fit(U, Y, t=np.arange(400)), SettingError, "not in continuous time"),
        (lambda: RecurrentRegressor(max_step=1).fit(U, Y), SettingError, "outside continuous time"),
        (lambda: NARX().fit(U[1:], Y), DataError, "lengths differ"),
        (lambda: NARX().fit(U, [Y, Y]), DataError, "u must be a list too"),
        (lambda: NARX(5).fit(U[:5], Y[:5]), DataError, "needs a history of 5"),
        (lambda: fitted("narx").predict(U), DataError, "use simulate"),
        (lambda: fitted("narx").forecast(5), DataError, "needs u"),
        (lambda: fitted("narx").forecast(5, U), DataError, "each of the 5 steps"),
        (lambda: fitted("narx").forecast(5, U[:5], 95), SettingError, "level"),
        (lambda: fitted("narx").forecast(5, U[:5], 0.9999), IntervalError, "longer series"),
        (lambda: fitted("narx").stepper().step({"a": 1}), DataError, "lacks 'b'"),
    ],
)
def test_mistakes_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_the_cascaded_tanks(reference_data):
    u, y, test_u, test_y = pd.read_csv(reference_data / "sysid/cascaded_tanks.csv").to_numpy().T
    assert free_run_error(NARX(random_state=0).fit(u, y), test_u, test_y) < 0.45


def test_the_plots_show_the_models_own_numbers():
    model = fitted("narx")
    curve = plots.simulation(model, FRESH_U, FRESH_Y).lines[1].get_ydata()
    assert_array_equal(curve[2:], model.simulate(FRESH_U, FRESH_Y[:2])[2:])
    fan = plots.forecast(model, 5, FRESH_U[:5], levels=[0.8], past=Y).collections[0]
    assert (
        fan.get_paths()[0].vertices[:, 1].max() == model.forecast(5, FRESH_U[:5], 0.8).upper.max()
    )
    # The residuals of a model without u(t − 2) follow that, and nothing else.
    u, y = WHITE[0], lfilter([1, 0, 1], [1], WHITE[0])
    _, with_input = plots.residual_correlation(arx(0, 0).fit(u, y), u, y, lags=4)
    assert_allclose(
        [bar.get_height() for bar in with_input.patches[1:]], np.arange(-4, 5) == 2, atol=0.06
    )
    pyplot.close("all")
