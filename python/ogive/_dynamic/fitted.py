"""All that a dynamic fit produces, as one value."""

import json
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ogive import _core, _notes
from ogive._dynamic import series
from ogive._dynamic.equation import Equation, Names
from ogive._dynamic.series import Form, Series
from ogive._fitted import Outputs, warn_of
from ogive._tables import Schema
from ogive.errors import DataError, SettingError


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
            | {"schema": asdict(self.form.schema), "outputs": self.form.outputs.to_notes()},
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
        form, names = notes["form"], notes["equation"]
        form = Form(
            **form
            | {"schema": Schema(**form["schema"]), "outputs": Outputs.of_notes(form["outputs"])}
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
                f"the index skips samples before row {read.starts[1]}, and a free run needs every "
                "input. Simulate the parts on either side, or reset the index if none are missing"
            )
        return read

    def shaped(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        return values[:, 0] if self.form.outputs.is_flat else values

    def simulate(self, u: Any, y0: Any, t: Any) -> NDArray[np.float64]:
        if u is None and t is None and not self.form.schema.names:
            raise DataError(
                "with no inputs to give its length, a free run is forecast(steps, after=(None, y0))"
            )
        values, notes = self.model.simulate(self.read_unbroken(u, y0, t), self.equation)
        warn_of(self.model, notes)
        return self.shaped(values)

    def follow(self, read: Series, *, free: bool) -> NDArray[np.float64]:
        """Rows × outputs, with NaN where there is too little history."""
        values, notes = self.model.follow(read, free, self.equation)
        warn_of(self.model, notes)
        return values

    def read_all(self, u: Any, y: Any, t: Any) -> Series:
        return series.join([self.read(*each) for each in series.by_experiment(y, u=u, y=y, t=t)])


def _unpickle(content: bytes, function: Any = None, derivative: Any = None) -> FittedDynamic:
    """Pickles name this function, so it must stay where it is."""
    model, notes, version = _core.from_bytes(content)
    assert isinstance(model, _core.DynamicModel)
    return FittedDynamic.of_notes(model, _notes.read(notes, version), function, derivative)
