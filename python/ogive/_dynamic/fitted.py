"""All that a dynamic fit produces, as one value."""

import json
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ogive import _core
from ogive._common.messages import counted, listed, warn
from ogive._dynamic import series
from ogive._dynamic.calendar import Calendar
from ogive._dynamic.equation import Equation, Names
from ogive._dynamic.series import Form, Series
from ogive._estimators.fitted import Outputs, warn_of
from ogive._input.tables import Schema
from ogive._io import notes as _notes
from ogive.errors import DataError, ExtrapolationError, ExtrapolationWarning, SettingError

# A message names the inputs with at least this share of the largest loading in a relation.
_NAMED_LOADING = 0.4


@dataclass(frozen=True)
class FittedDynamic:
    model: _core.DynamicModel
    form: Form
    summary: dict[str, Any]
    # Whether it is integrated through time, and the time of the last training sample.
    is_continuous: bool
    end_time: float | None
    equation: Equation | None

    def columns(self) -> list[str]:
        return self.form.schema.names

    def to_bytes(self, more_notes: dict[str, Any]) -> bytes:
        notes = {
            "form": vars(self.form)
            | {
                "schema": asdict(self.form.schema),
                "outputs": self.form.outputs.to_notes(),
                "calendar": self.form.calendar and asdict(self.form.calendar),
            },
            "summary": self.summary,
            "is_continuous": self.is_continuous,
            "end_time": self.end_time,
            "fingerprint": self.equation.fingerprint() if self.equation and more_notes else None,
            "equation": self.equation and asdict(self.equation.names),
        }
        return _core.to_bytes(self.model, json.dumps(notes | more_notes))

    @classmethod
    def of_notes(
        cls, model: _core.DynamicModel, notes: dict[str, Any], function: Any, derivative: Any
    ) -> Self:
        form = notes["form"]
        names = notes["equation"]
        form = Form(
            **form
            | {
                "schema": Schema(**form["schema"]),
                "outputs": Outputs.of_notes(form["outputs"]),
                "calendar": form["calendar"] and Calendar(**form["calendar"]),
            }
        )
        equation = names and Equation(
            Names(**{key: list(each) for key, each in names.items()}), function, derivative
        )
        return cls(
            model, form, notes["summary"], notes["is_continuous"], notes["end_time"], equation
        )

    def __reduce__(self) -> tuple[Any, ...]:
        code = (self.equation.function, self.equation.derivative) if self.equation else ()
        return _unpickle, (self.to_bytes({}), *code)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def read(self, u: Any, y: Any, t: Any, *, y_name: str = "y") -> Series:
        if t is not None and not self.is_continuous:
            raise SettingError("t cannot take effect: this model is not in continuous time")
        return self.form.read(u, y, t, y_name=y_name)

    def read_unbroken(self, u: Any, y0: Any, t: Any) -> Series:
        read = self.read(u, y0, t, y_name="y0")
        if len(read.starts) > 1:
            raise DataError(
                f"the index skips samples before row {read.given_rows(read.starts[1:2])[0]}, and a "
                "free run needs every input. Simulate the parts on either side, or reset the index "
                "if none are missing. If another site begins there, pass the sites as a list"
            )
        return read

    def shaped(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        return values[:, 0] if self.form.outputs.is_flat else values

    def outside(self, excess: dict[str, Any]) -> str:
        """What is outside the training region, in words."""
        ((kind, place),) = excess["cause"].items()
        if kind == "output":
            return f"the output {self.form.outputs.titles[place]!r} is"
        columns = [self.form.schema.names[each["column"]] for each in self.model.scales()["inputs"]]
        if kind == "input":
            return f"the input {columns[place]!r} is"
        loadings = np.abs(self.model.envelope()["relations"][place]["loadings"])
        related = np.compress(loadings >= _NAMED_LOADING * loadings.max(), columns).tolist()
        return f"the combination of the inputs {listed(related)} is"

    def review(self, run: _core.Run, read: Series, on_extrapolation: str = "ignore") -> None:
        warn_of(self.model, run.notes)
        if on_extrapolation == "ignore" or run.worst["score"] <= 1:
            return
        rows = read.given_rows(np.flatnonzero(run.scores > 1).tolist())
        message = (
            f"{self.outside(run.worst)} outside what the model has seen, with an extrapolation of "
            f"up to {run.worst['score']:.3g}. That affects {counted(len(rows), 'sample')}, first "
            f"row {rows[0]}, and a free run carries the error on. See extrapolation(u, y)"
        )
        if on_extrapolation == "raise":
            raise ExtrapolationError(message)
        warn(message, ExtrapolationWarning)

    def simulate(self, u: Any, y0: Any, t: Any, on_extrapolation: str) -> NDArray[np.float64]:
        if u is None and t is None and not self.form.schema.names:
            raise DataError(
                "with no inputs to give its length, a free run is forecast(steps, after=(None, y0))"
            )
        read = self.read_unbroken(u, y0, t)
        if len(read.y) >= read.rows:
            raise DataError(
                "y0 is as long as u, so there is nothing left to simulate, and the result would be "
                f"y0 itself. Pass only the first samples, as in y[:{self.model.least_history}], or "
                "call evaluate(u, y) to score a free run"
            )
        run = self.model.simulate(read, self.equation)
        self.review(run, read, on_extrapolation)
        np.copyto(run.values[: len(read.y)], read.y, where=~np.isnan(read.y))
        return self.shaped(read.as_given(run.values))

    def follow(
        self, read: Series, *, free: bool, on_extrapolation: str = "ignore"
    ) -> NDArray[np.float64]:
        """Rows × outputs, with NaN where there is too little history."""
        run = self.model.follow(read, free, self.equation)
        self.review(run, read, on_extrapolation)
        return run.values

    def read_all(self, u: Any, y: Any, t: Any) -> Series:
        return series.join([self.read(*each) for each in series.by_experiment(y, u=u, y=y, t=t)])


def _unpickle(content: bytes, function: Any = None, derivative: Any = None) -> FittedDynamic:
    """Pickles name this function, so it must stay where it is."""
    model, notes, version = _core.from_bytes(content)
    assert isinstance(model, _core.DynamicModel)
    return FittedDynamic.of_notes(model, _notes.read(notes, version), function, derivative)
