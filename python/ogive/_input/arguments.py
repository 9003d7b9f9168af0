"""The arguments that have a value for each row, some of which may name a column of X."""

from dataclasses import dataclass, replace
from typing import Any, Self

from ogive._common.mappings import ByName
from ogive._common.messages import listed
from ogive._input import clock
from ogive._input.columns import is_from
from ogive._input.tables import as_frame
from ogive.errors import DataError

_NAMEABLE = ("y", "sample_weight", "groups", "time")


@dataclass(frozen=True)
class Arguments:
    """Those of `fit`, as the user gave them."""

    X: Any
    y: Any
    sample_weight: Any = None
    validation: Any = None
    groups: Any = None
    offset: Any = None
    time: Any = None

    def by_name(self) -> ByName:
        return dict(vars(self))

    def with_columns_taken_out(self) -> Self:
        """Each name becomes its column, which leaves X unless it is a time in numbers."""
        X = self.X
        given = self.by_name()
        names = {key: given[key] for key in _NAMEABLE if isinstance(given[key], str)}
        if not names:
            return self
        columns = {key: named_column(X, name, key) for key, name in names.items()}
        gone = {
            name for key, name in names.items() if key != "time" or clock.holds_dates(columns[key])
        }
        frame = None if is_from("dask.dataframe", "DataFrame", X) else as_frame(X)
        rest = X.drop(columns=[*gone]) if frame is None else frame.drop(*gone).to_native()
        return replace(self, X=rest, **columns)

    def time_name(self) -> object:
        """The name of the column that was given as the time, if it has one."""
        return self.time if isinstance(self.time, str) else getattr(self.time, "name", None)


def named_column(X: Any, values: Any, argument: str) -> Any:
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
