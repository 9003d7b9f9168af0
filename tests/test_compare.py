"""`compare`. How often its verdicts are right is measured in `benches/rivals.py`."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from ogive import compare
from ogive.errors import DataError, SettingError
from samples import base_data, linear_data, named
from scipy import stats
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_predict, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import SVC

X, Y = base_data(200)


def test_every_method_runs_on_a_raw_table_and_a_failure_gets_a_row():
    table = named(X).assign(e=np.where(X[:, 4] > 0, "<b>", None))
    result = compare(table, Y, {"<i>plain": LinearRegression()}, cv=3, random_state=0)
    assert (len(result.errors), list(result.failures)) == (12, ["<i>plain"])
    assert result.errors["network"].max() < result.errors["linear"].min() / 2
    assert not {"linear", "mean"} & set(result.ties)
    assert "<i>plain failed: ValueError" in repr(result)
    assert "<i>" not in result._repr_html_()
    assert result.to_pandas().index[[0, -2, -1]].tolist() == [result.best, "mean", "<i>plain"]
    assert [label.get_text() for label in result.plot().get_yticklabels()] == result.to_dict()[
        "model"
    ][:-1]
    pyplot.close("all")


def test_the_errors_and_the_corrected_interval():
    cv = KFold(4)
    result = compare(X, Y, [LinearRegression()], cv=cv, include=[])
    errors = -cross_val_score(
        LinearRegression(), X, Y, cv=cv, scoring="neg_root_mean_squared_error"
    )
    assert_allclose(result.errors["LinearRegression"], errors)
    excess = result.errors["mean"] - errors
    expected = stats.t.interval(0.95, 3, excess.mean(), excess.std(ddof=1) * np.sqrt(1 / 4 + 1 / 3))
    assert_allclose(result.to_pandas().loc["mean", ["lower", "upper"]].astype(float), expected)


def test_a_linear_model_ties_on_a_line_and_the_mean_on_noise():
    x, y = linear_data()
    assert "linear" in compare(x, y, include=["network", "linear"], random_state=0).ties
    assert "mean" in compare(x, X[:, 4], include=["network", "linear", "MARS"], random_state=0).ties


def test_classes_and_a_model_with_no_probabilities():
    labels = np.array(["low", "mid", "high"])[np.digitize(Y, [-0.6, 0.6])]
    result = compare(pl.from_pandas(named(X)), pl.Series(labels), [SVC()], cv=2, random_state=0)
    assert (result.metric, len(result.errors), result.failures) == ("Log loss", 13, {})
    assert result.errors["mean"].mean() == pytest.approx(np.log(3), abs=0.02)
    assert result.to_dict()["model"][-1] == "mean"
    assert "taken as classes" in repr(compare(X, np.digitize(Y, [-0.6, 0.6]), include=[]))


@pytest.mark.parametrize("grouped", [False, True])
def test_repeated_rows_and_groups_do_not_leak(grouped):
    x, y, groups = (np.repeat(each, 5, axis=0) for each in (X[:40, :4], X[:40, 4], np.arange(40)))
    options = {"groups": groups} if grouped else {}
    result = compare(
        x + grouped * 1e-3 * X[:, :4],
        y,
        [KNeighborsRegressor(1)],
        include=["CART"],
        random_state=0,
        **options,
    )
    assert "mean" in result.ties
    assert min(each.mean() for each in result.errors.values()) > 0.8 * y.std()


def test_workers_give_the_same_result_and_a_bar_shows(capsys):
    alone, shared = (
        compare(X, np.c_[Y, -Y], include=["MARS"], n_jobs=n_jobs, random_state=0, verbose=True)
        for n_jobs in (None, 2)
    )
    assert alone.to_dict()["error"] == shared.to_dict()["error"]
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"models": [LinearRegression]}, SettingError, "is not one"),
        ({"include": ["lasso"]}, SettingError, "must be one of"),
        ({"cv": 1}, SettingError, "at least 2"),
        ({"groups": np.zeros(200)}, DataError, "too few rows or groups"),
        ({"y": np.r_[np.nan, Y[1:]]}, DataError, "first in row 0"),
        ({"X": np.where(X > 2, np.inf, X)}, DataError, "infinite"),
    ],
)
def test_mistakes_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        compare(**{"X": X, "y": Y} | arguments)


def test_leave_one_out_gives_the_pooled_rmse():
    X, y = (each[:30] for each in linear_data()[:2])
    result = compare(X, y, {"line": LinearRegression()}, cv=LeaveOneOut(), include=[])
    misses = cross_val_predict(LinearRegression(), X, y, cv=LeaveOneOut()) - y
    assert_allclose(result.errors["line"].mean(), np.sqrt(np.mean(misses**2)))


def test_more_folds_than_a_byte_counts():
    X, y = linear_data(600)
    result = compare(X, y, {"line": LinearRegression()}, cv=300, include=[])
    assert len(result.errors["line"]) == 300


def test_responses_as_people_have_them():
    X, y = (each[:60] for each in linear_data()[:2])
    with pytest.raises(DataError, match="text"):
        compare(X, [f"{each:.2f}" for each in y], include=[])
    assert compare(X[:10], np.arange(10) * 7, include=[]).metric == "RMSE"
    assert "Not scored: 1 row" in repr(compare(X, np.arange(60) == 3, include=[]))
    assert not compare(X, pd.Series(pd.qcut(y, 3)), LogisticRegression(), include=[]).failures
    assert (
        compare(X, pd.Series(np.arange(60) % 12, dtype="category"), include=[]).metric == "Log loss"
    )
