"""What the baselines share: from a raw table to a standardised matrix, and folds to choose by."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from ogive import _core
from ogive._common import checks
from ogive._common.constants import LIMITS
from ogive._common.mappings import ByName
from ogive._common.sklearn import ClassifierMixin, RegressorMixin
from ogive._estimators import scores
from ogive._estimators.base import HasState
from ogive._heads.base import Head, ResponseReader
from ogive._heads.classes import ClassHead, ClassReader
from ogive._heads.numeric import NumericHead, NumericReader
from ogive._input import suspects, tables, vectors
from ogive._input.alignment import check_row_order
from ogive._input.arguments import Arguments
from ogive._input.encoding import used_kinds, warn_of_cells
from ogive._input.inspection import Inspection
from ogive._input.read import read_table
from ogive._input.tables import Schema, Table

type Floats = NDArray[np.float64]
type Folds = list[tuple[NDArray[np.uint32], NDArray[np.uint32]]]
_FOLDS = 5
# With more rows than this, one fold is enough for a regressor to choose by.
_AMPLE_ROWS = 5_000
# With fewer rows than this there are no folds.
_LEAST_ROWS = 4


@dataclass(frozen=True)
class Sample:
    """Encoded training rows, with their folds. The core reads these attributes by name."""

    x: Floats
    # Standardised responses, or an indicator for each class.
    y: Floats
    # Their mean is one.
    weights: Floats
    folds: Folds
    seed: int

    def take(self, rows: NDArray[Any]) -> Sample:
        """With what the folds have of these rows."""
        places = np.full(len(self.x), -1)
        places[rows] = np.arange(len(rows))
        parts = (
            [places[part][places[part] >= 0].astype(np.uint32) for part in fold]
            for fold in self.folds
        )
        folds = [(train, held_out) for train, held_out in parts if len(train) > 1 and len(held_out)]
        return Sample(self.x[rows], self.y[rows], self.weights[rows], folds, self.seed)

    def best(self, losses: Callable[[Sample, Sample], Iterable[Floats]]) -> int:
        """Where the cross-validated loss is least, of those that `losses(train, held_out)` gives.

        Each is row by row. With no folds it is the first, which is the simplest.
        """
        totals = [
            [
                self.weights[held_out] @ each
                for each in losses(self.take(train), self.take(held_out))
            ]
            for train, held_out in self.folds
        ]
        return int(np.argmin([sum(each) for each in zip(*totals, strict=False)])) if totals else 0

    def squared_errors(self, predictions: Floats) -> Floats:
        errors: Floats = ((predictions.reshape(self.y.shape) - self.y) ** 2).sum(axis=1)
        return errors


def _outlying_rows(x: Floats) -> NDArray[np.intp]:
    """The few rows with a lone extreme cell. Even when clipped, it would flatten a slope."""
    rows = []
    for column in x.T[np.abs(x).max(axis=0, initial=0) > 4]:
        distances = np.abs(column - np.median(column))
        second, first = np.partition(distances, -2)[-2:]
        if first > 3 * second and len(np.unique(column)) > 20:
            rows.append(distances.argmax())
    found = np.unique(np.array(rows, np.intp))
    return found if len(found) <= len(x) // 20 else found[:0]


@dataclass(frozen=True)
class FittedBaseline:
    """All that the fit of a baseline produces."""

    design: _core.Design
    schema: Schema
    head: Head
    # Of the targets.
    centres: Floats
    spreads: Floats
    # It has `predict`, of the matrix. None is the mean.
    model: Any

    def __setstate__(self, state: ByName) -> None:
        if "outputs" in state:
            # Version 0.1.0 pickled a `ReleasedOutputs`.
            state["head"] = state.pop("outputs").head()
        vars(self).update(state)


@dataclass(eq=False, repr=False, kw_only=True)
class Baseline(HasState[FittedBaseline]):
    """Reads and encodes a table, and leaves a subclass to fit the matrix."""

    random_state: Any = None

    _reader: ClassVar[ResponseReader]

    def _targets(self, head: Head, y: Floats) -> Floats:
        """What is fitted, from y as the core takes it."""
        return y

    def _scaled(self, targets: Floats, centres: Floats, spreads: Floats) -> Floats:
        return targets

    def _folds_to_use(self, folds: Folds, rows: int) -> Folds:
        return folds

    def _fit_matrix(self, sample: Sample) -> Any:
        raise NotImplementedError

    def _chooses_by_folds(self) -> bool:
        return True

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Rows of one group, and repeated rows, stay together in the cross-validation."""
        seed = checks.seed(self.random_state)
        given = Arguments(X, y, sample_weight, groups=groups)
        data = read_table(type(self).__name__, given, self._reader.read)
        request = data.request
        weights = np.ones(len(request.y)) if request.weights is None else request.weights
        for name, column in zip(request.response_names, request.y.T, strict=True):
            is_bad = ~(np.abs(column) <= LIMITS["magnitude"]) & (weights > 0)
            vectors.reject_rows(is_bad, name, "missing (NaN) or infinite value", "Drop those rows")
        rows = slice(None) if weights.all() else np.flatnonzero(weights)
        blocks = tables.take(request.tables[0], rows)
        y = request.y[rows]
        weights = weights[rows]
        with data.naming_all_bad_columns():
            design = _core.Design.learn(blocks, request.names, y, weights)
        schema = replace(data.schema, kinds=used_kinds(design))
        x = design.apply(blocks)[0]
        folds: Folds = []
        if len(y) >= _LEAST_ROWS and self._chooses_by_folds():
            own = None if request.groups is None else request.groups[rows]
            time = None if request.time is None else request.time[rows]
            folds = _core.folds(blocks, y, request.n_classes, own, time, _FOLDS, seed)
            if own is not None and len(folds) < 3:
                folds = _core.folds(blocks, y, request.n_classes, None, time, _FOLDS, seed)
            folds = self._folds_to_use(folds, len(y))
        y = self._targets(data.head, y)
        centres = y[0] + np.average(y - y[0], axis=0, weights=weights)
        spreads = np.sqrt(np.average((y - centres) ** 2, axis=0, weights=weights))
        targets = self._scaled(y, centres, spreads)
        sample = Sample(x, targets, weights / weights.mean(), folds, seed)
        if len(outlying := _outlying_rows(x)):
            sample = sample.take(np.setdiff1d(np.arange(len(x)), outlying))
        model = self._fit_matrix(sample) if x.shape[1] and spreads.any() else None
        suspects.warn_of(suspects.find(request), data.head.titles)
        self._fitted = FittedBaseline(design, schema, data.head, centres, spreads, model)
        return self

    def _matrix(self, fitted: FittedBaseline, X: Any) -> Floats:
        blocks = Table(X).blocks_like(fitted.schema, type(self).__name__)
        with Inspection().naming_all_bad_columns(tables.named_columns(fitted.schema.names, blocks)):
            x, notes = fitted.design.apply(blocks)
        warn_of_cells(fitted.design, notes)
        return x

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @property
    def n_features_in_(self) -> int:
        return len(self._state().schema.names)

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        return self._state().schema.feature_names()


