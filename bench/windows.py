"""The speed and memory of windows, and the cost of moving the stream clock.

Its first argument is a folder on the disk to use. Any others name the groups to run.
"""

import multiprocessing
import re
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray
from polars.testing import assert_frame_equal

import stillwell as sw
from contest import Side, best_times

MINUTE = 60 * 10**9
START = 28_000_000 * MINUTE
PIECE = 100_000
GOAL = 2


def times(nanoseconds: NDArray[np.int64]) -> pl.Series:
    return pl.Series(START + nanoseconds).cast(pl.Datetime("ns"))


def trades(first: int, rows: int, symbols: int, per_bar: int) -> pl.DataFrame:
    """A stretch of an endless stream that is in order of time. Sums of its sizes are exact."""
    random = np.random.default_rng(first)
    return pl.DataFrame(
        {
            "symbol": random.integers(0, symbols, rows),
            "ts": times(np.arange(first, first + rows) * (MINUTE // (symbols * per_bar))),
            "price": random.normal(100, 5, rows).round(2),
            "size": random.integers(1, 1000, rows).astype(float),
        }
    )


def bar_pipeline() -> sw.Pipeline:
    aggregate = {
        "open": sw.First().on("price"),
        "high": sw.Max().on("price"),
        "low": sw.Min().on("price"),
        "close": sw.Last().on("price"),
        "volume": sw.Sum().on("size"),
    }
    stages = {"bar": sw.Window(every="1m", aggregate=aggregate)}
    return sw.Pipeline(key="symbol", time="ts", stages=stages)


def bar_times(frame: pl.DataFrame) -> list[float]:
    """The nanoseconds a row of Polars' three formulations, and then of Stillwell."""
    price, minute = pl.col("price"), pl.col("ts").dt.truncate("1m")
    bar = {
        "bar_open": price.first(),
        "bar_high": price.max(),
        "bar_low": price.min(),
        "bar_close": price.last(),
        "bar_volume": pl.col("size").sum(),
    }
    truncated = frame.lazy().group_by("symbol", minute).agg(**bar)

    def ours() -> pl.DataFrame:
        with bar_pipeline() as pipe:
            return pipe.process(frame, final=True)

    ways: list[Callable[[], pl.DataFrame]] = [
        lambda: frame.group_by_dynamic("ts", every="1m", group_by="symbol").agg(**bar),
        lambda: truncated.collect(engine="in-memory"),
        lambda: truncated.collect(engine="streaming"),
        ours,
    ]
    expected, *others = (way().select("symbol", "ts", *bar).sort("symbol", "ts") for way in ways)
    for found in others:
        assert_frame_equal(found, expected, check_exact=True)
    return best_times([Side(way, len(frame)) for way in ways], repeats=3)


def bars() -> None:
    peers = "`group_by_dynamic` | `group_by` | `group_by`, streaming"
    print(f"| Symbols | Trades a bar | {peers} | Stillwell | Ratio | Goal |\n" + "|---" * 8 + "|")
    for kind, per_bar in product(["text", "integer"], [20, 200]):
        frame = trades(0, 5_000_000, 1000, per_bar)
        if kind == "text":
            frame = frame.with_columns(symbol="SYM" + pl.col("symbol").cast(pl.String)).rechunk()
        costs = bar_times(frame)
        ratio = min(costs[:-1]) / costs[-1]
        cells = " | ".join(f"{cost:.1f}" for cost in costs)
        goal = f"{GOAL}x" + (", **not met**" if ratio < GOAL else "")
        print(f"| {kind} | {per_bar} | {cells} | {ratio:.1f}x | {goal} |", flush=True)


def peak_mebibytes(symbols: int, rows: int) -> float:
    """Runs in a new process. The peak is taken while the last windows are still open."""
    unreported = 0.0
    with bar_pipeline() as pipe:
        for first in range(0, rows, PIECE):
            piece = trades(first, PIECE, symbols, 20)
            unreported += float(piece["size"].sum())
            unreported -= float(pipe.process(piece)["bar_volume"].sum())
        # Unlike the peak of getrusage, this one does not start at the parent's size.
        peak = re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]
        np.testing.assert_equal(pipe.drain()["bar_volume"].sum(), unreported)
    return int(peak) / 1024


def memory() -> None:
    print("| Open windows | Rows | Peak, MiB |\n|---|---|---|")
    for symbols, rows in product([1000, 100_000], [10_000_000, 100_000_000]):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            peak = pool.apply(peak_mebibytes, (symbols, rows))
        print(f"| {symbols:,} | {rows:,} | {peak:.0f} |", flush=True)


def clock_cost(pipe: sw.Pipeline, waiting: int) -> tuple[float, int]:
    """The nanoseconds a row of the active keys, and the number of keys in memory meanwhile."""
    active, rows = 4, 1_000_000
    for first in range(0, waiting, PIECE):
        keys = np.arange(first, min(waiting, first + PIECE))
        pipe.process(pl.DataFrame({"key": keys, "ts": times(np.zeros_like(keys))}))
    seconds = []
    for turn in range(5):
        steps = np.arange(turn * rows, (turn + 1) * rows)
        frame = pl.DataFrame({"key": waiting + steps % active, "ts": times(steps * 10**6)})
        start = time.perf_counter()
        passed = pipe.process(frame)
        seconds.append(time.perf_counter() - start)
        np.testing.assert_equal(len(passed), rows)
    in_memory = pipe.stats["keys_in_memory"]
    alarms = pipe.advance(np.datetime64(START + 2 * 24 * 60 * MINUTE, "ns"))
    np.testing.assert_equal(alarms["quiet_alarm"].sum(), waiting + active)
    return min(seconds) / rows * 1e9, in_memory


def clock() -> None:
    print("| Waiting keys | Store | Keys in memory | ns a row |\n|---|---|---|---|")
    stages = {"quiet": sw.Silence(after="24h")}
    for evicts, waiting in product([False, True], [1000, 1_000_000]):
        with tempfile.TemporaryDirectory(dir=sys.argv[1]) as folder:
            store, limit = (Path(folder, "state"), 2**14) if evicts else (None, None)
            with sw.Pipeline(
                key="key", time="ts", stages=stages, store=store, memory_limit=limit
            ) as pipe:
                cost, in_memory = clock_cost(pipe, waiting)
        name = "RocksDB" if evicts else "none"
        print(f"| {waiting:,} | {name} | {in_memory:,} | {cost:.0f} |", flush=True)


def main() -> None:
    groups = {"bars": bars, "memory": memory, "clock": clock}
    print(f"Polars {pl.__version__} on {pl.thread_pool_size()} threads")
    for name in sys.argv[2:] or groups:
        print()
        groups[name]()


if __name__ == "__main__":
    main()
