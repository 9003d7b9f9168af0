"""What every kind of response provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ogive._common.display import Grid
from ogive._common.mappings import Record
from ogive._heads.measures import Measure
from ogive._input.responses import GivenResponses, Responses
from ogive._views.notes import HeadNotes

type Diagnostic = Literal[
    "actual_vs_predicted", "residuals", "roc", "lift", "calibration", "confusion"
]


@dataclass(frozen=True)
class Head(ABC):
    """The response of a fitted model.

    Three counts can differ. A y of two classes is one *response*, for which the network has one
    *output*, and which gets two *predictions*: a probability for each class.
    """

    # What to call each response.
    titles: list[str]
    # Whether a row's one prediction is given without an axis of its own.
    is_flat: bool

    # What messages call an estimator with such a head.
    estimator_kind: ClassVar[str]
    # The share of the variation that is explained, and the size of the error.
    goodness: ClassVar[Measure]
    error: ClassVar[Measure]
    has_intervals: ClassVar[bool]
    # The plots of its fit that a report has.
    diagnostics: ClassVar[tuple[Diagnostic, ...]]

    @property
    def n_responses(self) -> int:
        return len(self.titles)

    @property
    @abstractmethod
    def n_outputs(self) -> int:
        """Of the network. An offset has a column for each."""

    @property
    def n_predictions(self) -> int:
        return len(self.prediction_names())

    def shaped(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """From an array whose second axis is the predictions, to the shape that the user gets."""
        return values[:, 0] if self.is_flat else values

    @abstractmethod
    def reader(self) -> ResponseReader:
        """For the y of other rows."""

    @abstractmethod
    def prediction_names(self) -> list[Any]:
        """What `response=` calls each prediction."""

    @abstractmethod
    def prediction_titles(self, *, names_response: bool = True) -> list[str]:
        """For axes. Without `names_response`, for a table that is known to be of the response."""

    @abstractmethod
    def output_titles(self) -> list[str]:
        """For the last layer in a diagram of the network."""

    @abstractmethod
    def display_order(self) -> list[int]:
        """The places of the predictions, in the order for tables and plots."""

    @abstractmethod
    def default_prediction(self) -> int:
        """The place of the one that a plot shows unless it is told."""

    def featured(self, y: NDArray[np.float64]) -> Any:
        """The `response=` of a report on these rows, if none is given."""
        return None

    @abstractmethod
    def reported(self, response: Any) -> list[Any]:
        """The `response=` of each set of plots in a report that features this one."""

    def detail_tables(self, measures: dict[str, Record]) -> list[Grid]:
        """What a summary shows after the measures, which are by role."""
        return []

    def cautions(self, validation: Record) -> list[str]:
        """What these measures of the validation rows leave unsaid."""
        return []

    def labels(self) -> NDArray[Any] | None:
        """The user's own objects in the head, which a file may be unable to hold."""
        return None

    def export_labels(self) -> list[Any] | None:
        """The labels that an exported model chooses among, as plain values."""
        return None

    @abstractmethod
    def to_notes(self, *, with_labels: bool = True) -> HeadNotes: ...


class ResponseReader(ABC):
    """Reads y for one kind of head. Give `read` or `survey` to `read_table`."""

    @abstractmethod
    def for_head(self, head: Head) -> Self:
        """The same reader, for rows that must agree with a fitted model's head."""

    @abstractmethod
    def read(self, given: GivenResponses) -> Responses[Head]: ...

    @abstractmethod
    def survey(self, given: GivenResponses) -> Responses[ResponseSurvey]:
        """The first pass over one partition, which cannot settle the head by itself."""


class SettledHead(NamedTuple):
    """A head that was found over all the partitions, and the reader for later passes."""

    head: Head
    reader: ResponseReader


class ResponseSurvey(ABC):
    """What some partitions show of y."""

    @abstractmethod
    def followed_by(self, later: Self) -> Self: ...

    @abstractmethod
    def conclude(self, y: Any) -> SettledHead:
        """`y` is the whole column, or an empty sample that has its type."""
