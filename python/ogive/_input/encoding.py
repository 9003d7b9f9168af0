"""What the core made of the columns: kept in the schema, and told to the user."""

import difflib
from dataclasses import replace

from ogive import _core
from ogive._common.messages import counted, listed, warn
from ogive._input import constants, text
from ogive._input.inspection import Inspection
from ogive._input.tables import Schema
from ogive._views.encoding import CellNote

# Whatever has learnt an encoding of the columns.
type Encoded = _core.Model | _core.DynamicModel | _core.Design


def warn_of_cells(model: Encoded, notes: list[CellNote]) -> None:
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


def learnt_schema(
    schema: Schema, model: Encoded, inspection: Inspection, row: list[float]
) -> Schema:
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
    values = constants.learn(schema.names, model.kinds(), row, inspection) or None
    return replace(schema, kinds=used_kinds(model), level_orders=orders or None, constants=values)


def used_kinds(model: Encoded) -> list[str]:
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
