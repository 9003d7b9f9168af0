"""Every export against `predict`, in the program that it is for."""

import ctypes
import warnings
from dataclasses import replace
from functools import cache

import numpy as np
import onnxruntime
import openpyxl
import pandas as pd
import plants
import pytest
from exported import (
    Compiled,
    fresh_python,
    in_c,
    in_duckdb,
    in_onnx,
    in_python,
    in_sqlite,
    recalculated,
    records,
)
from forging import with_lookups
from model_zoo import EVERY
from numpy.testing import assert_allclose, assert_array_equal
from ogive import (
    NARX,
    NeuralClassifier,
    NeuralRegressor,
    RBFClassifier,
    RBFRegressor,
    RecurrentRegressor,
    export,
)
from ogive.errors import DataWarning, IntervalError, LimitError, SettingError
from ogive.export import _layers
from ogive.export._program import Among
from samples import base_data, named, rmse

AWKWARD = ['a"b', "x'); --", "*/", "=1+1", "größe", "\\\n$??/ {0} #"]
_X, _Y = base_data(330)
_TABLE = pd.DataFrame(
    {
        AWKWARD[0]: _X[:, 0],
        AWKWARD[1]: 1e9 + (50 * _X[:, 1]).round(2),
        AWKWARD[2]: np.where(_X[:, 4] > 1, np.nan, _X[:, 3]),
        AWKWARD[3]: np.array([*AWKWARD, None])[np.digitize(_X[:, 2], np.linspace(-1, 1, 6))],
        AWKWARD[4]: [f"lot {row if row % 3 else row % 2}" for row in range(330)],
        AWKWARD[5]: pd.Categorical(np.arange(330) % 2 + 7),
        "constant": 1,
    }
)
# A code for "missing" beside missing cells, and a long tail.
_TABLE.loc[3::11, AWKWARD[2]] = -999
_TABLE.loc[5::60, AWKWARD[0]] = 100 + 20 * np.arange(6)
_Y[5::60] = 7 + np.arange(6) / 4
TABLE, NEW = _TABLE[:300], _TABLE[290:].reset_index(drop=True)
NEW.loc[[0, 5], AWKWARD[0]] = np.nan, 40
NEW.loc[[1, 2], AWKWARD[3]] = "GRÖSSE", 'A"B'
NEW.loc[3, AWKWARD[4]] = None
NEW.loc[4] = None
NEW.loc[6, AWKWARD[4]] = "lot of a new kind"
Y, EXPOSURE = _Y[:300], np.linspace(0, 2, 300)
LABELS = np.array(AWKWARD)[np.digitize(Y, [-0.6, 0.6]) + 1]

SMALL = {
    "linear": (NeuralRegressor(()), Y),
    "mixed": (
        NeuralRegressor(
            ({name: 1 for name in EVERY if name != "arctan"}, 3), skip=True, link="log"
        ),
        pd.DataFrame({"'p'": np.exp(Y / 2), "*/": Y**2}),
    ),
    "arctan": (NeuralRegressor(3, activation="arctan", link="logit"), 1 / (1 + np.exp(Y))),
    "classes": (NeuralClassifier(3), LABELS),
    "lookups": (NeuralRegressor(3), Y),
    "boosted": (NeuralClassifier(boost=3), (Y > 0) + 5),
    "offset": (NeuralRegressor(2, loss="poisson"), np.exp(Y / 3 + EXPOSURE).round()),
    "spherical": (RBFRegressor(8), Y),
    "full": (RBFRegressor(3, shape="full", normalize=True, linear_tail=True), Y),
    "compact": (RBFClassifier(8, shape="diagonal", basis="compact", normalize=True), LABELS),
}
LARGE = {
    "committee": (NeuralRegressor(), Y),
    "committee64": (NeuralClassifier(effort="fast", dtype="float64"), LABELS),
}


@cache
def case(kind):
    """The model, a table with new levels and missing cells, and the model's answers for it."""
    (model, y), has_offset = (SMALL | LARGE)[kind], kind == "offset"
    model.set_params(random_state=0).fit(TABLE, y, offset=EXPOSURE if has_offset else None)
    model = with_lookups(model) if kind == "lookups" else model
    offset = EXPOSURE[: len(NEW)] if has_offset else None
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        answers = getattr(model, "predict_proba", model.predict)(NEW, offset=offset)
    return model, NEW.assign(offset=offset) if has_offset else NEW, answers.reshape(len(NEW), -1)


