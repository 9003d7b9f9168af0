"""Values far from the rest of their column: real tails, typing slips, and codes for "missing"."""

import warnings

import numpy as np
import pandas as pd
import plants
import pytest
from numpy.testing import assert_allclose
from ogive import NeuralRegressor, baselines
from ogive.errors import DataWarning
from samples import rmse
from subjects import FRESH_X, FRESH_Y, X, Y, every_estimator, every_regressor


def two_populations(rng, rows):
    is_large = rng.random(rows) < 0.015
    return np.where(is_large, rng.uniform(100, 1000, rows), rng.uniform(1, 10, rows))


TAILS = {
    "two populations": two_populations,
    "below": lambda rng, rows: -two_populations(rng, rows),
    "log-normal": lambda rng, rows: rng.lognormal(0, 2, rows),
}


def line_through(tail, rng, rows):
    inputs = np.c_[TAILS[tail](rng, rows), rng.standard_normal((rows, 2))]
    return inputs, 2 * inputs[:, 0] + inputs[:, 1] + rng.standard_normal(rows)


@pytest.mark.parametrize("tail", TAILS)
@pytest.mark.parametrize(("rows", "seed"), [(60, 3), (300, 0), (2000, 1)])
def test_the_default_follows_a_line_through_a_long_tail(tail, rows, seed):
    rng = np.random.default_rng(seed)
    (inputs, y), (fresh, truth) = line_through(tail, rng, rows), line_through(tail, rng, 20_000)
    inside = (fresh[:, 0] >= inputs[:, 0].min()) & (fresh[:, 0] <= inputs[:, 0].max())
    default, least_squares = (
        rmse(model.fit(inputs, y).predict(fresh[inside]), truth[inside])
        for model in (NeuralRegressor(random_state=seed), NeuralRegressor((), alpha=0))
    )
    assert default < 1.5 * least_squares


@every_regressor
def test_large_rows_are_told_apart(subject):
    inputs, y = line_through("two populations", np.random.default_rng(0), 2000)
    predictions = subject.fit(inputs, y).predict([[size, 0, 0] for size in (200, 500, 800)])
    assert_allclose(predictions, [400, 1000, 1600], rtol=0.15)


def test_a_response_that_levels_off_is_not_carried_up_the_tail():
    def saturating(rng, rows):
        inputs = np.c_[rng.lognormal(0, 2, rows), rng.standard_normal(rows)]
        return inputs, 3 * np.tanh(inputs[:, 0]) + inputs[:, 1] + 0.1 * rng.standard_normal(rows)

    rng = np.random.default_rng(0)
    model = NeuralRegressor(random_state=0).fit(*saturating(rng, 1000))
    assert model.score(*saturating(rng, 5000)) > 0.98
    assert model.predict([[300, 0]]) == pytest.approx(3, abs=0.3)


def test_a_slip_beyond_a_real_tail_does_not_bend_the_line():
    rng = np.random.default_rng(0)
    inputs, y = line_through("two populations", rng, 2000)
    inputs[17, 0] = 1e7
    predictions = NeuralRegressor(random_state=0).fit(inputs, y).predict([[5, 0, 0], [800, 0, 0]])
    assert_allclose(predictions, [10, 1600], rtol=0.03)


def marked(values, code):
    is_marked = (np.random.default_rng(1).random(values.shape) < 0.15) & [1, 1, 0, 1, 0]
    return np.where(is_marked, code, values)


@every_estimator
def test_a_code_in_x_is_as_good_as_a_missing_cell(subject):
    code = np.array([-999, 9999.9, 0, 99, 0])
    coded, missing = (subject.fit(marked(X, each)) for each in (code, np.nan))
    assert [each["codes"] for each in coded.encoding_.values()] == [[-999], [9999.9], [], [99], []]
    assert subject.score(coded) > subject.score(missing) - 0.02
    scores = (
        subject.score(model, marked(FRESH_X, each))
        for model, each in ((coded, code), (missing, np.nan))
    )
    assert next(scores) > next(scores) - 0.02


