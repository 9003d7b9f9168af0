"""The `validation` argument of `fit`."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ogive._common import checks
from ogive._common.constants import NO_ROLE, TEST, TRAIN, VALIDATION
from ogive._common.messages import counted, warn
from ogive._input import columns, vectors
from ogive._input.alignment import check_row_order
from ogive._input.tables import Table
from ogive.errors import DataError

_ROLES = {
    **dict.fromkeys(("train", "training", "0"), TRAIN),
    **dict.fromkeys(("validation", "1"), VALIDATION),
    **dict.fromkeys(("test", "2"), TEST),
}
PAIR_HAS_NO_OFFSET = "with an offset, give validation as a column of roles: a pair has no offset"
_ADVICE = "Roles are 'train', 'validation' and 'test' in any letter case, or 0, 1 and 2"


class Pair(NamedTuple):
    """Validation rows that are given apart from the others."""

    X: Any
    y: Any


@dataclass
class Validation:
    """The form in which the argument was given. At most one of these is set."""

    fraction: float | None = None
    pair: Pair | None = None
    splitter: Any = None
    roles: NDArray[np.uint8] | None = None


def fraction(validation: object) -> float:
    return checks.number("a validation fraction", validation, "()", 0, 1)


def as_pair(validation: Any) -> Pair | None:
    is_two = isinstance(validation, tuple | list) and len(validation) == 2
    return Pair(*validation) if is_two and not np.isscalar(validation[0]) else None


def check_pair(pair: Pair) -> None:
    check_row_order(X_validation=pair.X, y_validation=pair.y)


def read(validation: Any, table: Table) -> Validation:
    """A column of roles that is given by name is taken out of `table`."""
    if validation is None or validation is False:
        return Validation()
    if isinstance(validation, Real):
        return Validation(fraction=fraction(validation))
    if isinstance(validation, str):
        return Validation(roles=_roles(table.pop(validation)))
    if hasattr(validation, "split"):
        return Validation(splitter=validation)
    if pair := as_pair(validation):
        return Validation(pair=pair)
    return Validation(roles=_roles(vectors.labels(validation, "validation", table.rows).coded))


def _roles(column: columns.Column) -> NDArray[np.uint8]:
    codes, names = columns.as_levels(column)
    vectors.reject_rows(codes < 0, "validation", "missing role", _ADVICE)
    roles = np.array([_ROLES.get(name.strip().lower(), NO_ROLE) for name in names], np.uint8)[codes]
    if (roles == NO_ROLE).any():
        row = int(roles.argmax())
        raise DataError(
            f"validation has the unknown role {names[codes[row]]!r} in row {row}. {_ADVICE}"
        )
    return roles


def is_shuffled(splitter: Any) -> bool:
    """Whether it deals rows at random, which says that they are independent."""
    from sklearn.model_selection import BaseShuffleSplit

    is_random = isinstance(splitter, BaseShuffleSplit) or hasattr(splitter, "n_repeats")
    return is_random or bool(getattr(splitter, "shuffle", False))


def folds(
    splitter: Any, X: Any, y: NDArray[Any], groups: Any
) -> list[tuple[NDArray[np.uint32], ...]]:
    rows = np.arange(len(y), dtype=np.uint32)
    groups = vectors.groups_for_splitter(groups, len(y))
    try:
        made = [(rows[train], rows[held_out]) for train, held_out in splitter.split(X, y, groups)]
    except (IndexError, ValueError) as error:
        raise DataError(f"the validation splitter failed: {error}") from error
    if not made or any(np.isin(held_out, train).any() for train, held_out in made):
        raise DataError("the validation splitter must make splits whose two parts share no row")
    return list(made)


def warn_if_groups_straddle(groups: NDArray[np.uint32], roles: NDArray[np.uint8] | None) -> None:
    if roles is not None and (
        shared := len(np.intersect1d(groups[roles == TRAIN], groups[roles != TRAIN]))
    ):
        warn(
            f"the roles put {counted(shared, 'group')} both in training and outside it, which "
            "flatters the measures. Give all of a group's rows one role"
        )
