"""Tables as people have them."""

import datetime
import warnings
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from ogive.errors import DataError, DataWarning, OgiveError
from samples import named
from subjects import FRESH_X, X, every_estimator, every_regressor

LIBRARIES = [pd.DataFrame, pl.DataFrame, pa.table]


def mixed(rows, seed):
    """Each column, and each kind of missing cell, has an effect of its own."""
    rng = np.random.default_rng(seed)
    tenure = rng.choice(["owner", "renter", "other", None], rows)
    size, code = rng.standard_normal(rows), rng.integers(1, 5, rows)
    is_new, rooms, lacks = (
        rng.random(rows) < 0.5,
        rng.integers(1, 6, rows),
        rng.random((2, rows)) < 0.2,
    )
    table = pd.DataFrame(
        {
            "tenure": tenure,
            "size": np.where(lacks[0], np.nan, size),
            "code": pd.Categorical(code * 10),
            "is new": is_new,
            "rooms": pd.array(np.where(lacks[1], None, rooms), "Int64"),
        }
    )
    effects = {"owner": 1, "renter": -1, "other": 0, None: 2}
    y = np.where(lacks[0], -2, size) + np.where(lacks[1], 1, rooms / 3) + is_new - (code % 2) * 2
    return table, y + [effects[level] for level in tenure] - 0.5 + 0.1 * rng.standard_normal(rows)


TABLE, RESPONSE = mixed(800, 0)
FRESH, FRESH_RESPONSE = mixed(1000, 1)


@cache
def table_model(subject):
    return subject.fit(TABLE, RESPONSE)


@every_estimator
def test_columns_are_encoded_by_type_and_missing_cells_are_informative(subject):
    model = table_model(subject)
    assert subject.score(model, FRESH, FRESH_RESPONSE) > subject.healthy
    kinds = {name: column["kind"] for name, column in model.encoding_.items()}
    assert kinds == {
        "tenure": "levels",
        "size": "numeric",
        "code": "levels",
        "is new": "numeric",
        "rooms": "numeric",
    }
    assert model.feature_names_in_.tolist() == list(TABLE)
    assert model.measures_["validation"]["n"] in (800, 120)


def as_polars(table):
    return pl.from_pandas(table.astype({"code": str})).cast({"code": pl.Categorical})


@every_estimator
@pytest.mark.parametrize(
    "convert",
    [
        as_polars,
        lambda table: pa.concat_tables([pa.table(table[:99]), pa.table(table[99:])]),
        lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
        lambda table: table.astype(
            {"tenure": object, "is new": "boolean", "rooms": object, "size": "Float64"}
        ),
    ],
    ids=["polars", "pyarrow", "pandas-on-arrow", "objects"],
)
def test_every_library_gives_the_same_bits(subject, convert):
    expected = subject.answers(table_model(subject), FRESH)
    assert_array_equal(subject.answers(table_model(subject), convert(FRESH)), expected)
    assert_array_equal(subject.answers(subject.fit(convert(TABLE), RESPONSE), FRESH), expected)


@every_estimator
def test_a_missing_cell_that_training_never_had(subject):
    model, row = table_model(subject), FRESH[:1]
    with pytest.warns(DataWarning, match="column 'is new' has 1 missing cell"):
        filled = subject.answers(model, row.assign(**{"is new": None}))
    average = subject.answers(model, row.assign(**{"is new": TABLE["is new"].mean()}))
    assert filled == pytest.approx(average, abs=1e-5)


@every_estimator
def test_an_unseen_level_is_neutral_and_named(subject):
    model = table_model(subject)
    with pytest.warns(
        DataWarning, match=r"column 'tenure'.*'Owner '.*Did you mean 'owner'"
    ) as caught:
        neutral = subject.answers(model, FRESH.assign(tenure="Owner "))
    assert caught[0].filename == subject.answers.__code__.co_filename
    known = [
        subject.answers(model, FRESH.assign(tenure=level))
        for level in ("renter", "other", "owner", None)
    ]
    assert np.abs(neutral - np.mean(known, axis=0)).mean() < 0.2


@every_estimator
def test_an_id_is_ignored_and_rare_levels_are_pooled(subject):
    ids = [f"order {row}" for row in range(len(TABLE))]
    with pytest.warns(DataWarning, match="column 'id' is ignored"):
        model = subject.fit(TABLE.assign(id=ids), RESPONSE)
    assert_array_equal(
        subject.answers(model, FRESH.assign(id="new")), subject.answers(table_model(subject), FRESH)
    )

    table, y = mixed(4000, 2)
    table["town"] = ["capital" if row % 4 == 0 else f"village {row % 2500}" for row in range(4000)]
    model = subject.varied({} if subject.settings else {"effort": "fast"}, {"n_centers": 8})
    town = model.fit(table, subject.target(y)).encoding_["town"]
    assert (town["kept"], town["n_rare"], town["has_pool"]) == (["capital"], 1875, True)


