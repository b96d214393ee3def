"""Runs Stillwell beside its peers on the same data, checks that they agree, and prints ratios.

Its first argument is a folder on the disk to use. Any others name the groups to run.
"""

import os
import platform
import re
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from importlib.metadata import version
from itertools import product, starmap
from pathlib import Path

import numpy as np
import polars as pl
from filterpy.kalman import KalmanFilter
from numpy.typing import NDArray
from river import drift, stats

import catalogue
import file_to_file
import one_array
import stillwell as sw
from contest import Contest, Side, report

WINDOW = 20
Floats = NDArray[np.float64]


def keyed(name: str, keys: int, strings: bool) -> Contest:
    rows = 10_000_000
    random = np.random.default_rng(1)
    frame = pl.DataFrame({"key": random.integers(0, keys, rows), "x": random.normal(size=rows)})
    if strings:
        frame = frame.with_columns(key="sensor-" + pl.col("key").cast(pl.String)).rechunk()

    operator = sw.Ema(alpha=0.1) if name == "EMA" else sw.RollingMean(WINDOW, min_periods=1)
    x = pl.col("x")
    formula = x.ewm_mean(alpha=0.1) if name == "EMA" else x.rolling_mean(WINDOW, min_samples=1)

    def ours() -> pl.Series:
        with sw.Pipeline(key="key", stages={"smooth": operator.on("x")}) as pipe:
            return pipe.process(frame)["smooth"]

    def peer() -> pl.Series:
        return frame.with_columns(smooth=formula.over("key"))["smooth"]

    work = f"keyed {name}, {keys:,} {'string' if strings else 'integer'} keys"
    goal = 3 if strings and keys == 1000 else 5
    return Contest(work, "Polars", Side(ours, rows), Side(peer, rows), goal=goal)


def one_call() -> Contest:
    xs = np.random.default_rng(4).normal(size=1_000_000).tolist()

    def ours() -> list[float]:
        update = sw.Ema(alpha=0.1, adjust=False).update
        for x in xs[:-1]:
            update(x)
        return [update(xs[-1])]

    def peer() -> list[float]:
        mean = stats.EWMean(0.1)
        update = mean.update
        for x in xs:
            update(x)
        return [mean.get()]

    return Contest("one `update` call", "River", Side(ours, len(xs)), Side(peer, len(xs)), goal=1)


def models() -> Iterator[Contest]:
    goals = {
        "adwin": 5,
        "page_hinkley": 20,
        "linear_regression": 20,
        "logistic_regression": 20,
        "half_space_trees": 20,
    }
    found = {contest.work.strip("`"): contest for contest in catalogue.rows()}
    return (replace(found[name], goal=goal) for name, goal in goals.items())


def ks() -> Contest:
    window, tests = 50, 2_000
    x = np.random.default_rng(2).normal(size=1_000_000)

    def ours() -> Floats:
        out = sw.Ks(window=window, reference_size=window).update_many(x)
        return np.asarray(out["pvalue"][2 * window - 1 :])

    def peer() -> list[float]:
        # It tests a random sample of its older values, which here is all of them.
        detector = drift.KSWIN(alpha=1e-12, window_size=2 * window, stat_size=window, seed=1)
        pvalues: list[float] = []
        for value in x[:tests].tolist():
            detector.update(value)
            pvalues.append(detector.p_value)
        return pvalues[2 * window - 1 :]

    timed = tests - (2 * window - 1)
    return Contest(
        "`ks`, 50 against 50", "River's KSWIN", Side(ours, len(x)), Side(peer, timed), goal=500
    )


def kalman() -> Contest:
    steps = 20_000
    z = np.random.default_rng(3).normal(size=(1_000_000, 2)).cumsum(axis=0)
    model = {
        "F": np.eye(4) + np.eye(4, k=2),
        "H": np.eye(2, 4),
        "Q": 0.01 * np.eye(4),
        "R": np.eye(2),
    }

    def ours() -> Floats:
        out = sw.Kalman(F=model["F"], H=model["H"], Q=model["Q"], R=model["R"], P0=1).update_many(z)
        return np.column_stack([out[f"x{i}"][:steps] for i in range(4)])

    def peer() -> Floats:
        tracker = KalmanFilter(dim_x=4, dim_z=2)
        for name, matrix in model.items():
            setattr(tracker, name, matrix)
        states = np.empty((steps, 4))
        for i in range(steps):
            tracker.predict()
            tracker.update(z[i])
            states[i] = tracker.x[:, 0]
        return states

    return Contest(
        "`kalman`, 4 states, 2 sensors", "FilterPy", Side(ours, len(z)), Side(peer, steps), goal=200
    )


def main() -> None:
    peers = ["numpy", "polars", "pandas", "bottleneck", "screamer", "river", "filterpy", "bytewax"]
    print(
        f"Python {platform.python_version()}, " + ", ".join(f"{it} {version(it)}" for it in peers)
    )
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or ["?"]
    print(f"{processor[0]}, {os.cpu_count()} CPUs; Polars on {pl.thread_pool_size()} threads\n")
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as folder:
        groups: dict[str, Callable[[], Iterable[Contest]]] = {
            "keyed": lambda: starmap(
                keyed, product(["EMA", "rolling mean"], [1000, 10**6], [False, True])
            ),
            "array": one_array.contests,
            "models": lambda: [one_call(), *models(), ks(), kalman()],
            "files": lambda: file_to_file.contests(Path(folder)),
        }
        chosen = sys.argv[2:] or groups
        report((it for name in chosen for it in groups[name]()), repeats=5, goals=True)
    if "array" in chosen:
        one_array.show_all()


if __name__ == "__main__":
    main()
