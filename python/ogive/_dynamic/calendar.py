"""The dates that follow a series, and the seasons that its sampling rate suggests."""

from dataclasses import dataclass
from typing import Any, Self

from ogive._dynamic import index
from ogive._dynamic.index import Timeline
from ogive._views.notes import CalendarKind

_HOUR = 3_600
_DAY = 24 * _HOUR
_YEAR = 365.25 * _DAY
_LONGEST_SEASON = 2_000
_WORKING_DAYS = [5, 261]
# The frequency is inferred from this many of the last dates.
_RECENT = 30
# Those that no one step describes: the first or last working day of a month or quarter, and so on.
_UNEVEN_FREQUENCIES = ("BME", "BMS", "BQE", "BQS", "SME", "SMS")


def expected_periods(line: Timeline) -> list[int]:
    """In samples. A period of one says that the calendar is known, as it is for yearly data."""
    if not line.is_dates or line.step <= 0:
        return []
    if line.is_working_days:
        return _WORKING_DAYS
    cycles = [_HOUR, _DAY, 7 * _DAY, _YEAR]
    periods = {round(cycle / line.step) for cycle in cycles if cycle / line.step > 0.75}
    return sorted(period for period in periods if period <= _LONGEST_SEASON) or [1]


@dataclass(frozen=True)
class Calendar:
    """The last label of a pandas index and its step, in a form that a file can hold."""

    kind: CalendarKind
    last: str | float
    # For dates, one of pandas' frequencies.
    step: str | float
    zone: str | None
    name: str | None

    @classmethod
    def of(cls, line: Timeline) -> Self | None:
        if (labels := index.time_labels(line)) is None or not len(labels):
            return None
        name = None if labels.name is None else str(labels.name)
        times = index.as_times(labels)
        if hasattr(labels, "to_timestamp"):
            return cls("period", str(times[-1]), labels.freqstr, None, name)
        if times.dtype.kind == "M":
            kind: CalendarKind = "date" if labels.inferred_type == "date" else "timestamp"
            # A zone with no name in the database keeps its last offset.
            zone = getattr(times.tz, "key", None) or getattr(times.tz, "zone", None)
            return cls(kind, times[-1].isoformat(), _frequency(times, line), zone, name)
        if times.dtype.kind == "m":
            return cls("duration", times[-1].total_seconds(), line.step, None, name)
        if times.dtype.kind in "iuf":
            last = times.tolist()[-1]
            is_whole = isinstance(last, int) and line.step.is_integer()
            return cls("number", last, int(line.step) if is_whole else line.step, None, name)
        return None

    def following(self, steps: int) -> Any:
        """An index of the next samples."""
        import pandas as pd

        if self.kind in ("number", "duration"):
            labels = pd.RangeIndex(1, steps + 1) * self.step + self.last
            labels = pd.to_timedelta(labels, "s") if self.kind == "duration" else labels
        elif self.kind == "period":
            labels = pd.period_range(self.last, periods=steps + 1, freq=self.step)[1:]
        else:
            last = pd.Timestamp(self.last)
            last = last.tz_convert(self.zone) if self.zone else last
            if isinstance(self.step, int):
                months = [pd.DateOffset(months=self.step * (step + 1)) for step in range(steps)]
                labels = pd.DatetimeIndex([last + offset for offset in months])
            else:
                labels = pd.date_range(last, periods=steps + 1, freq=self.step)[1:]
            labels = pd.Index(labels.date) if self.kind == "date" else labels
        return labels.rename(self.name)


def _frequency(times: Any, line: Timeline) -> str | int:
    """One of pandas' frequencies, or else a number of months."""
    import pandas as pd

    # A custom frequency's name does not hold its days.
    if times.freqstr and not times.freqstr.startswith("C"):
        return str(times.freqstr)
    recent = times[-_RECENT:]
    for name in _UNEVEN_FREQUENCIES:
        if recent.equals(pd.date_range(end=recent[-1], periods=len(recent), freq=name)):
            return name
    if line.is_working_days:
        return "B"
    months = round(12 * line.step / _YEAR)
    if months and index.is_same_rate(line.step / (months * _YEAR / 12)):
        if recent.is_month_end.all():
            return f"{months}ME"
        if recent.day.nunique() == 1:
            return months
    # Days stay at one time of day when the clocks change.
    is_days = line.step % _DAY == 0
    return f"{int(line.step // _DAY)}D" if is_days else f"{round(line.step * 1e6)}us"
