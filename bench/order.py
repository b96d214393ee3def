"""What reordering costs: a shuffled CSV file through a keyed EMA, with and without `max_delay`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from command import run
from contest import Wanted, assert_agree, judged, print_table, scaled

ROWS, TURNS, GOAL = scaled(5_000_000), 3, 0.65
JOB = ["--key", "sensor", "--time", "ts", "--time-unit", "ms", "--stage", "s=ema(x, alpha=0.1)"]


def write_shuffled(source: Path, keys: int) -> list[str]:
    """Returns the flags that put the rows in order. About ten rows of each key then wait."""
    random, delay = np.random.default_rng(1), 10 * keys
    cells = {
        "sensor": random.integers(0, keys, ROWS),
        "ts": 1_700_000_000_000 + np.arange(ROWS),
        "x": random.normal(20, 5, ROWS).round(3),
    }
    order = np.argsort(np.arange(ROWS) + random.uniform(0, delay, ROWS))
    pl.DataFrame(cells)[order].write_csv(source)
    return ["--max-delay", f"{delay}ms"]


def check(source: Path, is_ordered: bool) -> None:
    rows, found = pl.read_csv(source), pl.read_csv(source.with_stem("out"))
    if is_ordered:
        rows, found = rows.sort("ts"), found.sort("ts")
    expected = rows.select(pl.col("x").ewm_mean(alpha=0.1).over("sensor"))["x"]
    assert_agree(found["s"], expected, "reordered" if is_ordered else "as they come")


def measure(source: Path, wanted: Wanted) -> Iterator[list[str]]:
    for keys in (1000, 10_000, 100_000):
        if not wanted(label := f"`max_delay`, {keys:,} keys"):
            continue
        ways = [[], write_shuffled(source, keys)]
        seconds = np.empty((TURNS, 2))
        for turn, way in np.ndindex(TURNS, 2):
            seconds[turn, way] = run(source, *JOB, *ways[way]).seconds
            if turn == 0:
                check(source, is_ordered=bool(way))
        plain, ordered = ROWS / seconds.min(axis=0) / 1e6
        goal = judged(f"{GOAL:.0%}", ordered / plain >= GOAL)
        yield [label, f"{plain:.1f}", f"{ordered:.1f}", f"{ordered / plain:.0%}", goal]


def report(folder: Path, wanted: Wanted) -> None:
    header = ["Reordering", "As they come, M rows/s", "Reordered, M rows/s", "Share", "Goal"]
    print_table(header, measure(folder / "shuffled.csv", wanted))
