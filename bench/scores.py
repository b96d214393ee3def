"""Prints a table of scores on public or simulated data: scores.py nab|tcpd|drives."""

import sys
from statistics import fmean

import numpy as np

import public_data
import stillwell as sw
from drives import STYLES, error_cut, simulate
from nab import Run, best_threshold, load, score_at
from tcpd import changes, f1, read_series


def nab() -> None:
    scored, alarmed = {}, {}
    for name, (values, windows) in load(public_data.folder("nab")).items():
        out = sw.Anomaly().update_many(values)
        scored[name] = Run(out["score"], windows)
        alarmed[name] = Run(out["alarm"].astype(float), windows)

    threshold = best_threshold(list(scored.values()))
    print(
        f"| Series | Files | Windows | `score` at its best threshold, {threshold:.3f} | `alarm` |"
    )
    print("|---|---|---|---|---|")
    groups = {"All": list(scored)}
    for name in scored:
        groups.setdefault(name.split("/")[0], []).append(name)
    for group, names in groups.items():
        count = sum(len(scored[name].windows) for name in names)
        best = score_at([scored[name] for name in names], threshold)
        default = score_at([alarmed[name] for name in names], 1)
        print(f"| {group} | {len(names)} | {count} | {best:.1f} | {default:.1f} |")


def tcpd() -> None:
    print("| Series | Rows | Alarms | `bocpd` | Predicting nothing |\n|---|---|---|---|---|")
    scores, baselines = [], []
    for name, values, annotators in read_series(public_data.folder("tcpd")):
        found = changes(sw.Bocpd(), values)
        scores.append(f1(annotators, found))
        baselines.append(f1(annotators, []))
        print(f"| {name} | {len(values)} | {len(found)} | {scores[-1]:.3f} | {baselines[-1]:.3f} |")
    print(f"| Mean | | | {fmean(scores):.3f} | {fmean(baselines):.3f} |")


def drives() -> None:
    cases, count = [(5, 0), (5, 2), (5, 5), (5, 10), (3.5, 0), (10, 0)], 20
    print(f"The cut in RMS error: the mean, and the worst, of {count} drives of 15 minutes.")
    print("The noise is along each axis, so 3.5 m is 5 m in all.\n")
    print("| Drive |" + "".join(f" {noise} m, `lag={lag}` |" for noise, lag in cases))
    print("|---" * (1 + len(cases)) + "|")
    for name, style in STYLES.items():
        cuts = [
            [error_cut(simulate(style, seed, noise=noise), lag) for seed in range(count)]
            for noise, lag in cases
        ]
        print(f"| {name} |" + "".join(f" {np.mean(cut):.0%}, {min(cut):.0%} |" for cut in cuts))


if __name__ == "__main__":
    {"nab": nab, "tcpd": tcpd, "drives": drives}[sys.argv[1]]()
