"""What every detector must do at its defaults, and `cusum` against its theory."""

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import norm

import stillwell as sw
from support import assert_close

detectors = pytest.mark.parametrize("detector", [sw.Cusum, sw.Ks])


def alarms(detector, values):
    return np.flatnonzero(detector.update_many(values)["alarm"]).tolist()


def three_levels(seed, levels=(0, 5, 2)):
    return np.repeat(levels, 1000) + np.random.default_rng(seed).normal(size=3000)


@detectors
@pytest.mark.parametrize("seed", range(10))
def test_three_levels_give_two_alarms(detector, seed):
    first, second = alarms(detector(), three_levels(seed))
    assert 1000 <= first < 1050
    assert 2000 <= second < 2050


@detectors
def test_the_unit_does_not_matter(detector):
    x = three_levels(1, levels=(0, 1.5, 0.2))
    expected = alarms(detector(), x)
    assert expected
    for same in (x * 10, x + 1e6, x * 1e-60):
        assert alarms(detector(), same) == expected


@detectors
def test_constant_and_sparse_series_are_calm(detector):
    random = np.random.default_rng(1)
    rare = random.random(10_000) < 0.1
    for values, most in (
        (np.full(10_000, 0.1), 0),
        (rare, 3),
        (rare * random.exponential(5, 10_000), 3),
    ):
        out = detector().update_many(values)
        assert np.isfinite(out["score"][249:]).all()
        assert out["alarm"].sum() <= most


@detectors
def test_a_step_between_constants_is_found(detector):
    assert len(alarms(detector(), np.repeat([1.0, 2.0], 1000))) == 1


