"""All that a fit produces, as one value that an estimator swaps in once the fit has worked."""

import difflib
import json
from dataclasses import asdict, dataclass, replace
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from ogive import _core
from ogive._common import checks
from ogive._common.messages import counted, listed, warn
from ogive._estimators.held_out import HeldOut
from ogive._input import constants as _constants
from ogive._input import tables, text, vectors
from ogive._input.alignment import check_row_order
from ogive._input.inspection import Inspection
from ogive._input.tables import Block, Schema, Table, take
from ogive._io import notes as _notes
from ogive._io import values as _values
from ogive.errors import DataError, ExtrapolationError, ExtrapolationWarning, FileError

type Core = _core.Model | _core.DynamicModel | _core.Design
type Inputs = tuple[list[Block], NDArray[np.float64] | None, int | None]


@dataclass(frozen=True)
class Outputs:
    count: int
    # The columns of a table of responses.
    names: list[str] | None
    # Whether y was a vector.
    is_flat: bool
    classes: NDArray[Any] | None
    # What to call each response, or the one categorical response.
    titles: list[str]
    # If y was an ordered categorical, the places in `classes` in that order.
    class_order: list[int] | None = None

    def shown_classes(self) -> dict[int, Any]:
        """Each class by its place in `classes`, in the order for tables and plots."""
        labels = [] if self.classes is None else self.classes.tolist()
        return {place: labels[place] for place in self.class_order or range(len(labels))}

    def to_notes(self) -> dict[str, Any]:
        return vars(self) | {"classes": _values.pack(self.classes, [])}

    @classmethod
    def of_notes(cls, notes: dict[str, Any]) -> Self:
        return cls(**notes | {"classes": _values.unpack(notes["classes"])})


