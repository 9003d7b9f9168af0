"""The core's reports, in the forms that the fitted attributes give."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ogive._estimators.fitted import Fitted


class Coefficients(NamedTuple):
    names: NDArray[np.object_]
    slopes: NDArray[np.float64]
    intercept: float | NDArray[np.float64]


def coefficients(fitted: Fitted) -> Coefficients:
    """Shaped as in scikit-learn's linear and logistic regressions."""
    found = fitted.model.coefficients()
    if found is None:
        raise AttributeError("only a linear model, hidden=(), has coefficients")
    names = np.array(found["names"], dtype=object)
    slopes = np.array(found["slopes"]).T
    if fitted.outputs.is_flat and fitted.outputs.classes is None:
        return Coefficients(names, slopes[0], found["intercepts"][0])
    return Coefficients(names, slopes, np.array(found["intercepts"]))


def leading_member(fitted: Fitted) -> dict[str, Any]:
    members: list[dict[str, Any]] = fitted.summary["members"]
    return next((member for member in members if member["hidden"] and member["weight"]), members[0])


def encoding(fitted: Fitted) -> dict[str, dict[str, Any]]:
    described = {}
    for column in fitted.model.encoding():
        ((kind, details),) = column["kind"].items()
        if kind == "levels":
            rare = details.pop("rare")
            details |= {
                "n_rare": rare["count"],
                "has_pool": rare["has_pool"] or bool(details["pooled"]),
            }
        described[column["name"]] = {
            "kind": kind,
            **({"reason": details} if kind == "ignored" else details),
        }
    for name, order in (fitted.schema.level_orders or {}).items():
        described[name] = _in_order(described[name], order)
    return described


def _in_order(column: dict[str, Any], order: list[str]) -> dict[str, Any]:
    """The core sorts levels as text. The shares of rare and missing cells follow the levels'."""
    kept = column["kept"]
    shares = column["shares"]
    ranks = {level: rank for rank, level in enumerate(order)}
    codes = sorted(range(len(kept)), key=lambda code: ranks.get(kept[code], len(order)))
    return column | {
        "kept": [kept[code] for code in codes],
        "shares": [shares[code] for code in codes] + shares[len(kept) :],
    }


def history(fitted: Fitted) -> dict[str, NDArray[np.float64]]:
    report = fitted.summary["report"]
    curves = {
        name: values
        for name, values in report["history"].items()
        if values or name != "validation_loss"
    }
    if folds := report["fold_histories"]:
        curves["validation_loss"] = report["mean_validation_loss"]
        length = len(curves["validation_loss"])
        for name in ("train_loss", "validation_loss"):
            # A split that converged early keeps its last value.
            curves[f"cv_{name}"] = [
                fold[name] + fold[name][-1:] * (length - len(fold[name])) for fold in folds
            ]
    if path := report["alpha_path"]:
        curves["alpha"], curves["alpha_loss"] = zip(*path, strict=True)
    if rounds := report["pruning"]:
        curves["pruning_links"], curves["pruning_nodes"], curves["pruning_loss"] = zip(
            *rounds, strict=True
        )
    if report["stage_losses"]:
        curves["stage_loss"] = report["stage_losses"]
    return {name: np.array(values) for name, values in curves.items()}


def describe_measures(measures: dict[str, Any]) -> dict[str, Any]:
    """With several responses, each measure is an array."""
    if "categorical" in measures:
        return {
            **measures["categorical"],
            "confusion": np.array(measures["categorical"]["confusion"]),
        }
    each = [{k: v for k, v in one.items() if k != "outliers"} for one in measures["continuous"]]
    return (
        dict(each[0])
        if len(each) == 1
        else {name: np.array([one[name] for one in each]) for name in each[0]}
    )


def measures(summary: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return {role: describe_measures(values) for role, values in summary["measures"]}
