"""The hard cases, for models that take series."""

import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from ogive import NARX, RecurrentRegressor
from ogive.errors import DataError, DataWarning, DivergenceError, LimitError
from plants import (
    FRESH_U,
    FRESH_Y,
    NOISE,
    U,
    Y,
    every_black_box,
    every_kind,
    fitted,
    free_run_error,
    make,
    plant,
)
from scipy.signal import lfilter
from sklearn.base import clone
from test_embedding import interrupt_soon

by_default = pytest.mark.parametrize("kind", [NARX, RecurrentRegressor])


def test_two_experiments_of_fifty_steps_with_lag_three_have_94_windows():
    model = NARX(3, 3, hidden=2).fit([U[:50], U[200:250]], [Y[:50], Y[200:250]])
    assert model.n_windows_ == model.measures_["train"]["n"] == 94


@every_black_box
def test_a_gap_is_the_same_as_two_experiments(kind):
    kept = (U.index < 150) | (U.index >= 160)
    expected = make(kind).fit([U[:150], U[160:]], [Y[:150], Y[160:]])
    timed = pd.date_range("2024-01-01", periods=len(U), freq="min")
    for u, y in (
        (U.assign(b=U["b"].where(kept)), Y),
        (U[kept], Y[kept]),
        (U.set_index(timed)[kept], Y.set_axis(timed)[kept]),
    ):
        model = make(kind).fit(u, y)
        assert model.n_windows_ == expected.n_windows_
        assert free_run_error(model) == pytest.approx(free_run_error(expected), rel=0.1)


@every_kind
def test_nothing_reaches_across_experiments_or_gaps(kind):
    model, parts = fitted(kind), (slice(0, 100), slice(300, 400))
    apart = [model.predict(U[part], Y[part]) for part in parts]
    assert_array_equal(
        model.predict([U[part] for part in parts], [Y[part] for part in parts]), apart
    )
    holed = U.assign(a=U["a"].mask((U.index >= 100) & (U.index < 300)))
    assert_array_equal(model.predict(holed, Y)[300:], apart[1])
    with pytest.raises(DataError, match="missing cell in row 100"):
        model.simulate(holed, Y[:50])
    with pytest.raises(DataError, match="skips samples before row 100"):
        model.simulate(holed.dropna(), Y[:50])


def test_many_short_experiments():
    u, y = zip(*(plant(20, seed) for seed in range(30)), strict=True)
    assert free_run_error(NARX(random_state=0).fit(u, y)) < 1.5 * NOISE


def test_an_index_that_is_shuffled_is_named():
    with pytest.warns(DataWarning, match="index is uneven"):
        make("narx").fit(U.sample(frac=1, random_state=0), Y.to_numpy())


@every_kind
def test_too_short_a_history_states_what_is_needed(kind):
    model = fitted(kind)
    with pytest.raises(DataError, match=f"needs a history of {model.warmup_}"):
        model.simulate(U, Y[: model.warmup_ - 1])
    with pytest.raises(DataError, match="y0 is missing in row"):
        model.simulate(U, Y[:20] * np.nan)


def test_a_run_that_blows_up_names_the_step():
    u = U["a"].to_numpy()
    model = NARX(1, 0, hidden=(), horizon=1, alpha=0, on_extrapolation="ignore").fit(
        u[:40], y := lfilter([1], [1, -1.1], u[:40])
    )
    step = np.argmax(np.abs(1.1 ** np.arange(400) - y.mean()) > 1e6 * y.std())
    with pytest.raises(DivergenceError, match=f"diverged at step {step},"):
        model.simulate(0 * u, [1])
    stepper = model.stepper([0], [1])
    [stepper.step(0) for _ in range(step - 1)]
    before = stepper._core.state()
    with pytest.raises(DivergenceError):
        stepper.step(0)
    assert stepper._core.state() == before


def test_training_data_that_ends_in_a_gap_cannot_start_a_forecast():
    model = make("narx").fit(U.assign(a=U["a"].where(U.index != 398)), Y)
    with pytest.raises(DataError, match="ends in a gap"):
        model.forecast(1, U[:1])


@every_black_box
@pytest.mark.parametrize(("shift", "factor", "y_factor"), [(1e9, 1, 1e6), (0, 1e-9, 1e-3)])
def test_units_do_not_matter(kind, shift, factor, y_factor):
    model = make(kind).fit(shift + factor * U, y_factor * Y)
    assert (
        free_run_error(model, shift + factor * FRESH_U, y_factor * FRESH_Y) < 1.5 * NOISE * y_factor
    )


@every_kind
def test_constant_and_duplicate_columns(kind):
    model = make(kind).fit(U.assign(year=2024, tenth=0.1, again=U["a"]), Y)
    assert free_run_error(model, FRESH_U.assign(year=0, tenth=5, again=FRESH_U["a"])) < 1.5 * NOISE


@by_default
@pytest.mark.parametrize("samples", [3, 8, 30, 100])
def test_a_constant_output_and_few_samples(kind, samples):
    model = kind(random_state=0).fit(U[:samples], np.full(samples, 7.5))
    assert_allclose(model.simulate(FRESH_U, np.full(50, 7.5)), 7.5, atol=1e-6)
    model = kind(on_extrapolation="ignore", random_state=0).fit(U[:samples], Y[:samples])
    assert np.isfinite(model.predict(U, Y)).all()


