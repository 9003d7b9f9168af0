"""How well a classifier ranks, and whether its probabilities come true."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ogive._common.extras import extra
from ogive._estimators.fitted import TableModel
from ogive._heads.classes import ClassHead
from ogive._inspect.observations import Observations
from ogive.plots import _common
from ogive.plots._common import GREY, ROLE_COLOURS, text

# From whether each row is of the class, and its probability, to the points of a curve.
type Curve = Callable[[NDArray[np.bool_], NDArray[np.float64]], tuple[Any, Any]]
_MOST_ROWS = 100_000


def _head(observed: Observations) -> ClassHead:
    assert isinstance(observed.fitted.head, ClassHead)
    return observed.fitted.head


def _draw(observed: Observations, response: Any, ax: Any, curve: Curve, **style: Any) -> Any:
    """One class by role or, among several with none chosen, each against the rest."""
    ax = _common.axes(ax)
    head = _head(observed)
    classes = head.shown_classes()
    if response is None and len(classes) > 2:
        role, rows = observed.least_seen()
        title = ""
        roles = [role]
        rows = rows.sample(_MOST_ROWS)
        lines = [(rows, index, {"label": text(label)}) for index, label in classes.items()]
    else:
        index, title = _common.pick(head, response)
        roles = list(by_role := observed.by_role())
        lines = [
            (rows.sample(_MOST_ROWS), index, {"label": role, "color": ROLE_COLOURS[role]})
            for role, rows in by_role.items()
        ]
    for rows, index, look in lines:
        is_class = rows.y[:, 0] == index
        if 0 < is_class.sum() < len(is_class):
            ax.plot(*curve(is_class, rows.predictions[:, index]), **look, **style)
    _common.title(ax, roles, title)
    _common.legend(ax)
    return ax


def _roc_points(is_class: NDArray[np.bool_], scores: NDArray[np.float64]) -> tuple[Any, Any]:
    return tuple(extra("sklearn.metrics").roc_curve(is_class, scores)[:2])


def _lift_points(is_class: NDArray[np.bool_], scores: NDArray[np.float64]) -> tuple[Any, Any]:
    false, true = extra("sklearn.metrics").roc_curve(is_class, scores, drop_intermediate=False)[:2]
    share = (true * is_class.mean() + false * (1 - is_class.mean()))[1:]
    return share, true[1:] / share


def _calibration_points(
    is_class: NDArray[np.bool_], scores: NDArray[np.float64]
) -> tuple[Any, Any]:
    bins = np.array_split(np.argsort(scores), np.clip(len(scores) // 20, 1, 10))
    return [scores[rows].mean() for rows in bins], [is_class[rows].mean() for rows in bins]


def roc(
    model: TableModel,
    X: Any,
    y: Any,
    validation: Any = None,
    *,
    response: Any = None,
    offset: Any = None,
    ax: Any = None,
) -> Any:
    """The share of a class that is found, against the share of the rest that is mistaken for it."""
    return draw_roc(_common.observations(model, X, y, validation, offset, ClassHead), response, ax)


def draw_roc(observed: Observations, response: Any, ax: Any) -> Any:
    ax = _draw(observed, response, ax, _roc_points)
    ax.axline((0, 0), (1, 1), color=GREY, linewidth=1)
    ax.set(xlabel="False positive rate", ylabel="True positive rate")
    return ax


def lift(
    model: TableModel,
    X: Any,
    y: Any,
    validation: Any = None,
    *,
    response: Any = None,
    offset: Any = None,
    ax: Any = None,
) -> Any:
    """How much richer in a class the highest-scored rows are than all rows."""
    return draw_lift(_common.observations(model, X, y, validation, offset, ClassHead), response, ax)


def draw_lift(observed: Observations, response: Any, ax: Any) -> Any:
    ax = _draw(observed, response, ax, _lift_points)
    ax.axhline(1, color=GREY, linewidth=1)
    ax.set(xlabel="Share of rows, likeliest first", ylabel="Lift")
    return ax


def calibration(
    model: TableModel,
    X: Any,
    y: Any,
    validation: Any = None,
    *,
    response: Any = None,
    offset: Any = None,
    ax: Any = None,
) -> Any:
    """How often a class occurs, against the probability that it was given."""
    return draw_calibration(
        _common.observations(model, X, y, validation, offset, ClassHead), response, ax
    )


def draw_calibration(observed: Observations, response: Any, ax: Any) -> Any:
    ax = _draw(observed, response, ax, _calibration_points, marker="o", markersize=4)
    ax.axline((0, 0), (1, 1), color=GREY, linewidth=1)
    ax.set(xlabel="Predicted probability", ylabel="Observed share")
    return ax


def confusion(
    model: TableModel, X: Any, y: Any, validation: Any = None, *, offset: Any = None, ax: Any = None
) -> Any:
    """Actual against predicted classes, on the validation rows if there are any."""
    return draw_confusion(_common.observations(model, X, y, validation, offset, ClassHead), ax)


def draw_confusion(observed: Observations, ax: Any) -> Any:
    ax = _common.axes(ax)
    role, rows = observed.least_seen()
    head = _head(observed)
    classes = head.shown_classes()
    name = text(head.titles[0])
    counts = head.shown_confusion(rows.measures())
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1e-300)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    if len(counts) <= 20:
        labels = [text(label, 16) for label in classes.values()]
        ax.set_xticks(range(len(labels)), labels, rotation=45 * (len("".join(labels)) > 30))
        ax.set_yticks(range(len(labels)), labels)
        for (row, column), count in np.ndenumerate(counts):
            ax.text(
                column,
                row,
                f"{count:.0f}",
                ha="center",
                va="center",
                fontsize="small",
                color="white" if shares[row, column] > 0.6 else "black",
            )
    ax.set(xlabel=f"Predicted {name}", ylabel=f"Actual {name}")
    _common.title(ax, [role])
    return ax
