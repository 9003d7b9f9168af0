"""One or more numeric responses."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ogive._heads.base import Head, ResponseReader, ResponseSurvey, SettledHead
from ogive._heads.measures import Measure
from ogive._input import vectors
from ogive._input.responses import GivenResponses, Responses
from ogive._views.notes import HeadNotes
from ogive.errors import DataError

# In a report, each response up to this many has its own plots.
_MOST_REPORTED = 4


@dataclass(frozen=True)
class NumericHead(Head):
    """Each response has one output and one prediction."""

    # The columns of y if it was a table, by which those of a later y are matched.
    names: list[str] | None

    estimator_kind = "regressor"
    goodness = Measure("r2", "R²")
    error = Measure("rmse", "RMSE")
    has_intervals = True
    diagnostics = ("actual_vs_predicted", "residuals")

    @property
    def n_outputs(self) -> int:
        return len(self.titles)

    def reader(self) -> NumericReader:
        return NumericReader(self)

    def prediction_names(self) -> list[Any]:
        return self.titles

    def prediction_titles(self, *, names_response: bool = True) -> list[str]:
        return self.titles

    def output_titles(self) -> list[str]:
        return self.titles

    def display_order(self) -> list[int]:
        return list(range(self.n_responses))

    def default_prediction(self) -> int:
        return 0

    def reported(self, response: Any) -> list[Any]:
        return self.display_order()[:_MOST_REPORTED]

    def to_notes(self, *, with_labels: bool = True) -> HeadNotes:
        return {
            "count": self.n_outputs,
            "names": self.names,
            "is_flat": self.is_flat,
            "classes": None,
            "titles": self.titles,
            "class_order": None,
        }

    @classmethod
    def of_notes(cls, notes: HeadNotes) -> Self:
        return cls(titles=notes["titles"], is_flat=notes["is_flat"], names=notes["names"])


@dataclass(frozen=True)
class NumericReader(ResponseReader):
    """Reads y as a matrix. The columns of a table are put in the order of any known head."""

    known: NumericHead | None = None

    def for_head(self, head: Head) -> Self:
        assert isinstance(head, NumericHead)
        return replace(self, known=head)

    def read(self, given: GivenResponses) -> Responses[NumericHead]:
        parts = [vectors.numbers(part.values, part.argument, part.rows) for part in given.parts]
        expected = self.known.names if self.known else parts[0].names
        matrices = [part.in_order(expected) for part in parts]
        if len({matrix.shape[1] for matrix in matrices}) > 1:
            raise DataError("y and the validation y have different numbers of columns")
        y = matrices[0] if len(parts) == 1 else np.concatenate(matrices)
        count = y.shape[1]
        names = expected or vectors.series_names(given.y)
        if len(names) == count:
            in_messages = [f"y (column {name!r})" for name in names]
        elif count > 1:
            in_messages = [f"y (column {index})" for index in range(count)]
        else:
            in_messages = ["y"]
        titles = names or vectors.numbered("y", count)
        head = NumericHead(titles=titles, is_flat=parts[0].is_flat, names=expected)
        return Responses(head, y, count, given.roles, given.weights, names=in_messages)

    def survey(self, given: GivenResponses) -> Responses[NumericSurvey]:
        read = self.read(given)
        survey = NumericSurvey(read.head)
        return Responses(survey, read.y, read.n_outputs, read.roles, read.weights, names=read.names)


@dataclass(frozen=True)
class NumericSurvey(ResponseSurvey):
    """The first partition settles the head."""

    head: NumericHead

    def followed_by(self, later: Self) -> Self:
        return self

    def conclude(self, y: Any) -> SettledHead:
        return SettledHead(self.head, self.head.reader())
