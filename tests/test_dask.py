"""Fits and predictions on a Dask cluster."""

import subprocess
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import ogive
import pandas as pd
import pytest
from clusters import arrays, by_response, cluster, frame
from distributed import get_task_stream
from numpy.testing import assert_allclose, assert_array_equal
from ogive import NeuralClassifier, NeuralRegressor, RBFClassifier, RBFRegressor
from ogive._common import checks
from ogive.errors import DataError, DataWarning, SettingError
from samples import base_data, linear_data, named, rmse, spectra
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold

X, y = base_data(2000)
X_new, y_new = base_data(2000, seed=1)
EXACT = {"early_stopping": False, "tol": 0, "dtype": "float64", "random_state": 0}


pytestmark = pytest.mark.filterwarnings("ignore:Sending large graph")


@pytest.fixture(scope="module", autouse=True)
def client():
    with cluster() as made:
        yield made


def messy(rows=3000, seed=0):
    """The last partition alone has the level "rare", and the first has no text at all."""
    inputs, response = base_data(rows, seed)
    rng, table = np.random.default_rng(seed), named(inputs)
    line = rng.choice(["north", "south", None], rows)
    line[: rows // 10], line[-rows // 15 :] = None, "rare"
    table["line"] = pd.array(line, "string")
    table.loc[rng.random(rows) < 0.1, "e"] = np.nan
    return table.assign(y=response + (line == "south") + 3 * (line == "rare"))


def test_the_bare_loss_and_gradient_are_the_local_ones():
    network, weights = ogive.Network(5, (7, 3), random_state=0), np.linspace(0, 2, len(y))
    loss, gradient = network.loss_and_gradient(X, y, sample_weight=weights)
    pieces = da.from_array(X, ((700, 0, 1300), (2, 3)))
    found = network.loss_and_gradient(pieces, *arrays(y), sample_weight=weights)
    assert_allclose(found[0], loss, rtol=1e-12)
    assert_allclose(found[1], gradient, rtol=1e-12)


def test_the_first_step_of_a_fit_has_the_local_loss_and_gradient():
    table = messy()
    lazy = frame(table, [300, 300, 1700])
    fits = [
        [
            NeuralRegressor(6, solver="cg", alpha=0.3, max_iter=steps, **EXACT).fit(
                each.drop(columns="y"), each["y"], each["a"].abs()
            )
            for steps in (0, 1)
        ]
        for each in (table, lazy)
    ]
    # The first step is along the gradient.
    here, there = (after.weights_ - before.weights_ for before, after in fits)
    assert np.linalg.norm(there - here) < 1e-12 * np.linalg.norm(here)
    assert_allclose(fits[1][1].history_["objective"], fits[0][1].history_["objective"], rtol=1e-12)


@pytest.mark.parametrize(
    "settings",
    [
        {"hidden": 4, "solver": "cg", "max_iter": 6},
        {"hidden": 4, "solver": "lbfgs", "max_iter": 6, "loss": "poisson"},
        {"hidden": 4, "solver": "lm", "max_iter": 8, "ard": True},
        {"hidden": (), "alpha": 0},
    ],
    ids=str,
)
def test_solvers_take_the_local_path(settings):
    model, counts = NeuralRegressor(**EXACT | settings), np.round(np.exp(y / 2))
    here = clone(model).fit(X, counts, offset=X[:, 4] / 9)
    there = model.fit(*arrays(X, counts), offset=arrays(X[:, 4] / 9, partitions=3)[0])
    assert_allclose(there.weights_, here.weights_, rtol=1e-6, atol=1e-9)
    assert there.measures_["train"] == pytest.approx(here.measures_["train"], rel=1e-7)
    assert there.alpha_ == pytest.approx(here.alpha_)
    if not model.hidden:
        assert_allclose(*(each.predict_interval(X_new, offset=0) for each in (here, there)))


def test_tails_codes_and_doubts_are_the_local_ones():
    table = named(X).assign(y=y)
    table.loc[::7, "b"] = -999
    table.loc[5::100, ["a", "y"]] = np.linspace(100, 900, 20)[:, None] * [1, 2]
    lazy, model = frame(table, [300, 900]), NeuralRegressor(effort="fast", random_state=0)
    here = clone(model).fit(table.drop(columns="y"), table["y"]).encoding_
    there = model.fit(lazy.drop(columns="y"), lazy["y"]).encoding_
    assert list(there["b"]["codes"]) == [-999]
    assert there["a"]["tails"] == here["a"]["tails"]
    assert model.predict(table.drop(columns="y")[5::100]) == pytest.approx(table["y"][5::100], 0.15)
    slipped = np.where(np.arange(len(y)) == 1500, 1e6, y)
    with pytest.warns(DataWarning, match="y is 1000000 in row 1500"):
        NeuralRegressor(()).fit(*arrays(X, slipped))


def test_the_measures_of_each_role_are_over_all_its_rows():
    table = named(X).assign(role=np.resize(["train", "validation", "test", "train"], len(X)))
    labels = np.digitize(y + np.random.default_rng(0).standard_normal(len(y)), [-1, 1])
    model = NeuralClassifier(4, solver="lm", max_iter=8, class_weight="balanced", random_state=0)
    model.fit(frame(table, [900]), labels, validation="role")
    assert len(model.history_["validation_loss"]) == 8
    for role, found in model.measures_.items():
        expected = model.evaluate(table[table.role == role], labels[table.role == role])
        assert_array_equal(found.pop("confusion"), expected.pop("confusion"))
        assert found == pytest.approx(expected, rel=1e-4)
    assert list(model.measures_) == ["train", "validation", "test"]


@pytest.mark.parametrize(
    "model",
    [
        NeuralRegressor(),
        NeuralRegressor(12, solver="lm", max_iter=40),
        NeuralRegressor(16, solver="adam", max_iter=40, loss="huber"),
    ],
    ids=repr,
)
def test_a_messy_table_sorted_by_y_with_empty_partitions(model):
    table, fresh = messy().sort_values("y"), messy(seed=1)
    table = table.iloc[np.argsort(table.line.fillna("a").replace("rare", "z"), kind="stable")]
    lazy = frame(table, [0, 200, 1000, 1000, 2000])
    model.set_params(random_state=0).fit(lazy.drop(columns="y"), lazy["y"])
    rare = fresh[fresh.line == "rare"]
    here = clone(model).fit(table.drop(columns="y"), table.y)
    assert model.score(fresh, fresh.y) > max(here.score(fresh, fresh.y) - 0.02, 0.95)
    assert rmse(model.predict(rare), rare.y) < 0.35
    bounds = model.predict_interval(fresh, 0.9)
    assert 0.85 < np.mean((bounds[:, 0] < fresh.y) & (fresh.y < bounds[:, 1])) < 0.96
    assert np.mean(model.extrapolation(fresh) > 1) < 0.04


def test_the_committee_trains_on_every_row_of_a_large_sorted_table():
    large, response = by_response(*base_data(260_000))
    model = NeuralRegressor(effort="fast", random_state=0).fit(
        *arrays(large, response, partitions=5)
    )
    assert model.measures_["train"]["n"] == len(large)
    assert rmse(model.predict(X_new), y_new) < 0.115
    assert (
        max(member["validation_loss"] for member in model.members_ if member["family"] == "relu")
        < 0.01
    )
    assert model.measures_["validation"]["rmse"] == pytest.approx(
        rmse(model.predict(X_new), y_new), rel=0.15
    )


def test_rows_are_dealt_anew_only_if_partitions_differ(client):
    def mixes(large, response):
        model = NeuralRegressor(16, solver="adam", max_iter=2, random_state=0)
        with get_task_stream(client) as stream:
            model.fit(*arrays(large, response))
        assert model.score(X_new, y_new) > 0.98
        return any("cut_piece" in str(task["key"]) for task in stream.data)

    assert not mixes(*base_data(250_000))
    assert mixes(*by_response(*base_data(250_000)))


@pytest.mark.parametrize("model", [NeuralClassifier(effort="fast"), RBFClassifier(25)], ids=repr)
def test_classes_that_are_in_one_partition_only(model):
    names = np.array(["high", "low", "middle"], object)
    inputs, response = by_response(X, y)
    labels = names[np.digitize(response, [-1, 2]) - 2]
    labels[0] = "lone"
    model.set_params(random_state=0).fit(*arrays(inputs, labels))
    assert model.classes_.tolist() == ["high", "lone", "low", "middle"]
    assert model.score(*arrays(X_new, names[np.digitize(y_new, [-1, 2]) - 2])) > 0.8


def test_copies_and_groups_do_not_straddle_a_split():
    few, noisy = base_data(150, noise=1.0)
    model = NeuralRegressor(12, solver="lm", alpha=0.01, max_iter=30, random_state=0)
    model.fit(*arrays(np.tile(few, (10, 1)), np.tile(noisy, 10), partitions=10))
    assert model.measures_["validation"]["rmse"] > 0.8
    near = np.tile(few, (10, 1)) + np.random.default_rng(0).normal(0, 1e-3, (1500, 5))
    for validation in (None, 0.3):
        model.fit(
            *arrays(near, np.tile(noisy, 10)),
            groups=np.tile(np.arange(150), 10),
            validation=validation,
        )
        assert model.measures_["validation"]["rmse"] > 0.8
    assert model.measures_["validation"]["n"] == pytest.approx(450, abs=20)


def test_rows_that_repeat_by_nature_are_all_learnt():
    cells = np.random.default_rng(0).integers(0, 4, (2000, 2))
    table, means = (
        pd.DataFrame(cells, columns=["p", "q"]).astype("category"),
        cells.prod(axis=1) % 3,
    )
    model = NeuralRegressor(8, max_iter=40, random_state=0).fit(dd.from_pandas(table, 3), means)
    assert rmse(model.predict(table), means) < 0.05


def test_validation_as_a_fraction_or_a_pair_and_weights_of_zero():
    junk, weights = np.vstack([np.full((500, 5), np.inf), X]), np.repeat([0.0, 1.0], [500, 2000])
    model = NeuralRegressor((), alpha=0).fit(
        *arrays(junk, np.append(np.full(500, np.nan), y), weights, partitions=5),
        validation=arrays(X_new, y_new),
    )
    assert_allclose(model.coef_, NeuralRegressor((), alpha=0).fit(X, y).coef_)
    assert model.measures_["validation"] == pytest.approx(model.evaluate(X_new, y_new))
    model.set_params(random_state=0).fit(*arrays(X, y), validation=0.25)
    assert model.measures_["validation"]["n"] == pytest.approx(500, abs=70)
    assert model.measures_["validation"]["n"] + model.measures_["train"]["n"] == 2000


@pytest.mark.parametrize(
    "settings", [{"alpha": "cv"}, {"early_stopping": "cv", "max_iter": 3}], ids=str
)
def test_cross_validation_inside_a_fit(settings):
    inputs, response = linear_data(400)
    model = NeuralRegressor((), random_state=0, **settings).fit(
        *arrays(inputs, response, partitions=2)
    )
    assert model.measures_["validation"]["n"] == 400
    assert 0.44 < model.measures_["validation"]["rmse"] < 0.56


def test_the_committee_projects_spectra():
    model = NeuralRegressor(effort="fast", random_state=0).fit(*arrays(*spectra(300), partitions=2))
    assert model.members_[0]["family"] in ("pca", "pls")


@pytest.mark.parametrize("forgetting", [1.0, 0.99])
def test_the_radial_solve_is_the_local_one_and_can_go_on(forgetting):
    model = RBFRegressor(X[:30], width=2.0, forgetting=forgetting, random_state=0)
    here, there = clone(model).fit(X, y), model.fit(*arrays(X, y))
    assert_allclose(there.predict(X_new), here.predict(X_new), atol=1e-8)
    assert_allclose(
        *(each.partial_fit(X_new, y_new).predict(X) for each in (here, there)), atol=1e-8
    )


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_kmeans_takes_the_local_path(dtype):
    points, weights = by_response(X.astype(dtype), np.abs(y))
    # The last centre starts with no rows.
    settings = {
        "init": np.vstack([X[:5], np.full(5, 99)]),
        "sample_weight": weights,
        "max_iter": 12,
    }
    here, there = (ogive.kmeans(each, 6, **settings) for each in (points, *arrays(points)))
    assert_allclose(there.centers, here.centers, atol=1e-5 if dtype == np.float32 else 1e-12)
    assert (there.centers.dtype, there.n_iter) == (dtype, here.n_iter)
    assert there.inertia == pytest.approx(here.inertia)
    assert_array_equal(there.labels.compute(), here.labels)


def test_kmeans_finds_clusters_that_are_in_one_partition_only():
    table = named(X[:900, :2] + np.repeat([[0], [20], [40]], 300, axis=0))
    found = ogive.kmeans(frame(table, [300, 300, 600]), 3, random_state=0, tol=0)
    assert_allclose(np.sort(found.centers[:, 0]), [0, 20, 40], atol=0.2)
    assert found.n_iter == 1
    assert found.labels.value_counts().compute().tolist() == [300] * 3


def test_predictions_are_lazy_and_keep_partitions_and_index():
    table = named(X).set_index(np.arange(len(X)) * 3 + 7)
    regressor = NeuralRegressor(4, random_state=0).fit(table, pd.DataFrame({"u": y, "v": -y}))
    classifier = NeuralClassifier(4, random_state=0).fit(table, np.where(y > 0, "up", "down"))
    lazy = dd.from_pandas(table, 3)
    lazy, table = lazy.map_partitions(lambda rows: rows[rows.index > 3000]), table.loc[3001:]

    def never(*graph, **options):
        raise AssertionError("computed")

    for method, columns in [
        (regressor.predict, ["u", "v"]),
        (regressor.predict_interval, ["u_lower", "u_upper", "v_lower", "v_upper"]),
        (regressor.extrapolation, []),
        (lambda rows: regressor.predict(rows, return_std=True)[1], ["u", "v"]),
        (classifier.predict, []),
        (classifier.predict_proba, ["down", "up"]),
        (classifier.predict_set, ["down", "up"]),
    ]:
        with dask.config.set(scheduler=never):
            result = method(lazy)
        found = result.compute()
        assert result.divisions == lazy.divisions
        assert found.index.equals(table.index)
        assert list(getattr(found, "columns", [])) == columns
        assert_array_equal(found.to_numpy().ravel(), method(table).ravel())


def test_lazy_arrays_hold_the_model_as_it_was():
    model, pieces = NeuralRegressor(4, random_state=0).fit(X, y), da.from_array(X, (600, 2))
    expected, known = model.predict_interval(X), model.predict_interval(pieces)
    unknown = model.predict_interval(pieces[pieces[:, 0] > 0])
    model.fit(X, -y)
    assert known.chunks == ((600, 600, 600, 200), (2,))
    assert_array_equal(known.compute(), expected)
    assert_array_equal(unknown.compute(), expected[X[:, 0] > 0])


def test_parquet_to_a_model_that_needs_no_dask(tmp_path):
    table = messy()
    dd.from_pandas(table, 4).to_parquet(tmp_path / "rows")
    lazy = dd.read_parquet(tmp_path / "rows")
    model = NeuralRegressor(5, max_iter=10, random_state=0).fit(lazy.drop(columns="y"), lazy["y"])
    assert_array_equal(model.predict(lazy).compute(), model.predict(table))
    model.save(tmp_path / "model.ogive")
    program = """
import sys
sys.modules["dask"] = sys.modules["distributed"] = None
import ogive
model = ogive.load(sys.argv[1])
ogive.export.to_sql(model, sys.argv[1] + ".sql")
print(model.predict_one(dict(a=0, b=0, c=0, d=1, e=None, line="rare")))
"""
    printed = subprocess.check_output([sys.executable, "-c", program, tmp_path / "model.ogive"])
    assert float(printed) == model.predict_one(
        dict.fromkeys("abc", 0) | {"d": 1, "e": None, "line": "rare"}
    )


def test_one_thread_serves_a_fit_without_scikit_learn_and_one_inside_a_task():
    with cluster(1) as fresh:
        NeuralRegressor(()).fit(*arrays(X, y))
        assert not fresh.submit(eval, "'sklearn' in __import__('sys').modules").result()
        rows = arrays(X, y)
        inside = fresh.submit(lambda: NeuralRegressor(()).fit(*rows).measures_)
        assert inside.result(timeout=60)["train"]["n"] == 2000


def test_an_id_column_is_ignored_with_a_warning():
    table = named(np.tile(X, (15, 1))).assign(id=[f"unit {row}" for row in range(30_000)])
    with pytest.warns(DataWarning, match="'id' is ignored"):
        NeuralRegressor(()).fit(dd.from_pandas(table, 3), np.tile(y, 15))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda t: t.assign(b=np.where(t.index == 1500, np.inf, t.b)),
            "partition 1: column 'b'.*row 500",
        ),
        (lambda t: t.assign(y=np.where(t.index == 3, np.nan, t.y)), "partition 0: y .*row 3"),
        (lambda t: t.assign(c=t.c.round(2).astype(str)), "'c' holds numbers as text"),
        (lambda t: t.assign(d=pd.Timestamp("2020-01-01")), "'d' holds dates"),
        (lambda t: t.iloc[:0], "no training row"),
    ],
)
def test_bad_rows_are_named_and_the_old_model_stays(spoil, message):
    model, lazy = NeuralRegressor(()).fit(X, y), frame(spoil(named(X).assign(y=y)), [1000])
    with pytest.raises(DataError, match=message):
        model.fit(lazy.drop(columns="y"), lazy["y"])
    assert model.measures_["train"]["n"] == 2000


