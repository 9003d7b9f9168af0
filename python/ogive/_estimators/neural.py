"""Feed-forward networks as estimators."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ogive import _core, solvers
from ogive._common import checks
from ogive._common.constants import LOSSES
from ogive._common.mappings import Record
from ogive._common.progress import progress
from ogive._estimators import layers, parameters, results
from ogive._estimators.classifier import Classifier
from ogive._estimators.estimator import Estimator
from ogive._estimators.regressor import Regressor
from ogive._input.request import ColumnSettings
from ogive._input.tables import Schema
from ogive._inspect.observations import Observations
from ogive._views.fit import Distillation
from ogive._views.settings import Criterion, EstimatorParameters
from ogive.errors import SettingError


class NeuralEstimator(parameters.Parameters, Estimator):
    """What the neural regressor and classifier share."""

    def _parameters(self) -> EstimatorParameters:
        return {"neural": parameters.for_core(self)}

    def _continues(self) -> bool:
        return self.warm_start

    def _column_settings(self, schema: Schema) -> ColumnSettings:
        return ColumnSettings(mask=parameters.mask_columns(self.mask, schema.names))

    def _takes_batches(self) -> bool:
        is_stochastic = isinstance(self.solver, solvers.Momentum | solvers.Adam)
        if is_stochastic or checks.is_word(self.solver, "auto", "momentum", "adam"):
            return True
        raise AttributeError(f"partial_fit needs solver='momentum' or 'adam', not {self.solver!r}")

    def distill(
        self, hidden: layers.Hidden = 16, X: Any = None, y: Any = None, *, offset: Any = None
    ) -> Self:
        """One small network that imitates this model, such as a committee too large for SQL.

        It is trained on this model's answers for invented rows. Its `distillation_` and its
        `summary()` say what was lost. It has no intervals.

        Parameters
        ----------
        X : table
            Rows to invent others from, and to measure the loss on. Without it, rows follow the
            training columns' distributions and correlations.
        y : array
            Also measure both models against these responses, which are best not those of training.
        offset : array
            That of y's rows, for a model that was fitted with one.
        """
        fitted = self._state()
        n_jobs = checks.threads(self.n_jobs)
        if X is None and y is not None:
            raise SettingError("y cannot take effect without X")
        if y is not None:
            fitted.require_offset(offset)
        elif offset is not None:
            raise SettingError("offset cannot take effect without y")
        blocks = None if X is None else fitted.blocks(X)
        seed = checks.seed(self.random_state)
        with progress(self.verbose) as show:
            model, (summary, fidelity) = fitted.model.distill(
                layers.parse(hidden, "tanh"), blocks, seed, n_jobs, show
            )
        lost: Distillation = {"fidelity": fidelity, "on_given_rows": X is not None}
        del summary["notes"]
        summary["distillation"] = lost
        small = replace(fitted, model=model, summary=summary, held_out=None)
        if y is not None:
            key = fitted.head.error.key
            both = (
                Observations.read(each, X, y, n_jobs, offset=offset).measures()[key]
                for each in (fitted, small)
            )
            lost["errors"] = [np.ravel(each).tolist() for each in both]
        kept = set(self.get_params(deep=False)) - {
            "hidden",
            "effort",
            "mask",
            "dtype",
            "boost_rate",
            "n_components",
            *_core.OF_ONE_NETWORK,
        }
        student = type(self)(hidden, **{name: getattr(self, name) for name in kept})
        student._fitted = small
        return student

    @property
    def distillation_(self) -> Record:
        """After `distill`: `rmse`, `largest` and `r2` of its answers against the original's.

        Given y, also `error_before` and `error_after`: RMSE, or log loss for classes.
        """
        if (lost := self._state().summary.get("distillation")) is None:
            raise AttributeError("this attribute exists only on the result of distill")
        fidelity = lost["fidelity"]
        found = {"rmse": fidelity["rmse"], "largest": fidelity["largest"], "r2": fidelity["r2"]}
        if "errors" in lost:
            found["error_before"], found["error_after"] = lost["errors"]
        return {
            name: values[0] if len(values) == 1 else np.array(values)
            for name, values in found.items()
        }

    def transform(self, X: Any, layer: int = -1) -> NDArray[np.float64]:
        """The outputs of a hidden layer's nodes, counted from 0; by default the last layer's.

        For a committee they are those of its heaviest network, and for a boosted model those of
        every stage. With no hidden layer they are the encoded inputs.
        """
        fitted = self._state()
        depth = len(results.leading_member(fitted)["hidden"])
        if not -max(depth, 1) <= checks.count("layer", layer, least=-(10**6)) < max(depth, 1):
            raise SettingError(f"layer={layer}, but the network has {depth} hidden layers")
        return fitted.transform(X, layer % depth + 1 if depth else 0, self.n_jobs)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The names of the columns that `transform` gives by default."""
        fitted = self._state()
        member = results.leading_member(fitted)
        if not member["hidden"]:
            return np.array(fitted.model.leading_member()["input_names"], dtype=object)
        nodes = member["stages"] * sum(count for _, count in member["hidden"][-1])
        return np.array([f"node{index}" for index in range(nodes)], dtype=object)

    @property
    def best_iter_(self) -> int:
        """The iteration whose weights were kept; 0 is the start."""
        return int(self._report()["best_iter"])

    @property
    def hidden_(self) -> tuple[dict[str, int], ...]:
        """The layers of the network, or of a committee's heaviest network."""
        return layers.describe(results.leading_member(self._state())["hidden"])

    @property
    def n_components_(self) -> int:
        """Of the projection, or of that of a committee's heaviest network."""
        return results.required(results.leading_member(self._state())["components"], "a projection")

    @property
    def relevance_(self) -> dict[str, float]:
        """Under `ard=True`, each column's share of the network's mean squared slope."""
        fitted = self._state()
        relevance = results.required(fitted.summary["relevance"], "ard=True")
        return dict(zip(fitted.schema.names, relevance, strict=True))

    @property
    def candidate_losses_(self) -> NDArray[np.float64]:
        """The cross-validated loss of each of `candidates`."""
        return np.array(results.required(self._report()["candidate_losses"], "candidates"))

    @property
    def n_stages_(self) -> int:
        results.required(self._report()["stage_losses"], "boost")
        return int(self._state().summary["members"][0]["stages"])

    @property
    def coef_(self) -> NDArray[np.float64]:
        """A linear model's coefficients in the user's units, one for each of `coef_names_`."""
        return results.coefficients(self._state()).slopes

    @property
    def coef_names_(self) -> NDArray[np.object_]:
        return results.coefficients(self._state()).names

    @property
    def intercept_(self) -> float | NDArray[np.float64]:
        return results.coefficients(self._state()).intercept


