"""Networks inside known equations."""

import runpy
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from ogive import HybridRegressor
from ogive.errors import DataError, SettingError
from plants import NOISE, U, Y, fitted, free_run_error, make
from samples import rmse
from scipy.signal import lfilter

_RNG = np.random.default_rng(0)
CONDITIONS = pd.DataFrame({"heat": _RNG.uniform(0, 2, 300), "strength": _RNG.uniform(1, 4, 300)})
RATES = (2 + np.sin(2 * CONDITIONS["heat"])) * CONDITIONS["strength"] ** 1.5


def rate_law(v):
    return v["k"] * v["strength"] ** v["order"]


def static(equation=rate_law, **settings):
    return HybridRegressor(
        equation, {"k": 1}, inputs=["heat"], constants={"order": 1}, random_state=0, **settings
    )


def test_a_static_equation_recovers_the_function_and_the_constant():
    model = static().fit(CONDITIONS, RATES + 0.02 * _RNG.standard_normal(300))
    assert model.constants_ == pytest.approx({"order": 1.5}, abs=0.005)
    heat = np.linspace(0.1, 1.9, 9)
    assert_allclose(model.predict_unknowns({"heat": heat})["k"], 2 + np.sin(2 * heat), atol=0.02)
    far = CONDITIONS.assign(strength=10.0)
    assert_allclose(model.predict(far), (2 + np.sin(2 * far["heat"])) * 10**1.5, rtol=0.02)
    assert model.measures_["validation"]["rmse"] < 0.03 < 0.999 < model.score(CONDITIONS, RATES)
    assert "order" in repr(model.summary())


def test_a_given_derivative_is_used_and_gives_the_same_fit():
    calls = []

    def derivative(v):
        calls.append(threading.get_ident())
        power = v["strength"] ** v["order"]
        return {"k": power, "order": v["k"] * power * np.log(v["strength"])}

    exact, numerical = (
        static(derivative=each, max_iter=8).fit(CONDITIONS, RATES) for each in (derivative, None)
    )
    assert set(calls) == {threading.get_ident()}
    assert_allclose(exact.weights_, numerical.weights_, atol=1e-5)


def test_text_and_missing_cells_reach_the_network_and_a_constant_column_the_equation():
    table = CONDITIONS.assign(lot=np.where(np.arange(300) % 2, "old", "new"), volume=2.0)
    table.loc[::10, "heat"] = np.nan
    y = 2 * np.where(table["heat"].isna(), 5, table["heat"]) + 2 * (table["lot"] == "old")
    model = HybridRegressor(lambda v: v["volume"] * v["k"], ["k"], random_state=0).fit(table, y)
    assert_allclose(model.predict(table.assign(volume=4.0)), 2 * y, atol=0.1)
    with pytest.raises(DataError, match="gives NaN in row 0"):
        model.predict(table.assign(volume=np.nan))


def test_a_balance_is_fitted_from_sparse_measurements():
    model = make("hybrid").fit(U, Y.where(Y.index % 4 == 0))
    assert free_run_error(model) < 2 * NOISE
    assert model.constants_["rate"] == pytest.approx(0.25, rel=0.1)


def test_a_stiff_balance_gets_shorter_steps():
    u = U["a"][:120]
    y = lfilter([0, 1 - np.exp(-4)], [1, -np.exp(-4)], np.tanh(2 * u))
    model = HybridRegressor(
        lambda v: 4 * (v["goal"] - v["y"]),
        {"goal": 0},
        inputs=["a"],
        balance=True,
        horizon=1,
        max_iter=30,
        random_state=0,
    )
    assert rmse(model.fit(u, y).simulate(u, y[0]), y) < 0.005
    assert_allclose(model.predict_unknowns({"a": 0.5})["goal"], np.tanh(1), atol=0.01)


def test_a_latent_state_and_its_first_value():
    def chain(v):
        return {"upper": v["flow"] - 0.3 * v["upper"], "y": 0.3 * v["upper"] - 0.2 * v["y"]}

    def run(a):
        states = [np.array([0.0, 3.0])]
        for held in np.repeat(np.tanh(2 * a), 100):
            slopes = chain({"flow": held, "y": states[-1][0], "upper": states[-1][1]})
            states.append(states[-1] + 0.01 * np.array([slopes["y"], slopes["upper"]]))
        return np.array(states)[:-1:100, 0]

    u = [U[["a"]][start : start + 30] for start in (0, 30, 60, 90)]
    y = [run(each["a"].to_numpy()) for each in u]
    model = HybridRegressor(
        chain,
        {"flow": 0},
        inputs="a",
        constants={"first": 1},
        latent={"upper": "first"},
        balance=True,
        max_iter=15,
        random_state=0,
    ).fit(u[:3], y[:3])
    assert model.constants_["first"] == pytest.approx(3, rel=0.02)
    assert rmse(model.simulate(u[3], {"y": 0}), y[3]) < 0.05


def test_the_reactor_beats_a_black_box():
    example = runpy.run_path(Path(__file__).parent.parent / "examples/reactor.py")
    hybrid, hybrid_error, black_box_error = example["compare"]()
    assert hybrid_error < 0.5 * black_box_error
    assert hybrid.constants_["yield"] == pytest.approx(0.5, rel=0.02)


@pytest.mark.parametrize("raised", [ZeroDivisionError("mine"), KeyboardInterrupt(), DataError("x")])
@pytest.mark.parametrize("survives", [0, 30])
def test_an_exception_from_the_equation_arrives_intact(raised, survives):
    calls = iter(range(10**9))

    def failing(v):
        if next(calls) >= survives:
            raise raised
        return v["drive"] - v["y"]

    with pytest.raises(type(raised)) as caught:
        make("hybrid", equation=failing).fit(U, Y)
    assert caught.value is raised
    assert caught.traceback[-1].name == "failing"


@pytest.mark.parametrize(
    ("model", "error", "message"),
    [
        (static(lambda v: (v["k"], v["k"])), SettingError, "must return 1 array"),
        (static(lambda v: None), SettingError, "must return 1 array"),
        (static(lambda v: {"z": v["k"]}), SettingError, "returns 'z', not 'y'"),
        (static(lambda v: np.ones(300)), SettingError, "as long as the arrays"),
        (static(lambda v: np.log(-v["k"])), DataError, "starting guesses"),
        (static(derivative=lambda v: {"q": 1}), SettingError, "by the names"),
        (static(latent={"z": 0}), SettingError, "without balance"),
        (static(horizon=5), SettingError, "static equation"),
        (HybridRegressor(rate_law, ["heat"]), SettingError, "more than one 'heat'"),
        (HybridRegressor(rate_law, ["k"], inputs=["y"]), SettingError, "inputs names 'y'"),
    ],
)
def test_mistakes_are_named(model, error, message):
    with pytest.raises(error, match=message):
        model.fit(CONDITIONS, RATES)


def test_a_later_equation_does_not_change_the_fitted_model():
    model = make("hybrid").fit(U, Y).set_params(equation=rate_law)
    assert free_run_error(model) == free_run_error(fitted("hybrid"))