def test_a_join_is_scored_row_for_row_and_not_paired_by_position(tmp_path):
    table = named(X).assign(key=np.arange(len(X)))
    dd.from_pandas(table, 8).to_parquet(tmp_path / "X")
    dd.from_pandas(table[["key"]].assign(y=y)[::-1].reset_index(drop=True), 8).to_parquet(
        tmp_path / "y"
    )
    joined = dd.read_parquet(tmp_path / "X").merge(dd.read_parquet(tmp_path / "y"), on="key")
    model = NeuralRegressor((), alpha=0).fit(joined[list("abcde")], joined.y)
    assert model.score(joined, joined.y) == pytest.approx(model.score(table, y))
    with pytest.raises(DataError, match="no fixed order"):
        model.fit(joined[list("abcde")], y)
    with pytest.raises(DataError, match="lacks the columns 'a'"):
        model.predict(joined.drop(columns="a"))


def test_a_class_of_no_weight_and_one_of_one_row_under_a_fraction():
    labels = np.append(3, np.digitize(y[1:], [-1, 1]))
    model = NeuralClassifier((), alpha=1, class_weight={0: 0}, random_state=0)
    model.fit(*arrays(X, labels), validation=0.9)
    assert model.measures_["train"]["confusion"].sum(axis=1)[[0, 3]].tolist() == [0, 1]


