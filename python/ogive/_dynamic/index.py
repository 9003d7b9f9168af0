"""What a pandas index says about the samples' times."""

from typing import Any, NamedTuple

import numpy as np

from ogive import _text
from ogive._alignment import index_of
from ogive._messages import counted, warn
from ogive.errors import DataError

# An index with more irregular steps than this share is not a series with a few gaps.
_MOST_JUMPS = 0.05
_DAY = 86_400


class Spacing(NamedTuple):
    # The rows that follow a gap, or begin another experiment.
    jumps: list[int]
    # The usual step, which for dates is in seconds.
    step: float = 1.0
    is_dates: bool = False


def spacing(values: Any, *, quiet: bool = False) -> Spacing:
    """Samples may be skipped, as after `dropna`, and outer levels tell experiments apart."""
    if (index := index_of(values)) is None or len(index) < 3:
        return Spacing([])
    is_new = np.zeros(len(index) - 1, bool)
    for codes in index.codes[:-1] if index.nlevels > 1 else ():
        is_new |= np.diff(codes) != 0
    index = index.get_level_values(-1)
    index = index.to_timestamp() if hasattr(index, "to_timestamp") else index
    is_dates = index.dtype.kind in "mM"
    if not quiet and isinstance(index[0], str) and _text.is_date(index[0]):
        warn(
            f"the index holds dates as text, such as {index[0]!r}, so any gaps in it go unseen. "
            "Parse it with pandas.to_datetime"
        )
    if is_new.all() or not (is_dates or index.dtype.kind in "iuf"):
        return Spacing([] if is_new.all() else (np.flatnonzero(is_new) + 1).tolist())
    steps = np.diff(np.asarray((index - index[0]).total_seconds() if is_dates else index, float))
    step = float(np.median(steps[~is_new]))
    if is_dates and step < 0:
        raise DataError("the index runs backwards in time; sort the rows with sort_index()")
    # Working days run on over weekends and holidays.
    is_working_days = step == _DAY and index.dtype.kind == "M" and (index.day_of_week < 5).all()
    ratios = steps / (step or 1)
    is_jump = ~is_new & ~((ratios > 0) & (ratios <= (5.5 if is_working_days else 1.5)))
    if is_jump.sum() > max(1, _MOST_JUMPS * len(steps)):
        if not quiet and getattr(index, "freq", None) is None:
            warn(
                f"the index is uneven at {counted(int(is_jump.sum()), 'row')}, first row "
                f"{is_jump.argmax() + 1}, and the rows are taken as evenly spaced in time. "
                "Resample them, or reset the index if they are"
            )
        is_jump[:] = False
    return Spacing((np.flatnonzero(is_jump | is_new) + 1).tolist(), step, is_dates)


def warn_if_shifted(u: Any, y: Any, name: str) -> None:
    first, second = index_of(u), index_of(y)
    if first is None or second is None or first[: len(second)].equals(second):
        return
    if first.dtype == second.dtype:
        warn(
            f"u and {name} have different indexes, and rows are paired by position: the first of "
            f"{name} goes with the first of u. Align them, or pass {name}.to_numpy() if that is "
            "right"
        )


def moment(values: Any, row: int) -> float | None:
    """A row's date in seconds, if the index is of dates."""
    index = index_of(values)
    is_dated = index is not None and len(index) and index.nlevels == 1 and index.dtype.kind == "M"
    return float(index[row].timestamp()) if is_dated else None
