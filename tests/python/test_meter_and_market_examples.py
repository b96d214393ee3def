"""The jobs in examples/ for meters and for indicators."""

import numpy as np
import pandas as pd
import talib

from support import ROOT, assert_close, stillwell


def run_example(name, rows):
    rows.to_csv("in.csv", index=False)
    stillwell("run", ROOT / "examples" / name, "-i", "in.csv", "-o", "out.csv", "--state", "s")
    return pd.read_csv("out.csv")


def test_daily_energy_follows_the_local_day_and_sums_to_the_whole():
    random = np.random.default_rng(1)
    seconds = np.sort(random.choice(4 * 86400, 900, replace=False))
    start = pd.Timestamp("2026-03-27", tz="Europe/Berlin")
    rows = pd.DataFrame({"meter": random.choice(["flat", "house"], 900)})
    rows["ts"] = start + pd.to_timedelta(seconds, "s")
    rows["kw"] = np.where(rows.meter == "flat", 2, random.uniform(0, 5, 900))
    rows["register"] = 7000 + seconds / 1800
    days = run_example("daily_energy.toml", rows)

    flat = days[days.meter == "flat"][1:3]
    assert_close(flat.day_kwh, [48, 46])  # The clocks go forward on the 29th.
    assert_close(flat.day_billed_kwh, flat.day_kwh)
    assert_close(flat.day_mean_kw, [2, 2])
    house = rows.meter == "house"
    total = np.trapezoid(rows.kw[house], seconds[house] / 3600)
    assert_close(days.day_kwh[days.meter == "house"].sum(), total)
    assert not days.day_late.any()


def test_indicators_on_bars_equal_those_of_ta_lib():
    random = np.random.default_rng(2)
    trades = pd.DataFrame({"symbol": random.choice(["ABC", "DEF"], 3000)})
    seconds = np.sort(random.integers(0, 2 * 3600, 3000))
    trades["ts"] = pd.Timestamp("2026-03-04", tz="UTC") + pd.to_timedelta(seconds, "s")
    trades["price"] = (100 + random.normal(0, 0.1, 3000).cumsum()).round(2)
    out = run_example("indicators.toml", trades)

    for symbol, own in trades.groupby("symbol"):
        bars = own.groupby(own.ts.dt.floor("1min")).price.ohlc()
        found = out[out.symbol == symbol]
        assert_close(found.rsi, talib.RSI(bars.close))
        assert_close(found.trend_histogram, talib.MACD(bars.close)[2], atol=1e-12)
        assert_close(found.band_upper, talib.BBANDS(bars.close, 20)[0])
        assert_close(found.atr, talib.ATR(bars.high, bars.low, bars.close))