def assert_agrees(kind, answers, labels, tolerance=1e-9):
    model, _, expected = case(kind)
    y, is_classifier = (SMALL | LARGE)[kind][1], hasattr(model, "classes_")
    tolerance = (1e-4 if kind == "committee" else tolerance) * (
        1 if is_classifier else np.std(y, axis=0).min()
    )
    assert_allclose(
        np.reshape(answers, expected.shape).astype(float), expected, rtol=0, atol=tolerance
    )
    if is_classifier:
        assert list(map(str, labels)) == list(map(str, model.classes_[expected.argmax(axis=1)]))


def test_a_model_with_lookups_gives_one_row_the_same_answer():
    model, table, expected = case("lookups")
    assert model._state().model.lower()["members"][0]["features"]["tables"]
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        found = [model.predict_one(row) for row in table.to_dict("records")]
    assert_array_equal(found, expected.ravel())


def test_the_table_has_a_tail_a_code_and_a_pool():
    columns = case("linear")[0].encoding_
    assert columns[AWKWARD[0]]["tails"][1]["moves_response"]
    assert list(columns[AWKWARD[2]]["codes"]) == [-999]
    assert (NEW[AWKWARD[2]] == -999).any()
    assert columns[AWKWARD[4]]["has_pool"]


@pytest.mark.parametrize("kind", SMALL | LARGE)
@pytest.mark.parametrize("run", [in_onnx, in_python, in_c])
def test_code_targets(run, kind, tmp_path):
    lacks_float64 = (run, kind) == (in_onnx, "arctan")
    assert_agrees(kind, *run(*case(kind)[:2], tmp_path), 1e-4 if lacks_float64 else 1e-9)


@pytest.mark.parametrize("kind", SMALL)
@pytest.mark.parametrize("run", [in_duckdb, in_sqlite])
def test_sql(run, kind, tmp_path):
    assert_agrees(kind, *run(*case(kind)[:2], tmp_path))


def test_excel(tmp_path):
    books = [tmp_path / f"{kind}.xlsx" for kind in SMALL]
    for kind, path in zip(SMALL, books, strict=True):
        with pytest.warns(DataWarning):
            export.to_excel(case(kind)[0], path, rows=NEW)
    # The formulas are live: they follow cells that are typed in afterwards.
    book = openpyxl.load_workbook(tmp_path / "offset.xlsx")
    for row, value in enumerate(case("offset")[1]["offset"], 2):
        book.active.cell(row, 7, value)
    book.save(tmp_path / "offset.xlsx")
    for kind, (header, *rows) in zip(SMALL, recalculated(books, tmp_path), strict=True):
        model, table, expected = case(kind)
        first = len(table.columns) - 1
        assert list(header[:6]) == AWKWARD
        assert {row[3] for row in rows} >= set(AWKWARD)
        labels, first = [row[first] for row in rows], first + hasattr(model, "classes_")
        assert_agrees(kind, [row[first : first + expected.shape[1]] for row in rows], labels)


@pytest.mark.parametrize("levels", [[True, False], [0.5, 1.0, 2.0]], ids=repr)
@pytest.mark.parametrize("run", [in_onnx, in_python, in_c, in_duckdb, in_sqlite])
def test_levels_that_are_numbers_or_booleans(run, levels, tmp_path):
    table, y = pd.DataFrame({"d": pd.Categorical(levels * 9)}), np.array(levels * 9, float)
    assert_allclose(
        np.ravel(run(NeuralRegressor(()).fit(table, y), table, tmp_path)[0]), y, atol=1e-6
    )


LEVELS = ["owner", "part owner", "part  owner", "part\towner", "voilà", "a*a", "home 🏠"]
PADDINGS = ["{}", " {}\t", "{}\r\n", "\xa0 \x0b{}\x0c\xa0", "   {}      "]


def in_excel(model, table, folder):
    export.to_excel(model, path := folder / "model.xlsx", rows=table.assign(kind="owner"))
    # Typed in afterwards, as formulas: openpyxl writes no control character.
    book = openpyxl.load_workbook(path)
    for row, text in enumerate(table["kind"], 2):
        characters = (f"CHAR({ord(each)})" if each < " " else f'"{each}"' for each in text or "")
        book.active.cell(row, 1).value = f"={'&'.join(characters)}" if text else None
    book.save(path)
    ((_, *rows),) = recalculated([path], folder)
    return [row[1] for row in rows], None


