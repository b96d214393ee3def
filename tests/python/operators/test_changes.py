"""`delta` and `changed`."""

import itertools

import numpy as np
import pandas as pd
import pytest

import stillwell as sw
from support import SECOND, assert_close, instants

NAN = np.nan
VALUES = pd.Series(np.random.default_rng(1).normal(5, 1, 300))
TIMES = np.random.default_rng(2).choice([1, 2, 7], 300).cumsum() * SECOND


@pytest.mark.parametrize("periods", [1, 3])
def test_delta_matches_pandas(periods):
    assert_close(sw.Delta(periods).update_many(VALUES), VALUES.diff(periods))
    assert_close(sw.Delta(periods, mode="percent").update_many(VALUES), VALUES.pct_change(periods))
    rate = VALUES.diff(periods) / pd.Series(TIMES / SECOND).diff(periods)
    assert_close(sw.Delta(periods, mode="rate").update_many(VALUES, time=instants(TIMES)), rate)


def test_delta_over_a_duration_compares_with_the_value_as_of_then():
    then = VALUES.set_axis(TIMES).asof(TIMES - 5 * SECOND).to_numpy()
    assert_close(sw.Delta("5s").update_many(VALUES, time=instants(TIMES)), VALUES - then)


@pytest.mark.parametrize("periods", [1, 4, 100])
def test_a_counter_is_counted_across_resets(periods):
    random = np.random.default_rng(3)
    counts = [0]
    for _ in TIMES[1:]:
        counts.append(int(random.integers(0, 9)) + (counts[-1] if random.random() < 0.7 else 0))
    levels = itertools.accumulate(counts, lambda a, b: a if 0.9 * a < b < a else b)  # Jitter.
    rises = pd.Series([NAN] + [b - a if b >= a else b for a, b in itertools.pairwise(levels)])
    expected = rises.rolling(periods).sum() / pd.Series(TIMES / SECOND).diff(periods)
    assert_close(
        sw.Delta(periods, mode="counter").update_many(counts, time=instants(TIMES)), expected
    )


def test_a_counter_that_often_resets_is_counted_over_a_duration():
    counts = np.random.default_rng(4).integers(0, 9, 300)
    totals = np.where(np.diff(counts, prepend=0) < 0, counts, np.diff(counts, prepend=0)).cumsum()
    then = np.searchsorted(TIMES, TIMES - 40 * SECOND, side="right") - 1
    expected = [
        (totals[i] - totals[j]) / ((TIMES[i] - TIMES[j]) / SECOND) if j >= 0 else NAN
        for i, j in enumerate(then)
    ]
    delta = sw.Delta("40s", mode="counter")
    assert_close(delta.update_many(counts, time=instants(TIMES)), expected)


def test_a_huge_gain_leaves_no_trace_once_it_has_left():
    counts = [0, 1e30, 1, 3, 2, 6, 7]
    out = sw.Delta(3, mode="counter").update_many(counts, time=instants(np.arange(7) * SECOND))
    assert_close(out[4:], [5 / 3, 8 / 3, 7 / 3])


def test_a_reset_from_a_huge_count_costs_no_digits():
    out = sw.Delta(mode="counter").update_many([1e18, 5, 8], time=instants([0, SECOND, 2 * SECOND]))
    assert_close(out, [NAN, 5, 3])


def test_a_rate_over_no_time_is_missing():
    assert_close(
        sw.Delta(mode="rate").update_many([1, 2, 4], time=instants([0, 0, SECOND])), [NAN, NAN, 2]
    )


def changes(values, **params):
    changed = sw.Changed(**params)
    return [changed.update(value) for value in values]


def test_a_slow_drift_is_reported_once_it_adds_up():
    assert changes([0, 0.4, 0.8, 1.0, 1.2, 1.6], deadband=1) == [False] * 4 + [True, False]


def test_changed_takes_text_and_skips_missing_values():
    assert changes(["on", "on", None, "NA", "off", 1]) == [False, False, None, None, True, True]


def test_text_is_a_number_unless_that_would_merge_labels():
    assert changes(["1.0", "1", 1, "01"]) == [False, False, False, True]
    assert changes([10**19, 10**19 + 1]) == [False, True]
    assert changes(["1.1", "1.10", "NA"], as_text=True) == [False, True, True]
    assert list(sw.Changed().update_many(np.array([2**60, 2**60 + 1]))) == [False, True]


def test_one_row_at_a_time_takes_what_an_array_does():
    assert changes(np.array([2**60, 2**60 + 1])) == [False, True]
    assert changes([5, 5.0, np.int8(5)], as_text=True) == [False] * 3
    assert changes([b"a", "a", np.datetime64("2020-01-01"), "2020-01-01"]) == [
        False,
        False,
        True,
        False,
    ]
