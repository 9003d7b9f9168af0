"""Tables and arrays as blocks of columns for the core, and their matching to a fitted model."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any, cast

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.exceptions import DuplicateError
from numpy.typing import NDArray
from scipy.sparse import issparse

from ogive._common.messages import listed, warn
from ogive._input import columns as _columns
from ogive._input.columns import is_from
from ogive._input.inspection import Inspection, column_title
from ogive._input.problems import Problem
from ogive._views.notes import SchemaNotes
from ogive.errors import DataError, DataTypeError

# Some numeric columns as a matrix, or one column of levels as (codes, names).
type Block = NDArray[np.floating[Any]] | tuple[NDArray[np.int32], list[str]]
_FEW_ROWS = 50
# Up to this many cells, copying a table of numbers is quicker than getting its columns.
_FEW_CELLS = 1 << 21


@dataclass(frozen=True)
class Schema:
    """The columns that a model was fitted on."""

    names: list[str]
    # "numeric", "levels" or "ignored".
    kinds: list[str]
    # Whether the names came from a table, and whether they were all text there.
    is_labelled: bool
    is_named: bool
    # For each ordered categorical, the levels that the model keeps by name, in that order.
    level_orders: dict[str, list[str]] | None = None
    # Models from 0.1.0 name a level of float32 by all the digits of its float64.
    shortens_floats: bool = False
    # The value of each column that is ignored for having had only one.
    constants: dict[str, float | str] | None = None

    def to_notes(self) -> SchemaNotes:
        return cast(SchemaNotes, asdict(self))

    def feature_names(self) -> NDArray[np.object_]:
        if not self.is_named:
            raise AttributeError("the model was fitted without column names")
        return np.array(self.names, dtype=object)


def count_rows(blocks: list[Block]) -> int:
    first = blocks[0]
    return len(first[0] if isinstance(first, tuple) else first)


def take(blocks: list[Block], rows: Any) -> list[Block]:
    return [
        (block[0][rows], block[1]) if isinstance(block, tuple) else block[rows] for block in blocks
    ]


def by_column(blocks: list[Block]) -> list[Block]:
    return [
        part
        for block in blocks
        for part in ([block] if isinstance(block, tuple) else np.hsplit(block, block.shape[1]))
    ]


def named_columns(names: list[str], blocks: list[Block]) -> Iterator[tuple[str, Block]]:
    """Lazily, since only an error needs them."""
    yield from zip(names, by_column(blocks), strict=True)


def kinds(blocks: list[Block]) -> list[str]:
    by_block = (["levels"] if isinstance(b, tuple) else ["numeric"] * b.shape[1] for b in blocks)
    return [kind for block in by_block for kind in block]


def join(tables: list[list[Block]]) -> list[Block]:
    """The rows of several tables of the same columns."""

    def joined(*parts: Any) -> Block:
        if not isinstance(parts[0], tuple):
            return np.vstack(parts)
        coded = _columns.joined([_columns.Coded(*part) for part in parts])
        return coded.codes, coded.values

    return (
        tables[0] if len(tables) == 1 else list(map(joined, *map(by_column, tables), strict=True))
    )


def row_blocks(row: Table, schema: Schema, estimator: str) -> list[Block]:
    """Of a `row_table`, whose cells are already in the schema's order."""
    return row.blocks_like(replace(schema, is_named=False), estimator)


def row_table(row: Any, schema: Schema, title: str) -> Table:
    """One row, by name if it has keys and otherwise in order."""
    if hasattr(row, "keys") and getattr(row, "ndim", 1) == 1:
        by_name = {str(key): cell for key, cell in row.items()}
        used = zip(schema.names, schema.kinds, strict=True)
        if missing := [name for name, kind in used if kind != "ignored" and name not in by_name]:
            raise DataError(f"{title} lacks {listed(missing)}; give None for a missing cell")
        row = [by_name.get(name) for name in schema.names]
    if isinstance(row, str) or not np.iterable(row) or getattr(row, "ndim", 1) != 1:
        raise DataError(
            f"{title} must be one row: a dict, or a 1-D array of {listed(schema.names)}"
        )
    return Table(np.fromiter(row, object)[None], title, schema.names)


def _as_one_matrix(X: Any) -> NDArray[Any] | None:
    """A small data frame that has nothing but plain numbers."""
    if is_from("pandas", "DataFrame", X):
        # pandas would hand over a categorical's numbers as if they were plain ones.
        is_plain = X.size <= _FEW_CELLS and all(
            isinstance(each, np.dtype) and each.kind in "iuf" for each in set(X.dtypes.tolist())
        )
    elif is_from("polars", "DataFrame", X):
        is_plain = X.height * X.width <= _FEW_CELLS and all(
            each.is_float() for each in set(X.dtypes)
        )
    else:
        return None
    return np.asarray(X.to_numpy()) if is_plain else None


