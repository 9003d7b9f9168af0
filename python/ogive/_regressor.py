"""Neural regression."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.metaestimators import available_if

from ogive import _checks, _settings
from ogive._estimator import NeuralEstimator, takes_batches
from ogive._request import Reader
from ogive._sklearn import RegressorMixin
from ogive.errors import SettingError

_LOSSES = ("squared_error", "huber", "absolute_error", "quantile", "expectile", "poisson")


@dataclass(eq=False, repr=False)
class NeuralRegressor(RegressorMixin, NeuralEstimator):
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
    prune : {"nodes", "links"} or bool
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

    def _criterion(self) -> dict[str, Any]:
        loss = _checks.choice("loss", self.loss, _LOSSES)
        link = _checks.choice("link", self.link, ("auto", "identity", "log", "logit"))
        quantile = _checks.number("quantile", self.quantile, "()", 0, 1)
        if _settings.is_changed(self, "quantile") and loss not in ("quantile", "expectile"):
            raise SettingError(f"quantile={quantile} cannot take effect with loss={loss!r}")
        if loss == "poisson" and link not in ("auto", "log"):
            raise SettingError(f"loss='poisson' needs link='log', not {link!r}")
        if link == "auto":
            link = "log" if loss == "poisson" else "identity"
        return {"loss": loss, "link": link, "quantile": quantile}

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        validation: Any = None,
        groups: Any = None,
        offset: Any = None,
    ) -> Self:
        """Fit to a table or an array.

        Parameters
        ----------
        sample_weight : array
            A weight of 2 counts a row twice, and 0 leaves it out.
        validation : fraction, (X, y), splitter, column of roles, or that column's name in X
        groups : array
            Rows of one group stay together in every split that ogive makes.
        offset : array
            Added to the output before the link, such as the log of an exposure.
        """
        return self._fit(
            self._criterion(),
            Reader.read_numbers,
            X,
            y,
            sample_weight,
            validation=validation,
            groups=groups,
            offset=offset,
        )

    @available_if(takes_batches)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> Self:
        """One epoch on these rows, at a constant learning rate, going on from any earlier call."""
        return self._fit(
            self._criterion(), Reader.read_numbers, X, y, sample_weight, offset=offset, partial=True
        )

    def predict(self, X: Any, *, offset: Any = None) -> NDArray[np.float64]:
        """Predictions, with a column for each response if y had columns."""
        fitted = self._state()
        predictions = fitted.predict(X, offset, self.n_jobs)
        return predictions[:, 0] if fitted.outputs.is_flat else predictions

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
