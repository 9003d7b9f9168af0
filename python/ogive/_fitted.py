"""Everything that a fit produces, as one value that an estimator swaps in when the fit has worked."""

import difflib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ogive import _checks, _core, _vectors
from ogive._messages import counted, listed, warn
from ogive._tables import Schema, Table


@dataclass(frozen=True)
class Outputs:
    count: int
    # The columns of a table of responses.
    names: list[str] | None
    # Whether y was a vector.
    is_flat: bool
    classes: NDArray[Any] | None


@dataclass(frozen=True)
class Fitted:
    estimator: str
    model: _core.Model
    schema: Schema
    outputs: Outputs
    has_offset: bool
    summary: dict[str, Any]

    def predict(self, X: Any, offset: Any, n_jobs: object) -> NDArray[np.float64]:
        """Rows × responses, or rows × classes."""
        table = Table(X)
        blocks = table.blocks_like(self.schema, self.estimator)
        if offset is None and self.has_offset:
            warn(
                "the model was fitted with an offset and none is given, so it is taken as 0. Pass offset="
            )
        offset = _vectors.offset(offset, table.rows, self.outputs.count)
        predictions, notes = self.model.predict(blocks, offset, _checks.threads(n_jobs))
        self.warn_of(notes)
        return predictions

    def transform(self, X: Any, layer: int, n_jobs: object) -> NDArray[np.float64]:
        blocks = Table(X).blocks_like(self.schema, self.estimator)
        values, notes = self.model.transform(blocks, layer, _checks.threads(n_jobs))
        self.warn_of(notes)
        return values

    def warn_of(self, notes: list[dict[str, Any]]) -> None:
        """Tells of cells that training gave no meaning to."""
        for note in notes:
            name = self.schema.names[note["column"]]
            if note["missing"]:
                warn(
                    f"column {name!r} has {counted(note['missing'], 'missing cell')} but had none "
                    "in training; each is filled with the column's average"
                )
            if unseen := sorted(note["unseen"]):
                levels = self.model.encoding()[note["column"]]["kind"]["levels"]
                known = {
                    level.strip().lower(): level
                    for level in levels["pooled"][:2000] + levels["kept"]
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


def schema_of(model: _core.Model, table: Table) -> Schema:
    """Also warns of columns that turned out to be of no use."""
    kinds = model.kinds()
    reasons = {
        "identifier": "its values hardly ever repeat, as in an ID",
        "empty": "every training cell is missing",
    }
    for name, kind in zip(table.names, kinds, strict=True):
        if kind in reasons:
            warn(f"column {name!r} is ignored: {reasons[kind]}")
    kinds = [kind if kind in ("numeric", "levels") else "ignored" for kind in kinds]
    return Schema(table.names, kinds, table.is_labelled, table.is_named)
