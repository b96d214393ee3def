"""The rolling statistics and `hampel`."""

import copy
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from scipy.stats import median_abs_deviation

import stillwell as sw
from support import SECOND, assert_close, exact_mean, exact_std, instants

KINDS = {
    "mean": sw.RollingMean,
    "sum": sw.RollingSum,
    "var": sw.RollingVar,
    "std": sw.RollingStd,
    "min": sw.RollingMin,
    "max": sw.RollingMax,
    "median": sw.RollingMedian,
    "quantile": sw.RollingQuantile,
}

magnitudes = st.builds(lambda m, e: m * 10.0**e, st.integers(-999, 999), st.integers(-100, 97))
near_a_billion = st.integers(-5, 5).map(lambda k: 1e9 + k / 1000)
ties = st.sampled_from([-0.0, 0.0, 0.1, 1.0])
gaps = st.sampled_from([np.nan, np.inf, -np.inf])


@st.composite
def cases(draw):
    """Values, times and parameters, and the window of each row that has a value."""
    usual = draw(st.sampled_from([magnitudes, near_a_billion, ties]))
    other = magnitudes | ties | gaps
    value = st.sampled_from([usual] * 4 + [other]).flatmap(lambda kind: kind)
    row = st.tuples(value, st.sampled_from([0, 1, 1, 2, 30]))
    rows = draw(st.lists(row, min_size=draw(st.sampled_from([0, 15])), max_size=40))
    values = np.array([x for x, _ in rows])
    times = np.cumsum([step for _, step in rows], dtype=np.int64)
    size, by_time, center = draw(st.tuples(st.integers(1, 9), st.booleans(), st.booleans()))
    min_periods = draw(st.none() | st.integers(0, size))
    fewest = (1 if by_time else size) if min_periods is None else min_periods

    present = np.flatnonzero(np.isfinite(values))
    order = np.arange(len(present))
    windows = {}
    for i, row in enumerate(present):
        ahead = times[present] - times[row] if by_time else order - i
        if not center:
            inside = (ahead > -size) & (order <= i)
        elif by_time:
            inside = (ahead > -size / 2) & (ahead <= size / 2)
        else:
            inside = (ahead >= -(size // 2)) & (ahead <= (size - 1) // 2)
        if inside.sum() >= fewest:
            windows[row] = values[present[inside]].tolist()
    params = {"window": f"{size}s" if by_time else size, "center": center}
    return values, instants(times * SECOND), params | {"min_periods": min_periods}, windows


def exact_quantile(window, q):
    """The quantile, and the size of the two values that it lies between."""
    place = Fraction(q) * (len(window) - 1)
    ordered = sorted(map(Fraction, window))
    low, high = ordered[int(place)], ordered[int(np.ceil(place))]
    return low + (high - low) * (place % 1), max(abs(low), abs(high))


def exact(name, window, q=0.5, ddof=1):
    """A statistic, and what its error is relative to."""
    if name in ("mean", "sum"):
        times = len(window) if name == "sum" else 1
        return exact_mean(window) * times, exact_mean(np.abs(window)) * times
    if name in ("var", "std"):
        return (exact_std(window, ddof) ** (2 if name == "var" else 1),) * 2
    if name in ("min", "max"):
        return (min if name == "min" else max)(window), 0
    return exact_quantile(window, q)


@settings(max_examples=250)
@given(cases(), st.integers(0, 16), st.integers(0, 2))
def test_windows_equal_exact_recomputation(case, sixteenths, ddof):
    values, times, params, windows = case
    own = {"quantile": {"q": sixteenths / 16}, "var": {"ddof": ddof}, "std": {"ddof": ddof}}
    for name, kind in KINDS.items():
        found = kind(**params, **own.get(name, {})).update_many(values, times, final=True)
        assert len(found) == len(values)
        for row, result in enumerate(found):
            expected, scale = np.nan, 0
            if row in windows:
                expected, scale = map(float, exact(name, windows[row], **own.get(name, {})))
            if np.isnan(expected):
                assert np.isnan(result), (name, row)
            else:
                assert abs(result - expected) <= 1e-13 * scale, (name, row)


@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize(
    "params",
    [{"window": 7}, {"window": 8, "min_periods": 3}, {"window": "9s"}, {"window": "200s"}],
)
def test_windows_match_pandas(params, center):
    random = np.random.default_rng(1)
    index = pd.to_datetime(random.choice([0, 1, 4], 400).cumsum(), unit="s")
    values = pd.Series(random.normal(10, 1, 400), index)
    rolling = values.rolling(**params, center=center)
    calls = [(name, {}) for name in KINDS if name != "quantile"]
    calls += [("std", {"ddof": 0}), *(("quantile", {"q": q}) for q in (0, 0.1, 0.77, 1))]
    for name, own in calls:
        found = KINDS[name](**params, **own, center=center).update_many(values, index, final=True)
        assert_close(found, getattr(rolling, name)(**own))


def long_series(shape, rows):
    random = np.random.default_rng(5)
    return {
        "noise": random.normal(size=rows),
        "rising": np.arange(rows, dtype=float),
        "falling": -np.arange(rows, dtype=float),
        "ties": random.integers(-2, 3, rows).astype(float),
        "walk": random.normal(size=rows).cumsum().round(),
    }[shape]


@pytest.mark.parametrize("shape", ["noise", "rising", "falling", "ties", "walk"])
def test_quantiles_of_long_windows_that_fill_and_drain_match_pandas(shape):
    steps = np.tile(np.repeat([1, 10, 3000, 2], [30_000, 5000, 30, 3000]), 2)
    series = pd.Series(long_series(shape, len(steps)), pd.to_datetime(steps.cumsum(), unit="ms"))
    for window in (63, 64, 65, 3000, "25s"):
        rolling = series.rolling(window)
        for q, expected in [(0, rolling.min()), (0.31, rolling.quantile(0.31)), (1, rolling.max())]:
            found = sw.RollingQuantile(window, q=q).update_many(series, series.index)
            assert_close(found, expected, atol=1e-15)


def test_hard_cases():
    assert_close(sw.RollingStd(3).update_many([1e5, 0.1, 0.2, 0.3, 0.4])[-2:], [0.1, 0.1])
    assert_close(sw.RollingStd(2).update_many([1200, 1.3e17, 1.5e17, 1995, 1990])[-1], 3.5355339059)
    assert sw.RollingMean(5).update_many([0, 1, -9e33, *range(3, 10)])[-1] == 7
    for kind in (sw.RollingVar, sw.RollingStd):
        assert kind(5).update_many([1, 1e-7] + [0] * 9)[6:].tolist() == [0] * 5
    times = np.array([0, 1, 2, 2, 4], "M8[s]")
    assert sw.RollingSum("2s").update_many([1, 2, 4, 8, 16], times).tolist() == [1, 3, 6, 14, 16]
    days = np.repeat(np.arange(4), 2).astype("M8[D]")
    centred = sw.RollingSum("2d", center=True).update_many(np.ones(8), days, final=True)
    assert centred.tolist() == [4, 4, 4, 4, 4, 4, 2, 2]


@pytest.mark.parametrize("wild", [-9e33, 1.7e308])
@pytest.mark.parametrize(
    "make",
    [
        *KINDS.values(),
        lambda window: sw.RollingWeighted(kernel="gaussian", window=window),
        lambda window: sw.Hampel(window).pick("value"),
        lambda window: sw.Zscore(window - 1).pick("score"),
        lambda window: sw.Zscore(window - 1, robust=True).pick("score"),
        sw.Savgol,
    ],
)
def test_a_value_that_has_left_changes_no_bit(make, wild):
    values = np.random.default_rng(2).normal(size=60)
    clean = make(7).update_many(values)
    for place in range(30):
        spoilt = make(7).update_many(np.where(np.arange(60) == place, wild, values))
        assert spoilt[place + 7 :].tolist() == clean[place + 7 :].tolist()


@pytest.mark.parametrize("kind", [sw.RollingMean, sw.RollingSum])
def test_equal_values_give_equal_results(kind):
    assert len(set(kind(23).update_many(np.full(200, 0.1))[22:])) == 1


def test_the_median_of_huge_values_does_not_overflow():
    assert sw.RollingMedian(2).update_many([1.5e308, 1.5e308, -1.5e308])[1:].tolist() == [
        1.5e308,
        0,
    ]
    assert_close(sw.RollingQuantile(2, q=0.25).update_many([1e308, -1e308])[1], -5e307)


@pytest.mark.parametrize("kind", [sw.RollingMedian, sw.RollingMin, sw.RollingMax])
def test_the_sign_of_a_zero_does_not_depend_on_a_restore(kind):
    values = np.random.default_rng(3).choice([-0.0, 0.0], 600)
    before = kind(101)
    before.update_many(values[:350])
    restored = copy.copy(before)
    assert (
        restored.update_many(values[350:]).tobytes() == before.update_many(values[350:]).tobytes()
    )


def test_a_stuck_clock_holds_at_most_max_rows():
    for kind in (sw.RollingMean, sw.RollingMedian):
        middle = kind("1s", max_rows=3)
        middle.update_many(range(3), time=[0.0] * 3)
        with pytest.raises(sw.InputError, match="max_rows"):
            middle.update(3, 0.0)
        assert middle.state["values"] == [0, 1, 2]


def direct_hampel(x, windows, threshold):
    median = np.median(windows, axis=-1)
    outlier = np.abs(x - median) > threshold * median_abs_deviation(windows, -1, scale="normal")
    return np.where(outlier, median, x), outlier


@given(cases(), st.sampled_from([0, 0.6, 3]))
def test_hampel_equals_the_direct_median_and_mad(case, threshold):
    values, times, params, windows = case
    found = sw.Hampel(**params, threshold=threshold).update_many(values, times, final=True)
    for row, x in enumerate(values):
        expected = (x if np.isfinite(x) else np.nan), False
        if row in windows:
            expected = direct_hampel(x, windows[row], threshold)
        np.testing.assert_equal((found["value"][row], found["outlier"][row]), expected)


@pytest.mark.parametrize("shape", ["noise", "ties", "walk"])
@pytest.mark.parametrize("window", [200, 301])
def test_hampel_over_long_windows(shape, window):
    x = long_series(shape, 2000)
    found = sw.Hampel(window, threshold=1).update_many(x)
    value, outlier = direct_hampel(x[window - 1 :], sliding_window_view(x, window), 1)
    assert outlier.any()
    assert found["value"][window - 1 :].tolist() == value.tolist()
    assert found["outlier"][window - 1 :].tolist() == outlier.tolist()


def test_hampel_with_a_mad_of_zero_removes_a_spike_and_can_keep_a_flicker():
    x = [20, 20, 20, 20, 99, 20, 20, 20.5, 20]
    assert sw.Hampel(5).update_many(x)["value"].tolist() == [20] * 9
    tolerant = sw.Hampel(5, tolerance=0.6).update_many(x)
    assert tolerant["value"].tolist() == [20] * 7 + [20.5, 20]


def test_hampel_starts_a_chain_that_answers_each_row_at_once():
    chain = sw.Hampel(window=7) | sw.Ema(alpha=0.1)
    assert_close([chain.update(x) for x in [5] * 9 + [1e6]], [5] * 10)
