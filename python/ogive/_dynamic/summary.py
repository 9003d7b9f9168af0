"""A fitted dynamic model in words and tables."""

from itertools import chain
from typing import TypedDict

from ogive._common.display import Grid, Summary, number
from ogive._common.messages import counted
from ogive._dynamic import faults
from ogive._dynamic.fitted import FittedDynamic
from ogive._estimators import layers
from ogive._heads import measures as _measures
from ogive._inspect import summary as _summary
from ogive._views.dynamic_fit import MemberShape, Smoother


class Memory(TypedDict, total=False):
    """What a member knows of the past. Which keys it has depends on its kind."""

    smoother: str
    seasons: dict[str, list[int]]
    differenced: bool
    y_lags: list[int]
    u_lags: dict[str, list[int]]
    e_lags: list[int]
    states: int


class Member(Memory):
    """An entry of `members_`."""

    hidden: tuple[dict[str, int], ...]
    n_weights: int
    horizon: int
    weight: float


def _smoothers(titles: list[str], smoothers: list[Smoother]) -> Memory:
    """A member has one for each output, all of one form."""
    seasons = [[season["period"] for season in each["seasons"]] for each in smoothers]
    is_differenced = smoothers[0]["is_differenced"]
    order = is_differenced + max(len(each["autoregression"]) for each in smoothers)
    if not is_differenced or not any(
        each["level_discount"] or each["damping"] for each in smoothers
    ):
        form = "autoregression"
    else:
        form = "damped trend" if smoothers[0]["damping"] else "smoothed level"
    return {
        "smoother": form,
        "seasons": dict(zip(titles, seasons, strict=True)),
        "differenced": is_differenced,
        "y_lags": sorted({*range(1, order + 1), *chain(*seasons)}),
        "u_lags": {},
        "e_lags": [],
    }


def members(fitted: FittedDynamic) -> list[Member]:
    names = fitted.form.schema.names
    inputs = fitted.model.scales()["inputs"]

    def structure(shape: MemberShape) -> Memory:
        if smoothers := shape.get("smoothers"):
            return _smoothers(fitted.form.head.titles, smoothers)
        if (lags := shape.get("lags")) is None:
            return {"states": shape["states"]["count"]} if "states" in shape else {}
        used = {names[each["column"]]: own for each, own in zip(inputs, lags["u"], strict=True)}
        u_lags = {name: used.get(name, []) for name in names}
        return {
            "y_lags": lags["y"],
            "u_lags": u_lags,
            "e_lags": lags["e"],
            "differenced": lags["differences"] is not None,
        }

    return [
        {
            **structure(member["shape"]),
            "hidden": layers.describe(member["hidden"]),
            "n_weights": member["n_weights"],
            "horizon": member["horizon"],
            "weight": member["weight"],
        }
        for member in fitted.summary["members"]
    ]


def constants(fitted: FittedDynamic) -> dict[str, float]:
    names = fitted.equation.names.constants if fitted.equation else []
    return dict(zip(names, fitted.summary["constants"], strict=True))


def _lags(lags: list[int]) -> str:
    is_run = len(lags) > 2 and lags[-1] - lags[0] < len(lags)
    return f"{lags[0]} to {lags[-1]}" if is_run else ", ".join(map(str, lags)) or "none"


def _memory_in_words(member: Memory) -> str:
    if "states" in member:
        return counted(member["states"], "state")
    of_what = "differences" if member.get("differenced") else "outputs"
    if "smoother" in member:
        periods = sorted(set(chain(*member["seasons"].values())))
        form = member["smoother"] + f" of {of_what}" * (member["smoother"] == "autoregression")
        return form + f"; season {', '.join(map(str, periods))}" * bool(periods)
    if "y_lags" not in member:
        return "the equation"
    by_lags: dict[str, list[str]] = {}
    for name, lags in member["u_lags"].items():
        by_lags.setdefault(_lags(lags), []).append(name)
    is_alike = len(by_lags) == 1 and len(member["u_lags"]) > 1
    parts = [f"{of_what} {_lags(member['y_lags'])}"]
    parts += [
        f"{'inputs' if is_alike else ', '.join(names)} {lags}" for lags, names in by_lags.items()
    ]
    parts += [f"residuals {_lags(member['e_lags'])}"] * bool(member["e_lags"])
    return "lags of " + "; ".join(parts)


def _members(fitted: FittedDynamic) -> Grid:
    """Members that are alike share a row."""
    weights: dict[tuple[str, str], list[float]] = {}
    for member, raw in zip(members(fitted), fitted.summary["members"], strict=True):
        weights.setdefault((_memory_in_words(member), _summary.layers(raw["hidden"])), []).append(
            member["weight"]
        )
    rows = [[*kind, str(len(own)), f"{sum(own):.2f}"] for kind, own in weights.items()]
    return Grid([["Memory", "Hidden layers", "Members", "Weight"], *rows], is_numeric=False)


def _by_horizon(fitted: FittedDynamic) -> list[str | Grid]:
    rows = fitted.summary["by_horizon"]
    if not rows:
        return []
    errors = {"This model": [row["rmse"] for row in rows]}
    if rows[0]["linear_rmse"]:
        errors["Linear"] = [row["linear_rmse"] or [] for row in rows]
    parts: list[str | Grid] = ["The RMSE of held-out free runs from many starts, by their length:"]
    for place, title in enumerate(fitted.form.head.titles):
        cells = [
            [str(row["steps"]), *(number(own[at][place]) for own in errors.values())]
            for at, row in enumerate(rows)
        ]
        parts.append(Grid([[f"Steps of {title}", *errors], *cells]))
    return parts


def summarise(fitted: FittedDynamic) -> Summary:
    form = fitted.form
    summary = fitted.summary
    count = len(summary["members"])
    measures = _measures.by_role(summary["measures"])
    opening = (
        f"{form.estimator} for {', '.join(form.head.titles)}, on "
        f"{counted(len(form.schema.names), 'input')}"
        f"{' in continuous time' * fitted.is_continuous}: "
        f"{f'a committee of {count}' if count > 1 else 'one model'}"
        f"{f', by solver {summary["solver"]}' * (summary['solver'] != 'direct')}."
    )
    domains = zip(form.head.titles, fitted.model.scales()["domains"], strict=True)
    if logged := [title for title, domain in domains if isinstance(domain, dict)]:
        opening += f" It models the logarithm of {', '.join(logged)}."
    if form.is_ordered:
        needed = counted(fitted.model.least_history, "measured sample")
        opening += f"\nThe measures are of free runs, which start from {needed}."
        if steps := summary["validation_steps"]:
            opening += f" Those of validation are up to {counted(steps, 'step')} long."
        opening += f" The samples are {form.seconds:g} s apart." if form.seconds else ""
    parts: list[str | Grid] = [opening, _members(fitted)]
    if rows := [[name, number(value)] for name, value in constants(fitted).items()]:
        parts.append(Grid([["Constant", "Estimate"], *rows]))
    parts += _summary.tables(form.head, measures) if "train" in measures else []
    parts += _by_horizon(fitted)
    if left_out := summary["left_out"]:
        parts.append("\n".join(f"Left out: {faults.in_words(each)}." for each in left_out))
    if "validation" not in measures:
        parts.append("No samples were held out, so overfitting would not show in these measures.")
    return Summary(parts)
