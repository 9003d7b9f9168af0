"""The parts of a fitted dynamic model: its block diagrams, its scales and its training region."""

from typing import Literal, TypedDict

from ogive._views.encoding import Encoding, Input
from ogive._views.network import Architecture


class Unit(TypedDict):
    centre: float
    scale: float


class Layout(TypedDict):
    """How many variables of each kind a diagram is given."""

    inputs: int
    raw: int
    outputs: int


class Tap(TypedDict):
    """A variable's value so many samples ago."""

    variable: int
    lag: int


class Term(TypedDict):
    coefficient: float
    tap: Tap
    # A variable whose present value multiplies the term.
    times: int | None


# Each block writes to the variables from `to` onwards. "from" is a keyword.
NetworkBlock = TypedDict("NetworkBlock", {"network": int, "from": list[Tap], "to": int})


class SumBlock(TypedDict):
    terms: list[Term]
    to: int


class EquationCall(TypedDict):
    arguments: list[tuple[Tap, Unit]]
    results: list[Unit]


class EquationBlock(TypedDict):
    call: EquationCall
    to: int


class MeanBlock(TypedDict):
    """total/max(count, 1), of two variables."""

    total: int
    count: int
    to: int


class DiagramBlock(TypedDict, total=False):
    network: NetworkBlock
    sum: SumBlock
    equation: EquationBlock
    mean: MeanBlock


class System(TypedDict):
    """A block diagram. `prime` runs on the first `history` samples, and `step` on the rest."""

    layout: Layout
    n_variables: int
    networks: list[Architecture]
    prime: list[DiagramBlock]
    history: int
    step: list[DiagramBlock]
    warmup: int
    # The variable of the first predicted output.
    predicted: int
    is_anchored: bool


class DynamicMember(TypedDict):
    system: System
    weights: list[float]
    residuals: list[float]


class Floor(TypedDict):
    floor: float


class Logged(TypedDict):
    logged: Floor


type Domain = Literal["real", "non_negative"] | Logged


class Scales(TypedDict):
    """Between the user's units and the standardised ones."""

    encoding: Encoding
    inputs: list[Input]
    outputs: list[Unit]
    domains: list[Domain]
    layout: Layout
    gaps: Literal["any", "inputs", "none"]
    time_unit: float
    max_step: float


class Relation(TypedDict):
    """A combination of the inputs that hardly varied in training."""

    loadings: list[float]
    limits: Unit


class Envelope(TypedDict):
    """The training region. None is a variable with no limits."""

    inputs: list[Unit | None]
    relations: list[Relation]
    outputs: list[Unit | None]


class Cause(TypedDict, total=False):
    input: int
    relation: int
    output: int


class Excess(TypedDict):
    """How far a sample is outside the `Envelope`, and in which of its parts."""

    score: float
    cause: Cause


class Blend(TypedDict):
    linear_weights: list[float]
    network_shares: list[float]
