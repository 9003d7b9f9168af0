"""A fitted model in words and tables, for a terminal or a notebook."""

from collections import Counter

import numpy as np

from ogive._common.display import Grid, Summary, number
from ogive._common.mappings import Record
from ogive._common.messages import counted
from ogive._estimators import results
from ogive._estimators.fitted import Fitted
from ogive._heads import measures as _measures
from ogive._heads.base import Head
from ogive._views.encoding import ColumnKind
from ogive._views.fit import Dependence, Distillation
from ogive._views.network import Runs

_STOPS = {
    "converged": "it converged",
    "max_iter": "it reached its limit",
    "no_progress": "no step lowered the loss",
    "early_stopping": "the validation loss had stopped falling",
    "cross_validation": "cross-validation chose that many",
}
_IGNORED = {
    "constant": "constant",
    "empty": "always missing",
    "identifier": "an ID, or all its levels are rare",
}
_MEASURES = {
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "Mean absolute error",
    "sse": "Sum of squares",
    "log_likelihood": "Log-likelihood",
    "misclassification": "Misclassification",
    "entropy_r2": "Entropy R²",
    "generalized_r2": "Generalised R²",
    "log_loss": "Log loss",
    "auc": "Area under ROC",
    "n": "n",
}


def layers(hidden: Runs) -> str:
    return (
        " → ".join(" + ".join(f"{nodes} {name}" for name, nodes in layer) for layer in hidden)
        or "none"
    )


def _model(fitted: Fitted) -> list[str | Grid]:
    members = fitted.summary["members"]
    report = fitted.summary["report"]
    columns = counted(len(fitted.schema.names), "column")
    opening = f"{fitted.estimator} for {', '.join(fitted.head.titles)}, on {columns}"
    if len(members) > 1:
        rows = [["Family", "Hidden layers", "Solver", "Members", "Weight"]]
        for family, count in Counter(member["family"] for member in members).items():
            own = [member for member in members if member["family"] == family]
            rows.append(
                [
                    f"{family} ({own[0]['components']})" if own[0]["components"] else family,
                    layers(own[0]["hidden"]),
                    own[0]["solver"],
                    str(count),
                    f"{sum(m['weight'] for m in own):.2f}",
                ]
            )
        return [
            f"{opening}: a committee.\nEach member was stopped where the other folds did best.",
            Grid(rows),
        ]

    member = members[0]
    iterations = len(report["history"]["objective"])
    if member["family"] == "radial":
        shape = counted(results.centres(fitted)["count"], "radial basis function")
    else:
        shape = (
            f"hidden layers of {layers(member['hidden'])}" if member["hidden"] else "a linear model"
        )
    if components := member["components"]:
        shape += f" on {counted(components, 'component')}"
    stages = f", boosted in {counted(member['stages'], 'stage')}" if report["stage_losses"] else ""
    if report["stop_reason"] == "solved":
        stop = "Solved directly"
    else:
        kept = (
            f", and iteration {report['best_iter']} was kept"
            if report["best_iter"] != iterations
            else ""
        )
        stop = (
            f"Solver {report['solver']} stopped after {counted(iterations, 'iteration')} "
            f"because {_STOPS[report['stop_reason']]}{kept}"
        )
    return [
        f"{opening}: {shape}{stages}, with {counted(member['n_weights'], 'weight')}.\n"
        f"{stop}; alpha = {report['alpha']:.3g}."
    ]


def tables(head: Head, measures: dict[str, Record]) -> list[str | Grid]:
    grids: list[str | Grid] = []
    for index, title in enumerate(head.titles):
        rows = [
            [label, *(number(np.ravel(each[name])[index]) for each in measures.values())]
            for name, label in _MEASURES.items()
            if all(name in each for each in measures.values())
        ]
        grids.append(Grid([[title, *map(str.capitalize, measures)], *rows]))
    return [*grids, *head.detail_tables(measures)]


def _splitting(found: Dependence) -> list[str]:
    """How rows that depend on each other were held out."""
    sentences = []
    if found["groups"]:
        sentences.append(
            f"The rows are in {counted(found['groups'], 'group')}, and no split parts a group."
        )
    if sets := found["sets_of_copies"]:
        sentences.append(
            f"The rows fall into {counted(sets, 'set')} of copies or near copies, and no split "
            "parts a set."
        )
    if found["gap"] is not None:
        order = (
            "Each row is like the one before, so the rows are taken to be"
            if found["is_inferred"]
            else "The rows are"
        )
        gaps = f", with gaps of {counted(found['gap'], 'row')}" if found["gap"] else ""
        earlier = ", each predicted from earlier rows alone" if found["is_forward"] else ""
        sentences.append(
            f"{order} in time order.\nThey were held out in blocks{gaps}{earlier}, so the "
            "validation measures and the intervals describe the next period."
        )
    return sentences


