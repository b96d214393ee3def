"""`seasonal` on series with known parts, beside statsmodels' MSTL, and in front of detectors."""

import datetime

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from statsmodels.tsa.seasonal import MSTL

import stillwell as sw

WEEK = 168


def times_of(hours):
    return np.datetime64("2024-01-01", "ns") + np.round(hours * 3600).astype("m8[s]")


def season_of(hours):
    turn = 2 * np.pi * hours
    return 10 * np.sin(turn / 24) + 3 * np.cos(turn / 12) + 4 * np.sin(turn / WEEK)


def truth_of(hours):
    return 100 + 0.01 * hours + season_of(hours)


def noise(rows, seed=0):
    return np.random.default_rng(seed).normal(size=rows)


def decompose(values, hours):
    return sw.Seasonal().update_many(values, times_of(hours))


def rms(errors):
    return np.sqrt(np.nanmean(errors**2))


def test_the_parts_are_as_near_the_truth_as_those_of_mstl():
    hours = np.arange(12 * WEEK)
    season, trend = season_of(hours), 100 + 0.01 * hours
    x = trend + season + noise(len(hours))
    ours, theirs = decompose(x, hours), MSTL(x, periods=(24, WEEK)).fit()
    late = hours >= 4 * WEEK
    assert rms((ours["season"] - season)[late]) < rms((theirs.seasonal.sum(1) - season)[late])
    assert rms((ours["trend"] - trend)[late]) < 1.5 * rms((theirs.trend - trend)[late])


def test_the_parts_add_up_after_two_cycles():
    hours = np.arange(4 * WEEK)
    x = truth_of(hours) + noise(len(hours))
    out = decompose(x, hours)
    for column in out.values():
        np.testing.assert_array_equal(np.isnan(column), hours < 2 * WEEK)
    np.testing.assert_array_equal(out["expected"], out["trend"] + out["season"])
    np.testing.assert_array_equal(out["residual"], x - out["expected"])


@pytest.mark.parametrize("periods", [7, 52.18, [24, 168], [100, 24], [7, 365.25]])
def test_periods_in_rows_count_missing_rows(periods):
    rows = np.arange(6000)
    truth = 0.01 * rows + sum(8 * np.cos(2 * np.pi * rows / p) for p in np.atleast_1d(periods))
    x = np.where(noise(len(rows), 1) > 1.3, np.nan, truth + noise(len(rows)))
    out = sw.Seasonal(periods).update_many(x)
    assert np.isfinite(out["expected"][800:]).all()
    assert rms((out["expected"] - truth)[2000:]) < 0.3


SAMPLINGS = {
    "a minute": np.arange(5 * WEEK * 60) / 60,
    "a day": np.arange(400) * 24.0 + 10,
    "jittered": np.arange(20 * WEEK) + np.random.default_rng(1).uniform(-0.2, 0.2, 20 * WEEK),
    "random": np.random.default_rng(2).exponential(0.5, 40 * WEEK).cumsum(),
    "a gap of three weeks": np.r_[0:1000, 1500:3000],
    "a gap in the warm-up": np.r_[0:20, 900:3000],
    "office hours": np.array([h for h in range(40 * WEEK) if 9 <= h % 24 < 18 and h % WEEK < 120]),
}


@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_any_sampling_leaves_only_the_noise(sampling):
    hours = SAMPLINGS[sampling]
    out = decompose(truth_of(hours) + noise(len(hours)), hours)
    late = slice(len(hours) // 2, None)
    assert np.sqrt(np.mean((out["expected"] - truth_of(hours))[late] ** 2)) < 0.4
    assert np.std(out["score"][late]) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("row", [0, 30, 200, 335, 400, 1000])
def test_a_spike_leaves_no_mark(row):
    hours = np.arange(10 * WEEK)
    x = truth_of(hours) + noise(len(hours))
    clean = decompose(x, hours)
    x[row] = 1e6
    assert np.nanmax(np.abs(decompose(x, hours)["expected"] - clean["expected"])) < 0.5


@pytest.mark.parametrize("shift", [-3, 20, 1000])
@pytest.mark.parametrize("row", [700, 1030, 1160, 1500, 1620])
def test_the_trend_follows_a_level_shift(row, shift):
    hours = np.arange(16 * WEEK)
    truth = truth_of(hours) + shift * (hours >= row)
    error = decompose(truth + noise(len(hours)), hours)["expected"] - truth
    assert np.mean(error[row : row + 12]) == pytest.approx(-shift, abs=1)
    assert rms(error[row + 96 : row + 96 + 2 * WEEK]) < 0.6


@pytest.mark.parametrize("start", ["2026-02-01", "2026-09-01"])
def test_seasons_follow_local_time(start):
    times = pd.date_range(start, periods=12 * WEEK, freq="h", tz="Europe/Paris")
    x = 20 * ((times.hour >= 8) & (times.hour < 18)) + 0.1 * noise(len(times))
    pipeline = sw.Pipeline(time="t", timezone="Europe/Paris", stages={"s": sw.Seasonal().on("x")})
    out = pipeline.process(pd.DataFrame({"t": times, "x": x}))
    assert out.s_residual.abs().max() < 1


@pytest.mark.parametrize("detector", [sw.Cusum, sw.Ks, sw.Bocpd, sw.Anomaly])
def test_a_detector_behind_it_is_quiet_from_the_start(detector):
    hours = np.arange(5000)
    alarms = 0
    for seed in range(12):
        x = truth_of(hours) + noise(len(hours), seed)
        alarms += (sw.Seasonal() | detector()).update_many(x, times_of(hours))["alarm"].sum()
    assert alarms < 6


def test_a_detector_behind_it_sees_a_lasting_shift():
    hours = np.arange(2200)
    found = 0
    for seed in range(20):
        correlated = lfilter([np.sqrt(1 - 0.7**2)], [1, -0.7], noise(len(hours), seed))
        x = truth_of(hours) + correlated + 4 * (hours >= 2000)
        found += (sw.Seasonal([24, WEEK]) | sw.Cusum()).update_many(x)["alarm"][2000:].any()
    assert found >= 18


def test_periods_may_be_one_or_a_list_of_any_spelling():
    assert sw.Seasonal(datetime.timedelta(days=1)).description == sw.Seasonal(["24h"]).description


@pytest.mark.parametrize(
    ("periods", "message"),
    [
        ([], "from 1 to 8"),
        ([24, "1d"], "all numbers of rows, or all durations"),
        ([24, 24], "same length twice"),
        (1, "periods must be"),
        (["1s", "1d"], "10,000 times"),
    ],
)
def test_bad_periods_are_refused(periods, message):
    with pytest.raises(ValueError, match=message):
        sw.Seasonal(periods)


def test_the_default_periods_need_times():
    with pytest.raises(ValueError, match="time"):
        sw.Seasonal().update_many(noise(10))
