"""`integral`, `time_mean`, `increase`, `elapsed` and `circular_mean`, on their own."""

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import cumulative_trapezoid
from scipy.stats import circmean

import stillwell as sw
from support import SECOND, assert_close, instants

NAN = np.nan
RANDOM = np.random.default_rng(1)
T = RANDOM.choice([0, 1, 7, 600], 300).cumsum()
X = RANDOM.uniform(1, 9, 300)
ANGLES = RANDOM.normal(0, 40, 300) % 360


def test_the_integral_and_the_mean_pass_over_missing_values():
    x = np.where(np.arange(300) % 7 == 3, NAN, X)
    kept = ~np.isnan(x)
    area = cumulative_trapezoid(x[kept], T[kept], initial=0)
    found = sw.Integral(per="1h").update_many(x, instants(T * SECOND))
    assert_close(found[kept], area / 3600)
    assert np.isnan(found[~kept]).all()
    means = sw.TimeMean().update_many(x, instants(T * SECOND))[kept]
    assert means[0] == x[0]
    assert_close(means[9:], area[9:] / (T[kept][9:] - T[0]))


def test_steps_hold_a_value_and_long_gaps_are_left_out():
    lengths = np.where(np.diff(T) <= 7, np.diff(T), 0)
    options = {"method": "step", "max_gap": "7s"}
    found = sw.Integral(**options).update_many(X, instants(T * SECOND))
    assert_close(found[1:], np.cumsum(X[:-1] * lengths))
    found = sw.TimeMean(**options).update_many(X, instants(T * SECOND))
    assert_close(found[-1], np.average(X[:-1], weights=lengths))


@pytest.mark.parametrize("name", ["per", "max_gap"])
def test_a_number_of_rows_is_not_a_duration(name):
    with pytest.raises(sw.UsageError, match=f"{name} must be a duration"):
        sw.Integral(**{name: 5})


def test_a_counter_gains_across_resets_and_wraps_but_not_from_jitter():
    readings = [100, 110, NAN, 109, 112, 4, 10]
    assert_close(sw.Increase().update_many(readings), [0, 10, NAN, 10, 12, 16, 22])
    assert_close(sw.Increase(wrap=128).update_many(readings), [0, 10, NAN, 10, 12, 32, 38])


def test_elapsed_since_a_row_and_since_a_flag_became_true():
    rows = pd.DataFrame({"t": [0, 5, 7, 10, 20, 21, 30], "on": [0, 1, 1, NAN, 1, 0, 1]})
    stages = {"gap": sw.Elapsed(), "run": sw.Elapsed().on("on")}
    out = sw.Pipeline(time="t", time_unit="s", stages=stages).process(rows)
    assert_close(out["gap"], rows.t.diff())
    assert_close(out["run"], [0, 0, 2, NAN, 15, 0, 0])


def test_circular_means_equal_those_of_scipy():
    angles = pd.Series(ANGLES)
    for op, windows in [
        (sw.CircularMean(), angles.expanding()),
        (sw.CircularMean(window=9), angles.rolling(9)),
    ]:
        assert_close(op.update_many(ANGLES), windows.apply(circmean, True, args=(360,)))


def test_a_decayed_circular_mean_weighs_the_unit_vectors():
    resultant = np.exp(1j * np.radians(ANGLES)) @ 0.5 ** ((T[-1] - T) / 900)
    found = sw.CircularMean(halflife="15m").update_many(ANGLES, instants(T * SECOND))
    assert_close(found[-1], np.degrees(np.angle(resultant)) % 360)


def test_north_is_zero_and_opposite_angles_have_no_mean():
    assert_close(sw.CircularMean().update_many([350, 10]), [350, 0])
    assert_close(sw.CircularMean(period=24).update_many([3, 15]), [3, NAN])


def test_a_counter_ignores_an_error_code_below_zero():
    assert list(sw.Increase().update_many([100, -999, 110])) == [0, 0, 10]
    assert list(sw.Delta(mode="counter").update_many([100, -999, 110], [0.0, 1, 2])[1:]) == [0, 10]
    assert sw.Increase(wrap=2**16).update_many([2**15 - 1, -(2**15)])[-1] == 1


def test_elapsed_needs_only_times():
    elapsed = sw.Elapsed()
    assert list(elapsed.update_many(time=[0.0, 5.0, 9.0])[1:]) == [5, 4]
    assert elapsed.update(time=12.0) == 3
