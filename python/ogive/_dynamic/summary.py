"""A fitted dynamic model in words and tables."""

from ogive import _results, _summary
from ogive._dynamic.fitted import FittedDynamic
from ogive._messages import counted
from ogive._summary import Grid, Summary


def lags(fitted: FittedDynamic) -> dict[str, list[int]]:
    """By column of u; one that is ignored has none."""
    names, inputs = fitted.form.schema.names, fitted.model.scales()["inputs"]
    used = zip(inputs, fitted.summary["shape"]["lags"]["u"], strict=True)
    return {name: [] for name in names} | {names[each["column"]]: own for each, own in used}


def constants(fitted: FittedDynamic) -> dict[str, float]:
    names = fitted.equation.names.constants if fitted.equation else []
    return dict(zip(names, fitted.summary["constants"], strict=True))


def _structure(fitted: FittedDynamic) -> list[str | Grid]:
    ((kind, shape),) = fitted.summary["shape"].items()
    if kind == "states":
        time = " in continuous time" * shape["continuous"]
        return [f"{counted(shape['count'], 'state')}{time}, set from {fitted.model.least_history} samples."]
    if kind == "hybrid":
        rows = [[name, _summary.number(value)] for name, value in constants(fitted).items()]
        return [Grid([["Constant", "Estimate"], *rows])] if rows else []
    by_name = dict.fromkeys(fitted.form.outputs.titles, shape["y"]) | lags(fitted)
    by_name |= {"(residuals)": shape["e"]} if shape["e"] else {}
    rows = [[name, ", ".join(map(str, own)) or "none"] for name, own in by_name.items()]
    return [Grid([["Signal", "Lags"], *rows], is_numeric=False)]


def summarise(fitted: FittedDynamic) -> Summary:
    form, summary = fitted.form, fitted.summary
    count, measures = len(summary["horizons"]), _results.measures(summary)
    network = f"hidden layers of {_summary.layers(summary)}" if summary["hidden"] else "a linear model"
    opening = (
        f"{form.estimator} for {', '.join(form.outputs.titles)}, on "
        f"{counted(len(form.schema.names), 'input')}: "
        f"{f'a committee of {count}, each with ' * (count > 1)}{network} and "
        f"{counted(summary['n_weights'], 'weight')}.\nSolver {summary['solver']}"
    )
    if form.is_ordered:
        horizon = max(summary["horizons"])
        trained = f"on free runs of up to {horizon} steps" if horizon > 1 else "one step ahead"
        opening += f", trained {trained}. The measures are of free runs"
    tables = _summary.tables(form.outputs, measures) if "train" in measures else []
    unchecked = ["No samples were held out, so overfitting would not show in these measures."]
    return Summary([f"{opening}.", *_structure(fitted), *tables, *unchecked * ("validation" not in measures)])
