"""Models and detectors on an array, beside River and FilterPy, which take a row at a time."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from filterpy.kalman import KalmanFilter
from numpy.typing import NDArray
from river import drift

import catalogue
import stillwell as sw
from contest import Contest, Goal, Side, scaled

Floats = NDArray[np.float64]


def contests() -> Iterator[Contest]:
    goals = {
        "adwin": 5,
        "page_hinkley": 20,
        "linear_regression": 20,
        "logistic_regression": 20,
        "half_space_trees": 20,
    }
    found = {contest.work.strip("`"): contest for contest in catalogue.rows()}
    yield from (replace(found[name], goal=Goal(goal)) for name, goal in goals.items())
    yield ks()
    yield kalman()


def ks() -> Contest:
    window, tests = 50, 2_000
    x = np.random.default_rng(2).normal(size=scaled(1_000_000))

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
        "`ks`, 50 against 50", Side(ours, len(x)), {"River's KSWIN": Side(peer, timed)}, Goal(500)
    )


def kalman() -> Contest:
    steps = scaled(20_000)
    z = np.random.default_rng(3).normal(size=(scaled(1_000_000), 2)).cumsum(axis=0)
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
        "`kalman`, 4 states, 2 sensors",
        Side(ours, len(z)),
        {"FilterPy": Side(peer, steps)},
        Goal(200),
    )
