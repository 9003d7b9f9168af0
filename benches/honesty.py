"""What a model says of itself, beside what new rows give.

python benches/honesty.py [small] [dependent] [alarms] [coverage]

OGIVE_SEEDS scales the number of seeds, and OGIVE_MODEL names a model other than the default.
"""

import os
import sys
import warnings
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from ogive import NeuralClassifier, NeuralRegressor, RBFClassifier, RBFRegressor
from reference_data import read
from scipy.signal import lfilter
from sklearn.datasets import load_breast_cancer, load_diabetes
from timing import row, run_sections, table

FRESH_ROWS = 2_000
MODEL = os.environ.get("OGIVE_MODEL", "default")
SETTINGS = {
    "default": {},
    "network": {"hidden": 8},
    "linear": {"hidden": ()},
    "cv": {"hidden": 8, "early_stopping": "cv"},
    "radial": {},
}[MODEL]


def make(seed, *, classes=False):
    kinds = (
        (RBFRegressor, RBFClassifier) if MODEL == "radial" else (NeuralRegressor, NeuralClassifier)
    )
    return kinds[classes](random_state=seed, n_jobs=1, **SETTINGS)


def over_seeds(trial, seeds):
    """Seeds × figures."""

    def quietly(seed):
        with warnings.catch_warnings(action="ignore"):
            return trial(np.random.default_rng(seed), seed)

    seeds = max(2, round(seeds * float(os.environ.get("OGIVE_SEEDS", 1))))
    return np.array(Parallel(-1)(delayed(quietly)(seed) for seed in range(seeds)))


def signal(X):
    return np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] / 2 + X[:, 3]


def covered(model, X, y, level, **options):
    low, high = model.predict_interval(X, level, **options).T
    return np.mean((low <= y) & (y <= high))


def simulated(rng, rows, *, strength, classes):
    X = rng.standard_normal((rows + FRESH_ROWS, 8))
    y = strength * signal(X) + 0.7 * rng.standard_normal(len(X))
    return X, y > 0 if classes else y


def real(rng, rows, *, load):
    X, y = map(np.asarray, load())
    order = rng.permutation(len(y))
    return X[order], y[order]


SMALL_TABLES = {
    "Noise": (False, partial(simulated, strength=0, classes=False)),
    "Signal": (False, partial(simulated, strength=1, classes=False)),
    "Diabetes": (False, partial(real, load=partial(load_diabetes, return_X_y=True))),
    "Coin flips": (True, partial(simulated, strength=0, classes=True)),
    "Two classes": (True, partial(simulated, strength=1, classes=True)),
    "Breast cancer": (True, partial(real, load=partial(load_breast_cancer, return_X_y=True))),
}
SEEDS_BY_ROWS = {20: 100, 50: 50, 150: 24, 500: 12}
MOST_REAL_ROWS = 150


def small_trial(draw, classes, rows, rng, seed):
    X, y = draw(rng, rows)
    model, key = make(seed, classes=classes).fit(X[:rows], y[:rows]), "auc" if classes else "r2"
    cover = np.nan if classes else covered(model, X[rows:], y[rows:], 0.9)
    return model.measures_["validation"][key], model.evaluate(X[rows:], y[rows:])[key], cover


def small():
    table(
        "Independent rows: R², or AUC for classes",
        *("Data", "Rows", "Seeds", "On new rows", "Reported minus that", "90% intervals cover"),
    )
    for (name, (classes, draw)), (rows, seeds) in product(
        SMALL_TABLES.items(), SEEDS_BY_ROWS.items()
    ):
        if draw.func is real and rows > MOST_REAL_ROWS:
            continue
        reported, fresh, cover = over_seeds(partial(small_trial, draw, classes, rows), seeds).T
        excess = reported - fresh
        difference = f"{excess.mean():+.3f} ± {excess.std(ddof=1) / len(excess) ** 0.5:.3f}"
        coverage = "" if classes else f"{cover.mean():.1%}"
        row(name, rows, len(excess), f"{fresh.mean():.3f}", difference, coverage)


def slow(rng, rows, columns, correlation):
    shocks = rng.standard_normal((rows + 1_000, columns)) * (1 - correlation**2) ** 0.5
    return lfilter([1], [1, -correlation], shocks, axis=0)[1_000:]


def in_time(rng, *, correlation, strength, has_clock=False):
    X = slow(rng, 2_000, 5, correlation)
    y = strength * signal(X) + 0.7 * slow(rng, len(X), 1, correlation)[:, 0]
    X = np.c_[X, np.arange(len(X))] if has_clock else X
    return (X[:1_000], y[:1_000]), (X[1_000:], y[1_000:])


