"""The core's reports, in the forms that the fitted attributes give."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ogive._common.mappings import Record
from ogive._estimators.fitted import Fitted
from ogive._views.encoding import Column, Levels
from ogive._views.fit import History, MemberReport
from ogive._views.model import Centres


def required[Value](value: Value | None, needs: str) -> Value:
    """A part of the report that is empty unless the fit had some setting."""
    if not value:
        raise AttributeError(f"this attribute exists only after a fit with {needs}")
    return value


class Coefficients(NamedTuple):
    """Of a linear model, in the user's units."""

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
    if fitted.head.is_flat:
        return Coefficients(names, slopes[0], found["intercepts"][0])
    return Coefficients(names, slopes, np.array(found["intercepts"]))


def leading_member(fitted: Fitted) -> MemberReport:
    """The heaviest network, or else the heaviest member."""
    members = fitted.summary["members"]
    return next((member for member in members if member["hidden"] and member["weight"]), members[0])


def centres(fitted: Fitted) -> Centres:
    return required(fitted.model.centres(), "radial basis functions")


def columns(fitted: Fitted) -> list[Column]:
    """The core sorts levels as text. Here an ordered categorical's are in its own order."""
    found = fitted.model.encoding()
    orders = fitted.schema.level_orders or {}
    for column in found:
        if column["name"] in orders:
            _put_in_order(column["kind"]["levels"], orders[column["name"]])
    return found


def _put_in_order(levels: Levels, order: list[str]) -> None:
    kept = levels["kept"]
    shares = levels["shares"]
    ranks = {level: rank for rank, level in enumerate(order)}
    codes = sorted(range(len(kept)), key=lambda code: ranks.get(kept[code], len(order)))
    levels["kept"] = [kept[code] for code in codes]
    # The shares of rare and missing cells come after those of the levels.
    levels["shares"] = [shares[code] for code in codes] + shares[len(kept) :]


def has_pool(levels: Levels) -> bool:
    """Whether the rare levels share a code."""
    return levels["rare"]["has_pool"] or bool(levels["pooled"])


def encoding(fitted: Fitted) -> dict[str, Record]:
    def described(column: Column) -> Record:
        kind = column["kind"]
        if "ignored" in kind:
            return {"kind": "ignored", "reason": kind["ignored"]}
        if "numeric" in kind:
            return {"kind": "numeric", **kind["numeric"]}
        levels = kind["levels"]
        return {
            "kind": "levels",
            **{key: value for key, value in levels.items() if key != "rare"},
            "n_rare": levels["rare"]["count"],
            "has_pool": has_pool(levels),
        }

    return {column["name"]: described(column) for column in columns(fitted)}


def curves(history: History) -> dict[str, NDArray[np.float64]]:
    """With no validation loss if no rows were held out."""
    found = {"objective": history["objective"], "train_loss": history["train_loss"]}
    if history["validation_loss"]:
        found["validation_loss"] = history["validation_loss"]
    return {name: np.array(values) for name, values in found.items()}


def _padded(folds: list[list[float]], length: int) -> list[list[float]]:
    """A split that converged early keeps its last value."""
    return [curve + curve[-1:] * (length - len(curve)) for curve in folds]


def history(fitted: Fitted) -> dict[str, NDArray[np.float64]]:
    report = fitted.summary["report"]
    more: dict[str, Sequence[object]] = {}
    if folds := report["fold_histories"]:
        more["validation_loss"] = report["mean_validation_loss"]
        length = len(report["mean_validation_loss"])
        more["cv_train_loss"] = _padded([fold["train_loss"] for fold in folds], length)
        more["cv_validation_loss"] = _padded([fold["validation_loss"] for fold in folds], length)
    if path := report["alpha_path"]:
        more["alpha"] = [trial["alpha"] for trial in path]
        more["alpha_loss"] = [trial["loss"] for trial in path]
    if rounds := report["pruning"]:
        more["pruning_links"] = [each["links"] for each in rounds]
        more["pruning_nodes"] = [each["nodes"] for each in rounds]
        more["pruning_loss"] = [each["loss"] for each in rounds]
    if report["stage_losses"]:
        more["stage_loss"] = report["stage_losses"]
    return curves(report["history"]) | {name: np.array(values) for name, values in more.items()}