def plain_blocks(X: Any, schema: Schema) -> list[Block] | None:
    """The quick way for numbers in just the schema's columns; None for anything else."""
    if "levels" in schema.kinds:
        return None
    if type(X) is np.ndarray:
        matrix = None if schema.is_named or X.dtype.kind != "f" else X
    else:
        is_same = hasattr(X, "columns") and _labels(X.columns) == schema.names
        matrix = _as_one_matrix(X) if is_same else None
    if matrix is None or matrix.shape[1:] != (len(schema.names),) or not len(matrix):
        return None
    return [_columns.as_floats(matrix)]


def _labels(columns: Any) -> Any:
    return columns.tolist() if hasattr(columns, "tolist") else columns


def few_rows(X: Any, schema: Schema) -> list[dict[Any, Any]]:
    """A small data frame's rows, which are quicker to get than its columns; otherwise none."""
    is_pandas = is_from("pandas", "DataFrame", X)
    if not (is_pandas or is_from("polars", "DataFrame", X)) or not schema.is_named:
        return []
    if len(X) > _FEW_ROWS or len(set(names := list(X.columns))) < len(names):
        return []
    rows = X.to_numpy(object).tolist() if is_pandas else X.rows()
    return [dict(zip(names, row, strict=True)) for row in rows]


def as_frame(values: Any) -> nw.DataFrame[Any] | None:
    if isinstance(values, np.ndarray):
        return None
    if is_from("pyarrow", "RecordBatch", values):
        import pyarrow

        values = pyarrow.Table.from_batches([values])
    try:
        frame = nw.from_native(values, pass_through=True)
    except DuplicateError as error:
        raise DataError(f"column names must differ; rename them. {error}") from error
    if isinstance(frame, nw.LazyFrame):
        raise DataTypeError("the table is lazy; collect it first")
    return frame if isinstance(frame, nw.DataFrame) else None


def _as_matrix(X: Any, title: str) -> NDArray[Any]:
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "biufmM":
        return X
    if issparse(X):
        raise DataTypeError(
            f"{title} is sparse, and ogive takes dense data. Pass {title}.toarray(), or pass the "
            "table from before one-hot encoding: text and categorical columns are encoded inside"
        )
    from sklearn.utils import check_array

    if isinstance(X, np.ma.MaskedArray):
        X = np.where(X.mask, np.nan, X.data)
    try:
        array = np.asarray(X)
        if array.dtype.kind in "US" and not isinstance(X, np.ndarray):
            array = np.asarray(X, dtype=object)
        return np.asarray(check_array(array, dtype=None, ensure_all_finite=False, input_name=title))
    except (TypeError, ValueError) as error:
        raise DataError(f"{title} must be a table or a 2-D array. {error}") from error


