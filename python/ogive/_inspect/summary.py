"""A fitted model in words and tables, for a terminal or a notebook."""

from collections import Counter
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

from ogive._common.messages import counted, listed
from ogive._estimators import results
from ogive._estimators.fitted import Fitted, Outputs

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
# A confusion matrix of more classes than this is left to `measures_`.
_MOST_CLASSES = 12


@dataclass(frozen=True)
class Grid:
    """A table whose first row is its header."""

    rows: list[list[str]]
    is_numeric: bool = True

    def text(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self.rows, strict=True)]
        align = [str.ljust] + [str.rjust if self.is_numeric else str.ljust] * (len(widths) - 1)
        lines = (
            "  ".join(
                pad(cell, width) for pad, cell, width in zip(align, row, widths, strict=True)
            ).rstrip()
            for row in self.rows
        )
        return "\n".join(lines)

    def html(self) -> str:
        def line(row: list[str], tag: str) -> str:
            sides = ["left"] + ["right" if self.is_numeric else "left"] * (len(row) - 1)
            cells = (
                f'<{tag} style="text-align:{side}">{escape(cell)}</{tag}>'
                for side, cell in zip(sides, row, strict=True)
            )
            return f"<tr>{''.join(cells)}</tr>"

        body = "".join(line(row, "td") for row in self.rows[1:])
        return f"<table>{line(self.rows[0], 'th')}{body}</table>"


@dataclass(frozen=True, repr=False)
class Summary:
    """Print it, or leave it as the last value in a notebook's cell."""

    parts: list[str | Grid]

    def __repr__(self) -> str:
        return "\n\n".join(part if isinstance(part, str) else part.text() for part in self.parts)

    def _repr_html_(self) -> str:
        return "\n".join(
            f"<p>{escape(part)}</p>" if isinstance(part, str) else part.html()
            for part in self.parts
        )


def number(value: float) -> str:
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"


def layers(member: dict[str, Any]) -> str:
    return (
        " → ".join(
            " + ".join(f"{nodes} {name}" for name, nodes in layer) for layer in member["hidden"]
        )
        or "none"
    )


