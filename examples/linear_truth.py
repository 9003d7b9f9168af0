"""Example 3.2 of De Veaux and Ungar: a network far too large for a linear truth, and its cure."""

import numpy as np
import ogive

rng = np.random.default_rng(0)
X = 0.27 * rng.standard_normal((10_100, 3))
y = 10 + X @ [2, -3, 1] + rng.standard_normal(len(X))

large = {"hidden": 20, "activation": "logistic", "solver": "cg", "alpha": 0, "random_state": 0}
models = {
    "least squares": ogive.NeuralRegressor(hidden=(), alpha=0),
    "20 nodes, to the end": ogive.NeuralRegressor(**large, early_stopping=False, max_iter=2000),
    "20 nodes, stopped by CV": ogive.NeuralRegressor(**large, early_stopping="cv"),
    "the default": ogive.NeuralRegressor(random_state=0),
}
for name, model in models.items():
    train, fresh = model.fit(X[:100], y[:100]).measures_["train"], model.evaluate(X[100:], y[100:])
    print(f"{name:24} training RSS {train['sse']:6.1f}   RMSE on fresh rows {fresh['rmse']:.3f}")
