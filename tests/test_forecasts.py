"""Series with no inputs: seasons, trends, bands, dated tables and backtests."""

from functools import cache

import numpy as np
import ogive
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from ogive import NARX
from ogive.errors import DataError, DataWarning
from samples import rmse
from scipy.signal import lfilter


def fit(y, **settings):
    return NARX(random_state=0, **{"effort": "fast", "max_iter": 3} | settings).fit(None, y)


def noise(samples, seed=0):
    return np.random.default_rng(seed).standard_normal(samples)


def passengers(samples, seed=0):
    """Growth, with a season and noise in proportion to the level."""
    months = np.arange(samples)
    pattern = np.random.default_rng(0).normal(0, 0.15, 12)
    y = 100 * np.exp(0.012 * months + pattern[months % 12] + 0.02 * noise(samples, seed))
    return pd.Series(y, pd.date_range("1990", periods=samples, freq="MS", name="month"), name="y")


@cache
def monthly():
    return fit(passengers(96))


def test_growth_with_a_season():
    future = passengers(120)[96:]
    mean, lower, upper = monthly().forecast(24, level=0.95)
    assert monthly().seasons_ == {"y": [12]}
    assert "logarithm" in repr(monthly().summary())
    assert np.abs(mean / future - 1).mean() < 0.06
    assert np.mean((lower < future) & (future < upper)) > 0.85
    assert (upper / lower).max() < 2


@pytest.mark.parametrize(("periods", "samples"), [([17], 150), ([24, 168], 1100), ([7, 100], 700)])
def test_seasons_of_any_length_are_found_in_the_data(periods, samples):
    times = np.arange(samples + 200)
    patterns = [3 * np.sin(2 * np.pi * times / period) ** 3 for period in periods]
    truth = sum(patterns)
    model = fit((truth + 0.3 * noise(len(times)))[:samples])
    assert model.seasons_["y"][-1] == periods[-1]
    assert rmse(model.forecast(200), truth[samples:]) < 0.4


def test_a_yearly_season_in_three_years_of_days():
    days = pd.date_range("2020", periods=1200)
    truth = 10 * np.sin(2 * np.pi * days.day_of_year / 365) + 4 * (days.day_of_week > 4)
    model = fit(pd.Series(truth + noise(1200), days)[:1100])
    assert model.seasons_["y"] == [7, 365]
    assert rmse(model.forecast(100), truth[1100:]) < 1.2


@pytest.mark.parametrize("seed", range(6))
def test_the_band_of_a_random_walk(seed):
    model = fit(100 + noise(90, seed).cumsum())
    _, lower, upper = model.forecast(20, level=0.95)
    assert model.seasons_ == {"y": []}
    assert 0.65 < (upper - lower)[-1] / (2 * 1.96 * np.sqrt(20)) < 1.7


def test_bands_cover_on_short_series():
    inside = []
    for seed in range(40):
        y = 50 + np.cumsum(0.3 + lfilter([1], [1, -0.3], noise(26, seed)))
        _, lower, upper = fit(y[:20]).forecast(6, level=0.9)
        inside.append((lower < y[20:]) & (y[20:] < upper))
    assert 0.82 < np.mean(inside) < 0.98


def test_intermittent_demand_stays_above_zero():
    rng = np.random.default_rng(0)
    demand = rng.poisson(4, 90) * (rng.random(90) < 0.2)
    mean, lower, upper = fit(demand).forecast(10, level=0.95)
    assert_allclose(mean, demand.mean(), rtol=0.5)
    assert (lower == 0).all()
    assert (upper > 3).all()


def test_networks_join_where_the_series_is_nonlinear():
    y = [0.3]
    for _ in range(330):
        y.append(3.8 * y[-1] * (1 - y[-1]))
    model = fit(np.array(y[:300]), max_iter=30)
    assert_allclose(model.forecast(3), y[300:303], atol=0.03)


def test_a_skipped_date_is_a_missing_value():
    y = passengers(96)
    skipped, missing = fit(y.drop(y.index[[40, 90]])), fit(y.mask(y.index.isin(y.index[[40, 90]])))
    assert_array_equal(skipped.forecast(12), missing.forecast(12))
    assert_allclose(skipped.forecast(12), monthly().forecast(12), rtol=0.03)
    assert len(skipped.predict(None, y.drop(y.index[40]))) == 95


