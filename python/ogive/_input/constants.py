"""Columns that were constant in training. A model ignores them, but another value there is outside
what it has seen."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ogive._input import columns
from ogive._input import text as _text
from ogive._input.inspection import Inspection
from ogive._input.tables import Block, Schema, Table, take
from ogive._views.encoding import KindName
from ogive.errors import DataError

# The extrapolation score of such a value, as of a level that training never had.
SCORE = 2.0
# Relative, so that a number is the same after a trip through float32.
_TOLERANCE = 1e-6


class Departure(NamedTuple):
    """The place of such a column, and which rows hold another value in it."""

    column: int
    is_other: NDArray[np.bool_]


def numbers_in_row(blocks: list[Block], row: int) -> list[float]:
    """NaN for a column of levels."""
    cells = ([np.nan] if isinstance(b, tuple) else b[0].tolist() for b in take(blocks, [row]))
    return [cell for block in cells for cell in block]


def learn(
    names: list[str], kinds: list[KindName], row: Sequence[float], inspection: Inspection
) -> dict[str, float | str]:
    """`kinds` are the core's, and `row` has a training row's numbers."""
    return {
        name: inspection.tallies[name].counts.most_common(1)[0][0]
        if name in inspection.tallies
        else number
        for name, kind, number in zip(names, kinds, row, strict=True)
        if kind == "constant"
    }


def departures(schema: Schema, table: Table) -> Iterator[Departure]:
    """For each such column that the table has."""
    is_by_name = schema.is_labelled and table.is_labelled
    for name, value in (schema.constants or {}).items():
        place = schema.names.index(name)
        if is_by_name and name not in table.names:
            continue
        try:
            column = table.read(name if is_by_name else table.names[place])
        except DataError:
            yield Departure(place, np.full(table.rows, True))
            continue
        if isinstance(column, columns.Coded):
            differs = [_differs(cell, value) for cell in column.values]
            yield Departure(place, np.array([*differs, False])[column.codes])
        else:
            yield Departure(place, _numbers_differ(column, value))


def _as_number(cell: Any) -> float | None:
    text = _text.trimmed(str(cell))
    try:
        return float({"true": "1", "false": "0"}.get(text.lower(), text))
    except ValueError:
        return None


def _numbers_differ(cells: NDArray[Any], value: float | str) -> NDArray[np.bool_]:
    if (number := _as_number(value)) is None:
        return np.asarray(~np.isnan(cells))
    return np.asarray(np.abs(cells - np.float64(number)) > _TOLERANCE * abs(number))


def _differs(cell: Any, value: float | str) -> bool:
    if (number := _as_number(cell)) is not None:
        return bool(_numbers_differ(np.array(number), value))
    return bool(_text.trimmed(str(cell)) != _text.trimmed(str(value)))
