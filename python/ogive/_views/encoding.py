"""What a fit learnt about each column, and what the core notes about the cells that it is given."""

from typing import Literal, TypedDict

type IgnoredReason = Literal["constant", "empty", "identifier"]
type KindName = Literal["numeric", "levels"] | IgnoredReason


class Tail(TypedDict):
    """The values beyond one of a numeric column's fences."""

    end: float
    has_slip: bool
    is_populated: bool
    moves_response: bool


class Numeric(TypedDict):
    centre: float
    spread: float
    # Each pair is (below, above).
    fences: tuple[float, float]
    tails: tuple[Tail | None, Tail | None]
    quantiles: list[float]
    weight: float
    missing_share: float
    # Values such as −999 that stand for "missing", and the share of the cells that hold one.
    codes: list[float]
    coded_share: float


class RareLevels(TypedDict):
    count: int
    has_pool: bool
    fingerprints: list[tuple[int, int]]


class Levels(TypedDict):
    kept: list[str]
    # The rare levels by name, which only a model from format 1 has.
    pooled: list[str]
    rare: RareLevels
    has_missing: bool
    shares: list[float]
    trims: bool


class ColumnKind(TypedDict, total=False):
    numeric: Numeric
    levels: Levels
    ignored: IgnoredReason


class Column(TypedDict):
    name: str
    kind: ColumnKind


class Encoding(TypedDict):
    columns: list[Column]


class Limited(TypedDict):
    """clamp(slope·z + intercept, low, high)"""

    slope: float
    intercept: float
    low: float
    high: float


class Soft(TypedDict):
    """z/√(1 + (z/limit)²)"""

    limit: float


class LevelIndicator(TypedDict):
    """scale·([z = code] − share)"""

    code: int
    share: float
    scale: float


class Indicator(TypedDict):
    share: float


class TableEntry(TypedDict):
    """The level's value in this one of the features' tables."""

    table: int


class InputForm(TypedDict, total=False):
    limited: Limited
    soft: Soft
    level: LevelIndicator
    missing: Indicator
    coded: Indicator
    lookup: TableEntry


class Input(TypedDict):
    """One input of a network, as a function of one column."""

    column: int
    form: Literal["value"] | InputForm


class LookupTable(TypedDict):
    # By the level's code.
    values: list[float]
    is_trained: bool


class Features(TypedDict):
    """What a member reads of each row."""

    inputs: list[Input]
    tables: list[LookupTable]


class CellNote(TypedDict):
    """Cells of one column that are unlike any in training."""

    column: int
    missing: int
    unseen: list[str]


class SuspectValue(TypedDict):
    """A value of y that is far from the others."""

    response: int
    value: float
    is_code: bool
    count: int
    first_row: int
