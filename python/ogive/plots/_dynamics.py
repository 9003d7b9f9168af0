"""Pictures of a dynamic model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ogive._common import checks
from ogive._dynamic import index
from ogive._dynamic.black_box import BlackBox
from ogive._dynamic.estimator import DynamicEstimator
from ogive._input import tables
from ogive.plots import _common
from ogive.plots._common import BLUE, GREY, ORANGE

# Beside the residuals' own correlations, those with at most this many inputs.
_MOST_INPUTS = 7


def simulation(
    model: DynamicEstimator, u: Any, y: Any, t: Any = None, *, response: Any = None, ax: Any = None
) -> Any:
    """A free run of each experiment from its first samples, against the measured output."""
    fitted = model._ordered_state("a simulation")
    ax = _common.axes(ax, (8, 3.5))
    column, name = _common.pick(fitted.form.head, response)
    read = fitted.read_all(u, y, t)
    measured = read.y[:, column]
    run = fitted.follow(read, free=True)[:, column]
    is_timed = read.times is not None and bool((np.diff(read.times) > 0).all())
    times = read.times if is_timed and read.times is not None else np.arange(read.rows)
    dotted = (
        {"linestyle": "", "marker": "."}
        if read.rows < 300 or np.isnan(measured).mean() > 0.2
        else {}
    )
    # The line is broken at each gap.
    broken = (np.insert(each.astype(float), read.starts[1:], np.nan) for each in (times, measured))
    ax.plot(*broken, color=GREY, linewidth=1, label="measured", **dotted)
    error = np.sqrt(np.nanmean((measured - run) ** 2))
    ax.plot(times, run, color=BLUE, linewidth=1.2, label=f"simulated: RMSE {error:.3g}")
    for start in read.starts[1:]:
        ax.axvline(times[start], color=GREY, linestyle=":", linewidth=1)
    ax.set(xlabel="Time" if is_timed else "Sample", ylabel=name)
    _common.legend(ax)
    return ax


def forecast(
    model: BlackBox,
    steps: int,
    u: Any = None,
    *,
    levels: Sequence[float] = (0.5, 0.8, 0.95),
    past: Any = None,
    after: Any = None,
    response: Any = None,
    ax: Any = None,
) -> Any:
    """A forecast with a band for each level. `past` is outputs to show before it."""
    fitted = model._state()
    ax = _common.axes(ax, (8, 3.5))
    column, name = _common.pick(fitted.form.head, response)
    ahead = np.arange(1, checks.count("steps", steps) + 1)
    if past is not None:
        known = fitted.form.read_outputs(past, "past")[:, column]
        places = index.timeline(past, quiet=True).places
        known = (known if places is None else known[places])[-max(3 * steps, 50) :]
        ax.plot(np.arange(1 - len(known), 1), known, color=GREY, linewidth=1, label="measured")
    for rank, level in enumerate(sorted(levels, reverse=True)):
        _, lower, upper = (
            each.reshape(steps, -1)[:, column]
            for each in model.forecast(steps, u, level, after=after)
        )
        shade = 0.15 + 0.2 * rank / len(levels)
        ax.fill_between(
            ahead, lower, upper, color=BLUE, alpha=shade, linewidth=0, label=f"{level:.0%}"
        )
    ax.plot(
        ahead,
        model.forecast(steps, u, after=after).reshape(steps, -1)[:, column],
        color=ORANGE,
        label="forecast",
    )
    ax.set(xlabel="Steps ahead", ylabel=name)
    _common.legend(ax)
    return ax


def _correlations(
    misses: NDArray[np.float64], other: NDArray[Any], runs: NDArray[Any], lags: range
) -> NDArray[np.float64]:
    """Of misses(t) with other(t − lag), within the runs."""
    a, b = (np.nan_to_num(each - np.nanmean(each)) for each in (misses, other))
    rows = np.arange(len(a))

    def product(lag: int) -> float:
        now = rows[max(lag, 0) : len(a) + min(lag, 0)]
        return float((a[now] * b[now - lag]) @ (runs[now] == runs[now - lag]))

    size = float(np.linalg.norm(a) * np.linalg.norm(b)) or 1
    return np.array([product(lag) / size for lag in lags])


def residual_correlation(
    model: DynamicEstimator,
    u: Any,
    y: Any,
    t: Any = None,
    *,
    lags: int = 25,
    response: Any = None,
    ax: Any = None,
) -> Any:
    """The one-step residuals' correlation with their own past, and with each numeric input's.

    Bars outside the band, which holds 95% of those of white noise, show what the model has missed.
    """
    fitted = model._ordered_state("a residual correlation")
    column, name = _common.pick(fitted.form.head, response)
    read = fitted.read_all(u, y, t)
    misses = read.y[:, column] - fitted.follow(read, free=False)[:, column]
    lags = min(checks.count("lags", lags), read.rows - 1)
    columns = zip(fitted.form.schema.names, tables.by_column(read.blocks), strict=True)
    inputs = [
        (f"With {_common.text(title)}", cells[:, 0], range(-lags, lags + 1))
        for title, cells in columns
        if not isinstance(cells, tuple) and np.isfinite(cells).any()
    ]
    shown = [(f"Residuals of {name}", misses, range(1, lags + 1)), *inputs[:_MOST_INPUTS]]
    runs = np.searchsorted(read.starts, np.arange(read.rows), "right")
    band = 1.96 / np.sqrt(np.isfinite(misses).sum())
    panels = _common.panels(ax, len(shown), (3.8, 3), sharey=True)
    for panel, (title, other, span) in zip(panels, shown, strict=True):
        panel.axhspan(-band, band, color=GREY, alpha=0.2, linewidth=0)
        panel.bar(span, _correlations(misses, other, runs, span), color=BLUE, width=0.6)
        panel.set_title(title, fontsize="medium")
        panel.set_xlabel("Lag")
    panels[0].set_ylabel("Correlation")
    return panels
