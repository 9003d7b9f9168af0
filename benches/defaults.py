"""The default model on published problems, and how long it takes.

python benches/defaults.py [classes] [linear_truth] [noise] [fit_time]
"""

import sys
import time
from functools import partial

import numpy as np
from ogive import NeuralClassifier, NeuralRegressor
from reference_data import read
from sklearn.linear_model import LinearRegression
from timing import row, run_sections, seconds, shape, smooth_data, table


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def classes():
    table("Classification", "Data", "Test error with seeds 0, 1, 2")
    for name, stem in (("USPS", "usps/zip"), ("Ripley", "ripley/synth")):
        train, test = read(f"{stem}_train"), read(f"{stem}_test")
        errors = [
            1 - NeuralClassifier(random_state=seed).fit(*train).score(*test) for seed in range(3)
        ]
        row(name, ", ".join(f"{error:.2%}" for error in errors))


def linear_truth():
    table(
        "A linear truth from 100 rows, 50 seeds",
        "Model",
        "Mean fresh RMSE over that of least squares",
    )
    large = NeuralRegressor(20, activation="logistic", solver="cg", alpha=0, early_stopping="cv")
    for name, model in (
        ("20 logistic nodes, CG, early_stopping='cv'", large),
        ("default", NeuralRegressor()),
    ):
        errors = []
        for seed in range(50):
            rng = np.random.default_rng(seed)
            X = 0.27 * rng.standard_normal((10_100, 3))
            y = 10 + X @ [2, -3, 1] + rng.standard_normal(len(X))
            models = model.set_params(random_state=seed), LinearRegression()
            errors.append([rmse(each.fit(X[:100], y[:100]), X[100:], y[100:]) for each in models])
        row(name, f"{np.divide(*np.mean(errors, axis=0)):.3f}")


def noise():
    table("Pure noise, 1,000×10, 20 seeds", "Mean test R²", "Mean reported validation R²")
    scores = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X, y = rng.standard_normal((11_000, 10)), rng.standard_normal(11_000)
        model = NeuralRegressor(random_state=seed).fit(X[:1000], y[:1000])
        scores.append([model.score(X[1000:], y[1000:]), model.measures_["validation"]["r2"]])
    row(*np.mean(scores, axis=0))


def fit_time():
    table("A default fit", "Rows×inputs", "Noise sd", "Seconds", "Validation R²")
    for rows, inputs, sd in (
        (1000, 10, 0.1),
        (1000, 10, 2.0),
        (1_000_000, 20, 0.1),
        (1_000_000, 20, 2.0),
    ):
        model = NeuralRegressor(random_state=0, verbose=False)
        fit, start = partial(model.fit, *smooth_data(rows, inputs, noise=sd)), time.perf_counter()
        fit()
        taken = seconds(fit) if rows < 10_000 else time.perf_counter() - start
        row(shape(rows, inputs), sd, taken, model.measures_["validation"]["r2"])


if __name__ == "__main__":
    run_sections([classes, linear_truth, noise, fit_time], sys.argv[1:])
