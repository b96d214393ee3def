"""Runs Stillwell beside its peers on the same data, checks that they agree, and prints ratios."""

import os
import platform
from collections.abc import Iterator
from importlib.metadata import version

import numpy as np
import polars as pl
from filterpy.kalman import KalmanFilter
from numpy.typing import NDArray
from scipy.stats import ks_2samp

import stillwell as sw
from contest import Contest, Side, report

Floats = NDArray[np.float64]


def keyed_ema(keys: int, strings: bool) -> Contest:
    rows = 10_000_000
    random = np.random.default_rng(1)
    frame = pl.DataFrame({"key": random.integers(0, keys, rows), "x": random.normal(size=rows)})
    if strings:
        frame = frame.with_columns(key="sensor-" + pl.col("key").cast(pl.String)).rechunk()

    def ours() -> pl.Series:
        with sw.Pipeline(key="key", stages={"smooth": sw.Ema(alpha=0.1).on("x")}) as pipe:
            return pipe.process(frame)["smooth"]

    def peer() -> pl.Series:
        return frame.with_columns(smooth=pl.col("x").ewm_mean(alpha=0.1).over("key"))["smooth"]

    work = f"keyed EMA, {keys:,} {'string' if strings else 'integer'} keys"
    return Contest(work, "Polars", Side(ours, rows), Side(peer, rows))


def ks() -> Contest:
    reference, window, tests = 200, 50, 2_000
    both = reference + window
    x = np.random.default_rng(2).normal(size=1_000_000)

    def ours() -> Floats:
        out = sw.Ks(window=window, reference_size=reference).update_many(x)
        return np.column_stack([out["score"], out["pvalue"]])[both - 1 :]

    def peer() -> Floats:
        results = [
            ks_2samp(x[i : i + reference], x[i + reference : i + both], method="exact")
            for i in range(tests)
        ]
        return np.array([(result.statistic, result.pvalue) for result in results])

    return Contest("`ks`, 200 against 50", "SciPy", Side(ours, len(x)), Side(peer, tests))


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
        "`kalman`, 4 states, 2 sensors", "FilterPy", Side(ours, len(z)), Side(peer, steps)
    )


def contests() -> Iterator[Contest]:
    for keys in (1_000, 1_000_000):
        yield keyed_ema(keys, strings=False)
        yield keyed_ema(keys, strings=True)
    yield ks()
    yield kalman()


def main() -> None:
    versions = ", ".join(
        f"{name} {version(name)}" for name in ("polars", "scipy", "filterpy", "numpy")
    )
    print(f"Python {platform.python_version()}, {versions}")
    print(f"{os.cpu_count()} CPUs; Polars on {pl.thread_pool_size()} threads, Stillwell on 1\n")
    report(contests(), repeats=9)


if __name__ == "__main__":
    main()
