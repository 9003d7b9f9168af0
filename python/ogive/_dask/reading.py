"""What a worker does with one of the user's partitions before it is packed."""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ogive import _core
from ogive._estimators.fitted import Outputs
from ogive._input import columns as _columns
from ogive._input import constants, tables, vectors
from ogive._input.inspection import Inspection
from ogive._input.labels import check_labels
from ogive._input.request import Known, Reader, Request
from ogive._input.suspects import PartitionSuspects
from ogive._input.tables import Schema
from ogive._input.validation import TRAIN, VALIDATION
from ogive.errors import DataError

NO_ROWS = np.empty(0, np.uint64)


@contextmanager
def naming(index: int, partition: dict[str, Any]) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        first = partition.get("first_row")
        place = f"in partition {index}" if first is None else f"counting rows from {first}"
        raise type(error)(f"{place}: {error}") from None


def group_buckets(groups: Any, rows: int) -> NDArray[np.uint32]:
    """The same for a group's rows in any partition."""
    labels = vectors.group_labels(groups, rows)
    hashes = [zlib.crc32(name.encode()) for name in _columns.level_names(labels.values)]
    return (np.array(hashes, np.uint32) % np.uint32(_core.GROUP_BUCKETS))[labels.codes]


def count_groups(index: int, partition: dict[str, Any]) -> list[int]:
    rows = len(partition["X"])
    with naming(index, partition):
        buckets = group_buckets(partition["groups"], rows) if rows else np.empty(0, np.uint32)
    return list(np.bincount(buckets, minlength=_core.GROUP_BUCKETS))


@dataclass
class Survey:
    """What the first pass finds in one partition."""

    rows: int
    schema: Schema
    outputs: Outputs
    sketch: bytes
    # The numeric columns that have some number.
    numbers: set[str]
    inspection: Inspection
    # The numeric columns that look like IDs, and a training row's numbers if there is one.
    identifiers: set[int]
    first_row: list[float]
    # Each training label's weight, and the labels' type.
    classes: dict[Any, float] = field(default_factory=dict)
    dtype: Any = None
    suspects: PartitionSuspects | None = None


@dataclass(frozen=True)
class PartitionReader:
    estimator: str
    settings: dict[str, Any]
    partitions: int
    # Under a validation fraction with groups, the buckets that are held out.
    held_out: tuple[int, ...] = ()
    # These follow from the first pass.
    known: Known | None = None
    class_weight: Mapping[Any, float] | None = None

    @property
    def has_classes(self) -> bool:
        return bool(self.settings["loss"] == "log_loss")

    def _reader(self, partition: dict[str, Any]) -> Reader:
        X = partition["X"]
        validation = partition["validation"]
        if partition.get("is_validation"):
            validation = np.full(len(X), VALIDATION)
        elif self.held_out:
            validation = (
                np.isin(group_buckets(partition["groups"], len(X)), self.held_out) * VALIDATION
            )
        y = partition["y"]
        weights = partition["sample_weight"]
        return Reader(self.estimator, X, y, weights, validation, self.known, is_partition=True)

    def _finish(self, reader: Reader, outputs: Outputs, partition: dict[str, Any]) -> Request:
        request = reader.finish(outputs, None, partition["offset"])
        if partition["groups"] is not None:
            request.groups = group_buckets(partition["groups"], reader.table.rows)
        return request

    def survey(self, index: int, partition: dict[str, Any]) -> Survey | None:
        with naming(index, partition):
            if _is_empty(partition) or partition.get("is_validation"):
                return None
            reader = self._reader(partition)
            classes = {}
            dtype = None
            request = reader.request
            rows = reader.table.rows
            if self.has_classes:
                labels, dtype = vectors.labels(partition["y"], "y", rows)
                weights = np.ones(rows) if request.weights is None else request.weights
                weights = weights if request.roles is None else weights * (request.roles == TRAIN)
                totals = np.bincount(labels.codes + 1, weights, len(labels.values) + 1)[1:].tolist()
                classes = {
                    label: total
                    for label, total in zip(labels.values, totals, strict=True)
                    if total and label not in (np.inf, -np.inf)
                }
                check_labels(list(classes))
                # Numbered within this partition, for now.
                request.y = labels.codes.clip(0)[:, None].astype(float)
                request.n_classes = len(labels.values)
                outputs = Outputs(1, None, True, None, reader.series_name() or ["y"])
            else:
                outputs = reader.read_numbers()
                self._finish(reader, outputs, partition)
            with reader.naming_all_bad_columns():
                sketch = _core.sketch_table(request, self.settings, index, self.partitions)
        blocks = request.tables[0]
        columns = zip(request.names, tables.by_column(blocks), strict=True)
        numbers = {
            name
            for name, cells in columns
            if not isinstance(cells, tuple)
            and not (np.isnan(cells[0, 0]) and np.isnan(cells).all())
        }
        is_training = request.is_training()
        suspects = None if self.has_classes else PartitionSuspects.of(request, self.settings)
        return Survey(
            rows,
            reader.schema(),
            outputs,
            sketch,
            numbers,
            reader.inspection,
            set(reader.identifiers()),
            constants.numbers_in_row(blocks, int(is_training.argmax()))
            if is_training.any()
            else [],
            classes,
            dtype,
            suspects,
        )

    def _request(self, partition: dict[str, Any]) -> Request:
        reader = self._reader(partition)
        outputs = (
            reader.read_classes(None, self.class_weight)
            if self.has_classes
            else reader.read_numbers()
        )
        return self._finish(reader, outputs, partition)

    def sum_table(self, index: int, partition: dict[str, Any], query: bytes) -> bytes:
        with naming(index, partition):
            if _is_empty(partition):
                return b""
            return _core.sum_table(self._request(partition), self.settings, index, query)

    def pack_table(self, index: int, partition: dict[str, Any], query: bytes) -> NDArray[np.uint64]:
        with naming(index, partition):
            if _is_empty(partition):
                return NO_ROWS
            return _core.pack_table(self._request(partition), self.settings, index, query)


def _is_empty(partition: dict[str, Any]) -> bool:
    rows = len(partition["X"])
    for name, values in partition.items():
        if hasattr(values, "shape") and values.shape and len(values) != rows:
            raise DataError(
                f"{name} has {len(values)} rows, but X has {rows}. Partition them alike"
            )
    return not rows
