"""Intervals, derivatives, importance and measures, for every estimator."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from ogive.errors import SettingError
from samples import named
from subjects import (
    FRESH_X,
    FRESH_Y,
    X,
    Y,
    clean_model,
    every_classifier,
    every_estimator,
    every_regressor,
)


@every_regressor
def test_intervals_cover_and_grow_away_from_the_data(subject):
    model = clean_model(subject)
    for level in (0.8, 0.95):
        low, high = model.predict_interval(FRESH_X, level).T
        # Three standard errors of a quantile of the held-out rows.
        error = 3 * np.sqrt(level * (1 - level) / model.measures_["validation"]["n"])
        assert np.mean((low < FRESH_Y) & (high > FRESH_Y)) == pytest.approx(level, abs=error)
    mean, std = model.predict(FRESH_X, return_std=True)
    assert_array_equal(mean, model.predict(FRESH_X))
    assert np.std((FRESH_Y - mean) / std) == pytest.approx(1, abs=0.25)
    assert np.diff(model.predict_interval([[0, 0, 0, 0, 15]])) > 5 * np.median(high - low)


@every_classifier
def test_probabilities_and_sets_come_true(subject):
    model, truth = clean_model(subject), subject.target(FRESH_Y) * 1
    probabilities, sets = model.predict_proba(FRESH_X)[:, 1], model.predict_set(FRESH_X, 0.99)
    assert (
        np.abs(np.bincount((10 * probabilities).astype(int), probabilities - truth)).sum()
        / len(truth)
        < 0.04
    )
    assert sets[np.arange(len(truth)), truth].mean() > 0.975
    assert 1 < sets.sum(axis=1).mean() < 1.5
    assert model.predict_set(FRESH_X, 0.99999).all()


@every_estimator
@pytest.mark.parametrize("level", [95, 0, 1, "0.95"])
def test_an_impossible_level(subject, level):
    model = clean_model(subject)
    with pytest.raises(SettingError, match="level"):
        (model.predict_set if subject.classifies else model.predict_interval)(X, level)


@every_estimator
def test_importance_finds_the_idle_column(subject):
    importance = clean_model(subject).importance(FRESH_X, subject.target(FRESH_Y))
    assert [list(importance)[at] for at in (0, -1)] == ["x3", "x4"]
    assert importance["x4"] < 0.1 * importance["x1"]


@every_estimator
def test_evaluate_gives_the_measures_of_a_fit(subject):
    table, weights, is_test = named(X[:200]), np.arange(200) % 3, np.arange(200) >= 120
    model = subject.fit(table, Y[:200], weights, validation=2 * is_test)
    measures = model.evaluate(table[is_test], subject.target(Y[:200][is_test]), weights[is_test])
    assert list(measures) == list(model.measures_["test"])
    for name, value in measures.items():
        assert_allclose(value, model.measures_["test"][name], rtol=1e-6)
    assert "Test" in str(model.summary())
    assert "Test" not in str(model.summary(test=False)) + model.summary(test=False)._repr_html_()
