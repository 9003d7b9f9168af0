"""What the fit of a table model reports."""

from typing import Literal, NotRequired, TypedDict

from ogive._views.encoding import CellNote
from ogive._views.measures import MeasuresByRole
from ogive._views.network import Runs

type StopReason = Literal[
    "converged", "max_iter", "no_progress", "early_stopping", "cross_validation", "solved"
]


class History(TypedDict):
    """Each has an entry for every iteration; the last is empty if no rows were held out."""

    objective: list[float]
    train_loss: list[float]
    validation_loss: list[float]


class Posterior(TypedDict):
    effective_parameters: float
    alpha: float


class AlphaTrial(TypedDict):
    alpha: float
    # Cross-validated.
    loss: float


class PruningRound(TypedDict):
    """A network's size and validation loss after one round."""

    links: int
    nodes: int
    loss: float


class TrainingReport(TypedDict):
    """How the one network, or a committee's heaviest member, was trained."""

    solver: str
    history: History
    stop_reason: StopReason
    best_iter: int
    alpha: float
    posterior: Posterior | None
    fold_histories: list[History]
    mean_validation_loss: list[float]
    alpha_path: list[AlphaTrial]
    candidate_losses: list[float]
    pruning: list[PruningRound]
    stage_losses: list[float]


class MemberReport(TypedDict):
    family: str
    fold: int | None
    weight: float
    hidden: Runs
    stages: int
    # Of any projection.
    components: int | None
    n_weights: int
    solver: str
    n_iter: int
    validation_loss: float | None


class Dependence(TypedDict):
    """How the rows depend on each other, which decides how they are held out."""

    groups: int | None
    sets_of_copies: int | None
    # For rows in time order: how many are left out on either side of a held-out block.
    gap: int | None
    is_inferred: bool
    is_forward: bool


class Fidelity(TypedDict):
    """A distilled model's predictions against the original's, for each column of them."""

    rmse: list[float]
    largest: list[float]
    r2: list[float]


class Distillation(TypedDict):
    fidelity: Fidelity
    on_given_rows: bool
    # Against a given y: the original's errors, then the distilled model's.
    errors: NotRequired[list[list[float]]]


class FitSummary(TypedDict):
    report: TrainingReport
    members: list[MemberReport]
    measures: MeasuresByRole
    relevance: list[float]
    # Whether the validation measures are of rows that also steered the model.
    is_steered: bool
    # A file of format 1 has none.
    dependence: NotRequired[Dependence]
    # These name cells, so they are taken out before the summary is kept.
    notes: NotRequired[list[CellNote]]
    # Python adds these: a hash of the training rows, and what `distill` lost.
    digest: NotRequired[str]
    distillation: NotRequired[Distillation]


class Coefficients(TypedDict):
    """Of a linear model, in the user's units."""

    names: list[str]
    # Names × outputs.
    slopes: list[list[float]]
    intercepts: list[float]
