"""Awkward numbers. Warnings are errors here, so each test also shows that there is none."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from ogive.errors import DataError
from samples import named, rmse
from scipy import sparse
from subjects import (
    FRESH_X,
    FRESH_Y,
    X,
    Y,
    clean_model,
    every_estimator,
    every_neural,
    every_regressor,
)


@every_estimator
def test_a_healthy_fit(subject):
    subject.assert_healthy(clean_model(subject))


@every_estimator
@pytest.mark.parametrize(
    "change", [lambda X: X + 1e9 * np.eye(5)[0], lambda X: X * 1e-9], ids=["offset", "tiny"]
)
def test_the_scale_of_x(subject, change):
    subject.assert_healthy(subject.fit(change(X)), change(FRESH_X))


@every_regressor
@pytest.mark.parametrize(("factor", "shift"), [(1e6, 0), (1e-3, 1e7)])
def test_the_scale_of_y(subject, factor, shift):
    subject.assert_healthy(subject.fit(X, Y * factor + shift), y=FRESH_Y * factor + shift)


@every_estimator
def test_constant_columns_are_ignored_whatever_they_hold_later(subject):
    rounded = np.where(np.arange(len(X)) % 2, 0.3, 0.1 + 0.2)
    model = subject.fit(np.column_stack([X, np.tile([0, 2024, 0.1], (len(X), 1)), rounded]))
    later = np.column_stack([FRESH_X, np.tile([1e12, np.nan, np.inf, -7], (len(FRESH_X), 1))])
    assert_array_equal(
        subject.answers(model, later), subject.answers(clean_model(subject), FRESH_X)
    )


@every_estimator
def test_duplicate_columns(subject):
    columns = [0, 1, 2, 3, 4, 0, 3]
    subject.assert_healthy(subject.fit(X[:, columns]), FRESH_X[:, columns])


@every_regressor
def test_constant_y(subject):
    assert_array_equal(subject.fit(X[:200], np.full(200, 0.1)).predict(FRESH_X), 0.1)


@every_estimator
@pytest.mark.parametrize("rows", [1, 2, 3])
def test_very_few_rows(subject, rows):
    y = np.array([2.0, -1.0, 4.0])[:rows]
    if subject.classifies and rows == 1:
        with pytest.raises(DataError, match="one class"):
            subject.fit(X[:1], y)
        return
    model = subject.fit(X[:rows], y)
    assert list(model.measures_) == ["train"]
    assert np.isfinite(subject.answers(model, FRESH_X)).all()
    if not subject.classifies:
        assert model.predict(X[:rows]).mean() == pytest.approx(y.mean(), abs=0.01)


@every_regressor
def test_far_more_columns_than_rows(subject):
    rng = np.random.default_rng(0)
    wide, y = rng.standard_normal((1050, 1000)), rng.standard_normal(1050)
    predictions = subject.fit(wide[:50], y[:50]).predict(wide[50:])
    assert rmse(predictions, y[:50].mean()) < 0.35


@every_estimator
def test_a_typing_slip(subject):
    slipped = X.copy()
    slipped[17, 0] = 1e6
    subject.assert_healthy(subject.fit(slipped))


@every_estimator
def test_infinite_x(subject):
    table = named(X.copy())
    table.loc[[12, 40], "c"] = [np.inf, -np.inf]
    with pytest.raises(DataError, match=r"column 'c' has 2 values .* inf in row 12"):
        subject.fit(table)
    with pytest.raises(DataError, match=r"column 'x2' has 2 values .* inf in row 12"):
        clean_model(subject).predict(table.to_numpy())


@every_estimator
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_missing_or_infinite_y(subject, value):
    y = np.array(subject.target(Y), float)
    y[[7, 9, 500]] = value
    with pytest.raises(DataError, match=r"y has 3 .* row 7"):
        subject.make().fit(X, y)


def misaligned(array):
    copy = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


LAYOUTS = [
    np.asfortranarray,
    lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
    lambda a: a[::-1].copy()[::-1],
    lambda a: np.broadcast_to(a, a.shape),
    misaligned,
    lambda a: a.astype(">f8"),
    lambda a: a.astype(np.int16),
    lambda a: a.astype(np.float32),
    lambda a: a.astype(object),
    lambda a: a.tolist(),
]


@every_estimator
def test_every_layout_gives_the_same_bits(subject):
    whole, y, weights = np.round(X[:100] * 100), np.round(Y[:100] * 100), 1.0 + np.arange(100) % 3
    y, model = subject.target(y), subject.quick()
    expected = subject.answers(model.fit(whole, y, weights), whole)
    for layout in LAYOUTS:
        given = layout(whole.copy())
        model.fit(given, y if subject.classifies else layout(y), layout(weights))
        assert_array_equal(subject.answers(model, given), expected)
        assert_array_equal(given, whole)


@every_estimator
def test_a_sparse_matrix_is_refused_clearly(subject):
    with pytest.raises(DataError, match=r"sparse.*toarray"):
        subject.fit(sparse.csr_array(X))


@every_estimator
def test_weight_zero_is_as_if_dropped(subject):
    junk = np.tile([1e9, np.inf, np.nan, -3, 0], (50, 1))
    y = np.append(np.full(50, np.nan), subject.target(Y))
    model = subject.make().fit(np.vstack([junk, X]), y, np.repeat([0, 1], [50, len(X)]))
    assert_array_equal(
        subject.answers(model, FRESH_X), subject.answers(clean_model(subject), FRESH_X)
    )


@every_neural
@pytest.mark.parametrize(
    "settings", [{"hidden": 3, "solver": "lbfgs"}, {"hidden": 3}, {"hidden": ()}], ids=repr
)
def test_weight_two_is_as_if_repeated(subject, settings):
    counts, y = 1 + np.arange(200) % 2, subject.target(Y[:200])
    is_solved_directly = settings == {"hidden": ()} and not subject.classifies
    settings = settings | {"early_stopping": False, "max_iter": None if is_solved_directly else 20}
    models = [subject.make(**settings) for _ in range(2)]
    models[0].fit(X[:200], y, counts)
    models[1].fit(X[:200].repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(*(subject.answers(model, FRESH_X) for model in models), atol=1e-7)


@every_estimator
@pytest.mark.parametrize("scale", [1e-3, 1e4])
def test_the_scale_of_the_weights(subject, scale):
    subject.assert_healthy(subject.fit(X, Y, np.full(len(X), scale)))


@every_estimator
@pytest.mark.parametrize(
    ("first", "rest", "message"),
    [(-1, 1, "negative.* row 0"), (np.nan, 1, "missing"), (0, 0, "zero")],
)
def test_impossible_weights(subject, first, rest, message):
    with pytest.raises(DataError, match=message):
        subject.fit(X, Y, np.repeat([first, rest], [1, len(X) - 1]))
