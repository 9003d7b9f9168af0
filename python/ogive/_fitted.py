"""All that a fit produces, as one value that an estimator swaps in once the fit has worked."""

import difflib
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ogive import _checks, _core, _vectors
from ogive._messages import counted, listed, warn
from ogive._tables import Block, Schema, Table, take
from ogive.errors import ExtrapolationError, ExtrapolationWarning

Core: TypeAlias = _core.Model | _core.DynamicModel
Inputs: TypeAlias = tuple[list[Block], NDArray[np.float64] | None, int | None]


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


@dataclass(frozen=True)
class Fitted:
    estimator: str
    model: _core.Model
    schema: Schema
    outputs: Outputs
    has_offset: bool
    summary: dict[str, Any]

    def blocks(self, X: Any) -> list[Block]:
        return Table(X).blocks_like(self.schema, self.estimator)

    def inputs(self, X: Any, offset: Any, n_jobs: object, policy: str) -> Inputs:
        """The arguments of a prediction, after any complaint about extrapolation."""
        table, threads = Table(X), _checks.threads(n_jobs)
        blocks = table.blocks_like(self.schema, self.estimator)
        self.warn_if_offset_is_missing(offset)
        if policy != "ignore":
            self._object_to_extrapolation(blocks, threads, policy)
        return blocks, _vectors.offset(offset, table.rows, self.outputs.count), threads

    def warn_if_offset_is_missing(self, offset: Any) -> None:
        if offset is None and self.has_offset:
            warn("the model was fitted with an offset, so pass offset=; here it is taken as 0")

    def _object_to_extrapolation(
        self, blocks: list[Block], threads: int | None, policy: str
    ) -> None:
        scores = self.model.extrapolation(blocks, False, threads)[:, 0]
        if (scores > 1).any():
            worst = int(scores.argmax())
            shares = self.model.extrapolation(take(blocks, [worst]), True, threads)
            message = (
                f"X has {counted(int((scores > 1).sum()), 'row')} outside what the model has seen. "
                f"The furthest is row {worst}, with an extrapolation score of {scores[worst]:.3g}, "
                f"mostly from column {self.schema.names[shares.argmax()]!r}"
            )
            if policy == "raise":
                raise ExtrapolationError(message)
            warn(message, ExtrapolationWarning)

    def shaped(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Without the axis of responses, if y was a vector of numbers."""
        return values[:, 0] if self.outputs.is_flat and self.outputs.classes is None else values

    def predict(self, inputs: Inputs) -> NDArray[np.float64]:
        """Rows × responses, or rows × classes."""
        predictions, notes = self.model.predict(*inputs)
        warn_of(self.model, notes)
        return predictions

    def transform(self, X: Any, layer: int, n_jobs: object) -> NDArray[np.float64]:
        values, notes = self.model.transform(self.blocks(X), layer, _checks.threads(n_jobs))
        warn_of(self.model, notes)
        return values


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
                for match in difflib.get_close_matches(level.strip().lower(), known, n=1)
            )
            warn(
                f"column {name!r} has {counted(len(unseen), 'level')} not seen in training: "
                f"{listed(unseen)}. Each is treated as an average of the known levels.{hints}"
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
