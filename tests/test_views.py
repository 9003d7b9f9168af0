"""What crosses to and from the core has just the keys and types that `ogive/_views/` gives it."""

import io
import json
import pkgutil
from importlib import import_module
from pathlib import Path
from types import NoneType, SimpleNamespace, UnionType
from typing import Any, Literal, TypeAliasType, get_args, get_origin, get_type_hints, is_typeddict

import numpy as np
import ogive
import pandas as pd
import pytest
from forging import with_lookups
from numpy.typing import NDArray
from ogive import _core, _views, solvers
from ogive._io.notes import read as read_notes
from ogive._views import baselines, dynamic_fit, dynamic_model, encoding, fit, intervals, kmeans
from ogive._views import model as model_views
from ogive._views import notes as note_views
from ogive._views import settings as settings_views
from ogive._views import stepper as stepper_views
from ogive._views.solvers import Method

RELEASED = Path(__file__).parent / "saved" / "0.1.0"

RNG = np.random.default_rng(0)
Z = RNG.normal(size=(240, 4))
Y = np.sin(2 * Z[:, 0]) + Z[:, 1] + 0.1 * Z[:, 3]
X = pd.DataFrame(
    {
        "gappy": np.where(Z[:, 3] > 1.5, np.nan, Z[:, 0]),
        "coded": np.where(np.arange(240) % 30, Z[:, 1], -999),
        "tailed": np.exp(3 * Z[:, 2]),
        "kind": ["rare", *RNG.choice(["a", "b"], 239)],
        "constant": 1,
    }
)
# Inputs that move together, one output with a spike, and a seasonal series that grows.
U = np.column_stack([Z[:, 0], Z[:, 0] + 0.01 * Z[:, 1]])
OUTPUT = np.convolve(Z[:, 0], [0, 0.5, 0.3])[:240] + 0.02 * Z[:, 2] + 50 * (np.arange(240) == 99)
SERIES = pd.Series(
    np.exp(np.arange(96) / 24 + np.sin(np.arange(96) * np.pi / 6) / 2 + 0.03 * Z[:96, 0]),
    pd.date_range("2020-01-01", periods=96, freq="MS"),
)


class Checker:
    """Checks values against views, and remembers which views it has met."""

    def __init__(self):
        self.met = set()

    def __call__(self, value, view):
        assert not (problems := self.problems(value, view, {}, "value")), problems[:5]

    def problems(self, value, view, bound, path):
        """`bound` has the arguments of a generic view."""
        view = bound.get(view, view)
        if isinstance(view, TypeAliasType):
            return self.problems(value, view.__value__, bound, path)
        kind = get_origin(view) or view
        parts = get_args(view)
        if kind is NDArray:
            return self.problems(value, np.ndarray, bound, path)
        if kind is UnionType:
            return min((self.problems(value, part, bound, path) for part in parts), key=len)
        if is_typeddict(kind) and isinstance(value, dict):
            bound = dict(zip(kind.__type_params__, parts, strict=True))
            return self.problems_of_dict(value, kind, bound, path)
        # JSON turns a tuple into a list.
        if kind is tuple and isinstance(value, tuple | list) and len(value) == len(parts):
            cells = zip(value, parts, strict=True)
        elif kind is list and isinstance(value, list):
            cells = ((cell, parts[0]) for cell in value)
        elif kind is dict and isinstance(value, dict):
            cells = (each for item in value.items() for each in zip(item, parts, strict=True))
        else:
            is_plain = kind in (NoneType, bool, int, float, str, np.ndarray) and type(value) is kind
            fits = view is Any or is_plain or (kind is Literal and value in parts)
            return [] if fits else [f"{path} is {value!r:.60}, not {view}"]
        return [each for cell in cells for each in self.problems(*cell, bound, f"{path}[]")]

    def problems_of_dict(self, value, view, bound, path):
        fields = get_type_hints(view)
        is_enum = not view.__total__
        if not view.__required_keys__ <= {*value} <= {*fields} or (is_enum and len(value) != 1):
            return [f"{path} has the keys {list(value)}, unlike {view.__name__}"]
        self.met.add(view)
        return [
            problem
            for key, cell in value.items()
            for problem in self.problems(cell, fields[key], bound, f"{path}.{key}")
        ]


def every_view():
    names = (module.name for module in pkgutil.iter_modules(_views.__path__))
    modules = (import_module(f"{_views.__name__}.{name}") for name in names)
    return {value for module in modules for value in vars(module).values() if is_typeddict(value)}


def check_notes(check, model, view):
    file = io.BytesIO()
    model.save(file)
    notes = json.loads(_core.from_bytes(file.getvalue())[1])
    check({key: notes.pop(key) for key in ("class", "parameters")}, note_views.EstimatorNotes)
    check(notes, view)


def check_table_model(check, model):
    fitted = model._state()
    check(fitted.summary, fit.FitSummary)
    check(fitted.model.encoding(), list[encoding.Column])
    check(fitted.model.lower(), model_views.LoweredModel)
    check(fitted.model.leading_member(), model_views.LeadingMember)
    check(fitted.model.centres(), model_views.Centres | None)
    check(fitted.model.kinds(), list[encoding.KindName])
    check(fitted.model.coefficients(), fit.Coefficients | None)
    check_notes(check, model, note_views.TableNotes)


