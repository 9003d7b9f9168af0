"""What the dynamic and hybrid estimators share."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from ogive import _core, solvers
from ogive._common import checks, choices
from ogive._common.display import Summary
from ogive._common.mappings import Record
from ogive._common.messages import counted, listed, warn
from ogive._common.progress import progress
from ogive._dynamic import calendar, faults, index, series, stepper
from ogive._dynamic.equation import Equation
from ogive._dynamic.fitted import FittedDynamic
from ogive._dynamic.series import Form, Series, Training
from ogive._dynamic.summary import members, summarise
from ogive._estimators import layers, parameters
from ogive._estimators import results as _results
from ogive._estimators.base import Base
from ogive._heads import measures
from ogive._input import suspects, vectors
from ogive._input.alignment import check_row_order
from ogive._input.encoding import used_kinds
from ogive._views.dynamic_fit import DynamicSettings, DynamicSummary, Family, NamedFault
from ogive.errors import DataError, SettingError


@dataclass(eq=False, repr=False, kw_only=True)
class DynamicEstimator(Base[FittedDynamic]):
    """A model that is fitted to series. A subclass gives it its family."""

    activation: str = "tanh"
    solver: str | solvers.Solver = "auto"
    alpha: float | str = "auto"
    penalty: str = "l2"
    early_stopping: bool | str = "auto"
    max_iter: int | None = None
    tol: float | None = None
    random_state: Any = None
    verbose: bool | int | str = "auto"

    def _is_continuous(self) -> bool:
        return False

    def _is_ordered(self) -> bool:
        return True

    def _on_extrapolation(self) -> str:
        return "ignore"

    def _family(self, form: Form) -> tuple[Family, Equation | None]:
        """The core's description of the model, and any equation."""
        raise NotImplementedError

    def _settings(self) -> DynamicSettings:
        """The family and the seasons need the series, and are left empty."""
        given = self.get_params(deep=False)
        activation = checks.choice("activation", self.activation, layers.ACTIVATIONS)
        hidden = given["hidden"]
        hidden = None if checks.is_word(hidden, "auto") else layers.parse(hidden, activation)
        solver = solvers._resolve(self.solver)
        if isinstance(self.alpha, str):
            checks.choice("alpha", self.alpha, ("auto", "evidence"), " or a number")
        alpha = None if isinstance(self.alpha, str) else choices.fixed_alpha(self.alpha)
        is_damped = solver is None or isinstance(solver, solvers.LevenbergMarquardt)
        for name, is_idle, reason in (
            ("activation", hidden == [], "with no hidden layer"),
            ("effort", hidden is not None, "on one network; it is the committee's dial"),
            ("penalty", alpha == 0, "with alpha=0"),
            ("max_step", not self._is_continuous(), "outside continuous time"),
            ("horizon", not self._is_ordered(), "on a static equation"),
            (
                "alpha",
                alpha is None and not (is_damped and self.penalty == "l2"),
                "without solver='lm' and penalty='l2'",
            ),
        ):
            if is_idle and name in given and name in parameters.changed(self):
                raise SettingError(f"{name}={given[name]!r} cannot take effect {reason}")
        stops = self.early_stopping
        step = given.get("max_step", "auto")
        return {
            "family": {},
            "hidden": hidden,
            "activation": activation,
            "horizon": checks.count_or_auto("horizon", given["horizon"]),
            "max_step": None
            if checks.is_word(step, "auto")
            else checks.number("max_step", step, "()", 0),
            "method": solver._method() if solver else None,
            "alpha": alpha,
            "penalty": choices.penalty(self.penalty),
            "early_stopping": None
            if checks.is_word(stops, "auto")
            else checks.flag("early_stopping", stops),
            "max_iter": None
            if self.max_iter is None
            else checks.count("max_iter", self.max_iter, 0),
            "tol": None if self.tol is None else checks.number("tol", self.tol, "[)", 0),
            "seed": checks.seed(self.random_state),
            "effort": choices.effort(given.get("effort", "normal")),
            "find_faults": checks.flag("find_faults", given.get("find_faults", False)),
            "expected_periods": [],
        }

    def _fit(
        self, u: Any, y: Any, t: Any, validation: Any, n_jobs: int | None, sample_weight: Any = None
    ) -> Self:
        self._on_extrapolation()
        settings = self._settings()
        is_continuous = self._is_continuous()
        if t is not None and not is_continuous:
            raise SettingError("t cannot take effect: this model is not in continuous time")
        experiments = series.by_experiment(y, u=u, y=y, t=t)
        form = series.learn_form(
            type(self).__name__, *experiments[0], is_ordered=self._is_ordered()
        )
        settings["family"], equation = self._family(form)
        parts = [form.read(*each, trains=True) for each in experiments]
        if (first := parts[0].timeline) and (last := parts[-1].timeline):
            form = _with_timelines(form, first, last, has_units=equation is not None)
            settings["expected_periods"] = calendar.expected_periods(first)
        end = sum(part.rows for part in parts)
        validation_from, held_out = _validation(validation, form, end)
        whole = series.join(parts + held_out)
        weights = None if sample_weight is None else _weights(sample_weight, y, parts, whole.rows)
        training = Training(whole, form.schema.names, weights, validation_from, end)
        with progress(self.verbose) as show:
            model, report = _core.fit_dynamic(training, settings, equation, n_jobs, show)
        left_out = [faults.named(fault, form, whole) for fault in report["left_out"]]
        summary = cast(DynamicSummary[NamedFault], {**report, "left_out": left_out})
        faults.warn_of(left_out)
        if slips := whole.given_rows(summary["slips"]):
            warn(
                f"training leaves out {counted(len(slips), 'sample')} with a value far from all "
                f"others, as if missing: row {listed(slips)}"
            )
        suspects.warn_of(
            suspects.codes_in(faults.scored(training, left_out, form)),
            form.head.titles,
            "make those cells NaN",
        )
        if equation is None:
            form = replace(form, schema=replace(form.schema, kinds=used_kinds(model)))
        end_time = None if whole.times is None else float(whole.times[end - 1])
        self._fitted = FittedDynamic(model, form, summary, is_continuous, end_time, equation)
        return self

    def _ordered_state(self, method: str) -> FittedDynamic:
        if not (fitted := self._state()).form.is_ordered:
            raise SettingError(f"{method} is for a balance equation; a static one has predict(u)")
        return fitted

    def simulate(self, u: Any, y0: Any, t: Any = None) -> Any:
        """A free run, as long as `u`. For a list of experiments, a list.

        Parameters
        ----------
        y0 : array or table
            The measured outputs for the first samples of `u`: at least `warmup_` of them. The
            result begins with them, and runs free from the next sample on. Some may be NaN.
        t : array, or the name of a column of u
            The sample times, for a model in continuous time.
        """
        fitted = self._ordered_state("simulate")
        leading = t if u is None else u
        runs = [
            fitted.simulate(u, y0, t, self._on_extrapolation())
            for u, y0, t in series.by_experiment(leading, u=u, y0=y0, t=t)
        ]
        return runs if series.is_several(leading) else runs[0]

    def predict(self, u: Any, y: Any = None, t: Any = None) -> Any:
        """Each y(t), from u up to t and the measured y up to t − 1.

        The first samples, and those after a missing input, have too little history: there the
        result is the measured y, as in `simulate`. Where y is missing, the model runs free.
        """
        fitted = self._state()
        if y is None:
            raise DataError(
                "predict(u, y) goes one step ahead of the measured y; for a free run use "
                "simulate(u, y0)"
            )
        results = []
        for each in series.by_experiment(y, u=u, y=y, t=t):
            read = fitted.read(*each)
            if read.rows <= (needed := fitted.summary["history_length"]):
                raise DataError(
                    f"y has {read.rows} samples, but this model needs a history of {needed} and "
                    "one more"
                )
            values = fitted.follow(read, free=False, on_extrapolation=self._on_extrapolation())
            results.append(fitted.shaped(read.as_given(np.where(np.isnan(values), read.y, values))))
        return results if series.is_several(y) else results[0]

    def stepper(self, u: Any = None, y: Any = None, t: Any = None) -> stepper.Stepper:
        """For a control loop. It stands after these samples, or after the training data."""
        fitted = self._ordered_state("stepper")
        core = stepper.resume(fitted, u, y, t).core
        return stepper.Stepper(fitted, core, warns=self._on_extrapolation() != "ignore")

    def evaluate(self, u: Any, y: Any, t: Any = None) -> Record:
        """The measures of `measures_`, for a free run of each experiment."""
        fitted = self._state()
        read = fitted.read_all(u, y, t)
        if (found := fitted.model.measure(read.y, fitted.follow(read, free=True))) is None:
            raise DataError(
                f"nothing can be scored: this model needs a history of {self.warmup_} and one more "
                "sample"
            )
        return measures.describe(found)

    def score(self, u: Any, y: Any, t: Any = None) -> float:
        """R² of a free run, averaged over the outputs."""
        return float(np.mean(self.evaluate(u, y, t)["r2"]))

    def summary(self) -> Summary:
        """The model, and its measures in free runs on training and held-out samples."""
        return summarise(self._state())

    @property
    def measures_(self) -> dict[str, Record]:
        """Of free runs, as `measures_[role][name]`."""
        return measures.by_role(self._state().summary["measures"])

    @property
    def validation_steps_(self) -> int | None:
        """The length of the longest free run in `measures_["validation"]`."""
        steps: int | None = self._state().summary["validation_steps"]
        return steps or None

    @property
    def warmup_(self) -> int:
        """The fewest samples that `y0` may have."""
        return self._state().model.least_history

    @property
    def horizon_(self) -> int:
        """The length of the free runs that the weights were trained on: the networks' median."""
        every = self._state().summary["members"]
        horizons = [each["horizon"] for each in [each for each in every if each["hidden"]] or every]
        return int(np.percentile(horizons, 50, method="higher"))

    @property
    def hidden_(self) -> tuple[dict[str, int], ...]:
        return layers.describe(self._state().summary["members"][0]["hidden"])

    @property
    def members_(self) -> list[Record]:
        """Each member's lags or states, layers, horizon and weight. The networks come first."""
        return [dict(member) for member in members(self._state())]

    @property
    def n_windows_(self) -> int:
        """How many training samples have all the history that predicting them needs."""
        return int(self._state().summary["n_windows"])

    @property
    def n_iter_(self) -> int:
        return len(self._state().summary["history"]["objective"])

    @property
    def stop_reason_(self) -> str:
        return str(self._state().summary["stop_reason"])

    @property
    def history_(self) -> dict[str, NDArray[np.float64]]:
        """The first member's curves of mean standardised loss, one horizon after another."""
        return _results.curves(self._state().summary["history"])

    @property
    def weights_(self) -> NDArray[np.float64]:
        """The first member's flat weights."""
        return np.array(self._state().model.weights())