@every_estimator
@pytest.mark.parametrize("library", LIBRARIES)
def test_numbers_held_as_text_are_never_levels(subject, library):
    text = [f"{value:.3f}" for value in X[:60, 0]]
    for cells, message in [
        ([cell.replace(".", ",") for cell in text], "'0,126' in row 0"),
        ([*text[:41], "n/a", *text[42:]], "'n/a' in row 41"),
    ]:
        with pytest.raises(
            DataError, match=f"column 'price' holds numbers as text, such as {message}"
        ):
            subject.fit(library({"price": cells, "b": X[:60, 1]}), X[:60, 2])
    with pytest.raises(DataError, match=r"column 'size' must hold numbers.*'n/a' in row 1"):
        table_model(subject).predict(FRESH[:2].assign(size=["1.5", "n/a"]))


@every_estimator
@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize(
    "form", [lambda day: day, datetime.datetime.date, str], ids=["datetime", "date", "text"]
)
def test_a_date_column(subject, library, form):
    days = [form(datetime.datetime(2024, 1, 1) + datetime.timedelta(days=row)) for row in range(40)]
    with pytest.raises(DataError, match=r"column 'sold' holds dates.*total_seconds"):
        subject.fit(library({"sold": days, "b": X[:40, 1]}), X[:40, 2])


@every_estimator
def test_columns_are_matched_by_name(subject):
    model = table_model(subject)
    shuffled = FRESH.iloc[:, ::-1].assign(extra=datetime.date(2024, 1, 1))
    assert_array_equal(subject.answers(model, shuffled), subject.answers(model, FRESH))
    with pytest.raises(DataError, match=r"lacks the columns 'size'; it has 'Size'"):
        model.predict(FRESH.rename(columns={"size": "Size"}))
    with pytest.warns(DataWarning, match="no column names"):
        assert_array_equal(subject.answers(model, FRESH.to_numpy()), subject.answers(model, FRESH))


@every_estimator
def test_labels_that_are_not_text_are_matched_too(subject):
    model, fresh = subject.fit(pd.DataFrame(X[:60]), X[:60, 0]), pd.DataFrame(FRESH_X)
    assert_array_equal(subject.answers(model, fresh.iloc[:, ::-1]), subject.answers(model, FRESH_X))


@every_estimator
def test_one_row_alone_or_in_a_batch(subject):
    model = table_model(subject)
    alone = [subject.answers(model, pd.DataFrame([row])) for row in FRESH[:70].to_dict("records")]
    assert_array_equal(np.concatenate(alone), subject.answers(model, FRESH)[:70])


@every_regressor
def test_a_response_in_another_order_than_its_table(subject):
    table = named(X[:40])
    with pytest.raises(DataError, match="same index in different orders"):
        subject.fit(table, table["a"].sort_values())


CELLS = [
    st.floats(),
    st.floats(-10, 10, width=32),
    st.integers(-(2**63), 2**63 - 1),
    st.integers(0, 3),
    st.booleans(),
    st.text(max_size=4),
    st.sampled_from(["a", "b", "größe", "1,5", "", " "]),
    st.dates(),
    st.decimals(-9, 9, places=2),
    st.binary(max_size=2),
    st.lists(st.integers(0, 1), max_size=2),
    st.none(),
]
NAMES = st.text(max_size=5) | st.sampled_from(["a b", 'x"y', "é", "^.*$", "*"])


@st.composite
def odd_tables(draw):
    rows, library = draw(st.sampled_from([1, 2, 5, 24])), draw(st.sampled_from(LIBRARIES))
    names, kinds = NAMES, st.sampled_from(CELLS[:7] * 4 + CELLS)
    if library is pd.DataFrame:
        names, kinds = (
            names | st.integers() | st.tuples(st.integers(), st.just("b")),
            kinds | st.just(st.one_of(CELLS[:7])),
        )
    columns = {
        name: draw(st.lists(draw(kinds) | st.none(), min_size=rows, max_size=rows))
        for name in draw(st.lists(names, min_size=1, max_size=4, unique=True))
    }
    return library(columns)


@every_estimator
@settings(max_examples=150)
@given(table=odd_tables())
def test_any_table_fits_or_is_refused_by_ogive(subject, table):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        try:
            model = subject.quick().fit(table, subject.target(np.cos(2.0 * np.arange(len(table)))))
        except OgiveError:
            return
        assert np.isfinite(subject.answers(model, table)).all()
