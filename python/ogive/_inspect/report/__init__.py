"""The report: one HTML page with everything inside it."""

import base64
import io
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any, NamedTuple, TypedDict

import numpy as np

from ogive._common.display import Grid, Summary
from ogive._common.extras import extra
from ogive._common.mappings import Record
from ogive._estimators.fitted import Fitted
from ogive._heads.base import Diagnostic
from ogive._inspect import profile
from ogive._inspect.observations import ALL, HELD_OUT, OTHER, TRAINING, Observations
from ogive._inspect.summary import summarise, tables
from ogive._io import streams
from ogive._io.streams import PathOrFile
from ogive.export._program import Among, Cell, Lookup
from ogive.export._table import lower_fitted
from ogive.plots import _classes, _common, _diagram, _effects, _fit

# In inches.
_USUAL_SIZE = (5.2, 4.0)
_WIDE = 10.6
_MOST_PROFILES = 12

# Each title, and a function of the rows, the response and the axes.
_DIAGNOSTICS: dict[Diagnostic, tuple[str, Callable[[Observations, Any, Any], Any]]] = {
    "actual_vs_predicted": ("Actual against predicted", _fit.draw_actual),
    "residuals": ("Residuals", _fit.draw_residuals),
    "roc": ("ROC", _classes.draw_roc),
    "lift": ("Lift", _classes.draw_lift),
    "calibration": ("Calibration", _classes.draw_calibration),
    "confusion": ("Confusion", lambda observed, _, ax: _classes.draw_confusion(observed, ax)),
}


class Picture(NamedTuple):
    """One plot of the report, not yet drawn."""

    title: str
    # It takes the axes.
    draw: Callable[[Any], Any]
    size: tuple[float, float] = _USUAL_SIZE


def _pictures(
    observed: Observations, importance: dict[str, float], inputs: list[str], shown: Any
) -> Iterator[Picture]:
    fitted = observed.fitted
    responses = fitted.head.reported(shown)
    for response in responses:
        for title, draw in map(_DIAGNOSTICS.__getitem__, fitted.head.diagnostics):
            yield Picture(title, partial(draw, observed, response))
    yield Picture(
        "Importance",
        partial(_effects.draw_importance, observed, importance),
        (_USUAL_SIZE[0], max(4, 0.2 * min(len(importance), 30))),
    )
    if len(inputs) > 1:
        yield Picture(
            "The two chief inputs (veiled outside the data)",
            partial(_effects.draw_surface, fitted, inputs[:2], None, shown),
        )
    yield Picture("Training", partial(_fit.draw_history, fitted))
    yield Picture("Hidden nodes", partial(_fit.draw_hidden, observed, None))
    profiled = inputs[:_MOST_PROFILES]
    height = 2.4 * math.ceil(len(profiled) / 4) if len(profiled) > 5 else 2.8
    bands = ", with 95% prediction intervals where the model has them"
    for response in responses:
        yield Picture(
            f"Profiles{bands}" if fitted.head.has_intervals else "Profiles",
            partial(_effects.draw_profiler, fitted, None, profiled, response),
            (_WIDE, height),
        )
    yield Picture(
        "Network",
        partial(_diagram.draw_network, fitted),
        (_WIDE, max(6.4, 0.24 * min(len(fitted.schema.names), 40) + 0.6)),
    )


def _png(size: tuple[float, float], draw: Callable[[Any], Any]) -> str:
    # A bare Figure leaves the host's pyplot state and backend alone.
    figure = extra("matplotlib.figure").Figure(figsize=size, layout="constrained")
    file = io.BytesIO()
    draw(figure.subplots())
    figure.savefig(file, format="png", dpi=96, metadata={"Software": None})
    return base64.b64encode(file.getvalue()).decode()


def _operations(fitted: Fitted, factors: dict[str, profile.Factor]) -> list[Record]:
    """The lowered model for `model.js`. Columns and levels are positions in the profiler's."""
    positions = {op: position for position, op in enumerate(lower_fitted(fitted).operations())}
    columns = {name: position for position, name in enumerate(factors)}

    def cell(cell: Cell) -> Record:
        described = asdict(cell) | {"column": columns.get(cell.column)}
        if isinstance(cell, Among):
            shown = factors[cell.column].levels or () if cell.column in factors else ()
            values = cell.values if isinstance(cell, Lookup) else [1] * len(cell.levels)
            by_level = dict(zip(cell.levels, values, strict=True))
            return {
                "column": described["column"],
                "levels": [by_level.get(each, 0) for each in shown],
            }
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


class Profiler(TypedDict):
    """What the page's script is given. Columns and predictions are named by their places."""

    columns: Sequence[Mapping[str, object]]
    shown: list[int]
    operations: Sequence[Mapping[str, object]]
    first_output: int
    output_order: list[int]
    outputs: list[str]


def _model(fitted: Fitted, inputs: list[str], shown: Any) -> Profiler:
    factors = profile.factors(fitted)
    return {
        "columns": list(map(asdict, factors.values())),
        "shown": [list(factors).index(name) for name in inputs[: _effects.MOST_PANELS]],
        "operations": _operations(fitted, factors),
        "first_output": _common.pick(fitted.head, shown)[0],
        "output_order": fitted.head.display_order(),
        "outputs": fitted.head.prediction_titles(),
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
        parts += tables(observed.fitted.head, {"these rows": rows.measures()})
    return Summary(parts)


def write(observed: Observations, path: PathOrFile, shown: Any) -> None:
    if shown is None:
        shown = observed.fitted.head.featured(observed.y)
    jinja2 = extra("jinja2")
    fitted = observed.fitted
    importance = observed.importance()
    used = profile.factors(fitted)
    inputs = [name for name in importance if name in used]
    environment = jinja2.Environment(loader=jinja2.PackageLoader(__name__, "."), autoescape=True)
    page = environment.get_template("page.html").render(
        title=f"{fitted.estimator} for {', '.join(fitted.head.titles)}",
        summary=summarise(fitted, test=True)._repr_html_(),
        evidence=_evidence(observed)._repr_html_(),
        pictures=[
            (title, size[0] > 6, _png(size, draw))
            for title, draw, size in _pictures(observed, importance, inputs, shown)
        ],
        model=_model(fitted, inputs, shown),
    )
    streams.write(path, page.encode())
