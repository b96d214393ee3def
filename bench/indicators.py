"""The technical indicators beside TA-Lib: on one array, and for 1,000 interleaved symbols."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import talib
from numpy.typing import NDArray

import stillwell as sw
from contest import Contest, Goal, Side, scaled

Floats = NDArray[np.float64]

ROWS, SYMBOLS = scaled(1_000_000), 1000
# Each indicator's operator, TA-Lib's function and their inputs.
INDICATORS: dict[str, tuple[Callable[[], Any], Callable[..., Any], list[str]]] = {
    "rsi": (sw.Rsi, talib.RSI, ["close"]),
    "macd": (sw.Macd, talib.MACD, ["close"]),
    "bollinger": (sw.Bollinger, partial(talib.BBANDS, timeperiod=20), ["close"]),
    "atr": (sw.Atr, talib.ATR, ["high", "low", "close"]),
}


def make_bars() -> pd.DataFrame:
    random = np.random.default_rng(1)
    close = 100 + random.normal(0, 0.01, ROWS).cumsum()
    high, low = close + random.random(ROWS), close - random.random(ROWS)
    symbol = np.arange(ROWS) % SYMBOLS
    return pd.DataFrame({"symbol": symbol, "high": high, "low": low, "close": close})


def lines(result: Any) -> list[Floats]:
    if isinstance(result, dict):
        return list(result.values())
    return list(result) if isinstance(result, tuple) else [result]


def by_group(function: Callable[..., Any], bars: pd.DataFrame, inputs: list[str]) -> list[Floats]:
    """Calls TA-Lib on each symbol's NumPy arrays, and puts the results back in the rows' order."""
    columns = [bars[name].to_numpy() for name in inputs]
    results: list[Floats] = []
    for rows in bars.groupby("symbol").indices.values():
        own = lines(function(*(column[rows] for column in columns)))
        results = results or [np.empty(len(bars)) for _ in own]
        for result, line in zip(results, own, strict=True):
            result[rows] = line
    return results


def contests_of(name: str, bars: pd.DataFrame) -> Iterator[Contest]:
    operator, function, inputs = INDICATORS[name]
    columns = [bars[column].to_numpy() for column in inputs]
    values = dict(zip(inputs, columns, strict=True)) if len(inputs) > 1 else columns[0]
    ours = Side(lambda: operator().update_many(values), ROWS, read=lambda it: lines(it)[0])
    peer = Side(lambda: function(*columns), ROWS, read=lambda it: lines(it)[0])
    yield Contest(f"`{name}`, one array", ours, {"TA-Lib": peer}, Goal(0.5))

    def keyed() -> Any:
        return sw.Pipeline(key="symbol", stages={name: operator().on(*inputs)}).process(bars)

    ours = Side(keyed, ROWS, read=lambda it: it.iloc[:, len(bars.columns)].to_numpy())
    peer = Side(lambda: by_group(function, bars, inputs), ROWS, read=lambda it: it[0])
    yield Contest(f"`{name}`, {SYMBOLS:,} keys", ours, {"TA-Lib for each group": peer}, Goal(3))


def contests() -> Iterator[Contest]:
    bars = make_bars()
    for name in INDICATORS:
        yield from contests_of(name, bars)
