"""A solver and its settings, as the core takes them."""

from typing import Never, TypedDict


class ConjugateGradient(TypedDict):
    beta: str


class Lbfgs(TypedDict):
    memory: int


class Momentum(TypedDict):
    momentum: float


class Adam(TypedDict):
    beta1: float
    beta2: float
    weight_decay: float


class Rule(TypedDict, total=False):
    momentum: Momentum
    adam: Adam


class Descent(TypedDict):
    """None leaves a choice to the fit."""

    rule: Rule
    learning_rate: float | None
    batch_size: int | None
    schedule: str


class Method(TypedDict, total=False):
    conjugate_gradient: ConjugateGradient
    lbfgs: Lbfgs
    levenberg_marquardt: dict[str, Never]
    descent: Descent
