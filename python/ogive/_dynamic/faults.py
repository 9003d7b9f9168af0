"""The samples that a fit left out as faults of the record, in the user's terms."""

import numpy as np
from numpy.typing import NDArray

from ogive._common.messages import counted, listed, warn
from ogive._dynamic.series import Form, Series, Training
from ogive._views.dynamic_fit import Fault, NamedFault

_REASONS = {
    "spike": "as spikes",
    "dropout": "as dropouts",
    "frozen": "where the sensor is frozen",
    "held": "that repeat the last lab value",
}


def named(fault: Fault, form: Form, whole: Series) -> NamedFault:
    """With the column's name and the caller's rows."""
    place = fault["place"]
    is_input = "input" in place
    column = form.schema.names[place["input"]] if is_input else form.head.titles[place["output"]]
    return {
        "fault": fault["fault"],
        "role": "input" if is_input else "output",
        "column": column,
        "rows": whole.given_rows(fault["rows"]),
    }


def in_words(finding: NamedFault) -> str:
    return (
        f"{counted(len(finding['rows']), 'sample')} of {finding['column']!r} "
        f"{_REASONS[finding['fault']]} (row {listed(finding['rows'], 5)})"
    )


def warn_of(findings: list[NamedFault]) -> None:
    if findings:
        warn(
            f"training leaves out {', and '.join(map(in_words, findings))}. See left_out_, and "
            "pass find_faults=False if they are real"
        )


def scored(training: Training, findings: list[NamedFault], form: Form) -> NDArray[np.float64]:
    """The outputs in the caller's rows, with NaN for those that the fit did not use."""
    whole = training.series
    is_used = np.ones(whole.rows, bool) if training.weights is None else training.weights > 0
    places = np.arange(whole.rows) if whole.places is None else whole.places
    y = np.full((places.max() + 1, form.head.n_responses), np.nan)
    is_used &= places >= 0
    y[places[is_used]] = whole.y[is_used]
    for finding in findings:
        if finding["role"] == "output":
            y[finding["rows"], form.head.titles.index(finding["column"])] = np.nan
    return y
