"""Every estimator says when a row is outside what it has seen."""

import pickle

import numpy as np
import pandas as pd
import pytest
from ogive.errors import ExtrapolationError, ExtrapolationWarning
from samples import named
from subjects import FRESH_X, X, Y, clean_model, every_estimator


def ring(rng, rows):
    angle = rng.uniform(0, 2 * np.pi, rows)
    return np.column_stack([np.cos(angle), np.sin(angle)]) + 0.07 * rng.standard_normal((rows, 2))


def clusters(rng, rows):
    return rng.standard_normal((rows, 3)) + rng.choice([-6, 6], (rows, 1)) * [1, 0, 0]


def correlated(rng, rows):
    return rng.multivariate_normal(
        np.zeros(4), np.eye(4) + np.diag([0.99, 0, 0], 1) + np.diag([0.99, 0, 0], -1), rows
    )


# (the training distribution, a point outside it with every value in range)
SHAPES = [(ring, [0, 0]), (clusters, [0, 0, 0]), (correlated, [0.8, -0.8, 0, 0])]


@every_estimator
@pytest.mark.parametrize(("draw", "hole"), SHAPES)
def test_holes_are_flagged_and_fresh_rows_are_not(subject, draw, hole):
    rng = np.random.default_rng(0)
    inputs = draw(rng, 600)
    model = subject.fit(inputs, inputs[:, 1])
    assert np.mean(model.extrapolation(draw(rng, 5000)) > 1) <= 0.02
    assert (
        np.mean(model.extrapolation(hole + 0.1 * rng.standard_normal((500, len(hole)))) > 1) >= 0.95
    )


@every_estimator
def test_the_columns_that_make_a_row_unusual(subject):
    rng = np.random.default_rng(0)
    table = named(correlated(rng, 300)).assign(kind=rng.choice(["p", "q"], 300))
    model = subject.fit(table, table["c"].to_numpy())
    odd = pd.DataFrame(
        [[1, -1, 0, 0, "p"], [0, 0, 0, 9, "q"], [0, 0, 0, 0, "new"]], columns=table.columns
    )
    shares, scores = pd.DataFrame(model.extrapolation_by_column(odd)), model.extrapolation(odd)
    assert scores.min() > 1
    assert shares.sum(axis=1).tolist() == pytest.approx(scores)
    assert [list(row.index[row > 0.2 * row.sum()]) for _, row in shares.iterrows()] == [
        ["a", "b"],
        ["d"],
        ["kind"],
    ]


@every_estimator
def test_prediction_can_warn_or_raise(subject):
    model, rows = (
        pickle.loads(pickle.dumps(clean_model(subject))),
        np.array([[0, 0, 0, 0, 0], [0, 0, 12, 0, 0]]),
    )
    assert len(model.predict(rows)) == 2
    with pytest.warns(ExtrapolationWarning, match=r"1 row outside.*row 1.*column 'x2'"):
        model.set_params(on_extrapolation="warn").predict(rows)
    with pytest.raises(ExtrapolationError, match="row 1"):
        model.set_params(on_extrapolation="raise").predict(rows)
    assert len(model.predict(rows[:1])) == 1


@every_estimator
def test_a_stream_extends_what_has_been_seen_only_if_the_model_can_learn_there(subject):
    model = subject.make().partial_fit(X, subject.target(Y))
    moved = 0.5 * FRESH_X + [6, 0, 0, 0, 0]
    assert np.mean(model.extrapolation(moved) > 1) > 0.95
    for start in range(0, 400, 10):
        model.partial_fit(moved[start : start + 10], subject.target(Y[start : start + 10]))
    assert np.mean(model.extrapolation(FRESH_X) > 1) < 0.02
    flagged = np.mean(model.extrapolation(moved) > 1)
    assert flagged > 0.95 if hasattr(model, "centers_") else flagged < 0.02
    assert model.extrapolation([[0, 9, 0, 0, 0]]) > 1


@every_estimator
def test_new_levels_are_not_flagged_where_they_are_routine(subject):
    towns = np.random.default_rng(0).zipf(1.5, len(X)).astype(str)
    table = named(X).assign(town=np.char.add("town ", towns))
    assert np.mean(subject.fit(table[:300], Y[:300]).extrapolation(table[300:]) > 1) < 0.03


@every_estimator
def test_a_few_rows_are_inside_their_own_range(subject):
    assert subject.fit(X[:3], [1.0, -1.0, 2.0]).extrapolation(X[:3]).max() <= 1
