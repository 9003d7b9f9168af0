"""The default model on the UCI sets, and the coverage and width of its intervals.

python benches/intervals.py [uci] [uneven_noise] [mean] [classes] [cost]
"""

import statistics
import sys
import warnings
from functools import partial

import numpy as np
from ogive import NeuralClassifier, NeuralRegressor
from reference_data import uci_splits
from scipy import stats
from scipy.special import softmax
from timing import row, run_sections, seconds, shape, smooth_data, table


def covered(bounds, y):
    return (bounds[:, 0] <= y) & (y <= bounds[:, 1])


def interval_score(bounds, y):
    """The width plus 2/α times the miss, at α = 0.05."""
    return np.mean(np.diff(bounds)[:, 0] + 40 * np.abs(y - y.clip(*bounds.T)))


def by_mapie(X, y, fresh):
    from lightgbm import LGBMRegressor
    from mapie.regression import CrossConformalRegressor

    model = CrossConformalRegressor(
        LGBMRegressor(verbose=-1, n_jobs=1), confidence_level=0.95, cv=5, random_state=0
    )
    return model.fit_conformalize(X, y).predict_interval(fresh)[1][:, :, 0]


def uci():
    table(
        "The default model and its 95% prediction intervals, mean of 20 UCI splits",
        "Data",
        "Test RMSE",
        "Coverage",
        "Interval score over conformal LightGBM's",
        "Test log-likelihood",
    )
    ratios = []
    for name in ("yacht", "energy", "concrete", "kin8nm", "naval", "power", "wine_red"):
        figures = []
        for seed, (X, y, fresh, truth) in enumerate(uci_splits(name)):
            model = NeuralRegressor(random_state=seed).fit(X, y)
            bounds, peer = (
                model.predict_interval(fresh),
                by_mapie(X.to_numpy(), y, fresh.to_numpy()),
            )
            likelihood = stats.norm.logpdf(truth, *model.predict(fresh, return_std=True)).mean()
            figures.append(
                [
                    model.evaluate(fresh, truth)["rmse"],
                    covered(bounds, truth).mean(),
                    interval_score(bounds, truth),
                    interval_score(peer, truth),
                    likelihood,
                ]
            )
        error, coverage, ours, theirs, likelihood = np.mean(figures, axis=0)
        ratios.append(ours / theirs)
        row(name, error, f"{coverage:.1%}", ratios[-1], likelihood)
    row("Geometric mean", "", "", statistics.geometric_mean(ratios), "")


def uneven_noise():
    table(
        "Noise sd growing fivefold along x, 10 seeds",
        "Rows",
        "Model",
        "Coverage in each third of x",
    )
    for rows in (300, 2000):
        for hidden in ("auto", 10):
            shares = []
            for seed in range(10):
                rng = np.random.default_rng(seed)
                X = rng.uniform(0, 1, (rows + 6000, 3))
                y = (
                    np.sin(6 * X[:, 0])
                    + X[:, 1]
                    + (0.1 + 0.4 * X[:, 0]) * rng.standard_normal(len(X))
                )
                model = NeuralRegressor(hidden, random_state=seed).fit(X[:rows], y[:rows])
                inside, third = (
                    covered(model.predict_interval(X[rows:]), y[rows:]),
                    (3 * X[rows:, 0]).astype(int),
                )
                shares.append(np.bincount(third, inside) / np.bincount(third))
            row(
                rows,
                f"hidden={hidden!r}",
                ", ".join(f"{share:.1%}" for share in np.mean(shares, axis=0)),
            )


def mean():
    table("95% intervals for the mean, 10 seeds", "Rows", "Noise sd", "Default", "hidden=10")
    for rows, sd in ((300, 0.5), (2000, 0.1), (2000, 1.0)):
        shares = []
        for seed in range(10):
            X, truth = smooth_data(rows + 2000, 5, noise=0, seed=seed)
            y = truth[:rows] + sd * np.random.default_rng(100 + seed).standard_normal(rows)
            models = (
                NeuralRegressor(hidden, random_state=seed).fit(X[:rows], y)
                for hidden in ("auto", 10)
            )
            shares.append(
                [
                    covered(m.predict_interval(X[rows:], kind="confidence"), truth[rows:]).mean()
                    for m in models
                ]
            )
        row(rows, sd, *(f"{share:.1%}" for share in np.mean(shares, axis=0)))


def classes():
    table("Three classes, 10 seeds", "Rows", "Calibration error", "Coverage of 90% sets")
    for rows in (300, 2000):
        figures = []
        for seed in range(10):
            X, signal = smooth_data(rows + 20_000, 5, noise=0, seed=seed)
            chances = softmax(2 * np.outer(signal, [-1, 0, 1]), axis=1)
            y = (
                np.random.default_rng(100 + seed).random((len(X), 1)) > chances.cumsum(axis=1)
            ).sum(axis=1)
            model = NeuralClassifier(random_state=seed).fit(X[:rows], y[:rows])
            given, happened = model.predict_proba(X[rows:]).ravel(), np.eye(3, dtype=bool)[y[rows:]]
            gaps = np.bincount((10 * given).astype(int), given - happened.ravel())
            figures.append(
                [np.abs(gaps).sum() / len(given), model.predict_set(X[rows:], 0.9)[happened].mean()]
            )
        row(rows, *(f"{share:.1%}" for share in np.mean(figures, axis=0)))


def cost():
    """A fit cannot be made without its intervals, so their part is timed on a model that costs
    almost nothing else: a linear one with the same number of held-out rows."""
    table(
        "What intervals add to a default fit", "Rows×inputs", "Fit, ms", "At most this much of it"
    )
    for rows, inputs in ((1000, 10), (10_000, 20)):
        X, y = smooth_data(rows, inputs)
        whole = seconds(partial(NeuralRegressor(random_state=0).fit, X, y))
        part = seconds(partial(NeuralRegressor((), random_state=0).fit, X, y, validation=(X, y)))
        row(shape(rows, inputs), 1e3 * whole, f"{part / (whole - part):.1%}")


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="sklearn")
    run_sections([uci, uneven_noise, mean, classes, cost], sys.argv[1:])
