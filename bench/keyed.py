"""A keyed operator on a Polars frame, beside Polars and DuckDB."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
import polars as pl

import duck
import stillwell as sw
from contest import Contest, Goal, Side, Wanted, scaled

ROWS, WINDOW = scaled(10_000_000), 20
SPAN_MICROSECONDS = 300 * 10**6


@dataclass(frozen=True)
class Work:
    operator: sw.Operator
    formula: pl.Expr
    sql: str | None
    goal: float
    has_time: bool = False


def works() -> dict[str, Work]:
    x = pl.col("x")
    over = "(x) OVER (PARTITION BY key ORDER BY ts {})".format
    found = {"`ema`": Work(sw.Ema(alpha=0.1), x.ewm_mean(alpha=0.1), None, 7)}
    for name, function, goal in [
        ("mean", "avg", 5),
        ("max", "max", 5),
        ("std", "stddev_samp", 3),
        ("median", "median", 3),
    ]:
        found[f"`rolling_{name}`"] = Work(
            getattr(sw, f"Rolling{name.title()}")(WINDOW, min_periods=1),
            getattr(x, f"rolling_{name}")(WINDOW, min_samples=1),
            function + over(duck.last_rows(WINDOW)),
            goal,
        )
    # SQL's range includes its far end, and the others' does not.
    span = over(f"RANGE INTERVAL {SPAN_MICROSECONDS - 1} MICROSECONDS PRECEDING")
    found["`rolling_mean(5m)`"] = Work(
        sw.RollingMean("5m"), x.rolling_mean_by("ts", "5m"), "avg" + span, 3, has_time=True
    )
    return found


@lru_cache(maxsize=1)
def readings(keys: int, kind: str = "integer") -> pl.DataFrame:
    """Random keys, at a rate that gives each about `WINDOW` rows in five minutes."""
    random = np.random.default_rng(1)
    microseconds = 1_700_000_000 * 10**6 + np.arange(ROWS) * (SPAN_MICROSECONDS // WINDOW // keys)
    frame = pl.DataFrame(
        {
            "key": random.integers(0, keys, ROWS),
            "ts": pl.Series(microseconds).cast(pl.Datetime("us")).set_sorted(),
            "x": random.normal(size=ROWS),
        }
    )
    if kind == "string":
        frame = frame.with_columns(key="sensor-" + pl.col("key").cast(pl.String)).rechunk()
    return frame


def contest(label: str, work: Work, whole: pl.DataFrame, goal: float) -> Contest:
    frame = whole if work.has_time else whole.drop("ts")
    time = "ts" if work.has_time else None

    def ours() -> Any:
        with sw.Pipeline(key="key", time=time, stages={"y": work.operator.on("x")}) as pipe:
            return pipe.process(frame)["y"]

    def by_polars(engine: Any) -> pl.Series:
        return frame.lazy().with_columns(y=work.formula.over("key")).collect(engine=engine)["y"]

    peers = {
        "Polars": Side(partial(by_polars, "in-memory"), ROWS),
        "Polars streaming": Side(partial(by_polars, "streaming"), ROWS),
    }
    if work.sql is not None:
        peers["DuckDB"] = duck.in_memory(whole, work.sql)
    return Contest(label, Side(ours, ROWS), peers, Goal(goal))


def contests(wanted: Wanted) -> Iterator[Contest]:
    for keys in (1000, 1_000_000):
        for name, work in works().items():
            if wanted(label := f"{name}, {keys:,} keys"):
                yield contest(label, work, readings(keys), work.goal)
        if wanted(label := f"`ema`, {keys:,} string keys"):
            frame = readings(keys, "string")
            yield contest(label, works()["`ema`"], frame, 3 if keys == 1000 else 5)