def _model(fitted: Fitted) -> list[str | Grid]:
    members = fitted.summary["members"]
    report = fitted.summary["report"]
    columns = counted(len(fitted.schema.names), "column")
    opening = f"{fitted.estimator} for {', '.join(fitted.outputs.titles)}, on {columns}"
    if len(members) > 1:
        rows = [["Family", "Hidden layers", "Solver", "Members", "Weight"]]
        for family, count in Counter(member["family"] for member in members).items():
            own = [member for member in members if member["family"] == family]
            rows.append(
                [
                    f"{family} ({own[0]['components']})" if own[0].get("components") else family,
                    layers(own[0]),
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
        names, centres, _ = fitted.model.centres()
        shape = counted(len(centres) // max(len(names), 1), "radial basis function")
    else:
        shape = f"hidden layers of {layers(member)}" if member["hidden"] else "a linear model"
    if components := member.get("components"):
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


def tables(outputs: Outputs, measures: dict[str, dict[str, Any]]) -> list[str | Grid]:
    grids: list[str | Grid] = []
    for index, title in enumerate(outputs.titles):
        rows = [
            [label, *(number(np.ravel(each[name])[index]) for each in measures.values())]
            for name, label in _MEASURES.items()
            if all(name in each for each in measures.values())
        ]
        grids.append(Grid([[title, *map(str.capitalize, measures)], *rows]))
    if 0 < len(classes := outputs.shown_classes()) <= _MOST_CLASSES:
        labels = list(map(str, classes.values()))
        for role, each in measures.items():
            confusion = each["confusion"][np.ix_(list(classes), list(classes))]
            rows = [
                [label, *map(number, counts)]
                for label, counts in zip(labels, confusion, strict=True)
            ]
            grids.append(Grid([[f"{role.capitalize()}: actual ↓ predicted →", *labels], *rows]))
    return grids


def _splitting(found: dict[str, Any]) -> list[str]:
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


def _cautions(fitted: Fitted, measures: dict[str, dict[str, Any]]) -> list[str]:
    cautions = []
    key = "r2" if fitted.outputs.classes is None else "entropy_r2"
    if "validation" in measures:
        train, validation = (
            float(np.mean(measures[role][key])) for role in ("train", "validation")
        )
        is_steered = fitted.summary.get("is_steered")
        if train - validation > 0.1 and 1 - validation > 1.25 * (1 - train):
            outlook = "at best" if is_steered else "about"
            cautions.append(
                f"Overfitting: {_MEASURES[key]} is {train:.2f} on training rows but "
                f"{validation:.2f} on validation rows. Expect {outlook} the second on new data."
            )
        counts = measures["validation"].get("confusion", np.ones((0, 0))).sum(axis=1)
        classes = fitted.outputs.shown_classes()
        if unscored := [label for place, label in classes.items() if not counts[place]]:
            cautions.append(
                f"No validation row is of the class {listed(unscored)}, so these measures say "
                "nothing of how well it is found. A class of one row, group or period stays in "
                "training."
            )
        if is_steered:
            cautions.append(
                "The validation rows also steered training, so their measures are a little too "
                "good. Test rows give an unbiased figure."
            )
    elif fitted.summary["members"][0]["family"] != "linear":
        cautions.append("No rows were held out, so overfitting would not show in these measures.")
    for role, raw in fitted.summary["measures"]:
        for title, each in zip(
            fitted.outputs.titles,
            raw.get("continuous", ()) if role in measures else (),
            strict=False,
        ):
            count, row = each["outliers"]
            if count:
                cautions.append(
                    f"Outliers: {counted(count, 'residual')} of {title} in the {role} rows "
                    f"{'is' if count == 1 else 'are'} far from the rest, the largest in row {row}, "
                    "counting from 0."
                )
    return cautions


def _treatment(column: dict[str, Any], is_limited: bool) -> str:
    if column["kind"] == "ignored":
        return f"ignored: {_IGNORED[column['reason']]}"
    if column["kind"] == "levels":
        parts = [counted(len(column["kept"]), "level")]
        if column["n_rare"]:
            fate = "pooled" if column["has_pool"] else "taken as average"
            parts.append(f"{counted(column['n_rare'], 'rare one')} {fate}")
        return "; ".join(parts + ["missing is a level"] * column["has_missing"])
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


def _distillation(fitted: Fitted, lost: dict[str, Any]) -> list[str | Grid]:
    outputs = fitted.outputs
    fidelity = lost["fidelity"]
    probabilities = {place: f"P({label})" for place, label in outputs.shown_classes().items()}
    titles = probabilities or dict(enumerate(outputs.titles))
    labels = {"r2": "R²", "rmse": "RMS difference", "largest": "Largest difference"}
    rows = [
        [label, *(number(fidelity[name][place]) for place in titles)]
        for name, label in labels.items()
    ]
    where = "the given" if lost["on_given_rows"] else "fresh invented"
    parts: list[str | Grid] = [
        f"It was distilled. Against the original's answers on {where} rows:",
        Grid([["", *titles.values()], *rows]),
    ]
    if "errors" in lost:
        before, after = (", ".join(map(number, each)) for each in lost["errors"])
        name = "RMSE" if outputs.classes is None else "log loss"
        parts.append(f"Against the given y, the {name} went from {before} to {after}.")
    return parts


def summarise(fitted: Fitted, *, test: bool) -> Summary:
    measures = {
        role: each
        for role, each in results.measures(fitted.summary).items()
        if test or role != "test"
    }
    members = fitted.model.structure()[0]
    limited = {
        each["column"]
        for member in members
        for each in member["inputs"]
        if "limited" in each["form"]
    }
    columns = [
        [name, _treatment(column, index in limited)]
        for index, (name, column) in enumerate(results.encoding(fitted).items())
    ]
    treatments = Grid([["Column", "Treatment"], *columns], is_numeric=False)
    if lost := fitted.summary.get("distillation"):
        return Summary([*_model(fitted), *_distillation(fitted, lost), treatments])
    return Summary(
        [
            *_model(fitted),
            *tables(fitted.outputs, measures),
            *(
                _splitting(found)
                if (found := fitted.summary.get("dependence")) and "validation" in measures
                else ()
            ),
            *_cautions(fitted, measures),
            treatments,
        ]
    )
