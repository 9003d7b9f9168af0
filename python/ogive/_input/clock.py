"""Each row's time: from the `time` argument of `fit`, or from a sorted index of dates."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from ogive._input import vectors
from ogive._input.alignment import index_of
from ogive.errors import DataError

# An index with fewer dates than this labels groups of rows, and is not a clock.
_LEAST_DATES = 10


def holds_dates(values: Any) -> bool:
    series = vectors.as_series(values)
    return series is not None and (series.dtype.is_temporal() or hasattr(values, "dt"))


def read(time: Any, X: Any, rows: int) -> NDArray[np.float64] | None:
    """Numbers in the order of the rows' times, or None if nothing says that there are any."""
    if time is None:
        return _of_index(index_of(X))
    series = vectors.as_series(time)
    if series is not None and holds_dates(time):
        _reject_missing(series.is_null().to_numpy())
        is_period = series.dtype == nw.Unknown
        return _ranks(vectors.as_array(time if is_period else series.to_numpy(), "time", rows))
    array = vectors.as_array(time if series is None else series.to_numpy(), "time", rows)
    if array.ndim != 1:
        raise DataError(f"time must be one column, not of shape {array.shape}")
    if array.dtype.kind in "US" or any(isinstance(cell, str) for cell in array[:100].tolist()):
        raise DataError("time holds text; parse it first, as with pandas.to_datetime")
    _reject_missing(np.asarray((array != array) | np.equal(array, np.array(None))))
    return _ranks(array)


def _reject_missing(is_missing: NDArray[np.bool_]) -> None:
    vectors.reject_rows(is_missing, "time", "missing value", "Give each row its time")


def _ranks(times: NDArray[Any]) -> NDArray[np.float64]:
    try:
        distinct, ranks = np.unique(times, return_inverse=True)
    except TypeError as error:
        raise DataError(f"time has values that cannot be put in order: {error}") from error
    if len(distinct) == 1 < len(times):
        raise DataError("time is the same in every row, so it cannot put them in order")
    return ranks.astype(np.float64)


def _of_index(index: Any) -> NDArray[np.float64] | None:
    """Of several levels, any one may hold the dates."""
    if index is None or not any(map(_is_dates, getattr(index, "levels", [index]))):
        return None
    if not (index.is_monotonic_increasing or index.is_monotonic_decreasing):
        return None
    dates = next(filter(_is_dates, map(index.get_level_values, range(index.nlevels))))
    ranks, distinct = dates.factorize(sort=True)
    return np.asarray(ranks, np.float64) if len(distinct) >= _LEAST_DATES else None


def _is_dates(index: Any) -> bool:
    return index.dtype.kind in "mM" or hasattr(index, "to_timestamp")
