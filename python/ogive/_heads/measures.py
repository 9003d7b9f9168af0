"""The core's measures of fit, in the forms that users and summaries get them."""

from typing import NamedTuple

import numpy as np

from ogive._common.mappings import Record
from ogive._views.measures import Measures, MeasuresByRole


class Measure(NamedTuple):
    """Its key in `measures_`, and its name within a sentence."""

    key: str
    label: str


class Outliers(NamedTuple):
    """The residuals of one response that are far from the rest."""

    n_rows: int
    worst_row: int


def describe(measures: Measures) -> Record:
    """With several responses, each measure is an array."""
    if "categorical" in measures:
        found = measures["categorical"]
        return {**found, "confusion": np.array(found["confusion"])}
    responses = [
        {name: value for name, value in own.items() if name != "outliers"}
        for own in measures["continuous"]
    ]
    if len(responses) == 1:
        return responses[0]
    return {name: np.array([own[name] for own in responses]) for name in responses[0]}


def by_role(measures: MeasuresByRole) -> dict[str, Record]:
    return {role: describe(own) for role, own in measures}


def outliers(measures: Measures) -> list[Outliers]:
    """For each response that has residuals."""
    return [Outliers(*own["outliers"]) for own in measures.get("continuous", [])]
