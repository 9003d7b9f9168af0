"""Large inputs: encoding, memory, growth with the rows, and how soon Ctrl-C is heard. Linux only.

python benches/scale.py [encoding] [memory] [growth] [interruption]
"""

import multiprocessing
import signal
import sys
import threading
import time
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from ogive import NeuralClassifier, NeuralRegressor
from ogive.errors import LimitError
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from timing import added_memory, bare_fit, row, run_sections, seconds, smooth_data, table

MILLION = 1_000_000


def encoding():
    """ogive's time is that of a whole fit with no iterations, which also scores every row."""
    table(
        "Encoding 1,000,000 rows of 15 numeric and 5 text columns",
        "Table",
        "ogive, s",
        "ColumnTransformer, s",
        "Ratio",
    )
    X, y = smooth_data(MILLION, 15)
    rng = np.random.default_rng(0)
    X[rng.random(X.shape) < 0.02] = np.nan
    frame = pd.DataFrame(X, columns=[f"number {j}" for j in range(15)])
    numbers, texts = list(frame), [f"text {j}" for j in range(5)]
    for name, levels in zip(texts, (3, 5, 8, 12, 20), strict=True):
        frame[name] = rng.choice([f"level {k}" for k in range(levels)], MILLION)
    scaler = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    peer = make_column_transformer(
        (scaler, numbers), (OneHotEncoder(handle_unknown="ignore"), texts)
    )
    theirs = min(
        seconds(partial(peer.set_params(sparse_threshold=s).fit_transform, frame)) for s in (0, 1)
    )
    model = NeuralRegressor((), solver="lbfgs", alpha=0, max_iter=0)
    for name, given in (
        ("pandas", frame),
        ("polars", pl.from_pandas(frame)),
        ("pyarrow", pa.table(frame)),
    ):
        ours = seconds(bare_fit(model, given, y))
        row(name, ours, theirs, theirs / ours)


def memory_of(kind, settings):
    X, y = smooth_data(MILLION, 20)
    model, y = kind(64, max_iter=3, **settings), y if kind is NeuralRegressor else y > 0
    return [
        added_memory(call) / X.nbytes
        for call in (partial(model.fit, X, y), partial(model.predict, X))
    ]


def memory():
    table(
        "Peak memory added, over the size of X: 1,000,000×20 in float64, 64 nodes",
        "Estimator",
        "Settings",
        "Fit",
        "Predict",
    )
    for kind in (NeuralRegressor, NeuralClassifier):
        for settings in (
            {},
            {"solver": "lbfgs"},
            {"solver": "lbfgs", "dtype": "float64"},
            {"dtype": "float64"},
        ):
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                row(kind.__name__, settings or "default", *pool.apply(memory_of, (kind, settings)))


def growth():
    table(
        "Time per iteration, 20 inputs × 64 nodes",
        "Solver",
        "100,000 rows, ms",
        "1,000,000 rows, ms",
        "Ratio",
    )
    for solver, iterations in (("lbfgs", 20), ("adam", 4)):
        model = NeuralRegressor(
            64, solver=solver, early_stopping=False, max_iter=iterations, tol=0, random_state=0
        )
        small, large = (
            seconds(bare_fit(model, *smooth_data(rows, 20))) / iterations
            for rows in (MILLION // 10, MILLION)
        )
        row(solver, 1e3 * small, 1e3 * large, large / small)


def delay_of_interrupt(call, after):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(after, signal.raise_signal, [signal.SIGINT])
    start = time.perf_counter()
    timer.start()
    try:
        call()
        timer.cancel()
    except KeyboardInterrupt:
        return time.perf_counter() - start - after
    return 0.0


def interruption():
    table("The longest wait, of six tries", "Call", "ms")
    X, y = smooth_data(MILLION, 20)
    wide = smooth_data(4000, 2000)
    calls = {
        "Ctrl-C in a default fit": partial(NeuralRegressor().fit, X, y),
        "in L-BFGS": partial(NeuralRegressor(64, solver="lbfgs").fit, X, y),
        "in Levenberg-Marquardt with 2,993 weights": partial(
            NeuralRegressor(136, solver="lm").fit, X[:1000], y[:1000]
        ),
        "in a direct solve with 2,000 columns": partial(NeuralRegressor(()).fit, *wide),
        "in predict": partial(
            NeuralRegressor((500, 500), max_iter=0).fit(X[:99], y[:99]).predict, X
        ),
    }
    for name, call in calls.items():
        row(
            name,
            1e3 * max(delay_of_interrupt(call, after) for after in (0.03, 0.1, 0.2, 0.4, 0.8, 1.5)),
        )
        # An abandoned factorisation runs to its end.
        time.sleep(3)

    def refused():
        with suppress(LimitError):
            NeuralRegressor((220, 220), solver="lm").fit(X[:1000], y[:1000])

    row("Refusal of solver='lm' with 53,000 weights", 1e3 * seconds(refused))


if __name__ == "__main__":
    run_sections([encoding, memory, growth, interruption], sys.argv[1:])
