"""Data and small helpers that several test files use."""

import numpy as np
import pandas as pd


def base_data(rows=1000, seed=0, noise=0.1):
    """Five normal inputs, with y = sin 2a + bc/2 + d + noise."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, 5))
    a, b, c, d, _ = X.T
    return X, np.sin(2 * a) + b * c / 2 + d + noise * rng.standard_normal(rows)


def linear_data(rows=200, inputs=4, seed=0, noise=0.5):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, inputs)) * np.arange(1, inputs + 1) + 3
    return X, 5 + X @ np.cos(np.arange(inputs)) + noise * rng.standard_normal(rows)


def named(X):
    return pd.DataFrame(X, columns=list("abcdefghij"[: X.shape[1]]))


def standardised(values):
    return (values - values.mean(axis=0)) / values.std(axis=0)


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


def spectra(rows, seed=0):
    """Forty channels that mix a baseline and three broad peaks, two of which make the response."""
    rng, channels = np.random.default_rng(seed), np.linspace(0, 1, 40)
    amounts = rng.standard_normal((rows, 4))
    shapes = [5 + 0 * channels, *(np.exp(-((channels - at) ** 2) / 0.05) for at in (0.3, 0.5, 0.6))]
    y = np.tanh(amounts[:, 2]) + amounts[:, 3] / 2 + 0.03 * rng.standard_normal(rows)
    return amounts @ shapes + 1e-3 * rng.standard_normal((rows, 40)), y