@detectors
@pytest.mark.parametrize("place", [3, 500])
def test_a_spike_is_no_alarm_and_does_not_deafen(detector, place):
    x = three_levels(2)
    x[place] = 1e12
    assert [row // 50 for row in alarms(detector(), x)] == [20, 40]


@detectors
def test_false_alarms_are_rare(detector):
    assert len(alarms(detector(), np.random.default_rng(3).normal(size=1_000_000))) < 100


def one_sided_run_length(drift, threshold, shift, cells=400):
    """Brook and Evans' Markov chain for the sum's value."""
    width = threshold / (cells - 0.5)
    steps = np.arange(cells)[None, :] - np.arange(cells)[:, None]
    reached = norm.cdf((steps + 0.5) * width + drift - shift)
    moves = np.diff(reached, axis=1, prepend=0)
    return np.linalg.solve(np.eye(cells) - moves, np.ones(cells))[0]


@pytest.mark.parametrize(("threshold", "shift"), [(4, 0), (5, 0), (5, 0.5), (5, 2)])
def test_cusum_has_the_average_run_length_of_its_theory(threshold, shift):
    expected = 1 / sum(1 / one_sided_run_length(0.5, threshold, s) for s in (shift, -shift))
    x = 10 + 3 * np.random.default_rng(4).normal(shift, size=4_000_000)
    runs = np.diff(alarms(sw.Cusum(threshold=threshold, clip=100, mean=10, std=3), x))
    assert abs(runs.mean() - expected) < 4 * runs.std() / len(runs) ** 0.5


@detectors
def test_a_spike_in_a_flat_stretch_does_not_deafen(detector):
    x = np.repeat([20.0, 25, 30], 1000)
    x[[100, 300]] = -9999
    assert [row // 50 for row in alarms(detector(), x)] == [20, 40]


def test_cusum_takes_rounding_for_no_change():
    assert alarms(sw.Cusum(), np.repeat([0.3, 0.1 + 0.2], 1000)) == []


@pytest.mark.parametrize(
    "smoother", [sw.Ema(alpha=0.4), sw.Ema(alpha=0.1), sw.Ema(alpha=0.01), sw.RollingMean(20)]
)
def test_cusum_after_a_smoother_is_calm_and_still_finds_shifts(smoother):
    noise = np.random.default_rng(5).normal(size=1_000_000)
    assert len(alarms(smoother | sw.Cusum(), noise)) < 100
    assert len(alarms(smoother | sw.Cusum(autocorrelation=0), noise)) > 1000
    found = alarms(smoother | sw.Cusum(), noise[:2000] + np.repeat([0, 2], 1000))
    assert 1000 <= found[0] < 1050


def test_cusum_with_a_known_autocorrelation_sums_the_innovations():
    shocks = np.random.default_rng(6).normal(size=20_000)
    x = 10 + lfilter([3 * (1 - 0.8**2) ** 0.5], [1, -0.8], np.append(0, shocks))
    known = sw.Cusum(threshold=4, mean=10, std=3, autocorrelation=0.8)
    sums, expected = np.zeros(2), [0]
    for z in shocks.clip(-3, 3):
        sums = np.maximum(0, sums + np.array([z, -z]) - 0.5)
        expected.append(sums.max())
        sums *= sums.max() <= 4
    assert_close(known.update_many(x)["score"], expected, atol=1e-12)


ROWS = np.arange(2000)


def noise(seed, rows=2000):
    return np.random.default_rng(seed).normal(size=rows)


def smooth(seed, carry):
    """A stationary autoregression with a standard deviation of 1."""
    return lfilter([(1 - carry**2) ** 0.5], [1, -carry], noise(seed, 4000))[2000:]


def finds(detector, values, row, within=50):
    return any(row <= alarm < row + within for alarm in alarms(detector, values))


with_a_shift = pytest.mark.parametrize(("detector", "shift"), [(sw.Cusum, 2), (sw.Zscore, 5)])


@with_a_shift
@pytest.mark.parametrize("depth", [10, 100, 1e6])
@pytest.mark.parametrize("is_flat", [False, True])
def test_an_outage_does_not_deafen(detector, shift, depth, is_flat):
    for length in range(10, 61):
        x = noise(length) + shift * (ROWS >= 1300)
        outage = slice(1000, 1000 + length)
        x[outage] = (0 if is_flat else x[outage]) - depth
        assert finds(detector(), x, 1000, within=10)
        assert finds(detector(), x, 1300)


@with_a_shift
@pytest.mark.parametrize("length", [3, 10, 30, 100])
def test_a_ramp_or_a_transient_does_not_deafen(detector, shift, length):
    ramp = np.interp(ROWS, [500, 500 + 2 * length], [0, 50])
    for course in (ramp, 100 * np.exp(-ROWS / length)):
        for seed in range(10):
            assert finds(detector(), course + noise(seed) + shift * (ROWS >= 1500), 1500)


@pytest.mark.parametrize("slope", [0.02, 0.1, -0.2, 0.5, 1, -100])
def test_cusum_finds_a_trend_that_was_there_from_the_start(slope):
    assert finds(sw.Cusum(), slope * ROWS, 0, within=200)
    found = [finds(sw.Cusum(), slope * ROWS + noise(seed), 0, within=200) for seed in range(100)]
    assert sum(found) >= 90


@pytest.mark.parametrize(("before", "after"), [(0, 0.3), (0.01, 0.3), (0.02, 0.5), (0.1, 0.5)])
def test_cusum_soon_finds_a_rise_in_the_rate_of_events(before, after):
    events = np.random.default_rng(7).random((100, 2000)) < np.repeat([before, after], 1000)
    assert sum(finds(sw.Cusum(), each, 1000, within=100) for each in events) >= 90


@pytest.mark.parametrize("step", [7, -1000])
@pytest.mark.parametrize(
    "series",
    [
        lambda seed: smooth(seed, 0.99),
        lambda seed: smooth(seed, 0.998),
        lambda seed: np.round(2 * smooth(seed, 0.99)) / 2,
        lambda seed: np.repeat(noise(seed, 100), 20),
    ],
    ids=["smooth", "smoother", "rounded", "repeated"],
)
def test_cusum_finds_a_huge_step_in_a_smooth_series(series, step):
    stepped = (series(seed) + step * (ROWS >= 1500) for seed in range(100))
    assert sum(finds(sw.Cusum(), x, 1500, within=10) for x in stepped) >= 95


@pytest.mark.parametrize("rows", [35, 50, 100])
def test_cusum_finds_a_step_after_a_short_constant_stretch(rows):
    # Each row adds clip - drift = 2.5, so the fifth passes 12.
    assert alarms(sw.Cusum(), np.repeat([1.0, 1000], rows)) == [rows + 4]


@pytest.mark.parametrize(
    "detector",
    [
        sw.Cusum,
        sw.Zscore,
        lambda: sw.Zscore(window=100),
        lambda: sw.Zscore(span=100),
        lambda: sw.Zscore(robust=True),
    ],
)
@pytest.mark.parametrize("run", [3, 5, 10, 20])
def test_zeros_with_runs_between_are_calm_but_not_deaf(detector, run):
    is_on = np.arange(10_000) % (10 * run) >= 9 * run
    shocks = noise(8, 10_000)
    for sizes in (1, shocks, 10 + shocks, np.random.default_rng(8).exponential(5, 10_000)):
        assert len(alarms(detector(), is_on * sizes)) <= 3
    assert finds(detector(), np.r_[is_on, np.zeros(50), np.full(100, 20)], 10_050, within=10)


@pytest.mark.parametrize("run", [5, 10, 20])
def test_cusum_finds_a_run_that_lasts_much_longer_than_the_others(run):
    is_on = np.arange(3000) % (10 * run) >= 9 * run
    assert finds(sw.Cusum(), np.r_[is_on, np.zeros(50), np.ones(200)], 3050, within=100)


def test_cusum_on_counts_does_not_depend_on_the_unit():
    for seed in range(20):
        x = np.random.default_rng(seed).poisson(np.repeat([0.02, 1, 0.1], 1000)) / 10
        expected = alarms(sw.Cusum(), x)
        assert expected
        assert alarms(sw.Cusum(), x * 10) == alarms(sw.Cusum(), x + 1e6) == expected