def check_dynamic_model(check, model):
    fitted = model._state()
    check(fitted.summary, dynamic_fit.DynamicSummary[dynamic_fit.NamedFault])
    check(fitted.model.members(), list[dynamic_model.DynamicMember])
    check(fitted.model.scales(), dynamic_model.Scales)
    check(fitted.model.envelope(), dynamic_model.Envelope)
    check(fitted.model.blend(), dynamic_model.Blend)
    check(fitted.model.step_constants(), stepper_views.StepConstants)
    check(model.stepper()._core.state(), stepper_views.StepperState)
    check(model.stepper()._core.excess(), dynamic_model.Excess)
    check_notes(check, model, note_views.DynamicNotes)


def check_table_models(check):
    committee = ogive.NeuralRegressor(effort="fast", random_state=0).fit(X, Y)
    check_table_model(check, committee)
    check_table_model(check, committee.distill(2, X, Y))
    for model, y in [
        (ogive.NeuralClassifier(2, early_stopping="cv", max_iter=3), Y > 0),
        (ogive.NeuralRegressor(2, alpha="evidence", prune=True, max_iter=3), Y),
        (ogive.NeuralRegressor((), alpha="cv"), Y),
        (ogive.RBFRegressor(4, width=2, refine=True, refine_iter=2), Y),
    ]:
        check_table_model(check, model.set_params(random_state=0).fit(X, y))
    check_table_model(check, with_lookups(committee))
    check(_core.constants(), settings_views.Constants)
    fitted = committee._state()
    blocks = fitted.blocks(X.assign(kind="new"))
    _, multipliers, notes = fitted.model.spread(blocks, None, None, 0.9, False)
    check(multipliers, list[intervals.Multiplier])
    check(notes, list[encoding.CellNote])
    check(_core.doubts(X[["coded"]].to_numpy(), None, None), list[encoding.SuspectValue])


def check_dynamic_models(check):
    hybrid = ogive.HybridRegressor(
        lambda v: v["gain"] * v["u0"] - v["y"], {"gain": 0.5}, balance=True, hidden=2, max_iter=2
    )
    for model, u, y in [
        (ogive.NARX(effort="fast"), U, OUTPUT),
        (ogive.NARX(effort="fast"), None, SERIES),
        (ogive.RecurrentRegressor(1, 2, max_iter=2), U, OUTPUT),
        (hybrid, U[:60], OUTPUT[:60]),
    ]:
        check_dynamic_model(check, model.set_params(random_state=0).fit(u, y))


def check_others(check):
    for name in ("MARS", "ProjectionPursuit", "NonlinearPLS"):
        model = getattr(ogive.baselines, name)(random_state=0).fit(Z, Y)
        check(model._method(len(Z)), baselines.BaselineMethod)
        check(model._parameters(), baselines.BaselineParameters)
    for name in {*solvers.__all__} - {"Solver"}:
        check(getattr(solvers, name)()._method(), Method)
    ogive.kmeans(Z, 2, init=Z[:2])


@pytest.mark.filterwarnings("ignore::ogive.errors.DataWarning")
def test_every_view_matches_real_values(monkeypatch):
    check = Checker()
    core_fit_dynamic = _core.fit_dynamic
    core_kmeans = _core.kmeans
    core_settings = _core.Settings.check

    def checked_fit_dynamic(training, settings, *more):
        check(settings, dynamic_fit.DynamicSettings)
        model, summary = core_fit_dynamic(training, settings, *more)
        check(summary, dynamic_fit.DynamicSummary[dynamic_fit.Fault])
        return model, summary

    def checked_kmeans(points, options):
        check(options, kmeans.KmeansOptions)
        return core_kmeans(points, options)

    def checked_settings(parameters):
        check(parameters, settings_views.FitParameters)
        return core_settings(parameters)

    monkeypatch.setattr(_core, "Settings", SimpleNamespace(check=checked_settings))
    monkeypatch.setattr(_core, "fit_dynamic", checked_fit_dynamic)
    monkeypatch.setattr(_core, "kmeans", checked_kmeans)
    check_table_models(check)
    check_dynamic_models(check)
    check_others(check)
    # That one is only the base of another.
    assert every_view() - check.met == {settings_views.Criterion}


@pytest.mark.parametrize(
    "path", sorted(RELEASED.parent.glob("*.ogive")), ids=lambda path: path.stem
)
def test_the_notes_of_each_format_match_the_views(path):
    model, text, version = _core.from_bytes(path.read_bytes())
    notes = read_notes(text, version)
    del notes["class"], notes["parameters"]
    is_table = isinstance(model, _core.Model)
    Checker()(notes, note_views.TableNotes if is_table else note_views.DynamicNotes)


def test_released_files_match_the_views():
    check = Checker()
    for name in ("committee", "committee_of_classes", "distilled", "least_squares", "radial"):
        check_table_model(check, ogive.load(RELEASED / f"{name}.ogive"))
    for name in ("narx_committee", "recurrent_committee"):
        check_dynamic_model(check, ogive.load(RELEASED / f"{name}.ogive"))


@pytest.mark.parametrize(
    "value",
    [
        {"column": 0, "missing": 1},
        {"column": 0, "missing": 1, "unseen": [], "more": 1},
        {"column": 0, "missing": 1.0, "unseen": []},
        {"column": 0, "missing": 1, "unseen": [1]},
    ],
)
def test_a_value_that_has_drifted_from_its_view_is_caught(value):
    with pytest.raises(AssertionError):
        Checker()(value, encoding.CellNote)
