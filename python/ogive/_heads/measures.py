"""The core's measures of fit, in the forms that users and summaries get them."""

from typing import NamedTuple

import numpy as np

from ogive._common.mappings import Record
from ogive._views.measures import HeadMeasures, Measures, MeasuresByRole, Outliers


class Measure(NamedTuple):
    """Its key in `measures_`, and its name within a sentence."""

    key: str
    label: str


def _of_head(measures: HeadMeasures) -> Record:
    if "categorical" in measures:
        found = measures["categorical"]
        return {**found, "confusion": np.array(found["confusion"])}
    return {name: value for name, value in measures["continuous"].items() if name != "outliers"}


def describe(measures: Measures) -> Record:
    """With several responses, each measure is an array."""
    responses = list(map(_of_head, measures))
    if len(responses) == 1:
        return responses[0]
    return {name: np.array([own[name] for own in responses]) for name in responses[0]}


def by_role(measures: MeasuresByRole) -> dict[str, Record]:
    return {role: describe(own) for role, own in measures}


def outliers(measures: Measures) -> list[Outliers]:
    """For each response that has residuals."""
    return [own["continuous"]["outliers"] for own in measures if "continuous" in own]
