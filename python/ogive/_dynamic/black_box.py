"""Dynamic models that need no equation."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np

from ogive import _checks, _layers
from ogive._dynamic import stepper
from ogive._dynamic.estimator import DynamicEstimator
from ogive._dynamic.series import Form
from ogive._messages import listed
from ogive.errors import SettingError

_LONGEST_LAG = 10_000
_MOST_STATES = 200


class BlackBox(DynamicEstimator):
    n_jobs: int | None

    def fit(self, u: Any, y: Any, t: Any = None, *, validation: Any = None) -> Self:
        """Fit to one experiment, or to lists with an entry for each.

        Parameters
        ----------
        u : table, array or None
        y : table or array
            A sample with a missing number in u or y is a gap, which no lag reaches across.
        t : array, or the name of a column of u
            The sample times, for a model in continuous time.
        validation : fraction, (u, y) or (u, y, t)
            The last samples, or further experiments. They are never trained on.
        """
        return self._fit(u, y, t, validation, _checks.threads(self.n_jobs))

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
        return stepper.forecast(self._state(), steps, u, level, t, after)


def _lags(name: str, lags: Any, first: int) -> list[int] | None:
    if _checks.is_word(lags, "auto"):
        return None
    if isinstance(lags, list | tuple | range | set | np.ndarray):
        return sorted({_checks.count(f"a lag in {name}", lag, first, _LONGEST_LAG) for lag in lags})
    return list(range(first, _checks.count(name, lags, 0, _LONGEST_LAG) + 1))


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
        "auto" is a committee, and ``()`` the linear model. Skip links are always there.
    horizon : "auto" or int
        The length of the free runs to train on; 1 is one step ahead only.
    activation, solver, penalty, tol, n_jobs, random_state, verbose
        As in `NeuralRegressor`. `max_iter` applies to each horizon on the way up.
    alpha : "auto", "evidence" or float
    early_stopping : "auto" or bool
        "auto" stops early only where evidence does not set the penalty.
    """

    y_lags: Any = "auto"
    u_lags: Any = "auto"
    e_lags: Any = 0
    hidden: _layers.Hidden | str = "auto"
    horizon: int | str = "auto"
    _: KW_ONLY
    n_jobs: int | None = None

    def _family(self, form: Form) -> tuple[dict[str, Any], None]:
        names, u_lags = form.schema.names, self.u_lags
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
        """Of the first member; a committee's others are in `members_`."""
        return list(self.members_[0]["y_lags"])

    @property
    def u_lags_(self) -> dict[str, list[int]]:
        """By column of u."""
        return dict(self.members_[0]["u_lags"])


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
    hidden: _layers.Hidden | str = "auto"
    _: KW_ONLY
    continuous: bool = False
    horizon: int | str = "auto"
    warmup: int | str = "auto"
    max_step: float | str = "auto"
    n_jobs: int | None = None

    def _is_continuous(self) -> bool:
        return _checks.flag("continuous", self.continuous)

    def _family(self, form: Form) -> tuple[dict[str, Any], None]:
        warmup = _checks.count_or_auto("warmup", self.warmup, _LONGEST_LAG)
        recurrent = {
            "states": _checks.count_or_auto("states", self.states, _MOST_STATES),
            "warmup": warmup and warmup - 1,
            "continuous": self._is_continuous(),
        }
        return {"recurrent": recurrent}, None

    @property
    def states_(self) -> int:
        return int(self.members_[0]["states"])
