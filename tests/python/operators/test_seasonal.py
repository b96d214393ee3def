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


@pytest.mark.parametrize("detector", [sw.Cusum, sw.Ks, sw.Bocpd])
@pytest.mark.parametrize("periods", [24, [24, WEEK]])
def test_a_detector_behind_it_sees_a_lasting_shift(detector, periods):
    hours = np.arange(2200)
    found = 0
    for seed in range(20):
        correlated = lfilter([np.sqrt(1 - 0.7**2)], [1, -0.7], noise(len(hours), seed))
        x = 10 * np.sin(2 * np.pi * hours / 24) + correlated + 4 * (hours >= 2000)
        found += (sw.Seasonal(periods) | detector()).update_many(x)["alarm"][2000:].any()
    assert found >= 18


def test_a_shift_stays_in_the_residual_for_64_rows():
    rows = np.arange(1200)
    x = 10 * np.sin(2 * np.pi * rows / 24) + noise(len(rows)) + 20 * (rows >= 1000)
    residual = sw.Seasonal(24).update_many(x)["residual"]
    assert residual[1000:1064].min() > 15
    assert np.abs(residual[1072:]).max() < 5


# Each takes a generator and a sine wave.
UNEVEN_NOISES = {
    "counts, square": lambda r, wave: r.poisson(0.2 + 10 * (wave > 0)),
    "counts, smooth": lambda r, wave: r.poisson(10.2 + 10 * wave),
    "counts, closed at night": lambda r, wave: r.poisson(200 * (wave > 0.5)),
    "proportional": lambda r, wave: (20 + 15 * wave) * r.normal(1, 0.1, len(wave)),
    "rounded": lambda r, wave: r.normal(5 * wave, 0.5).round(),
}


@pytest.mark.parametrize("period", [288, 1440])
@pytest.mark.parametrize("name", UNEVEN_NOISES)
def test_the_score_is_alike_at_all_phases(name, period):
    rows = np.arange(144_000)
    x = UNEVEN_NOISES[name](np.random.default_rng(0), np.sin(2 * np.pi * (rows % period) / period))
    score = sw.Seasonal(period).update_many(x.astype(float))["score"]
    spreads = pd.Series(score).groupby(rows % period * 12 // period).std()
    np.testing.assert_allclose(spreads, 1, atol=0.25)
    for detector in (sw.Cusum, sw.Ks, sw.Bocpd, sw.Anomaly):
        assert detector().update_many(score)["alarm"].sum() < len(rows) / 10_000


def test_the_score_of_a_continuous_series_has_no_dither():
    hours = np.arange(6 * WEEK)
    out = decompose(truth_of(hours) + noise(len(hours)), hours)
    np.testing.assert_array_equal(np.sign(out["score"]), np.sign(out["residual"]))


@pytest.mark.parametrize(("periods", "rows"), [(24, 200), ([24, WEEK], 600)])
@pytest.mark.parametrize("end", [2000, 2050, 2100])
@pytest.mark.parametrize("disturbance", ["garbage", "zeros", "a larger unit", "a smaller unit"])
def test_the_score_recovers_from_another_scale(disturbance, end, periods, rows):
    x = 100 + 10 * np.sin(2 * np.pi * np.arange(3200) / 24) + noise(3200)
    if disturbance == "garbage":
        x[end - 100 : end] = np.random.default_rng(0).uniform(0, 65535, 100)
    else:
        x[:end] *= {"zeros": 0, "a larger unit": 0.01, "a smaller unit": 100}[disturbance]
    score = sw.Seasonal(periods).update_many(x)["score"]
    assert np.median(np.abs(score[end + 8 : end + 200])) < 6
    assert np.std(score[end + rows : end + rows + 500]) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("first", [24, 1 / 3600])
def test_bins_are_chosen_again_for_another_interval(first):
    hours = np.r_[np.arange(16) * first, np.ceil(16 * first) + np.arange(8 * WEEK)]
    out = decompose(truth_of(hours) + noise(len(hours)), hours)
    assert np.sqrt(np.mean((out["expected"] - truth_of(hours))[5 * WEEK :] ** 2)) < 0.4


def test_a_few_days_at_another_interval_keep_the_bins():
    hours = np.r_[0:1000, 1000:1072:0.1, 1072:1500]
    assert np.isfinite(decompose(truth_of(hours), hours)["expected"][2 * WEEK :]).all()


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