def test_tables_that_buckets_would_split_dishonestly_are_refused():
    cells = np.indices((4, 3, 2)).reshape(3, -1).T
    with pytest.raises(DataError, match="table of counts"):
        NeuralClassifier().fit(*arrays(cells[:, :2], cells[:, 2], np.arange(1, 25), partitions=2))
    with pytest.raises(DataError, match="copies in other groups"):
        NeuralRegressor().fit(
            *arrays(np.tile(X, (2, 1)), np.tile(y, 2)), groups=np.arange(4000) // 50
        )


def test_what_partitions_cannot_do_is_refused():
    with pytest.raises(SettingError, match="boost needs the rows in memory"):
        NeuralRegressor(boost=3).fit(*arrays(X, y))
    with pytest.raises(SettingError, match="a splitter"):
        NeuralRegressor().fit(*arrays(X, y), validation=KFold())
    with pytest.raises(DataError, match="y has 1999 rows, but X has 2000"):
        NeuralRegressor().fit(*arrays(X, y[1:]))
    with pytest.raises(DataError, match=r"y has (900|1100) rows, but X has 1000"):
        NeuralRegressor().fit(frame(named(X), [1000]), frame(pd.Series(y), [900]))


def test_joblib_spreads_searches_and_comparisons_with_one_thread_each(client):
    search = GridSearchCV(NeuralRegressor(random_state=0, max_iter=20), {"hidden": [1, 8]}, cv=2)
    settings = {"include": ["linear", "RBF network"], "cv": 3, "random_state": 0}
    here = ogive.compare(X[:300], y[:300], **settings)
    with joblib.parallel_config("dask"), get_task_stream(client) as stream:
        search.fit(X, y)
        there = ogive.compare(X[:300], y[:300], **settings)
    assert search.best_params_ == {"hidden": 8}
    assert_array_equal(there.errors["RBF network"], here.errors["RBF network"])
    for name in ("_fit_and_score", "_trial"):
        assert any(name in str(task["key"]) for task in stream.data)
    assert client.submit(checks.threads, None).result() == 1
    assert checks.threads(None) is None
