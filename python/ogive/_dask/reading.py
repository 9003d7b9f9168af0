"""What a worker does with one of the user's partitions before it is packed."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ogive import _core
from ogive._common.constants import VALIDATION
from ogive._dask.source import Partition
from ogive._heads.base import ResponseReader, ResponseSurvey
from ogive._input import columns as _columns
from ogive._input import tables, vectors
from ogive._input.arguments import Arguments
from ogive._input.inspection import Inspection
from ogive._input.read import Dataset, read_table
from ogive._input.request import Request
from ogive._input.responses import GivenResponses, Responses
from ogive._input.suspects import PartitionSuspects
from ogive._input.tables import Schema
from ogive.errors import DataError

NO_ROWS = np.empty(0, np.uint64)


@contextmanager
def naming(index: int, partition: Partition) -> Iterator[None]:
    """Adds to an error about the data which partition it is in."""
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


def count_groups(index: int, partition: Partition) -> list[int]:
    rows = len(partition["X"])
    with naming(index, partition):
        buckets = group_buckets(partition["groups"], rows) if rows else np.empty(0, np.uint32)
    return list(np.bincount(buckets, minlength=_core.GROUP_BUCKETS))


@dataclass
class Survey:
    """What the first pass finds in one partition, or in several."""

    rows: int
    schema: Schema
    responses: ResponseSurvey
    sketch: bytes
    # The numeric columns that have some number.
    numbers: set[str]
    inspection: Inspection
    # The numeric columns that look like IDs.
    identifiers: set[int]
    # A training row's numbers, if there is one.
    first_row: list[float]
    suspects: PartitionSuspects

    def extend(self, later: Survey) -> None:
        """Takes in the next partition."""
        if later.schema.names != self.schema.names:
            raise DataError("the partitions of X have different columns")
        pairs = zip(self.schema.kinds, later.schema.kinds, strict=True)
        kinds = ["levels" if "levels" in pair else "numeric" for pair in pairs]
        self.schema = replace(self.schema, kinds=kinds)
        self.inspection.extend(later.inspection, self.rows)
        self.suspects.extend(later.suspects, self.rows)
        self.rows += later.rows
        self.sketch = _core.merge_sketches(self.sketch, later.sketch)
        self.numbers |= later.numbers
        self.identifiers &= later.identifiers
        self.first_row = self.first_row or later.first_row
        self.responses = self.responses.followed_by(later.responses)


@dataclass(frozen=True)
class PartitionReader:
    """The tasks that read the user's partitions. It travels to the workers with them."""

    estimator: str
    settings: _core.Settings
    partitions: int
    responses: ResponseReader
    # Under a validation fraction with groups, the buckets that are held out.
    held_out: tuple[int, ...] = ()
    # None during the first pass, which finds it.
    schema: Schema | None = None

    def _read[Head](
        self, partition: Partition, read_y: Callable[[GivenResponses], Responses[Head]]
    ) -> Dataset[Head]:
        X = partition["X"]
        groups = partition["groups"]
        validation = partition["validation"]
        if partition.get("is_validation"):
            validation = np.full(len(X), VALIDATION)
        elif self.held_out:
            validation = np.isin(group_buckets(groups, len(X)), self.held_out) * VALIDATION
        given = Arguments(
            X, partition["y"], partition["sample_weight"], validation, offset=partition["offset"]
        )
        data = read_table(self.estimator, given, read_y, self.schema, is_partition=True)
        if groups is not None:
            data.request.groups = group_buckets(groups, data.rows)
        return data

    def survey(self, index: int, partition: Partition) -> Survey | None:
        with naming(index, partition):
            if _is_empty(partition) or partition.get("is_validation"):
                return None
            data = self._read(partition, self.responses.survey)
            with data.naming_all_bad_columns():
                sketch = _core.sketch_table(data.request, self.settings, index, self.partitions)
        numbers = {
            name
            for name, cells in tables.named_columns(data.schema.names, data.blocks)
            if not isinstance(cells, tuple)
            and not (np.isnan(cells[0, 0]) and np.isnan(cells).all())
        }
        return Survey(
            rows=data.rows,
            schema=data.schema,
            responses=data.head,
            sketch=sketch,
            numbers=numbers,
            inspection=data.inspection,
            identifiers=set(data.identifiers()),
            first_row=data.first_training_row(),
            suspects=PartitionSuspects.of(data.request, self.settings),
        )

    def _request(self, partition: Partition) -> Request:
        return self._read(partition, self.responses.read).request

    def sum_table(self, index: int, partition: Partition, query: bytes) -> bytes:
        with naming(index, partition):
            if _is_empty(partition):
                return b""
            return _core.sum_table(self._request(partition), self.settings, index, query)

    def pack_table(self, index: int, partition: Partition, query: bytes) -> NDArray[np.uint64]:
        with naming(index, partition):
            if _is_empty(partition):
                return NO_ROWS
            return _core.pack_table(self._request(partition), self.settings, index, query)


def _is_empty(partition: Partition) -> bool:
    rows = len(partition["X"])
    for name, values in partition.items():
        if hasattr(values, "shape") and values.shape and len(values) != rows:
            raise DataError(
                f"{name} has {len(values)} rows, but X has {rows}. Partition them alike"
            )
    return not rows
