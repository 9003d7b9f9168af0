"""Radial basis networks as estimators."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ogive import solvers
from ogive._common import checks
from ogive._common.messages import counted, warn
from ogive._estimators import parameters
from ogive._estimators.classifier import LOG_LOSS, Classifier
from ogive._estimators.estimator import Estimator
from ogive._estimators.fitted import Fitted
from ogive._estimators.regressor import Regressor
from ogive._input.tables import Block, Schema, Table
from ogive.errors import SettingError

_LEAST_SQUARES = {"loss": "squared_error", "link": "identity", "quantile": 0.5}


@dataclass(eq=False, repr=False)
class RadialEstimator(Estimator):
    """What the radial regressor and classifier share."""

    n_centers: Any = "auto"
    _: KW_ONLY
    width: float | str = "auto"
    shape: str = "spherical"
    basis: str = "gaussian"
    normalize: bool = False
    linear_tail: bool = False
    alpha: float | str = "auto"
    refine: bool = False
    solver: str | solvers.Solver = "auto"
    refine_iter: int | None = None
    forgetting: float = 1.0
    standardize: bool = True
    n_jobs: int | None = None
    random_state: Any = None
    verbose: bool | int | str = "auto"
    on_extrapolation: str = "ignore"

    def _settings(self, *, partial: bool, follows_fit: bool = False) -> dict[str, Any]:
        if isinstance(self.alpha, str):
            checks.choice("alpha", self.alpha, ("auto",), " or a number")
        linear = parameters.Parameters(
            (),
            solver=self.solver,
            alpha=self.alpha,
            max_iter=self.refine_iter,
            random_state=self.random_state,
        )
        criterion = LOG_LOSS if isinstance(self, Classifier) else _LEAST_SQUARES
        settings = parameters.resolve(linear, criterion, partial=partial)
        if isinstance(self.width, str):
            width: object = checks.choice(
                "width", self.width, ("auto", "half_nearest"), " or a number"
            )
        else:
            width = {"fixed": checks.number("width", self.width, "[]", 1e-30, 1e30)}
        settings["radial"] = {
            "count": self._count(),
            "width": width,
            "shape": checks.choice("shape", self.shape, ("spherical", "diagonal", "full")),
            "kernel": checks.choice("basis", self.basis, ("gaussian", "compact")),
            "normalised": checks.flag("normalize", self.normalize),
            "tail": checks.flag("linear_tail", self.linear_tail),
            "refine": checks.flag("refine", self.refine),
            "forgetting": checks.number("forgetting", self.forgetting, "(]", 0, 1),
            "standardise": checks.flag("standardize", self.standardize),
        }
        for name in ("solver", "refine_iter"):
            if not self.refine and parameters.is_changed(self, name):
                raise SettingError(
                    f"{name}={getattr(self, name)!r} cannot take effect without refine=True"
                )
        if "levenberg_marquardt" in (settings["method"] or {}):
            raise SettingError(
                "refine=True works by gradient: use 'lbfgs', 'cg', 'adam' or 'momentum'"
            )
        return settings

    def _count(self) -> int | None:
        if isinstance(self.n_centers, str):
            checks.choice("n_centers", self.n_centers, ("auto",), ", a count or the centres")
        elif isinstance(self.n_centers, Number):
            return checks.count("n_centers", self.n_centers, most=4_000)
        return None

    def _complete(self, settings: dict[str, Any], schema: Schema) -> list[Block] | None:
        if isinstance(self.n_centers, str | Number):
            return None
        table = Table(self.n_centers)
        settings["radial"]["count"] = int(table.rows)
        # An array's columns are taken in order.
        return table.blocks_like(replace(schema, is_named=False), "n_centers")

    def _review(self, fitted: Fitted, settings: dict[str, Any]) -> None:
        names, centres, _ = fitted.model.centres()
        asked, placed = settings["radial"]["count"], len(centres) // max(len(names), 1)
        if asked is not None and placed < asked:
            given = (
                "X has too few distinct rows" if np.isscalar(self.n_centers) else "some are equal"
            )
            warn(f"{counted(asked, 'centre')} were asked for, but there are {placed}: {given}")

    def transform(self, X: Any) -> NDArray[np.float64]:
        """The basis functions' outputs, followed by any linear tail."""
        return self._state().transform(X, 0, self.n_jobs)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The names of the columns that `transform` gives."""
        names, (network,) = self._state().model.leading_member()
        functions = [f"center{index}" for index in range(len(self.centers_))]
        return np.array([*functions, *names][: network["architecture"]["n_inputs"]], dtype=object)

    def _by_centre(self, part: int) -> NDArray[np.float64]:
        described = self._state().model.centres()
        return np.array(described[part]).reshape(-1 if described[0] else 0, len(described[0]))

    @property
    def centers_(self) -> NDArray[np.float64]:
        """In the user's units, with a column for each of `center_names_`."""
        return self._by_centre(1)

    @property
    def widths_(self) -> NDArray[np.float64]:
        """Each function's σ along each input, shaped as `centers_` and in the same units."""
        return self._by_centre(2)

    @property
    def center_names_(self) -> NDArray[np.object_]:
        """The numeric columns that vary, and an indicator for each level."""
        return np.array(self._state().model.centres()[0], dtype=object)


@dataclass(eq=False, repr=False)
class RBFRegressor(RadialEstimator, Regressor):
    """A weighted sum of radial basis functions, for one or more numeric responses.

    Parameters
    ----------
    n_centers : "auto", int, or a table of centres
        A count is placed by k-means, and "auto" chooses it by validation. Given centres have the
        columns and units of X.
    width : {"auto", "half_nearest"} or float
        The σ of exp(−distance²/2σ²). "half_nearest" is half the distance to the nearest other
        centre, and "auto" a multiple of that chosen by validation. A number is in the columns'
        standard deviations, or in their own units with `standardize=False`.
    shape : {"spherical", "diagonal", "full"}
        Elliptical functions follow the shapes of their clusters, at the same volume.
    basis : {"gaussian", "compact"}
        "compact" is Wendland's function, which is exactly zero from 4.47σ.
    normalize : bool
        Divide the functions by their sum.
    linear_tail : bool
        Add a linear function of the inputs.
    alpha : "auto" or float
        The ridge penalty on the output weights; "auto" is by generalised cross-validation.
    refine : bool
        Then move the centres and widths by gradient, stopped early by validation.
    refine_iter : int or None
        The limit on those iterations.
    solver
        For `refine`: "auto" (L-BFGS), "cg", "adam", "momentum" or an object from `ogive.solvers`.
    forgetting : float in (0, 1]
        In `partial_fit`, each row multiplies the weight of earlier rows in its own region by this.
    standardize : bool
        False measures distance in the columns' own units.
    n_jobs, random_state, verbose, on_extrapolation
        As in `NeuralRegressor`.
    """


@dataclass(eq=False, repr=False)
class RBFClassifier(RadialEstimator, Classifier):
    """A softmax of radial basis functions, fitted by log loss.

    The parameters are those of `RBFRegressor`, with `alpha="auto"` set by evidence and validation,
    and `class_weight` as in scikit-learn.
    """

    _: KW_ONLY
    class_weight: Mapping[Any, float] | str | None = None
