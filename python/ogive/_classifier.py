"""Neural classification."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.metaestimators import available_if

from ogive import _checks
from ogive._estimator import NeuralEstimator, takes_batches
from ogive._fitted import Fitted, Outputs
from ogive._request import Reader
from ogive._sklearn import ClassifierMixin
from ogive.errors import SettingError

_LOG_LOSS = {"loss": "log_loss", "link": "softmax", "quantile": 0.5}


def _classes(fitted: Fitted) -> NDArray[Any]:
    return np.array(fitted.outputs.classes)


@dataclass(eq=False, repr=False)
class NeuralClassifier(ClassifierMixin, NeuralEstimator):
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

    def _class_reader(self, classes: Any = None) -> Callable[[Reader], Outputs]:
        class_weight = self.class_weight
        if isinstance(class_weight, Mapping):
            for label, weight in class_weight.items():
                _checks.number(f"class_weight[{label!r}]", weight, "[)", 0)
        elif class_weight is not None:
            _checks.choice("class_weight", class_weight, ("balanced",), ", a dict or None")
        return lambda reader: reader.read_classes(classes, class_weight)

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
        """Fit to a table or an array; see `NeuralRegressor.fit`. An offset is added to the logits."""
        return self._fit(
            _LOG_LOSS,
            self._class_reader(),
            X,
            y,
            sample_weight,
            validation=validation,
            groups=groups,
            offset=offset,
        )

    @available_if(takes_batches)  # type: ignore[untyped-decorator]
    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, *, offset: Any = None
    ) -> Self:
        """One epoch on these rows. Give `classes` at first if that batch may lack some."""
        if _checks.is_word(self.class_weight, "balanced"):
            raise SettingError(
                "class_weight='balanced' needs all the rows; give partial_fit a dict"
            )
        return self._fit(
            _LOG_LOSS, self._class_reader(classes), X, y, sample_weight, offset=offset, partial=True
        )

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, in the order of the columns of `predict_proba`."""
        return _classes(self._state())

    def predict_proba(self, X: Any, *, offset: Any = None) -> NDArray[np.float64]:
        return self._state().predict(X, offset, self.n_jobs)

    def predict_log_proba(self, X: Any, *, offset: Any = None) -> NDArray[np.float64]:
        return np.log(self.predict_proba(X, offset=offset))

    def predict(self, X: Any, *, offset: Any = None) -> NDArray[Any]:
        """The likeliest class of each row."""
        fitted = self._state()
        labels: NDArray[Any] = _classes(fitted)[
            fitted.predict(X, offset, self.n_jobs).argmax(axis=1)
        ]
        return labels
