"""All that a dynamic fit produces, as one value."""

from dataclasses import asdict, dataclass
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from ogive import _core
from ogive._common import choices
from ogive._common.messages import counted, listed
from ogive._dynamic import series
from ogive._dynamic.equation import Equation, Names
from ogive._dynamic.series import Form, Series
from ogive._input.encoding import warn_of_cells
from ogive._io import notes as _notes
from ogive._io.savable import Savable
from ogive._views.dynamic_fit import DynamicSummary, NamedFault
from ogive._views.dynamic_model import Excess
from ogive._views.notes import DynamicNotes, EquationNotes, EstimatorNotes
from ogive.errors import DataError, SettingError

# A message names the inputs with at least this share of the largest loading in a relation.
_NAMED_LOADING = 0.4


@dataclass(frozen=True)
class FittedDynamic(Savable):
    """The core's model, with how its series are read and any equation."""

    model: _core.DynamicModel
    form: Form
    summary: DynamicSummary[NamedFault]
    # Whether it is integrated through time, and the time of the last training sample.
    is_continuous: bool
    end_time: float | None
    equation: Equation | None

    def columns(self) -> list[str]:
        return self.form.schema.names

    def to_notes(self) -> DynamicNotes:
        return {
            "form": self.form.to_notes(),
            "summary": self.summary,
            "is_continuous": self.is_continuous,
            "end_time": self.end_time,
            "fingerprint": None,
            "equation": cast(EquationNotes, asdict(self.equation.names)) if self.equation else None,
        }

    def to_file(self, estimator: EstimatorNotes) -> bytes:
        """A file holds no code, so it has a fingerprint by which to know the equation again."""
        notes = self.to_notes()
        notes["fingerprint"] = self.equation.fingerprint() if self.equation else None
        return self.to_bytes({**notes, **estimator})

    @classmethod
    def of_notes(
        cls, model: _core.DynamicModel, notes: DynamicNotes, function: Any, derivative: Any
    ) -> Self:
        equation = None
        if saved := notes["equation"]:
            names = Names(
                arguments=list(saved["arguments"]),
                results=list(saved["results"]),
                unknowns=list(saved["unknowns"]),
                constants=list(saved["constants"]),
                inputs=list(saved["inputs"]),
            )
            equation = Equation(names, function, derivative)
        form = Form.of_notes(notes["form"])
        return cls(
            model, form, notes["summary"], notes["is_continuous"], notes["end_time"], equation
        )

    def __reduce__(self) -> tuple[Any, ...]:
        code = (self.equation.function, self.equation.derivative) if self.equation else ()
        return _unpickle, (self.to_bytes(self.to_notes()), *code)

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
        return self.form.head.shaped(values)

    def outside(self, excess: Excess) -> str:
        """What is outside the training region, in words."""
        cause = excess["cause"]
        if "output" in cause:
            return f"the output {self.form.head.titles[cause['output']]!r} is"
        columns = [self.form.schema.names[each["column"]] for each in self.model.scales()["inputs"]]
        if "input" in cause:
            return f"the input {columns[cause['input']]!r} is"
        loadings = np.abs(self.model.envelope()["relations"][cause["relation"]]["loadings"])
        related = np.compress(loadings >= _NAMED_LOADING * loadings.max(), columns).tolist()
        return f"the combination of the inputs {listed(related)} is"

    def review(self, run: _core.Run, read: Series, on_extrapolation: str = "ignore") -> None:
        """Tells of a run's unknown cells, and of any extrapolation."""
        warn_of_cells(self.model, run.notes)
        if on_extrapolation == "ignore" or run.worst["score"] <= 1:
            return
        rows = read.given_rows(np.flatnonzero(run.scores > 1).tolist())
        message = (
            f"{self.outside(run.worst)} outside what the model has seen, with an extrapolation of "
            f"up to {run.worst['score']:.3g}. That affects {counted(len(rows), 'sample')}, first "
            f"row {rows[0]}, and a free run carries the error on. See extrapolation(u, y)"
        )
        choices.report_extrapolation(message, on_extrapolation)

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
    model, notes = _notes.of_pickle(content, _core.DynamicModel)
    return FittedDynamic.of_notes(model, notes, function, derivative)
