"""k-means clustering."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ogive import _checks, _core, _vectors
from ogive._messages import counted, warn
from ogive._tables import Table
from ogive.errors import DataError, SettingError


class Clustering(NamedTuple):
    centers: NDArray[np.floating[Any]]
    labels: NDArray[np.int32]
    # Σ sample_weight·(distance to the centre)².
    inertia: float
    n_iter: int


def _points(values: Any, name: str, dtype: Any = None) -> NDArray[np.floating[Any]]:
    table = Table(values)
    points = np.ascontiguousarray(table.numbers(), dtype)
    # Beyond this, sums of squared distances overflow.
    limit = 1e12 if points.dtype == np.float32 else 1e140
    if not -limit <= points.min() <= points.max() <= limit:
        is_bad = ~(np.abs(points) <= limit)
        column = int(is_bad.any(axis=0).argmax())
        way_out = f"k-means needs numbers within ±{limit:g} in every cell"
        _vectors.reject_rows(
            is_bad[:, column],
            f"column {table.names[column]!r} of {name}",
            "missing or infinite value",
            way_out,
        )
    return points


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
    points, k = _points(X, "X"), _checks.count("k", k, most=1_000_000)
    start = None
    if isinstance(init, str):
        _checks.choice("init", init, ("k-means++",), " or an array")
    else:
        start = _points(init, "init", points.dtype)
        if start.shape != (k, points.shape[1]):
            raise DataError(f"init has shape {start.shape}, not {(k, points.shape[1])}")
        if n_init != 1:
            raise SettingError(f"n_init={n_init!r} cannot take effect when init is an array")
    options = {
        "k": k,
        "init": start,
        "n_init": _checks.count("n_init", n_init, most=10_000),
        "max_iter": _checks.count("max_iter", max_iter, least=0),
        "tol": _checks.number("tol", tol, "[)", 0),
        "weights": _vectors.weights(sample_weight, len(points)),
        "seed": _checks.seed(random_state),
        "n_jobs": _checks.threads(n_jobs),
    }
    found = Clustering(*_core.kmeans(points, options))
    if len(found.centers) < k:
        warn(f"k={k}, but the rows fill only {counted(len(found.centers), 'cluster')}")
    return found
