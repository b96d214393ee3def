"""`zscore`: its score against the direct formula, and its alarms."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import median_abs_deviation, norm, t

import stillwell as sw
from support import SECOND, assert_close, exact_mean, exact_std, instants

modes = pytest.mark.parametrize(
    "mode", [{}, {"window": 100}, {"span": 100}, {"robust": True}], ids=str
)


def alarms(values, **params):
    return np.flatnonzero(sw.Zscore(**params).update_many(values)["alarm"]).tolist()


def noise(seed, rows):
    return np.random.default_rng(seed).normal(size=rows)


magnitudes = st.builds(lambda m, e: m * 10.0**e, st.integers(-999, 999), st.integers(-100, 97))
near_a_billion = st.integers(-5, 5).map(lambda k: 1e9 + k / 1000)
steps = st.sampled_from([0, 1, 1, 2, 30])
rows = st.one_of(
    st.lists(st.tuples(value, steps), min_size=8, max_size=30)
    for value in (near_a_billion, magnitudes | near_a_billion | st.just(np.nan))
)


@given(rows, st.sampled_from([None, 2, 5, "6s"]))
def test_scores_equal_exact_recomputation(rows, window):
    values = np.array([x for x, _ in rows])
    seconds = np.cumsum([step for _, step in rows])
    params = {"window": window, "min_periods": 2} if window else {}
    found = sw.Zscore(**params).update_many(values, instants(seconds * SECOND))["score"]
    for row, x in enumerate(values):
        prior = values[:row][seconds[:row] > seconds[row] - 6] if window == "6s" else values[:row]
        prior = prior[~np.isnan(prior)][-window if window in (2, 5) else 0 :]
        if np.isnan(x) or len(prior) < 2:
            assert np.isnan(found[row])
        elif exact_std(prior) > 0:
            expected = float(exact_mean([x]) - exact_mean(prior)) / exact_std(prior)
            assert_close(found[row], expected, atol=1e-13)
        else:
            assert np.isfinite(found[row])
            assert np.sign(found[row]) == np.sign(x - prior[0])


def test_scores_match_pandas_also_across_shifts():
    x = pd.Series(np.repeat([0, 9, 3], 300) + noise(1, 900))
    for params, prior in [
        ({}, x.expanding()),
        ({"window": 30}, x.rolling(30)),
        ({"alpha": 0.1}, x.ewm(alpha=0.1)),
        ({"halflife": 7}, x.ewm(halflife=7)),
    ]:
        expected = (x - prior.mean().shift()) / prior.std().shift()
        assert_close(sw.Zscore(**params).update_many(x)["score"], expected)


def test_decay_by_time_equals_direct_weights():
    x = noise(2, 100)
    seconds = np.random.default_rng(2).choice([0, 1, 7], 100).cumsum()
    found = sw.Zscore(halflife="10s").update_many(x, instants(seconds * SECOND))["score"]
    for row in range(2, 100):
        weights = 0.5 ** ((seconds[row] - seconds[:row]) / 10)
        std = np.cov(x[:row], aweights=weights) ** 0.5
        assert_close(found[row], (x[row] - np.average(x[:row], weights=weights)) / std)


@pytest.mark.parametrize("window", [4, 9, None, 3000])
def test_robust_scores_equal_the_direct_median_and_mad(window):
    x = np.random.default_rng(3).standard_cauchy((window or 200) + 150)
    found = sw.Zscore(window, robust=True).update_many(x)["score"]
    priors = np.lib.stride_tricks.sliding_window_view(x[:-1], window or 200)
    expected = (x[-150:] - np.median(priors, 1)) / median_abs_deviation(priors, 1, scale="normal")
    assert_close(found, np.r_[np.full(len(x) - 150, np.nan), expected])


@modes
def test_false_alarms_are_rare(mode):
    assert len(alarms(noise(4, 500_000), **mode)) <= 5


@pytest.mark.parametrize(
    "mode", [{}, {"span": 10}, {"window": 3}, {"robust": True, "min_periods": 2}], ids=str
)
@pytest.mark.parametrize("length", [5, 50])
def test_false_alarms_are_rare_in_short_streams(mode, length):
    streams = noise(5, 200_000).reshape(-1, length)
    keys = np.repeat(np.arange(len(streams)), length)
    pipeline = sw.Pipeline(key="key", stages={"z": sw.Zscore(**mode).on("x")})
    found = pipeline.process({"key": keys, "x": streams.ravel()})
    assert np.isfinite(found["z_score"]).any()
    assert np.sum(found["z_alarm"]) <= 2


@pytest.mark.parametrize(("count", "margin"), [(10, 1.05), (30, 1.01), (500, 1.001)])
def test_the_threshold_is_widened_by_students_t(count, margin):
    prior = noise(6, count)
    bar = t.isf(norm.sf(5), count - 1) * (1 + 1 / count) ** 0.5 * prior.std(ddof=1)
    assert alarms([*prior, prior.mean() + bar * 0.999], window=count) == []
    assert alarms([*prior, prior.mean() + bar * margin], window=count) == [count]


@pytest.mark.parametrize("levels", [(0, 5, 2), (0, 10, 0), (0, 4, 8), (5, -1000, 1e6)])
def test_three_levels_give_two_alarms(levels):
    for seed in range(10):
        first, second = alarms(np.repeat(levels, 1000) + noise(seed, 3000))
        assert 1000 <= first < 1050
        assert 2000 <= second < 2050


@modes
def test_three_distant_levels_give_two_alarms_at_once_in_any_unit(mode):
    x = np.repeat([0, 12, -3], 1000) + noise(7, 3000)
    for same in (x, x * 10, x + 1e6, x * 1e-100, x * 1e100):
        assert alarms(same, **mode) == [1000, 2000]


@modes
def test_marginal_alarms_do_not_depend_on_the_unit(mode):
    x = np.random.default_rng(8).standard_t(3, 5000)
    expected = alarms(x, **mode)
    assert len(expected) > 5
    assert alarms(x * 10, **mode) == alarms(x + 1e6, **mode) == expected


@modes
def test_each_spike_is_an_alarm(mode):
    x = noise(9, 3000)
    x[250::150] = 10
    assert alarms(x, **mode) == list(range(250, 3000, 150))


@modes
def test_constant_and_sparse_series_are_calm(mode):
    random = np.random.default_rng(1)
    rare = random.random(10_000) < 0.1
    for values, most in (
        (np.full(10_000, 0.1), 0),
        (np.repeat([0.3, 0.1 + 0.2], 1000), 0),
        (rare, 1),
        (rare * random.exponential(5, 10_000), 3),
        (rare * random.normal(size=10_000), 3),
    ):
        found = sw.Zscore(**mode).update_many(values)
        assert np.isfinite(found["score"][200 if mode else 2 :]).all()
        assert found["alarm"].sum() <= most


@modes
def test_a_sparse_or_flat_series_still_raises_alarms(mode):
    assert alarms(np.repeat([1.0, 2.0], 1000), **mode) == [1000]
    sparse = (np.arange(2000) % 10 == 0) * 1.0
    sparse[1505] = 20
    assert alarms(sparse, **mode) == [1505]


@pytest.mark.parametrize("wild", [1e12, 1e300])
@pytest.mark.parametrize("place", [20, 500])
def test_a_wild_value_does_not_deafen(wild, place):
    x = np.repeat([0.0, 6], 1000) + noise(10, 2000)
    x[[place, 800, 1500]] = wild, 9, -4
    assert [row // 10 for row in alarms(x)] == [place // 10, 80, 100, 150]
    assert np.isfinite(sw.Zscore().update_many(x)["score"][place + 3 :]).all()


@pytest.mark.parametrize("zeros", [0.3, 0.4, 0.45, 0.5, 0.55])
def test_robust_alarms_are_rare_and_still_raised_among_many_zeros(zeros):
    random = np.random.default_rng(13)
    for sizes in (noise(13, 10_000), 10 + noise(13, 10_000), random.exponential(size=10_000)):
        x = sizes * (random.random(10_000) > zeros)
        x[9000] = 100
        found = alarms(x, robust=True)
        assert 9000 in found
        assert len(found) <= 15


@modes
@pytest.mark.parametrize("quiet", [0, 0.01])
def test_a_series_that_starts_to_vary_gives_no_burst(mode, quiet):
    for seed in range(40):
        found = alarms(5 + noise(seed, 2000) * np.repeat([quiet, 1], 1000), **mode)
        assert 1000 <= found[0] < 1005
        assert len(found) <= (3 if mode else 1)


@modes
@pytest.mark.parametrize("ratio", [2, 3, 4, 9, 10, 1 / 3, 1 / 9, 1 / 10])
def test_whole_ratios_between_departures_give_the_same_alarms_in_any_unit(mode, ratio):
    x = (np.arange(2000) % 100 == 50) * 1.0
    x[1570] = ratio
    expected = alarms(x, **mode)
    for unit in (0.1, 0.3, 0.7, 1.1, 10):
        assert alarms(x * unit, **mode) == alarms(x * unit + 1e6, **mode) == expected


@pytest.mark.parametrize("mode", [{}, {"window": 20}, {"robust": True}], ids=str)
@pytest.mark.parametrize("wild", [[1e6], [1e6, 0, 0, 1e6], [-1e6, -1.1e6, -0.9e6]], ids=str)
@pytest.mark.parametrize("usual", [0, 1])
def test_wild_values_do_not_deafen_a_resting_series(mode, wild, usual):
    # Three values give a flat level its scale, which lasts until 200 more rows are flat.
    is_scale = not mode and not usual and np.count_nonzero(wild) == 3
    for later in (220, 400) if is_scale else (40, 220, 400):
        x = (np.arange(1000) % 10 == 0) * float(usual)
        x[505 : 505 + len(wild)] = wild
        x[505 + later] = 50
        assert 505 + later in alarms(x, **mode)


def test_a_trend_is_no_stream_of_alarms():
    assert alarms(np.arange(10_000) + noise(11, 10_000)) == []


def test_a_high_threshold_passes_over_a_smaller_shift():
    assert alarms(np.repeat([0, 6, 200], 1000) + noise(12, 3000), threshold=30) == [2000]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"window": 1}, "window must be"),
        ({"window": 9, "alpha": 0.1}, "neither window nor robust"),
        ({"robust": True, "span": 9}, "neither window nor robust"),
        ({"alpha": 0.1, "span": 9}, "at most one"),
        ({"min_periods": 5}, "needs a window"),
        ({"window": 4, "min_periods": 5}, "at most 4"),
    ],
)
def test_bad_parameters_are_named(params, message):
    with pytest.raises(sw.UsageError, match=message):
        sw.Zscore(**params)
