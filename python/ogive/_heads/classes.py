"""A categorical response."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ogive._common.constants import NO_ROLE, TRAIN
from ogive._common.display import Grid, number
from ogive._common.mappings import Record
from ogive._common.messages import counted, listed, warn
from ogive._heads.base import Head, ResponseReader, ResponseSurvey, SettledHead
from ogive._heads.measures import Measure
from ogive._input import columns, vectors
from ogive._input import labels as _labels
from ogive._input.responses import GivenResponses, Responses
from ogive._io import values
from ogive._views.notes import HeadNotes
from ogive.errors import DataError

# A confusion matrix of more classes than this is left to `measures_`.
_MOST_TABULATED = 12


@dataclass(frozen=True)
class ClassHead(Head):
    """Each class has a probability, from one logistic output for two and a softmax for more."""

    is_flat: bool = field(default=False, init=False)
    # Sorted, as the probabilities are.
    classes: NDArray[Any]
    # If y was an ordered categorical, the places in `classes` in that order.
    order: list[int] | None

    estimator_kind = "classifier"
    goodness = Measure("entropy_r2", "entropy R²")
    error = Measure("log_loss", "log loss")
    has_intervals = False
    diagnostics = ("roc", "lift", "calibration", "confusion")

    @property
    def n_outputs(self) -> int:
        return 1 if len(self.classes) == 2 else len(self.classes)

    def reader(self) -> ClassReader:
        return ClassReader(known=self)

    def prediction_names(self) -> list[Any]:
        return list(self.classes.tolist())

    def prediction_titles(self, *, names_response: bool = True) -> list[str]:
        events = self._events() if names_response else self.prediction_names()
        return [f"P({event})" for event in events]

    def output_titles(self) -> list[str]:
        return self._events()[-self.n_outputs :]

    def _events(self) -> list[str]:
        return [f"{self.titles[0]} = {label}" for label in self.prediction_names()]

    def display_order(self) -> list[int]:
        return self.order or list(range(len(self.classes)))

    def shown_classes(self) -> dict[int, Any]:
        """Each class by its place in `classes`, in the order for tables and plots."""
        labels = self.prediction_names()
        return {place: labels[place] for place in self.display_order()}

    def shown_confusion(self, measures: Record) -> NDArray[np.float64]:
        """Actual × predicted, in the order of `shown_classes`."""
        return np.asarray(measures["confusion"][np.ix_(self.display_order(), self.display_order())])

    def default_prediction(self) -> int:
        return len(self.classes) - 1

    def featured(self, y: NDArray[np.float64]) -> Any:
        """The rarer of two classes."""
        return self.prediction_names()[int(y.mean() <= 0.5)] if len(self.classes) == 2 else None

    def reported(self, response: Any) -> list[Any]:
        return [response]

    def detail_tables(self, measures: dict[str, Record]) -> list[Grid]:
        """A confusion matrix for each role."""
        if len(self.classes) > _MOST_TABULATED:
            return []
        labels = list(map(str, self.shown_classes().values()))
        grids = []
        for role, own in measures.items():
            rows = [
                [label, *map(number, counts)]
                for label, counts in zip(labels, self.shown_confusion(own), strict=True)
            ]
            grids.append(Grid([[f"{role.capitalize()}: actual ↓ predicted →", *labels], *rows]))
        return grids

    def cautions(self, validation: Record) -> list[str]:
        counts = validation["confusion"].sum(axis=1)
        unscored = [label for place, label in self.shown_classes().items() if not counts[place]]
        if not unscored:
            return []
        return [
            f"No validation row is of the class {listed(unscored)}, so these measures say nothing "
            "of how well it is found. A class of one row, group or period stays in training."
        ]

    def labels(self) -> NDArray[Any]:
        return self.classes

    def export_labels(self) -> list[Any]:
        plain = (bool, int, float, str)
        return [label if type(label) in plain else str(label) for label in self.prediction_names()]

    def to_notes(self, *, with_labels: bool = True) -> HeadNotes:
        return {
            "count": self.n_outputs,
            "names": None,
            "is_flat": True,
            "classes": values.pack(self.classes, []) if with_labels else None,
            "titles": self.titles,
            "class_order": self.order,
        }


def _new_head(y: Any, titles: list[str], classes: NDArray[Any]) -> ClassHead:
    return ClassHead(titles=titles, classes=classes, order=_labels.class_order(y, classes))


def _titles(y: Any) -> list[str]:
    return vectors.series_names(y) or ["y"]


def _warn_if_column_vector(y: Any) -> None:
    """In scikit-learn's own words, which its checks look for."""
    if len(getattr(y, "shape", ())) == 2 and y.shape[1] == 1:
        from sklearn.utils import column_or_1d

        column_or_1d(np.zeros((1, 1)), warn=True)


def _leave_out_unknown(
    labels: columns.Coded, places: NDArray[np.intp], roles: NDArray[np.uint8]
) -> NDArray[np.uint8]:
    """The roles, with none for a held-out row of no class. A training row of none is an error."""
    is_unknown = (places == _labels.UNKNOWN) & (roles != NO_ROLE)
    if is_unknown.any():
        unknown = listed([labels.values[code] for code in np.unique(labels.codes[is_unknown])])
        if (is_unknown & (roles == TRAIN)).any():
            raise DataError(
                f"y has the classes {unknown}, which the model lacks. To train on them, fit "
                "afresh or give all as `classes` in the first call of partial_fit"
            )
        warn(
            f"no training row has the class {unknown}, so the measures leave out "
            f"{counted(int(is_unknown.sum()), 'row')}"
        )
    return np.where(is_unknown, NO_ROLE, roles).astype(np.uint8)


