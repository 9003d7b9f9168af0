"""What the plots share."""

from collections.abc import Collection
from numbers import Integral
from typing import Any

import numpy as np

from ogive._common.extras import extra
from ogive._common.messages import listed
from ogive._estimators.fitted import Fitted, TableModel
from ogive._heads.base import Head
from ogive._inspect.observations import ALL, HELD_OUT, OTHER, TRAINING, Observations
from ogive.errors import SettingError

BLUE, ORANGE, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#777777"
ROLE_COLOURS = dict.fromkeys((ALL, HELD_OUT, TRAINING, "train"), BLUE) | {
    "validation": ORANGE,
    "test": GREEN,
    OTHER: GREEN,
}
_ROWS = {
    ALL: "the rows given",
    "train": TRAINING,
    "validation": "validation rows",
    "test": "test rows",
}
# A scatter plot shows a sample of at most this many rows of each role.
MOST_POINTS = 2_000


def axes(ax: Any, size: tuple[float, float] = (5, 4)) -> Any:
    return ax or extra("matplotlib.pyplot").subplots(figsize=size, layout="constrained")[1]


def panels(ax: Any, count: int, size: tuple[float, float], **shared: bool) -> Any:
    """A flat array of axes: those given, a grid in place of the one given, or a new figure's."""
    if isinstance(ax, list | tuple | np.ndarray):
        if np.size(ax) < count:
            raise SettingError(f"ax must have {count} axes, not {np.size(ax)}")
        return np.ravel(ax)[:count]
    if count == 1:
        return np.array([axes(ax)])
    columns = count if count <= 5 else 4
    rows = -(-count // columns)
    whole = axes(ax, (size[0] * columns + 0.5, size[1] * rows))
    grid = (
        whole.get_subplotspec().subgridspec(rows, columns).subplots(squeeze=False, **shared).ravel()
    )
    for unused in (whole, *grid[count:]):
        unused.remove()
    return grid[:count]


def text(value: object, most: int = 40) -> str:
    """As plain words: matplotlib would read `$` as mathematics, and hide `_x` from a legend."""
    words = " ".join(str(value).split())
    words = words if len(words) <= most else f"{words[: most - 1]}…"
    return " " * words.startswith("_") + words.replace("$", r"\$")


def table_state(model: TableModel) -> Fitted:
    fitted = model._state() if hasattr(model, "_state") else None
    if not isinstance(fitted, Fitted):
        raise SettingError(
            f"this plot is for a neural or RBF model of a table, not a {type(model).__name__}"
        )
    return fitted


def observations(
    model: TableModel, X: Any, y: Any, validation: Any, offset: Any, kind: type[Head] = Head
) -> Observations:
    fitted = table_state(model)
    if not isinstance(fitted.head, kind):
        raise SettingError(f"this plot is for a {kind.estimator_kind}")
    return Observations.read(fitted, X, y, model.n_jobs, validation, offset=offset).with_held_out()


def pick(head: Head, response: Any) -> tuple[int, str]:
    """The place of a column of the predictions, and its title."""
    names = head.prediction_names()
    if response in names:
        index = names.index(response)
    elif response is None:
        index = head.default_prediction()
    elif isinstance(response, Integral) and 0 <= int(response) < len(names):
        index = int(response)
    else:
        raise SettingError(f"response must be one of {listed(names)}, not {response!r}")
    return index, text(head.prediction_titles()[index])


def title(ax: Any, roles: Collection[str], subject: str = "") -> None:
    """Says which rows are shown, unless there are several kinds for the legend to name."""
    rows = [f"on {_ROWS.get(role, role)}" for role in roles if len(roles) == 1]
    words = ", ".join([subject, *rows]) if subject else "".join(rows).capitalize()
    ax.set_title(words, fontsize="medium")


def legend(ax: Any) -> None:
    if 1 < len(ax.get_legend_handles_labels()[0]) <= 12:
        ax.legend(frameon=False, fontsize="small")
