"""The JSON notes that go beside the core's model in a file, in the current format."""

from typing import Any, Literal, NotRequired, TypedDict

from ogive._views.dynamic_fit import DynamicSummary, NamedFault
from ogive._views.fit import FitSummary

# A value as `_io/values.py` packs it.
type Packed = Any
type CalendarKind = Literal["number", "timestamp", "date", "period", "duration"]


class SchemaNotes(TypedDict):
    """The fields of a `Schema`."""

    names: list[str]
    kinds: list[str]
    is_labelled: bool
    is_named: bool
    level_orders: dict[str, list[str]] | None
    shortens_floats: bool
    constants: dict[str, float | str] | None


class HeadNotes(TypedDict):
    """The fields of every kind of head together."""

    # Of the network's outputs.
    count: int
    names: list[str] | None
    # Whether y was a vector.
    is_flat: bool
    classes: Packed | None
    titles: list[str]
    class_order: list[int] | None


class TableNotes(TypedDict):
    estimator: str
    schema: SchemaNotes
    outputs: HeadNotes
    has_offset: bool
    summary: FitSummary


class CalendarNotes(TypedDict):
    """The fields of a `Calendar`."""

    kind: CalendarKind
    last: str | int | float
    step: str | int | float
    zone: str | None
    name: str | None


class FormNotes(TypedDict):
    """The fields of a `Form`."""

    estimator: str
    schema: SchemaNotes
    outputs: HeadNotes
    is_ordered: bool
    time: str | bool
    seconds: float | None
    calendar: CalendarNotes | None
    # Some files of format 1 lack these.
    last_moment: NotRequired[float | None]
    library: NotRequired[str | None]


class EquationNotes(TypedDict):
    """The fields of an equation's `Names`."""

    arguments: list[str | None]
    results: list[str]
    unknowns: list[str]
    constants: list[str]
    inputs: list[str]


class DynamicNotes(TypedDict):
    form: FormNotes
    summary: DynamicSummary[NamedFault]
    is_continuous: bool
    end_time: float | None
    # The equation's values on made-up arguments, by which `load` knows it again.
    fingerprint: list[float] | None
    equation: EquationNotes | None


# What a file has after either of those. A pickle has the estimator itself.
EstimatorNotes = TypedDict("EstimatorNotes", {"class": str, "parameters": Packed})
