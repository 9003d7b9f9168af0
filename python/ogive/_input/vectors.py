"""The arguments that have an entry for each row: responses, labels, weights, offsets and groups."""

from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from ogive._common.messages import counted, listed
from ogive._input import columns as _columns
from ogive._input import problems as _problems
from ogive._input import text
from ogive._input.tables import as_frame
from ogive.errors import DataError, DataTypeError, LimitError


class Numbers(NamedTuple):
    """An argument of numbers, as rows × columns."""

    matrix: NDArray[np.float64]
    # None unless they came from a table.
    names: list[str] | None
    is_flat: bool

    def in_order(self, names: list[str] | None) -> NDArray[np.float64]:
        if names is None or self.names is None or self.names == names:
            return self.matrix
        return self.matrix[:, column_places(self.names, names)]


class Labels(NamedTuple):
    """An argument of any values that can be told apart, and their type."""

    coded: _columns.Coded
    dtype: np.dtype[Any]


def column_places(given: list[str], names: list[str]) -> list[int]:
    """Where each of the responses' names is among the given columns of y."""
    if sorted(given) != sorted(names):
        raise DataError(f"y has the columns {listed(given)}, not {listed(names)}")
    return [given.index(name) for name in names]


def as_series(values: Any) -> nw.Series[Any] | None:
    if isinstance(values, np.ndarray):
        return None
    if type(values).__module__ == "pyarrow.lib" and not hasattr(values, "num_chunks"):
        import pyarrow

        values = pyarrow.chunked_array([values]) if isinstance(values, pyarrow.Array) else values
    series = nw.from_native(values, series_only=True, pass_through=True)
    return series if isinstance(series, nw.Series) else None


def series_names(values: Any) -> list[str]:
    """The name of a column that has one, and otherwise none."""
    series = as_series(values)
    return [str(series.name)] if series is not None and series.name else []


def numbered(letter: str, count: int) -> list[str]:
    """Names for columns that have none."""
    return [letter] if count == 1 else [f"{letter}{index}" for index in range(count)]


def as_array(values: Any, name: str, rows: int) -> NDArray[Any]:
    if isinstance(values, str):
        raise DataError(f"{name} must be the column itself, as in table[{values!r}], not its name")
    if issparse(values):
        raise DataTypeError(f"{name} is sparse; pass a dense array")
    if isinstance(values, np.ma.MaskedArray) and np.any(values.mask):
        values = np.where(values.mask, np.array(None), values.data.astype(object))
    try:
        array = np.asarray(values)
        if array.dtype.kind == "U" and isinstance(values, list | tuple):
            # NumPy would turn a NaN among text into the text "nan".
            objects = np.asarray(values, dtype=object)
            array = array if (objects == array).all() else objects
    except ValueError as error:
        raise DataError(f"{name} is not an array: {error}") from error
    if array.dtype.kind == "c":
        raise DataError(f"Complex data not supported in {name}")
    if array.ndim not in (1, 2) or len(array) != rows or not array.size:
        raise DataError(f"{name} has shape {array.shape}, but X has {counted(rows, 'row')}")
    return array


def numbers(values: Any, name: str, rows: int) -> Numbers:
    if type(values) is np.ndarray and values.shape == (rows,) and values.dtype.kind == "f":
        return Numbers(
            _columns.as_floats(values).astype(np.float64, copy=False)[:, None], None, True
        )
    names = None
    if (series := as_series(values)) is not None:
        columns = [_columns.read_series(series, name)]
        is_flat = True
    elif (frame := as_frame(values)) is not None and frame.columns:
        names = [str(label) for label in frame.columns]
        is_flat = False
        columns = [
            _columns.read_series(column, name) for column in map(frame.get_column, frame.columns)
        ]
    else:
        array = as_array(values, name, rows)
        columns = [_columns.read_array(c, name) for c in array.reshape(rows, -1).T]
        is_flat = array.ndim == 1
    titles = [f"{name} (column {each!r})" for each in names] if names else [name] * len(columns)
    if problems := list(
        filter(None, map(_columns.text_among_numbers, columns, titles, strict=True))
    ):
        raise _problems.error(problems)
    vectors = [_columns.as_numbers(column, name) for column in columns]
    matrix = vectors[0][:, None] if len(vectors) == 1 else np.column_stack(vectors)
    return Numbers(as_array(matrix, name, rows).astype(np.float64, copy=False), names, is_flat)


