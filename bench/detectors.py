"""Each detector's false alarms and delay at its defaults, by simulation on Gaussian noise."""

from collections.abc import Callable

import numpy as np

import stillwell as sw

Detector = Callable[[], sw.Transform]
DETECTORS: list[Detector] = [sw.Cusum, sw.Ks, sw.Zscore, sw.Bocpd, sw.Anomaly]
DETECTORS += [sw.HalfSpaceTrees, sw.PageHinkley, sw.Adwin]
QUIET_ROWS = 10_000_000
TRIALS = 1000
SHIFT_AT = 1000
SHIFTS = (1, 2, 4)
PATIENCE = 200


def delays(detector: Detector, shift: float, random: np.random.Generator) -> str:
    """How many shifted rows were seen up to the first alarm, in the trials that had one."""
    found = []
    for _ in range(TRIALS):
        values = random.normal(np.repeat([0, shift], [SHIFT_AT, PATIENCE]))
        alarms = np.flatnonzero(detector().update_many(values)["alarm"][SHIFT_AT:])
        if len(alarms):
            found.append(alarms[0] + 1)
    return f"{np.median(found):.0f} ({len(found) / TRIALS:.0%})" if found else "(0%)"


def main() -> None:
    columns = ["Detector", "False alarms in 10,000 rows", *(f"Shift of {s}" for s in SHIFTS)]
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for detector in DETECTORS:
        random = np.random.default_rng(1)
        rate = detector().update_many(random.normal(size=QUIET_ROWS))["alarm"].mean()
        cells = [f"`{detector().description['op']}`", f"{10_000 * rate:.3f}"]
        cells += [delays(detector, shift, random) for shift in SHIFTS]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
