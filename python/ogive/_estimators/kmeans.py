"""k-means clustering."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ogive import _core
from ogive._common import checks
from ogive._common.constants import LIMITS
from ogive._common.messages import counted, warn
from ogive._dask import lazy, source
from ogive._dask.reading import NO_ROWS, naming
from ogive._dask.source import Partition
from ogive._dask.store import Store
from ogive._input import problems as _problems
from ogive._input import vectors
from ogive._input.alignment import check_row_order
from ogive._input.problems import Problem
from ogive._input.tables import Table
from ogive._views.kmeans import KmeansOptions
from ogive.errors import DataError, SettingError


class Clustering(NamedTuple):
    """What `kmeans` found. Each label is a row of `centers`."""

    centers: NDArray[np.floating[Any]]
    labels: NDArray[np.int32]
    # Σ sample_weight·(distance to the centre)².
    inertia: float
    n_iter: int


def _points(values: Any, name: str, dtype: Any = None) -> NDArray[np.floating[Any]]:
    table = Table(values)
    points = np.ascontiguousarray(table.numbers(), dtype)
    # Beyond this, sums of squared distances overflow.
    limit = 1e12 if points.dtype == np.float32 else LIMITS["magnitude"]
    if not -limit <= points.min() <= points.max() <= limit:
        is_bad = ~(np.abs(points) <= limit)
        advice = f"k-means needs numbers within ±{limit:g} in every cell"
        problems = [
            Problem(
                f"column {column!r} of {name} has "
                f"{counted(int(rows.sum()), 'missing or infinite value')}, first in row "
                f"{rows.argmax()}",
                advice,
            )
            for column, rows in zip(table.names, is_bad.T, strict=True)
            if rows.any()
        ]
        raise _problems.error(problems)
    return points


def _like(X: Any) -> NDArray[np.floating[Any]]:
    """No rows, with the columns and precision of X."""
    dtypes = getattr(X, "dtypes", None)
    is_single = np.all((X.dtype if dtypes is None else dtypes) == np.float32)
    return np.empty((0, X.shape[-1]), np.float32 if is_single else np.float64)


def _pack(dtype: Any, index: int, partition: Partition, query: bytes) -> NDArray[np.uint64]:
    if not (rows := len(partition["X"])):
        return NO_ROWS
    with naming(index, partition):
        weights = vectors.weights(partition["sample_weight"], rows, is_partition=True)
        return _core.pack_points(_points(partition["X"], "X", dtype), weights)


def _labels(centers: NDArray[np.floating[Any]], rows: Any) -> NDArray[np.int32]:
    return _core.nearest(
        _points(rows, "X", centers.dtype), _points(centers, "centers", centers.dtype)
    )


def _over_partitions(
    X: Any, sample_weight: Any, like: NDArray[Any], options: KmeansOptions
) -> Clustering:
    with Store(X, source.cut(X, {"sample_weight": sample_weight}), options["n_jobs"]) as store:
        store.pack_table = partial(_pack, like.dtype)
        store.pack(b"")
        centers, inertia, n_iter = _core.kmeans_partitions(store, like, options)
    label = partial(_labels, centers)
    if source.is_lazy(X):
        labels = lazy.by_partition(label, X, lazy.Layout(name="label", dtype=np.int32))
    else:
        labels = np.concatenate([label(partition["X"]) for partition in store.partitions])
    return Clustering(centers, labels, inertia, n_iter)


def kmeans(
    X: Any,
    k: int,
    *,
    init: Any = "k-means++",
    n_init: int = 1,
    max_iter: int = 300,
    tol: float = 1e-4,
    sample_weight: Any = None,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> Clustering:
    """Lloyd's algorithm on the columns as they are, in float32 if X is and otherwise in float64.

    Parameters
    ----------
    X : array or table of numbers
        For a Dask collection, `labels` is lazy.
    k : int
        With fewer distinct rows than this, there is one centre for each, and a warning.
    init : "k-means++" or an array of k centres
    n_init : int
        Starts from k-means++; the one with the least inertia is kept.
    max_iter, tol
        Stop when no label changes, or when the centres' squared moves sum to less than `tol`
        times the columns' mean variance.

    Returns
    -------
    Clustering
        `centers`, `labels`, `inertia` and `n_iter`. The thread count never changes them.
    """
    is_partitioned = source.is_lazy(X) or source.is_large_file(X)
    if not is_partitioned:
        check_row_order(X=X, sample_weight=sample_weight)
    points = _like(X) if is_partitioned else _points(X, "X")
    k = checks.count("k", k, most=1_000_000)
    start = None
    if isinstance(init, str):
        checks.choice("init", init, ("k-means++",), " or an array")
    else:
        start = _points(init, "init", points.dtype)
        if start.shape != (k, points.shape[1]):
            raise DataError(f"init has shape {start.shape}, not {(k, points.shape[1])}")
        if n_init != 1:
            raise SettingError(f"n_init={n_init!r} cannot take effect when init is an array")
    options: KmeansOptions = {
        "k": k,
        "init": start,
        "n_init": checks.count("n_init", n_init, most=10_000),
        "max_iter": checks.count("max_iter", max_iter, least=0),
        "tol": checks.number("tol", tol, "[)", 0),
        "weights": None if is_partitioned else vectors.weights(sample_weight, len(points)),
        "seed": checks.seed(random_state),
        "n_jobs": checks.threads(n_jobs),
    }
    if is_partitioned:
        found = _over_partitions(X, sample_weight, points, options)
    else:
        found = Clustering(*_core.kmeans(points, options))
    if len(found.centers) < k:
        warn(f"k={k}, but the rows fill only {counted(len(found.centers), 'cluster')}")
    return found