def _cautions(fitted: Fitted, measures: dict[str, Record]) -> list[str]:
    cautions = []
    key = fitted.head.goodness.key
    if "validation" in measures:
        train, validation = (
            float(np.mean(measures[role][key])) for role in ("train", "validation")
        )
        is_steered = fitted.summary["is_steered"]
        if train - validation > 0.1 and 1 - validation > 1.25 * (1 - train):
            outlook = "at best" if is_steered else "about"
            cautions.append(
                f"Overfitting: {_MEASURES[key]} is {train:.2f} on training rows but "
                f"{validation:.2f} on validation rows. Expect {outlook} the second on new data."
            )
        cautions += fitted.head.cautions(measures["validation"])
        if is_steered:
            cautions.append(
                "The validation rows also steered training, so their measures are a little too "
                "good. Test rows give an unbiased figure."
            )
    elif fitted.summary["members"][0]["family"] != "linear":
        cautions.append("No rows were held out, so overfitting would not show in these measures.")
    for role, raw in fitted.summary["measures"]:
        outliers = _measures.outliers(raw) if role in measures else []
        for title, found in zip(fitted.head.titles, outliers, strict=False):
            if count := found["count"]:
                row = found["row_of_largest"]
                cautions.append(
                    f"Outliers: {counted(count, 'residual')} of {title} in the {role} rows "
                    f"{'is' if count == 1 else 'are'} far from the rest, the largest in row {row}, "
                    "counting from 0."
                )
    return cautions


def _treatment(kind: ColumnKind, is_limited: bool) -> str:
    if "ignored" in kind:
        return f"ignored: {_IGNORED[kind['ignored']]}"
    if "levels" in kind:
        levels = kind["levels"]
        parts = [counted(len(levels["kept"]), "level")]
        if n_rare := levels["rare"]["count"]:
            fate = "pooled" if results.has_pool(levels) else "taken as average"
            parts.append(f"{counted(n_rare, 'rare one')} {fate}")
        return "; ".join(parts + ["missing is a level"] * levels["has_missing"])
    column = kind["numeric"]
    parts = [f"centred on {number(column['centre'])}, scaled by {number(column['spread'])}"]
    for fence, tail in zip(column["fences"], column["tails"], strict=True):
        if is_limited and tail and tail["moves_response"]:
            parts.append(f"a long tail to {number(tail['end'])}")
        elif is_limited and fence in column["quantiles"]:
            parts.append(f"limited at {number(fence)}")
    if column["missing_share"]:
        parts.append(f"{column['missing_share']:.1%} missing, filled and flagged")
    if column["codes"]:
        codes = " or ".join(f"{code:g}" for code in column["codes"])
        parts.append(f"{column['coded_share']:.1%} hold the code {codes}, filled and flagged")
    return "; ".join(parts)


def _distillation(head: Head, lost: Distillation) -> list[str | Grid]:
    fidelity = lost["fidelity"]
    order = head.display_order()
    titles = head.prediction_titles(names_response=False)
    by_label = {
        "R²": fidelity["r2"],
        "RMS difference": fidelity["rmse"],
        "Largest difference": fidelity["largest"],
    }
    rows = [[label, *(number(own[place]) for place in order)] for label, own in by_label.items()]
    where = "the given" if lost["on_given_rows"] else "fresh invented"
    parts: list[str | Grid] = [
        f"It was distilled. Against the original's answers on {where} rows:",
        Grid([["", *(titles[place] for place in order)], *rows]),
    ]
    if "errors" in lost:
        before, after = (", ".join(map(number, each)) for each in lost["errors"])
        parts.append(f"Against the given y, the {head.error.label} went from {before} to {after}.")
    return parts


def summarise(fitted: Fitted, *, test: bool) -> Summary:
    measures = {
        role: each
        for role, each in _measures.by_role(fitted.summary["measures"]).items()
        if test or role != "test"
    }
    limited = fitted.model.limited_columns()
    columns = [
        [column["name"], _treatment(column["kind"], index in limited)]
        for index, column in enumerate(results.columns(fitted))
    ]
    treatments = Grid([["Column", "Treatment"], *columns], is_numeric=False)
    if lost := fitted.summary.get("distillation"):
        return Summary([*_model(fitted), *_distillation(fitted.head, lost), treatments])
    return Summary(
        [
            *_model(fitted),
            *tables(fitted.head, measures),
            *(
                _splitting(found)
                if (found := fitted.summary.get("dependence")) and "validation" in measures
                else ()
            ),
            *_cautions(fitted, measures),
            treatments,
        ]
    )
