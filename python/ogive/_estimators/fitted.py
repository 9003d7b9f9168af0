"""All that a fit produces, as one value that an estimator swaps in once the fit has worked."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from ogive import _core
from ogive._common import checks, choices
from ogive._common.messages import counted
from ogive._estimators.held_out import HeldOut
from ogive._heads.base import Head
from ogive._heads.notes import head_of_notes
from ogive._input import constants as _constants
from ogive._input import tables, vectors
from ogive._input.alignment import check_row_order
from ogive._input.constants import Departure
from ogive._input.encoding import warn_of_cells
from ogive._input.inspection import Inspection
from ogive._input.tables import Block, Schema, Table, take
from ogive._io import notes as _notes
from ogive._io.savable import Savable
from ogive._views.fit import FitSummary
from ogive._views.notes import TableNotes
from ogive.errors import DataError, FileError


class Inputs(NamedTuple):
    """The arguments of the core's predictions."""

    blocks: list[Block]
    offset: NDArray[np.float64] | None = None
    threads: int | None = None


@dataclass(frozen=True)
class Fitted(Savable):
    """The core's model of a table, with what Python knows about its columns and its response."""

    estimator: str
    model: _core.Model
    schema: Schema
    head: Head
    has_offset: bool
    summary: FitSummary
    # Only in the process that made the fit, and only until it goes on learning.
    held_out: HeldOut | None = None

    def columns(self) -> list[str]:
        return self.schema.names

    def to_notes(self, *, with_labels: bool = True) -> TableNotes:
        return {
            "estimator": self.estimator,
            "schema": self.schema.to_notes(),
            "outputs": self.head.to_notes(with_labels=with_labels),
            "has_offset": self.has_offset,
            "summary": self.summary,
        }

    @classmethod
    def of_notes(
        cls, model: _core.Model, notes: TableNotes, labels: NDArray[Any] | None = None
    ) -> Self:
        schema = Schema(**notes["schema"])
        head = head_of_notes(notes["outputs"], labels)
        return cls(notes["estimator"], model, schema, head, notes["has_offset"], notes["summary"])

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            return _unpickle, (self.to_bytes(self.to_notes()),)
        except FileError:
            # Labels that are objects go beside the model, by pickle's own means.
            return _unpickle, (self.to_bytes(self.to_notes(with_labels=False)), self.head.labels())

    def blocks(self, X: Any, table: Table | None = None) -> list[Block]:
        """`table` is that of X, if the caller has one already."""
        if blocks := tables.plain_blocks(X, self.schema):
            return blocks
        return (table or Table(X)).blocks_like(self.schema, self.estimator)

    def inputs(self, X: Any, offset: Any, n_jobs: object, on_extrapolation: str) -> Inputs:
        """The arguments of a prediction, after any complaint about extrapolation."""
        if offset is not None:
            check_row_order(X=X, offset=offset)
        if on_extrapolation == "ignore":
            return self._checked(self.blocks(X), offset, n_jobs)
        table = Table(X)
        inputs = self._checked(self.blocks(X, table), offset, n_jobs)
        self._check_extrapolation(table, inputs, on_extrapolation)
        return inputs

    def predict_row(self, row: Any, offset: Any, on_extrapolation: str) -> NDArray[np.float64]:
        """By way of a table, and so with all of its warnings and errors."""
        if offset is not None and np.ndim(offset) > 1:
            raise DataError("offset must be a number, or one for each output")
        table = tables.row_table(row, self.schema, "the row")
        blocks = tables.row_blocks(table, self.schema, self.estimator)
        inputs = self._checked(blocks, offset if offset is None else [np.ravel(offset)], 1)
        if on_extrapolation != "ignore":
            self._check_extrapolation(table, inputs, on_extrapolation)
        values: NDArray[np.float64] = self.predict(*inputs)[0]
        return values

    def _checked(self, blocks: list[Block], offset: Any, n_jobs: object) -> Inputs:
        threads = checks.threads(n_jobs)
        self.require_offset(offset)
        if offset is not None:
            offset = vectors.offset(offset, tables.count_rows(blocks), self.head.n_outputs)
        return Inputs(blocks, offset, threads)

    def extrapolation(self, X: Any, n_jobs: object, *, by_column: bool) -> NDArray[np.float64]:
        """Rows × 1, or rows × columns."""
        table = Table(X)
        inputs = Inputs(self.blocks(X, table), None, checks.threads(n_jobs))
        return self._scores(inputs, list(_constants.departures(self.schema, table)), by_column)

    def _scores(
        self, inputs: Inputs, departures: list[Departure], by_column: bool
    ) -> NDArray[np.float64]:
        scores = self.model.extrapolation(inputs.blocks, by_column, inputs.threads)
        for column, is_other in departures:
            is_raised = is_other & (scores.sum(axis=1) < _constants.SCORE)
            scores[is_raised] = 0
            scores[is_raised, column if by_column else 0] = _constants.SCORE
        return scores

    def require_offset(self, offset: Any) -> None:
        if offset is None and self.has_offset:
            raise DataError(
                "the model was fitted with an offset, so pass offset= for these rows too. "
                "offset=0 asks for the rate: the answer at an exposure of 1"
            )

    def _check_extrapolation(self, table: Table, inputs: Inputs, on_extrapolation: str) -> None:
        departures = list(_constants.departures(self.schema, table))
        scores = self._scores(inputs, departures, by_column=False)[:, 0]
        if not (scores > 1).any():
            return
        worst = int(scores.argmax())
        shares = self.model.extrapolation(take(inputs.blocks, [worst]), True, inputs.threads)[0]
        for column, is_other in departures:
            shares[column] = is_other[worst] * _constants.SCORE
        choices.report_extrapolation(
            f"X has {counted(int((scores > 1).sum()), 'row')} outside what the model has seen. "
            f"The furthest is row {worst}, with an extrapolation score of {scores[worst]:.3g}, "
            f"mostly from column {self.schema.names[shares.argmax()]!r}",
            on_extrapolation,
        )

    def predict(
        self,
        blocks: list[Block],
        offset: NDArray[np.float64] | None = None,
        threads: int | None = None,
    ) -> NDArray[np.float64]:
        """Rows × the head's predictions."""
        try:
            predictions, notes = self.model.predict(blocks, offset, threads)
        except DataError as error:
            columns = tables.named_columns(self.schema.names, blocks)
            Inspection().name_all_bad_columns(error, columns)
            raise
        warn_of_cells(self.model, notes)
        return predictions

    def transform(self, X: Any, layer: int, n_jobs: object) -> NDArray[np.float64]:
        values, notes = self.model.transform(self.blocks(X), layer, checks.threads(n_jobs))
        warn_of_cells(self.model, notes)
        return values


class TableModel(Protocol):
    """What plots ask of a feed-forward or RBF estimator."""

    n_jobs: int | None

    def _state(self) -> Fitted: ...


def _unpickle(content: bytes, labels: NDArray[Any] | None = None) -> Fitted:
    """Pickles name this function, so it must stay where it is."""
    model, notes = _notes.of_pickle(content, _core.Model)
    return Fitted.of_notes(model, notes, labels)
