"""From the core's spreads to bounds at a level, and from probabilities to sets of classes."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

from ogive._common import checks
from ogive._common.messages import warn
from ogive._estimators.fitted import Fitted, Inputs
from ogive._input.encoding import warn_of_cells
from ogive._views.intervals import Multiplier
from ogive.errors import IntervalError


def checked_level(level: object) -> float:
    return checks.number("level (0.95 for 95%)", level, "()", 0, 1)


def _multiple(multiplier: Multiplier, level: float) -> float:
    if multiplier["observed"] is not None:
        # Few independent rows leave the scale itself uncertain.
        upper = 0.5 + level / 2
        freedom = multiplier["widening"]
        widening = 1 if freedom is None else stdtrit(freedom, upper) / ndtri(upper)
        return float(multiplier["observed"] * widening)
    student = float(stdtrit(multiplier["freedom"], 0.5 + level / 2))
    if multiplier["least"] is None:
        return student
    warn(
        f"the held-out rows are too few to observe a level of {level}. The "
        "interval is widened past their largest residual, on the assumption of normal noise"
    )
    return max(student, multiplier["least"])


def bounds(fitted: Fitted, inputs: Inputs, level: float, *, of_mean: bool) -> NDArray[np.float64]:
    """Rows × responses × (lower, upper)."""
    level = checked_level(level)
    both, multipliers, notes = fitted.model.spread(*inputs, level, of_mean)
    warn_of_cells(fitted.model, notes)
    fitted.model.to_bounds(both, [_multiple(multiplier, level) for multiplier in multipliers])
    return both


def sets(fitted: Fitted, inputs: Inputs, level: float) -> NDArray[np.bool_]:
    level = checked_level(level)
    probabilities = fitted.predict(*inputs)
    thresholds = fitted.model.set_thresholds(level)
    if thresholds is not None:
        return np.asarray(
            probabilities >= np.minimum(thresholds, probabilities.max(axis=1, keepdims=True))
        )
    if fitted.summary["members"][0]["family"] != "linear":
        raise IntervalError(
            "this model has no honest sets: no rows were held out to check its probabilities. "
            "Fit with early stopping or `validation=`, or use the default model"
        )
    # A logistic regression's probabilities are trusted: take the likeliest up to the level.
    falling = -np.sort(-probabilities, axis=1)
    needed = (falling.cumsum(axis=1)[:, :-1] < level).sum(axis=1, keepdims=True)
    return np.asarray(probabilities >= np.take_along_axis(falling, needed, axis=1))
