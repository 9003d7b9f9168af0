"""The neural estimators' parameters: their defaults, their checks and their form in the core."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields
from numbers import Integral
from reprlib import Repr
from typing import Any

import numpy as np

from ogive import solvers
from ogive._common import checks, choices
from ogive._common.checks import is_word
from ogive._common.messages import listed
from ogive._estimators import layers as _layers
from ogive._views.settings import Fixed, NeuralParameters
from ogive._views.solvers import Method
from ogive.errors import SettingError

_MOST_COMPONENTS = 1_000
# Of random starts, and of stages of boosting.
_MOST_REPEATS = 10_000
_MOST_DROPOUT = 0.99
# A long value is cut short.
_shown = Repr(maxlist=20, maxtuple=20, maxstring=80, maxother=200)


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


def _as_written(value: object) -> str:
    if isinstance(value, np.generic):
        return repr(value.item())
    # A table of centres would take longer to print than a step of a stream takes.
    return "..." if hasattr(value, "shape") else _shown.repr(value)


def changed(estimator: Any) -> dict[str, str]:
    """Each parameter that is away from its default, with its value as the user would write it."""
    found = {}
    for field in fields(estimator):
        value = getattr(estimator, field.name)
        if not (value is field.default or (np.isscalar(value) and value == field.default)):
            found[field.name] = _as_written(value)
    return found


def for_core(given: Parameters) -> NeuralParameters:
    """Each is checked alone. The core checks them against each other, and takes the mask later."""
    activation = checks.choice("activation", given.activation, ("auto", *_layers.ACTIVATIONS))
    activation = "tanh" if activation == "auto" else activation
    is_auto = is_word(given.hidden, "auto")
    candidates = _candidates(given.candidates)
    shapes = candidates or ([] if is_auto else [given.hidden])
    parsed = [_layers.parse(shape, activation) for shape in shapes]
    layers = [layer for shape in shapes for layer in _layers.as_sequence(shape)]
    prune = _switch("prune", given.prune, ("nodes", "links"), on="both")
    return {
        "hidden": None if is_auto else _layers.parse(given.hidden, activation),
        "candidates": parsed if candidates else None,
        "names_activations": bool(layers)
        and not any(isinstance(each, Integral) for each in layers),
        "effort": choices.effort(given.effort),
        "activation": activation,
        "skip": checks.flag("skip", given.skip),
        "projection": _projection(given.projection),
        "n_components": checks.count_or_auto("n_components", given.n_components, _MOST_COMPONENTS),
        "solver": method(given.solver),
        "alpha": _alpha(given.alpha),
        "ard": checks.flag("ard", given.ard),
        "penalty": choices.penalty(given.penalty),
        "dropout": checks.number("dropout", given.dropout, "[]", 0, _MOST_DROPOUT),
        "early_stopping": _switch(
            "early_stopping", given.early_stopping, ("auto", "holdout", "cv"), on="holdout"
        ),
        "patience": optional_count("patience", given.patience, least=1),
        "max_iter": optional_count("max_iter", given.max_iter, least=0),
        "tol": None if given.tol is None else checks.number("tol", given.tol, "[)", 0),
        "n_init": checks.count("n_init", given.n_init, most=_MOST_REPEATS),
        "linear_start": checks.choice("init", given.init, ("random", "linear")) == "linear",
        "prune": None if prune == "off" else prune,
        "boost": checks.count("boost", given.boost, least=0, most=_MOST_REPEATS),
        "boost_rate": checks.number("boost_rate", given.boost_rate, "(]", 0, 1),
        "precision": None if is_word(given.dtype, "auto") else checks.precision(given.dtype),
        "warm_start": checks.flag("warm_start", given.warm_start),
    }


def method(solver: object) -> Method | None:
    """None for "auto"."""
    found = solvers._resolve(solver)
    return found._method() if found else None


def optional_count(name: str, value: object, least: int) -> int | None:
    return None if value is None else checks.count(name, value, least)


def _projection(value: object) -> str | None:
    return None if value is None else checks.choice("projection", value, ("pca", "pls"), " or None")


def _candidates(candidates: object) -> list[object]:
    if candidates is None:
        return []
    if not isinstance(candidates, list | tuple | range) or not candidates:
        raise SettingError("candidates must be a list of architectures, such as [(), 4, (8, 4)]")
    return list(candidates)


def _switch(name: str, value: object, words: tuple[str, ...], on: str) -> str:
    if isinstance(value, bool | np.bool_):
        return on if value else "off"
    return checks.choice(name, value, words, ", True or False")


def _alpha(alpha: object) -> str | Fixed:
    if isinstance(alpha, str):
        return checks.choice("alpha", alpha, ("auto", "cv", "evidence"), " or a number")
    return {"fixed": choices.fixed_alpha(alpha)}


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
