"""What the benchmarks share: timing, data and tables."""

import statistics
import time

import numpy as np

# Idle worker threads of some libraries spin for a while, and would slow the next contender.
PAUSE = 0.2


def seconds(call, budget=0.3):
    """The median time of a call, after a warm-up."""
    time.sleep(PAUSE)
    call()
    times, start = [], time.perf_counter()
    while len(times) < 3 or time.perf_counter() - start < budget:
        before = time.perf_counter()
        call()
        times.append(time.perf_counter() - before)
    return statistics.median(times)


def smooth_data(rows, inputs, dtype=np.float64, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, inputs), dtype=dtype)
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] / 2 + X[:, 3] + noise * rng.standard_normal(rows)
    return X, ((y - y.mean()) / y.std()).astype(dtype)


def table(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("| " + " | ".join(map(figure, cells)) + " |", flush=True)


def figure(value):
    if isinstance(value, float | np.floating):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    return str(value)


def shape(*sizes):
    return "×".join(f"{size:,}" for size in sizes)


def run_sections(sections, arguments):
    """Runs the sections named on the command line, or all of them."""
    by_name = {section.__name__: section for section in sections}
    for name in arguments or by_name:
        by_name[name]()
