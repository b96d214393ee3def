"""One array through a statistic, beside each peer, and which of those keep their digits."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import bottleneck
import numpy as np
import pandas as pd
import polars as pl
import screamer
from numpy.typing import NDArray
from scipy.signal import lfilter, savgol_filter

import duck
import stillwell as sw
from contest import Contest, Goal, Side, Wanted, scaled

Floats = NDArray[np.float64]
Method = Callable[[Floats], Any]

ROWS, WINDOW, ALPHA = scaled(1_000_000), 100, 0.1
STATISTICS = ["ema", "mean", "std", "max", "median"]
SQL = {"mean": "avg", "std": "stddev_samp", "max": "max", "median": "median"}


def methods(name: str, window: int) -> dict[str, Method]:
    if name == "ema":
        return {
            "Stillwell": lambda x: sw.Ema(alpha=ALPHA).update_many(x),
            "Polars": lambda x: pl.Series(x).ewm_mean(alpha=ALPHA),
            "pandas": lambda x: pd.Series(x, copy=False).ewm(alpha=ALPHA).mean(),
            "screamer": lambda x: screamer.EwMean(alpha=ALPHA)(x),
        }
    kind = f"Rolling{name.title()}"
    sample = {"ddof": 1} if name == "std" else {}
    return {
        "Stillwell": lambda x: getattr(sw, kind)(window).update_many(x),
        "Polars": lambda x: getattr(pl.Series(x), f"rolling_{name}")(window),
        "pandas": lambda x: getattr(pd.Series(x, copy=False).rolling(window), name)(),
        "Bottleneck": lambda x: getattr(bottleneck, f"move_{name}")(x, window, **sample),
        "screamer": lambda x: getattr(screamer, kind)(window)(x),
    }


def hard_cases() -> dict[str, Floats]:
    noise = np.random.default_rng(2).normal(size=3000)
    return {
        "an offset of 1e9": 1e9 + noise,
        "a spike of 1e15": np.where(np.arange(len(noise)) == 500, 1e15, 5 + noise),
        "a run of spikes": np.where(np.arange(len(noise)) // 50 == 10, 1e15 * noise, 5 + noise),
    }


def reference(name: str, x: Floats) -> Floats:
    """For the last rows, each from its own values alone, in extended precision."""
    windows = np.lib.stride_tricks.sliding_window_view(
        x.astype(np.longdouble), 1000 if name == "ema" else WINDOW
    )[-1000:]
    if name == "ema":
        weights = (1 - np.longdouble(ALPHA)) ** np.arange(1000)[::-1]
        return np.asarray(windows @ weights / weights.sum(), float)
    sample = {"ddof": 1} if name == "std" else {}
    return np.asarray(getattr(np, name)(windows, axis=1, **sample), float)


def table(**columns: Floats) -> pl.DataFrame:
    return pl.DataFrame(columns).with_row_index("ts")


def sides(name: str, x: Floats) -> dict[str, Side]:
    """Libraries differ in what they give before a window is full, so those rows are not read."""
    found = {
        peer: Side(partial(method, x), len(x), read=lambda it: np.asarray(it, float)[WINDOW:])
        for peer, method in methods(name, WINDOW).items()
    }
    if name in SQL:
        formula = f"{SQL[name]}(x) OVER (ORDER BY ts {duck.last_rows(WINDOW)})"
        found["DuckDB"] = duck.in_memory(table(x=x), formula, skip=WINDOW)
    return found


def inexact(name: str) -> set[str]:
    """The libraries that lose digits in a hard case."""
    failed = set()
    for x in hard_cases().values():
        expected = reference(name, x)
        for peer, side in sides(name, x).items():
            found = np.asarray(side.read(side.measure()[1]), float)
            if not np.allclose(found[-1000:], expected, 1e-9, 0):
                failed.add(peer)
    return failed


def statistics(x: Floats, wanted: Wanted) -> Iterator[Contest]:
    for name in STATISTICS:
        if not wanted(work := "`ema`" if name == "ema" else f"`rolling_{name}`"):
            continue
        each, failed = sides(name, x), inexact(name)
        assert "Stillwell" not in failed, f"{work} loses digits"
        ours = each.pop("Stillwell")
        peers = {peer + " ✗" * (peer in failed): side for peer, side in each.items()}
        yield Contest(work, ours, peers, Goal(1 if name == "ema" else 1.2))


def transforms(x: Floats, y: Floats) -> Iterator[Contest]:
    series, frame = pd.Series(x, copy=False), table(x=x, y=y)
    column, weights = frame["x"], np.linspace(1, 0, 21)

    def contest(
        make: Callable[[], Any], sql: str | None, data: Any = x, **ways: Callable[[], Any]
    ) -> Contest:
        def ours() -> Any:
            out = make().update_many(data, final=True)
            return out["score"] if make is sw.Zscore else out

        peers = {name: Side(way, ROWS) for name, way in ways.items()}
        if sql is not None:
            peers["DuckDB"] = duck.in_memory(frame, sql)
        return Contest(f"`{make().description['op']}`", Side(ours, ROWS), peers, Goal(1))

    def changed() -> Any:
        out = np.zeros(len(x), bool)
        np.not_equal(x[1:], x[:-1], out=out[1:])
        return out

    def zscore(mean: Any, deviation: Any) -> Floats:
        out = np.full(len(x), np.nan)
        out[2:] = (x[2:] - np.asarray(mean)[1:-1]) / np.asarray(deviation)[1:-1]
        return out

    before = "lag(x) OVER (ORDER BY ts)"
    yield contest(sw.Delta, f"x - {before}", pandas=series.diff, Polars=column.diff)
    # Polars' shift is a view, and the others give an array.
    yield contest(sw.Lag, before, pandas=series.shift, Polars=lambda: column.shift().rechunk())
    yield contest(
        sw.Changed,
        f"coalesce(x != {before}, false)",
        NumPy=changed,
        Polars=lambda: (column != column.shift()).fill_null(False),
    )
    yield contest(partial(sw.Savgol, 21), None, SciPy=lambda: savgol_filter(x, 21, 2))
    formula, a, b = "abs(x - y) / (1 + x * x)", pl.col("x"), pl.col("y")
    query = frame.lazy().select((a - b).abs() / (1 + a * a))
    yield contest(
        partial(sw.Expr, formula),
        formula,
        np.asfortranarray(np.column_stack([x, y])),
        NumPy=lambda: np.abs(x - y) / (1 + x * x),
        Polars=lambda: query.collect(engine="streaming").to_series(),
    )
    past = "(x) OVER (ORDER BY ts ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)"
    yield contest(
        sw.Zscore,
        f"(x - avg{past}) / stddev_samp{past}",
        pandas=lambda: zscore(series.expanding().mean(), series.expanding().std()),
        screamer=lambda: zscore(screamer.ExpandingMean()(x), screamer.ExpandingStd()(x)),
    )
    yield contest(
        partial(sw.RollingWeighted, weights, min_periods=1),
        None,
        NumPy=lambda: np.convolve(x, weights)[:ROWS],
        SciPy=lambda: lfilter(weights, 1, x),
    )


def contests(wanted: Wanted) -> Iterator[Contest]:
    x, y = np.random.default_rng(1).normal(size=(2, ROWS))
    yield from statistics(x, wanted)
    yield from transforms(x, y)
