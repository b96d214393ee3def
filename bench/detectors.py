"""The detectors' false alarms and delays, by simulation."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

import stillwell as sw
from noises import NOISES, gaussian, with_seasons

Detector = Callable[..., sw.Transform]
CALIBRATED: list[Detector] = [sw.Cusum, sw.Ks, sw.Bocpd, sw.Anomaly]
OTHERS: list[Detector] = [sw.Zscore, sw.HalfSpaceTrees, sw.PageHinkley, sw.Adwin]
STREAMS, STREAM_ROWS = 20, 25_000
TRIALS, SHIFT_AT, PATIENCE = 1000, 1000, 200
# The autocorrelation, and the shift in standard deviations of the series.
SHIFTS = [(0, 1), (0, 2), (0, 4), (0.7, 4)]
RATES = (1e-3, 1e-4, 1e-5)
RATE_NOISES = ("Gaussian", "AR(1) 0.9", "Student's t, 3", "log-normal", "Poisson 3")


def name_of(detector: Detector) -> str:
    return f"`{detector().description['op']}`"


def show(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def alarm_rate(detector: Detector, streams: Iterable[Any], **params: float) -> float:
    return float(np.mean([detector(**params).update_many(x)["alarm"] for x in streams]))


def false_alarms() -> Iterable[list[str]]:
    def row(name: str, streams: list[Any]) -> list[str]:
        return [name, *(f"{10_000 * alarm_rate(d, streams):.2f}" for d in CALIBRATED)]

    for name, noise in NOISES.items():
        random = np.random.default_rng(1)
        streams = [noise(random, STREAM_ROWS) for _ in range(STREAMS)]
        yield row(name, streams)
        if name in ("Gaussian", "AR(1) 0.9", "log-normal"):
            seasonal = [sw.Seasonal([24, 168]).update_many(with_seasons(x)) for x in streams]
            yield row(f"{name} with seasons, behind `seasonal`", [s["score"] for s in seasonal])


def delay(detector: Detector, carry: float, shift: float) -> str:
    """How many shifted rows were seen up to the first alarm, in the trials that had one."""
    random = np.random.default_rng(1)
    found = []
    for _ in range(TRIALS):
        values = gaussian(random, SHIFT_AT + PATIENCE, carry)
        values[SHIFT_AT:] += shift
        alarms = np.flatnonzero(detector().update_many(values)["alarm"][SHIFT_AT:])
        if len(alarms):
            found.append(alarms[0] + 1)
    return f"{np.median(found):.0f} ({len(found) / TRIALS:.0%})" if found else "(0%)"


def delivered(detector: Detector, rate: float) -> str:
    """The least and the most, over the noises, in a stream that should hold 20 alarms."""
    streams = [NOISES[name](np.random.default_rng(1), round(20 / rate)) for name in RATE_NOISES]
    ratios = [alarm_rate(detector, [x], false_alarm_rate=rate) / rate for x in streams]
    return f"{min(ratios):.2f} to {max(ratios):.2f}"


def main() -> None:
    show(["False alarms in 10,000 rows", *map(name_of, CALIBRATED)], false_alarms())
    quiet = [gaussian(np.random.default_rng(1), 10_000_000)]
    show(
        ["Detector", "False alarms", *(f"Shift of {s}, AR(1) {r}" for r, s in SHIFTS)],
        (
            [name_of(d), f"{10_000 * alarm_rate(d, quiet):.3f}", *(delay(d, *s) for s in SHIFTS)]
            for d in CALIBRATED + OTHERS
        ),
    )
    show(
        ["Delivered over asked", *(f"{rate:.0e}" for rate in RATES)],
        ([name_of(d), *(delivered(d, rate) for rate in RATES)] for d in CALIBRATED),
    )


if __name__ == "__main__":
    main()