def subjects(rng, *, jitter, strength):
    X = rng.standard_normal((100 + FRESH_ROWS, 5))
    y = strength * signal(X) + rng.standard_normal(len(X))
    rows = rng.permutation(np.arange(1_000) // 10)
    copies = X[rows] + jitter * rng.standard_normal((len(rows), 5))
    return (copies, y[rows] + 0.1 * rng.standard_normal(len(rows))), (X[100:], y[100:])


def debutanizer(rng):
    log = read("plants/debutanizer")[0].to_numpy()
    X, y, end = log[:, :-1], log[:, -1], rng.integers(900, 1_500)
    return (X[:end], y[:end]), (X[end : end + 600], y[end : end + 600])


DEPENDENT_TABLES = {
    "Autocorrelation 0.9, y unrelated": partial(in_time, correlation=0.9, strength=0),
    "Autocorrelation 0.995, y unrelated": partial(in_time, correlation=0.995, strength=0),
    "Autocorrelation 0.97, with signal": partial(in_time, correlation=0.97, strength=1),
    "Autocorrelation 0.995, with signal": partial(in_time, correlation=0.995, strength=1),
    "The same, with a column of the time": partial(
        in_time, correlation=0.995, strength=1, has_clock=True
    ),
    "A debutanizer's log": debutanizer,
    "Ten copies jittered by 0.01, y unrelated": partial(subjects, jitter=0.01, strength=0),
    "Ten copies jittered by 0.1, with signal": partial(subjects, jitter=0.1, strength=1),
}


def dependent_trial(draw, rng, seed):
    training, fresh = draw(rng)
    model = make(seed).fit(*training)
    reported, found = model.measures_["validation"], model.evaluate(*fresh)
    return (
        reported["r2"],
        found["r2"],
        reported["rmse"] / found["rmse"],
        covered(model, *fresh, 0.95),
    )


def dependent():
    table(
        "About 1,000 dependent rows with no hint given, median of 16 seeds",
        *(
            "Data",
            "Reported R²",
            "On new rows",
            "Reported RMSE over new rows'",
            "95% intervals cover",
        ),
    )
    for name, draw in DEPENDENT_TABLES.items():
        *figures, cover = np.median(over_seeds(partial(dependent_trial, draw), 16), axis=0)
        row(name, *(f"{each:.2f}" for each in figures), f"{cover:.0%}")


def independent_table(kind, rng, rows):
    X = rng.standard_normal((rows, 5))
    if kind == "Skewed and zero-heavy":
        X = np.exp(1.5 * X) * (rng.random(X.shape) < [1, 1, 0.5, 0.2, 0.05])
    elif kind == "Discrete":
        X = np.round(X * [0.4, 0.4, 1, 1, 3])
    elif kind == "A factorial design in standard order":
        levels = np.linspace(-1, 1, max(2, round(rows**0.25)))
        X = np.array(list(product(levels, repeat=4)) * 2)
    y = signal(X) + rng.choice([0.01, 0.3, 1]) * rng.standard_normal(len(X))
    key = {"Sorted by y": y, "Sorted by a column": X[:, 3]}.get(kind, np.arange(len(y)))
    return X[np.argsort(key)], y[np.argsort(key)]


def alarms():
    table("Independent rows that are taken as dependent", "Table", "Tables", "Share")
    kinds = ["Normal", "Skewed and zero-heavy", "Discrete", "Sorted by y", "Sorted by a column"]
    for kind in [*kinds, "A factorial design in standard order"]:

        def is_alarmed(rng, seed, kind=kind):
            X, y = independent_table(kind, rng, rng.choice([30, 100, 300, 1_000]))
            summary = repr(NeuralRegressor(()).fit(X, y).summary())
            return "time order" in summary or "near copies" in summary

        found = over_seeds(is_alarmed, 400)
        row(kind, len(found), f"{found.mean():.1%}")


def noisy_site(rng, seed):
    X = pd.DataFrame(rng.standard_normal((6_000, 5)), columns=list("abcde"))
    is_noisy = rng.random(len(X)) < 0.1
    y = signal(X.to_numpy()) + np.where(is_noisy, 2, 0.2) * rng.standard_normal(len(X))
    X["site"], X["idle"] = (
        np.where(is_noisy, "noisy", "quiet"),
        pd.Categorical(rng.integers(0, 250, len(X))),
    )
    model, is_new = make(seed).fit(X[:2_000], y[:2_000]), np.arange(len(X)) >= 2_000
    return min(
        covered(model, X[is_new & own], y[is_new & own], 0.95) for own in (is_noisy, ~is_noisy)
    )


def new_levels(rng, seed, known):
    X = pd.DataFrame(rng.standard_normal((2_500, 5)), columns=list("abcde"))
    shops = np.r_[rng.integers(0, known, 500), rng.integers(100, 300, 2_000)]
    y = (
        signal(X.to_numpy())
        + 2 * rng.standard_normal(300)[shops]
        + 0.3 * rng.standard_normal(len(X))
    )
    X["shop"] = pd.Categorical(shops)
    return covered(make(seed).fit(X[:500], y[:500]), X[500:], y[500:], 0.95)


def rare_class(rng, seed):
    X = rng.standard_normal((21_000, 5))
    y = rng.random(len(X)) < 1 / (1 + np.exp(4.5 - 1.5 * X[:, 0]))
    sets = make(seed, classes=True).fit(X[:1_000], y[:1_000]).predict_set(X[1_000:])
    return sets[y[1_000:], 1].mean()


def the_mean(rng, seed, rows, columns):
    X = rng.standard_normal((rows + FRESH_ROWS, columns))
    model = make(seed).fit(X[:rows], signal(X[:rows]) + rng.standard_normal(rows))
    return covered(model, X[rows:], signal(X[rows:]), 0.95, kind="confidence")


def coverage():
    table("Coverage at 95%, mean of 8 seeds", "Where", "Coverage")
    trials = {
        "The worse of two sites, beside an idle column of 250 levels": noisy_site,
        "New levels, with 30 known": partial(new_levels, known=30),
        "New levels, with 5 known": partial(new_levels, known=5),
        "A class of 3%": rare_class,
        "The mean, 300×30": partial(the_mean, rows=300, columns=30),
        "The mean, 100×5": partial(the_mean, rows=100, columns=5),
        "The mean, 1,000×5": partial(the_mean, rows=1_000, columns=5),
    }
    for name, trial in trials.items():
        row(name, f"{over_seeds(trial, 8).mean():.1%}")


if __name__ == "__main__":
    run_sections([small, dependent, alarms, coverage], sys.argv[1:])
