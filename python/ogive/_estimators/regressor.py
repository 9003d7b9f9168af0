"""What all regressors share."""

from functools import partial
from typing import Any, Literal, Self, overload

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.metaestimators import available_if

from ogive._common import checks
from ogive._common.sklearn import RegressorMixin
from ogive._dask import lazy
from ogive._dask.source import is_lazy
from ogive._estimators import intervals, scores
from ogive._estimators.estimator import Estimator
from ogive._estimators.fitted import Fitted
from ogive._heads.numeric import NumericHead, NumericReader
from ogive._input import vectors
from ogive._input.alignment import check_row_order
from ogive._input.arguments import Arguments, named_column
from ogive._input.encoding import warn_of_cells
from ogive._views.settings import Criterion

type Floats = NDArray[np.float64]


def _layout(fitted: Fitted, *more: list[str]) -> lazy.Layout:
    titles = fitted.head.titles
    return lazy.Layout(more if fitted.head.is_flat else (titles, *more), titles[0])


class Regressor(RegressorMixin, Estimator):
    """A model of one or more numeric responses."""

    def _criterion(self) -> Criterion:
        return {"loss": "squared_error", "link": None, "quantile": 0.5}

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
        """Fit to a table or an array.

        `y`, `sample_weight`, `groups` and `time` may each be the name of a column of X. That column
        is then no input, unless it is a time in numbers.

        Parameters
        ----------
        sample_weight : array
            A weight of 2 counts a row twice, and 0 leaves it out.
        validation : fraction, (X, y), splitter, column of roles, or that column's name in X
            False holds no rows out just to measure the fit.
        groups : array
            Rows of one group stay together in every split that ogive makes.
        time : array of dates or numbers
            Rows are held out in blocks of time, so that measures describe the next period.
        offset : array
            Added to the output before the link, such as the log of an exposure.
        """
        given = Arguments(X, y, sample_weight, validation, groups=groups, offset=offset, time=time)
        return self._fit(NumericReader(), given)

    @available_if(lambda self: self._takes_batches())  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> Self:
        """Go on learning from these rows: one epoch, or for an RBF network one update a row."""
        return self._fit(
            NumericReader(), Arguments(X, y, sample_weight, offset=offset), partial=True
        )

    @overload
    def predict(
        self, X: Any, return_std: Literal[False] = False, *, offset: Any = None
    ) -> Floats: ...

    @overload
    def predict(
        self, X: Any, return_std: Literal[True], *, offset: Any = None
    ) -> tuple[Floats, Floats]: ...

    def predict(
        self, X: Any, return_std: bool = False, *, offset: Any = None
    ) -> Floats | tuple[Floats, Floats]:
        """Predictions, with a column for each response if y had columns.

        With `return_std`, also the standard deviation of a new response about each.
        """
        fitted = self._state()
        if is_lazy(X):
            fitted.require_offset(offset)
            run = partial(
                lazy.call, self, "predict", X, _layout(fitted), offset, return_std=return_std
            )
            return (run(0), run(1)) if return_std else run()
        if not return_std:
            return fitted.head.shaped(self._predictions(fitted, X, offset))
        inputs = fitted.inputs(X, offset, self.n_jobs, self._on_extrapolation())
        both, _, notes = fitted.model.spread(*inputs, 0.5, False)
        warn_of_cells(fitted.model, notes)
        return fitted.head.shaped(both[..., 0].copy()), fitted.head.shaped(both[..., 1].copy())

    def predict_one(self, row: Any, *, offset: Any = None) -> Any:
        """`predict` for one row, in microseconds: a float, or an array if y had columns.

        The row is a dict by column, with None or NaN for a missing cell, or a 1-D array in order.
        """
        fitted = self._state()
        return self._predict_row(fitted, row, offset, fitted.head.is_flat)

    def predict_interval(
        self, X: Any, level: float = 0.95, kind: str = "prediction", *, offset: Any = None
    ) -> Floats:
        """Lower and upper bounds, along a new last axis.

        Parameters
        ----------
        level : float in (0, 1)
        kind : {"prediction", "confidence"}
            For a new response, or for the mean.
        """
        fitted = self._state()
        of_mean = checks.choice("kind", kind, ("prediction", "confidence")) == "confidence"
        if is_lazy(X):
            fitted.require_offset(offset)
            layout = _layout(fitted, ["lower", "upper"])
            level = intervals.checked_level(level)
            return lazy.call(self, "predict_interval", X, layout, offset, level=level, kind=kind)
        inputs = fitted.inputs(X, offset, self.n_jobs, self._on_extrapolation())
        return fitted.head.shaped(intervals.bounds(fitted, inputs, level, of_mean=of_mean))

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """R², averaged over the responses."""
        head = self._state().head
        assert isinstance(head, NumericHead)
        names = head.names
        y = named_column(X, y, "y")
        if not is_lazy(X):
            check_row_order(X=X, y=y, sample_weight=sample_weight, offset=offset)
        elif names and hasattr(y, "iloc") and y.ndim == 2:
            # The partitions come back as arrays, without their names.
            y = y[
                [y.columns[place] for place in vectors.column_places([*map(str, y.columns)], names)]
            ]
        return scores.r2(*lazy.scored(self, X, y, sample_weight, offset), names)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
