"""All that ogive knows of the query planner behind Dask's data frames, which has no public API.

This module needs Dask, so import it only once a Dask data frame is in hand.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from dask.dataframe.dask_expr import _expr, _groupby, _merge, _reductions, _shuffle
from dask.dataframe.dask_expr._collection import new_collection  # type: ignore[attr-defined]

# Steps whose order of rows depends on how the plan is optimised, or on which task ends first.
_REORDERING = (
    _groupby.GroupByBase,
    _merge.JoinRecursive,
    _merge.Merge,
    _reductions.PivotTable,
    _reductions.Unique,
    _reductions.ValueCounts,
    _shuffle.BaseSetIndexSortValues,
    _shuffle.ShuffleBase,
)


class RowFunction(_expr.Elemwise):
    """`function(partition, *more)`, which gives one row for each row of `frame`.

    `map_partitions` would not do. Beside it, the planner gives `frame.y` or `frame.head()` a
    shuffle of their own, and rows with equal keys can come out of the two in different orders.
    """

    _parameters = ["frame", "function", "meta"]  # noqa: RUF012

    @staticmethod
    def operation(rows: Any, function: Callable[..., Any], meta: Any, *more: Any) -> Any:
        return function(rows, *more)

    @cached_property
    def _meta(self) -> Any:
        return self.operand("meta")

    @property
    def _projection_columns(self) -> Any:
        """The columns that the planner must keep for this step."""
        return self.frame.columns


class Shared(_expr._DelayedExpr):
    """A delayed value that each partition gets whole."""

    def _simplify_up(self, parent: Any, dependents: Any) -> Any:
        # The planner takes the tail of every operand of a row function.
        return self if isinstance(parent, _expr.Tail) else None


def map_rows(function: Any, frame: Any, meta: Any, *more: Any) -> Any:
    """A series or frame like `meta`, which Dask knows to have the rows of `frame`.

    `function` is a delayed value. Each of `more` is one too, or a collection with the same rows.
    """

    def operand(value: Any) -> Any:
        return value.expr if hasattr(type(value), "expr") else Shared(value)

    return new_collection(RowFunction(frame.expr, operand(function), meta, *map(operand, more)))


def have_same_rows(first: Any, second: Any) -> bool:
    """Whether both come from one frame, by steps that work within each partition."""
    # Dask's own test looks through a grouping.
    is_aligned = bool(_expr.are_co_aligned(first.expr, second.expr))
    return is_aligned and reorderings(first) == reorderings(second)


def _reorders(step: Any) -> bool:
    if isinstance(step, _expr.MaybeAlignPartitions):
        # Without divisions, two frames are aligned by shuffling both on the index.
        return bool(step.npartitions > 1 and not step.known_divisions)
    return isinstance(step, _REORDERING)


def reorderings(frame: Any) -> set[str]:
    """The names of the steps behind a frame that leave its rows in no fixed order."""
    return {step._name for step in frame.expr.walk() if _reorders(step)}
