"""What a table model's fit is asked for, as the core checks it, and the core's constants."""

from typing import Literal, TypedDict

from ogive._views.measures import Role
from ogive._views.network import Runs
from ogive._views.solvers import Method


class Fixed(TypedDict):
    fixed: float


class Count(TypedDict):
    count: int


class NeuralParameters(TypedDict):
    """Those of the neural estimators, each in its own range. None leaves a choice to the core."""

    hidden: Runs | None
    candidates: list[Runs] | None
    # Whether there are given layers, and each names its own activations.
    names_activations: bool
    effort: str
    activation: str
    skip: bool
    projection: str | None
    n_components: int | None
    solver: Method | None
    alpha: str | Fixed
    penalty: str
    ard: bool
    dropout: float
    early_stopping: str
    patience: int | None
    linear_start: bool
    n_init: int
    max_iter: int | None
    tol: float | None
    prune: str | None
    boost: int
    boost_rate: float
    warm_start: bool
    precision: str | None


class Refinement(TypedDict):
    solver: Method | None
    max_iter: int | None


class RadialParameters(TypedDict):
    """Those of the radial estimators."""

    centres: Literal["auto", "given"] | Count
    width: str | Fixed
    shape: str
    kernel: str
    normalised: bool
    tail: bool
    alpha: float | None
    refinement: Refinement | None
    forgetting: float
    standardise: bool


class EstimatorParameters(TypedDict, total=False):
    neural: NeuralParameters
    radial: RadialParameters


class Criterion(TypedDict):
    loss: str
    # None is the loss's own.
    link: str | None
    quantile: float


class FitParameters(Criterion):
    """All that one call asks for. `_core.Settings.check` holds them against each other."""

    estimator: EstimatorParameters
    # Whether the call is `partial_fit`, and whether it then goes on from a model that `fit` made.
    partial: bool
    follows_fit: bool
    # Whether to hold rows out just to measure the fit.
    validates: bool
    seed: int
    # Each parameter that is away from its default, with its value as the user would write it.
    changed: dict[str, str]


class Limits(TypedDict):
    nodes: int
    centres: int
    classes: int
    threads: int
    lag: int
    magnitude: float


class Constants(TypedDict):
    # In the order of their codes.
    roles: tuple[Role, Role, Role]
    # Those that a regressor takes.
    losses: list[str]
    limits: Limits
