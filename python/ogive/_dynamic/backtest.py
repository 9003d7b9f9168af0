"""Forecasts from past origins, each by a model that was fitted to the samples before it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from ogive._common import checks
from ogive._common.display import Grid, Summary, number
from ogive._common.mappings import Record
from ogive._common.messages import counted
from ogive._dynamic import calendar, index, series
from ogive._dynamic.black_box import BlackBox
from ogive._input.alignment import check_row_order, index_of
from ogive.errors import DataError, SettingError

_LEAST_TRAINING = 10


@dataclass(frozen=True, repr=False)
class Backtest:
    """What `backtest` found. With several outputs, each array gains a last axis for them.

    Attributes
    ----------
    mase : float
        The mean absolute error, over that of repeating the last `season` in the training samples.
    coverage : float
        The share of the actual values that were inside the band at `level`.
    rmse, width : float
        In the units of y; `width` is the band's mean.
    by_step : dict of arrays
        "mase", "rmse", "coverage" and "width", for each step ahead.
    origins : list of int
        How many samples each model was fitted to.
    actual, predictions, lower, upper : array
        Origins × steps.
    """

    mase: Any
    coverage: Any
    rmse: Any
    width: Any
    by_step: dict[str, NDArray[np.float64]]
    level: float
    season: int
    origins: list[int]
    actual: NDArray[np.float64]
    predictions: NDArray[np.float64]
    lower: NDArray[np.float64]
    upper: NDArray[np.float64]

    def summary(self) -> Summary:
        labels = {"mase": "MASE", "rmse": "RMSE", "coverage": "Coverage", "width": "Width"}

        def cell(values: Any) -> str:
            return ", ".join(map(number, np.ravel(values)))

        steps = len(self.by_step["mase"])
        shown = sorted({1, (steps + 3) // 4, (steps + 1) // 2, steps})
        rows = [
            [str(step), *(cell(self.by_step[name][step - 1]) for name in labels)] for step in shown
        ]
        total = ["All", *(cell(getattr(self, name)) for name in labels)]
        opening = (
            f"Forecasts of {counted(steps, 'step')} from {counted(len(self.origins), 'origin')}, "
            f"with bands at {self.level:.0%}.\nMASE is relative to repeating the value of "
            f"{counted(self.season, 'sample')} before."
        )
        return Summary([opening, Grid([["Step", *labels.values()], *rows, total])])

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def _rows(values: Any, rows: slice) -> Any:
    if values is None:
        return None
    return values[rows] if index_of(values) is None else values.iloc[rows]


def _in_time_order(values: Any, line: index.Timeline) -> Any:
    if values is None or line.places is None:
        return values
    places = line.places
    if index_of(values) is None:
        return (
            values[places.tolist()] if hasattr(values, "shape") else [values[at] for at in places]
        )
    ordered = values.iloc[places]
    return ordered.reset_index(drop=True) if index.is_default(values.index) else ordered


def _origins(origins: Any, samples: int, steps: int) -> list[int]:
    """The last leaves just `steps` samples, and the first trains on at least half of them all."""
    count = checks.count("origins", origins)
    last = samples - steps
    if last < _LEAST_TRAINING:
        raise DataError(
            f"a backtest of {steps} steps needs {steps + _LEAST_TRAINING} samples, and y has "
            f"{samples}"
        )
    first = min(last, max(last - (count - 1) * steps, samples // 2, _LEAST_TRAINING))
    return sorted({round(each) for each in np.linspace(last, first, count)})


def backtest(
    model: BlackBox,
    y: Any,
    steps: int,
    u: Any = None,
    *,
    origins: int = 5,
    level: float = 0.95,
    season: int | None = None,
) -> Backtest:
    """Fit a copy of `model` at each of several origins, and forecast `steps` samples from there.

    Parameters
    ----------
    u : table or array
        Any inputs, whose future values are taken as known.
    origins : int
        They are `steps` apart, or closer if the first would leave under half of the samples.
    season : int
        The lag of the naive forecast in MASE. By default it is the shortest season that the dates
        suggest or, with no dates, that the last model found; otherwise 1.
    """
    if not isinstance(model, BlackBox):
        raise SettingError(f"backtest takes a NARX or a RecurrentRegressor, not {model!r}")
    if series.is_several(y):
        raise DataError("backtest takes one series; call it for each")
    steps = checks.count("steps", steps)
    level = checks.number("level", level, "()", 0, 1)
    check_row_order(u=u, y=y)
    line = index.timeline(index.with_times(u, y), quiet=True)
    u = _in_time_order(u, line)
    y = _in_time_order(y, line)
    starts = _origins(origins, len(y), steps)
    if any(jump > starts[0] for jump in line.jumps):
        raise DataError(
            f"the index skips samples, or begins another series, at sample {line.jumps[-1]}, "
            "where forecasts are to be scored. Fill such gaps with NaN, and pass one series"
        )

    forecasts = []
    for start in starts:
        fitted = clone(model).fit(_rows(u, slice(start)), _rows(y, slice(start)))
        forecasts.append(fitted.forecast(steps, _rows(u, slice(start, start + steps)), level))
    if season is None:
        found = [min(own) for own in fitted.seasons_.values() if own]
        periods = calendar.expected_periods(line) or found
        season = next((period for period in periods if period > 1), 1)
        season = season if 2 * season <= starts[0] else 1
    season = checks.count("season", season, most=starts[0] - 1)

    state = fitted._state()
    values = state.shaped(state.form.read_outputs(y, "y"))
    predictions, lower, upper = np.swapaxes(forecasts, 0, 1)
    actual = np.array([values[start : start + steps] for start in starts])
    naive = np.abs(values[season:] - values[:-season])
    scales = np.array([np.nanmean(naive[: start - season], axis=0) for start in starts])
    is_known = np.where(np.isnan(actual), np.nan, 1)
    with np.errstate(all="ignore"):
        terms = {
            "mase": np.abs(actual - predictions) / scales[:, None],
            "rmse": (actual - predictions) ** 2,
            "coverage": ((lower <= actual) & (actual <= upper)) * is_known,
            "width": upper - lower,
        }

    def means(axis: Any) -> Record:
        with np.errstate(all="ignore"):
            found = {
                name: np.nansum(each, axis) / (~np.isnan(each)).sum(axis)
                for name, each in terms.items()
            }
        return found | {"rmse": np.sqrt(found["rmse"])}

    return Backtest(
        **means((0, 1)),
        by_step=means(0),
        level=level,
        season=season,
        origins=starts,
        actual=actual,
        predictions=predictions,
        lower=lower,
        upper=upper,
    )
