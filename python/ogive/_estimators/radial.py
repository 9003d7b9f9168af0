"""Radial basis networks as estimators."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Number
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ogive import solvers
from ogive._common import checks, choices
from ogive._common.constants import LIMITS
from ogive._common.messages import counted, warn
from ogive._estimators import parameters, results
from ogive._estimators.classifier import Classifier
from ogive._estimators.estimator import Estimator
from ogive._estimators.fitted import Fitted
from ogive._estimators.regressor import Regressor
from ogive._input.request import ColumnSettings
from ogive._input.tables import Schema, Table
from ogive._views.settings import Count, EstimatorParameters, Fixed, RadialParameters, Refinement

_LEAST_WIDTH = 1e-30
_MOST_WIDTH = 1e30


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

    def _parameters(self) -> EstimatorParameters:
        refinement: Refinement = {
            "solver": parameters.method(self.solver),
            "max_iter": parameters.optional_count("refine_iter", self.refine_iter, least=0),
        }
        radial: RadialParameters = {
            "alpha": self._alpha(),
            "width": self._width(),
            "centres": self._centres(),
            "shape": checks.choice("shape", self.shape, ("spherical", "diagonal", "full")),
            "kernel": checks.choice("basis", self.basis, ("gaussian", "compact")),
            "normalised": checks.flag("normalize", self.normalize),
            "tail": checks.flag("linear_tail", self.linear_tail),
            "refinement": refinement if checks.flag("refine", self.refine) else None,
            "forgetting": checks.number("forgetting", self.forgetting, "(]", 0, 1),
            "standardise": checks.flag("standardize", self.standardize),
        }
        return {"radial": radial}

    def _alpha(self) -> float | None:
        if isinstance(self.alpha, str):
            checks.choice("alpha", self.alpha, ("auto",), " or a number")
            return None
        return choices.fixed_alpha(self.alpha)

    def _width(self) -> str | Fixed:
        if isinstance(self.width, str):
            return checks.choice("width", self.width, ("auto", "half_nearest"), " or a number")
        return {"fixed": checks.number("width", self.width, "[]", _LEAST_WIDTH, _MOST_WIDTH)}

    def _centres(self) -> Literal["auto", "given"] | Count:
        if isinstance(self.n_centers, str):
            checks.choice("n_centers", self.n_centers, ("auto",), ", a count or the centres")
            return "auto"
        if isinstance(self.n_centers, Number):
            return {"count": checks.count("n_centers", self.n_centers, most=LIMITS["centres"])}
        return "given"

    def _column_settings(self, schema: Schema) -> ColumnSettings:
        if self._centres() != "given":
            return ColumnSettings()
        # An array's columns are taken in order.
        in_order = replace(schema, is_named=False)
        return ColumnSettings(centres=Table(self.n_centers).blocks_like(in_order, "n_centers"))

    def _review(self, fitted: Fitted) -> None:
        centres = self._centres()
        if centres == "auto":
            return
        asked = Table(self.n_centers).rows if centres == "given" else centres["count"]
        placed = results.centres(fitted)["count"]
        if placed < asked:
            given = (
                "X has too few distinct rows" if np.isscalar(self.n_centers) else "some are equal"
            )
            warn(f"{counted(asked, 'centre')} were asked for, but there are {placed}: {given}")

    def transform(self, X: Any) -> NDArray[np.float64]:
        """The basis functions' outputs, followed by any linear tail."""
        return self._state().transform(X, 0, self.n_jobs)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The names of the columns that `transform` gives."""
        member = self._state().model.leading_member()
        functions = [f"center{index}" for index in range(len(self.centers_))]
        tail = member["input_names"] if member["basis"] and member["basis"]["tail"] else []
        return np.array([*functions, *tail], dtype=object)

    def _by_centre(self, part: Literal["places", "widths"]) -> NDArray[np.float64]:
        centres = results.centres(self._state())
        return np.reshape(centres[part], (centres["count"], len(centres["names"])))

    @property
    def centers_(self) -> NDArray[np.float64]:
        """In the user's units, with a column for each of `center_names_`."""
        return self._by_centre("places")

    @property
    def widths_(self) -> NDArray[np.float64]:
        """Each function's σ along each input, shaped as `centers_` and in the same units."""
        return self._by_centre("widths")

    @property
    def center_names_(self) -> NDArray[np.object_]:
        """The numeric columns that vary, and an indicator for each level."""
        return np.array(results.centres(self._state())["names"], dtype=object)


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
