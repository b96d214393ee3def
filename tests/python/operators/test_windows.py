"""`rolling_mean` and `rolling_std`."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stillwell as sw
from support import SECOND, assert_close, exact_mean, exact_std

magnitudes = st.builds(lambda m, e: m * 10.0**e, st.integers(-999, 999), st.integers(-100, 97))
near_a_billion = st.integers(-5, 5).map(lambda k: 1e9 + k / 1000)
rows = st.lists(st.tuples(magnitudes | near_a_billion, st.sampled_from([0, 1, 2, 30])), max_size=60)


@given(rows, st.integers(1, 8), st.booleans())
def test_windows_equal_exact_recomputation(rows, size, by_time):
    values = [value for value, _ in rows]
    times = np.cumsum([step for _, step in rows], dtype=np.int64)
    params = {"window": f"{size}s" if by_time else size, "min_periods": 1}
    means = sw.RollingMean(**params).update_many(values, time=times * SECOND)
    stds = sw.RollingStd(**params).update_many(values, time=times * SECOND)
    for i in range(len(values)):
        first = (
            np.searchsorted(times, times[i] - size, "right") if by_time else max(0, i + 1 - size)
        )
        window = values[first : i + 1]
        assert abs(means[i] - exact_mean(window)) <= 1e-14 * np.abs(window).mean()
        assert_close(stds[i], exact_std(window))


@pytest.mark.parametrize(
    "params", [{"window": 7}, {"window": 7, "min_periods": 3}, {"window": "9s"}]
)
def test_windows_match_pandas(params):
    random = np.random.default_rng(1)
    index = pd.to_datetime(random.choice([0, 1, 4], 400).cumsum(), unit="s")
    values = pd.Series(random.normal(10, 1, 400), index)
    rolling = values.rolling(**params)
    assert_close(sw.RollingMean(**params).update_many(values, time=index), rolling.mean())
    for ddof in (0, 1):
        found = sw.RollingStd(**params, ddof=ddof).update_many(values, time=index)
        assert_close(found, rolling.std(ddof=ddof))


def test_hard_cases():
    assert_close(sw.RollingStd(3).update_many([1e5, 0.1, 0.2, 0.3, 0.4])[-2:], [0.1, 0.1])
    assert_close(sw.RollingStd(2).update_many([1200, 1.3e17, 1.5e17, 1995, 1990])[-1], 3.5355339059)
    assert sw.RollingMean(5).update_many([0, 1, -9e33, *range(3, 10)])[-1] == 7
    assert sw.RollingStd(5).update_many([1, 1e-7] + [0] * 9)[6:].tolist() == [0] * 5
    times = np.array([0, 1, 2, 2, 4]) * SECOND
    assert_close(
        sw.RollingMean("2s").update_many([1, 2, 4, 8, 16], time=times), [1, 3 / 2, 3, 14 / 3, 16]
    )


@pytest.mark.parametrize("kind", [sw.RollingMean, sw.RollingStd])
def test_a_value_that_has_left_changes_no_bit(kind):
    values = np.random.default_rng(2).normal(size=60)
    clean = kind(7).update_many(values)
    for place in range(30):
        spoilt = kind(7).update_many(np.where(np.arange(60) == place, -9e33, values))
        assert spoilt[place + 7 :].tolist() == clean[place + 7 :].tolist()


def test_a_stuck_clock_holds_at_most_max_rows():
    mean = sw.RollingMean("1s", max_rows=3)
    assert mean.update_many(range(100), time=[0] * 100)[-1] == 98
    assert mean.state["values"] == [97, 98, 99]