def _with_timelines(
    form: Form, first: index.Timeline, last: index.Timeline, *, has_units: bool
) -> Form:
    """Those of the first and the last experiment."""
    if has_units and (first.is_dates or first.step != 1):
        raise DataError(
            "the index looks like time, but its unit may not be the equation's. Pass t= in the "
            "equation's unit (dates count in seconds), or reset the index for one unit a row"
        )
    return replace(
        form,
        seconds=first.step if first.is_dates else None,
        last_moment=index.moment(last, -1),
        calendar=calendar.Calendar.of(last),
    )


def _weights(sample_weight: Any, y: Any, parts: list[Series], rows: int) -> NDArray[np.float64]:
    """In time order. Rows after those of `parts` are for validation, and have a weight of one."""
    weights = []
    if np.isscalar(sample_weight) and series.is_several(y):
        sample_weight = [sample_weight] * len(parts)
    given = series.by_experiment(y, y=y, sample_weight=sample_weight)
    for part, (outputs, own) in zip(parts, given, strict=True):
        check_row_order(y=outputs, sample_weight=own)
        read = vectors.weights(own, len(outputs), is_partition=len(parts) > 1)
        read = np.ones(len(outputs)) if read is None else read
        weights.append(read if part.places is None else read[part.places])
    joined = np.concatenate(weights)
    if not joined.any():
        raise DataError("every sample_weight is zero; at least one must be above zero")
    return np.r_[joined, np.ones(rows - len(joined))]


def _validation(validation: Any, form: Form, rows: int) -> tuple[int, list[Series]]:
    """The first row that is not trained on, and any experiments to add."""
    if validation is None:
        return rows, []
    if isinstance(validation, Real):
        return max(round(rows * (1 - checks.number("validation", validation, "()", 0, 1))), 1), []
    if not isinstance(validation, tuple) or len(validation) not in (2, 3):
        raise SettingError(
            "validation must be the last fraction of the samples, (u, y) or (u, y, t)"
        )
    u, y, t = (*validation, None)[:3]
    return rows, [form.read(*each, trains=True) for each in series.by_experiment(y, u=u, y=y, t=t)]
