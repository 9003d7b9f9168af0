"""Forecasts from the end of a series, as arrays or as a dated table."""

from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from ogive._common import checks
from ogive._common.messages import warn
from ogive._dynamic import index
from ogive._dynamic.calendar import Calendar
from ogive._dynamic.fitted import FittedDynamic
from ogive._dynamic.series import library_of
from ogive._dynamic.stepper import resume
from ogive._input.alignment import index_of
from ogive.errors import DataError, SettingError


class Forecast(NamedTuple):
    """A forecast with its band. Each array has a row for every step."""

    mean: NDArray[np.float64]
    lower: NDArray[np.float64]
    upper: NDArray[np.float64]


@dataclass(frozen=True)
class ForecastRequest:
    """The arguments of a forecast."""

    steps: int
    u: Any
    level: float | None
    t: Any
    after: Any


@dataclass(frozen=True)
class ForecastRun:
    """Steps × outputs, and steps × outputs × (lower, upper) if a level was given."""

    mean: NDArray[np.float64]
    bounds: NDArray[np.float64] | None
    extrapolation: NDArray[np.float64]


def _warn_if_apart(fitted: FittedDynamic, asked: ForecastRequest) -> None:
    form = fitted.form
    last = form.last_moment
    if asked.after:
        last = index.moment(index.timeline(asked.after[0], quiet=True), -1)
    first = index.moment(index.timeline(asked.u, quiet=True), 0)
    if not form.seconds or last is None or first is None:
        return
    # Working days skip weekends and holidays.
    longest = 5.5 if form.seconds == 86_400 else 1.5
    if not 0 < (first - last) / form.seconds <= longest:
        warn(
            f"u begins {first - last:g} s after the last known sample, but is taken to follow it "
            "directly. To go on from other samples, pass after=(u, y)"
        )


def run_ahead(fitted: FittedDynamic, asked: ForecastRequest, on_extrapolation: str) -> ForecastRun:
    form = fitted.form
    after = asked.after
    t = asked.t
    steps = checks.count("steps", asked.steps, most=10**7)
    level = None if asked.level is None else checks.number("level", asked.level, "()", 0, 1)
    if after is not None and not (isinstance(after, tuple) and len(after) in (2, 3)):
        raise SettingError("after must be (u, y) or (u, y, t), with u=None for no inputs")
    past_u, past_y, past_t = (*after, None)[:3] if after else (None, None, None)
    core, time = resume(fitted, past_u, past_y, past_t)
    if t is None and form.time is True:
        t = (time or 0) + fitted.model.scales()["time_unit"] * np.arange(1, steps + 1)
    unmeasured = np.full((steps, form.head.n_responses), np.nan) if asked.u is None else None
    future = fitted.read_unbroken(asked.u, unmeasured, t)
    _warn_if_apart(fitted, asked)
    if future.rows != steps:
        raise DataError(f"u and t need a row for each of the {steps} steps, not {future.rows}")
    interval = None if time is None or future.times is None else future.times[0] - time
    if interval is not None and interval <= 0:
        raise DataError(f"t must begin after the last known sample, which is at {time}")
    run, bounds = core.forecast(future, interval, level)
    fitted.review(run, future, on_extrapolation)
    return ForecastRun(
        future.as_given(run.values),
        None if level is None else future.as_given(np.reshape(bounds, (steps, -1, 2))),
        future.as_given(run.scores),
    )


def as_arrays(fitted: FittedDynamic, found: ForecastRun) -> NDArray[np.float64] | Forecast:
    if found.bounds is None:
        return fitted.shaped(found.mean)
    return Forecast(*map(fitted.shaped, (found.mean, found.bounds[..., 0], found.bounds[..., 1])))


def _dates(fitted: FittedDynamic, asked: ForecastRequest) -> Any:
    """The index of the future inputs, or else the labels that follow the known samples."""
    calendar = fitted.form.calendar
    if asked.after:
        calendar = Calendar.of(index.timeline(index.with_times(*asked.after[:2]), quiet=True))
    given = index_of(asked.u)
    # Inputs that were made up for the forecast are often numbered from zero.
    is_bare = given is not None and index.is_default(given)
    return calendar.following(asked.steps) if calendar and (given is None or is_bare) else given


def as_table(fitted: FittedDynamic, asked: ForecastRequest, found: ForecastRun) -> Any:
    titles = fitted.form.head.titles
    columns: dict[str, NDArray[np.float64]] = {}
    for place, title in enumerate(titles):
        prefix = f"{title} " if len(titles) > 1 else ""
        columns[f"{prefix}prediction"] = found.mean[:, place]
        if found.bounds is not None:
            columns[f"{prefix}lower"], columns[f"{prefix}upper"] = found.bounds[:, place].T
    columns["extrapolation"] = found.extrapolation
    library = library_of(asked.u, *(asked.after or ())[:2]) or fitted.form.library
    if library is None:
        return columns
    table = nw.from_dict(columns, backend=cast("Any", library)).to_native()
    dates = _dates(fitted, asked) if library == "pandas" else None
    return table if dates is None else table.set_axis(dates)
