"""Each detector's false alarms and delay at its defaults, by simulation on Gaussian noise."""

from collections.abc import Callable

import numpy as np

import stillwell as sw

DETECTORS: dict[str, Callable[[], sw.Transform]] = {"cusum": sw.Cusum, "ks": sw.Ks}
QUIET_ROWS = 20_000_000
TRIALS = 1000
SHIFT_AT = 1000
SHIFTS = (1, 2, 4)


def delays(detector: Callable[[], sw.Transform], shift: float, random: np.random.Generator) -> str:
    """How many shifted rows were seen up to the first alarm, in the trials that had one."""
    found = []
    for _ in range(TRIALS):
        values = random.normal(size=2 * SHIFT_AT) + np.repeat([0, shift], SHIFT_AT)
        alarms = np.flatnonzero(detector().update_many(values)["alarm"][SHIFT_AT:])
        if len(alarms):
            found.append(alarms[0] + 1)
    return f"{np.median(found):.0f} ({len(found) / TRIALS:.0%})"


def main() -> None:
    columns = ["Detector", "Rows per false alarm", *(f"Shift of {shift}" for shift in SHIFTS)]
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for name, detector in DETECTORS.items():
        random = np.random.default_rng(1)
        false_alarms = detector().update_many(random.normal(size=QUIET_ROWS))["alarm"].sum()
        cells = [f"`{name}`", f"{QUIET_ROWS / false_alarms:,.0f} ({false_alarms} alarms)"]
        print(f"| {' | '.join(cells + [delays(detector, shift, random) for shift in SHIFTS])} |")


if __name__ == "__main__":
    main()
