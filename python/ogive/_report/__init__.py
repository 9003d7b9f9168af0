"""The report: one HTML page with everything inside it."""

import base64
import io
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ogive import _profile, _results
from ogive._cases import Cases
from ogive._fitted import Fitted
from ogive._summary import summarise
from ogive.plots import _classes, _diagram, _effects, _fit
from ogive.plots._common import extra

# Each response up to this many has its own plots.
_MOST_RESPONSES = 4

# A title, a size in inches, and a function that draws on the axes given.
Picture = tuple[str, tuple[float, float], Callable[[Any], Any]]


def _pictures(cases: Cases, importance: dict[str, float], inputs: list[str]) -> Iterator[Picture]:
    fitted, usual = cases.fitted, (5.2, 4.0)
    responses: list[Any] = [None]
    if fitted.outputs.classes is None:
        responses = list(range(min(fitted.outputs.count, _MOST_RESPONSES)))
        for response in responses:
            yield "Actual against predicted", usual, partial(_fit.draw_actual, cases, response)
            yield "Residuals", usual, partial(_fit.draw_residuals, cases, response)
    else:
        yield "ROC", usual, partial(_classes.draw_roc, cases, None)
        yield "Lift", usual, partial(_classes.draw_lift, cases, None)
        yield "Calibration", usual, partial(_classes.draw_calibration, cases, None)
        yield "Confusion", usual, partial(_classes.draw_confusion, cases)
    yield (
        "Importance",
        (5.2, max(4, 0.2 * min(len(importance), 30))),
        partial(_effects.draw_importance, fitted, importance),
    )
    if len(inputs) > 1:
        yield (
            "The two chief inputs (veiled outside the data)",
            usual,
            partial(_effects.draw_surface, fitted, inputs[:2], None, None),
        )
    yield "Training", usual, partial(_fit.draw_history, fitted)
    yield "Hidden nodes", usual, partial(_fit.draw_hidden, cases, None)
    for response in responses:
        size = (10.6, 2.4 * max(-(-len(inputs[:12]) // 4), 1) if len(inputs) > 5 else 2.8)
        title = "Profiles" + ", with 95% prediction intervals where the model has them" * (
            response is not None
        )
        yield (
            title,
            size,
            partial(_effects.draw_profiler, fitted, None, inputs[:12], (0.95, False), response),
        )
    yield (
        "Network",
        (10.6, max(6.4, 0.24 * min(len(fitted.schema.names), 40) + 0.6)),
        partial(_diagram.draw_network, fitted),
    )


def _png(size: tuple[float, float], draw: Callable[[Any], Any]) -> str:
    # A bare Figure leaves the host's pyplot state and backend alone.
    figure, file = (
        extra("matplotlib.figure").Figure(figsize=size, layout="constrained"),
        io.BytesIO(),
    )
    draw(figure.subplots())
    figure.savefig(file, format="png", dpi=96, metadata={"Software": None})
    return base64.b64encode(file.getvalue()).decode()


def _model(fitted: Fitted, inputs: list[str]) -> dict[str, Any]:
    """What `model.js` needs to predict, and no more."""
    members, response, precision = fitted.model.structure()
    for network in (network for member in members for network in member["networks"]):
        weights = np.array(network["weights"], dtype="<f4" if precision == "float32" else "<f8")
        network["weights"] = base64.b64encode(weights.tobytes()).decode()
    factors, columns = _profile.factors(fitted), []
    for name, column in _results.encoding(fitted).items():
        described: dict[str, Any] = (
            asdict(factors[name]) if name in factors else {"name": name, "at": 0}
        )
        if column["kind"] == "levels":
            described["codes"] = [column["kept"].index(level) for level in described["levels"]]
        columns.append(
            described | {"centre": column.get("centre", 0), "spread": column.get("spread", 0)}
        )
    classes, titles = fitted.outputs.classes, fitted.outputs.titles
    return {
        "columns": columns,
        "shown": [fitted.schema.names.index(name) for name in inputs[: _effects.MOST_PANELS]],
        "members": members,
        "precision": precision,
        "link": response["criterion"]["link"] if classes is None else "softmax",
        "scales": [[scale["centre"], scale["spread"]] for scale in response["scales"]],
        "offsets": [-centre for centre in response["offset_centres"]],
        "outputs": titles
        if classes is None
        else [f"P({titles[0]} = {label})" for label in classes.tolist()],
    }


def write(cases: Cases, path: str | PathLike[str]) -> None:
    jinja2, fitted, importance = extra("jinja2"), cases.fitted, cases.importance()
    used = _profile.factors(fitted)
    inputs = [name for name in importance if name in used]
    environment = jinja2.Environment(loader=jinja2.PackageLoader(__name__, "."), autoescape=True)
    page = environment.get_template("page.html").render(
        title=f"{fitted.estimator} for {', '.join(fitted.outputs.titles)}",
        summary=summarise(fitted, test=True)._repr_html_(),
        pictures=[
            (title, size[0] > 6, _png(size, draw))
            for title, size, draw in _pictures(cases, importance, inputs)
        ],
        model=_model(fitted, inputs),
    )
    Path(path).write_text(page, encoding="utf-8")
