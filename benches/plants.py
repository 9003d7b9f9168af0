"""Measured and simulated plants: the default beside linear models, its validation figure, faults
of the record, and a soft sensor."""

import sys
import time
import warnings

import numpy as np
import ogive
import pandas as pd
from reference_data import folder
from simulated_plants import PLANTS
from timing import row, run_sections, table

GIVEN = 50  # Test outputs that may set the state, and are not scored.
SEEDS = 5
# For the slowest fits.
FEWER_SEEDS = {"debutanizer": 2, "steam_generator": 1, "stirred_tank": 2, "winding": 2}
ARX_ORDERS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20)


def measured_plants():
    for path in sorted(folder().glob("plants/*.csv*")):
        data = pd.read_csv(path)
        u, y = (data.filter(regex=f"^{letter}").to_numpy() for letter in "uy")
        is_test = data["is_test"].to_numpy() == 1
        yield path.name.split(".")[0], (u[~is_test], y[~is_test]), (u[is_test], y[is_test])


def free_run_error(model, u, y, sds=1):
    """With several outputs, each is in units of its sd."""
    try:
        run = model.simulate(u, y[:GIVEN])
    except ogive.errors.DivergenceError:
        return np.inf
    return np.sqrt(np.mean(((run - y)[GIVEN:] / sds) ** 2))


def arx(u, y):
    """Least squares, with its order chosen by a free run on the last quarter."""

    def fit(order, rows):
        settings = {"hidden": (), "horizon": 1, "alpha": 0, "find_faults": False}
        return ogive.NARX(order, order, **settings).fit(u[rows], y[rows])

    edge = 3 * len(y) // 4
    last = u[edge - GIVEN :], y[edge - GIVEN :], y.std(axis=0)
    order = min(ARX_ORDERS, key=lambda order: free_run_error(fit(order, slice(edge)), *last))
    return fit(order, slice(None))


def measured():
    table(
        "Free-run test RMSE over the output's sd",
        *("Plant", "ARX", "`hidden=()`", "`NARX`, median", "Worst", "Worst over the better linear"),
        "Fit, s",
    )
    ratios = []
    for name, train, test in measured_plants():
        sds = train[1].std(axis=0)
        linear = [arx(*train), ogive.NARX(hidden=(), random_state=0).fit(*train)]
        linear = [free_run_error(model, *test, sds) for model in linear]
        start = time.perf_counter()
        seeds = range(FEWER_SEEDS.get(name, SEEDS))
        models = [ogive.NARX(random_state=seed).fit(*train) for seed in seeds]
        each = (time.perf_counter() - start) / len(seeds)
        errors = [free_run_error(model, *test, sds) for model in models]
        ratios.append(np.median(errors) / min(linear))
        row(name, *linear, np.median(errors), max(errors), max(errors) / min(linear), each)
    print(f"\nThe geometric mean of the medians' ratios is {np.exp(np.mean(np.log(ratios))):.2f}.")


def error_of_runs(model, u, y, steps):
    starts = range(GIVEN, len(y) - steps, max(steps // 2, 20))
    runs = (model.forecast(steps, u[at : at + steps], after=(u[:at], y[:at])) for at in starts)
    return np.sqrt(
        np.mean([(run - y[at : at + steps]) ** 2 for at, run in zip(starts, runs, strict=True)])
    )


def simulated():
    table(
        "Simulated plants of 800 samples: test RMSE over the validation figure",
        *("Plant", "1 step", "10 steps", "The longest run", "Error over ARX's"),
    )
    for plant in PLANTS:
        u, y = plant(np.random.default_rng(1), 3_800)
        model = ogive.NARX(random_state=0).fit(u[:800], y[:800])
        stated = model.validation_by_horizon_
        figures = dict(zip(stated["steps"], stated["rmse"], strict=True))
        test = u[800:], y[800:]
        ratios = [
            error_of_runs(model, *test, steps) / figures[steps] for steps in (1, 10, max(figures))
        ]
        row(
            plant.__name__,
            *ratios,
            free_run_error(model, *test) / free_run_error(arx(u[:800], y[:800]), *test),
        )


def false_alarms():
    table(
        "Clean records, from 20 seeds of each simulated plant",
        "Samples left out, %",
        "Runs that warn, %",
    )
    left_out, warned = [], []
    for plant in PLANTS:
        for seed in range(20):
            u, y = plant(np.random.default_rng(100 + seed), 1_200)
            model = ogive.NARX(2, 2, hidden=(), horizon=1).fit(u[:600], y[:600])
            left_out.append(sum(len(each["rows"]) for each in model.left_out_) / 600)
            warned.append(model.extrapolation(u[600:], y[600:]).max() > 1)
    row(100 * np.mean(left_out), 100 * np.mean(warned))


def faults():
    def spoilt(y):
        rows = np.arange(len(y))
        return {
            "Clean": y,
            "Dropouts": np.where(np.isin(rows, [100, *range(250, 262), 400]), 0, y),
            "Spikes": y + 8 * y.std() * np.isin(rows, [70, 310, 480]),
            "Frozen": np.where((rows >= 200) & (rows < 280), y[200], y),
            "Held for 10": y[rows - rows % 10],
        }

    table(
        "Test RMSE after a fault in 600 samples, over the clean fit's",
        "Plant",
        *list(spoilt(np.ones(600)))[1:],
    )
    for plant in PLANTS:
        if plant.__name__ in ("valve", "tanks", "linear", "exchanger"):
            u, y = plant(np.random.default_rng(2), 2_000)
            y = y + 50 * y.std()
            models = (
                ogive.NARX(random_state=0).fit(u[:600], each) for each in spoilt(y[:600]).values()
            )
            clean, *errors = (free_run_error(model, u[600:], y[600:]) for model in models)
            row(plant.__name__, *(error / clean for error in errors))


def corrected_error(model, u, y, every=10, late=8):
    """The stepper has the first outputs, and then only late lab values."""
    stepper, errors = model.stepper(u[:GIVEN], y[:GIVEN]), []
    for sample in range(GIVEN, len(y)):
        errors.append(stepper.step(u[sample]) - y[sample])
        if (sample - late) % every == 0:
            stepper.correct(y[sample - late], age=late)
    return np.sqrt(np.mean(np.square(errors)))


def soft_sensor():
    table(
        "The debutanizer with a lab value every 10th sample, 8 late: test RMSE",
        "Trained on",
        "Free run",
        "With `correct`",
    )
    _, (u, y), (test_u, test_y) = next(measured_plants())
    y, test_y = y[:, 0], test_y[:, 0]
    for title, known in (
        ("Every sample", y),
        ("Every 10th", np.where(np.arange(len(y)) % 10, np.nan, y)),
    ):
        model = ogive.NARX(random_state=0).fit(u, known)
        row(title, free_run_error(model, test_u, test_y), corrected_error(model, test_u, test_y))


if __name__ == "__main__":
    warnings.simplefilter("ignore", ogive.errors.DataWarning)
    run_sections([measured, simulated, false_alarms, faults, soft_sensor], sys.argv[1:])
