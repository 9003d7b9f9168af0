"""The neural estimators' parameters: their defaults, their checks and their form in the core."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any

import numpy as np

from ogive import solvers
from ogive._common import checks
from ogive._common.checks import is_word
from ogive._common.messages import listed
from ogive._estimators import layers as _layers
from ogive.errors import SettingError

# Under hidden="auto", any of these away from its default selects one network, not the committee.
OF_ONE_NETWORK = (
    "activation", "skip", "candidates", "solver", "alpha", "penalty", "ard", "dropout",
    "early_stopping", "patience", "init", "n_init", "max_iter", "tol", "prune", "boost",
    "warm_start", "projection",
)  # fmt: skip


@dataclass(eq=False, repr=False)
class Parameters:
    hidden: _layers.Hidden | str = "auto"
    _: KW_ONLY
    effort: str = "normal"
    activation: str = "auto"
    skip: bool = False
    candidates: Sequence[_layers.Hidden] | None = None
    mask: Sequence[Sequence[str | int]] | None = None
    projection: str | None = None
    n_components: int | str = "auto"
    solver: str | solvers.Solver = "auto"
    alpha: float | str = "auto"
    penalty: str = "l2"
    ard: bool = False
    dropout: float = 0.0
    early_stopping: bool | str = "auto"
    patience: int | None = None
    init: str = "random"
    n_init: int = 1
    max_iter: int | None = None
    tol: float | None = None
    prune: bool | str = False
    boost: int = 0
    boost_rate: float = 0.1
    warm_start: bool = False
    dtype: Any = "auto"
    n_jobs: int | None = None
    random_state: Any = None
    verbose: bool | int | str = "auto"
    on_extrapolation: str = "ignore"


def is_changed(given: object, name: str) -> bool:
    value, default = getattr(given, name), getattr(type(given), name)
    return not (value is default or (np.isscalar(value) and value == default))


def resolve(given: Parameters, criterion: dict[str, Any], *, partial: bool) -> dict[str, Any]:
    """The core's settings, but for the mask, which needs the columns."""
    activation = checks.choice("activation", given.activation, ("auto", *_layers.ACTIVATIONS))
    activation = "tanh" if activation == "auto" else activation
    is_auto = is_word(given.hidden, "auto")
    is_committee = (
        is_auto and not partial and not any(is_changed(given, name) for name in OF_ONE_NETWORK)
    )
    effort = checks.choice("effort", given.effort, ("fast", "normal", "thorough"))
    solver = solvers._resolve(given.solver)
    prune = _switch("prune", given.prune, ("nodes", "links"), on="both")

    def optional(name: str, least: int) -> int | None:
        value = getattr(given, name)
        return None if value is None else checks.count(name, value, least)

    settings = {
        **criterion,
        "committee": effort if is_committee else None,
        "architectures": [_layers.parse(hidden, activation) for hidden in _shapes(given)],
        "radial": None,
        "activation": activation,
        "skip": checks.flag("skip", given.skip),
        "mask": None,
        "projection": None
        if given.projection is None
        else checks.choice("projection", given.projection, ("pca", "pls"), " or None"),
        "n_components": checks.count_or_auto("n_components", given.n_components, 1_000),
        "method": solver and solver._method(),
        "alpha": _alpha(given.alpha),
        "ard": checks.flag("ard", given.ard),
        "penalty": checks.choice("penalty", given.penalty, ("l2", "l1", "elimination")),
        "dropout": checks.number("dropout", given.dropout, "[]", 0, 0.99),
        "early_stopping": _switch(
            "early_stopping", given.early_stopping, ("auto", "holdout", "cv"), on="holdout"
        ),
        "patience": optional("patience", 1),
        "max_iter": optional("max_iter", 0),
        "tol": None if given.tol is None else checks.number("tol", given.tol, "[)", 0),
        "n_init": checks.count("n_init", given.n_init, most=10_000),
        "linear_start": checks.choice("init", given.init, ("random", "linear")) == "linear",
        "prune_nodes": prune in ("nodes", "both"),
        "prune_links": prune in ("links", "both"),
        "boost": checks.count("boost", given.boost, least=0, most=10_000),
        "boost_rate": checks.number("boost_rate", given.boost_rate, "(]", 0, 1),
        "precision": None if is_word(given.dtype, "auto") else checks.precision(given.dtype),
        "validates": True,
        "warm_start": checks.flag("warm_start", given.warm_start),
        "identifiers": [],
        "partial": partial,
        "seed": checks.seed(given.random_state),
    }
    _reject_idle(given, settings)
    return settings


def _shapes(given: Parameters) -> list[object]:
    if given.candidates is None:
        return [] if is_word(given.hidden, "auto") else [given.hidden]
    if not isinstance(given.candidates, list | tuple | range) or not given.candidates:
        raise SettingError("candidates must be a list of architectures, such as [(), 4, (8, 4)]")
    return list(given.candidates)


