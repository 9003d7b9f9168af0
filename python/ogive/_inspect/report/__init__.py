"""The report: one HTML page with everything inside it."""

import base64
import io
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from ogive._common.extras import extra
from ogive._estimators.fitted import Fitted
from ogive._inspect import profile
from ogive._inspect.observations import ALL, HELD_OUT, OTHER, TRAINING, Observations
from ogive._inspect.summary import Grid, Summary, summarise, tables
from ogive._io import streams
from ogive._io.streams import PathOrFile
from ogive.export._program import Among, Cell
from ogive.export._table import lower_fitted
from ogive.plots import _classes, _common, _diagram, _effects, _fit

# Each response up to this many has its own plots.
_MOST_RESPONSES = 4

# A title, a size in inches, and a function that draws on the axes given.
Picture = tuple[str, tuple[float, float], Callable[[Any], Any]]


def _pictures(
    observed: Observations, importance: dict[str, float], inputs: list[str], shown: Any
) -> Iterator[Picture]:
    fitted = observed.fitted
    usual = (5.2, 4.0)
    responses: list[Any] = [shown]
    if fitted.outputs.classes is None:
        responses = list(range(min(fitted.outputs.count, _MOST_RESPONSES)))
        for response in responses:
            yield "Actual against predicted", usual, partial(_fit.draw_actual, observed, response)
            yield "Residuals", usual, partial(_fit.draw_residuals, observed, response)
    else:
        yield "ROC", usual, partial(_classes.draw_roc, observed, shown)
        yield "Lift", usual, partial(_classes.draw_lift, observed, shown)
        yield "Calibration", usual, partial(_classes.draw_calibration, observed, shown)
        yield "Confusion", usual, partial(_classes.draw_confusion, observed)
    yield (
        "Importance",
        (5.2, max(4, 0.2 * min(len(importance), 30))),
        partial(_effects.draw_importance, observed, importance),
    )
    if len(inputs) > 1:
        yield (
            "The two chief inputs (veiled outside the data)",
            usual,
            partial(_effects.draw_surface, fitted, inputs[:2], None, shown),
        )
    yield "Training", usual, partial(_fit.draw_history, fitted)
    yield "Hidden nodes", usual, partial(_fit.draw_hidden, observed, None)
    for response in responses:
        size = (10.6, 2.4 * max(-(-len(inputs[:12]) // 4), 1) if len(inputs) > 5 else 2.8)
        title = "Profiles" + ", with 95% prediction intervals where the model has them" * (
            fitted.outputs.classes is None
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
    figure = extra("matplotlib.figure").Figure(figsize=size, layout="constrained")
    file = io.BytesIO()
    draw(figure.subplots())
    figure.savefig(file, format="png", dpi=96, metadata={"Software": None})
    return base64.b64encode(file.getvalue()).decode()


def _operations(fitted: Fitted, factors: dict[str, profile.Factor]) -> list[dict[str, Any]]:
    """The lowered model for `model.js`. Columns and levels are positions in the profiler's."""
    positions = {op: position for position, op in enumerate(lower_fitted(fitted).operations())}
    columns = {name: position for position, name in enumerate(factors)}

    def cell(cell: Cell) -> dict[str, Any]:
        described = asdict(cell) | {"column": columns.get(cell.column)}
        if isinstance(cell, Among):
            shown = enumerate(factors[cell.column].levels or () if cell.column in factors else ())
            described["levels"] = [position for position, level in shown if level in cell.levels]
        return described

    def plain(name: str, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return value.dtype.name, base64.b64encode(
                value.astype(value.dtype.newbyteorder("<")).tobytes()
            ).decode()
        if name in ("sources", "cells"):
            return list(map(cell if name == "cells" else positions.__getitem__, value))
        return value

    return [
        {name: plain(name, value) for name, value in vars(op).items() if name != "serial"}
        | {"kind": type(op).__name__}
        for op in positions
    ]


def _model(fitted: Fitted, inputs: list[str], shown: Any) -> dict[str, Any]:
    factors = profile.factors(fitted)
    classes = fitted.outputs.classes
    titles = fitted.outputs.titles
    return {
        "columns": list(map(asdict, factors.values())),
        "shown": [list(factors).index(name) for name in inputs[: _effects.MOST_PANELS]],
        "operations": _operations(fitted, factors),
        "first_output": _common.pick(fitted.outputs, shown)[0],
        "output_order": list(fitted.outputs.shown_classes() or range(len(titles))),
        "outputs": titles
        if classes is None
        else [f"P({titles[0]} = {label})" for label in classes.tolist()],
    }


def _evidence(observed: Observations) -> Summary:
    """What the pictures are of, and the measures of any rows that the fit has not reported on."""
    by_role = observed.by_role()
    parts: list[str | Grid] = []
    if HELD_OUT in by_role:
        parts.append(
            f"The plots and the importances are of {len(by_role[HELD_OUT].y):,} held-out training "
            "rows. Each is predicted by a model that it neither trained nor steered."
        )
    elif TRAINING in by_role:
        parts.append(
            "The plots and the importances are of training rows, which flatter the model: it has "
            "no held-out predictions for them. Give it other rows to see how it does on those."
        )
    for rows in filter(None, map(by_role.get, (ALL, OTHER))):
        parts.append(
            f"The measures on {len(rows.y):,} rows that were given for this report follow. If the "
            "model has learnt from any of them, they flatter it."
        )
        parts += tables(observed.fitted.outputs, {"these rows": rows.measures()})
    return Summary(parts)


def write(observed: Observations, path: PathOrFile, shown: Any) -> None:
    if (
        shown is None
        and (classes := observed.fitted.outputs.classes) is not None
        and len(classes) == 2
    ):
        shown = classes.tolist()[int(observed.y.mean() <= 0.5)]
    jinja2 = extra("jinja2")
    fitted = observed.fitted
    importance = observed.importance()
    used = profile.factors(fitted)
    inputs = [name for name in importance if name in used]
    environment = jinja2.Environment(loader=jinja2.PackageLoader(__name__, "."), autoescape=True)
    page = environment.get_template("page.html").render(
        title=f"{fitted.estimator} for {', '.join(fitted.outputs.titles)}",
        summary=summarise(fitted, test=True)._repr_html_(),
        evidence=_evidence(observed)._repr_html_(),
        pictures=[
            (title, size[0] > 6, _png(size, draw))
            for title, size, draw in _pictures(observed, importance, inputs, shown)
        ],
        model=_model(fitted, inputs, shown),
    )
    streams.write(path, page.encode())
