"""Outputs that are seldom measured, and the stepper beside a running plant."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from ogive import NARX
from ogive.errors import DataWarning, ExtrapolationWarning, LimitError
from plants import (
    FRESH_U,
    FRESH_Y,
    NOISE,
    every_black_box,
    every_kind,
    fitted,
    free_run_error,
    make,
    plant,
)
from samples import rmse

ROWS = FRESH_U.to_dict("records")


def sampled(y, every):
    return y.where(y.index % every == 0)


@pytest.mark.parametrize(("every", "samples"), [(10, 1200), (50, 4000)])
def test_the_default_learns_from_a_lab_value_now_and_then(every, samples):
    u, y = plant(samples)
    model = NARX(effort="fast", random_state=0).fit(u, sampled(y, every))
    assert free_run_error(model) < 3 * NOISE
    assert model.measures_["train"]["n"] < samples / every
    lab = sampled(FRESH_Y, every)
    mean, lower, upper = model.forecast(200, FRESH_U[60:260], 0.9, after=(FRESH_U[:60], lab[:60]))
    assert_array_equal(mean, model.simulate(FRESH_U[:260], lab[:60])[60:])
    assert np.mean((lower < FRESH_Y[60:260]) & (FRESH_Y[60:260] < upper)) > 0.8
    assert np.mean(upper - lower) < 15 * NOISE
    assert rmse(model.predict(FRESH_U, lab)[101:], FRESH_Y[101:]) < 3 * NOISE


@every_black_box
def test_each_kind_takes_missing_outputs(kind):
    u, y = plant(1200)
    assert free_run_error(make(kind).fit(u, sampled(y, 6))) < 2 * NOISE


@every_black_box
def test_a_prediction_through_missing_outputs_never_reads_the_future(kind):
    lab = sampled(FRESH_Y, 10)
    before, after = (fitted(kind).predict(FRESH_U, y) for y in (lab, lab.mask(lab.index == 100, 1)))
    assert_array_equal(before[:101], after[:101])
    assert before[101] != after[101]


def test_outputs_that_are_never_measured_together():
    u, y = plant(900)
    both = y.to_frame("p").assign(q=5 - 2 * y)
    lab = both.assign(p=sampled(y, 6), q=both["q"].where(y.index % 6 == 3))
    model = make("narx").fit(u, lab)
    assert np.all(model.evaluate(u, both)["r2"] > 0.98)
    late = lab.assign(q=lab["q"].where(y.index > 150))
    before, after = (model.predict(u, late.assign(q=late["q"] + more / 10)) for more in (0, 1))
    assert_array_equal(before[:153], after[:153])


def test_dense_validation_samples_leave_sparse_training_as_it_is():
    u, y = plant(600)
    model = make("narx").fit(u, sampled(y, 6), validation=(FRESH_U, FRESH_Y))
    assert model.measures_["validation"]["rmse"] < 2 * NOISE


def test_an_absurd_measurement_of_a_trending_output_is_ignored():
    model = make("narx", max_iter=2).fit(FRESH_U, FRESH_Y + FRESH_Y.index / 50)
    stepper, twin = model.stepper(), model.stepper()
    assert stepper.step(ROWS[0], y=-9999.0) == twin.step(ROWS[0], y=pd.NA)
    assert stepper.step(ROWS[1]) == twin.step(ROWS[1])


def corrected(results, age=8):
    """The bias after each result, which is given as an error of the model's own prediction."""
    stepper, plain, biases = fitted("narx").stepper(), fitted("narx").stepper(), []
    own = [(stepper.step(row), plain.step(row))[1] for row in ROWS[:10]]
    for number, error in enumerate(results, 1):
        stepper.correct(own[-1 - age] + error, age=age)
        for row in ROWS[10 * number : 10 * number + 10]:
            own.append(plain.step(row))
            bias = stepper.step(row) - own[-1]
        biases.append(bias)
    return np.array(biases)


@pytest.mark.parametrize("age", [0, 8])
@pytest.mark.parametrize("shift", [0.03, -0.5, 10])
def test_a_lasting_shift_is_followed_within_three_results(shift, age):
    assert_allclose(corrected([0, 0, shift, shift, shift], age)[[1, 4]], [0, shift], 0.1, 1e-9)


def test_a_lone_wild_result_is_rejected():
    assert_allclose(corrected([0, 1e6, 0, -3, 0, np.nan, np.inf, -9999, -9999]), 0, atol=1e-9)
    stepper = fitted("narx").stepper()
    assert not stepper.correct(0.0)
    prediction = stepper.step(ROWS[0])
    assert (stepper.correct(prediction + 9), stepper.correct(prediction)) == (False, True)
    with pytest.raises(LimitError, match="limit of 1000"):
        stepper.correct(0.0, age=1001)


@every_kind
@pytest.mark.parametrize("bad", [None, np.nan, np.inf, -9999, 1e300])
def test_a_stepper_holds_a_bad_input(kind, bad):
    stepper, twin = fitted(kind).stepper(), fitted(kind).stepper()
    assert stepper.step(ROWS[0]) == twin.step(ROWS[0])
    with pytest.warns(DataWarning, match="missing or absurd in 'b'"):
        found = [stepper.step(row | {"b": bad}) for row in ROWS[5:8]]
    assert stepper.held == ["b"]
    assert found == [twin.step(row | {"b": ROWS[0]["b"]}) for row in ROWS[5:8]]
    assert stepper.step(ROWS[8], y=bad) == twin.step(ROWS[8])
    assert stepper.step(ROWS[9]) == twin.step(ROWS[9])


def test_a_stepper_warns_once_as_it_leaves_the_training_region():
    stepper = fitted("narx").stepper()
    with pytest.warns(ExtrapolationWarning, match="the input 'a'") as caught:
        [stepper.step({"a": 4, "b": 0}) for _ in range(5)]
    assert len(caught) == 1
    assert stepper.extrapolation > 2


@every_kind
def test_a_pickled_stepper_goes_on_as_it_would_have(kind):
    stepper = fitted(kind).stepper()
    predictions = [stepper.step(row) for row in ROWS[:20]]
    stepper.correct(predictions[-1] + 0.02)
    twin = pickle.loads(pickle.dumps(stepper))
    for each in (stepper, twin):
        assert each.correct(predictions[-6] + 0.03, age=5)
    assert twin.step(ROWS[20]) == stepper.step(ROWS[20])
    twin.reset()
    assert twin.step(ROWS[0]) == predictions[0]
