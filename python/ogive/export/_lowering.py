"""From an estimator to a program. No target knows about estimators."""

from typing import Any

from ogive._dynamic.estimator import DynamicEstimator
from ogive._dynamic.stepper import Stepper
from ogive._estimators.estimator import Estimator
from ogive.errors import SettingError
from ogive.export._program import Program
from ogive.export._step import lower_step
from ogive.export._table import lower_fitted


def lower(model: Any, static_target: str | None = None) -> Program:
    """`static_target` names a target that cannot hold a dynamic model."""
    if isinstance(model, Estimator):
        return lower_fitted(model._state())
    if not isinstance(model, DynamicEstimator | Stepper):
        raise SettingError(f"a {type(model).__name__} cannot be exported; pass an ogive estimator")
    if (model._fitted if isinstance(model, Stepper) else model._state()).equation:
        raise SettingError(
            "a hybrid model cannot be exported, since its equation is Python; use save"
        )
    if static_target:
        raise SettingError(f"{static_target} keeps no state between rows; use to_c or to_python")
    return lower_step(model if isinstance(model, Stepper) else model.stepper())
