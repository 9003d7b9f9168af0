"""The arguments of `fit`, checked and put in the form that the core reads."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ogive._common.messages import counted, listed, warn
from ogive._estimators.fitted import Fitted, Outputs
from ogive._input import clock, leaks, vectors
from ogive._input import columns as _columns
from ogive._input import labels as _labels
from ogive._input import validation as _validation
from ogive._input.alignment import check_row_order
from ogive._input.inspection import Inspection
from ogive._input.tables import Block, Schema, Table, by_column, kinds, named_columns
from ogive._input.validation import NO_ROLE, TRAIN, VALIDATION
from ogive.errors import DataError, SettingError


@dataclass
class Request:
    """The core reads these attributes by name. Rows run through all the tables."""

    names: list[str]
    tables: list[list[Block]]
    centres: list[Block] | None = None
    response_names: list[str] = field(default_factory=lambda: ["y"])
    y: NDArray[np.float64] = field(default_factory=lambda: np.empty((0, 1)))
    n_classes: int | None = None
    offset: NDArray[np.float64] | None = None
    weights: NDArray[np.float64] | None = None
    sample_weights: NDArray[np.float64] | None = None
    roles: NDArray[np.uint8] | None = None
    fraction: float | None = None
    folds: list[tuple[NDArray[np.uint32], ...]] = field(default_factory=list)
    groups: NDArray[np.uint32] | None = None
    time: NDArray[np.float64] | None = None
    is_shuffled: bool = False

    def is_training(self) -> NDArray[np.bool_]:
        """For each row of every table."""
        has_role = np.full(len(self.y), True) if self.roles is None else self.roles == TRAIN
        return np.asarray(has_role if self.weights is None else has_role & (self.weights > 0))


class Known(NamedTuple):
    """What is settled before the rows are read."""

    schema: Schema
    outputs: Outputs


class Reader:
    """Reads X and the rows' roles and weights; then y, as numbers or as classes; then the rest."""

    def __init__(
        self,
        estimator: str,
        X: Any,
        y: Any,
        sample_weight: Any,
        validation: Any,
        previous: Fitted | Known | None,
        *,
        is_partition: bool = False,
    ) -> None:
        if y is None:
            raise DataError(f"{estimator} requires y to be passed, but the target y is None")
        self._X = X
        self._previous = previous
        self.table = Table(X)
        self._validation = _validation.read(validation, self.table)
        self._by_row = {"X": X, "y": y, "sample_weight": sample_weight, "validation": validation}
        # One partition cannot judge the columns' types, and may have no weight at all.
        self._is_partition = is_partition
        self.inspection = Inspection()
        if previous:
            blocks = self.table.blocks_like(previous.schema, estimator)
        else:
            leaks.reject_response_in_x(X, y, self.table.names)
            blocks = self.table.inspect(self.inspection)
            if not is_partition:
                self.inspection.conclude(named_columns(self.table.names, blocks))
        self.request = Request(previous.schema.names if previous else self.table.names, [blocks])
        request = self.request
        rows = self.table.rows
        request.sample_weights = vectors.weights(sample_weight, rows, is_partition=is_partition)
        request.roles = self._validation.roles
        request.fraction = self._validation.fraction
        # Each table's y, with its name and its number of rows.
        self._responses = [(y, "y", rows)]
        if self._validation.pair:
            _validation.check_pair(self._validation.pair)
            extra = Table(self._validation.pair[0])
            request.tables.append(extra.blocks_like(self.schema(), estimator))
            request.roles = np.repeat(np.array([TRAIN, VALIDATION], np.uint8), [rows, extra.rows])
            self._responses.append((self._validation.pair[1], "the validation y", extra.rows))
            if request.sample_weights is not None:
                request.sample_weights = np.append(request.sample_weights, np.ones(extra.rows))
        request.weights = request.sample_weights

    @contextmanager
    def naming_all_bad_columns(self) -> Iterator[None]:
        """Around the core's first reading of X."""
        try:
            yield
        except DataError as error:
            self.inspection.widen(error, named_columns(self.request.names, self.request.tables[0]))
            raise

    def schema(self) -> Schema:
        if self._previous:
            return self._previous.schema
        table = self.table
        return Schema(
            table.names,
            kinds(self.request.tables[0]),
            table.is_labelled,
            table.is_named,
            shortens_floats=True,
        )

    def read_numbers(self) -> Outputs:
        parts = [vectors.numbers(*response) for response in self._responses]
        expected = self._previous.outputs.names if self._previous else parts[0].names
        matrices = [part.in_order(expected) for part in parts]
        if len({matrix.shape[1] for matrix in matrices}) > 1:
            raise DataError("y and the validation y have different numbers of columns")
        y = self.request.y = matrices[0] if len(parts) == 1 else np.concatenate(matrices)
        names = expected or self.series_name()
        if len(names) == y.shape[1]:
            self.request.response_names = [f"y (column {name!r})" for name in names]
        elif y.shape[1] > 1:
            self.request.response_names = [f"y (column {index})" for index in range(y.shape[1])]
        titles = names or ["y" if y.shape[1] == 1 else f"y{index}" for index in range(y.shape[1])]
        return Outputs(y.shape[1], expected, parts[0].is_flat, None, titles)

    def series_name(self) -> list[str]:
        series = vectors.as_series(self._responses[0][0])
        return [str(series.name)] if series is not None and series.name else []

    def read_classes(self, declared: Any, class_weight: Any) -> Outputs:
        """Classes are those of the training rows, unless they are declared or already known."""
        request = self.request
        y = self._responses[0][0]
        if len(getattr(y, "shape", ())) == 2 and y.shape[1] == 1:
            from sklearn.utils import column_or_1d

            column_or_1d(np.zeros((1, 1)), warn=True)
        parts = [vectors.labels(*response) for response in self._responses]
        labels = _columns.joined([part[0] for part in parts])
        rows = len(labels.codes)
        roles = np.full(rows, TRAIN, np.uint8) if request.roles is None else request.roles
        if request.weights is not None:
            roles = np.where(request.weights > 0, roles, NO_ROLE).astype(np.uint8)
        _labels.reject_missing(labels, roles != NO_ROLE)

        if declared is not None:
            declared = vectors.labels(declared, "classes", len(declared))
        if self._previous and (known := self._previous.outputs.classes) is not None:
            classes = known
            if declared and set(_labels.class_numbers(declared[0], known)) != {*range(len(known))}:
                raise DataError(
                    f"classes differ from the model's, which are {listed(known.tolist())}"
                )
        elif declared:
            classes = _labels.sorted_classes(declared[0].values, declared[1])
        else:
            trained = np.flatnonzero(np.bincount(labels.codes[roles == TRAIN]))
            classes = _labels.sorted_classes([labels.values[code] for code in trained], parts[0][1])

        codes = _labels.class_numbers(labels, classes)
        is_unknown = (codes < 0) & (roles != NO_ROLE)
        if is_unknown.any():
            unknown = listed([labels.values[code] for code in np.unique(labels.codes[is_unknown])])
            if (is_unknown & (roles == TRAIN)).any():
                raise DataError(
                    f"y has the classes {unknown}, which the model lacks. To train on them, fit "
                    "afresh or give all as `classes` in the first call of partial_fit"
                )
            warn(
                f"no training row has the class {unknown}, so the measures leave out "
                f"{counted(int(is_unknown.sum()), 'row')}"
            )
        request.roles = np.where(is_unknown, NO_ROLE, roles).astype(np.uint8)
        request.y = codes.clip(0).astype(np.float64)[:, None]
        request.n_classes = len(classes)
        if class_weight is not None:
            self._weigh_classes(class_weight, classes, codes, roles == TRAIN)
        return Outputs(
            1 if len(classes) == 2 else len(classes),
            None,
            True,
            classes,
            self.series_name() or ["y"],
            _labels.class_order(y, classes),
        )

    def _weigh_classes(
        self,
        class_weight: Any,
        classes: NDArray[Any],
        codes: NDArray[Any],
        is_train: NDArray[np.bool_],
    ) -> None:
        weights = np.ones(len(codes)) if self.request.weights is None else self.request.weights
        totals = np.bincount(codes[is_train], weights[is_train], len(classes))
        weights = weights * _labels.class_factors(class_weight, classes, totals)[codes]
        self.request.weights = vectors.weights(weights, len(codes), is_partition=self._is_partition)

    def identifiers(self) -> list[int]:
        """The numeric columns that label the training rows. It needs y to have been read."""
        rows = self.request.is_training()[: self.table.rows]
        return leaks.identifiers(self.request.names, self.request.tables[0], rows)

    def blank(self, columns: list[int]) -> None:
        """Makes every cell of these columns missing."""
        blank = np.broadcast_to(np.nan, (self.table.rows, 1))
        if columns:
            each = enumerate(by_column(self.request.tables[0]))
            self.request.tables[0] = [blank if index in columns else own for index, own in each]

    def finish(self, outputs: Outputs, groups: Any, offset: Any, time: Any = None) -> Request:
        request = self.request
        rows = self.table.rows
        check_row_order(**self._by_row, groups=groups, offset=offset, time=time)
        if (times := clock.read(time, self._X, rows)) is not None:
            request.time = np.pad(times, (0, len(request.y) - rows))
        if offset is not None and self._validation.pair:
            raise SettingError(_validation.PAIR_HAS_NO_OFFSET)
        request.offset = vectors.offset(offset, rows, outputs.count)
        request.groups = vectors.groups(groups, rows)
        if self._validation.splitter is not None:
            y = request.y[:, 0] if request.y.shape[1] == 1 else request.y
            request.folds = _validation.folds(self._validation.splitter, self._X, y, groups)
            request.is_shuffled = _validation.is_shuffled(self._validation.splitter)
        if request.groups is not None:
            _validation.warn_if_groups_straddle(request.groups, self._validation.roles)
            request.groups = np.pad(request.groups, (0, len(request.y) - rows))
        return request