@dataclass(frozen=True)
class ClassReader(ResponseReader):
    """Reads y as each row's place among the classes.

    The classes are those of the training rows, unless they are already known or are declared.
    """

    known: ClassHead | None = None
    # The `classes` argument of `partial_fit`.
    declared: Any = None
    class_weight: Mapping[Any, float] | str | None = None

    def for_head(self, head: Head) -> Self:
        assert isinstance(head, ClassHead)
        return replace(self, known=head)

    def read(self, given: GivenResponses) -> Responses[ClassHead]:
        _warn_if_column_vector(given.y)
        parts = [vectors.labels(part.values, part.argument, part.rows) for part in given.parts]
        labels = columns.joined([part.coded for part in parts])
        roles = np.full(len(labels.codes), TRAIN, np.uint8) if given.roles is None else given.roles
        if given.weights is not None:
            roles = np.where(given.weights > 0, roles, NO_ROLE).astype(np.uint8)
        _labels.reject_missing(labels, roles != NO_ROLE)

        is_train = roles == TRAIN
        classes = self._classes(vectors.Labels(labels, parts[0].dtype), is_train)
        places = _labels.class_numbers(labels, classes)
        roles = _leave_out_unknown(labels, places, roles)
        weights = self._weights(given, classes, places, is_train)
        head = _new_head(given.y, _titles(given.y), classes)
        y = places.clip(0).astype(np.float64)[:, None]
        return Responses(head, y, head.n_outputs, roles, weights, n_classes=len(classes))

    def _classes(self, labels: vectors.Labels, is_train: NDArray[np.bool_]) -> NDArray[Any]:
        declared = None
        if self.declared is not None:
            declared = vectors.labels(self.declared, "classes", len(self.declared))
        if self.known:
            known = self.known.classes
            if declared and {*_labels.class_numbers(declared.coded, known)} != {*range(len(known))}:
                raise DataError(
                    f"classes differ from the model's, which are {listed(known.tolist())}"
                )
            return known
        if declared:
            return _labels.sorted_classes(declared.coded.values, declared.dtype)
        trained = np.flatnonzero(np.bincount(labels.coded.codes[is_train]))
        return _labels.sorted_classes([labels.coded.values[code] for code in trained], labels.dtype)

    def _weights(
        self,
        given: GivenResponses,
        classes: NDArray[Any],
        places: NDArray[np.intp],
        is_train: NDArray[np.bool_],
    ) -> NDArray[np.float64] | None:
        """Each row's own weight, times that of its class."""
        if self.class_weight is None:
            return given.weights
        weights = np.ones(len(places)) if given.weights is None else given.weights
        totals = np.bincount(places[is_train], weights[is_train], len(classes))
        factors = _labels.class_factors(self.class_weight, classes, totals)
        return vectors.weights(
            weights * factors[places], len(places), is_partition=given.is_partition
        )

    def survey(self, given: GivenResponses) -> Responses[ClassSurvey]:
        """The labels are numbered within this partition."""
        rows = given.parts[0].rows
        labels, dtype = vectors.labels(given.y, "y", rows)
        weights = np.ones(rows) if given.weights is None else given.weights
        weights = weights if given.roles is None else weights * (given.roles == TRAIN)
        sums = np.bincount(labels.codes + 1, weights, len(labels.values) + 1)[1:].tolist()
        totals = {
            label: total
            for label, total in zip(labels.values, sums, strict=True)
            if total and label not in (np.inf, -np.inf)
        }
        _labels.check_labels(list(totals))
        survey = ClassSurvey(_titles(given.y), totals, dtype, self.class_weight)
        y = labels.codes.clip(0)[:, None].astype(float)
        return Responses(survey, y, None, given.roles, given.weights, n_classes=len(labels.values))


@dataclass(frozen=True)
class ClassSurvey(ResponseSurvey):
    """The labels of the training rows so far."""

    titles: list[str]
    # Each label's training weight.
    totals: dict[Any, float]
    dtype: np.dtype[Any]
    class_weight: Mapping[Any, float] | str | None

    def followed_by(self, later: Self) -> Self:
        totals = dict(Counter(self.totals) + Counter(later.totals))
        return replace(self, totals=totals, dtype=np.result_type(self.dtype, later.dtype))

    def conclude(self, y: Any) -> SettledHead:
        head = _new_head(y, self.titles, _labels.sorted_classes(list(self.totals), self.dtype))
        if self.class_weight is None:
            return SettledHead(head, head.reader())
        # "balanced" needs the totals of all the partitions, so the factors are settled here.
        labels = head.prediction_names()
        places = _labels.positions(list(self.totals), labels)
        totals = np.bincount(places, list(self.totals.values()))
        factors = _labels.class_factors(self.class_weight, head.classes, totals)
        by_label = dict(zip(labels, factors, strict=True))
        return SettledHead(head, ClassReader(known=head, class_weight=by_label))
