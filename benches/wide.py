"""The default model on simulated tables with more columns than rows, beside a lasso and a ridge."""

import numpy as np
import ogive
from sklearn.linear_model import LassoCV, RidgeCV
from timing import row, table

ROWS = 150
COLUMNS = 1_000
TEST_ROWS = 2_000
SEEDS = (11, 12, 13)
# Each gives the response from the columns and one more of noise.
TRUTHS = {
    "3 linear effects": lambda x, noise: x[:, :3].sum(axis=1) + noise,
    "15 linear effects": lambda x, noise: x[:, :15].sum(axis=1) + 2 * noise,
    "A small effect of each": lambda x, noise: x.sum(axis=1) / COLUMNS**0.5 + 0.3 * noise,
    "A U and a step": lambda x, noise: x[:, 0] ** 2 + np.sign(x[:, 1]) + 0.3 * noise,
    "One interaction": lambda x, noise: x[:, 0] * x[:, 1] + 0.3 * noise,
    "Pure noise": lambda _, noise: noise,
}


def scores(truth, seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((ROWS + TEST_ROWS, COLUMNS))
    y = truth(x, rng.standard_normal(len(x)))
    default = ogive.NeuralRegressor(random_state=seed)
    models = [LassoCV(eps=0.01), RidgeCV(np.logspace(0, 6, 25)), default]
    tests = [model.fit(x[:ROWS], y[:ROWS]).score(x[ROWS:], y[ROWS:]) for model in models]
    return [*tests, default.measures_["validation"]["r2"]]


if __name__ == "__main__":
    table(
        f"Test R² from {ROWS} rows of {COLUMNS:,} columns, mean of {len(SEEDS)} seeds",
        *("Truth", "`LassoCV`", "`RidgeCV`", "ogive", "Its validation R²"),
    )
    for name, truth in TRUTHS.items():
        # Adding zero turns −0 into 0.
        row(name, *np.mean([scores(truth, seed) for seed in SEEDS], axis=0).round(2) + 0)
