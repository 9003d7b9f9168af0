"""What all classifiers share."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.metaestimators import available_if

from ogive._common import checks
from ogive._common.sklearn import ClassifierMixin
from ogive._dask import lazy
from ogive._dask.source import is_lazy
from ogive._estimators import intervals, scores
from ogive._estimators.estimator import Estimator
from ogive._estimators.fitted import Fitted
from ogive._heads.classes import ClassHead, ClassReader
from ogive._input.alignment import check_row_order
from ogive._input.arguments import Arguments, named_column
from ogive._views.settings import Criterion
from ogive.errors import SettingError


def _classes(fitted: Fitted) -> NDArray[Any]:
    """A copy, which the user may change."""
    assert isinstance(fitted.head, ClassHead)
    return np.array(fitted.head.classes)


class Classifier(ClassifierMixin, Estimator):
    """A model of a categorical response."""

    class_weight: Mapping[Any, float] | str | None

    def _criterion(self) -> Criterion:
        return {"loss": "log_loss", "link": None, "quantile": 0.5}

    def _class_reader(self, classes: Any = None) -> ClassReader:
        class_weight = self.class_weight
        if isinstance(class_weight, Mapping):
            for label, weight in class_weight.items():
                checks.number(f"class_weight[{label!r}]", weight, "[)", 0)
        elif class_weight is not None:
            checks.choice("class_weight", class_weight, ("balanced",), ", a dict or None")
        return ClassReader(declared=classes, class_weight=class_weight)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        validation: Any = None,
        groups: Any = None,
        time: Any = None,
        offset: Any = None,
    ) -> Self:
        """See `NeuralRegressor.fit`. An offset is added to the logits."""
        given = Arguments(X, y, sample_weight, validation, groups=groups, offset=offset, time=time)
        return self._fit(self._class_reader(), given)

    @available_if(lambda self: self._takes_batches())  # type: ignore[untyped-decorator]
    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, *, offset: Any = None
    ) -> Self:
        """Go on learning from these rows. Give `classes` at first if that batch may lack some."""
        if checks.is_word(self.class_weight, "balanced"):
            raise SettingError(
                "class_weight='balanced' needs all the rows; give partial_fit a dict"
            )
        return self._fit(
            self._class_reader(classes), Arguments(X, y, sample_weight, offset=offset), partial=True
        )

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, in the order of the columns of `predict_proba`."""
        return _classes(self._state())

    def predict_proba(self, X: Any, *, offset: Any = None) -> NDArray[np.float64]:
        fitted = self._state()
        if is_lazy(X):
            fitted.require_offset(offset)
            return lazy.call(
                self, "predict_proba", X, lazy.Layout([self.classes_.tolist()]), offset
            )
        return self._predictions(fitted, X, offset)

    def predict_log_proba(self, X: Any, *, offset: Any = None) -> NDArray[np.float64]:
        if is_lazy(X):
            self._state().require_offset(offset)
            return lazy.call(
                self, "predict_log_proba", X, lazy.Layout([self.classes_.tolist()]), offset
            )
        return np.log(self.predict_proba(X, offset=offset))

    def predict(self, X: Any, *, offset: Any = None) -> NDArray[Any]:
        """The likeliest class of each row."""
        fitted = self._state()
        if is_lazy(X):
            fitted.require_offset(offset)
            layout = lazy.Layout((), fitted.head.titles[0], _classes(fitted).dtype)
            return lazy.call(self, "predict", X, layout, offset)
        probabilities = self._predictions(fitted, X, offset)
        labels: NDArray[Any] = _classes(fitted)[probabilities.argmax(axis=1)]
        return labels

    def predict_proba_one(self, row: Any, *, offset: Any = None) -> NDArray[np.float64]:
        """`predict_proba` for one row, in microseconds. The row is a dict or a 1-D array."""
        probabilities: NDArray[np.float64] = self._predict_row(self._state(), row, offset, False)
        return probabilities

    def predict_one(self, row: Any, *, offset: Any = None) -> Any:
        """The likeliest class of one row."""
        fitted = self._state()
        # An isinstance would add a twentieth to the time of this call.
        head: ClassHead = fitted.head  # type: ignore[assignment]
        return head.classes[self._predict_row(fitted, row, offset, True)]

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """The share of rows whose class is predicted rightly."""
        classes = self.classes_
        y = named_column(X, y, "y")
        if not is_lazy(X):
            check_row_order(X=X, y=y, sample_weight=sample_weight, offset=offset)
        return scores.accuracy(*lazy.scored(self, X, y, sample_weight, offset), classes)

    def predict_set(self, X: Any, level: float = 0.95, *, offset: Any = None) -> NDArray[np.bool_]:
        """Rows × `classes_`: the classes to name so as to include the true one this often.

        That holds for each class, however rare, so a set often names more than one.
        """
        fitted = self._state()
        if is_lazy(X):
            fitted.require_offset(offset)
            layout = lazy.Layout([_classes(fitted).tolist()], dtype=bool)
            return lazy.call(
                self, "predict_set", X, layout, offset, level=intervals.checked_level(level)
            )
        return intervals.sets(
            fitted, fitted.inputs(X, offset, self.n_jobs, self._on_extrapolation()), level
        )
