"""What a pandas index says about the samples' times."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ogive._common.messages import counted, warn
from ogive._input import text
from ogive._input.alignment import index_of
from ogive.errors import DataError

# An index with more irregular steps than this share is not a series with a few gaps.
_MOST_JUMPS = 0.05
_DAY = 86_400
# So many equal steps in a row, of another length than usual, are another sampling rate.
_STEPS_OF_A_RATE = 10
# A level of numbers with fewer values than this names the sites, if another level has more.
_FEW_SITES = 8
_YEARS = range(1000, 2200)
# The place of a sample that the index skips.
SKIPPED = -1

type Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Timeline:
    """The order, the gaps and the step of some samples."""

    # The caller's row for each sample in time order; None if that is the order given.
    places: Rows | None = None
    # The samples that follow a gap, or begin another experiment.
    jumps: list[int] = field(default_factory=list)
    # The usual step, which for dates is in seconds.
    step: float = 1.0
    is_dates: bool = False
    is_working_days: bool = False
    # The index in time order.
    labels: Any = None


def with_times(u: Any, y: Any) -> Any:
    """The argument whose index tells the times: u, unless its rows are only numbered."""
    of_u = index_of(u)
    of_y = index_of(y)
    is_numbered = of_u is None or (is_default(of_u) and of_y is not None and of_y.dtype != int)
    return y if is_numbered else u


def is_shared(first: Any, second: Any) -> bool:
    """Whether two arguments have the very same index."""
    labels = index_of(first)
    other = index_of(second)
    return labels is not None and other is not None and bool(labels.identical(other))


def is_default(labels: Any) -> bool:
    return type(labels).__name__ == "RangeIndex" and (labels.start, labels.step) == (0, 1)


def is_same_rate(ratio: Any) -> Any:
    """For a step over the usual one. Months differ in length."""
    return (ratio > 0.75) & (ratio < 1.33)


def as_times(level: Any) -> Any:
    """Periods and `date` objects become timestamps."""
    if hasattr(level, "to_timestamp"):
        return level.to_timestamp()
    if level.dtype == object and level.inferred_type in ("date", "datetime"):
        import pandas as pd

        return pd.to_datetime(level, utc=getattr(level[0], "tzinfo", None) is not None)
    return level


def _time_level(index: Any) -> int:
    """The last level, unless that looks like a site and another looks like time."""
    levels = [as_times(level) for level in index.levels]
    ordered = [place for place, level in enumerate(levels) if level.dtype.kind in "mMiuf"]
    dated = [place for place in ordered if levels[place].dtype.kind in "mM"]
    last = len(levels) - 1
    if last in dated or not ordered:
        return last
    longest = max(dated or ordered, key=lambda place: (len(levels[place]), place))
    is_site = last not in ordered or (
        len(levels[longest]) > len(levels[last]) and (dated or len(levels[last]) < _FEW_SITES)
    )
    # Many short experiments have the same shape, so only a date or a name settles it.
    is_named = longest in dated or last not in ordered or _is_time_name(index.names[longest])
    return longest if is_site and is_named else last


def _is_time_name(name: object) -> bool:
    return str(name).lower() in ("t", "time", "date", "year", "month", "day", "step", "sample")


def _split(index: Any) -> tuple[Any, Rows]:
    """The times, and a number for each row's experiment in the order of their first rows."""
    if index.nlevels == 1:
        return as_times(index), np.zeros(len(index), np.intp)
    level = _time_level(index)
    sites = index.droplevel(level).factorize()[0]
    return as_times(index.get_level_values(level)), sites


def _as_numbers(times: Any) -> NDArray[np.float64]:
    is_dates = times.dtype.kind in "mM"
    return np.asarray((times - times[0]).total_seconds() if is_dates else times, float)


