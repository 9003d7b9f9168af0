"""The one pass from the arguments of `fit` to a request that the core takes."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ogive._common.constants import TRAIN, VALIDATION
from ogive._input import clock, constants, leaks, vectors
from ogive._input import validation as _validation
from ogive._input.alignment import check_row_order
from ogive._input.arguments import Arguments
from ogive._input.inspection import Inspection
from ogive._input.request import Request
from ogive._input.responses import GivenResponses, GivenY, Responses
from ogive._input.tables import Block, Schema, Table, by_column, kinds, named_columns
from ogive.errors import DataError, SettingError


@dataclass(frozen=True)
class Dataset[Head]:
    """Rows that have been read: the core's request, and what Python keeps about them."""

    request: Request
    schema: Schema
    head: Head
    inspection: Inspection
    # Of X. Those of a validation pair follow them in the request.
    rows: int

    @property
    def blocks(self) -> list[Block]:
        """The columns of X."""
        return self.request.tables[0]

    def is_training(self) -> NDArray[np.bool_]:
        """For each row of X."""
        return self.request.is_training()[: self.rows]

    def first_training_row(self) -> list[float]:
        """Its numbers, or none if there is no such row."""
        rows = self.is_training()
        return constants.numbers_in_row(self.blocks, int(rows.argmax())) if rows.any() else []

    def identifiers(self) -> list[int]:
        """The numeric columns that only label the training rows."""
        return leaks.identifiers(self.schema.names, self.blocks, self.is_training())

    def blank(self, columns: list[int]) -> None:
        """Makes every cell of these columns missing."""
        if columns:
            blank = np.broadcast_to(np.nan, (self.rows, 1))
            each = enumerate(by_column(self.blocks))
            self.request.tables[0] = [blank if index in columns else own for index, own in each]

    def naming_all_bad_columns(self) -> AbstractContextManager[None]:
        """To put around the core's first reading of X."""
        return self.inspection.naming_all_bad_columns(named_columns(self.schema.names, self.blocks))


def read_table[Head](
    estimator: str,
    given: Arguments,
    read_y: Callable[[GivenResponses], Responses[Head]],
    schema: Schema | None = None,
    *,
    is_partition: bool = False,
) -> Dataset[Head]:
    """Reads X, then the rows' weights and roles, then y, and then the other arguments.

    With a `schema`, X is matched to it; without, each column is taken by its own type. One
    partition cannot judge those types, and may have no weight at all.
    """
    if given.y is None:
        raise DataError(f"{estimator} requires y to be passed, but the target y is None")
    table = Table(given.X)
    rows = table.rows
    validation = _validation.read(given.validation, table)
    inspection = Inspection()
    if schema:
        blocks = table.blocks_like(schema, estimator)
    else:
        leaks.reject_response_in_x(given.X, given.y, table.names)
        blocks = table.inspect(inspection)
        if not is_partition:
            inspection.conclude(named_columns(table.names, blocks))
        schema = Schema(
            table.names, kinds(blocks), table.is_labelled, table.is_named, shortens_floats=True
        )

    tables = [blocks]
    ys = [GivenY(given.y, "y", rows)]
    weights = vectors.weights(given.sample_weight, rows, is_partition=is_partition)
    roles = validation.roles
    if pair := validation.pair:
        _validation.check_pair(pair)
        held_out = Table(pair.X)
        tables.append(held_out.blocks_like(schema, estimator))
        ys.append(GivenY(pair.y, "the validation y", held_out.rows))
        roles = np.repeat(np.array([TRAIN, VALIDATION], np.uint8), [rows, held_out.rows])
        if weights is not None:
            weights = np.append(weights, np.ones(held_out.rows))

    responses = read_y(GivenResponses(ys, roles, weights, is_partition))

    check_row_order(**given.by_name())
    time = clock.read(given.time, given.X, rows)
    if given.offset is not None and pair:
        raise SettingError(_validation.PAIR_HAS_NO_OFFSET)
    n_outputs = responses.n_outputs
    offset = None if n_outputs is None else vectors.offset(given.offset, rows, n_outputs)
    groups = vectors.groups(given.groups, rows)
    y = responses.y
    pair_rows = (0, len(y) - rows)
    request = Request(
        names=schema.names,
        tables=tables,
        response_names=responses.names,
        y=y,
        n_classes=responses.n_classes,
        offset=offset,
        weights=responses.weights,
        sample_weights=weights,
        roles=responses.roles,
        fraction=validation.fraction,
        groups=None if groups is None else np.pad(groups, pair_rows),
        time=None if time is None else np.pad(time, pair_rows),
    )
    if (splitter := validation.splitter) is not None:
        target = y[:, 0] if y.shape[1] == 1 else y
        request.folds = _validation.folds(splitter, given.X, target, given.groups)
        request.is_shuffled = _validation.is_shuffled(splitter)
    if groups is not None:
        _validation.warn_if_groups_straddle(groups, validation.roles)
    return Dataset(request, schema, responses.head, inspection, rows)