def labels(values: Any, name: str, rows: int) -> Labels:
    if (series := as_series(values)) is None and (frame := as_frame(values)) is not None:
        if len(frame.columns) != 1:
            raise DataError(f"{name} must be one column, not of shape {frame.shape}")
        series = frame.get_column(frame.columns[0])
    if series is not None:
        series = _columns.decoded(series)
        has_gaps = series.dtype == nw.Boolean and series.null_count()
        values = np.array(series.to_list(), dtype=object) if has_gaps else series.to_numpy()
    array = as_array(values, name, rows)
    if array.size != rows:
        raise DataError(f"{name} must be one column, not of shape {array.shape}")
    if array.dtype.kind in "biuf":
        return Labels(_columns.factorise_numbers(array.ravel()), array.dtype)
    return Labels(_columns.factorise(array.ravel().tolist(), name), array.dtype)


def reject_rows(is_bad: NDArray[np.bool_], name: str, problem: str, advice: str) -> None:
    if is_bad.any():
        raise DataError(
            f"{name} has {counted(int(is_bad.sum()), problem)}, first in row {is_bad.argmax()}. "
            f"{advice}"
        )


def weights(values: Any, rows: int, *, is_partition: bool = False) -> NDArray[np.float64] | None:
    if values is None:
        return None
    read = numbers(np.full(rows, values) if np.isscalar(values) else values, "sample_weight", rows)
    if read.matrix.shape[1] != 1:
        raise DataError(f"sample_weight must be one column, not of shape {read.matrix.shape}")
    weights = np.ascontiguousarray(read.matrix[:, 0])
    is_bad = ~np.isfinite(weights) | (weights < 0)
    reject_rows(
        is_bad, "sample_weight", "negative, missing or infinite value", "Use 0 to leave a row out"
    )
    if is_partition and weights.max() <= 1e12:
        return weights
    if not weights.any():
        raise DataError("every sample_weight is zero; at least one must be above zero")
    if not 1e-12 <= weights.max() <= 1e12:
        raise LimitError(
            "the largest sample_weight must be within the limits 1e-12 and 1e12; rescale them"
        )
    return weights


def offset(values: Any, rows: int, n_outputs: int) -> NDArray[np.float64] | None:
    if values is None:
        return None
    matrix = numbers(
        np.full(rows, values) if np.isscalar(values) else values, "offset", rows
    ).matrix
    if matrix.shape[1] not in (1, n_outputs):
        raise DataError(f"offset has {matrix.shape[1]} columns, but needs 1 or {n_outputs}")
    return np.broadcast_to(matrix, (rows, n_outputs))


def group_labels(values: Any, rows: int) -> _columns.Coded:
    coded = labels(values, "groups", rows).coded
    reject_rows(coded.codes < 0, "groups", "missing value", "Give each row a group")
    bare = list(map(text.trimmed, coded.values))
    if bare == coded.values:
        return coded
    merged = _columns.factorise(bare, "groups")
    return _columns.Coded(merged.codes[coded.codes], merged.values)


def groups_for_splitter(values: Any, rows: int) -> Any:
    """As they were given, unless white space would make the splitter part a group's rows."""
    if values is None:
        return None
    merged = group_labels(values, rows)
    is_unchanged = len(merged.values) == len(labels(values, "groups", rows).coded.values)
    return values if is_unchanged else np.array(merged.values, object)[merged.codes]


def groups(values: Any, rows: int) -> NDArray[np.uint32] | None:
    if values is None:
        return None
    codes = group_labels(values, rows).codes
    # Numbered by first appearance, so that the labels' type and order do not matter.
    _, firsts, positions = np.unique(codes, return_index=True, return_inverse=True)
    return firsts[positions].astype(np.uint32)
