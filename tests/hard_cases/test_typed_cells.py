"""Cells as people type them."""

import io
import re

import dask.dataframe as dd
import numpy as np
import ogive
import pandas as pd
import pytest
from clusters import cluster
from numpy.testing import assert_allclose, assert_array_equal
from ogive import NeuralClassifier, NeuralRegressor, baselines
from ogive._input.inspection import Inspection
from ogive._input.tables import Table
from ogive.errors import DataError, DataWarning
from sklearn.model_selection import LeaveOneGroupOut

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(120, 3)), columns=["a", "b", "c"])
Y = 2 * X["a"] - X["b"]
LABELS = pd.Series(np.where(Y > 0, "ill", "well"))
MOMENTS = pd.date_range("2015-01-08", periods=120, freq="769h 7min")


@pytest.fixture(scope="module", autouse=True)
def client():
    with cluster(1) as made:
        yield made


def linear():
    return NeuralRegressor((), alpha=0)


def lazy(table):
    return dd.from_pandas(table, 3)


def fit_to_text(cells):
    return linear().fit(X.assign(x=np.resize(cells, len(X))), Y)


@pytest.mark.parametrize("move", [lambda values: values, lazy])
def test_white_space_makes_no_class(move):
    untidy = LABELS + np.resize(["", " ", "\t", "\xa0"], 120)
    clean, model = (
        NeuralClassifier((), class_weight="balanced").fit(move(X), move(labels), validation=False)
        for labels in (LABELS, untidy)
    )
    assert list(model.classes_) == ["ill", "well"]
    assert_allclose(model.predict_proba(X), clean.predict_proba(X))
    assert model.score(X, untidy) == clean.score(X, LABELS) > 0.9


def test_a_class_with_one_spelling_keeps_it():
    model = NeuralClassifier(()).fit(X, " " + LABELS)
    assert list(model.classes_) == [" ill", " well"]
    assert model.score(X, LABELS) == np.mean(model.predict(X) == " " + LABELS) > 0.9


@pytest.mark.parametrize("validation", [0.3, LeaveOneGroupOut()])
def test_white_space_makes_no_group(validation):
    groups = pd.Series(np.repeat(list("pqrs"), 30))
    clean, untidy = (
        NeuralRegressor(2, max_iter=5, random_state=0).fit(X, Y, groups=each, validation=validation)
        for each in (groups, groups + np.resize(["", " "], 120))
    )
    assert_array_equal(untidy.predict(X), clean.predict(X))


@pytest.mark.parametrize("move", [lambda values: values, lazy])
def test_variants_of_case_get_one_warning(move):
    sex = pd.Series(np.repeat(["Male", "female", "male"], 40))
    for table, y, name in ((X.assign(sex=sex), LABELS, "column 'sex'"), (X, sex, "y")):
        with pytest.warns(DataWarning, match=f"{name} has .* case.*'Male', 'male'") as caught:
            NeuralClassifier(()).fit(move(table), move(y), validation=False)
        assert len(caught) == 1


@pytest.mark.parametrize(
    "form",
    [
        *("{:.1f} kg", "{:.0f}kg", "<{:.1f}", "{:.0f}%", "{:.0f} mg/L", "{:.1f} °C", "{:.0f} m²"),
        *("USD {:.2f}", "${:.0f}K", "{:.0f} sq ft", "5 ft {:.0f} in", "1h {:.0f}m", "{:.0f} µg/m3"),
    ],
)
def test_quantities_are_refused(form):
    with pytest.raises(DataError, match="column 'x' holds numbers"):
        fit_to_text([form.format(1.3 * row) for row in range(120)])


@pytest.mark.parametrize(
    "form",
    [
        *("%m/%d/%y", "%d %b %Y", "%b-%y", "%B %d, %Y", "%d-%b-%y", "%Y-%m", "%d%b%Y", "%B %Y"),
        *("%H:%M", "%I:%M %p", "%H:%M:%S", "%d/%m/%y %H:%M", "%a, %d %b %Y %H:%M:%S GMT", "%c"),
    ],
)
def test_dates_as_text_are_refused(form):
    with pytest.raises(DataError, match="column 'x' holds dates or times as text"):
        fit_to_text(MOMENTS.strftime(form))


