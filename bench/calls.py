"""The fixed costs of Python's side: single calls, small frames and handlers."""

import pickle
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from river import stats

import stillwell as sw
from contest import Contest, Goal, Side, scaled

ALPHA, KEYS, SMALL = 0.1, 1000, 10


@dataclass
class Level:
    value: float = 0.0


def numbers(count: int) -> list[float]:
    return [float(x) for x in np.random.default_rng(4).normal(size=count)]


def smoothing() -> sw.Pipeline:
    return sw.Pipeline(key="key", stages={"y": sw.Ema(alpha=ALPHA, adjust=False).on("x")})


def update() -> Contest:
    xs = numbers(scaled(1_000_000))
    first, last = xs[:-1], xs[-1]

    def ours() -> list[float]:
        update = sw.Ema(alpha=ALPHA, adjust=False).update
        for x in first:
            update(x)
        return [update(last)]

    def peer() -> list[float]:
        mean = stats.EWMean(ALPHA)
        update = mean.update
        for x in xs:
            update(x)
        return [mean.get()]

    return Contest("`update`", Side(ours, len(xs)), {"River": Side(peer, len(xs))}, Goal(1))


def step() -> Contest:
    rows = [{"key": "a", "x": x} for x in numbers(scaled(5000))]
    by_stillwell = sw.Step(smoothing())

    def by_hand(state: bytes | None, row: dict[str, Any]) -> tuple[bytes, dict[str, Any]]:
        ema = pickle.loads(state) if state else {"value": row["x"]}
        ema["value"] += ALPHA * (row["x"] - ema["value"])
        return pickle.dumps(ema), row | {"y": ema["value"]}

    def ours() -> list[float]:
        state, found = None, []
        for row in rows:
            done = by_stillwell(state, [row])
            state = done.state
            found.append(done.rows[0]["y"])
        return found

    def peer() -> list[float]:
        state, found = None, []
        for row in rows:
            state, out = by_hand(state, row)
            found.append(out["y"])
        return found

    peers = {"a pickled EMA": Side(peer, len(rows))}
    return Contest("`sw.Step`, one row", Side(ours, len(rows)), peers, Goal(0.1))


def small_frame() -> Contest:
    calls = 500
    cells = {"key": [f"pump-{i % 3}" for i in range(SMALL)], "x": numbers(SMALL)}

    def side(frame: Any) -> Side:
        def run() -> Any:
            with smoothing() as pipe:
                for _ in range(calls):
                    out = pipe.process(frame)
            return out["y"]

        return Side(run, calls)

    peers = {"the same with a Polars frame": side(pl.DataFrame(cells))}
    work = f"`process`, a pandas frame of {SMALL} rows"
    return Contest(work, side(pd.DataFrame(cells)), peers, Goal(0.5, 150_000))


def handler() -> Contest:
    rows = scaled(300_000)
    keys = np.random.default_rng(1).integers(0, KEYS, rows)
    frame = pl.DataFrame({"key": keys, "x": numbers(rows)})

    def smooth(state: Level, row: Any) -> dict[str, float]:
        state.value += ALPHA * (row["x"] - state.value)
        return {"y": state.value}

    def ours() -> Any:
        stage = sw.stateful_map(state=Level, output={"y": float})(smooth)
        with sw.Pipeline(key="key", stages={"y": stage}) as pipe:
            return pipe.process(frame)["y"]

    def peer() -> pl.Series:
        states: dict[int, Level] = defaultdict(Level)
        return pl.Series([smooth(states[it["key"]], it)["y"] for it in frame.iter_rows(named=True)])

    peers = {"a loop over the frame": Side(peer, rows)}
    return Contest("a Python handler, each row", Side(ours, rows), peers, Goal(nanoseconds=535))


def contests() -> Iterator[Contest]:
    return (make() for make in (update, step, small_frame, handler))
