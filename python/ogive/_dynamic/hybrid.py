"""A network inside the user's own equation."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ogive._common import checks
from ogive._common.messages import listed
from ogive._dynamic import summary
from ogive._dynamic.equation import Equation, Function, Names
from ogive._dynamic.estimator import DynamicEstimator
from ogive._dynamic.series import Form, Series
from ogive._estimators import layers, parameters
from ogive._input import columns as _columns
from ogive._input import tables, vectors
from ogive._input.alignment import check_row_order
from ogive._input.encoding import warn_of_cells
from ogive._views.dynamic_fit import Family, HybridFamily
from ogive.errors import DataError, SettingError


def _guesses(name: str, given: Any) -> dict[str, float]:
    if not isinstance(given, Mapping):
        if not isinstance(given, str | list | tuple | None):
            raise SettingError(f"{name} must be a dict of names and starting guesses")
        given = dict.fromkeys([given] if isinstance(given, str) else given or (), 1.0)
    return {
        key: checks.number(f"{name}[{key!r}]", guess, "()", -np.inf) for key, guess in given.items()
    }


@dataclass(eq=False, repr=False)
class HybridRegressor(DynamicEstimator):
    """A first-principles equation whose unknown quantities a network supplies.

    The network and the unknown constants are trained through the equation, from the measured
    outputs alone.

    Parameters
    ----------
    equation : function
        It takes one dict, with an array of cases for each numeric column of u, unknown and
        constant and, in a balance, each output and latent state. It returns the outputs or, in a
        balance, the derivatives in time of the outputs and then the latent states: as a dict by
        name, or as a tuple. Unnamed columns are "u" and "y", or "u0", "u1" and so on.
    unknowns : dict
        What the network supplies, each with a typical value to start from.
    inputs : list of names or None
        What the network reads: columns of u and, in a balance, states. None is all of them.
    constants : dict
        Physical constants to fit, each with a starting guess.
    balance : bool
        Integrate the equation through time.
    latent : dict
        States that are not measured, each with its value at the start of every experiment, or
        with the name of the constant that is to fit that value.
    derivative : function or None
        It takes the same dict, and returns ``{result: {name: slope}}``; slopes that are left out
        are zero. None takes central differences, in one call of the equation.
    max_step : "auto" or float
        The longest step of integration. "auto" halves it until that no longer matters.

    The others are as in `NARX`, but "auto" is one network.
    """

    equation: Function
    unknowns: Mapping[str, float] | Sequence[str]
    _: KW_ONLY
    inputs: Sequence[str] | None = None
    constants: Mapping[str, float] | None = None
    balance: bool = False
    latent: Mapping[str, float | str] | None = None
    derivative: Function | None = None
    hidden: layers.Hidden | str = "auto"
    horizon: int | str = "auto"
    max_step: float | str = "auto"

    def _is_continuous(self) -> bool:
        return checks.flag("balance", self.balance)

    def _is_ordered(self) -> bool:
        return self._is_continuous()

    def _latent(self, constants: dict[str, float]) -> dict[str, tuple[float, int | None]]:
        if not isinstance(self.latent, Mapping | None):
            raise SettingError("latent must be a dict of states and their first values")
        if self.latent and not self.balance:
            raise SettingError("latent cannot take effect without balance=True")
        if self.latent and self.horizon != 1 and "horizon" in parameters.changed(self):
            raise SettingError(
                "with latent states a free run is a whole experiment, so horizon must be 'auto' or "
                "1"
            )

        def first(name: str, value: Any) -> tuple[float, int | None]:
            if not isinstance(value, str):
                return checks.number(f"latent[{name!r}]", value, "()", -np.inf), None
            checks.choice(f"latent[{name!r}]", value, constants, " (the constants) or a number")
            return constants[value], list(constants).index(value)

        return {name: first(name, value) for name, value in (self.latent or {}).items()}

    def _family(self, form: Form) -> tuple[Family, Equation]:
        if not callable(self.equation) or not (
            self.derivative is None or callable(self.derivative)
        ):
            raise SettingError("equation and derivative must be functions of one dict")
        unknowns = _guesses("unknowns", self.unknowns)
        constants = _guesses("constants", self.constants)
        if not unknowns:
            raise SettingError("unknowns must name at least one quantity for the network to supply")
        columns = form.schema.names
        latent = self._latent(constants)
        results = [*form.head.titles, *latent]
        states = results if self.balance else []
        every = [*columns, *states, *unknowns, *constants]
        if twice := [name for name, times in Counter(every).items() if times > 1]:
            raise SettingError(f"the equation would get more than one {listed(twice)}; rename one")
        inputs = [*columns, *states] if self.inputs is None else self.inputs
        inputs = [inputs] if isinstance(inputs, str) else list(inputs)
        if strays := [name for name in inputs if name not in (*columns, *states)]:
            raise SettingError(
                f"inputs names {listed(strays)}, but the network can read "
                f"{listed([*columns, *states])}"
            )
        text = {
            name for name, kind in zip(columns, form.schema.kinds, strict=True) if kind == "levels"
        }
        names = Names(
            [None if name in text else name for name in every],
            results,
            list(unknowns),
            list(constants),
            inputs,
        )
        hybrid: HybridFamily = {
            "balance": bool(self.balance),
            "unknowns": list(unknowns.values()),
            "constants": list(constants.values()),
            "latent": list(latent.values()),
            "columns": [index for index, name in enumerate(columns) if name in inputs],
            "states": [index for index, name in enumerate(states) if name in inputs],
        }
        return {"hybrid": hybrid}, Equation(names, self.equation, self.derivative)

    def fit(self, u: Any, y: Any, t: Any = None, *, validation: Any = None) -> Self:
        """As `NARX.fit`, but a missing output is only left unscored, so sampling may be sparse.

        The equation is called on the calling thread alone, and its exceptions arrive as they are.
        """
        return self._fit(u, y, t, validation, 1)

    def predict(self, u: Any, y: Any = None, t: Any = None) -> Any:
        """A static equation's outputs; for a balance, one step ahead as in `NARX.predict`."""
        if (fitted := self._state()).form.is_ordered:
            return super().predict(u, y, t)
        return fitted.shaped(fitted.follow(fitted.read(u, None, t, y_name="y0"), free=False))

    def predict_unknowns(self, values: Any) -> dict[str, NDArray[np.float64]]:
        """What the network has learnt: each unknown, for a table or dict of its `inputs`."""
        fitted = self._state()
        assert fitted.equation is not None
        names = fitted.equation.names
        schema = fitted.form.schema
        if (frame := tables.as_frame(values)) is not None:
            values = frame.to_dict(as_series=False)
        if not isinstance(values, Mapping) or not values.keys() >= set(names.inputs):
            raise DataError(f"the network needs a table or dict with {listed(names.inputs)}")
        check_row_order(**{name: values[name] for name in names.inputs})
        arrays = np.broadcast_arrays(
            [0], *(np.asanyarray(values[name], object) for name in names.inputs)
        )
        rows = arrays[0].size
        given = dict(zip(names.inputs, arrays[1:], strict=True))

        def block(name: str, kind: str) -> Any:
            cells = given[name].ravel() if name in given else np.full(rows, np.nan)
            column = _columns.read_array(cells, f"column {name!r}")
            if kind == "levels":
                return _columns.as_levels(column, shortens_floats=schema.shortens_floats)
            numbers = _columns.as_numbers(_columns.with_booleans_read(column), f"column {name!r}")
            if name in given and fitted.form.is_ordered:
                vectors.reject_rows(
                    ~np.isfinite(numbers),
                    f"column {name!r}",
                    "missing or infinite value",
                    "Fill such cells",
                )
            return numbers[:, None]

        states = np.hstack([block(name, "numeric") for name in names.results], dtype=np.float64)
        found, notes = fitted.model.unknowns(
            Series(
                rows, list(map(block, schema.names, schema.kinds, strict=True)), states, None, [0]
            )
        )
        warn_of_cells(
            fitted.model, [note for note in notes if schema.names[note["column"]] in given]
        )
        return dict(zip(names.unknowns, found.T, strict=True))

    @property
    def constants_(self) -> dict[str, float]:
        return summary.constants(self._state())
