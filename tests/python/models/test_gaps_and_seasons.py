"""A row with no reading is a time step, and a season is learnt apart from the trend."""

import numpy as np
import pandas as pd
import pytest
from filterpy.kalman import KalmanFilter

import stillwell as sw

NAN = np.nan
MOTION = {"F": [[1, 1], [0, 1]], "H": [1, 0], "Q": 0.001}


def test_kalman_predicts_through_a_gap():
    x = sw.Kalman(**MOTION).update_many([0, 2, 4, 6, NAN, NAN, NAN, 14])
    np.testing.assert_allclose(x["x0"], 2 * np.arange(8), atol=1e-6)
    assert x["x1"][-1] == pytest.approx(2)


def test_kalman_with_gaps_equals_filterpy():
    random = np.random.default_rng(1)
    readings = np.where(random.random(200) < 0.3, NAN, np.arange(200) + random.normal(size=200))
    peer = KalmanFilter(2, 1)
    peer.F, peer.H, peer.Q = np.array(MOTION["F"]), np.array([[1, 0]]), 0.001 * np.eye(2)
    means, covariances, *_ = peer.batch_filter([None if np.isnan(z) else z for z in readings])
    found = sw.Kalman(**MOTION, P0=1).update_many(readings)
    np.testing.assert_allclose(found["x0"], means[:, 0, 0], rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(found["var1"], covariances[:, 1, 1], rtol=1e-9)


def test_holt_winters_keeps_its_phase_through_a_gap():
    series = np.tile([1.0, 5, 9, 3], 10)
    gappy = np.where(np.isin(np.arange(40), [13, 14, 22]), NAN, series)
    forecast = sw.HoltWinters(seasonality=4).update_many(gappy)["forecast"]
    np.testing.assert_allclose(forecast[8:], series[8:])


@pytest.mark.parametrize("multiplicative", [False, True])
@pytest.mark.parametrize(("season", "slope"), [(52, 0.1), (7, -0.2), (24, 2)])
def test_the_first_season_is_detrended(season, slope, multiplicative):
    i = np.arange(6 * season)
    wave = np.sin(2 * np.pi * i / season)
    series = (100 + slope * i) * (1 + wave / 10) if multiplicative else 100 + slope * i + 10 * wave
    model = sw.HoltWinters(seasonality=season, beta=0.05, multiplicative=multiplicative)
    assert np.abs(model.update_many(series)["residual"][season + 1 :]).max() < 1e-6


@pytest.mark.parametrize("rows", range(1, 10))
def test_the_trend_can_be_taken_away_at_any_point_of_the_start(rows):
    series = np.tile([1.0, 5, 9, 3], 10)
    for part, trend in ((series[:rows], {"beta": 0.1}), (series[rows:], {})):
        stages = {"h": sw.HoltWinters(seasonality=4, **trend).on("x")}
        with sw.Pipeline(stages=stages, store="state", evolve=True) as pipe:
            out = pipe.process({"x": part})
    np.testing.assert_allclose(out["h_forecast"][-20:], series[-20:])


@pytest.mark.parametrize("shift", range(4))
def test_a_multiplicative_season_may_have_a_zero(shift):
    series = np.tile(np.roll([0.0, 10, 40, 10], shift), 8)
    forecast = sw.HoltWinters(seasonality=4, multiplicative=True).update_many(series)["forecast"]
    np.testing.assert_allclose(forecast[4:], series[4:], atol=1e-9)


@pytest.mark.parametrize("start", ["2026-03-24", "2026-10-20"])
def test_a_daily_season_follows_local_time(start):
    times = pd.date_range(start, periods=24 * 10, freq="h", tz="Europe/Paris")
    frame = pd.DataFrame({"t": times, "x": np.where((times.hour >= 8) & (times.hour < 18), 9.0, 1)})
    stages = {"h": sw.HoltWinters(seasonality=24, step="1h").on("x")}
    out = sw.Pipeline(time="t", timezone="Europe/Paris", stages=stages).process(frame)
    np.testing.assert_allclose(out.h_residual[24:], 0, atol=1e-9)


@pytest.mark.parametrize("optimizer", ["sgd", "adam", "adagrad"])
@pytest.mark.parametrize("columns", [30, 300])
def test_rare_indicators_are_no_worse_than_a_constant(columns, optimizer):
    random, rows = np.random.default_rng(columns), 30_000
    level = random.integers(0, columns, rows)
    y = random.random(rows) < 1 / (1 + np.exp(3.7 - 0.7 * random.normal(size=columns)[level]))
    model = sw.LogisticRegression(optimizer=optimizer)
    p = model.update_many(np.eye(columns)[level], y)["prediction"]

    def loss(p):
        return -np.mean(np.where(y, np.log(p), np.log1p(-p)))

    assert loss(p) <= loss(np.full(rows, y.mean()))
