"""A dynamic model in a loop beside its plant."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from ogive import _core
from ogive._common import checks
from ogive._common.constants import LIMITS
from ogive._common.messages import listed, warn
from ogive._dynamic.fitted import FittedDynamic
from ogive._dynamic.series import Series
from ogive._input import tables
from ogive._input.encoding import warn_of_cells
from ogive._views.stepper import StepperState
from ogive.errors import DataError, ExtrapolationWarning, SettingError

# A larger number, or an infinite one, counts as missing.
_LARGEST = LIMITS["magnitude"]


def _or_missing(cell: Any) -> Any:
    if type(cell).__name__ == "NAType":
        return np.nan
    return np.nan if isinstance(cell, float | np.floating) and abs(float(cell)) > _LARGEST else cell


def _without_infinities(row: Any) -> Any:
    if hasattr(row, "keys") and getattr(row, "ndim", 1) == 1:
        return {name: _or_missing(cell) for name, cell in row.items()}
    is_vector = isinstance(row, list | tuple) or getattr(row, "ndim", 0) == 1
    return list(map(_or_missing, row)) if is_vector else _or_missing(row)


class Stepper:
    """A model's state, which moves on one sample at a time. It is for one thread."""

    def __init__(self, fitted: FittedDynamic, core: _core.Stepper, *, warns: bool) -> None:
        self._fitted = fitted
        self._core = core
        self._start = core.copy()
        self._warns = warns

    def step(self, u: Any = None, y: Any = None, *, dt: float | None = None) -> Any:
        """The prediction of y(t), given u(t): a float, or an array for several outputs.

        Parameters
        ----------
        u : number, sequence or dict
            An input that is missing or absurd keeps its last value, with a warning.
        y : number, sequence or dict
            The measured y(t). It corrects the state afterwards, and does not change this
            prediction. Without it, or where it is NaN, the model runs free.
        dt : float
            In continuous time, the time since the last sample; by default the usual one.
        """
        fitted = self._fitted
        if dt is not None:
            if not fitted.is_continuous:
                raise SettingError("dt cannot take effect: this model is not in continuous time")
            dt = checks.number("dt", dt, "()", 0)
        if y is not None:
            y = self._measured(y)
        output = self._core.step(u, y, dt)
        if output is None:
            output = self._step_table(u, y, dt)
        if self._core.has_news:
            self._report()
        return output

    def _step_table(self, u: Any, y: list[float] | None, dt: float | None) -> Any:
        """For a row that is not plain numbers and known levels."""
        fitted = self._fitted
        schema = fitted.form.schema
        if not schema.names or (u is None and len(schema.names) > 1):
            raise DataError(f"u must hold {schema.names or None}")
        row = _without_infinities([u] if u is None or np.isscalar(u) else u)
        blocks = tables.row_blocks(
            tables.row_table(row, schema, "u"), schema, fitted.form.estimator
        )
        empty = np.empty((0, fitted.form.head.n_responses))
        output, notes = self._core.step_table(Series(1, blocks, empty, None, [0]), y, dt)
        warn_of_cells(fitted.model, notes)
        return output

    def _report(self) -> None:
        if held := self.held:
            warn(f"u is missing or absurd in {listed(held)}; the last good value is held")
        if self._warns and (excess := self._core.excess())["score"] > 1:
            warn(
                f"{self._fitted.outside(excess)} outside what the model has seen; see the "
                "stepper's extrapolation",
                ExtrapolationWarning,
            )

    def _measured(self, y: Any) -> list[float]:
        form = self._fitted.form
        if isinstance(y, float) and len(form.head.titles) == 1:
            return [_or_missing(y)]
        rows = form.read_outputs(_without_infinities(y), "the measured y")
        if len(rows) != 1:
            raise DataError(f"y must be one sample, not {len(rows)}")
        return list(rows[0])

    def correct(self, value: Any, age: int = 0) -> bool:
        """Take a late result, such as a lab's, into the bias that is added to every prediction.

        A lone wild result is rejected. Two on the same side are a shift, which is followed.

        Parameters
        ----------
        value : number, sequence or dict
            The measured outputs. One that is NaN, or that a dict leaves out, has no result.
        age : int
            How many steps ago the sample was taken; 0 is the last step.

        Returns
        -------
        bool
            Whether it was used. A sample from before the stepper's first step is not.
        """
        age = checks.count("age", age, 0)
        return value is not None and self._core.correct(self._measured(value), age)

    @property
    def held(self) -> list[str]:
        """The inputs that were missing or absurd in the last step."""
        return [self._fitted.form.schema.names[column] for column in self._core.held]

    @property
    def extrapolation(self) -> float:
        """Of the last step. Above 1 is outside what the model has seen."""
        return float(self._core.excess()["score"])

    def reset(self) -> None:
        """Go back to where the stepper was made."""
        self._core = self._start.copy()

    def copy(self) -> Self:
        """An independent stepper in the same state, to try moves with."""
        return type(self)(self._fitted, self._core.copy(), warns=self._warns)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._fitted, self._start.state(), self._core.state(), self._warns)

    def __copy__(self) -> Self:
        return self.copy()

    def __deepcopy__(self, memo: Mapping[int, Any]) -> Self:
        return self.copy()


def _unpickle(
    fitted: FittedDynamic, start: StepperState, state: StepperState, warns: bool
) -> Stepper:
    """Pickles name this function, so it must stay where it is."""
    stepper = Stepper(fitted, fitted.model.restore(start, fitted.equation), warns=warns)
    stepper._core = fitted.model.restore(state, fitted.equation)
    return stepper


class Resumed(NamedTuple):
    """A state to go on from, and in continuous time the time of its last sample."""

    core: _core.Stepper
    time: float | None


def resume(fitted: FittedDynamic, u: Any, y: Any, t: Any) -> Resumed:
    """The state after these samples or, with none, after the training data."""
    if u is None and y is None:
        if (core := fitted.model.stepper(None, fitted.equation)) is None:
            raise DataError(
                "the training data ends in a gap, so there is no state to go on from. Give "
                f"{fitted.model.least_history} or more recent samples of u and y, as "
                "forecast(after=(u, y)) or stepper(u, y)"
            )
        return Resumed(core, fitted.end_time)
    read = fitted.read(u, y, t)
    first = read.starts[-1]
    if first and read.rows - first < fitted.model.least_history:
        raise DataError(
            f"only {read.rows - first} samples follow the last gap, but this model needs a history "
            f"of {fitted.model.least_history}"
        )
    times = None if read.times is None else read.times[first:]
    last = Series(
        read.rows - first, tables.take(read.blocks, slice(first, None)), read.y[first:], times, [0]
    )
    core = fitted.model.stepper(last, fitted.equation)
    assert core is not None
    return Resumed(core, None if times is None else float(times[-1]))