@cache
def model_of_levels():
    """It predicts the position of a level in LEVELS, and 10 for a missing cell."""
    table = pd.DataFrame({"kind": [*LEVELS, None] * 9})
    return NeuralRegressor((), alpha=0).fit(table, [*range(len(LEVELS)), 10] * 9)


def unseen_answer(model):
    with pytest.warns(DataWarning, match="not seen"):
        return model.predict_one({"kind": "unseen"})


@pytest.mark.parametrize("run", [in_onnx, in_python, in_c, in_duckdb, in_sqlite, in_excel])
def test_white_space_counts_inside_a_level_and_not_around_it(run, tmp_path):
    model = model_of_levels()
    expected = {each.format(level): at for at, level in enumerate(LEVELS) for each in PADDINGS}
    others = ["part   owner", "part\xa0owner", "own", "owners", "\u2003owner"]
    expected |= dict.fromkeys(others, unseen_answer(model)) | {None: 10}
    table = pd.DataFrame({"kind": [*expected, "", " \t"]}, dtype=object)
    *found, empty, blank = np.ravel(run(model, table, tmp_path)[0])
    assert_allclose(found, list(expected.values()), atol=1e-6)
    assert blank == empty


@pytest.mark.parametrize("run", [in_onnx, in_python, in_c, in_duckdb, in_sqlite, in_excel])
def test_a_model_that_does_not_trim_keeps_padded_cells_apart(run, tmp_path, monkeypatch):
    monkeypatch.setattr(_layers, "Among", lambda *fields: replace(Among(*fields), trims=False))
    model, table = model_of_levels(), pd.DataFrame({"kind": ["voilà", "voilà "]})
    assert_allclose(np.ravel(run(model, table, tmp_path)[0]), [4, unseen_answer(model)], atol=1e-6)