class BaselineRegressor(RegressorMixin, Baseline):
    """It is fitted to the standardised responses."""

    _reader = NumericReader()

    def _scaled(self, targets: Floats, centres: Floats, spreads: Floats) -> Floats:
        return (targets - centres) / np.where(spreads > 0, spreads, 1)

    def _folds_to_use(self, folds: Folds, rows: int) -> Folds:
        return folds[:1] if rows > _AMPLE_ROWS else folds

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def predict(self, X: Any) -> Floats:
        x = self._matrix(fitted := self._state(), X)
        values = np.zeros((len(x), 1)) if fitted.model is None else fitted.model.predict(x)
        predictions: Floats = fitted.centres + fitted.spreads * values.reshape(len(x), -1)
        return fitted.head.shaped(predictions)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², averaged over the responses."""
        check_row_order(X=X, y=y, sample_weight=sample_weight)
        head = self._state().head
        assert isinstance(head, NumericHead)
        return scores.r2(y, self.predict(X), sample_weight, head.names)


def _classes(head: Head) -> NDArray[Any]:
    assert isinstance(head, ClassHead)
    return head.classes


class BaselineClassifier(ClassifierMixin, Baseline):
    """It is fitted to an indicator for each class."""

    _reader = ClassReader()

    def _targets(self, head: Head, y: Floats) -> Floats:
        indicators: Floats = np.eye(head.n_predictions)[y[:, 0].astype(int)]
        return indicators

    def predict_proba(self, X: Any) -> Floats:
        return self._probabilities(self._state(), X)

    def _probabilities(self, fitted: FittedBaseline, X: Any) -> Floats:
        x = self._matrix(fitted, X)
        return (
            np.tile(fitted.centres, (len(x), 1))
            if fitted.model is None
            else np.asarray(fitted.model.predict(x))
        )

    def predict(self, X: Any) -> NDArray[Any]:
        fitted = self._state()
        labels: NDArray[Any] = _classes(fitted.head)[self._probabilities(fitted, X).argmax(axis=1)]
        return labels

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows whose class is predicted rightly."""
        check_row_order(X=X, y=y, sample_weight=sample_weight)
        return scores.accuracy(y, self.predict(X), sample_weight, self.classes_)

    @property
    def classes_(self) -> NDArray[Any]:
        return np.array(_classes(self._state().head))
