"""Rows that tell of each other: in time order, in groups, and as near copies."""

from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from ogive import NeuralClassifier, NeuralRegressor, RBFRegressor, compare
from ogive.errors import DataError
from samples import base_data, named
from scipy.signal import lfilter
from sklearn.model_selection import KFold, TimeSeriesSplit
from subjects import X, Y

MODELS = {
    "committee": lambda: NeuralRegressor(effort="fast", random_state=0),
    "network": lambda: NeuralRegressor(6, random_state=0),
    "linear": lambda: NeuralRegressor((), random_state=0),
    "radial": lambda: RBFRegressor(30, random_state=0),
}
every_model = pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)


def slow(seed, rows, columns, correlation=0.98):
    shocks = np.random.default_rng(seed).standard_normal((rows + 500, columns))
    return lfilter([(1 - correlation**2) ** 0.5], [1, -correlation], shocks, axis=0)[500:]


def said(model):
    return " ".join(repr(model.summary()).split())


def linear(*arguments, **options):
    return NeuralRegressor((), random_state=0).fit(*arguments, **options)


def against_new_rows(model, inputs, y):
    low, high = model.predict_interval(inputs).T
    reported = model.measures_["validation"]
    ratio = reported["rmse"] / model.evaluate(inputs, y)["rmse"]
    return reported["r2"], ratio, np.mean((low <= y) & (y <= high))


@every_model
def test_slow_signals_explain_nothing_of_an_unrelated_one(make):
    figures = []
    for seed in range(3):
        *inputs, y = slow(seed, 1200, 5).T
        inputs = np.transpose(inputs)
        model = make().fit(inputs[:600], y[:600])
        assert "taken to be in time order" in said(model)
        figures.append(against_new_rows(model, inputs[600:], y[600:]))
    r2, ratio, coverage = np.median(figures, axis=0)
    assert r2 < 0.1
    assert ratio > 0.75
    assert coverage > 0.85


@pytest.mark.parametrize("kind", ["coarse sensors", "a panel", "a response that only rises"])
def test_other_logs_are_found_too(kind):
    signals = slow(0, 600, 20)
    table, y = named(signals[:, :4]), signals[:, 4]
    if kind == "coarse sensors":
        table = (2 * table).round()
    elif kind == "a panel":
        turns = signals[:150].reshape(600, 5)
        table, y = named(turns[:, :4]).assign(unit=list("ABCD") * 150), turns[:, 4]
    else:
        y = np.exp(Y[:600]).cumsum()
    assert "taken to be in time order" in said(linear(table, y))


def test_a_class_that_is_stacked_on_the_others_is_not_a_sign_of_time():
    labels = np.where(np.arange(300) < 40, 2, Y[:300] > 0)
    inputs = X[:300] + np.outer(labels == 2, [0, 0, 0, 0, 5])
    assert "time order" not in said(NeuralClassifier((), random_state=0).fit(inputs, labels))


def test_so_for_classes():
    model, tables = NeuralClassifier(effort="fast"), (slow(seed, 500, 5) for seed in range(6))
    fits = (model.set_params(random_state=0).fit(each[:, 1:], each[:, 0] > 0) for each in tables)
    # Rows held out at random give about 0.95.
    assert np.mean([fit.measures_["validation"]["auc"] for fit in fits]) < 0.65


@pytest.mark.parametrize("way", ["a column", "a series", "an array", "polars", "periods"])
def test_time_puts_shuffled_rows_in_order(way):
    signals, hours = slow(0, 400, 4), pd.date_range("2024", periods=400, freq="h", tz="CET")
    table = named(signals[:, :3]).assign(y=signals[:, 3])
    expected = linear(table.set_index(hours), "y").held_out_predictions_
    order = np.random.default_rng(0).permutation(400)
    mixed, dates = table.iloc[order].reset_index(drop=True), pd.Series(hours[order])
    inputs, time = {
        "a column": (mixed.assign(when=dates), "when"),
        "a series": (mixed, dates),
        "an array": (mixed, order),
        "polars": (pl.from_pandas(mixed.assign(when=dates)), "when"),
        "periods": (mixed, dates.dt.tz_localize(None).dt.to_period("h")),
    }[way]
    model = linear(inputs, "y", time=time)
    assert_allclose(model.held_out_predictions_, expected[order], atol=1e-9)
    assert "The rows are in time order" in said(model)


@pytest.mark.parametrize(
    ("time", "complaint"),
    [
        (np.r_[np.nan, 1:50], "missing value, first in row 0"),
        ([f"day {row}" for row in range(50)], "holds text"),
        (np.zeros(50), "the same in every row"),
        ("when", "names no column"),
    ],
)
def test_a_bad_clock_is_refused(time, complaint):
    with pytest.raises(DataError, match=complaint):
        linear(named(X[:50]), Y[:50], time=time)


def test_a_clock_among_the_inputs_is_scored_on_later_rows_alone():
    table = named(slow(1, 500, 2)).assign(t=np.arange(500.0), y=slow(2, 500, 1))
    model = MODELS["committee"]().fit(table, "y", time="t")
    assert_array_equal(np.isnan(model.held_out_predictions_), np.arange(500) < 200)
    assert "t" in model.encoding_


