"""The findings on a table's columns, gathered while all are read and reported together."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from ogive._common.messages import counted, warn
from ogive._input import columns as _columns
from ogive._input import problems as _problems
from ogive._input import text
from ogive._input.problems import Problem
from ogive.errors import DataError


def column_title(name: str) -> str:
    return f"column {name!r}"


@dataclass
class Inspection:
    """The findings on a table, or on some of its partitions. Each field is by column."""

    problems: dict[str, Problem] = field(default_factory=dict)
    tallies: dict[str, text.Tally] = field(default_factory=dict)
    # All the levels of an ordered categorical, in its order.
    level_orders: dict[str, list[str]] = field(default_factory=dict)

    def add_levels(self, name: str, column: _columns.Coded) -> None:
        self.tallies[name] = text.Tally.of(column.codes, column.values, is_declared=column.declared)
        if column.order is not None:
            self.level_orders[name] = _columns.level_names(column.order)

    def add_infinite(self, columns: Iterable[tuple[str, Any]]) -> None:
        """Searching costs a pass, so it is for when an error is coming anyway."""
        for name, cells in columns:
            if not isinstance(cells, tuple) and (is_infinite := np.isinf(cells)).any():
                count = counted(int(is_infinite.sum()), "infinite value")
                self.problems[name] = Problem(
                    f"{column_title(name)} has {count}, first in row {is_infinite.argmax()}",
                    "Correct infinite cells, or set them to NaN to mark them as missing",
                )

    def extend(self, later: Self, rows_before: int) -> None:
        """Takes in the next partition."""
        self.problems = later.problems | self.problems
        self.level_orders = later.level_orders | self.level_orders
        for name, tally in later.tallies.items():
            placed = tally.after(rows_before)
            earlier = self.tallies.get(name)
            self.tallies[name] = earlier.followed_by(placed) if earlier else placed

    def findings(self) -> list[Problem]:
        of_types = {
            name: tally.type_problem(column_title(name)) for name, tally in self.tallies.items()
        }
        return [problem for problem in (of_types | self.problems).values() if problem]

    def conclude(self, columns: Iterable[tuple[str, Any]] = ()) -> None:
        """One error if any column cannot be used, and otherwise a warning for each finding.

        The error also names those of `columns` that have infinite values.
        """
        findings = self.findings()
        if any(problem.is_certain for problem in findings):
            self.add_infinite(columns)
            raise _problems.error(self.findings())
        for problem in findings:
            warn(f"{_problems.describe([problem])}. It is taken as levels")
        for name, tally in self.tallies.items():
            text.warn_of_case_variants(column_title(name), "levels", tally.counts)

    def name_all_bad_columns(self, error: DataError, columns: Iterable[tuple[str, Any]]) -> None:
        """The core stops at its first infinite column. If others are bad too, this names all."""
        if str(error).startswith("column "):
            self.add_infinite(columns)
            if sum(problem.is_certain for problem in self.findings()) > 1:
                raise _problems.error(self.findings()) from None

    @contextmanager
    def naming_all_bad_columns(self, columns: Iterable[tuple[str, Any]]) -> Iterator[None]:
        try:
            yield
        except DataError as error:
            self.name_all_bad_columns(error, columns)
            raise