def _switch(name: str, value: object, words: tuple[str, ...], on: str) -> str:
    if isinstance(value, bool | np.bool_):
        return on if value else "off"
    return checks.choice(name, value, words, ", True or False")


def _alpha(alpha: object) -> object:
    if isinstance(alpha, str):
        return checks.choice("alpha", alpha, ("auto", "cv", "evidence"), " or a number")
    return {"fixed": checks.number("alpha", alpha, "[]", 0, 1e30)}


def _reject_idle(given: Parameters, settings: dict[str, Any]) -> None:
    """A setting that cannot take effect is an error."""

    def forbid(applies: object, reason: str, *names: str) -> None:
        for name in names if applies else ():
            if is_changed(given, name):
                raise SettingError(f"{name}={getattr(given, name)!r} cannot take effect {reason}")

    alpha, stopping, method = settings["alpha"], settings["early_stopping"], settings["method"]
    is_linear = settings["architectures"] == [[]]
    layers = [layer for hidden in _shapes(given) for layer in _layers.as_sequence(hidden)]
    is_continued = settings["partial"] or checks.flag("warm_start", given.warm_start)
    continuing = "with partial_fit" if settings["partial"] else "with warm_start=True"
    has_evidence = alpha == "evidence" or settings["ard"]
    is_stochastic = method is None or "descent" in method
    stops_early = stopping in ("holdout", "cv") or (
        stopping == "auto" and not (is_linear or alpha in ("cv", "evidence") or settings["boost"])
    )

    forbid(not settings["committee"], "on one network; it is the committee's dial", "effort")
    forbid(not is_word(given.hidden, "auto"), "when hidden is given", "candidates")
    forbid(
        is_linear,
        "with no hidden layer",
        "activation",
        "skip",
        "mask",
        "dropout",
        "boost",
        "init",
        "n_init",
    )
    forbid(is_linear and is_word(given.prune, "nodes"), "with no hidden layer", "prune")
    forbid(
        layers and not any(isinstance(layer, Integral) for layer in layers),
        "when every layer names its own",
        "activation",
    )
    # scikit-learn's checks set n_components to 1 on any estimator that has it.
    is_idle = not settings["projection"] and settings["n_components"] != 1
    forbid(is_idle, "without a projection", "n_components")
    forbid(settings["projection"], "with a projection, which mixes the columns", "mask")
    forbid(is_continued, continuing, "projection")
    forbid(not is_stochastic, "with this solver; use 'adam' or 'momentum'", "dropout")
    forbid(alpha not in ("auto", "evidence"), "unless alpha is 'evidence'", "ard")
    forbid(has_evidence, "with evidence, which needs the 'l2' penalty", "penalty")
    forbid(alpha == {"fixed": 0.0}, "with alpha=0", "penalty")
    forbid(not stops_early, "without early stopping", "patience")
    forbid(not settings["boost"], "without boost", "boost_rate")
    forbid(
        settings["boost"] and not settings["n_components"],
        "with boost unless n_components is a count",
        "projection",
    )
    forbid(settings["boost"], "with boost", "candidates", "prune", "init")
    forbid(stopping == "cv", "with early_stopping='cv'", "prune", "boost")
    forbid(alpha == "cv", "with alpha='cv'", "boost")
    forbid(is_continued, continuing, "candidates", "n_init", "prune", "boost")
    forbid(is_continued and alpha == "cv", continuing, "alpha")
    forbid(is_continued and stopping == "cv", continuing, "early_stopping")
    forbid(settings["partial"] and has_evidence, continuing, "alpha", "ard")
    forbid(settings["partial"] and stopping != "off", continuing, "early_stopping")
    has_corner = settings["loss"] in ("absolute_error", "quantile")
    forbid(
        has_corner and has_evidence,
        f"with loss={settings['loss']!r}, which has no curvature; use alpha='cv'",
        "alpha",
        "ard",
    )


def mask_columns(mask: object, names: list[str]) -> list[list[int]] | None:
    if mask is None:
        return None
    if not isinstance(mask, list | tuple) or not all(
        isinstance(group, list | tuple | set) for group in mask
    ):
        raise SettingError(
            "mask must list the groups of columns that may interact, as in [['a', 'b'], ['c']]"
        )
    positions = {name: position for position, name in enumerate(names)}

    def position(column: object) -> int:
        if str(column) in positions:
            return positions[str(column)]
        if isinstance(column, Integral) and 0 <= int(column) < len(names):
            return int(column)
        raise SettingError(f"mask names the column {column!r}, but X has {listed(names)}")

    return [sorted(map(position, group)) for group in mask]
