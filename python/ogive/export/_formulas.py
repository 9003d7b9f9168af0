"""A program as one formula for each number, for targets that have no vectors."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, NoReturn

import numpy as np

from ogive.errors import LimitError
from ogive.export._program import (
    FAR,
    Among,
    Apply,
    Cell,
    Constant,
    Dense,
    Gather,
    Number,
    Op,
    Present,
    Program,
    Read,
    Reduce,
)

# A longer sum is split, and a longer formula gets a name of its own.
_MOST_TERMS = 100
_MOST_CHARACTERS = 300
_IDENTITIES = {"add": 0, "sub": 0, "mul": 1, "div": 1, "min": FAR, "max": -FAR}
ARITHMETIC = {"add": "({} + {})", "sub": "({} - {})", "mul": "({} * {})", "div": "({} / {})"}


class Formula(NamedTuple):
    text: str
    # The named formulas that it reads.
    uses: frozenset[int] = frozenset()
    is_name: bool = False


type Value = Formula | float


@dataclass(frozen=True)
class Dialect:
    target: str
    functions: Mapping[str, str]
    number: Callable[[float], str]
    # The formula for a column's cell as it stands, and for a numeric one's value.
    column: Callable[[str], str]
    numeric: Callable[[Number | Present, str], str]
    # Steps that trim a cell, as templates that may read the `cell` and the `last` step's result.
    trimming: Sequence[str]
    # The test of a text, which is given as a formula.
    among: Callable[[Among, str], str]
    # What to call the named formula at each position.
    name: Callable[[int], str]
    most_weights: int

    def refuse(self, size: int, limit: int, what: str) -> NoReturn:
        raise LimitError(
            f"this model needs {size:,} {what}, which is past the limit of {limit:,} for "
            f"{self.target}. Export a smaller one: for a committee, model.distill(hidden=16)"
        )


class Formulas:
    """`named` can be computed in order, and `answers` read them."""

    def __init__(self, program: Program, dialect: Dialect) -> None:
        self._dialect, operations = dialect, program.operations()
        self.named: list[Formula] = []
        size = sum(op.weights.size for op in operations if isinstance(op, Dense))
        if size > dialect.most_weights:
            dialect.refuse(size, dialect.most_weights, "weights")
        self._trimmed = {name: self._trim(name) for name in program.trimmed_columns()}
        readers = Counter(source for op in operations for source in op.sources)
        is_shared = {
            source
            for op in operations
            for source in op.sources
            if readers[source] > 1
            or (op.size > 1 and isinstance(op, Dense))
            or source.size < op.size
        }
        values: dict[Op, list[Value]] = {}
        for op in operations:
            found = self._compute(op, [values[source] for source in op.sources])
            values[op] = (
                list(map(self._name, found)) if op in is_shared or isinstance(op, Read) else found
            )
        self.answers = [self._formula(self._name(value)) for value in values[program.answer]]

    def _formula(self, value: Value) -> Formula:
        return (
            value
            if isinstance(value, Formula)
            else Formula(self._dialect.number(value), is_name=True)
        )

    def _name(self, value: Value) -> Value:
        if not isinstance(value, Formula) or value.is_name:
            return value
        self.named.append(value)
        position = len(self.named) - 1
        return Formula(self._dialect.name(position), frozenset([position]), True)

    def _fill(self, template: str, values: Sequence[Value]) -> Value:
        parts = list(map(self._formula, values))
        whole = Formula(
            template.format(*(part.text for part in parts)),
            frozenset().union(*(part.uses for part in parts)),
        )
        return self._name(whole) if len(whole.text) > _MOST_CHARACTERS else whole

    def _call(self, function: str, *arguments: Value) -> Value:
        if len(arguments) == 2 and arguments[1] == _IDENTITIES[function]:
            return arguments[0]
        template = self._dialect.functions[function]
        return self._fill(
            template, list(map(self._name, arguments)) if "{0}" in template else arguments
        )

    def _sum(self, terms: list[Value]) -> Value:
        if len(terms) > _MOST_TERMS:
            return self._sum(
                [
                    self._sum(terms[start : start + _MOST_TERMS])
                    for start in range(0, len(terms), _MOST_TERMS)
                ]
            )
        return self._fill(f"({' + '.join(['{}'] * len(terms))})", terms)

    def _trim(self, column: str) -> Formula:
        cell = self._dialect.column(column)
        last = Formula(cell)
        for template in self._dialect.trimming:
            step = Formula(template.format(cell=cell, last=last.text), last.uses)
            last = self._formula(self._name(step))
        return last

    def _read(self, cell: Cell) -> Formula:
        as_given = Formula(self._dialect.column(cell.column))
        if not isinstance(cell, Among):
            return Formula(self._dialect.numeric(cell, as_given.text))
        text = self._trimmed[cell.column] if cell.trims else as_given
        return Formula(self._dialect.among(cell, text.text), text.uses)

    def _compute(self, op: Op, sources: list[list[Value]]) -> list[Value]:
        match op:
            case Read():
                return list(map(self._read, op.cells))
            case Constant():
                return list(op.values.tolist())
            case Gather():
                return [
                    source[at]
                    for source, own in zip(sources, op.positions, strict=True)
                    for at in own
                ]
            case Dense():
                nodes = zip(op.biases.tolist(), op.weights.T.tolist(), strict=True)
                return [
                    self._sum(
                        [
                            bias,
                            *(
                                self._call("mul", *pair)
                                for pair in zip(sources[0], own, strict=True)
                                if pair[1]
                            ),
                        ]
                    )
                    for bias, own in nodes
                ]
            case Apply():
                return [
                    self._call(op.function, *(each[index % len(each)] for each in sources))
                    for index in range(op.size)
                ]
        assert isinstance(op, Reduce)
        runs = (
            [sources[0][at] for at in run]
            for run in np.arange(len(sources[0])).reshape(op.size, -1)
        )
        return list(map(self._sum if op.function == "sum" else self._largest, runs))

    def _largest(self, values: list[Value]) -> Value:
        half = len(values) // 2
        return (
            self._call("max", self._largest(values[:half]), self._largest(values[half:]))
            if half
            else values[0]
        )
