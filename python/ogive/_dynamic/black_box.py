"""Dynamic models that need no equation."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ogive._common import checks, choices
from ogive._common.constants import LIMITS
from ogive._common.mappings import Record
from ogive._common.messages import listed
from ogive._dynamic import forecast, series
from ogive._dynamic.estimator import DynamicEstimator
from ogive._dynamic.series import Form
from ogive._dynamic.summary import members
from ogive._estimators import layers
from ogive._views.dynamic_fit import Family, RecurrentFamily
from ogive.errors import SettingError

_LONGEST_LAG = LIMITS["lag"]
_MOST_STATES = 200


@dataclass(eq=False, repr=False, kw_only=True)
class BlackBox(DynamicEstimator):
    """What `NARX` and `RecurrentRegressor` share."""

    effort: str = "normal"
    find_faults: bool = True
    on_extrapolation: str = "warn"
    n_jobs: int | None = None

    def _on_extrapolation(self) -> str:
        return choices.on_extrapolation(self.on_extrapolation)

    def fit(
        self, u: Any, y: Any, t: Any = None, *, validation: Any = None, sample_weight: Any = None
    ) -> Self:
        """Fit to one experiment, or to lists with an entry for each.

        Parameters
        ----------
        u : table, array or None
            A sample with a missing number is a gap, which no lag reaches across.
        y : table or array
            A missing output goes unscored, so a lab value at every 10th or 50th sample will do.
        t : array, or the name of a column of u
            The sample times, for a model in continuous time.
        validation : fraction, (u, y) or (u, y, t)
            The last samples, or further experiments. They are never trained on.
        sample_weight : array
            Of each sample's squared error. A weight of 0 is a gap, as for a shutdown.
        """
        return self._fit(u, y, t, validation, checks.threads(self.n_jobs), sample_weight)

    def forecast(
        self,
        steps: int,
        u: Any = None,
        level: float | None = None,
        *,
        t: Any = None,
        after: Any = None,
    ) -> Any:
        """A free run on from the end of the training data, with a row of `u` for each step.

        Parameters
        ----------
        level : float in (0, 1)
            Gives `(mean, lower, upper)`, with bounds for each step from simulated paths.
        after : (u, y) or (u, y, t)
            Go on from the end of these samples instead.
        """
        fitted = self._state()
        asked = forecast.ForecastRequest(steps, u, level, t, after)
        return forecast.as_arrays(
            fitted, forecast.run_ahead(fitted, asked, self._on_extrapolation())
        )

    def forecast_table(
        self,
        steps: int,
        u: Any = None,
        level: float | None = 0.95,
        *,
        t: Any = None,
        after: Any = None,
    ) -> Any:
        """`forecast` as a table: prediction, lower, upper and extrapolation.

        It is of the kind that the model was given, and a dict of arrays for arrays. In pandas its
        index goes on from the dates of the series. With several outputs, each column's name begins
        with its output's.
        """
        fitted = self._state()
        asked = forecast.ForecastRequest(steps, u, level, t, after)
        return forecast.as_table(
            fitted, asked, forecast.run_ahead(fitted, asked, self._on_extrapolation())
        )

    def extrapolation(self, u: Any, y: Any = None, t: Any = None) -> Any:
        """A score for each sample. Above 1 is outside what the model has seen.

        It is of the inputs, alone and together, and of as many outputs as `y` has. A trend that
        goes on is not extrapolation. For a list of experiments, a list.
        """
        fitted = self._state()
        leading = y if u is None else u
        scores = []
        for each in series.by_experiment(leading, u=u, y=y, t=t):
            read = fitted.read(*each, y_name="the measured y")
            run = fitted.model.extrapolation(read)
            fitted.review(run, read)
            scores.append(read.as_given(run.scores))
        return scores if series.is_several(leading) else scores[0]

    @property
    def validation_by_horizon_(self) -> dict[str, NDArray[Any]]:
        """The "rmse" of held-out free runs of so many "steps", and the "linear_rmse" beside it.

        With several outputs, each of those has a column for each.
        """
        fitted = self._state()
        rows = fitted.summary["by_horizon"]
        width = fitted.form.head.n_responses

        def shaped(errors: list[list[float]]) -> NDArray[np.float64]:
            return fitted.shaped(np.reshape(errors, (-1, width)))

        return {
            "steps": np.array([row["steps"] for row in rows], int),
            "rmse": shaped([row["rmse"] for row in rows]),
            # A linear model is its own comparison.
            "linear_rmse": shaped([row["linear_rmse"] or row["rmse"] for row in rows]),
        }

    @property
    def left_out_(self) -> list[Record]:
        """What `find_faults` found: each has a "fault", a "role", a "column" and its "rows"."""
        return [dict(fault) for fault in deepcopy(self._state().summary["left_out"])]

    @property
    def seasons_(self) -> dict[str, list[int]]:
        """For each output of a series with no inputs, the periods of the seasons that are used."""
        found = [each["seasons"] for each in members(self._state()) if "seasons" in each]
        return {
            title: sorted({period for seasons in found for period in seasons[title]})
            for title in self._state().form.head.titles
        }


def _lags(name: str, lags: Any, first: int) -> list[int] | None:
    if checks.is_word(lags, "auto"):
        return None
    if isinstance(lags, list | tuple | range | set | np.ndarray):
        return sorted({checks.count(f"a lag in {name}", lag, first, _LONGEST_LAG) for lag in lags})
    return list(range(first, checks.count(name, lags, 0, _LONGEST_LAG) + 1))


@dataclass(eq=False, repr=False)
class NARX(BlackBox):
    """y(t) as a network of past outputs, present and past inputs, and past residuals.

    Parameters
    ----------
    y_lags, u_lags, e_lags : "auto", count or list
        A lag of k is the value at t − k, so a lag of 0 in `u_lags` is u(t). A count n is every lag
        up to n: from 1 for outputs and residuals, and from 0 for inputs. `u_lags` may be a dict by
        column. "auto" chooses by free runs on held-out blocks of time.
    hidden : "auto", layer or tuple of layers
        "auto" is a committee of networks and linear models, and ``()`` the linear model. If the
        lags are "auto" too, it also tries networks with states or, with no inputs, smoothers.
    horizon : "auto" or int
        The length of the free runs to train on; 1 is one step ahead only.
    activation, solver, penalty, tol, n_jobs, random_state, verbose
        As in `NeuralRegressor`. `max_iter` applies to each horizon on the way up.
    alpha : "auto", "evidence" or float
    early_stopping : "auto" or bool
        "auto" stops early only where evidence does not set the penalty.
    effort : {"normal", "fast", "thorough"}
        How many networks the committee has, and how long they train.
    find_faults : bool
        Leave out spikes, dropouts, frozen stretches and held lab values, and say so.
    on_extrapolation : {"warn", "ignore", "raise"}
        What `simulate`, `forecast` and `predict` do outside the training region. A stepper warns
        unless this is "ignore".
    """

    y_lags: Any = "auto"
    u_lags: Any = "auto"
    e_lags: Any = 0
    hidden: layers.Hidden | str = "auto"
    horizon: int | str = "auto"

    def _family(self, form: Form) -> tuple[Family, None]:
        names = form.schema.names
        u_lags = self.u_lags
        if not names and _lags("u_lags", u_lags, 1):
            raise SettingError(f"u_lags={u_lags!r} cannot take effect with u=None")
        by_name = u_lags if isinstance(u_lags, Mapping) else dict.fromkeys(names, u_lags)
        if unknown := [name for name in by_name if name not in names]:
            raise SettingError(f"u_lags names {listed(unknown)}, but u has {listed(names)}")
        if (e_lags := _lags("e_lags", self.e_lags, 1)) is None:
            raise SettingError("e_lags must be a count or a list")
        u = [_lags("u_lags", by_name.get(name, "auto"), 0) for name in names]
        return {"narx": {"y": _lags("y_lags", self.y_lags, 1), "u": u, "e": e_lags}}, None

    @property
    def y_lags_(self) -> list[int]:
        """Of the first member that has lags; a committee's others are in `members_`."""
        found = (each["y_lags"] for each in members(self._state()) if "y_lags" in each)
        return list(next(found, []))

    @property
    def u_lags_(self) -> dict[str, list[int]]:
        """By column of u."""
        fitted = self._state()
        found = (each["u_lags"] for each in members(fitted) if "u_lags" in each)
        return dict(next(found, {name: [] for name in fitted.columns()}))


