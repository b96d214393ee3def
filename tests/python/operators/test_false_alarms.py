"""The four detectors that take `false_alarm_rate`, on noise of many kinds and on real weather."""

import numpy as np
import pandas as pd
import pytest

import stillwell as sw
from noises import NOISES, gaussian, with_seasons
from support import data_file

detectors = pytest.mark.parametrize("detector", [sw.Cusum, sw.Ks, sw.Bocpd, sw.Anomaly])


def alarms(detector, values):
    return np.flatnonzero(detector.update_many(values)["alarm"])


def noise(name, rows, seed=3):
    return NOISES[name](np.random.default_rng(seed), rows)


# The spread of these noises wanders, which is itself a change over a few hundred rows.
WANDERING = ("clustered volatility", "log-normal AR(1) 0.7")


@detectors
@pytest.mark.parametrize("name", NOISES)
def test_false_alarms_are_rare(detector, name):
    assert len(alarms(detector(), noise(name, 200_000))) < (50 if name in WANDERING else 20)


@detectors
@pytest.mark.parametrize("name", ["AR(1) 0.95", "Student's t, 3", "log-normal", "Poisson 0.1"])
def test_false_alarms_are_rare_in_shorter_streams(detector, name):
    assert sum(len(alarms(detector(), noise(name, 10_000, seed))) for seed in range(30)) < 30


@detectors
@pytest.mark.parametrize("name", ["Gaussian", "AR(1) 0.9", "log-normal"])
def test_false_alarms_are_rare_behind_seasonal(detector, name):
    values = with_seasons(noise(name, 200_000))
    assert len(alarms(sw.Seasonal([24, 168]) | detector(), values)) < 20


def delays(detector, carry, shift):
    """The rows up to the first alarm after a shift at row 1,000, or 201 if there is none."""
    found = []
    for seed in range(200):
        x = gaussian(np.random.default_rng(seed), 1200, carry) + np.repeat([0, shift], [1000, 200])
        found.append(min((row - 999 for row in alarms(detector(), x) if row >= 1000), default=201))
    return np.array(found)


@pytest.mark.parametrize("detector", [sw.Cusum, sw.Ks, sw.Bocpd])
def test_a_shift_is_found_in_correlated_noise(detector):
    assert np.mean(delays(detector, 0.7, 4) <= 200) >= 0.9


@pytest.mark.parametrize(
    ("detector", "published"),
    [(sw.Cusum, (23, 9, 5)), (sw.Ks, (42, 25, 19)), (sw.Bocpd, (32, 10, 5))],
)
def test_delays_on_independent_noise_are_close_to_those_of_the_first_release(detector, published):
    for shift, delay in zip((1, 2, 4), published, strict=True):
        assert np.median(delays(detector, 0, shift)) <= 1.25 * delay


@pytest.mark.parametrize(
    ("detector", "shortest"), [(sw.Cusum, 100), (sw.Ks, 300), (sw.Bocpd, 50), (sw.Bocpd, 200)]
)
@pytest.mark.parametrize("seed", range(3))
def test_frequent_shifts_do_not_pass_for_dependence(detector, shortest, seed):
    random = np.random.default_rng(seed)
    lengths = random.integers(shortest, 3 * shortest, 101)
    levels = np.cumsum(random.choice([-1, 1], 101) * random.uniform(3, 5, 101))
    found = alarms(detector(), np.repeat(levels, lengths) + random.normal(size=lengths.sum()))
    starts = np.cumsum(lengths)[:-1]
    assert sum(((found >= start) & (found < start + 50)).any() for start in starts) >= 95


@pytest.mark.parametrize("detector", [sw.Cusum, sw.Ks, sw.Bocpd])
def test_a_spell_of_steps_does_not_deafen(detector):
    levels = np.r_[np.zeros(200), 10 * (np.arange(1800) // 100 % 2), np.zeros(1000), [4] * 50]
    for seed in range(5):
        assert alarms(detector(), levels + noise("Gaussian", 3050, seed))[-1] >= 3000


@detectors
@pytest.mark.parametrize("name", ["Gaussian", "AR(1) 0.9", "Student's t, 3", "Poisson 3"])
@pytest.mark.parametrize("rate", [1e-3, 1e-4])
def test_the_false_alarm_rate_is_delivered(detector, name, rate):
    found = alarms(detector(false_alarm_rate=rate), noise(name, round(30 / rate)))
    assert 30 / 3 < len(found) < 30 * 3


@detectors
def test_a_very_low_false_alarm_rate_is_delivered(detector):
    found = alarms(detector(false_alarm_rate=1e-5), noise("AR(1) 0.5", 1_500_000))
    assert 15 / 3 < len(found) < 15 * 3


@pytest.mark.parametrize(
    ("detector", "params", "rate"),
    [
        (sw.Ks, {"window": 400, "reference_size": 400}, 3e-4),
        (sw.Cusum, {"drift": 0}, 1e-3),
        (sw.Cusum, {"drift": 2, "mean": 0, "std": 1}, 1e-3),
        (sw.Bocpd, {"hazard": 0.01}, 1e-3),
    ],
)
def test_the_rate_is_delivered_with_other_parameters(detector, params, rate):
    found = alarms(detector(false_alarm_rate=rate, **params), noise("Gaussian", round(50 / rate)))
    assert 50 / 3 < len(found) < 50 * 3


@pytest.mark.parametrize(
    ("detector", "name"), [(sw.Cusum, "threshold"), (sw.Ks, "alpha"), (sw.Bocpd, "threshold")]
)
def test_a_rate_and_a_threshold_exclude_each_other(detector, name):
    with pytest.raises(sw.UsageError, match=f"give {name} or false_alarm_rate, not both"):
        detector(false_alarm_rate=1e-3, **{name: 0.5})


@pytest.mark.parametrize("step", [20, -20])
def test_cusum_finds_a_step_in_a_stations_temperature(step):
    random = np.random.default_rng(1)
    found = []
    for _, station in pd.read_csv(data_file("weather.csv")).groupby("origin"):
        for row in random.integers(500, len(station) - 48, 100):
            x = station["temp"].to_numpy()[: row + 48] + np.repeat([0, step], [row, 48])
            found.append((alarms(sw.Cusum(), x) >= row).any())
    assert np.mean(found) >= 0.95
