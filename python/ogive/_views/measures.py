"""Measures of fit as the core gives them. Only `_heads/measures.py` looks inside."""

from typing import Literal, TypedDict

type Role = Literal["train", "validation", "test"]


class Continuous(TypedDict):
    r2: float
    rmse: float
    mae: float
    sse: float
    log_likelihood: float
    n: float
    # How many residuals are far from the rest, and the row of the largest.
    outliers: tuple[int, int]


class Categorical(TypedDict):
    misclassification: float
    entropy_r2: float
    generalized_r2: float
    log_loss: float
    auc: float
    n: float
    # Actual × predicted.
    confusion: list[list[float]]


class Measures(TypedDict, total=False):
    # One for each response.
    continuous: list[Continuous]
    categorical: Categorical


type MeasuresByRole = list[tuple[Role, Measures]]