def _order(times: Any, sites: Rows, *, quiet: bool) -> Rows:
    """Dates and named numbers are sorted. Other numbers may be mere labels of sorted rows."""
    by_site = np.argsort(sites, kind="stable")
    if times.dtype.kind not in "mMiuf" or times.hasnans:
        return by_site
    moments = _as_numbers(times)
    is_within = np.diff(sites[by_site]) == 0
    steps = np.diff(moments[by_site])[is_within]
    if not (steps < 0).any():
        return by_site
    is_backwards = bool(np.median(steps) < 0)
    is_labels = type(times).__name__ == "RangeIndex"
    is_years = not is_labels and _YEARS.start <= moments.min() and moments.max() < _YEARS.stop
    if times.dtype.kind in "mMf" or times.name is not None or (is_years and (steps < 0).all()):
        by_time = np.lexsort((moments, sites))
        # Times that repeat are of experiments that follow one another.
        if (np.diff(moments[by_time])[is_within] > 0).all():
            return by_time
        return np.lexsort((-np.arange(len(sites)), sites)) if is_backwards else by_site
    if (steps < 0).all() and not quiet:
        warn(
            "the index counts down, and is taken as mere labels: the first row is the oldest. If "
            "it is the newest, call sort_index(); otherwise reset the index"
        )
    return by_site


def _other_rates(ratios: NDArray[np.float64]) -> list[slice]:
    """The stretches of steps that are at another sampling rate."""
    with np.errstate(all="ignore"):
        changes = np.flatnonzero(~np.isclose(ratios[1:] / ratios[:-1], 1, rtol=0.12)) + 1
    edges = np.r_[0, changes, len(ratios)]
    is_other = (np.diff(edges) >= _STEPS_OF_A_RATE) & (ratios[edges[:-1]] > 0)
    is_other &= ~is_same_rate(ratios[edges[:-1]])
    return [slice(edges[at], edges[at + 1]) for at in np.flatnonzero(is_other)]


def _at_usual_rate(ratios: NDArray[np.float64], stretches: list[slice]) -> NDArray[np.bool_]:
    """Which samples to keep: a faster stretch is thinned, and any other is left out."""
    is_kept = np.ones(len(ratios) + 1, bool)
    for steps in stretches:
        every = 1 / np.median(ratios[steps])
        is_kept[steps.start + 1 : steps.stop] = False
        if every > 1 and np.isclose(every, round(every), rtol=0.05):
            is_kept[steps.stop] = False
            is_kept[steps.start : steps.stop + 1 : round(every)] = True
        elif steps.stop == len(ratios):
            is_kept[-1] = False
    return is_kept


def _with_skipped(places: Rows, ratios: NDArray[np.float64], is_gap: NDArray[np.bool_]) -> Rows:
    """With a place for each sample that these gaps skip."""
    counts = np.r_[np.where(is_gap, np.rint(ratios), 1), 1].astype(np.intp)
    filled = np.full(counts.sum(), SKIPPED)
    filled[np.cumsum(counts) - counts] = places
    return filled


