"""Tables and arrays as blocks of columns for the core, and their matching to a fitted model."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.exceptions import DuplicateError
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.utils import check_array

from ogive import _columns
from ogive._messages import listed, warn
from ogive.errors import DataError, DataTypeError

Block: TypeAlias = NDArray[np.floating[Any]] | tuple[NDArray[np.int32], list[str]]


@dataclass(frozen=True)
class Schema:
    """The columns that a model was fitted on."""

    names: list[str]
    # "numeric", "levels" or "ignored".
    kinds: list[str]
    # Whether the names came from a table, and whether they were all text there.
    is_labelled: bool
    is_named: bool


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


def join(tables: list[list[Block]]) -> list[Block]:
    """The rows of one or two tables of the same columns."""

    def joined(top: Any, bottom: Any) -> Block:
        if not isinstance(top, tuple):
            return np.concatenate([top, bottom])
        return np.append(top[0], np.where(bottom[0] < 0, -1, bottom[0] + len(top[1]))), top[
            1
        ] + bottom[1]

    return tables[0] if len(tables) == 1 else list(map(joined, *map(by_column, tables)))


def as_frame(values: Any) -> "nw.DataFrame[Any] | None":
    if isinstance(values, np.ndarray):
        return None
    try:
        frame = nw.from_native(values, pass_through=True)
    except DuplicateError as error:
        raise DataError(f"column names must differ; rename them. {error}") from error
    if isinstance(frame, nw.LazyFrame):
        raise DataTypeError("the table is lazy; collect it first")
    return frame if isinstance(frame, nw.DataFrame) else None


def _as_matrix(X: Any) -> NDArray[Any]:
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "biufmM":
        return X
    if issparse(X):
        raise DataTypeError(
            "X is sparse, and ogive takes dense data. Pass X.toarray(), or pass the table from "
            "before one-hot encoding: text and categorical columns are encoded inside"
        )
    if np.ma.isMaskedArray(X):
        X = np.where(np.ma.getmaskarray(X), np.nan, X.data)
    try:
        array = np.asarray(X)
        if array.dtype.kind in "US" and not isinstance(X, np.ndarray):
            array = np.asarray(X, dtype=object)
        return np.asarray(check_array(array, dtype=None, ensure_all_finite=False, input_name="X"))
    except (TypeError, ValueError) as error:
        raise DataError(f"X must be a table or a 2-D array. {error}") from error


class Table:
    """The user's X, not yet converted."""

    def __init__(self, X: Any) -> None:
        self._frame = as_frame(X)
        if self._frame is None:
            self._matrix = _as_matrix(X)
            self.rows, width = self._matrix.shape
            self.names = [f"x{index}" for index in range(width)]
            self._labels: dict[str, Any] = dict(zip(self.names, range(width), strict=True))
        else:
            self.rows, labels = len(self._frame), self._frame.columns
            self.names = [str(label) for label in labels]
            self._labels = dict(zip(self.names, labels, strict=True))
            if len(self._labels) < len(labels):
                twice = [name for name, times in Counter(self.names).items() if times > 1]
                raise DataError(f"X has more than one column named {listed(twice)}; rename them")
            if not labels or not self.rows:
                raise DataError(f"X is empty: it has {self.rows} rows and {len(labels)} columns")

    @property
    def is_labelled(self) -> bool:
        return self._frame is not None

    @property
    def is_named(self) -> bool:
        return all(isinstance(label, str) for label in self._labels.values())

    def read(self, name: str) -> _columns.Column:
        label, title = self._labels[name], f"column {name!r}"
        if self._frame is None:
            return _columns.read_array(self._matrix[:, label], title)
        return _columns.read_series(self._frame.get_column(label), title)

    def pop(self, name: str) -> _columns.Column:
        if name not in self.names or len(self.names) == 1:
            raise DataError(
                f"X has no column {name!r} beside its inputs; it has {listed(self.names)}"
            )
        self.names.remove(name)
        return self.read(name)

    def _whole(self) -> list[Block] | None:
        is_whole = self._frame is None and self._matrix.shape[1] == len(self.names)
        return (
            [_columns.as_floats(self._matrix)]
            if is_whole and self._matrix.dtype.kind in "biuf"
            else None
        )

    def numbers(self) -> NDArray[np.floating[Any]]:
        """As one matrix, which every column must fit."""
        if (whole := self._whole()) and not isinstance(whole[0], tuple):
            return whole[0]
        return np.column_stack(
            [_columns.as_numbers(self.read(name), f"column {name!r}") for name in self.names]
        )

    def blocks(self) -> list[Block]:
        """Each column by its own type."""

        def block(name: str) -> Block:
            column = self.read(name)
            if not isinstance(column, _columns.Coded):
                return column[:, None]
            _columns.reject_disguises(column, f"column {name!r}")
            return _columns.as_levels(column)

        return self._whole() or [block(name) for name in self.names]

    def blocks_like(self, schema: Schema, estimator: str) -> list[Block]:
        """The schema's columns, in its order and of its types."""
        names = self._match(schema, estimator)
        if "levels" not in schema.kinds and (whole := self._whole()):
            return whole

        def block(name: str, kind: str) -> Block:
            if kind == "ignored":
                return np.broadcast_to(np.nan, (self.rows, 1))
            if kind == "levels":
                return _columns.as_levels(self.read(name))
            return _columns.as_numbers(self.read(name), f"column {name!r}")[:, None]

        return [block(name, kind) for name, kind in zip(names, schema.kinds, strict=True)]

    def _match(self, schema: Schema, estimator: str) -> list[str]:
        if schema.is_labelled and self.is_labelled:
            needed = (
                n for n, kind in zip(schema.names, schema.kinds, strict=True) if kind != "ignored"
            )
            if missing := [name for name in needed if name not in self._labels]:
                extra = sorted(set(self.names) - set(schema.names))
                others = f"; it has {listed(extra)}, which the model does not know" if extra else ""
                raise DataError(f"X lacks the columns {listed(missing)}{others}")
            return schema.names
        if len(self.names) != len(schema.names):
            raise DataError(
                f"X has {len(self.names)} features, but {estimator} is expecting "
                f"{len(schema.names)} features as input"
            )
        if schema.is_named:
            warn(f"X has no column names, so its columns are taken to be {listed(schema.names)}")
        elif self.is_named and self.names != schema.names:
            warn(f"the model has no column names, so {listed(self.names)} are taken in order")
        return self.names