@pytest.mark.parametrize(
    "levels", [["5 mg/L", "10 mg/L", "20 mg/L"], ["Jan-20", "Feb-20"], ["08:00", "16:00"]], ids=str
)
def test_a_few_quantities_or_times_are_levels_with_a_warning(levels):
    with pytest.warns(DataWarning, match="column 'x' holds .* taken as levels"):
        assert fit_to_text(levels).encoding_["x"]["kept"] == sorted(levels)


@pytest.mark.parametrize(
    "levels",
    [
        ["1st", "2nd", "3rd"],
        ["36 months", "60 months"],
        ["<18", "18-25", "26-35", "36-50", "51+"],
        ["A1", "A2", "B1"],
        ["4WD", "2WD", "FWD"],
        ["<=50K", ">50K"],
        ["jan", "feb", "may"],
        ["1 Poor", "2 Fair", "3 Good"],
        ["08:00-12:00", "12:00-16:00", "16:00-20:00"],
        [f"{row}{seat}" for row in range(1, 9) for seat in "ABC"],
    ],
    ids=lambda levels: levels[0],
)
def test_true_levels_pass_in_silence(levels):
    assert fit_to_text(levels).encoding_["x"]["kept"] == sorted(levels)


def test_real_tables_read_as_text_are_left_alone(reference_data):
    named = set()
    for path in (reference_data / "tables").glob("*.csv.gz"):
        table, inspection = pd.read_csv(path, nrows=3000), Inspection()
        Table(table).inspect(inspection)
        try:
            inspection.conclude()
        except DataError, DataWarning:
            named.add(path.name)
    # Its codes are digits, with "not_applicable" among them.
    assert named == {"anneal.csv.gz"}


def spoilt():
    text = X.round(2).astype(str)
    return X.assign(
        a=text["a"].mask(X.index == 100, "?"), b=text["b"].mask(X.index == 5, "n.a."), c=MOMENTS
    )


@pytest.mark.parametrize(
    "call",
    [
        lambda table: linear().fit(table, Y),
        lambda table: linear().fit(lazy(table), lazy(Y)),
        lambda table: linear().fit(X, Y).predict(table),
        lambda table: baselines.PLS().fit(table, Y),
        lambda table: ogive.compare(table, Y),
        lambda table: ogive.kmeans(table, 2),
        lambda table: ogive.NARX().fit(table, Y),
    ],
)
def test_one_error_names_every_bad_column(call):
    with pytest.raises(DataError) as caught:
        call(spoilt())
    for part in (
        "column 'a' .*'\\?' in row 100",
        "column 'b' .*'n.a.' in row 5",
        "column 'c' holds dates",
        re.escape('na_values=["?", "n.a."]'),
    ):
        caught.match(part)


@pytest.mark.parametrize("other", [np.inf, "?"])
@pytest.mark.parametrize("kind", [linear, baselines.PLS])
def test_infinite_columns_are_named_with_the_others(kind, other):
    table = X.assign(a=X["a"].mask(X.index == 3, np.inf), c=[other, *X["c"][1:]])
    for call in (lambda: kind().fit(table, Y), lambda: kind().fit(X, Y).predict(table)):
        with pytest.raises(DataError, match="column 'a' has 1 infinite value, first in row 3") as e:
            call()
        e.match("column 'c'")


def test_absent_columns_are_named_with_the_others():
    with pytest.raises(DataError, match=r"lacks the columns 'c'\n.*'a' must.*\n.*'b' must"):
        linear().fit(X, Y).predict(spoilt()[["a", "b"]])


def test_the_remedy_works():
    file = spoilt()[["a"]].to_csv(index=False)
    with pytest.raises(DataError, match=r'na_values="\?"'):
        linear().fit(pd.read_csv(io.StringIO(file)), Y)
    model = linear().fit(pd.read_csv(io.StringIO(file), na_values="?"), Y)
    assert model.encoding_["a"]["kind"] == "numeric"