def test_a_bare_array_is_one_onnx_input(tmp_path):
    X = np.column_stack([np.ones(330), _X])
    export.to_onnx(model := NeuralRegressor(3, random_state=0).fit(X, _Y), tmp_path / "model.onnx")
    (found,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(["prediction"], {"X": X})
    assert_allclose(found[:, 0], model.predict(X), atol=1e-12)


@pytest.mark.parametrize("run", [in_onnx, in_python, in_c, in_duckdb, in_sqlite])
def test_a_model_that_reads_no_column(run, tmp_path):
    model = NeuralRegressor(()).fit(TABLE[["constant"]], Y)
    assert_allclose(np.ravel(run(model, TABLE[:3], tmp_path)[0]), [Y.mean()] * 3)


@pytest.mark.parametrize("write", [export.to_sql, export.to_excel])
def test_a_committee_is_refused_with_the_limit_and_distils_to_fit(write, tmp_path):
    model = NeuralRegressor(random_state=0).fit(named(_X), np.sign(_X[:, 0]) + (_X[:, 1] > 1))
    with pytest.raises(LimitError, match=r"limit of 10,000.*distill"):
        write(model, tmp_path / "large")
    write(model.distill(4), tmp_path / "small")
    assert [path.name for path in tmp_path.iterdir()] == ["small"]


@pytest.mark.parametrize("given", [False, True])
def test_distilling_reports_what_it_lost(given):
    X, y = base_data(2000)
    X[:, 4] = X[:, 0] + 0.1 * X[:, 4]
    model = NeuralRegressor(effort="fast", random_state=0).fit(X[:1000], y[:1000])
    small = model.distill(10, *[X[1000:], y[1000:]] * given)
    difference, lost = rmse(small.predict(X[1000:]), model.predict(X[1000:])), small.distillation_
    assert difference < 0.05 * y.std()
    assert lost["rmse"] == pytest.approx(difference, rel=1e-9 if given else 0.5)
    assert (small.hidden_, len(small.members_)) == (({"tanh": 10},), 1)
    assert "distilled" in repr(small.summary())
    assert_array_equal(small.extrapolation(X), model.extrapolation(X))
    if given:
        assert lost["error_after"] == pytest.approx(rmse(small.predict(X[1000:]), y[1000:]))
    with pytest.raises(IntervalError):
        small.predict_interval(X)


@pytest.mark.parametrize("kind", ["boosted", "classes", "offset"])
def test_distilling_keeps_classes_levels_and_offsets(kind):
    model, offset = case(kind)[0], EXPOSURE if kind == "offset" else None
    answers = [
        getattr(each, "predict_proba", each.predict)(TABLE, offset=offset)
        for each in (model, model.distill(8))
    ]
    assert rmse(*answers) < 0.05 * answers[0].std()


_U = plants.U.assign(b=np.where(plants.U["b"] > 0, AWKWARD[0], AWKWARD[1]))
_SEASONAL = pd.DataFrame(
    {
        "p": np.exp(np.arange(90) / 20 + np.arange(90) % 4 / 5 + plants.Y[:90] / 30),
        "q": plants.Y[:90].clip(0),
    }
)
_TWO = pd.DataFrame({"p": plants.Y, "q": plants.Y.cumsum()})


@pytest.mark.parametrize(
    ("model", "u", "y"),
    [
        (NARX(3, 2, 1), _U, plants.Y),
        (NARX([1, 4], hidden=2), None, _TWO),
        (RecurrentRegressor(2, 3), _U, _TWO),
        (RecurrentRegressor(2, 3, continuous=True), plants.U, plants.Y),
        (NARX(effort="fast"), plants.U.assign(c=plants.U["a"] + plants.U["b"]), _TWO),
        (NARX(effort="fast"), None, _SEASONAL),
    ],
    ids=["committee", "series", "recurrent", "continuous", "default", "smoothers"],
)
def test_a_dynamic_step(model, u, y, tmp_path):
    model.set_params(max_iter=3, random_state=0, find_faults=False).fit(u, y)
    rows = [{}] * 40 if u is None else records(u[:40])
    # Inputs that are unusual, far out, missing and absurd.
    for at, value in {12: 2.2, 13: 2.6, 14: 5, 20: None, 21: 1e9, 30: 1e300}.items():
        rows[at] = rows[at] and rows[at] | {"a": value}
    outputs = [np.ravel(each).tolist() for each in y.to_numpy()[-40:]]
    measured = [each if at < 10 else None for at, each in enumerate(outputs)]
    measured[5] = [-1e9 for _ in outputs[5]]
    # Late results: usual ones, a lone wild one, and a shift.
    sds = np.std(y.to_numpy(), axis=0).reshape(-1)
    shifts = {3: 0, 15: 0, 16: 1e9, 18: 20, 22: 0, 25: 20, 28: 21, 33: 20}
    results = [
        (outputs[at] + shifts[at] * sds).tolist() if at in shifts else None for at in range(40)
    ]
    intervals = (
        np.linspace(0.3, 5, 40).tolist() if getattr(model, "continuous", False) else [None] * 40
    )
    steps, stepper = list(zip(rows, measured, intervals, results, strict=True)), model.stepper()

    def own_step(row, y, dt, result):
        output = np.ravel(stepper.step(row or None, y, dt=dt))
        return [*output, len(stepper.held), stepper.extrapolation, stepper.correct(result, 4)]

    with warnings.catch_warnings(action="ignore", category=DataWarning):
        expected = np.array([own_step(*each) for each in steps])
    assert expected[:, -3].sum() == (0 if u is None else 3)
    assert expected[[3, 28], -1].tolist() == [0, 1]

    if u is _U:
        steps = [(row | {"b": f" {row['b']}\t"}, *rest) for row, *rest in steps]
    export.to_python(model, tmp_path / "model.py")
    script = """
s, found = model.Stepper(), []
for u, y, dt, result in given:
    output = s.step(u, y, dt or 1)
    output = output if isinstance(output, list) else [output]
    found.append([*output, s.held, s.extrapolation, s.correct(result, 4)])
"""
    assert_allclose(fresh_python(tmp_path, script, steps), expected, atol=1e-9)

    compiled, found, state = Compiled(model, tmp_path), np.zeros_like(expected), np.zeros(10_000)
    compiled.library.plant_reset(state.ctypes)

    def array(values):
        return None if values is None else np.array(values).ctypes

    for (row, y, dt, result), own in zip(steps, found, strict=True):
        assert not compiled.library.plant_step(
            state.ctypes, *compiled.row(row), array(y), ctypes.c_double(dt or 0), own.ctypes
        )
        own[-3:] = *state[:2], compiled.library.plant_correct(state.ctypes, array(result), 4)
    assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda path: export.to_c(plants.fitted("hybrid"), path), "equation is Python"),
        (lambda path: export.to_sql(plants.fitted("narx"), path), "to_c or to_python"),
        (lambda path: export.to_c(case("linear")[0], path, name="a; b"), "C identifier"),
        (
            lambda path: export.to_sql(NeuralRegressor(()).fit(named(_X).assign(A=_Y), _Y), path),
            "only in case",
        ),
    ],
)
def test_what_cannot_be_exported_is_named(call, message, tmp_path):
    with pytest.raises(SettingError, match=message):
        call(tmp_path / "model")
