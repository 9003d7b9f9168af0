"""The arguments of a fit, cut into partitions that have the same rows of each."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from ogive._common.extras import extra
from ogive._common.mappings import ByName
from ogive._common.messages import counted
from ogive._input import vectors
from ogive._input.alignment import check_row_order
from ogive._input.tables import as_frame
from ogive.errors import DataError

# A mapped file of more bytes than this is read in partitions of about that many.
LARGE_FILE = 1 << 27
_PARTITION_BYTES = 1 << 25

# "X" and the other arguments, for some rows. Dask looks for delayed values inside a plain dict.
type Partition = ByName


def is_lazy(values: object) -> bool:
    return (
        type(values) is not np.ndarray
        and type(values).__module__.startswith("dask")
        and hasattr(values, "to_delayed")
    )


def is_lazy_frame(values: object) -> bool:
    """Whether it is a Dask data frame or series, and not an array."""
    # Asked of the type, since finding a frame's divisions can compute it.
    return is_lazy(values) and hasattr(type(values), "divisions")


def is_large_file(X: object) -> bool:
    if not isinstance(X, np.memmap) or X.filename is None:
        return False
    # joblib maps large arguments, and its n_jobs must not change a result.
    return X.ndim == 2 and X.nbytes > LARGE_FILE and "joblib_memmapping" not in str(X.filename)


def is_by_row(values: object) -> bool:
    """Whether an argument has an entry for each row, unlike a fraction or a column's name."""
    return not (values is None or np.isscalar(values))


def whole_rows(collection: Any) -> Any:
    """With no chunks along the columns."""
    is_wide = not is_lazy_frame(collection) and collection.ndim == 2
    return collection.rechunk({1: -1}) if is_wide else collection


def _delayed(collection: Any) -> list[Any]:
    # Optimised apart, X and y would each read the source, and might be partitioned differently.
    return list(np.ravel(np.array(whole_rows(collection).to_delayed(optimize_graph=False), object)))


def _lengths(collection: Any, *, compute: bool) -> list[int] | None:
    if not is_lazy_frame(collection) and not np.isnan(collection.chunks[0]).any():
        return list(collection.chunks[0])
    dask = extra("dask")
    return list(dask.compute(*map(dask.delayed(len), _delayed(collection)))) if compute else None


def _cut(values: Any, name: str, lengths: list[int]) -> list[Any]:
    """An argument that is in memory."""
    table = as_frame(values)
    table = vectors.as_series(values) if table is None else table  # type: ignore[assignment]
    ends = list(pairwise(accumulate(lengths, initial=0)))
    if table is None:
        array = vectors.as_array(values, name, sum(lengths))
        return [array[start:end] for start, end in ends]
    _check_length(name, len(table), sum(lengths))
    return [table[start:end].to_native() for start, end in ends]


def _check_length(name: str, rows: int, expected: int) -> None:
    if rows != expected:
        raise DataError(f"{name} has {counted(rows, 'row')}, but X has {expected}")


def _join_rows(pieces: list[tuple[Any, int, int]]) -> Any:
    if isinstance(pieces[0][0], np.ndarray):
        return np.concatenate([piece[start:end] for piece, start, end in pieces])
    return extra("pandas").concat([piece.iloc[start:end] for piece, start, end in pieces])


def _recut(pieces: list[Any], own: list[int], name: str, lengths: list[int]) -> list[Any]:
    _check_length(name, sum(own), sum(lengths))
    starts = np.array([0, *accumulate(own)])

    def rows(start: int, end: int) -> Any:
        first = min(int(starts.searchsorted(start, "right")), len(own)) - 1
        used = range(first, max(int(starts.searchsorted(end)), first + 1))
        spans = [(pieces[at], max(start - starts[at], 0), end - starts[at]) for at in used]
        return extra("dask").delayed(_join_rows)(spans)

    return [rows(*ends) for ends in pairwise(accumulate(lengths, initial=0))]


def _reorderings(values: Any) -> set[str]:
    if not is_lazy_frame(values):
        return set()
    from ogive._dask import expressions

    return expressions.reorderings(values)


def are_of_one_frame(X: Any, values: Any) -> bool:
    if not (is_lazy_frame(X) and is_lazy_frame(values)):
        return False
    from ogive._dask import expressions

    return expressions.have_same_rows(X, values)


def _no_fixed_order(name: str) -> DataError:
    return DataError(
        f"{name} comes from a join, a grouping, a sort, set_index or a shuffle, so its rows have "
        "no fixed order to be paired by. Give X, y and the rest as columns of one data frame, or "
        "persist it first"
    )


def _check_reordered_alike(X: Any, values: Any, name: str) -> None:
    if _reorderings(X) != _reorderings(values):
        raise _no_fixed_order("X" if _reorderings(X) - _reorderings(values) else name)


def _sizes_by_position(X: Any) -> list[int]:
    if _reorderings(X):
        raise _no_fixed_order("X")
    return _lengths(X, compute=True) or []


def whole(X: Any, values: Any, name: str) -> Any:
    """An argument as one delayed value, whose rows are those of the Dask collection X in order."""
    sizes = _sizes_by_position(X)
    check_row_order(X=X, **{name: values})
    _check_reordered_alike(X, values, name)
    if not is_lazy(values):
        return extra("dask").delayed(_cut(values, name, [sum(sizes)])[0], traverse=False)
    return _recut(_delayed(values), _lengths(values, compute=True) or [], name, [sum(sizes)])[0]


def _aligned(X: Any, values: Any, name: str, sizes: Callable[[], list[int]]) -> list[Any]:
    """An argument's piece for each partition of a Dask collection."""
    count = X.npartitions if is_lazy_frame(X) else len(X.chunks[0])
    if not is_by_row(values):
        return [values] * count
    _check_reordered_alike(X, values, name)
    if not is_lazy(values):
        return [
            extra("dask").delayed(piece, traverse=False) for piece in _cut(values, name, sizes())
        ]
    pieces = _delayed(values)
    known = [_lengths(each, compute=False) for each in (X, values)]
    is_unknown = known == [None, None] or (
        None in known and is_lazy_frame(X) == is_lazy_frame(values)
    )
    if len(pieces) == count and (is_unknown or known[0] == known[1]):
        return pieces
    own = _lengths(values, compute=True) or []
    if None in known and own == _lengths(X, compute=True):
        return pieces
    return _recut(pieces, own, name, sizes())


def check_is_table(X: Any) -> None:
    if X.ndim != 2:
        raise DataError(f"X must be a table or a 2-D array, not of {X.ndim} dimensions")


def cut(X: Any, arguments: Mapping[str, Any]) -> list[Partition]:
    """For each partition, X and the other arguments by name."""
    check_row_order(X=X, **arguments)
    if is_lazy(X):
        check_is_table(X)
        sizes = cache(partial(_sizes_by_position, X))
        columns = {name: _aligned(X, values, name, sizes) for name, values in arguments.items()}
        columns["X"] = _delayed(X)
    else:
        rows = np.shape(X)[0]
        count = -(-getattr(X, "nbytes", 1) // _PARTITION_BYTES)
        lengths = np.diff(np.linspace(0, rows, count + 1, dtype=int)).tolist()
        columns = {
            name: _cut(values, name, lengths) if is_by_row(values) else [values] * count
            for name, values in {**arguments, "X": X}.items()
        }
        columns["first_row"] = [0, *accumulate(lengths[:-1])]
    return [
        dict(zip(columns, pieces, strict=True)) for pieces in zip(*columns.values(), strict=True)
    ]
