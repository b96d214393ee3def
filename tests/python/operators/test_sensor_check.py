"""`sensor_check` on the sensor-fault benchmark, and on series that only look faulty."""

import numpy as np
import pandas as pd
import pytest

import faults
import stillwell as sw
from support import data_file

HOURS = np.arange(8760)


def times_of(rows, seconds=3600):
    return np.datetime64("2024-01-01", "ns") + (np.arange(rows) * seconds).astype("m8[s]")


def check(values, seconds=3600):
    return sw.SensorCheck().update_many(values, times_of(len(values), seconds))


def rows_of(flags):
    return np.flatnonzero(flags).tolist()


def daily(rows=3000, seconds=3600):
    cycle = 10 * np.sin(2 * np.pi * np.arange(rows) * seconds / 86400)
    return 20 + cycle + 0.3 * np.random.default_rng(0).normal(size=rows)


def solar():
    sun = np.sin(2 * np.pi * (HOURS - 6) / 24) + 0.3 * np.sin(2 * np.pi * HOURS / 8760)
    return np.round(np.maximum(sun, 0) * np.random.default_rng(0).uniform(300, 500, len(HOURS)))


def shop():
    is_open = (HOURS % 24 >= 9) & (HOURS % 24 < 17) & (HOURS % 168 < 120)
    return np.random.default_rng(0).poisson(200 * is_open).astype(float)


def alarms(values, times):
    return sw.SensorCheck().update_many(values, times)["alarm"]


def test_it_meets_the_goals_of_the_benchmark():
    series = faults.weather(data_file("weather.csv"))
    result = faults.measure_all(alarms, series, runs=10, seed=1000).mean()
    assert result["stuck"] >= 0.99
    assert result["spike"] >= 0.99
    assert result["step"] >= 0.97
    assert result["swap"] >= 0.6
    assert result["alarms"] <= 7


def test_stuck_faults_do_not_become_normal_in_whole_degrees():
    series = faults.in_whole_celsius(faults.weather(data_file("weather.csv"), ["temp", "dewp"]))
    result = faults.measure_all(alarms, series, runs=4, seed=1000).mean()
    assert result["stuck"] >= 0.98
    assert result["alarms"] <= 7


def test_a_meter_that_stands_still_each_weekend_is_not_stuck():
    assert not check(shop().cumsum())["stuck"][6 * 168 :].any()


@pytest.mark.parametrize("seconds", [60, 3600])
@pytest.mark.parametrize("disturbance", ["garbage", "another unit"])
def test_it_recovers_from_another_scale(disturbance, seconds):
    x = daily(4000, seconds)
    if disturbance == "garbage":
        x[2928:3000] = np.random.default_rng(0).uniform(0, 65535, 72)
    else:
        x[:3000] *= 100
    x[3200] += 15
    assert rows_of(check(x, seconds)["alarm"][3100:3300]) == [100]


@pytest.mark.parametrize(
    ("draw", "most"),
    [
        (lambda r, n: r.standard_t(3, n), 7),
        (lambda r, n: r.lognormal(size=n), 3),
        (lambda r, n: r.negative_binomial(0.5, 0.1, n).astype(float), 3),
    ],
)
def test_heavy_tails_raise_few_alarms_in_10000_rows(draw, most):
    assert check(draw(np.random.default_rng(0), 100_000))["alarm"].sum() / 10 < most


@pytest.mark.parametrize("seconds", [1, 60, 3600, 86400])
def test_each_fault_raises_one_alarm_and_is_named(seconds):
    x = daily(seconds=seconds)
    x[600] += 15
    x[1200:1260] = x[1200]
    x[2000:] += 15
    out = check(x, seconds)
    stuck = rows_of(out["stuck"])
    assert 1200 < stuck[0] < 1224
    assert stuck == list(range(stuck[0], 1260))
    assert rows_of(out["alarm"]) == [600, stuck[0], 2000]
    assert out["spike"][600]
    assert rows_of(out["step"][1300:]) == [702]
    assert not out["step"][:1200].any()


def test_a_step_that_is_small_beside_the_noise_is_found():
    x = daily()
    x[2000:] += 0.9
    out = check(x)
    (row,) = rows_of(out["alarm"])
    assert 2000 <= row < 2048
    assert out["step"][row]


@pytest.mark.parametrize("make", [solar, shop])
def test_resting_at_zero_is_learnt_but_sticking_elsewhere_is_not(make):
    x = make()
    assert not check(x)["alarm"][3 * 168 :].any()
    noon = 30 * 168 + 12
    x[noon : noon + 48] = x[noon]
    assert check(x)["stuck"][noon : noon + 24].any()


def test_dry_weeks_are_not_stuck():
    for series in faults.weather(data_file("weather.csv"), ["precip"]):
        assert not sw.SensorCheck().update_many(series.values, series.times)["stuck"][1000:].any()


@pytest.mark.parametrize("x", [np.full(2000, 5.0), 0.1 * HOURS, np.sin(2 * np.pi * HOURS / 24)])
def test_a_series_without_noise_alarms_only_at_a_spike(x):
    x = x.copy()
    x[1500] += 50
    assert rows_of(check(x)["alarm"]) == [1500]


def test_a_wild_first_reading_does_not_hide_later_faults():
    x = daily()
    x[[0, 300]] = -9999, 45
    assert rows_of(check(x)["alarm"]) == [300]


def test_gaps_and_missing_values_are_no_faults():
    x = daily() + 0.3 * np.random.default_rng(1).normal(size=3000).cumsum()
    x[1000:1300] = np.nan
    x[np.random.default_rng(2).random(3000) < 0.2] = np.nan
    out = check(x)
    assert not out["alarm"].any()
    np.testing.assert_array_equal(np.isnan(out["score"]), np.isnan(x))


def test_the_unit_does_not_matter():
    x = daily()
    np.testing.assert_allclose(check(x * 2.0**-40)["score"], check(x)["score"], rtol=1e-9)


def test_a_change_of_clocks_is_no_fault():
    times = pd.date_range("2026-02-01", periods=12 * 168, freq="h", tz="Europe/Paris")
    x = 20 * ((times.hour >= 8) & (times.hour < 18)) + np.random.default_rng(0).normal(size=2016)
    stages = {"c": sw.SensorCheck().on("x")}
    pipeline = sw.Pipeline(time="t", timezone="Europe/Paris", stages=stages)
    assert not pipeline.process(pd.DataFrame({"t": times, "x": x})).c_alarm[168:].any()
