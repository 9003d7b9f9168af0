"""The state of a stepper, and the constants that its steps use."""

from typing import TypedDict


class Ring(TypedDict):
    """One member's delay lines. Sample t is in row `t & mask`, of `width` values."""

    values: list[float]
    width: int
    mask: int
    time: int


class Rings(TypedDict):
    rings: list[Ring]


class Bias(TypedDict):
    """The filter that late results correct, for one output."""

    value: float
    variance: float
    rejected: float


class StepperState(TypedDict):
    state: Rings
    steps: int
    biases: list[Bias]
    recent: list[float]


class BiasTuning(TypedDict):
    gain: float
    wild: float
    forgetting: float
    least_variance: float


class StepConstants(TypedDict):
    blow_up: float
    no_trust: float
    strayed: float
    absurd: float
    absurd_output: float
    oldest: int
    bias: BiasTuning
