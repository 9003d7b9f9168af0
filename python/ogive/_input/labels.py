"""Class labels: which classes there are, and which of them a label means."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ogive._common.constants import LIMITS
from ogive._common.messages import listed
from ogive._input import columns, vectors
from ogive._input import text as _text
from ogive._input.tables import as_frame
from ogive.errors import DataError, LimitError, SettingError

MOST_CLASSES = LIMITS["classes"]
UNKNOWN = -1


def check_labels(values: list[Any]) -> None:
    for value in values:
        if isinstance(value, float) and not value.is_integer():
            raise DataError(
                f"Unknown label type: continuous. y holds {value}; for numbers use a regressor, "
                "such as NeuralRegressor"
            )
    if len(values) > MOST_CLASSES:
        raise LimitError(f"y has {len(values)} classes, which is past the limit of {MOST_CLASSES}")


def sorted_classes(labels: list[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Labels that differ only in the white space around them are one class."""
    spellings = defaultdict[Any, set[Any]](set)
    for label in labels:
        spellings[_text.trimmed(label)].add(label)
    # A class with one spelling keeps it, so that predictions still equal the user's labels.
    values = [own.pop() if len(own) == 1 else bare for bare, own in spellings.items()]
    check_labels(values)
    if len(values) < 2:
        raise DataError(
            f"the training rows have only one class ({listed(values)}); a classifier needs two"
        )
    try:
        ordered = sorted(values)
    except TypeError as error:
        raise DataError(f"Unknown label type: y mixes types, as in {listed(values)}") from error
    _text.warn_of_case_variants("y", "classes", ordered)
    if dtype.kind == "O" and all(isinstance(value, int | float) for value in ordered):
        return np.array(ordered)
    return np.fromiter(ordered, dtype.newbyteorder("="), len(ordered))


def _across_types(label: Any) -> str:
    """The same for True, "true" and 1; for 3, 3.0 and "3.0"; and for a bin and its text."""
    text = _text.trimmed(columns.level_names([label])[0])
    if text.lower() in _text.BOOLEAN_WORDS:
        return str(_text.BOOLEAN_WORDS[text.lower()])
    whole, _, fraction = text.partition(".")
    return str(whole if fraction == "0" and whole.lstrip("-").isdigit() else text)


def positions(labels: Sequence[Any], known: Sequence[Any]) -> NDArray[np.intp]:
    """Each label's place among the known ones, or `UNKNOWN`.

    A label that is not there as it stands is tried without white space, and then in other types.
    """
    exact = {label: place for place, label in enumerate(known)}
    found = np.array([exact.get(label, UNKNOWN) for label in labels], np.intp)
    looser: tuple[Callable[[Any], Any], ...] = (_text.trimmed, _across_types)
    for key in looser:
        if len(unmatched := np.flatnonzero(found == UNKNOWN).tolist()):
            places = {key(label): place for label, place in reversed(exact.items())}
            found[unmatched] = [places.get(key(labels[each]), UNKNOWN) for each in unmatched]
    return found


def class_numbers(labels: columns.Coded, classes: NDArray[Any]) -> NDArray[np.intp]:
    """Each row's place in `classes`, or `UNKNOWN` for a missing label or one of no class."""
    places: NDArray[np.intp] = np.append(positions(labels.values, classes.tolist()), UNKNOWN)
    return places[labels.codes]


def reject_missing(labels: columns.Coded, is_used: NDArray[np.bool_]) -> None:
    is_void = np.array([value in (np.inf, -np.inf) for value in labels.values] + [True])
    vectors.reject_rows(
        is_void[labels.codes] & is_used,
        "y",
        "missing (NaN) or infinite label",
        "Drop those rows, or in fit give them a sample_weight of 0",
    )


def reject_other_types(labels: list[Any], classes: NDArray[Any]) -> None:
    """Numbers against classes of text, or the reverse, are a mistake and not just new classes."""
    check_labels([label for label in labels if isinstance(label, float)][:MOST_CLASSES])
    known = classes.tolist()
    if strays := [each for each in labels if isinstance(each, Real) != isinstance(known[0], Real)]:
        raise DataError(f"y has the labels {listed(strays)}, but the classes are {listed(known)}")


def class_order(y: Any, classes: NDArray[Any]) -> list[int] | None:
    """The places in `classes`, in the order of y's categories if those are ordered."""
    if (frame := as_frame(y)) is not None:
        y = frame.get_column(frame.columns[0]).to_native()
    if (categories := columns.category_order(y)) is None:
        return None
    places = [place for place in positions(categories, classes.tolist()).tolist() if place >= 0]
    return list(dict.fromkeys([*places, *range(len(classes))]))


def class_factors(class_weight: Any, classes: NDArray[Any], totals: NDArray[Any]) -> NDArray[Any]:
    """`totals` has each class's training weight."""
    if not isinstance(class_weight, Mapping):
        # The rows of a warm start may lack a class.
        mean = totals[totals > 0].mean()
        return np.asarray(mean / np.where(totals > 0, totals, mean))
    places = dict(zip(class_weight, positions(list(class_weight), classes.tolist()), strict=True))
    strays = [label for label, place in places.items() if place == UNKNOWN]
    # As in scikit-learn, a fold that lacks a class may still be given its weight.
    if strays and len(class_weight) - len(strays) < len(classes):
        raise SettingError(
            f"class_weight names {listed(strays)}, but the classes are {listed(classes.tolist())}"
        )
    by_place = {place: class_weight[label] for label, place in places.items()}
    return np.array([by_place.get(place, 1.0) for place in range(len(classes))], float)
