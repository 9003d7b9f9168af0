"""What the benchmarks share: timing, data and tables."""

import re
import statistics
import time
from functools import partial
from pathlib import Path

import numpy as np

# Idle worker threads of some libraries spin for a while, and would slow the next contender.
PAUSE = 0.2


def seconds(call, budget=0.3, least=3, pause=PAUSE, pick=statistics.median, long=None):
    """The median time of at least so many calls, after a warm-up. A long warm-up counts as
    one, and then `long` calls may be enough."""
    time.sleep(pause)
    start = time.perf_counter()
    call()
    times = [taken] if (taken := time.perf_counter() - start) > 0.5 else []
    least, start = long if times and long else least, time.perf_counter()
    while len(times) < least or (time.perf_counter() - start < budget and taken < budget):
        before = time.perf_counter()
        call()
        times.append(time.perf_counter() - before)
    return pick(times)


def added_memory(call):
    def kilobytes(field):
        return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1])

    Path("/proc/self/clear_refs").write_text("5")
    before = kilobytes("VmRSS")
    call()
    return 1024 * (kilobytes("VmHWM") - before)


def smooth_data(rows, inputs, dtype=np.float64, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, inputs), dtype=dtype)
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] / 2 + X[:, 3] + noise * rng.standard_normal(rows)
    return X, ((y - y.mean()) / y.std()).astype(dtype)


def bare_fit(model, X, y):
    """A call of `fit` that, like the peers', makes no extra fits for validation measures."""
    return partial(model.fit, X, y, validation=False)


def table(title, *columns):
    print(f"\n**{title}**\n")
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
