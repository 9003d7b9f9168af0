"""Columns of X that give the response away: the response itself, IDs, and counters of the rows."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ogive._input import vectors
from ogive._input.tables import Block, as_frame, by_column
from ogive.errors import DataError

# Fewer rows than this can have distinct whole numbers by chance.
_LEAST_ROWS = 8
# In a shorter table, consecutive numbers are as likely to be years or doses.
_LEAST_ROWS_TO_COUNT = 20
# A counter spans at most this many times its rows, since some may have been dropped or held back.
_COUNTER_SPAN = 2
_ID_NAME = re.compile(
    r"""
    (?i: (.*[\W_])? (id|uid|idx|identifier) | id[\W_].*     # id, order_id, ID no
       | (row|record|case|obs) [\W_]? (id|no|num|number|names?)?
       | index | level_0 | unnamed:\ \d+ | \#? )            # as pandas and R write them
    | .*[a-z] (ID|Id)                                       # PassengerId
    """,
    re.VERBOSE,
)


def reject_response_in_x(X: Any, y: Any, names: list[str]) -> None:
    """`names` are X's inputs. A table that is its own response, as for an autoencoder, passes."""
    if (series := vectors.as_series(y)) is not None:
        responses = [series]
    elif (table := as_frame(y)) is not None and not {*names} <= {*map(str, table.columns)}:
        responses = list(map(table.get_column, table.columns))
    else:
        return
    for response in responses:
        if str(response.name) in names and (frame := as_frame(X)) is not None:
            label = next(each for each in frame.columns if str(each) == str(response.name))
            cells = frame.get_column(label)
            if cells.drop_nulls().to_list() == response.drop_nulls().to_list():
                raise DataError(
                    f"X has the response itself, as column {response.name!r}, so the model would "
                    f"only copy it. Drop it from X, or pass y={response.name!r}"
                )


def _are_distinct_and_whole(cells: NDArray[Any]) -> bool:
    least = max(_LEAST_ROWS, len(cells) / 2)
    cells = cells[~np.isnan(cells)]
    is_whole = len(cells) >= least and bool((cells == np.floor(cells)).all())
    return is_whole and len(np.unique(cells)) == len(cells)


def identifiers(names: list[str], blocks: list[Block], rows: Any) -> list[int]:
    """The numeric columns with an ID's name and a different whole number in each of these rows."""
    named = [index for index, name in enumerate(names) if _ID_NAME.fullmatch(name.strip())]
    columns = by_column(blocks) if named and len(names) > 1 else []
    return [
        index
        for index, cells in enumerate(columns)
        if index in named and not isinstance(cells, tuple) and _are_distinct_and_whole(cells[rows])
    ]


def counters(blocks: list[Block], rows: NDArray[np.intp]) -> Iterator[int]:
    """The columns that number these rows, in any order."""
    if len(rows) < _LEAST_ROWS_TO_COUNT:
        return
    first = 0
    for block in blocks:
        if isinstance(block, tuple):
            first += 1
            continue
        head = np.sort(block[rows[:_LEAST_ROWS]], axis=0)
        may_count = ~(head > np.floor(head)).any(axis=0) & (head[1:] != head[:-1]).all(axis=0)
        for index in np.flatnonzero(may_count).tolist():
            cells = block[rows, index]
            span = np.fmax.reduce(cells) - np.fmin.reduce(cells)
            if span < _COUNTER_SPAN * len(rows) and _are_distinct_and_whole(cells):
                yield first + index
        first += block.shape[1]
