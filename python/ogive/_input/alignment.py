"""Rows are paired by position. This refuses arguments whose indexes show that to be a mistake."""

from itertools import combinations
from typing import Any

import numpy as np

from ogive._input.columns import is_from
from ogive.errors import DataError


def index_of(values: Any) -> Any:
    """A pandas object's index, and None for anything else."""
    is_pandas = is_from("pandas", "DataFrame", values) or is_from("pandas", "Series", values)
    return values.index if is_pandas else None


def check_row_order(**arguments: Any) -> None:
    """No two arguments may have the same index labels in different orders.

    Indexes with different labels say nothing of which rows belong together, and so pass.
    """
    if all(index_of(values) is None for values in arguments.values()):
        return
    # A Dask frame's index takes a pass to read, so it is read only to compare with one in memory.
    indexes = {
        name: values.index.compute() if _is_dask_frame(values) else index_of(values)
        for name, values in arguments.items()
    }
    indexed = [name for name, index in indexes.items() if index is not None]
    for first, second in combinations(indexed, 2):
        if _is_reordering(indexes[first], indexes[second]):
            caveat = "" if indexes[first].is_unique else " (once each row has a label of its own)"
            raise DataError(
                f"{first} and {second} have the same index in different orders, and rows are "
                f"paired by position. Pass {second}.loc[{first}.index] to pair them by "
                f"label{caveat}, or {second}.to_numpy() if position is right"
            )


def _is_dask_frame(values: Any) -> bool:
    return is_from("dask.dataframe", "DataFrame", values) or is_from(
        "dask.dataframe", "Series", values
    )


def _is_reordering(first: Any, second: Any) -> bool:
    if len(first) != len(second) or first.equals(second):
        return False
    if first.dtype != second.dtype or first.nlevels != second.nlevels:
        first = first.to_flat_index().astype(object)
        second = second.to_flat_index().astype(object)
    # Codes can be sorted even where the labels cannot.
    codes = first.append(second).factorize()[0].reshape(2, -1)
    return not np.array_equal(*codes) and np.array_equal(*np.sort(codes, axis=1))
