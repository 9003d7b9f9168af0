"""The samples that a fit left out as faults of the record, in the user's terms."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ogive._common.messages import counted, listed, warn
from ogive._dynamic.series import Form, Series, Training

_REASONS = {
    "spike": "as spikes",
    "dropout": "as dropouts",
    "frozen": "where the sensor is frozen",
    "held": "that repeat the last lab value",
}


def described(findings: list[dict[str, Any]], form: Form, whole: Series) -> list[dict[str, Any]]:
    """The core's findings, with the columns' names and the caller's rows."""
    found = []
    for finding in findings:
        ((role, place),) = finding["place"].items()
        names = form.schema.names if role == "input" else form.outputs.titles
        rows = whole.given_rows(finding["rows"])
        found.append(
            {"fault": finding["fault"], "role": role, "column": names[place], "rows": rows}
        )
    return found


def in_words(finding: dict[str, Any]) -> str:
    return (
        f"{counted(len(finding['rows']), 'sample')} of {finding['column']!r} "
        f"{_REASONS[finding['fault']]} (row {listed(finding['rows'], 5)})"
    )


def warn_of(findings: list[dict[str, Any]]) -> None:
    if findings:
        warn(
            f"training leaves out {', and '.join(map(in_words, findings))}. See left_out_, and "
            "pass find_faults=False if they are real"
        )


def scored(training: Training, findings: list[dict[str, Any]], form: Form) -> NDArray[np.float64]:
    """The outputs in the caller's rows, with NaN for those that the fit did not use."""
    whole = training.series
    is_used = np.ones(whole.rows, bool) if training.weights is None else training.weights > 0
    places = np.arange(whole.rows) if whole.places is None else whole.places
    y = np.full((places.max() + 1, form.outputs.count), np.nan)
    is_used &= places >= 0
    y[places[is_used]] = whole.y[is_used]
    for finding in findings:
        if finding["role"] == "output":
            y[finding["rows"], form.outputs.titles.index(finding["column"])] = np.nan
    return y
