"""`mean` and `ema`."""

import re

import numpy as np
import pandas as pd
import pytest

import stillwell as sw
from support import SECOND, assert_close, data_file, exact_mean, instants

VALUES = np.random.default_rng(1).normal(5, 1, 500)


def test_mean_does_not_lose_small_values_among_large_ones():
    values = [1e20, 3.0, -1e20, 5.0]
    assert_close(
        sw.Mean().update_many(values), [float(exact_mean(values[:n])) for n in (1, 2, 3, 4)]
    )


@pytest.mark.parametrize("name", ["Lew", "Michelso", "NumAcc1", "NumAcc3"])
def test_mean_matches_nist(name):
    text = data_file(f"nist/univariate/{name}.dat").read_text()
    certified = float(re.search(r"Sample Mean.*: +(\S+)", text)[1])
    values = [float(word) for word in text.rsplit("Data:", 1)[1].split()[2:]]
    assert sw.Mean().update_many(values)[-1] == pytest.approx(certified, rel=1e-14)


@pytest.mark.parametrize("adjust", [True, False])
@pytest.mark.parametrize(
    "decay",
    [
        {"alpha": 0.1},
        {"alpha": 1},
        {"span": 20},
        {"com": 0.5},
        {"halflife": 2.5},
        {"halflife": 0.3},
    ],
)
def test_ema_matches_pandas(decay, adjust):
    expected = pd.Series(VALUES).ewm(**decay, adjust=adjust).mean()
    assert_close(sw.Ema(**decay, adjust=adjust).update_many(VALUES), expected)


@pytest.mark.parametrize("adjust", [True, False])
def test_ema_over_irregular_time_matches_pandas(adjust):
    steps = np.random.default_rng(2).choice([1, 400, 3000, 90_000], len(VALUES))
    times = pd.to_datetime(steps.cumsum(), unit="ms").as_unit("ns")
    expected = pd.Series(VALUES).ewm(halflife="5s", times=times, adjust=adjust).mean()
    assert_close(sw.Ema(halflife="5s", adjust=adjust).update_many(VALUES, time=times), expected)


@pytest.mark.parametrize(("adjust", "expected"), [(False, 0.5), (True, 0.0027639673)])
def test_ema_after_a_burst(adjust, expected):
    times = np.append(np.arange(1000), 1999) * 1_000_000
    out = sw.Ema(halflife="1s", adjust=adjust).update_many([0] * 1000 + [1], time=instants(times))
    assert out[-1] == pytest.approx(expected, abs=1e-10)


def test_ema_forgets_a_huge_value_after_a_long_gap():
    assert sw.Ema(halflife="1s").update_many([1e30, 1], time=instants([0, 1000 * SECOND]))[-1] == 1


def test_a_value_that_would_overflow_the_mean_is_missing():
    assert_close(sw.Mean().update_many([1e308, 1e308, -1e308, 3]), [1e308, np.nan, 0, 1])


@pytest.mark.parametrize("constant", [0.1, 21.7, 1e9 / 7])
def test_an_average_keeps_a_constant_constant(constant):
    for average in (sw.Ema(alpha=0.3), sw.Mean(), sw.RollingMean(20, min_periods=1)):
        assert set(average.update_many([constant] * 5000)) == {constant}
