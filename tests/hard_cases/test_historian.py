"""Records as a process historian keeps them, and indexes as people write them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from ogive import NARX, backtest
from ogive.errors import DataError, DataWarning, SettingError
from plants import FRESH_U, FRESH_Y, NOISE, U, Y, fitted, free_run_error, make, plant
from scipy.signal import lfilter

LEVEL = 20 + Y
ROWS = np.arange(len(Y))
MINUTES = pd.date_range("2024-03-01", periods=len(Y), freq="min")


def linear(**settings):
    return NARX(1, 1, hidden=(), horizon=1, max_iter=0, **settings)


def between(first, end):
    return (first <= ROWS) & (end > ROWS)


FAULTS = {
    "dropouts": (LEVEL.mask(np.isin(ROWS, [60, 150, 151]), 0), "dropout", [60, 150, 151]),
    "long dropout": (LEVEL.mask(between(200, 230), 0), "dropout", range(200, 230)),
    "last dropout": (LEVEL.mask(between(390, 400), 0), "dropout", range(390, 400)),
    "beside a hole": (LEVEL.mask(between(90, 110), 0).mask(ROWS == 110), "dropout", range(90, 110)),
    "frequent": (LEVEL.mask(ROWS * ROWS % 23 == 1, 0), "dropout", ROWS[ROWS * ROWS % 23 == 1]),
    "two levels": (LEVEL.mask(between(90, 110), -9999 * (ROWS // 100)), "dropout", range(90, 110)),
    "among lab values": (
        LEVEL.where(ROWS % 5 == 0).mask(ROWS % 200 == 100, 0),
        "dropout",
        [100, 300],
    ),
    "code": (LEVEL.mask(between(90, 98), -999), "dropout", range(90, 98)),
    "spikes": (LEVEL + 4 * np.isin(ROWS, [50, 150, 250]), "spike", [50, 150, 250]),
    "frozen": (LEVEL.mask(between(200, 260), LEVEL[200]), "frozen", range(201, 260)),
    "held": (LEVEL.where(ROWS % 7 == 0).ffill(), "held", ROWS[ROWS % 7 > 0]),
}


@pytest.mark.parametrize("case", FAULTS)
def test_a_fault_is_named_and_costs_little(case):
    y, fault, rows = FAULTS[case]
    with pytest.warns(DataWarning, match=f"leaves out {len(rows)} samples of 'y'"):
        model = make("narx", max_iter=60).fit(U, y)
    assert model.left_out_ == [{"fault": fault, "role": "output", "column": "y", "rows": [*rows]}]
    assert "Left out" in repr(model.summary())
    assert free_run_error(model, FRESH_U, 20 + FRESH_Y) < 2 * free_run_error(fitted("narx"))


def test_lab_values_at_uneven_times_are_found():
    is_fresh = np.isin(ROWS, np.cumsum([0, *np.random.default_rng(0).integers(4, 12, 80)]))
    with pytest.warns(DataWarning, match="repeat the last lab value"):
        model = linear().fit(U, LEVEL.where(is_fresh).ffill())
    assert model.left_out_[0]["rows"] == ROWS[~is_fresh].tolist()


def test_a_dropout_in_an_input_is_a_gap():
    u = (U + 30).assign(b=lambda u: u["b"].mask(between(100, 106), 0))
    with pytest.warns(DataWarning, match="6 samples of 'b' as dropouts"):
        model = make("narx").fit(u, Y)
    assert free_run_error(model, FRESH_U + 30) < 1.5 * NOISE


def test_the_search_for_faults_can_be_turned_off():
    model = linear(find_faults=False).fit(U, FAULTS["spikes"][0])
    assert model.left_out_ == []
    assert model.measures_["train"]["n"] == 399


def clean_records(rng):
    u, y = plant(600, rng.integers(1000))
    is_on = np.repeat(rng.random(20) < 0.7, 30)
    pulses = 1.0 * (rng.random(600) < 0.01)
    demand = rng.poisson(4, 600) * (rng.random(600) < 0.15)
    return {
        "plain": (u, y),
        "saturated": (u, y.clip(-0.5, 0.6)),
        "coarse": (u, (3 * y).round()),
        "no noise": (u, plant(600, 1, noise=0)[1].round(4)),
        "static steps": (u, np.tanh(u["a"].shift(2, fill_value=0)) + u["b"]),
        "switched off": (u.assign(on=is_on), (10 + y) * is_on),
        "pulses": (u.assign(dose=pulses), y + 20 * pulses),
        "dosed": (u.assign(dose=pulses), y + lfilter([0, 9], [1, -0.7], pulses)),
        "level shift": (None, rng.standard_normal(600) + 30 * (np.arange(600) > 350)),
        "intermittent": (None, demand),
        "holidays": (None, rng.standard_normal(600) + 40 * (np.arange(600) % 52 == 50)),
        "closed on Sundays": (None, (100 + rng.standard_normal(600)) * (np.arange(600) % 7 > 0)),
        "prices": (None, np.repeat(rng.integers(5, 20, 30), 20)),
    }


@pytest.mark.parametrize("seed", range(4))
def test_what_is_real_is_kept(seed):
    for name, (u, y) in clean_records(np.random.default_rng(seed)).items():
        model = NARX(1, 0, hidden=(), horizon=1, max_iter=0).fit(u, y)
        assert (name, model.left_out_) == (name, [])


def test_a_weight_of_zero_excludes_a_shutdown():
    is_down = between(150, 210)
    junk = U.mask(pd.Series(is_down), 50, axis=0), Y.mask(is_down, -30)
    model = make("narx").fit(*junk, sample_weight=~is_down)
    gap = make("narx").fit(U.mask(pd.Series(is_down), axis=0), Y)
    assert_allclose(model.simulate(FRESH_U, FRESH_Y[:9]), gap.simulate(FRESH_U, FRESH_Y[:9]))


def test_weights_are_those_of_weighted_least_squares():
    weights = np.random.default_rng(0).uniform(0.1, 5, 400)
    design, roots = np.c_[np.ones(399), Y[:-1], U[1:]], np.sqrt(weights[1:])
    expected = design @ np.linalg.lstsq(design * roots[:, None], Y[1:] * roots)[0]
    model = NARX(1, 0, hidden=(), horizon=1, alpha=0).fit(U, Y, sample_weight=weights)
    assert_allclose(model.predict(U, Y)[1:], expected, atol=1e-5)
    with pytest.raises(DataError, match="negative"):
        model.fit(U, Y, sample_weight=-weights)
    with pytest.raises(SettingError, match="effort"):
        model.set_params(effort="fast").fit(U, Y)


def indexed(index, order=ROWS):
    return U.set_axis(index).iloc[order], Y.set_axis(index).iloc[order]


@pytest.mark.parametrize(
    "index",
    [MINUTES, pd.Index(np.arange(1600, 2000)), pd.RangeIndex(400, name="sample")],
    ids=["dates", "years", "named"],
)
def test_newest_first_is_read_in_time_order_and_answered_in_the_callers(index):
    u, y = indexed(index, ROWS[::-1])
    model, expected = linear().fit(u, y), linear().fit(U, Y)
    assert_array_equal(model.weights_, expected.weights_)
    assert_array_equal(model.predict(u, y), expected.predict(U, Y)[::-1])
    assert_array_equal(model.simulate(u, y.iloc[-5:]), expected.simulate(U, Y[:5])[::-1])
    with pytest.raises(DataError, match="y0 needs an index too"):
        model.simulate(u, y.to_numpy()[-5:])


def test_row_labels_that_count_down_are_not_taken_for_time():
    with pytest.warns(DataWarning, match="counts down"):
        model = linear().fit(*indexed(pd.RangeIndex(399, -1, -1)))
    assert_array_equal(model.weights_, linear().fit(U, Y).weights_)


@pytest.mark.parametrize("levels", [[0, 1], [1, 0]])
@pytest.mark.parametrize("order", ["by time", "shuffled"])
def test_sites_and_times_in_any_order(levels, order):
    index = pd.MultiIndex.from_product([["north", "south"], MINUTES[:200]]).reorder_levels(levels)
    rows = ROWS.reshape(2, -1).T.ravel()
    rows = rows if order == "by time" else np.r_[0, 1 + np.random.default_rng(0).permutation(399)]
    expected = linear().fit([U[:200], U[200:]], [Y[:200], Y[200:]])
    model = linear().fit(*indexed(index, rows))
    assert_array_equal(model.weights_, expected.weights_)
    apart = np.concatenate(expected.predict([U[:200], U[200:]], [Y[:200], Y[200:]]))
    assert_allclose(model.predict(*indexed(index, rows)), apart[rows])


def test_date_objects_with_a_hole():
    days = pd.date_range("2024", periods=450).delete(range(200, 250)).date
    assert linear().fit(*indexed(days)).n_windows_ == 398


@pytest.mark.parametrize("is_faster", [True, False])
def test_a_change_of_sampling_rate(is_faster):
    kept = np.r_[0:300:2, 300:400] if is_faster else np.r_[0:300, 300:400:4]
    usual = np.r_[0:400:2] if is_faster else np.r_[0:301]
    with pytest.warns(DataWarning, match="sampling rate changes"):
        model = linear().fit(*indexed(MINUTES, kept))
    assert_array_equal(model.weights_, linear().fit(*indexed(MINUTES, usual)).weights_)


def test_the_whole_of_y_is_no_y0():
    with pytest.raises(DataError, match="y0 is as long as u"):
        fitted("narx").simulate(U, Y)


def test_two_dated_rows_and_dates_on_y_alone():
    u, y = indexed(MINUTES)
    model = linear().fit(u, y)
    assert_array_equal(model.simulate(u[:2], y[:1]), model.simulate(u[:9], y[:1])[:2])
    assert_array_equal(
        linear().fit(U[::-1].reset_index(drop=True), y[::-1]).weights_, model.weights_
    )
    backwards = backtest(linear(), y[::-1], 3, u=U.to_numpy()[::-1])
    assert backwards.mase == backtest(linear(), y, 3, u=u).mase
