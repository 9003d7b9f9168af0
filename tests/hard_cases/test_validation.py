"""Splits that must not mislead, and awkward labels."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from ogive.errors import DataError, DataWarning
from samples import base_data, named, rmse
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import GroupKFold, ShuffleSplit
from subjects import FRESH_X, FRESH_Y, X, Y, every_classifier, every_estimator, every_regressor

ROLES = np.arange(300) % 5 // 2


@every_classifier
def test_few_positives(subject):
    cut = np.quantile(Y, 0.95)
    probabilities = subject.make().fit(X, cut < Y).predict_proba(FRESH_X)[:, 1]
    assert roc_auc_score(cut < FRESH_Y, probabilities) > 0.97
    assert log_loss(cut < FRESH_Y, probabilities) < subject.rare_log_loss


@every_classifier
def test_a_class_with_one_member_stays_in_training(subject):
    labels = np.where(Y[:201] > 0, "high", "low")
    labels[200] = "lone"
    model = subject.make().fit(X[:201], labels)
    assert model.classes_.tolist() == ["high", "lone", "low"]
    assert [model.measures_[role]["confusion"][1].sum() for role in ("train", "validation")] == [
        1,
        0,
    ]


@every_classifier
def test_separable_classes(subject):
    apart = X[:200] + 10 * (X[:200, :1] > 0)
    model = subject.fit(apart, X[:200, 0])
    assert subject.score(model, apart, X[:200, 0]) == 1
    assert np.isfinite(model.predict_log_proba(np.vstack([apart, 1e6 * apart]))).all()


@every_classifier
@pytest.mark.parametrize(
    ("make", "low", "high"),
    [
        (np.array, "no", "yes"),
        (list, False, True),
        (np.array, -1, 7),
        (pl.Series, "no", "yes"),
        (pa.array, False, True),
        (lambda labels: pd.Series(labels, dtype="Int64"), 3, 10),
        (lambda labels: pd.Series(pd.Categorical(labels, ["yes", "unused", "no"])), "no", "yes"),
    ],
)
def test_predictions_keep_the_type_of_the_labels(subject, make, low, high):
    model = subject.make().fit(X[:60], make([high if value > 0 else low for value in X[:60, 0]]))
    rows = [[-2, 0, 0, 0, 0], [2, 0, 0, 0, 0]]
    for labels in (model.classes_.tolist(), model.predict(rows).tolist()):
        assert [(label, type(label)) for label in labels] == [(low, type(low)), (high, type(high))]
    assert model.predict_proba(rows).argmax(axis=1).tolist() == [0, 1]


@every_classifier
def test_one_class_only(subject):
    with pytest.raises(DataError, match=r"only one class \('ok'\)"):
        subject.make().fit(X, ["ok"] * len(X))


@every_estimator
def test_rows_sorted_by_y(subject):
    order = np.argsort(Y)
    subject.assert_healthy(subject.fit(X[order], Y[order]))


@every_regressor
@pytest.mark.parametrize("near_copies", [False, True])
def test_repeated_rows_do_not_leak(subject, near_copies):
    ratios = []
    for seed in range(3):
        distinct, y = base_data(150, seed + 2, noise=1)
        rows = np.random.default_rng(seed).permutation(np.repeat(np.arange(150), 10))
        jitter = 1e-3 * near_copies * base_data(1500)[0]
        model = subject.fit(distinct[rows] + jitter, y[rows], groups=rows if near_copies else None)
        fresh, fresh_y = base_data(3000, 1, noise=1)
        ratios.append(model.measures_["validation"]["rmse"] / rmse(model.predict(fresh), fresh_y))
    assert 0.8 < np.mean(ratios) < 1.25


@every_estimator
@pytest.mark.parametrize("as_counts", [False, True])
def test_rows_that_repeat_by_nature(subject, as_counts):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"shift": rng.choice(list("ABC"), 3000), "line": rng.choice(list("WXYZ"), 3000)}
    )
    chance = pd.Series(rng.permutation(np.linspace(0.1, 0.9, 12)))[
        table.groupby(["shift", "line"]).ngroup()
    ]
    table["y"] = (rng.random(3000) < chance.to_numpy()) * 1.0
    cells = table.groupby(["shift", "line"], as_index=False)["y"].mean()
    counted = table.value_counts().reset_index()
    rows, weights = (counted, counted["count"]) if as_counts else (table, None)
    model = subject.fit(rows[["shift", "line"]], rows["y"], weights)
    assert_allclose(subject.answers(model, cells).reshape(12, -1)[:, -1], cells["y"], atol=0.06)


@every_estimator
def test_test_rows_influence_nothing(subject):
    table, y = named(X[:300]).assign(kind=np.where(X[:300, 4] > 0, "p", "q")), Y[:300].copy()
    model = subject.fit(table, y, validation=ROLES)
    assert [model.measures_[role]["n"] for role in ("train", "validation", "test")] == [
        120,
        120,
        60,
    ]
    changed = table.copy()
    changed.loc[ROLES == 2, ["a", "b", "kind"]] = [1e7, np.nan, "new"]
    y[ROLES == 2] += 1e5
    other = subject.fit(changed, y, validation=ROLES)
    assert other.encoding_ == model.encoding_
    assert_array_equal(subject.answers(other, table), subject.answers(model, table))
    assert str(other.measures_["test"]) != str(model.measures_["test"])


@every_estimator
def test_every_spelling_of_the_roles_gives_one_model(subject):
    table, y = named(X[:300]), Y[:300]
    words = np.array(["Training", "VALIDATION", "test"])[ROLES]
    models = [
        subject.fit(table, y, validation=ROLES),
        subject.fit(table, y, validation=pl.Series(words)),
        subject.fit(table.assign(role=words), y, validation="role"),
        subject.fit(
            table[ROLES == 0],
            y[ROLES == 0],
            validation=(table[ROLES == 1].iloc[:, ::-1], subject.target(y[ROLES == 1])),
        ),
    ]
    for model in models[1:]:
        assert_array_equal(subject.answers(model, table), subject.answers(models[0], table))
        assert str(model.measures_["validation"]) == str(models[0].measures_["validation"])
    assert models[0].encoding_["a"]["centre"] == pytest.approx(table["a"][ROLES == 0].mean())
    with pytest.raises(DataError, match="unknown role 'holdout' in row 2"):
        subject.fit(table, y, validation=np.where(ROLES == 1, "holdout", "train"))


@every_estimator
def test_a_fraction_or_a_splitter(subject):
    model = subject.fit(X[:200], Y[:200], validation=0.25)
    assert model.measures_["validation"]["n"] == pytest.approx(50, abs=1)
    assert model.encoding_["x0"]["weight"] == model.measures_["train"]["n"]
    model = subject.fit(X[:200], Y[:200], validation=GroupKFold(3), groups=np.arange(200) // 10)
    assert model.measures_["validation"]["n"] == 200
    splitter = ShuffleSplit(3, test_size=0.5, random_state=0)
    held_out = np.unique([rows for _, rows in splitter.split(X[:200])])
    assert subject.fit(X[:200], Y[:200], validation=splitter).measures_["validation"][
        "n"
    ] == pytest.approx(len(held_out))


@every_classifier
def test_splits_are_stratified(subject):
    model = subject.make().fit(X[:200], np.arange(200) < 20, validation=0.3)
    assert model.measures_["validation"]["confusion"].sum(axis=1).tolist() == [54, 6]


@every_classifier
def test_a_class_that_only_test_rows_have(subject):
    labels = np.where(Y[:300] > 0, "high", "low")
    labels[4] = "odd"
    with pytest.warns(DataWarning, match="'odd'.* 1 row"):
        assert subject.make().fit(X[:300], labels, validation=ROLES).classes_.tolist() == [
            "high",
            "low",
        ]