@pytest.mark.parametrize("model", [NeuralRegressor(()), baselines.LinearRegression()], ids=repr)
def test_a_code_has_its_own_effect_beside_that_of_a_missing_cell(model):
    cells = np.r_[np.linspace(0, 1, 80), [-999] * 10, [np.nan] * 10]
    y = np.r_[2 * cells[:80], [7] * 10, [-3] * 10]
    model.fit(pd.DataFrame({"dose": cells}), y)
    probes = pd.DataFrame({"dose": [0.25, -999, np.nan]})
    assert_allclose(model.predict(probes), [0.5, 7, -3], atol=1e-3)
    assert model.predict(probes.astype("float32"))[1] == pytest.approx(7, abs=1e-3)


@pytest.mark.parametrize(
    ("rows", "codes"),
    [
        (600, [-999] * 89 + [-9999]),
        (600, [-999] * 45 + [-998] * 45),
        (600, [-999] * 89 + [9999]),
        (600, [-999]),
        (50_000, [-999] * 12),
        (50_000, [-500] * 12),
    ],
    ids=["a stray", "two codes", "both ends", "one row", "a long table", "no sentinel"],
)
def test_codes_that_are_several_or_scarce_are_found(rows, codes):
    rng = np.random.default_rng(0)
    x = rng.standard_normal(rows)
    y = 3 * x + 0.1 * rng.standard_normal(rows)
    x[rng.choice(rows, len(codes), replace=False)] = codes
    assert NeuralRegressor(()).fit(x[:, None], y).coef_[0] == pytest.approx(3, abs=0.05)


@every_regressor
@pytest.mark.parametrize("slope", [0.1, 0])
def test_a_stopped_pump_that_reads_nearly_zero_is_still_stopped(subject, slope):
    rng = np.random.default_rng(0)
    speed = np.where(rng.random(400) < 0.15, 0, rng.normal(1480, 15, 400))
    flow = (speed > 0) * (148 + slope * (speed - 1480)) + 0.3 * rng.standard_normal(400)
    model = subject.fit(speed[:, None], flow)
    assert_allclose(model.predict([[0], [0.01], [5], [1480]]), [0, 0, 0, 148], atol=3)
    assert list(model.encoding_["x0"]["codes"]) == ([] if slope else [0])


@every_regressor
def test_a_code_in_y_is_named(subject):
    with pytest.warns(DataWarning, match="y is -999 in 100 rows, first in row 3"):
        subject.fit(X, np.where(np.arange(len(Y)) % 10 == 3, -999, Y))


@every_regressor
def test_a_wild_y_is_named(subject):
    with pytest.warns(DataWarning, match="y is 1000000 in row 7"):
        subject.fit(X, np.where(np.arange(len(Y)) == 7, 1e6, Y))


def test_a_code_in_a_series_is_named():
    y = np.where(np.arange(len(plants.Y)) // 80 == 1, -999, plants.Y)
    with warnings.catch_warnings(record=True, action="always") as said:
        plants.make("narma", max_iter=2, find_faults=False).fit(plants.U, y)
        plants.make("narma", max_iter=2).fit(plants.U, y)
    for words in ("y is -999 in 80 rows", "leaves out 80 samples of 'y' as dropouts"):
        assert sum(words in str(each.message) for each in said) == 1


CLEAN = {
    "log-normal": lambda rng, rows: rng.lognormal(0, 1.5, rows),
    "Pareto": lambda rng, rows: rng.pareto(1.5, rows),
    "zero-heavy": lambda rng, rows: rng.lognormal(5, 1, rows) * (rng.random(rows) < 0.2),
    "top-coded": lambda rng, rows: rng.lognormal(5, 1, rows).clip(max=999),
    "counts": lambda rng, rows: rng.negative_binomial(0.3, 0.05, rows),
    "Student": lambda rng, rows: rng.standard_t(3, rows),
}


def test_clean_tables_are_rarely_doubted():
    rng, fits = np.random.default_rng(0), 0
    with warnings.catch_warnings(record=True, action="always") as said:
        for draw in CLEAN.values():
            for rows in [30, 100, 1000] * 30:
                NeuralRegressor(()).fit(np.c_[draw(rng, rows), FRESH_Y[:rows]], draw(rng, rows))
                fits += 1
    assert len(said) < 0.02 * fits
