"""Lazy predictions stay beside their own rows, and their warnings reach the caller."""

import warnings

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from clusters import cluster, frame
from numpy.testing import assert_allclose, assert_array_equal
from ogive import NeuralClassifier, NeuralRegressor
from ogive.errors import DataError, DataWarning

_rng = np.random.default_rng(0)
TABLE = pd.DataFrame({"x": _rng.normal(size=400), "day": _rng.integers(0, 9, 400)})
TABLE = TABLE.assign(y=3 * TABLE.x, lift=_rng.normal(size=400))
MODEL = NeuralRegressor((), alpha=0).fit(TABLE[["x"]], TABLE.y)
LIFTED = NeuralRegressor((), alpha=0).fit(TABLE[["x"]], TABLE.y + TABLE.lift, offset=TABLE.lift)
DAYS = pd.DataFrame({"day": range(9), "week": np.arange(9) // 7})

IN_ORDER = {
    "read": lambda rows: rows,
    "filter": lambda rows: rows[rows.day > 2],
}
REORDERED = {
    "set_index": lambda rows: rows.set_index("day"),
    "sort_values": lambda rows: rows.sort_values("day"),
    "sort_and_filter": lambda rows: rows.sort_values("day").query("lift > -1"),
    "shuffle": lambda rows: rows.shuffle("day"),
    "merge": lambda rows: rows.merge(dd.from_pandas(DAYS, 2), on="day", broadcast=False),
    "drop_duplicates": lambda rows: rows.drop_duplicates(split_out=2),
    "groupby": lambda rows: rows.groupby("day").mean(split_out=2),
}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """Of unknown divisions, with the same index in every partition."""
    folder = tmp_path_factory.mktemp("rows")
    dd.from_pandas(TABLE, 4).to_parquet(folder, write_index=False)
    return dd.read_parquet(folder)


@pytest.mark.filterwarnings("ignore:Insufficient elements for `head`")
@pytest.mark.parametrize("step", IN_ORDER | REORDERED)
@pytest.mark.parametrize("is_narrowed", [False, True])
def test_predictions_go_back_beside_their_rows(stored, step, is_narrowed):
    rows = (IN_ORDER | REORDERED)[step](stored)
    X = rows[["x"]] if is_narrowed else rows
    residuals = (rows.y - MODEL.predict(X)).compute()
    assert_allclose(residuals, np.zeros(len(rows)), atol=1e-9)
    both = rows.assign(p=MODEL.predict(X), q=LIFTED.predict(X, offset=rows.lift) - rows.lift)
    # Dask cannot take the tail of any shuffled frame.
    ends = [both.head(3)] if step == "shuffle" else [both.head(3), both.tail(3)]
    for found in (both[["y", "p", "q"]].compute(), *ends):
        assert_allclose(found.p, found.y, atol=1e-9)
        assert_allclose(found.q, found.y, atol=1e-9)


def test_every_lazy_method_goes_back_beside_its_rows(stored):
    noisy = TABLE.y + TABLE.lift
    regressor = NeuralRegressor((), random_state=0).fit(TABLE[["x"]], noisy)
    classifier = NeuralClassifier(2, random_state=0).fit(TABLE[["x"]], noisy > 0)
    methods = {
        "interval": regressor.predict_interval,
        "std": lambda X: regressor.predict(X, return_std=True)[1],
        "extrapolation": regressor.extrapolation,
        "label": classifier.predict,
        "probability": classifier.predict_proba,
        "log_probability": classifier.predict_log_proba,
        "set": classifier.predict_set,
    }
    rows = stored.set_index("day")
    results = {name: method(rows) for name, method in methods.items()}
    firsts = {
        name: each if each.ndim == 1 else each[each.columns[0]] for name, each in results.items()
    }
    both = rows.assign(**firsts)[["x", *methods]]
    for found in (both.compute(), both.head(20)):
        for name, method in methods.items():
            assert_array_equal(found[name], method(found).reshape(len(found), -1)[:, 0], name)


@pytest.mark.parametrize(
    "offset",
    [TABLE.lift.to_numpy(), dd.from_pandas(TABLE.lift, 3).to_dask_array(lengths=True)],
    ids=["in_memory", "lazy"],
)
def test_an_offset_from_elsewhere_is_paired_by_position(stored, offset):
    for rows in (stored, frame(TABLE.set_index("day"), [0, 100, 100, 400])):
        both = rows.assign(p=LIFTED.predict(rows[["x"]], offset=offset))[["y", "p"]].compute()
        assert_allclose(both.p, TABLE.y + TABLE.lift, atol=1e-9)


def test_a_shuffled_or_forgotten_offset_is_refused_before_computing():
    rows = dd.from_pandas(TABLE, 4)
    with pytest.raises(DataError, match="X and offset have the same index in different orders"):
        LIFTED.predict(rows, offset=TABLE.lift[::-1])
    model = NeuralClassifier(()).fit(TABLE[["x"]], TABLE.day > 4, offset=TABLE.lift)
    for method in (LIFTED.predict, model.predict, model.predict_proba, model.predict_log_proba):
        with pytest.raises(DataError, match="fitted with an offset"):
            method(rows)


@pytest.mark.parametrize("step", REORDERED)
def test_reordered_rows_are_paired_only_with_their_own_frame(stored, step):
    rows = REORDERED[step](stored)
    assert MODEL.score(rows[["x"]], rows.y) == pytest.approx(1)
    for y in (TABLE.y.to_numpy(), stored.y):
        with pytest.raises(DataError, match=r"X comes from .* no fixed order"):
            MODEL.score(rows[["x"]], y)
        with pytest.raises(DataError, match=r"X comes from .* no fixed order"):
            LIFTED.predict(rows, offset=y)
    with pytest.raises(DataError, match=r"y comes from .* no fixed order"):
        MODEL.score(stored, rows.y)
    kept = rows.persist()
    assert MODEL.score(kept, kept.y.compute().to_numpy()) == pytest.approx(1)


@pytest.mark.parametrize("scheduler", ["sync", "threads", "distributed"])
def test_each_warning_reaches_the_caller_once(scheduler):
    table = TABLE[["x"]].assign(kind=np.where(TABLE.day > 4, "owner", "renter"), x2=TABLE.lift)
    model = NeuralRegressor(()).fit(table, TABLE.y)
    later = table.assign(kind=TABLE.day.map("day {}".format))
    later.loc[TABLE.day < 2, ["x", "x2"]] = np.nan
    rows = dd.from_pandas(later, 8)
    # Made before any client is.
    total = model.predict(rows).sum()
    with cluster() if scheduler == "distributed" else dask.config.set(scheduler=scheduler):
        for compute in (total.compute, lambda: model.score(rows, TABLE.y.to_numpy())):
            with pytest.warns(DataWarning) as said:
                compute()
            messages = sorted(str(each.message).partition("column ")[2] for each in said)
            assert [message.split()[0] for message in messages] == ["'kind'", "'x'", "'x2'"]
            assert "not seen in training" in messages[0]


def test_a_pool_of_processes_prints_its_warnings(capfd):
    result = MODEL.predict(dd.from_pandas(TABLE.assign(x=np.nan), 2))
    result.compute(scheduler="processes", num_workers=1)
    assert capfd.readouterr().err.count("DataWarning: in one partition") == 1


def test_a_warning_made_an_error_fails_every_local_computation():
    result = MODEL.predict(dd.from_pandas(TABLE.assign(x=np.nan), 2))
    for _ in range(2):
        with warnings.catch_warnings(action="error"), pytest.raises(DataWarning, match="missing"):
            result.compute(scheduler="threads")
