"""Arguments with a value for each row that are given as the name of a column of X."""

from typing import Any

from ogive._common.messages import listed
from ogive._input import clock
from ogive._input.columns import is_from
from ogive._input.tables import as_frame
from ogive.errors import DataError

_NAMEABLE = ("y", "sample_weight", "groups", "time")


def take_out(X: Any, by_row: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """X without the named columns, and the arguments with them. A clock of numbers stays in X."""
    names = {key: by_row[key] for key in _NAMEABLE if isinstance(by_row.get(key), str)}
    if not names:
        return X, by_row
    columns = {key: column(X, name, key) for key, name in names.items()}
    gone = {name for key, name in names.items() if key != "time" or clock.holds_dates(columns[key])}
    frame = None if is_from("dask.dataframe", "DataFrame", X) else as_frame(X)
    rest = X.drop(columns=[*gone]) if frame is None else frame.drop(*gone).to_native()
    return rest, by_row | columns


def column(X: Any, values: Any, argument: str) -> Any:
    """The column of X that `values` names, or else `values` itself."""
    if not isinstance(values, str):
        return values
    is_dask = is_from("dask.dataframe", "DataFrame", X)
    frame = None if is_dask else as_frame(X)
    known = list(X.columns) if is_dask else [] if frame is None else frame.columns
    if values not in known:
        has = f"it has {listed(known)}" if known else "it has no names"
        raise DataError(f"{argument}={values!r} names no column of X: {has}")
    return X[values] if frame is None else frame.get_column(values).to_native()
