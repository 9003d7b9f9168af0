"""How well the model fits, and how training went."""

from typing import Any

import numpy as np

from ogive._estimators import results
from ogive._estimators.fitted import Fitted, TableModel
from ogive._heads.numeric import NumericHead
from ogive._inspect.observations import Observations
from ogive.plots import _common
from ogive.plots._common import BLUE, GREY, MOST_POINTS, ORANGE, ROLE_COLOURS

_DOTS = {"s": 14, "alpha": 0.6, "linewidths": 0}


def actual_vs_predicted(
    model: TableModel,
    X: Any,
    y: Any,
    validation: Any = None,
    *,
    response: Any = None,
    offset: Any = None,
    ax: Any = None,
) -> Any:
    """Each row's response against its prediction, by role."""
    return draw_actual(
        _common.observations(model, X, y, validation, offset, NumericHead), response, ax
    )


def draw_actual(observed: Observations, response: Any, ax: Any) -> Any:
    ax = _common.axes(ax)
    column, name = _common.pick(observed.fitted.head, response)
    for role, rows in (by_role := observed.by_role()).items():
        shown = rows.sample(MOST_POINTS)
        ax.scatter(
            shown.predictions[:, column],
            shown.y[:, column],
            color=ROLE_COLOURS[role],
            label=role,
            **_DOTS,
        )
    ax.axline([np.mean(ax.get_xlim())] * 2, slope=1, color=GREY, linewidth=1)
    ax.set(xlabel=f"Predicted {name}", ylabel=f"Actual {name}")
    _common.title(ax, by_role)
    _common.legend(ax)
    return ax


def residuals(
    model: TableModel,
    X: Any,
    y: Any,
    validation: Any = None,
    *,
    response: Any = None,
    offset: Any = None,
    ax: Any = None,
) -> Any:
    """Actual minus predicted against predicted, with their distribution alongside."""
    return draw_residuals(
        _common.observations(model, X, y, validation, offset, NumericHead), response, ax
    )


def draw_residuals(observed: Observations, response: Any, ax: Any) -> Any:
    ax = _common.axes(ax, (6, 4))
    column, name = _common.pick(observed.fitted.head, response)
    misses = {}
    for role, rows in observed.by_role().items():
        shown = rows.sample(MOST_POINTS)
        misses[role] = shown.y[:, column] - shown.predictions[:, column]
        ax.scatter(
            shown.predictions[:, column],
            misses[role],
            color=ROLE_COLOURS[role],
            label=role,
            **_DOTS,
        )
    ax.axhline(0, color=GREY, linewidth=1)
    side = ax.inset_axes([1.02, 0, 0.2, 1], sharey=ax)
    bins = np.histogram_bin_edges([], 30, ax.get_ylim())
    for role, values in misses.items():
        side.hist(
            values,
            bins,
            density=True,
            histtype="step",
            orientation="horizontal",
            color=ROLE_COLOURS[role],
        )
    side.set_axis_off()
    ax.set(xlabel=f"Predicted {name}", ylabel=f"Residual of {name}")
    _common.title(ax, misses)
    _common.legend(ax)
    return ax


def history(model: TableModel, *, ax: Any = None) -> Any:
    """Training and validation loss by iteration, on every split, with the chosen stop."""
    return draw_history(model._state(), ax)


def draw_history(fitted: Fitted, ax: Any) -> Any:
    ax = _common.axes(ax)
    curves = results.history(fitted)
    best = fitted.summary["report"]["best_iter"]
    unit = "Iteration"
    if "cv_train_loss" in curves:
        curves["train_loss"] = curves["cv_train_loss"].mean(axis=0)
    if "stage_loss" in curves:
        curves = {"validation_loss": curves["stage_loss"]}
        best = fitted.summary["members"][0]["stages"]
        unit = "Stage"
    for name, colour in (("train", BLUE), ("validation", ORANGE)):
        if (curve := curves.get(f"{name}_loss")) is not None:
            steps = np.arange(1, len(curve) + 1)
            for split in curves.get(f"cv_{name}_loss", ()):
                ax.plot(steps, split, color=colour, alpha=0.25, linewidth=0.7)
            ax.plot(steps, curve, color=colour, label=name, marker="o" if len(curve) == 1 else None)
    ax.axvline(best, color=GREY, linestyle="--", linewidth=1, label=f"kept: {best}")
    ax.set(xlabel=unit, ylabel="Mean loss, standardised")
    if min((curve.min(initial=1) for curve in curves.values()), default=0) > 0:
        ax.set_yscale("log")
    if len(members := fitted.summary["members"]) > 1:
        ax.set_title(f"The heaviest member ({members[0]['family']})", fontsize="medium")
    _common.legend(ax)
    return ax


def hidden_outputs(
    model: TableModel,
    X: Any,
    y: Any,
    validation: Any = None,
    *,
    response: Any = None,
    offset: Any = None,
    ax: Any = None,
) -> Any:
    """The last hidden layer's outputs, with the rows in order of their prediction."""
    return draw_hidden(_common.observations(model, X, y, validation, offset), response, ax)


def draw_hidden(observed: Observations, response: Any, ax: Any) -> Any:
    ax = _common.axes(ax, (6, 4))
    fitted = observed.fitted
    shown = observed.sample(300)
    column, name = _common.pick(fitted.head, response)
    outputs = fitted.model.transform(
        shown.blocks, len(results.leading_member(fitted)["hidden"]), observed.n_jobs
    )[0]
    outputs = outputs[np.argsort(shown.predictions[:, column])].T
    reach = np.abs(outputs).max(initial=1e-12)
    image = ax.imshow(
        outputs if outputs.size else [[0]],
        aspect="auto",
        cmap="RdBu_r",
        vmin=-reach,
        vmax=reach,
        interpolation="nearest",
    )
    ax.figure.colorbar(image, ax=ax, label="Output")
    ax.set(xlabel=f"Rows, by rising predicted {name}", ylabel="Node", xticks=[])
    ax.yaxis.get_major_locator().set_params(integer=True)
    return ax
