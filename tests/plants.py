"""Simulated plants, and one small model of each dynamic kind."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from ogive import NARX, HybridRegressor, RecurrentRegressor
from samples import rmse
from scipy.signal import lfilter

NOISE = 0.02


def plant(samples=400, seed=0, noise=NOISE):
    """dy/dt = (tanh 2a − y)/4 + b/10, with each input held for a sample, and noisy measurements."""
    rng = np.random.default_rng(seed)
    a, b = np.repeat(rng.uniform(-1, 1, (2, samples)), 5, axis=1)[:, :samples]
    kept = np.exp(-0.25)
    y = lfilter([0, 1 - kept], [1, -kept], np.tanh(2 * a) + 0.4 * b)
    return pd.DataFrame({"a": a, "b": b}), pd.Series(
        y + noise * rng.standard_normal(samples), name="y"
    )


U, Y = plant()
FRESH_U, FRESH_Y = plant(600, seed=1)


def relaxation(v):
    return v["drive"] - v["rate"] * v["y"]


KINDS = {
    "narx": lambda **more: NARX(2, 1, hidden=4, **more),
    "narma": lambda **more: NARX(1, 1, 1, hidden=4, **more),
    "recurrent": lambda **more: RecurrentRegressor(1, 4, **more),
    "continuous": lambda **more: RecurrentRegressor(1, 4, continuous=True, **more),
    "hybrid": lambda **more: HybridRegressor(
        relaxation,
        {"drive": 0},
        inputs=["a", "b"],
        constants={"rate": 0.5},
        balance=True,
        hidden=4,
        horizon=10,
        **more,
    ),
}
every_kind = pytest.mark.parametrize("kind", KINDS)
every_black_box = pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "hybrid"])


def make(kind, **settings):
    return KINDS[kind](random_state=0, max_iter=25).set_params(**settings)


@cache
def fitted(kind):
    return make(kind).fit(U, Y)


@cache
def default(kind):
    return kind(random_state=0).fit(U, Y)


def free_run_error(model, u=FRESH_U, y=FRESH_Y):
    return rmse(model.simulate(u, y[:50])[50:], np.asarray(y)[50:])