@every_kind
@pytest.mark.parametrize("place", ["u", "y"])
def test_a_typing_slip_is_left_out(kind, place):
    u, y = U.copy(), Y.copy()
    (u if place == "u" else y).iloc[123] = 1e6
    with pytest.warns(DataWarning, match="row 123"):
        model = make(kind).fit(u, y)
    assert free_run_error(model) < 1.5 * NOISE


@every_kind
def test_bad_cells_are_named(kind):
    with pytest.raises(DataError, match=r"column 'b' has 1 value that is infinite.* row 7"):
        make(kind).fit(U.assign(b=U["b"].mask(U.index == 7, np.inf)), Y)
    with pytest.raises(DataError, match="y has 1 infinite value, first in row 7"):
        make(kind).fit(U, Y.mask(Y.index == 7, np.inf))
    with pytest.raises(DataError, match="'when' holds dates"):
        make(kind).fit(U.assign(when=pd.date_range("2024", periods=400)), Y)
    with pytest.raises(DataError, match="'b' holds numbers as text"):
        make(kind).fit(U.assign(b=U["b"].astype(str)), Y)
    with pytest.raises(DataError, match="u lacks the columns 'b'"):
        fitted(kind).simulate(U[["a"]], Y[:50])


@every_kind
def test_every_kind_of_table_gives_the_same_bits(kind):
    expected = fitted(kind).simulate(U, Y[:50])
    for u, y in ((pl.from_pandas(U), pl.from_pandas(Y)), (pa.table(U), pa.array(Y))):
        assert_array_equal(make(kind).fit(u, y).simulate(u, y[:50]), expected)
    assert_array_equal(fitted(kind).simulate(U[["b", "a"]].assign(c=1), Y[:50].tolist()), expected)


@every_black_box
def test_every_kind_of_array_gives_the_same_bits(kind):
    u, y = U.to_numpy(), Y.to_numpy()
    for same in (np.asfortranarray(u), u[::-1].copy()[::-1], u.astype(">f8"), u.tolist()):
        assert_array_equal(make(kind).fit(same, y.astype(">f8")).weights_, fitted(kind).weights_)


def test_an_unseen_level_is_neutral_and_named():
    u = U.assign(b=np.where(U["b"] > 0, "open", "shut"))
    model = make("narx").fit(u, Y)
    known = [model.stepper().step({"a": 0, "b": level}) for level in ("open", "shut")]
    with pytest.warns(DataWarning, match="Did you mean 'open'"):
        assert min(known) <= model.stepper().step({"a": 0, "b": "Open "}) <= max(known)


@by_default
def test_the_same_bits_on_any_number_of_threads(kind):
    u, y = plant(6_000)
    runs = [
        kind(2, max_iter=2, effort="fast", n_jobs=n_jobs, random_state=0)
        .fit(u, y)
        .simulate(U, Y[:50])
        for n_jobs in (1, 2, 7)
    ]
    assert_array_equal(runs[0], runs[1])
    assert_array_equal(runs[0], runs[2])


@every_kind
def test_an_interrupted_refit_leaves_the_model_alone(kind):
    model = copy.deepcopy(fitted(kind)).set_params(
        solver="adam", early_stopping=False, max_iter=10**9, tol=0
    )
    interrupt_soon()
    with pytest.raises(KeyboardInterrupt):
        model.fit(U, -Y)
    assert free_run_error(model) == free_run_error(fitted(kind))


@every_kind
def test_round_trips(kind):
    for same in (pickle.loads(pickle.dumps(fitted(kind))), clone(fitted(kind)).fit(U, Y)):
        assert free_run_error(same) == free_run_error(fitted(kind))


@pytest.mark.parametrize(
    "model",
    [
        NARX(hidden=10**10),
        NARX(10**9),
        RecurrentRegressor(10**6),
        NARX(2, 2, hidden=(220, 220), solver="lm"),
    ],
    ids=repr,
)
def test_sizes_past_a_limit_are_refused(model):
    with pytest.raises(LimitError, match="limit of"):
        model.fit(U, Y)


def test_a_multiindex_holds_experiments_and_working_days_are_consecutive():
    u, y = (pd.concat([each[:20]] * 20, keys=range(20)) for each in (U, Y))
    assert make("narx").fit(u, y).n_windows_ == 20 * 18
    for index in (
        pd.DatetimeIndex(pd.bdate_range("2020", periods=401).delete(50), freq=None),
        pd.date_range("2020", periods=400, tz="Europe/Berlin"),
        pd.period_range("1980", periods=400, freq="M"),
    ):
        assert make("narx").fit(U.set_axis(index), Y.set_axis(index)).n_windows_ == 398


def test_an_index_that_contradicts_the_model_is_named():
    u, y = (each.set_axis(pd.date_range("2020", periods=400, freq="min")) for each in (U, Y))
    with pytest.raises(DataError, match="300 s apart, but the model was fitted to samples 60 s"):
        make("narx").fit(u, y).score(u[::5], y[::5])
    with pytest.raises(DataError, match="Pass t= in the equation's unit"):
        make("hybrid").fit(u, y)
    with pytest.warns(DataWarning, match="paired by position"):
        fitted("narx").simulate(U[200:], Y[190:200])
