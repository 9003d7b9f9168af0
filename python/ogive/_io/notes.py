"""The JSON notes of a model file, brought from its format version to the current one.

A change to what the notes hold, or to a parameter's name, gets a step here.
"""

import json
from collections.abc import Callable
from typing import Any

from ogive import _core

# JSON of any version. `_views/notes.py` has the shapes of the current one.
type Notes = Any


def _named(values: Notes, *names: str) -> Notes:
    return dict(zip(names, values, strict=True))


def _measures_by_head(measures: Notes) -> Notes:
    if "categorical" in measures:
        return [measures]
    return [
        {"continuous": own | {"outliers": _named(own["outliers"], "count", "row_of_largest")}}
        for own in measures["continuous"]
    ]


def _from_version_1(notes: Notes) -> Notes:
    # A dynamic model has these in its form.
    holder = notes.get("form", notes)
    holder["schema"] |= {"level_orders": None, "shortens_floats": False, "constants": None}
    holder["outputs"] |= {"class_order": None}
    notes["summary"].pop("notes", None)
    for role_and_measures in notes["summary"]["measures"]:
        role_and_measures[1] = _measures_by_head(role_and_measures[1])
    if "form" not in notes:
        # Its validation measures were of the rows that steered it.
        notes["summary"]["is_steered"] = True
        report = notes["summary"]["report"]
        report["alpha_path"] = [_named(each, "alpha", "loss") for each in report["alpha_path"]]
        report["pruning"] = [_named(each, "links", "nodes", "loss") for each in report["pruning"]]
        return notes
    notes["form"]["calendar"] = None
    notes["summary"] |= {"validation_steps": 0, "by_horizon": [], "left_out": []}
    for member in (members := notes["summary"]["members"]):
        member["weight"] = 1 / len(members)
        member["shape"].get("lags", {})["differences"] = None
    return notes


_STEPS: dict[int, Callable[[Notes], Notes]] = {1: _from_version_1}


def read(text: str, version: int) -> Notes:
    notes: Notes = json.loads(text)
    for start, step in _STEPS.items():
        if start >= version:
            notes = step(notes)
    return notes


def of_pickle[Model](content: bytes, kind: type[Model]) -> tuple[Model, Notes]:
    """The model and its notes, from bytes that are known to hold one of this kind."""
    model, text, version = _core.from_bytes(content)
    assert isinstance(model, kind)
    return model, read(text, version)