class Table:
    """The user's X, not yet converted."""

    def __init__(self, X: Any, title: str = "X", names: list[str] | None = None) -> None:
        """`names` are for an array's columns, if there are as many."""
        self._frame = as_frame(X)
        self._title = title
        if self._frame is None:
            self._matrix = _as_matrix(X, title)
            self.rows, width = self._matrix.shape
            is_given = names is not None and len(names) == width
            self.names = (
                list(names)
                if names and is_given
                else [f"{title.lower()}{index}" for index in range(width)]
            )
            self._labels: dict[str, Any] = dict(zip(self.names, range(width), strict=True))
        else:
            self.rows = len(self._frame)
            labels = self._frame.columns
            self.names = [str(label) for label in labels]
            self._labels = dict(zip(self.names, labels, strict=True))
            if len(self._labels) < len(labels):
                twice = [name for name, times in Counter(self.names).items() if times > 1]
                raise DataError(
                    f"{self._title} has more than one column named {listed(twice)}; rename them"
                )
            if not labels or not self.rows:
                raise DataError(
                    f"{self._title} is empty: it has {self.rows} rows and {len(labels)} columns"
                )

    @property
    def is_labelled(self) -> bool:
        return self._frame is not None

    @property
    def is_named(self) -> bool:
        return all(isinstance(label, str) for label in self._labels.values())

    def read(self, name: str) -> _columns.Column:
        label = self._labels[name]
        if self._frame is None:
            return _columns.read_array(self._matrix[:, label], column_title(name))
        if self._frame.implementation.is_pandas():
            # Plain numbers are spared the way through narwhals.
            cells = self._frame.to_native()[label]
            if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biuf":
                return _columns.as_floats(cells.to_numpy())
            return _columns.read_series(nw.from_native(cells, series_only=True), column_title(name))
        return _columns.read_series(self._frame.get_column(label), column_title(name))

    def pop(self, name: str) -> _columns.Column:
        if name not in self.names or len(self.names) == 1:
            raise DataError(
                f"{self._title} has no column {name!r} beside its inputs; it has "
                f"{listed(self.names)}"
            )
        self.names.remove(name)
        return self.read(name)

    def take_out(self, name: str) -> Any:
        """A column as it is, which may be the only one."""
        if self._frame is None or name not in self.names:
            raise DataError(f"{self._title} has no column {name!r}; it has {listed(self.names)}")
        self.names.remove(name)
        return self._frame.get_column(self._labels[name])

    def _whole(self) -> list[Block] | None:
        matrix = self._matrix if self._frame is None else _as_one_matrix(self._frame.to_native())
        is_whole = (
            matrix is not None
            and matrix.shape[1] == len(self.names)
            and matrix.dtype.kind in "biuf"
        )
        return [_columns.as_floats(matrix)] if matrix is not None and is_whole else None

    def numbers(self) -> NDArray[np.floating[Any]]:
        """As one matrix, which every column must fit."""
        if (whole := self._whole()) and not isinstance(whole[0], tuple):
            return whole[0]
        inspection = Inspection()
        columns = [self._read_numbers(name, inspection) for name in self.names]
        inspection.conclude(zip(self.names, columns, strict=True))
        return np.hstack(columns)

    def _read_or_note(
        self, name: str, inspection: Inspection, *, as_levels: bool = False
    ) -> _columns.Column:
        """A column that cannot be read is noted and left blank, so that the others are tried."""
        try:
            if as_levels and self._frame is None and self._matrix.dtype == object:
                # A category may be of any type, such as a period, and a lone row has it bare.
                cells = self._matrix[:, self._labels[name]].tolist()
                return _columns.factorise(cells, column_title(name))
            return self.read(name)
        except DataError as error:
            inspection.problems[name] = Problem.of_error(error)
            return np.full(self.rows, np.nan)

    def _read_numbers(self, name: str, inspection: Inspection) -> NDArray[np.floating[Any]]:
        column = _columns.with_booleans_read(self._read_or_note(name, inspection))
        if problem := _columns.text_among_numbers(column, column_title(name)):
            inspection.problems[name] = problem
            column = np.full(self.rows, np.nan)
        return _columns.as_numbers(column, column_title(name))[:, None]

    def inspect(self, inspection: Inspection) -> list[Block]:
        """Each column by its own type. Findings go to `inspection`, for the caller to conclude."""

        def block(name: str) -> Block:
            column = self._read_or_note(name, inspection)
            if not isinstance(column, _columns.Coded):
                return column[:, None]
            inspection.add_levels(name, column)
            return _columns.as_levels(column)

        return self._whole() or [block(name) for name in self.names]

    def blocks_like(self, schema: Schema, estimator: str) -> list[Block]:
        """The schema's columns, in its order and of its types."""
        inspection = Inspection()
        if lacking := self._lacking(schema):
            inspection.problems |= lacking
            names = schema.names
        else:
            names = self.match(schema, estimator)
        if "levels" not in schema.kinds and names == self.names and (whole := self._whole()):
            return whole

        def block(name: str, kind: str) -> Block:
            if kind == "ignored" or name not in self._labels:
                return np.broadcast_to(np.nan, (self.rows, 1))
            if kind == "levels":
                column = self._read_or_note(name, inspection, as_levels=True)
                if schema.level_orders and name in schema.level_orders:
                    column = _columns.with_bins_named(column, schema.level_orders[name])
                return _columns.as_levels(column, shortens_floats=schema.shortens_floats)
            return self._read_numbers(name, inspection)

        blocks = [block(name, kind) for name, kind in zip(names, schema.kinds, strict=True)]
        inspection.conclude(named_columns(names, blocks))
        return blocks

    def _lacking(self, schema: Schema) -> dict[str, Problem]:
        """One problem for all the columns that are needed and absent, under the first's name."""
        if not (schema.is_labelled and self.is_labelled):
            return {}
        used = zip(schema.names, schema.kinds, strict=True)
        missing = [name for name, kind in used if kind != "ignored" and name not in self._labels]
        if not missing:
            return {}
        extra = sorted(set(self.names) - set(schema.names))
        others = f"; it has {listed(extra)}, which the model does not know" if extra else ""
        return {missing[0]: Problem(f"{self._title} lacks the columns {listed(missing)}{others}")}

    def match(self, schema: Schema, estimator: str) -> list[str]:
        if lacking := self._lacking(schema):
            Inspection(lacking).conclude()
        if schema.is_labelled and self.is_labelled:
            return schema.names
        if len(self.names) != len(schema.names):
            raise DataError(
                f"{self._title} has {len(self.names)} features, but {estimator} is expecting "
                f"{len(schema.names)} features as input"
            )
        if schema.is_named:
            warn(
                f"{self._title} has no column names, so its columns are taken to be "
                f"{listed(schema.names)}"
            )
        elif self.is_named and self.names != schema.names:
            warn(f"the model has no column names, so {listed(self.names)} are taken in order")
        return self.names