@pytest.mark.parametrize("model", ["committee", "network"])
@pytest.mark.parametrize("options", [{"validation": TimeSeriesSplit(4)}, {"time": np.arange(600)}])
def test_the_finished_model_has_learnt_from_the_latest_rows(model, options):
    # A new grade comes in only near the end.
    table = named(X[:600]).assign(grade=np.where(np.arange(600) < 550, "old", "new"))
    fitted = MODELS[model]().fit(table, X[:600, 3] + 5 * (table.grade == "new"), **options)
    shift = fitted.predict(table.assign(grade="new")) - fitted.predict(table.assign(grade="old"))
    # A model that had not seen it would give none.
    assert shift.mean() > 2


@pytest.mark.parametrize("hidden", ["auto", 3])
def test_a_fault_of_one_episode_is_learnt_and_is_said_to_be_unscored(hidden):
    is_fault = (np.arange(500) >= 370) & (np.arange(500) < 400)
    model = NeuralClassifier(hidden, random_state=0)
    model.fit(X[:500, :3] + 5 * is_fault[:, None], is_fault, time=np.arange(500))
    assert model.predict(X[500:, :3] + 5).mean() > 0.95
    assert "No validation row is of the class True" in said(model)


@every_model
def test_a_fraction_in_time_is_the_latest_rows(make):
    model = make().fit(X[:200], Y[:200], time=np.arange(200), validation=0.25)
    assert_array_equal(np.isnan(model.held_out_predictions_), np.arange(200) < 150)


@pytest.mark.parametrize(
    "options",
    [{"time": np.arange(100) > 94}, {"time": np.arange(100), "groups": np.arange(100) % 4}],
)
def test_rows_that_cannot_be_cut_in_time_are_still_held_out(options):
    model = MODELS["network"]().fit(X[:100], Y[:100], **options)
    assert "validation" in model.measures_
    assert "validation_loss" in model.history_


def test_a_shuffled_splitter_says_that_rows_are_independent():
    signals = slow(0, 400, 4)
    model = linear(signals[:, 1:], signals[:, 0], validation=KFold(shuffle=True, random_state=0))
    assert "time order" not in said(model)


def test_compare_holds_out_blocks_too():
    signals = slow(3, 600, 6)
    errors = compare(
        signals[:, 1:], signals[:, 0], include=["mean", "RBF network"], random_state=0
    ).errors
    assert np.mean(errors["RBF network"]) > 0.9 * np.mean(errors["mean"])


def test_sorted_tables_and_designs_are_not_taken_for_dependent():
    design = np.array(list(product(np.linspace(-1, 1, 4), repeat=4)) * 2)
    curve = np.linspace(0, 20, 300)
    tables = [
        (X[np.argsort(Y)], np.sort(Y)),
        (X[np.argsort(X[:, 3])], Y[np.argsort(X[:, 3])]),
        (design, design @ [1, 2, 3, 4] + 0.1 * Y[: len(design)]),
        (np.c_[curve, curve**2], np.sin(curve)),
        (X.round(), Y),
        (X[:, 3:4].round(2), Y),
        (np.exp(2 * X), Y),
    ]
    for inputs, y in tables:
        words = said(linear(inputs, y))
        assert "time order" not in words
        assert "near copies" not in words


def subjects(seed, kind):
    """Sixty subjects of eight rows each, their numbers, and new subjects."""
    rng, (inputs, y) = np.random.default_rng(seed), base_data(2060, seed, noise=1)
    rows = rng.permutation(np.arange(480) // 8)
    copies = inputs[rows] + 0.03 * (kind == "jittered") * rng.standard_normal((480, 5))
    numbers = np.arange(480) * (kind == "beside a row number")
    if kind == "beside a replicate's number":
        numbers = pd.Series(rows).groupby(rows).cumcount().to_numpy()
    training = np.c_[copies, numbers], y[rows] + 0.1 * rng.standard_normal(480)
    return training, rows, (np.c_[inputs[60:], np.full(2000, numbers.mean())], y[60:])


@every_model
@pytest.mark.parametrize(
    "kind", ["measured again", "jittered", "beside a row number", "beside a replicate's number"]
)
def test_near_copies_are_split_as_if_their_groups_were_given(make, kind):
    training, groups, _ = subjects(0, kind)
    found, told = make().fit(*training), make().fit(*training, groups=groups)
    assert "60 sets of copies or near copies" in said(found)
    assert_array_equal(found.held_out_predictions_, told.held_out_predictions_)


def test_their_measures_hold_for_new_subjects():
    tables = (subjects(seed, "jittered") for seed in range(5))
    fits = ((MODELS["committee"]().fit(*training), fresh) for training, _, fresh in tables)
    _, ratio, coverage = np.median(
        [against_new_rows(model, *fresh) for model, fresh in fits], axis=0
    )
    assert ratio > 0.85
    assert coverage > 0.88


def test_one_common_state_is_not_a_set_of_copies():
    inputs = np.where(X[:300, 4:] > 0.7, 0, X[:300, :4] + 5)
    model = MODELS["committee"]().fit(inputs, 3 * (inputs[:, 0] > 0) + 0.1 * Y[:300])
    assert model.measures_["validation"]["r2"] > 0.95


def test_noise_in_batches_is_not_taken_for_signal():
    figures = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        batches = np.r_[np.arange(240) // 20, 12 + np.arange(1000)]
        rows = rng.standard_normal((1012, 6))[batches] + 0.5 * rng.standard_normal((1240, 6))
        model = MODELS["committee"]().fit(rows[:240, 1:], rows[:240, 0], groups=batches[:240])
        figures.append(against_new_rows(model, rows[240:, 1:], rows[240:, 0]))
    r2, _, coverage = np.mean(figures, axis=0)
    assert r2 < 0.1
    assert coverage > 0.88
