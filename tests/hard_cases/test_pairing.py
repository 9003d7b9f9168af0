"""Arguments with an entry for each row: their order, their columns' names, and the offset."""

import dask.dataframe as dd
import numpy as np
import ogive
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from ogive import NeuralClassifier, NeuralRegressor, RBFRegressor, baselines, plots
from ogive.errors import DataError

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(120, 2)), columns=["a", "b"])
Y = (2 * X["a"] - X["b"]).rename("y")
THIRDS = pd.Series(np.arange(120) % 3)
SORTED = X.sort_values("a")
IN_LINE = Y.loc[SORTED.index]
COUNTS = pd.Series(RNG.poisson(np.exp(3 + X["a"] / 2)))


def linear():
    return NeuralRegressor((), alpha=0)


def fitted():
    return linear().fit(X, Y)


def lazy(table):
    return dd.from_pandas(table, 3)


MISPAIRED = {
    "y": lambda: linear().fit(SORTED, Y),
    "y as a table": lambda: linear().fit(SORTED, Y.to_frame()),
    "labels": lambda: NeuralClassifier(()).fit(SORTED, Y > 0),
    "weights": lambda: linear().fit(SORTED, IN_LINE, THIRDS),
    "weights against y": lambda: linear().fit(SORTED.to_numpy(), IN_LINE, THIRDS),
    "offset": lambda: linear().fit(SORTED, IN_LINE, offset=Y),
    "groups": lambda: RBFRegressor().fit(SORTED, IN_LINE, groups=THIRDS),
    "roles": lambda: linear().fit(SORTED, IN_LINE, validation=THIRDS),
    "pair": lambda: linear().fit(X, Y, validation=(SORTED, Y)),
    "repeated labels": lambda: linear().fit(X.set_axis(THIRDS), Y.set_axis(sorted(THIRDS))),
    "two levels": lambda: linear().fit(
        X.set_index([THIRDS, X.index]), Y.set_axis([THIRDS, X.index]).sort_index()
    ),
    "partial_fit": lambda: NeuralRegressor(2).partial_fit(SORTED, Y),
    "score": lambda: fitted().score(SORTED, Y),
    "accuracy": lambda: NeuralClassifier(()).fit(X, Y > 0).score(X, Y > 0, THIRDS[::-1]),
    "evaluate": lambda: fitted().evaluate(SORTED, Y),
    "importance": lambda: fitted().importance(SORTED, IN_LINE, THIRDS),
    "plot": lambda: plots.residuals(fitted(), SORTED, Y),
    "predict": lambda: fitted().predict(SORTED, offset=Y),
    "gradient": lambda: fitted().gradient(SORTED, offset=Y),
    "baseline": lambda: baselines.PLS().fit(SORTED, Y),
    "baseline's score": lambda: baselines.PLS().fit(X, Y).score(SORTED, Y),
    "compare": lambda: ogive.compare(SORTED, IN_LINE, groups=THIRDS),
    "kmeans": lambda: ogive.kmeans(SORTED, 2, sample_weight=THIRDS),
    "network": lambda: ogive.Network(2, 2).loss_and_gradient(SORTED, Y),
    "series": lambda: ogive.NARX().fit(X, IN_LINE),
    "times": lambda: ogive.RecurrentRegressor(continuous=True).fit(
        X, Y, pd.Series(range(120), SORTED.index)
    ),
    # Dask sorts the rows by their index.
    "dask": lambda: linear().fit(lazy(SORTED), IN_LINE),
}


@pytest.mark.parametrize("case", MISPAIRED)
def test_the_same_index_in_another_order_is_refused(case):
    with pytest.raises(DataError, match=r"different orders.*\.loc\[.*\.index\].*\.to_numpy\(\)"):
        MISPAIRED[case]()


@pytest.mark.parametrize("index", [range(1, 121), [f"r{row}" for row in range(120)]])
def test_other_labels_are_paired_by_position(index):
    assert_allclose(linear().fit(SORTED, IN_LINE.set_axis(index)).coef_, [2, -1])


@pytest.mark.parametrize("make", [linear, baselines.LinearRegression])
def test_score_matches_responses_by_name(make):
    both = pd.DataFrame({"p": Y, "q": -Y})
    model = make().fit(X, both)
    assert model.score(X, both[["q", "p"]]) == pytest.approx(1)
    with pytest.raises(DataError, match="y has the columns 'p', 'r'"):
        model.score(X, both.rename(columns={"q": "r"}))
    if make is linear:
        assert model.score(lazy(X), lazy(both[["q", "p"]])) == pytest.approx(1)


FORGETFUL = {
    "predict": lambda model: model.predict(X),
    "lazily": lambda model: model.predict(lazy(X)),
    "predict_one": lambda model: model.predict_one({"a": 0, "b": 0}),
    "predict_interval": lambda model: model.predict_interval(X),
    "gradient": lambda model: model.gradient(X),
    "score": lambda model: model.score(X, COUNTS),
    "evaluate": lambda model: model.evaluate(X, COUNTS),
    "plot": lambda model: plots.residuals(model, X, COUNTS),
    "partial_fit": lambda model: model.partial_fit(X, COUNTS),
    "warm_start": lambda model: model.set_params(warm_start=True).fit(X, COUNTS),
    "distill": lambda model: model.distill(2, X, COUNTS),
}


def with_offset():
    return NeuralRegressor(2, loss="poisson", random_state=0).fit(X, COUNTS, offset=3)


@pytest.mark.parametrize("case", FORGETFUL)
def test_a_forgotten_offset_is_refused(case):
    with pytest.raises(DataError, match=r"fitted with an offset.*offset=0"):
        FORGETFUL[case](with_offset())


def test_an_offset_of_zero_gives_the_rate_and_made_up_rows_need_none():
    from matplotlib.figure import Figure

    model = with_offset()
    assert_allclose(model.predict(X, offset=0) * np.exp(3), model.predict(X, offset=3), rtol=1e-5)
    plots.profiler(model, level=0.5, ax=Figure().subplots())
    small = model.distill(2, X, COUNTS, offset=3)
    assert_array_equal(
        small.distillation_["error_before"], model.evaluate(X, COUNTS, offset=3)["rmse"]
    )
    with pytest.raises(DataError, match="fitted with an offset"):
        model.set_params(warm_start=True).fit(X, COUNTS, offset=3).predict(X)
