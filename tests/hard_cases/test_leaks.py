"""What a model gives away of its training rows, found by searching the bytes that it writes."""

import io
import pickle
import zipfile

import numpy as np
import pytest
from ogive import NeuralRegressor, RBFClassifier, RBFRegressor, baselines, export
from samples import named
from scipy.spatial.distance import cdist
from subjects import X, Y, every_estimator, every_regressor

ROWS = 200
ADDRESSES = [f"person{row}@example.org" for row in range(ROWS)]
# Commonest first: some rows share a word, a few people have two rows, and the rest have one.
COLUMNS = {
    "mostly rare": ["unknown"] * 6 + ADDRESSES[:4] * 2 + ADDRESSES[14:],
    "a few rare": ["staff", "guest"] * 98 + ADDRESSES[:2] + ADDRESSES[2:3] * 2,
}


def written(write):
    write(file := io.BytesIO())
    if not zipfile.is_zipfile(file):
        return file.getvalue()
    with zipfile.ZipFile(file) as workbook:
        return b"".join(map(workbook.read, workbook.namelist()))


def files_of(model, table, y):
    small = model.distill(2) if len(model.members_) > 1 else model
    exports = {
        export.to_python: model,
        export.to_c: model,
        export.to_onnx: model,
        export.to_sql: small,
        export.to_excel: small,
    }
    return {
        "pickle": pickle.dumps(model),
        "summary": repr(model.summary()).encode(),
        "file": written(model.save),
        "report": written(lambda file: model.report(file, table, y)),
        **{to.__name__: written(lambda file, to=to: to(exports[to], file)) for to in exports},
    }


@every_estimator
@pytest.mark.parametrize("column", COLUMNS)
def test_rare_text_is_written_nowhere(subject, column):
    model = subject.varied({"effort": "fast"} if not subject.settings else {}, {"n_centers": 8})
    table, y = named(X[:ROWS, :2]).assign(who=COLUMNS[column]), subject.target(Y[:ROWS])
    files, common = files_of(model.fit(table, y), table, y), COLUMNS[column][0].encode()
    assert [name for name, content in files.items() if b"@example" in content] == []
    assert [name for name, content in files.items() if common not in content] in ([], ["summary"])


@pytest.mark.filterwarnings("ignore::ogive.errors.DataWarning")
@pytest.mark.parametrize("way", ["twenty rows", "survey weights", "a stream"])
def test_nor_from_a_small_table_or_batch(way):
    model, table = NeuralRegressor(2, random_state=0), named(X[:90, :2])
    table["who"] = ADDRESSES[:2] + ["unknown"] * 88
    if way == "twenty rows":
        model.fit(table[:20], Y[:20])
    elif way == "survey weights":
        model.fit(table.assign(who=ADDRESSES[:45] * 2), Y[:90], np.arange(5, 95))
    else:
        model.partial_fit(table[:1], Y[:1]).partial_fit(table[1:], Y[1:90])
    assert b"@example" not in written(model.save)


def test_nor_in_the_pickle_of_a_baseline():
    table = named(X[:ROWS]).assign(who=COLUMNS["mostly rare"])
    assert b"@example" not in pickle.dumps(baselines.LinearRegression().fit(table, Y[:ROWS]))


@every_regressor
def test_a_small_table_is_not_held_as_quantiles(subject):
    content = written(subject.fit(X[:120], Y[:120]).save)
    # MessagePack holds floats big-endian.
    cells = np.r_[Y[:120], X[:120].ravel()].astype(">f8")
    assert [cell for cell in cells.reshape(-1, 1) if cell.tobytes() in content] == []


@pytest.mark.parametrize(("kind", "y"), [(RBFRegressor, Y), (RBFClassifier, Y > 0)])
@pytest.mark.parametrize("n_centers", ["auto", 100])
def test_no_centre_is_a_lone_row(kind, y, n_centers):
    centres = kind(n_centers, random_state=0).fit(X[:300], y[:300]).centers_
    nearest_row = np.sort(cdist(X[:300], X[:300]))[:, 1]
    assert (cdist(centres, X[:300]) / nearest_row).min() > 0.02


def test_a_table_of_counts_keeps_its_levels():
    table = named(np.zeros((8, 0))).assign(region=[f"region {row}" for row in range(8)])
    model = NeuralRegressor(random_state=0).fit(table, np.arange(8.0), np.full(8, 50))
    assert model.predict(table) == pytest.approx(np.arange(8), abs=0.1)
