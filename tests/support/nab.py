"""Scoring for the Numenta Anomaly Benchmark, with the standard profile."""

import csv
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
#: A labelled anomaly's first and last row.
Window = tuple[int, int]
FALSE_ALARM_COST = 0.11


@dataclass(frozen=True)
class Run:
    """A detector's score for each row of one series, and that series' windows in order."""

    scores: Floats
    windows: Sequence[Window]


def load(folder: Path) -> dict[str, tuple[Floats, list[Window]]]:
    """The values and windows of each series, by its path under the folder."""
    labels = json.loads((folder / "windows.json").read_text())
    series = {}
    for path in sorted(folder.glob("*/*.csv")):
        name = path.relative_to(folder).as_posix()
        with path.open(newline="") as file:
            rows = list(csv.DictReader(file))
        times = np.array([row["timestamp"] for row in rows], "datetime64[us]")
        windows = []
        for start, end in labels[name]:
            inside = np.flatnonzero((times >= np.datetime64(start)) & (times <= np.datetime64(end)))
            windows.append((int(inside[0]), int(inside[-1])))
        series[name] = np.array([row["value"] for row in rows], float), windows
    return series


def sigmoid(x: Floats | float) -> Floats:
    """2 / (1 + exp(5x)) - 1, and -1 past 3."""
    return np.where(x > 3, -1.0, -np.tanh(2.5 * x))


def gains(run: Run) -> tuple[Floats, Floats]:
    """The scores of the rows that count, and what each adds once the threshold comes down to it."""
    rows = np.arange(len(run.scores))
    probation = min(15 * len(rows) // 100, 750)
    gain = np.full(len(rows), -FALSE_ALARM_COST)
    for first, last in run.windows:
        width = last - first + 1
        after = rows[last + 1 :]
        gain[after] = FALSE_ALARM_COST * sigmoid((after - last) / (width - 1))

        # A row can be the window's earliest alarm only if it outscores all before it. It then
        # takes the place of the next such row, or of the miss.
        inside = rows[max(first, probation) : last + 1]
        best = np.maximum.accumulate(run.scores[inside])
        leaders = inside[np.diff(best, prepend=-np.inf) > 0]
        earned = sigmoid(-(last - leaders + 1) / width) / sigmoid(-1.0)
        gain[inside] = 0
        gain[leaders] = -np.diff(earned, append=-1)
    return run.scores[probation:], gain[probation:]


def score_curve(runs: Sequence[Run]) -> tuple[Floats, Floats]:
    """Each threshold that matters, from infinity down, and the NAB score with it."""
    scores, gain = map(np.concatenate, zip(*map(gains, runs), strict=True))
    lowered, place = np.unique(-scores, return_inverse=True)
    total = np.cumsum(np.bincount(place, gain))
    windows = sum(len(run.windows) for run in runs)
    return np.append(np.inf, -lowered), np.append(0, 100 * total / (2 * windows))


def score_at(runs: Sequence[Run], threshold: float) -> float:
    """The NAB score when each row that scores at least the threshold is an alarm."""
    thresholds, totals = score_curve(runs)
    return float(totals[thresholds >= threshold][-1])


def best_threshold(runs: Sequence[Run]) -> float:
    thresholds, totals = score_curve(runs)
    return float(thresholds[totals.argmax()])


def left_out_scores(candidates: Sequence[Sequence[Run]], thresholds: Floats) -> Floats:
    """What each series adds to the NAB score, with the candidate and threshold best on the others.

    A candidate has one run for each series. Each missed window adds 0, and a perfect one 2.
    """
    totals = np.array([[series_totals(run, thresholds) for run in runs] for runs in candidates])
    by_series = totals.swapaxes(0, 1).reshape(totals.shape[1], -1)
    chosen = (by_series.sum(axis=0) - by_series).argmax(axis=1)
    added: Floats = by_series[np.arange(len(chosen)), chosen]
    return added


def series_totals(run: Run, thresholds: Floats) -> Floats:
    scores, gain = gains(run)
    return np.array([gain[scores >= threshold].sum() for threshold in thresholds])
