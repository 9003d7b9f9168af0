"""`predict_one` is `predict`, to the bit and to the warning."""

import numpy as np
import pandas as pd
import pytest
from model_zoo import MARKUP, TABLE, answers, every_kind, fitted
from numpy.testing import assert_array_equal
from ogive import NeuralRegressor
from ogive.errors import DataError, DataWarning, ExtrapolationError
from samples import base_data

X, Y = base_data(300)
ROW = TABLE.iloc[0].to_dict()


def answer(model, row):
    return getattr(model, "predict_proba_one", model.predict_one)(row)


@every_kind
def test_a_row_gets_the_bits_of_a_batch(kind, instruction_set):
    model, rows = fitted(kind)[0], TABLE.to_dict("records")
    expected = answers(model, TABLE)
    assert_array_equal([answer(model, row) for row in rows], expected)
    assert_array_equal([model.predict_one(row) for row in rows], model.predict(TABLE))
    assert_array_equal(answers(model, TABLE[:3]), expected[:3])
    for same in (
        TABLE.iloc[0],
        list(ROW.values()),
        TABLE.to_numpy()[0],
        dict(reversed(ROW.items())) | {"more": 1},
    ):
        assert_array_equal(answer(model, same), expected[0])


@pytest.mark.parametrize(
    "settings", [{}, {"hidden": (70, {"relu": 65, "tanh": 70}), "max_iter": 2}], ids=repr
)
def test_arrays_of_any_kind_in_single_precision(settings):
    model = NeuralRegressor(dtype="float32", random_state=0, **settings).fit(X, Y)
    for rows in (X, np.asfortranarray(X), X.astype(np.float32), X.astype(int), X.astype(">f8")):
        assert_array_equal([model.predict_one(row) for row in rows[:20]], model.predict(rows[:20]))
    assert type(model.predict_one(X[0])) is float


@pytest.mark.parametrize(
    ("cells", "message"),
    [({MARKUP: None}, "had none in training"), ({"kind": "Größe"}, "Did you mean 'größe'")],
)
def test_new_cells_give_predicts_answer_and_warning(cells, message):
    model = fitted("committee")[0]
    with pytest.warns(DataWarning, match=message):
        expected = model.predict(pd.DataFrame([ROW | cells] * 20))[0]
    with pytest.warns(DataWarning, match=message):
        assert model.predict_one(ROW | cells) == expected


def test_missing_cells_and_whole_number_levels_of_any_type():
    table = pd.DataFrame(
        {"size": np.where(X[:, 0] > 1, np.nan, X[:, 1]), "line": pd.Categorical(np.arange(300) % 3)}
    )
    model = NeuralRegressor(3, random_state=0).fit(table, Y)
    expected = model.predict(pd.DataFrame({"size": [np.nan], "line": [2]}))[0]
    for size, line in ((None, 2), (np.nan, 2.0), (pd.NA, np.int8(2)), (np.float32("nan"), "2")):
        assert model.predict_one({"size": size, "line": line}) == expected


def test_an_offset_and_the_extrapolation_policy_apply():
    model = NeuralRegressor((), loss="poisson").fit(X, np.exp(Y), offset=X[:, 0])
    assert model.predict_one(X[0], offset=1.5) == model.predict(X, offset=1.5)[0]
    with pytest.raises(ExtrapolationError):
        model.set_params(on_extrapolation="raise").predict_one(X[0] + 50, offset=0)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"kind": "größe"}, "lacks '</script><b>'"),
        (ROW | {"_gappy": np.inf}, "column '_gappy' has 1 value that is infinite"),
        (ROW | {"_gappy": "1,5"}, "column '_gappy' must hold numbers"),
        ([1, 2], "has 2 features"),
        (TABLE[:1], "one row"),
        (np.ones((1, 5)), "one row"),
    ],
)
def test_mistakes_are_named(row, message):
    with pytest.raises(DataError, match=message):
        fitted("linear")[0].predict_one(row)