@dataclass(frozen=True)
class Fitted:
    estimator: str
    model: _core.Model
    schema: Schema
    outputs: Outputs
    has_offset: bool
    summary: dict[str, Any]
    # Only in the process that made the fit, and only until it goes on learning.
    held_out: HeldOut | None = None

    def columns(self) -> list[str]:
        return self.schema.names

    def to_bytes(self, more_notes: dict[str, Any]) -> bytes:
        notes = {
            "estimator": self.estimator,
            "schema": asdict(self.schema),
            "outputs": self.outputs.to_notes(),
            "has_offset": self.has_offset,
            "summary": self.summary,
        }
        return _core.to_bytes(self.model, json.dumps(notes | more_notes))

    @classmethod
    def of_notes(cls, model: _core.Model, notes: dict[str, Any]) -> Self:
        schema = Schema(**notes["schema"])
        outputs = Outputs.of_notes(notes["outputs"])
        return cls(
            notes["estimator"], model, schema, outputs, notes["has_offset"], notes["summary"]
        )

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            return _unpickle, (self.to_bytes({}),)
        except FileError:
            # Labels that are objects go beside the model, by pickle's own means.
            unlabelled = replace(self, outputs=replace(self.outputs, classes=None))
            return _unpickle, (unlabelled.to_bytes({}), self.outputs.classes)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def blocks(self, X: Any) -> list[Block]:
        return tables.plain_blocks(X, self.schema) or Table(X).blocks_like(
            self.schema, self.estimator
        )

    def inputs(self, X: Any, offset: Any, n_jobs: object, on_extrapolation: str) -> Inputs:
        """The arguments of a prediction, after any complaint about extrapolation."""
        if offset is not None:
            check_row_order(X=X, offset=offset)
        inputs = self._checked(self.blocks(X), offset, n_jobs)
        if on_extrapolation != "ignore":
            self._object_to_extrapolation(Table(X), inputs, on_extrapolation)
        return inputs

    def predict_row(self, row: Any, offset: Any, on_extrapolation: str) -> NDArray[np.float64]:
        """By way of a table, and so with all of its warnings and errors."""
        if offset is not None and np.ndim(offset) > 1:
            raise DataError("offset must be a number, or one for each output")
        blocks = tables.row_blocks(row, self.schema, self.estimator, "the row")
        inputs = self._checked(blocks, offset if offset is None else [np.ravel(offset)], 1)
        if on_extrapolation != "ignore":
            self._object_to_extrapolation(
                tables.row_table(row, self.schema, "the row"), inputs, on_extrapolation
            )
        values: NDArray[np.float64] = self.predict(inputs)[0]
        return values

    def _checked(self, blocks: list[Block], offset: Any, n_jobs: object) -> Inputs:
        threads = checks.threads(n_jobs)
        rows = len(blocks[0][0] if isinstance(blocks[0], tuple) else blocks[0])
        self.require_offset(offset)
        return blocks, vectors.offset(offset, rows, self.outputs.count), threads

    def extrapolation(
        self, table: Table, blocks: list[Block], threads: int | None, *, by_column: bool = False
    ) -> NDArray[np.float64]:
        """Rows × 1, or rows × columns. `blocks` are the table's."""
        scores = self.model.extrapolation(blocks, by_column, threads)
        for column, is_other in _constants.departures(self.schema, table):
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

    def _object_to_extrapolation(self, table: Table, inputs: Inputs, on_extrapolation: str) -> None:
        blocks, _, threads = inputs
        scores = self.extrapolation(table, blocks, threads)[:, 0]
        if (scores > 1).any():
            worst = int(scores.argmax())
            shares = self.model.extrapolation(take(blocks, [worst]), True, threads)[0]
            for column, is_other in _constants.departures(self.schema, table):
                shares[column] = is_other[worst] * _constants.SCORE
            message = (
                f"X has {counted(int((scores > 1).sum()), 'row')} outside what the model has seen. "
                f"The furthest is row {worst}, with an extrapolation score of {scores[worst]:.3g}, "
                f"mostly from column {self.schema.names[shares.argmax()]!r}"
            )
            if on_extrapolation == "raise":
                raise ExtrapolationError(message)
            warn(message, ExtrapolationWarning)

    def shaped(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Without the axis of responses, if y was a vector of numbers."""
        return values[:, 0] if self.outputs.is_flat and self.outputs.classes is None else values

    def predict(self, inputs: Inputs) -> NDArray[np.float64]:
        """Rows × responses, or rows × classes."""
        try:
            predictions, notes = self.model.predict(*inputs)
        except DataError as error:
            Inspection().widen(error, tables.named_columns(self.schema.names, inputs[0]))
            raise
        warn_of(self.model, notes)
        return predictions

    def transform(self, X: Any, layer: int, n_jobs: object) -> NDArray[np.float64]:
        values, notes = self.model.transform(self.blocks(X), layer, checks.threads(n_jobs))
        warn_of(self.model, notes)
        return values


class TableModel(Protocol):
    """What plots ask of a feed-forward or RBF estimator."""

    n_jobs: int | None

    def _state(self) -> Fitted: ...


def _unpickle(content: bytes, classes: NDArray[Any] | None = None) -> Fitted:
    """Pickles name this function, so it must stay where it is."""
    model, notes, version = _core.from_bytes(content)
    assert isinstance(model, _core.Model)
    fitted = Fitted.of_notes(model, _notes.read(notes, version))
    return (
        fitted
        if classes is None
        else replace(fitted, outputs=replace(fitted.outputs, classes=classes))
    )


def warn_of(model: Core, notes: list[dict[str, Any]]) -> None:
    """Tells of cells that training gave no meaning to."""
    for note in notes:
        column = model.encoding()[note["column"]]
        name = column["name"]
        if note["missing"]:
            warn(
                f"column {name!r} has {counted(note['missing'], 'missing cell')} but had none "
                "in training; each is filled with the column's average"
            )
        if unseen := sorted(note["unseen"]):
            levels = column["kind"]["levels"]
            known = {
                level.strip().lower(): level for level in levels["pooled"][:2000] + levels["kept"]
            }
            hints = "".join(
                f" Did you mean {known[match]!r} for {level!r}?"
                for level in unseen[:3]
                for match in _near(level.strip().lower(), known)
            )
            stand_in = (
                "one of the rare levels"
                if levels["rare"]["has_pool"]
                else "an average of the known levels"
            )
            warn(
                f"column {name!r} has {counted(len(unseen), 'level')} not seen in training: "
                f"{listed(unseen)}. Each is treated as {stand_in}.{hints}"
            )


def _near(level: str, known: dict[str, str]) -> list[str]:
    """Short names and codes that are alike are usually different things."""
    is_code = len(level) < 5 or any(map(str.isdigit, level))
    return difflib.get_close_matches(level, known, n=1, cutoff=1 if is_code else 0.75)


def learnt_schema(schema: Schema, model: Core, inspection: Inspection, row: list[float]) -> Schema:
    """With what the fit made of each column. A level too rare to keep is not named here either.

    `row` has one training row's numbers, of which only those of constant columns are kept.
    """
    orders = {}
    for column in model.encoding() if inspection.level_orders else ():
        name = column["name"]
        if name in inspection.level_orders and "levels" in column["kind"]:
            kept = {text.trimmed(level): level for level in column["kind"]["levels"]["kept"]}
            ordered = dict.fromkeys(map(text.trimmed, inspection.level_orders[name]))
            orders[name] = [kept[level] for level in ordered if level in kept]
    constants = _constants.learn(schema.names, model.kinds(), row, inspection) or None
    return replace(
        schema, kinds=used_kinds(model), level_orders=orders or None, constants=constants
    )


def used_kinds(model: Core) -> list[str]:
    """Also warns of columns that turned out to be of no use."""
    kinds = model.kinds()
    reasons = {
        "identifier": "its values hardly ever repeat, as in an ID",
        "empty": "every training cell is missing",
    }
    for index, kind in enumerate(kinds):
        if kind in reasons:
            warn(f"column {model.encoding()[index]['name']!r} is ignored: {reasons[kind]}")
    return [kind if kind in ("numeric", "levels") else "ignored" for kind in kinds]