@dataclass(eq=False, repr=False)
class RecurrentRegressor(BlackBox):
    """A network with internal memory: states that it feeds back to itself through delay lines.

    Parameters
    ----------
    states : "auto" or int
    continuous : bool
        The network is the states' derivative, and is integrated by Runge-Kutta. Sample times may
        then be uneven; each input is held until the next sample.
    warmup : "auto" or int
        How many measured samples set the state before a free run.
    max_step : "auto" or float
        The longest step of integration, in the unit of t; "auto" is 1.5 usual intervals.

    The others are as in `NARX`.
    """

    states: int | str = "auto"
    hidden: layers.Hidden | str = "auto"
    _: KW_ONLY
    continuous: bool = False
    horizon: int | str = "auto"
    warmup: int | str = "auto"
    max_step: float | str = "auto"

    def _is_continuous(self) -> bool:
        return checks.flag("continuous", self.continuous)

    def _family(self, form: Form) -> tuple[Family, None]:
        warmup = checks.count_or_auto("warmup", self.warmup, _LONGEST_LAG)
        recurrent: RecurrentFamily = {
            "states": checks.count_or_auto("states", self.states, _MOST_STATES),
            "warmup": warmup and warmup - 1,
            "continuous": self._is_continuous(),
        }
        return {"recurrent": recurrent}, None

    @property
    def states_(self) -> int:
        """Of the first member that has states, or 0 if linear models with lags did better."""
        return next((each["states"] for each in members(self._state()) if "states" in each), 0)
