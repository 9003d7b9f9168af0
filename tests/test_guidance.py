"""Slips that are easy to make get the right answer, or a message that names them."""

import re
import sqlite3
import subprocess
from pathlib import Path

import numpy as np
import ogive
import pandas as pd
import plants
import pytest
from exported import program
from numpy.testing import assert_allclose
from ogive import NeuralClassifier, NeuralRegressor
from ogive.errors import DataError, DataWarning
from samples import base_data, named

X, y = base_data(300)
TIMES = pd.date_range("2024-03-01", periods=400, freq="30s")


def test_a_missing_cell_in_a_categorical_of_integers_is_missing():
    table = named(np.round(3 * X).astype(int))
    model, gappy = NeuralRegressor(()).fit(table, y), table.astype("category")
    gappy.iloc[3, 0] = np.nan
    with pytest.warns(DataWarning, match="1 missing cell"):
        assert_allclose(model.predict(gappy), model.predict(gappy.astype(float)))


def test_sql_takes_a_csv_files_blank_cells_as_missing(tmp_path):
    table = pd.DataFrame(
        {
            "size": np.where(X[:, 4] > 1, np.nan, 50 + X[:, 3]),
            "kind": np.where(X[:, 0] > 0, "a", None),
        }
    )
    model = NeuralRegressor(3, random_state=0).fit(table, y)
    ogive.export.to_sql(model, tmp_path / "model.sql")
    database = sqlite3.connect(":memory:")
    table.map(lambda cell: "" if pd.isna(cell) else str(cell)).to_sql("data", database)
    found = database.execute((tmp_path / "model.sql").read_text()).fetchall()
    database.close()
    assert_allclose(np.ravel(found), model.predict(table), atol=1e-9)


def test_the_manuals_c_program_drives_a_stepper(tmp_path):
    u, outputs = plants.U[["a"]].set_axis(TIMES), plants.Y.set_axis(TIMES)
    model = plants.make("narx").fit(u, outputs)
    ogive.export.to_c(model, tmp_path / "plant.c", name="plant")
    assert "once every 30 s" in (tmp_path / "plant.c").read_text()[:1500]
    page = (Path(__file__).parent.parent / "docs/shipping.md").read_text(encoding="utf-8")
    (tmp_path / "main.c").write_text(re.search(r"```c\n(.*?)```", page, re.DOTALL)[1])
    subprocess.check_call(
        [program("gcc"), "-Wall", "-Werror", "main.c", "plant.c", "-lm"], cwd=tmp_path
    )
    printed, stepper = subprocess.check_output([tmp_path / "a.out"]).split(), model.stepper()
    assert_allclose(list(map(float, printed)), [stepper.step({"a": 0.3}) for _ in range(5)])


def test_dates_as_text_and_a_forecast_that_does_not_follow_on():
    u, outputs = plants.U.set_axis(TIMES), plants.Y.set_axis(TIMES)
    with pytest.warns(DataWarning, match="dates as text"):
        plants.make("narx").fit(u.set_axis(TIMES.astype(str)), outputs.to_numpy())
    model = plants.make("recurrent").fit(u[:300], outputs[:300])
    assert model.states_ == 1
    assert "30 s apart" in repr(model.summary())
    model.forecast(5, u[300:305])
    model.forecast(5, u[350:355], after=(u[:350], outputs[:350]))
    with pytest.warns(DataWarning, match="1530 s after the last known sample"):
        model.forecast(5, u[350:355])
    kept = np.r_[:100, 110:112]
    with pytest.raises(DataError, match="only 2 samples follow the last gap"):
        model.stepper(u.iloc[kept], outputs.iloc[kept])


def test_roles_that_split_groups_and_a_name_in_place_of_a_column():
    with pytest.warns(DataWarning, match="30 groups both in training and outside it"):
        NeuralRegressor(()).fit(X, y, groups=np.arange(300) // 10, validation=np.arange(300) % 3)
    with pytest.raises(DataError, match=r"table\['a'\], not its name"):
        ogive.baselines.LinearRegression().fit(named(X), y, groups="a")


def test_codes_that_look_alike_are_not_suggested():
    model = NeuralRegressor(()).fit(pd.DataFrame({"tail": np.resize(["N18112", "N20500"], 300)}), y)
    with pytest.warns(DataWarning, match=r"known levels\.$"):
        model.predict(pd.DataFrame({"tail": ["N18121"]}))


def test_the_summary_says_where_a_column_is_limited():
    table = named(np.vstack([X, [500, 0, 0, 0, 0]]))
    summaries = [repr(NeuralRegressor(each).fit(table, [*y, 0]).summary()) for each in (2, ())]
    assert [summary.count("limited at") for summary in summaries] == [1, 0]


def test_the_report_shows_the_rarer_class_and_takes_weights(tmp_path):
    labels, weights = np.where(y > 1.5, "died", "lived").astype(object), np.append(0, np.ones(299))
    labels[0] = None
    model = NeuralClassifier(()).fit(X[:, :1], labels, weights)
    model.report(tmp_path / "page.html", X[:, :1], labels, sample_weight=weights)
    assert '"first_output": 0' in (tmp_path / "page.html").read_text(encoding="utf-8")
