"""Categorical types, as they move between table libraries and files."""

import pickle

import dask.dataframe as dd
import numpy as np
import ogive
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from clusters import cluster
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from ogive import NeuralClassifier, NeuralRegressor, baselines, plots
from ogive.errors import DataError

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(120, 2)), columns=["a", "b"])
Y = 2 * X["a"] - X["b"]
SIZES = ["small", "medium", "large"]


@pytest.fixture(scope="module", autouse=True)
def client():
    with cluster(1) as made:
        yield made


def linear():
    return NeuralRegressor((), alpha=0)


def in_arrow(values):
    return pa.array(values).dictionary_encode()


@pytest.mark.filterwarnings("ignore:A column-vector y")
@pytest.mark.parametrize(
    "wrap",
    [
        lambda column: column,
        lambda column: pa.chunked_array([column[:50], column[50:]]),
        lambda column: pa.table({"y": column}),
        lambda column: pd.Series(pd.arrays.ArrowExtensionArray(column)),
    ],
)
@pytest.mark.parametrize("values", [["train", None, "test"], [0, None, 1], [True, None, False]])
def test_nulls_in_an_arrow_dictionary_are_missing(wrap, values):
    column = wrap(in_arrow(values * 40))
    with pytest.raises(DataError, match="y has 40 missing"):
        NeuralClassifier(()).fit(X, column)
    with pytest.raises(DataError, match="groups has 40 missing"):
        linear().fit(X, Y, groups=column)
    with pytest.raises(DataError, match="validation has 40 missing"):
        linear().fit(X, Y, validation=column)
    table = pa.table({"x": in_arrow(values * 40)})
    assert_allclose(linear().fit(table, [1, 5, 3] * 40).predict(table)[:3], [1, 5, 3])


def test_a_record_batch_keeps_its_names():
    model = linear().fit(pa.RecordBatch.from_pandas(X), Y)
    assert list(model.feature_names_in_) == ["a", "b"]
    assert_allclose(model.predict(pa.RecordBatch.from_pandas(X[["b", "a"]])), Y)


@pytest.mark.parametrize(
    "values", [np.array([True, False]), np.array([0.1, 1e-7]), np.float32([0.1, 2.7])], ids=str
)
def test_categorical_numbers_are_the_same_levels_in_every_library(values):
    plain = pd.DataFrame({"x": np.tile(values, 60)})
    categorical = [plain.astype("category"), pa.table({"x": in_arrow(plain["x"])})]
    for trained in categorical:
        model = linear().fit(trained, [1, 5] * 60)
        for table in (*categorical, plain, pl.from_pandas(plain)):
            assert_allclose(model.predict(table), [1, 5] * 60)
        assert model.predict_one({"x": values[1].item()}) == pytest.approx(5)
    assert model.encoding_["x"]["kept"] in (["0", "1"], ["0.1", "1e-07"], ["0.1", "2.7"])


def test_true_as_text_against_booleans():
    flags = X.assign(b=X["b"] > 0)
    model = linear().fit(flags, Y)
    assert_array_equal(model.predict(flags.astype({"b": str})), model.predict(flags))
    assert model.predict_one({"a": 0, "b": "true"}) == model.predict_one({"a": 0, "b": True})

    labels = Y > 0
    for trained, given in ((labels, labels.astype(str)), (labels.astype(str), labels)):
        for model in (baselines.CARTClassifier(), NeuralClassifier(())):
            assert model.fit(X, trained).score(X, given) == np.mean(model.predict(X) == trained)
        assert model.evaluate(X, given)["log_loss"] == model.evaluate(X, trained)["log_loss"]
    with pytest.raises(DataError, match="y has the labels 2, 3, but the classes"):
        model.score(X, labels + 2)


def test_binned_columns_and_labels(tmp_path):
    table = X.assign(a=pd.cut(X["a"] + 10, [0, 9, 10, 11, np.inf]))
    bands = pd.qcut(Y, 3)
    model = NeuralClassifier(()).fit(table, bands)
    predictions = model.predict(table)
    assert model.predict_one(table.iloc[0].to_dict()) == predictions[0]
    assert_array_equal(model.predict(table.astype({"a": object})), predictions)
    assert_array_equal(model.predict(pa.table(table)), predictions)
    assert model.score(table, bands) == np.mean(predictions == bands.to_numpy())
    assert model.score(table, bands.astype(str)) == model.score(table, bands)
    assert model.encoding_["a"]["kept"] == list(map(str, table["a"].cat.categories))

    model.save(tmp_path / "model")
    for copy in (ogive.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict(table), predictions)
    ogive.export.to_python(model, tmp_path / "model.py")
    assert str(predictions[0]) in (tmp_path / "model.py").read_text(encoding="utf-8")
    model.report(tmp_path / "report.html", table, bands)


@pytest.mark.parametrize(
    "move",
    [
        lambda table: table,
        pa.table,
        lambda table: pl.from_pandas(table).cast(dict.fromkeys(("x", "y"), pl.Enum(SIZES))),
        lambda table: dd.from_pandas(table, 2),
    ],
)
def test_ordered_categoricals_keep_their_order(move, tmp_path):
    sizes = pd.Categorical(np.repeat(SIZES, [20, 40, 60]), SIZES, ordered=True)
    table = pd.DataFrame({"x": sizes, "y": sizes})
    moved = move(table)
    inputs = moved.select(["x"]) if isinstance(moved, pa.Table) else moved[["x"]]
    NeuralClassifier(()).fit(inputs, moved["y"]).save(tmp_path / "model")
    model = ogive.load(tmp_path / "model")

    assert list(model.classes_) == sorted(SIZES)
    assert model.encoding_["x"]["kept"] == SIZES
    assert_allclose(model.encoding_["x"]["shares"], [1 / 6, 2 / 6, 3 / 6])
    assert "small medium large small 20 0 0 medium 0 40 0" in " ".join(str(model.summary()).split())
    confusion = plots.confusion(model, table, table["y"], ax=Figure().subplots())
    assert [each.get_text() for each in confusion.texts[::4]] == ["20", "40", "60"]
    for ax in (confusion, *plots.profiler(model, ax=Figure().subplots())):
        assert [label.get_text() for label in ax.get_xticklabels()] == SIZES


def test_the_order_names_only_the_levels_that_are_kept():
    cells = ["z"] * 45 + ["y"] * 45 + [f"rare {row}" for row in range(30)]
    column = pd.Categorical(cells, [*dict.fromkeys(cells), "unused"], ordered=True)
    assert linear().fit(X.assign(x=column), Y)._state().schema.level_orders == {"x": ["z", "y"]}


@pytest.mark.parametrize(
    "column",
    [
        pd.cut(X["a"], [-1, 0, 1, 5]),
        pd.period_range("2020", periods=3, freq="Q").repeat(40).astype("category"),
    ],
    ids=["bins with gaps", "periods"],
)
def test_a_row_of_any_categorical_is_predicted_as_in_its_table(column):
    table = X.assign(a=column)
    model = linear().fit(table, Y)
    assert_allclose(list(map(model.predict_one, table.to_dict("records"))), model.predict(table))
