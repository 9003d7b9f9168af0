"""The operations that every target prints. Each gives one vector of float64 numbers."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count, groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

# An open end of a clamp.
FAR = 1e300
_serials = count()


@dataclass(frozen=True)
class Number:
    """(the cell − centre)·factor, and 0 if it is missing."""

    column: str
    centre: float
    factor: float


@dataclass(frozen=True)
class Present:
    """1 if a numeric cell holds a number, and otherwise 0."""

    column: str


@dataclass(frozen=True)
class Among:
    """1 if a text cell is one of `levels`, or is missing and that `counts`; otherwise 0."""

    column: str
    levels: tuple[str, ...]
    counts_missing: bool
    # Whether the cell first loses any white space at its ends. It is the same for a whole column.
    trims: bool


@dataclass(frozen=True)
class Lookup(Among):
    """The value of a text cell's level, and 0 for any other cell."""

    values: tuple[float, ...]


type Cell = Number | Present | Among


@dataclass(eq=False)
class Op:
    size: int
    sources: tuple[Op, ...]
    # Sources are made first, so this gives an order to compute in.
    serial: int = field(default_factory=_serials.__next__, init=False)

    def apply(self, function: str, *others: Any) -> Op:
        sources = (self, *(each if isinstance(each, Op) else constant(each) for each in others))
        return Apply(max(source.size for source in sources), sources, function)

    def __add__(self, other: Any) -> Op:
        return self if _is_all(other, 0) else self.apply("add", other)

    def __sub__(self, other: Any) -> Op:
        return self if _is_all(other, 0) else self.apply("sub", other)

    def __mul__(self, other: Any) -> Op:
        return self if _is_all(other, 1) else self.apply("mul", other)

    def __truediv__(self, other: Any) -> Op:
        return self.apply("div", other)

    def clamp(self, low: Any = -FAR, high: Any = FAR) -> Op:
        raised = self if _is_all(low, -FAR) else self.apply("max", low)
        return raised if _is_all(high, FAR) else raised.apply("min", high)

    def reduce(self, function: str, groups: int = 1) -> Op:
        return self if groups == self.size else Reduce(groups, (self,), function)

    def entries(self, positions: Iterable[int] | None = None) -> list[Entry]:
        return [(self, index) for index in (range(self.size) if positions is None else positions)]

    def take(self, positions: Iterable[int]) -> Op:
        return gather(self.entries(positions))


type Entry = tuple[Op, int]


@dataclass(eq=False)
class Read(Op):
    cells: list[Cell]


@dataclass(eq=False)
class Given(Op):
    """What a step or a correction is told besides a row. `Memory` and `Correction` name them."""

    name: str


@dataclass(eq=False)
class Constant(Op):
    values: NDArray[np.float64]


@dataclass(eq=False)
class Gather(Op):
    """These positions of each source, one source after another."""

    positions: list[list[int]]


@dataclass(eq=False)
class Dense(Op):
    """biases + source @ weights"""

    weights: NDArray[np.floating[Any]]
    biases: NDArray[np.floating[Any]]


@dataclass(eq=False)
class Apply(Op):
    """Entry by entry: exp, log, sqrt, tanh or atan; or add, sub, mul, div, min or max of two
    sources, either of which may be a single number."""

    function: str


@dataclass(eq=False)
class Reduce(Op):
    """The sum or the max of each of `size` equal runs."""

    function: str


def _is_all(value: Any, number: float) -> bool:
    return not isinstance(value, Op) and bool(np.all(np.asarray(value) == number))


def constant(values: Any) -> Op:
    array = np.atleast_1d(np.asarray(values, np.float64))
    return Constant(len(array), (), array)


def gather(entries: Sequence[Entry]) -> Op:
    runs: list[tuple[Op, list[int]]] = [
        (op, [index for _, index in run]) for op, run in groupby(entries, lambda each: each[0])
    ]
    # A row and a state may still grow, so all of one so far is not the same as itself.
    is_whole = len(runs) == 1 and runs[0][1] == list(range(runs[0][0].size))
    if is_whole and not isinstance(runs[0][0], Read | Given):
        return runs[0][0]
    return Gather(len(entries), tuple(run[0] for run in runs), [run[1] for run in runs])


def dense(source: Op, weights: NDArray[Any], biases: NDArray[Any]) -> Op:
    return Dense(len(biases), (source,), weights, biases) if source.size else constant(biases)


def in_order(results: Iterable[Op]) -> list[Op]:
    """The operations that these need, in an order to compute them in."""
    waiting = list(results)
    found = set(waiting)
    while waiting:
        new = set(waiting.pop().sources) - found
        found |= new
        waiting += new
    return sorted(found, key=lambda op: op.serial)


@dataclass(frozen=True)
class Correction:
    """What a late result does to a stepper.

    It is given the "filter", the "measured" results with their "gates", and what was "predicted".
    """

    # The filter, which begins with each output's bias.
    start: list[float]
    # The predictions so far: a ring of `oldest` + 1 steps × outputs.
    recent: list[float]
    steps: int
    oldest: int
    next_filter: Op
    is_used: Op

    def results(self) -> list[Op]:
        return [self.next_filter, self.is_used]


@dataclass(frozen=True)
class Memory:
    """What makes a program one step of a dynamic model.

    It is given the "state", the "filter", the "measured" outputs with their "gates", the
    "interval", and whether the step is "between" two samples.
    """

    start: list[float]
    next_state: Op
    # The prediction that a late result is compared with.
    predicted: Op
    # How many columns were missing or absurd, and the step's extrapolation.
    flags: Op
    correction: Correction
    # The step has failed unless this is at most one.
    trouble: Op
    # The usual interval between samples, and the longest step of integration.
    interval: float
    max_step: float
    # Between the training samples, if they had an index of dates.
    seconds: float | None


@dataclass(frozen=True)
class Program:
    # The columns that are read, in the model's order: whether each holds text.
    is_text: dict[str, bool]
    answer: Op
    titles: list[str]
    # For a classifier, whose answer is their probabilities.
    labels: list[Any] | None
    # Whether the answer is a single number, and not a list of one.
    is_flat: bool
    # For a model of a bare array, the names of all its columns.
    array_columns: list[str] | None
    # The cells of a table's rows, or of one typical row.
    cells_of: Callable[[Any], list[list[Any]]]
    memory: Memory | None = None

    def results(self) -> list[Op]:
        if (memory := self.memory) is None:
            return [self.answer]
        return [self.answer, memory.next_state, memory.predicted, memory.flags, memory.trouble]

    def operations(self) -> list[Op]:
        return in_order(self.results())

    def level_tests(self) -> list[Among]:
        reads = (op for op in self.operations() if isinstance(op, Read))
        return [cell for op in reads for cell in op.cells if isinstance(cell, Among)]

    def trimmed_columns(self) -> list[str]:
        return list(dict.fromkeys(cell.column for cell in self.level_tests() if cell.trims))


def numerals(values: NDArray[Any]) -> list[str]:
    """The shortest text that reads back as each number, in its own precision."""
    return list(
        map(str if values.dtype == np.float32 else lambda each: repr(float(each)), values.flat)
    )


def unique(name: str, taken: Iterable[str]) -> str:
    """With underscores added until it differs, even in another case, from all that are taken."""
    folded = {each.casefold() for each in taken}
    while name.casefold() in folded:
        name += "_"
    return name
