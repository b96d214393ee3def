"""Scores `anomaly` on the Numenta Anomaly Benchmark, leaving one series out."""

from itertools import product
from typing import Any

import numpy as np

import public_data
import stillwell as sw
from nab import Floats, Run, Window, best_threshold, left_out_scores, load, score_at

Series = dict[str, tuple[Floats, list[Window]]]
THRESHOLDS = np.linspace(0.3, 0.7, 9)
GRID: dict[str, list[float]] = {
    "memory": [2048, 4096, 8192],
    "cooldown": [32, 64, 128],
    "threshold": THRESHOLDS.tolist(),
}


def runs(series: Series, output: str, **params: Any) -> list[Run]:
    return [
        Run(sw.Anomaly(**params).update_many(values)[output].astype(float), windows)
        for values, windows in series.values()
    ]


def cross_validated(series: Series) -> None:
    grid = [dict(zip(GRID, chosen, strict=True)) for chosen in product(*GRID.values())]
    columns = {
        "Threshold chosen": left_out_scores([runs(series, "score")], THRESHOLDS),
        "Parameters chosen too": left_out_scores(
            [runs(series, "alarm", **params) for params in grid], np.ones(1)
        ),
    }
    windows = np.array([len(labels) for _, labels in series.values()])
    folders = np.array([name.split("/")[0] for name in series])
    print("Each series is scored with the choice that is best on the others.\n")
    print(f"| Series | Files | Windows | {' | '.join(columns)} |\n{'|---' * 5}|")
    for group in ["All", *np.unique(folders)]:
        members = (folders == group) | (group == "All")
        count = windows[members].sum()
        cells = [f"{50 * added[members].sum() / count:.1f}" for added in columns.values()]
        print(f"| {group} | {members.sum()} | {count} | {' | '.join(cells)} |")


def in_sample(series: Series) -> None:
    scored = runs(series, "score")
    best = best_threshold(scored)
    print("\n| Output, on all series | NAB score |\n|---|---|")
    print(f"| `score` at its best threshold, {best:.3f} | {score_at(scored, best):.1f} |")
    print(f"| `alarm` at the defaults | {score_at(runs(series, 'alarm'), 1):.1f} |")
    for name, value in (("false_alarm_rate", 1e-3), ("threshold", 0.5)):
        found = score_at(runs(series, "alarm", **{name: value}), 1)
        print(f"| `alarm` with `{name}={value}` | {found:.1f} |")


if __name__ == "__main__":
    shared = load(public_data.folder("nab"))
    cross_validated(shared)
    in_sample(shared)
