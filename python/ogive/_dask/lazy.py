"""A function of rows, applied lazily to each partition of a Dask collection."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from ogive._common.extras import extra
from ogive._dask import source
from ogive._dask.relay import Relay
from ogive._input.tables import Table


@dataclass(frozen=True)
class Layout:
    """The shape of one row's result: the labels along each of its axes, or with none its name."""

    axes: Sequence[Sequence[Any]] = ()
    name: str | None = None
    dtype: Any = np.float64

    def empty(self) -> NDArray[Any]:
        return np.empty((0, *map(len, self.axes)), self.dtype)

    def labelled(self, values: NDArray[Any], index: Any) -> Any:
        pandas = extra("pandas")
        if not self.axes:
            return pandas.Series(values, index, name=self.name)
        joined = ["_".join(map(str, labels)) for labels in product(*self.axes)]
        columns = self.axes[0] if len(self.axes) == 1 else joined
        return pandas.DataFrame(values.reshape(len(index), len(joined)), index, list(columns))


@dataclass(frozen=True)
class _Task:
    """What is done to each partition."""

    function: Callable[..., NDArray[Any]]
    layout: Layout
    relay: Relay = field(default_factory=Relay)

    def __call__(self, rows: Any, offset: Any) -> Any:
        given = {} if offset is None else {"offset": offset}
        with self.relay.forwarding():
            values = self.function(rows, **given) if len(rows) else self.layout.empty()
        return values if isinstance(rows, np.ndarray) else self.layout.labelled(values, rows.index)

    def by_position(self, rows: Any, all_offsets: Any, positions: Any) -> Any:
        indexer = getattr(all_offsets, "iloc", all_offsets)
        return self(rows, indexer[positions.to_numpy(np.int64)])


def _shared(value: Any) -> Any:
    """As one entry of the graph, which each worker fetches once."""
    return extra("dask").delayed(value, traverse=False, pure=False)


def _ones(rows: Any) -> Any:
    return extra("pandas").Series(1, rows.index, np.int64)


def _over_frame(task: _Task, X: Any, offset: Any) -> Any:
    """The result must stem from X alone, or Dask would align the two by their index."""
    from ogive._dask.expressions import map_rows

    meta = task.layout.labelled(task.layout.empty(), X._meta.index)
    if not source.is_by_row(offset):
        return map_rows(_shared(partial(task, offset=offset)), X, meta)
    if source.are_of_one_frame(X, offset):
        return map_rows(_shared(task), X, meta, offset)
    # Rows are counted in the graph, because the planner may merge X's partitions.
    positions = map_rows(_shared(_ones), X, _ones(X._meta)).cumsum() - 1
    all_offsets = source.whole(X, offset, "offset")
    return map_rows(_shared(task.by_position), X, meta, all_offsets, positions)


def by_partition(
    function: Callable[..., NDArray[Any]], X: Any, layout: Layout, offset: Any = None
) -> Any:
    """An array for an array; for a data frame, a series or a frame with its index."""
    source.check_is_table(X)
    task = _Task(function, layout)
    if source.is_lazy_frame(X):
        return _over_frame(task, X, offset)
    shared = _shared(task)
    pieces = [shared(each["X"], each["offset"]) for each in source.cut(X, {"offset": offset})]
    arrays = extra("dask.array")
    shape = layout.empty().shape[1:]
    blocks = zip(pieces, X.chunks[0], strict=True)
    return arrays.concatenate(
        [arrays.from_delayed(piece, (rows, *shape), layout.dtype) for piece, rows in blocks],
        allow_unknown_chunksizes=True,
    )


def _part(position: int, function: Callable[..., Any], rows: Any, **given: Any) -> Any:
    return function(rows, **given)[position]


def _frozen(estimator: Any) -> Any:
    frozen = copy.copy(estimator)
    frozen.n_jobs = 1
    return frozen


def call(
    estimator: Any,
    method: str,
    X: Any,
    layout: Layout,
    offset: Any = None,
    part: int | None = None,
    **settings: Any,
) -> NDArray[Any]:
    """A method of the model as it is now, on one thread. `part` picks from a tuple.

    The result is typed as the array that it stands for.
    """
    if source.is_lazy_frame(X):
        source.check_is_table(X)
        fitted = estimator._state()
        Table(X._meta_nonempty).match(fitted.schema, fitted.estimator)
    function = partial(getattr(_frozen(estimator), method), **settings)
    function = function if part is None else partial(_part, part, function)
    return cast(NDArray[Any], by_partition(function, X, layout, offset))


def _scored_partition(
    estimator: Any, relay: Relay, X: Any, y: Any, weights: Any, offset: Any
) -> list[Any]:
    if not len(X):
        return []
    weights = np.broadcast_to(1.0 if weights is None else weights, len(X))
    with relay.forwarding():
        return [np.asarray(y), estimator.predict(X, offset=offset), weights]


def scored(estimator: Any, X: Any, y: Any, weights: Any, offset: Any) -> tuple[Any, Any, Any]:
    """The responses, the predictions and the weights, in memory and row for row."""
    if not source.is_lazy(X):
        return y, estimator.predict(X, offset=offset), weights
    dask = extra("dask")
    partitions = source.cut(X, {"y": y, "weights": weights, "offset": offset})
    shared = [_shared(_frozen(estimator)), _shared(Relay())]
    pieces = dask.compute(
        *(dask.delayed(_scored_partition)(*shared, **each) for each in partitions)
    )
    y, predictions, weights = map(np.concatenate, zip(*filter(None, pieces), strict=True))
    return y, predictions, weights
