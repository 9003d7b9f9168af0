"""The number that `score` gives, from responses and predictions that are row for row."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import r2_score

from ogive._input import labels as _labels
from ogive._input import vectors


def r2(y: Any, predictions: NDArray[np.float64], weights: Any, names: list[str] | None) -> float:
    """`names` are the responses', by which the columns of a table y are matched."""
    if (
        weights is None
        and type(y) is np.ndarray
        and y.dtype == float
        and y.shape == predictions.shape == (len(y),)
    ):
        # scikit-learn's checks cost more than a small prediction; the odd cases go on to them.
        misses = y - predictions
        deviations = y - y.mean()
        if 0 < (total := np.square(deviations).sum()) < np.inf:
            return float(1 - np.square(misses).sum() / total)
    actual = vectors.numbers(y, "y", len(predictions)).in_order(names)
    return float(r2_score(actual, predictions, sample_weight=vectors.weights(weights, len(actual))))


def accuracy(y: Any, predictions: NDArray[Any], weights: Any, classes: NDArray[Any]) -> float:
    """A label of no class counts as a miss."""
    rows = len(predictions)
    labels = vectors.labels(y, "y", rows).coded
    weights = vectors.weights(weights, rows)
    is_used = np.full(rows, True) if weights is None else weights > 0
    _labels.reject_missing(labels, is_used)
    actual = _labels.class_numbers(labels, classes)
    unknown = np.unique(labels.codes[is_used & (actual == _labels.UNKNOWN)])
    _labels.reject_other_types([labels.values[code] for code in unknown], classes)
    predicted = _labels.class_numbers(
        vectors.labels(predictions, "predictions", rows).coded, classes
    )
    return float(np.average(actual == predicted, weights=weights))