@dataclass(eq=False, repr=False)
class NeuralRegressor(NeuralEstimator, Regressor):
    """A neural network, or by default a committee of them, for one or more numeric responses.

    Parameters
    ----------
    hidden : "auto", layer or tuple of layers
        A layer is a count of nodes or a dict such as ``{"tanh": 4, "linear": 1}``; ``()`` is a
        linear model. "auto" is a cross-validated committee or, once any setting from `activation`
        to `warm_start` but `mask` is given, one network of automatic size.
    effort : {"normal", "fast", "thorough"}
        How much work the committee does.
    activation : {"auto", "tanh", "logistic", "arctan", "linear", "gaussian", "relu"}
        For layers given as counts; "auto" is tanh.
    skip : bool
        Add direct links from the inputs to the outputs.
    candidates : list of architectures
        Choose `hidden` among these by cross-validation.
    mask : list of lists of columns
        Columns interact only within a group. Those not named form one more group.
    projection : None, "pca" or "pls"
        Feed the network with scores in place of the columns, as suits spectra.
    n_components : "auto" or int
        "auto" chooses by cross-validation, up to 30.
    solver : {"auto", "cg", "momentum", "lbfgs", "adam", "lm"} or an object from `ogive.solvers`
    alpha : {"auto", "cv", "evidence"} or float
        The objective is Σ sample_weight·loss + alpha·Σ weight², on standardised data, biases free.
    penalty : {"l2", "l1", "elimination"}
    ard : bool
        Under evidence, give each column its own prior, and report `relevance_`.
    dropout : float
        The chance that a hidden node is left out for a row, under "adam" or "momentum".
    early_stopping : {"auto", "holdout", "cv"} or bool
    patience : int or None
        Iterations to wait for a better validation loss.
    init : {"random", "linear"}
        "linear" starts from the linear model's predictions.
    n_init : int
        Random starts, run side by side; the best is kept.
    max_iter, tol : number or None
        The limit on iterations or epochs, and the relative change in the objective that counts as
        converged (0 runs to `max_iter`). None suits them to the solver.
    prune : bool, "nodes" or "links"
        Remove what validation shows is not needed; True is nodes, then links.
    boost, boost_rate : int, float
        The most stages of boosting, each a network of shape `hidden`, and their shrinkage.
    warm_start : bool
        Let `fit` go on from the fitted model.
    dtype : {"auto", "float64", "float32"}
    n_jobs : int or None
        None is every usable core, capped by ``OMP_NUM_THREADS``. It never changes the result.
    random_state : int, generator or None
    verbose : bool or "auto"
        Show a progress bar; "auto" does for a long fit in a terminal or notebook.
    on_extrapolation : {"ignore", "warn", "raise"}
        What prediction does about rows whose `extrapolation` is above 1.
    loss : {"squared_error", "huber", "absolute_error", "quantile", "expectile", "poisson"}
    quantile : float
        The level of the "quantile" and "expectile" losses.
    link : {"auto", "identity", "log", "logit"}
        The prediction is the inverse link of the output. "auto" is "log" for the Poisson loss.
    """

    _: KW_ONLY
    loss: str = "squared_error"
    quantile: float = 0.5
    link: str = "auto"

    def _criterion(self) -> Criterion:
        loss = checks.choice("loss", self.loss, LOSSES)
        link = checks.choice("link", self.link, ("auto", "identity", "log", "logit"))
        quantile = checks.number("quantile", self.quantile, "()", 0, 1)
        return {"loss": loss, "link": None if link == "auto" else link, "quantile": quantile}


@dataclass(eq=False, repr=False)
class NeuralClassifier(NeuralEstimator, Classifier):
    """A neural network, or by default a committee of them, for a categorical response.

    It minimises log loss, through a logistic output for two classes and a softmax for more. The
    parameters are those of `NeuralRegressor`, less `loss`, `quantile` and `link`, and:

    Parameters
    ----------
    class_weight : dict, "balanced" or None
        Multiplies each row's weight by that of its class, as in scikit-learn.
    """

    _: KW_ONLY
    class_weight: Mapping[Any, float] | str | None = None