def timeline(
    values: Any, *, quiet: bool = False, resamples: bool = False, fills_gaps: bool = False
) -> Timeline:
    """Samples may be in any order or skipped, and the other levels tell experiments apart.

    With `resamples`, only samples at the usual rate have a place. With `fills_gaps`, skipped ones
    have a place too, and break nothing.
    """
    if (index := index_of(values)) is None or len(index) < 2:
        return Timeline(labels=index)
    times, sites = _split(index)
    if not quiet and isinstance(times[0], str) and text.is_date(times[0]):
        warn(
            f"the index holds dates as text, such as {times[0]!r}, so any gaps in it go unseen. "
            "Parse it with pandas.to_datetime"
        )
    if times.dtype.kind in "mM" and times.hasnans:
        raise DataError(f"the index has no date in row {times.isna().argmax()}; drop such rows")
    if sites.max() == len(sites) - 1:
        return Timeline(labels=index)
    places = _order(times, sites, quiet=quiet)
    step = 1.0
    is_working_days = False
    # Two rows may be either side of a weekend or a gap, and so show no step.
    is_dates = len(index) > 2 and times.dtype.kind in "mM"
    is_jump = np.diff(sites[places]) != 0
    labels = index if (np.diff(places) == 1).all() else index[places]
    if len(index) > 2 and times.dtype.kind in "mMiuf":
        moments = _as_numbers(times)
        step = float(np.nanmedian(np.diff(moments[places])[~is_jump]))
        # Working days run on over weekends and holidays.
        is_working_days = bool(
            step == _DAY and times.dtype.kind == "M" and (times.day_of_week < 5).all()
        )
        ratios = np.diff(moments[places]) / (step or 1)
        is_other_rate = np.zeros(len(ratios), bool)
        if stretches := _other_rates(ratios):
            _warn_of_rates(stretches, places, ratios * step, step, quiet=quiet, resamples=resamples)
        for steps in stretches:
            is_other_rate[steps] = True
        if stretches and resamples:
            places = places[_at_usual_rate(ratios, stretches)]
            labels = index[places]
            is_jump = np.diff(sites[places]) != 0
            ratios = np.diff(moments[places]) / step
            is_other_rate = np.zeros(len(ratios), bool)
        is_gap = ~(is_jump | is_other_rate)
        is_gap &= ~((ratios > 0) & (ratios <= (5.5 if is_working_days else 1.5)))
        skipped = ratios[is_gap]
        is_on_grid = is_dates and np.allclose(skipped, np.rint(skipped).clip(2), rtol=0.05)
        if not is_on_grid and is_gap.sum() > max(1, _MOST_JUMPS * len(ratios)):
            if not quiet and getattr(times, "freq", None) is None:
                warn(
                    f"the index is uneven at {counted(int(is_gap.sum()), 'row')}, first row "
                    f"{places[is_gap.argmax() + 1]}, and the rows are taken as evenly spaced in "
                    "time. Resample them, or reset the index if they are"
                )
            is_gap[:] = False
        is_filled = is_gap & (ratios > 1) & (fills_gaps and not is_working_days)
        is_filled &= ratios[is_filled].sum() <= len(ratios)
        follows_jump = places[1:][is_jump | is_other_rate | (is_gap & ~is_filled)]
        places = _with_skipped(places, ratios, is_filled)
    else:
        follows_jump = places[1:][is_jump]
    return Timeline(
        None if np.array_equal(places, np.arange(len(index))) else places,
        np.flatnonzero(np.isin(places, follows_jump)).tolist(),
        step,
        is_dates,
        is_working_days,
        labels,
    )


def _warn_of_rates(
    stretches: list[slice],
    places: Rows,
    steps: NDArray[np.float64],
    usual: float,
    *,
    quiet: bool,
    resamples: bool,
) -> None:
    if quiet:
        return
    first = stretches[0].start
    rows = sum(each.stop - each.start for each in stretches)
    treatment = (
        "A faster stretch is thinned to the usual rate, and any other is left out"
        if resamples
        else "Each of those rows counts as following a gap"
    )
    warn(
        f"the sampling rate changes: {counted(rows, 'row')} are at another step than the usual "
        f"{usual:g}, first {steps[first]:g} from row {places[first]}. {treatment}. Resample them "
        "to use them all"
    )


def warn_if_shifted(of_u: Timeline, of_y: Timeline, name: str) -> None:
    first = of_u.labels
    second = of_y.labels
    if first is None or second is None or first[: len(second)].equals(second):
        return
    if first.dtype == second.dtype:
        warn(
            f"u and {name} have different indexes, and rows are paired by position: the first of "
            f"{name} goes with the first of u. Align them, or pass {name}.to_numpy() if that is "
            "right"
        )


def time_labels(line: Timeline) -> Any:
    """The level of the index that holds the times, in time order; None with no index."""
    labels = line.labels
    if labels is None or labels.nlevels == 1:
        return labels
    return labels.get_level_values(_time_level(labels))


def moment(line: Timeline, sample: int) -> float | None:
    """The date in seconds of the first or last sample in time, if the index is of dates."""
    labels = time_labels(line)
    if labels is None or not len(labels) or (times := as_times(labels)).dtype.kind != "M":
        return None
    return float(times[sample].timestamp())
