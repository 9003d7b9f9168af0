"""Measures of fit as the core gives them. Only `_heads/measures.py` looks inside."""

from typing import Literal, TypedDict

type Role = Literal["train", "validation", "test"]


class Outliers(TypedDict):
    """The residuals of one response that are far from the rest."""

    count: int
    row_of_largest: int


class Continuous(TypedDict):
    r2: float
    rmse: float
    mae: float
    sse: float
    log_likelihood: float
    n: float
    outliers: Outliers


class Categorical(TypedDict):
    misclassification: float
    entropy_r2: float
    generalized_r2: float
    log_loss: float
    auc: float
    n: float
    # Actual × predicted.
    confusion: list[list[float]]


class HeadMeasures(TypedDict, total=False):
    continuous: Continuous
    categorical: Categorical


type Measures = list[HeadMeasures]
type MeasuresByRole = list[tuple[Role, Measures]]
