"""What each input does to the prediction."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ogive._common import checks
from ogive._estimators import intervals
from ogive._estimators.fitted import Fitted, Inputs, TableModel
from ogive._inspect import profile
from ogive._inspect.observations import Observations
from ogive._inspect.profile import Factor
from ogive.errors import IntervalError
from ogive.plots import _common
from ogive.plots._common import BLUE, ORANGE, text

_MOST_BARS = 30
MOST_PANELS = 24


def importance(
    model: TableModel, X: Any, y: Any, validation: Any = None, *, offset: Any = None, ax: Any = None
) -> Any:
    """The model's `importance`, for the thirty columns that matter most."""
    observed = _common.observations(model, X, y, validation, offset)
    return draw_importance(observed, observed.importance(), ax)


def draw_importance(observed: Observations, losses: Mapping[str, float], ax: Any) -> Any:
    fitted = observed.fitted
    names = list(losses)[:_MOST_BARS]
    ax = _common.axes(ax, (5, 1.2 + 0.22 * len(names)))
    ax.barh(range(len(names)), [losses[name] for name in names], color=BLUE)
    ax.set_yticks(range(len(names)), map(text, names), fontsize="small")
    ax.set(
        ylim=(len(names) - 0.4, -0.6),
        xlabel=f"Fall in {fitted.head.goodness.label} when shuffled",
    )
    _common.title(ax, [observed.least_seen()[0]])
    return ax


def _label(axis: Any, factor: Factor) -> None:
    axis.set_label_text(text(factor.name))
    if factor.levels:
        is_crowded = axis.axis_name == "x" and len("".join(factor.levels)) > 16
        slant = {"rotation": 45, "ha": "right"} if is_crowded else {}
        axis.set_ticks(
            factor.grid(0), [text(level, 12) for level in factor.levels], fontsize="small", **slant
        )


def profiler(
    model: TableModel,
    *,
    at: Mapping[str, Any] | None = None,
    columns: Sequence[str] | None = None,
    level: float = 0.95,
    kind: str = "prediction",
    response: Any = None,
    ax: Any = None,
) -> Any:
    """A panel for each input: the prediction and its band as that input alone varies.

    The others rest at `at`, or at their medians and commonest levels. By default the first 24
    columns are shown. `ax` is one axes to divide, or one for each panel; the panels are returned.
    """
    of_mean = checks.choice("kind", kind, ("prediction", "confidence")) == "confidence"
    return draw_profiler(
        _common.table_state(model), at, columns, response, ax, level=level, of_mean=of_mean
    )


def draw_profiler(
    fitted: Fitted,
    at: Mapping[str, Any] | None,
    columns: Sequence[str] | None,
    response: Any,
    ax: Any,
    *,
    level: float = 0.95,
    of_mean: bool = False,
) -> Any:
    factors = profile.factors(fitted, at)
    column, name = _common.pick(fitted.head, response)
    shown = profile.choose(factors, list(factors)[:MOST_PANELS] if columns is None else columns)
    panels = _common.panels(ax, max(len(shown), 1), (2.4, 2.2), sharey=True)
    for panel, factor in zip(panels, shown, strict=False):
        grid = factor.grid(60)
        inputs = Inputs(profile.blocks(fitted, factors, {factor.name: grid}))
        panel.plot(
            grid, fitted.predict(*inputs)[:, column], "o" if factor.levels else "-", color=BLUE
        )
        # A model that has no intervals still has profiles.
        with suppress(IntervalError):
            if fitted.head.has_intervals:
                low, high = intervals.bounds(fitted, inputs, level, of_mean=of_mean)[:, column].T
                if factor.levels:
                    panel.vlines(grid, low, high, color=BLUE, alpha=0.25, linewidth=8)
                else:
                    panel.fill_between(grid, low, high, color=BLUE, alpha=0.2, linewidth=0)
        panel.axvline(factor.at, color=ORANGE, linestyle="--", linewidth=1)
        panel.margins(x=0.15 if factor.levels else 0.02)
        _label(panel.xaxis, factor)
        if panel is panels[0] or ((spec := panel.get_subplotspec()) and spec.is_first_col()):
            panel.set_ylabel(name)
    return panels


def surface(
    model: TableModel,
    first: str,
    second: str,
    *,
    at: Mapping[str, Any] | None = None,
    response: Any = None,
    ax: Any = None,
) -> Any:
    """The prediction over two inputs, veiled where the model would be extrapolating."""
    return draw_surface(_common.table_state(model), [first, second], at, response, ax)


def draw_surface(
    fitted: Fitted, names: Sequence[str], at: Mapping[str, Any] | None, response: Any, ax: Any
) -> Any:
    factors = profile.factors(fitted, at)
    column, name = _common.pick(fitted.head, response)
    ax = _common.axes(ax, (5.6, 4))
    across, up = profile.choose(factors, names)
    x, y = np.meshgrid(across.grid(80), up.grid(80))
    blocks = profile.blocks(fitted, factors, {across.name: x.ravel(), up.name: y.ravel()})
    heights = fitted.predict(blocks)[:, column].reshape(x.shape)
    ax.figure.colorbar(ax.pcolormesh(x, y, heights, cmap="viridis"), ax=ax, label=name)
    if not (across.levels or up.levels) and np.ptp(heights) > 0:
        ax.contour(x, y, heights, colors="white", linewidths=0.5)
    is_outside = fitted.model.extrapolation(blocks, False, None).reshape(x.shape) > 1
    ax.pcolormesh(x, y, np.where(is_outside, 1, np.nan), cmap="gray", vmin=0, vmax=1, alpha=0.6)
    _label(ax.xaxis, across)
    _label(ax.yaxis, up)
    return ax