def test_many_skipped_days_a_late_start_and_rows_of_no_weight():
    days = pd.date_range("2024", periods=214)
    truth = pd.Series(100 + np.array([0, 5, 3, 8, 20, -30, -40])[days.day_of_week], days)
    y, future = (truth + noise(214))[:200], truth[200:]
    assert rmse(fit(y.drop(days[3:195:9])).forecast(14), future) < 0.8
    assert rmse(fit(y.mask(y.index < days[17])).forecast(14), future) < 0.8
    weighted = NARX(effort="fast", max_iter=3).fit(None, y, sample_weight=y.index != days[197])
    assert rmse(weighted.forecast(14), future) < 0.8
    with pytest.warns(DataWarning, match="as dropouts"):
        assert rmse(fit(y.mask(y.index == days[199], 0)).forecast(14), future) < 0.8


def test_a_forecast_from_another_stretch_takes_the_season_from_there():
    later = passengers(130, seed=1)
    mean = monthly().forecast(12, after=(None, later[41:118]))
    assert np.abs(mean / later[118:] - 1).mean() < 0.05
    assert_array_equal(monthly().forecast(5, after=(None, passengers(96))), monthly().forecast(5))


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2020", periods=33, freq="ME"),
        pd.DatetimeIndex(pd.date_range("2020", periods=33, freq="QS").to_numpy()),
        pd.date_range("2024-03-01", periods=33, tz="Europe/Oslo"),
        pd.DatetimeIndex(pd.date_range("2024", periods=33, freq="15min").to_numpy()),
        pd.DatetimeIndex(pd.bdate_range("2024", periods=33).to_numpy()),
        pd.date_range("2020", periods=33, freq="BME"),
        pd.period_range("2000Q1", periods=33, freq="Q", name="quarter"),
        pd.Index(pd.date_range("2024", periods=33, freq="W").date),
        pd.Index(range(1900, 2065, 5)),
    ],
    ids=[
        "months",
        "quarters",
        "zoned",
        "minutes",
        "working days",
        "closes",
        "periods",
        "dates",
        "years",
    ],
)
def test_the_table_goes_on_from_the_index(index, tmp_path):
    model = fit(pd.Series(noise(30), index[:30]))
    model.save(tmp_path / "model.ogive")
    table = ogive.load(tmp_path / "model.ogive").forecast_table(3, level=0.8)
    assert (table.index.tolist(), table.index.name) == (index[30:].tolist(), index.name)
    assert list(table) == ["prediction", "lower", "upper", "extrapolation"]
    assert_array_equal(table.to_numpy().T[:3], model.forecast(3, level=0.8))


def test_the_table_is_of_the_kind_that_was_given():
    both = pl.DataFrame({"p": noise(30), "q": noise(30, 1)})
    assert fit(both).forecast_table(2, level=None).columns == [
        "p prediction",
        "q prediction",
        "extrapolation",
    ]
    assert fit(noise(30)).forecast_table(2)["upper"].shape == (2,)


def test_a_backtest_refits_at_each_origin():
    y = passengers(96)
    result = ogive.backtest(NARX(random_state=0), y, steps=12, origins=3)
    assert (result.origins, result.season) == ([60, 72, 84], 12)
    forecasts = [
        NARX(random_state=0).fit(None, y[:end]).forecast(12, level=0.95) for end in result.origins
    ]
    errors, inside = [], []
    for end, (mean, lower, upper) in zip(result.origins, forecasts, strict=True):
        actual = y[end : end + 12].to_numpy()
        errors.append(np.abs(mean - actual) / y[:end].diff(12).abs().mean())
        inside.append((lower <= actual) & (actual <= upper))
    assert (result.mase, result.coverage) == pytest.approx((np.mean(errors), np.mean(inside)))
    assert_allclose(result.by_step["mase"], np.mean(errors, axis=0))
    assert "MASE" in repr(result)
    with pytest.raises(DataError, match="needs 100 samples"):
        ogive.backtest(NARX(), y, steps=90)
