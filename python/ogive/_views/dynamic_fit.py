"""The settings of a dynamic model's fit, and what that fit reports."""

from typing import Literal, Never, TypedDict

from ogive._views.fit import History, StopReason
from ogive._views.measures import MeasuresByRole
from ogive._views.network import Runs
from ogive._views.solvers import Method

type FaultName = Literal["spike", "dropout", "frozen", "held"]


class NarxFamily(TypedDict):
    """The lags to use. None leaves them to the fit."""

    y: list[int] | None
    u: list[list[int] | None]
    e: list[int]


class RecurrentFamily(TypedDict):
    states: int | None
    warmup: int | None
    continuous: bool


class HybridFamily(TypedDict):
    balance: bool
    # Starting guesses.
    unknowns: list[float]
    constants: list[float]
    # Each unmeasured state's first value, and the place of any constant that fits it.
    latent: list[tuple[float, int | None]]
    # What the network reads.
    columns: list[int]
    states: list[int]


class Family(TypedDict, total=False):
    narx: NarxFamily
    recurrent: RecurrentFamily
    hybrid: HybridFamily


class DynamicSettings(TypedDict):
    """None leaves a choice to the fit."""

    family: Family
    hidden: Runs | None
    activation: str
    horizon: int | None
    max_step: float | None
    method: Method | None
    alpha: float | None
    penalty: str
    early_stopping: bool | None
    max_iter: int | None
    tol: float | None
    seed: int
    effort: str
    find_faults: bool
    expected_periods: list[int]


class Lags(TypedDict):
    y: list[int]
    # For each input of the network.
    u: list[list[int]]
    e: list[int]
    # If it models the outputs' differences, their sds.
    differences: list[float] | None


class States(TypedDict):
    count: int
    warmup: int
    continuous: bool


class Season(TypedDict):
    period: int
    neighbours: int
    discount: float


class Smoother(TypedDict):
    """Exponential smoothing of one output."""

    is_differenced: bool
    drift: float
    seasons: list[Season]
    level_discount: float
    trend_gain: float
    damping: float
    autoregression: list[float]


class MemberShape(TypedDict, total=False):
    """What a member knows of the past."""

    lags: Lags
    states: States
    hybrid: dict[str, Never]
    smoothers: list[Smoother]


class DynamicMemberReport(TypedDict):
    shape: MemberShape
    hidden: Runs
    n_weights: int
    horizon: int
    weight: float


class HorizonReport(TypedDict):
    """Each output's error in held-out free runs of so many steps."""

    steps: int
    rmse: list[float]
    linear_rmse: list[float] | None


class FaultPlace(TypedDict, total=False):
    input: int
    output: int


class Fault(TypedDict):
    """Samples that a fit left out, by the core's numbers of columns and rows."""

    fault: FaultName
    place: FaultPlace
    rows: list[int]


class NamedFault(TypedDict):
    """A `Fault` by the user's names and rows, as in `left_out_`."""

    fault: FaultName
    role: Literal["input", "output"]
    column: str
    rows: list[int]


class DynamicSummary[Finding](TypedDict):
    """The core gives it with each `Fault`, and a model keeps it with each `NamedFault`."""

    members: list[DynamicMemberReport]
    # These three are the first member's.
    solver: str
    history: History
    stop_reason: StopReason
    n_windows: int
    history_length: int
    constants: list[float]
    measures: MeasuresByRole
    validation_steps: int
    by_horizon: list[HorizonReport]
    left_out: list[Finding]
    # Rows with a value far from all others.
    slips: list[int]
