"""`rsi`, `macd`, `bollinger` and `atr`, against TA-Lib."""

import copy

import numpy as np
import pandas as pd
import pytest
import talib

import stillwell as sw
from support import assert_close, stillwell

RANDOM = np.random.default_rng(1)
WALK = (100 + RANDOM.normal(size=400).cumsum()).round(1)
SERIES = {
    "walk": WALK,
    "gaps": np.where(RANDOM.random(400) < 0.1, np.nan, WALK),
    "flat at first": np.r_[np.full(50, 100.0), WALK],
    "rising": np.arange(1.0, 80),
    "short": WALK[:5],
}
each_series = pytest.mark.parametrize("x", SERIES.values(), ids=SERIES)


def assert_matches(found, expected, x):
    """TA-Lib cannot pass over missing values, so `expected` is for the others alone."""
    assert np.isnan(found[np.isnan(x)]).all()
    assert_close(found[~np.isnan(x)], expected, atol=1e-12)


@each_series
@pytest.mark.parametrize("window", [2, 14])
def test_rsi(x, window):
    assert_matches(sw.Rsi(window).update_many(x), talib.RSI(x[~np.isnan(x)], window), x)


@each_series
@pytest.mark.parametrize("periods", [(12, 26, 9), (2, 3, 1), (5, 6, 20)])
def test_macd(x, periods):
    found = sw.Macd(**dict(zip(["fast", "slow", "signal"], periods, strict=True))).update_many(x)
    expected = talib.MACD(x[~np.isnan(x)], *periods)
    for name, line in zip(["macd", "signal", "histogram"], expected, strict=True):
        assert_matches(found[name], line, x)


@each_series
@pytest.mark.parametrize(("window", "deviations"), [(20, 2), (5, 1.5)])
def test_bollinger(x, window, deviations):
    found = sw.Bollinger(window, deviations=deviations).update_many(x)
    expected = talib.BBANDS(x[~np.isnan(x)], window, deviations, deviations)
    for name, band in zip(["upper", "middle", "lower"], expected, strict=True):
        assert_matches(found[name], band, x)


@each_series
@pytest.mark.parametrize("window", [1, 14])
def test_atr(x, window):
    above, below = np.random.default_rng(2).random((2, len(x)))
    bars = np.column_stack([x + above, x - below, x])
    expected = talib.ATR(*bars[~np.isnan(x)].T.copy(), window)
    assert_matches(sw.Atr(window).update_many(bars), expected, x)


def test_macd_refuses_periods_in_the_wrong_order():
    with pytest.raises(sw.UsageError, match="fast must be less than slow"):
        sw.Macd(fast=26, slow=12)


@pytest.mark.parametrize("window", [1, 2, 20, 300])
def test_the_kernel_of_bollinger_gives_the_bits_of_single_rows(window):
    x = np.tile(SERIES["flat at first"], 25)
    whole, op = sw.Bollinger(window).update_many(x), sw.Bollinger(window)
    parts = [op.update_many(part) for part in x.reshape(-1, 5)]
    for name, band in whole.items():
        np.testing.assert_array_equal(np.concatenate([part[name] for part in parts]), band)


def test_atr_finds_high_low_and_close_by_name():
    close = 100 + np.random.default_rng(0).normal(size=50).cumsum()
    bars = pd.DataFrame({"Close": close, "High": close + 1, "Low": close - 1, "Open": close})
    expected = talib.ATR(close + 1, close - 1, close)
    assert_close(sw.Atr().update_many(bars), expected)
    atr = sw.Atr()
    assert_close([atr.update(row) for row in bars.to_dict("records")], expected)
    pipe = sw.Pipeline(stages={"atr": sw.Atr()})
    assert_close(pipe.process(bars.rename(columns=str.lower)).atr, expected)
    with pytest.raises(sw.UsageError, match="order"):
        sw.Pipeline(stages={"atr": sw.Atr().on("Close", "High", "Low")})


def test_bands_keep_their_digits_at_a_large_offset_and_after_a_spike():
    x = 1e9 + np.random.default_rng(0).normal(size=200)
    x[50] = 1e15
    windows = np.lib.stride_tricks.sliding_window_view(x[51:] - 1e9, 20)
    bands = sw.Bollinger(deviations=1e6).update_many(x)
    assert_close((bands["upper"] - bands["lower"])[70:], 2e6 * windows.std(axis=1))


@pytest.mark.parametrize("window", [2, 20, 300])
def test_bands_stay_exact_through_trends_changes_of_scale_and_flat_runs(window):
    random = np.random.default_rng(0)
    scales = np.repeat(random.choice([0, 1e-6, 1, 1e6], 50), 400)
    x = (scales * random.normal(1, 1, len(scales))).cumsum()
    windows = np.lib.stride_tricks.sliding_window_view(x, window)
    expected = (windows - windows[:, :1]).std(axis=1)
    bands = sw.Bollinger(window, deviations=1e30).update_many(x)
    found = (bands["upper"] - bands["lower"])[window - 1 :] / 2e30
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=0)
    assert_close(bands["middle"][window - 1 :], windows.mean(axis=1))


@pytest.mark.parametrize("window", [1, 2, 20])
def test_bands_of_an_array_have_the_bits_of_single_rows(window):
    random = np.random.default_rng(0)
    x = np.where(random.random(3000) < 0.005, np.nan, random.normal(size=3000))
    x[[1000, 1500]] = 1e15, 1e200
    whole, single = sw.Bollinger(window), sw.Bollinger(window)
    found = np.column_stack(list(whole.update_many(x).values()))
    np.testing.assert_array_equal(found, [single.update(it) for it in x])
    assert whole.state == single.state


def test_atr_of_an_array_has_the_bits_of_single_rows_on_any_bars():
    random = np.random.default_rng(0)
    bars = random.normal(size=(3000, 3))
    bars.flat[random.integers(0, 9000, 200)] = random.choice([np.nan, np.inf, -np.inf, 1e200], 200)
    single = sw.Atr()
    np.testing.assert_array_equal(sw.Atr().update_many(bars), [single.update(it) for it in bars])


def test_bands_follow_an_edit_of_their_values():
    stages = {"b": sw.Bollinger(3).on("x")}
    with sw.Pipeline(stages=stages, store="s") as pipe:
        pipe.process({"x": [1, 9999, 3]})
    stillwell("state", "sql", "s", """update b set "values" = '[1, 2, 3]'""")
    with sw.Pipeline(stages=stages, store="s") as pipe:
        assert_close(pipe.process({"x": [1, 2, 3]})["b_middle"], [2, 2, 2])


def test_loading_the_bands_state_changes_no_bit():
    random = np.random.default_rng(0)
    x = (
        np.repeat(random.choice([0, 1e-6, 1, 1e6], 100), 300) * random.normal(size=30_000)
    ).cumsum()
    bands, parts = sw.Bollinger(), []
    for part in np.array_split(x, 1000):
        bands = copy.copy(bands)
        parts.append(bands.update_many(part)["upper"])
    np.testing.assert_array_equal(np.concatenate(parts), sw.Bollinger().update_many(x)["upper"])
