"""Two workers beside one, and the serial share of a job that their speed-up implies.

If a share s of one worker's time is serial, two take s + (1 - s) / 2 of it (Amdahl's law), so
s = 2 / speed-up - 1 (the Karp-Flatt metric). All that keeps two workers from halving the time
counts as serial: start-up, hand-overs, imbalance, shared memory bandwidth and waits for the disk.
"""

import hashlib
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import file_to_file
import keyed
import order
import stillwell as sw
from command import run
from contest import Wanted, judged, print_table, scaled

KEYS, GOAL = 1000, 0.1


@dataclass(frozen=True)
class Job:
    """`run` takes the number of workers, and `digest` takes what `run` returns."""

    rows: int
    run: Callable[[int], object]
    digest: Callable[[object], bytes]
    turns: int
    prepare: Callable[[], object] = lambda: None


def from_frame(stages: dict[str, sw.Operator], rows: int, turns: int) -> Job:
    frame = keyed.readings(KEYS).drop("ts").head(rows)
    bound = {name: operator.on("x") for name, operator in stages.items()}

    def process(workers: int) -> object:
        with sw.Pipeline(key="key", stages=bound, workers=workers) as pipe:
            return pipe.process(frame)

    def digest(out: object) -> bytes:
        assert isinstance(out, pl.DataFrame)
        return hashlib.sha1(out.hash_rows().to_numpy().data).digest()

    return Job(len(frame), process, digest, turns)


def from_file(source: Path, rows: int, *flags: str) -> Job:
    """It has no store, whose threads would give one worker the use of a second core."""
    output = source.with_stem("out")
    return Job(
        rows,
        lambda workers: run(source, *flags, "--workers", str(workers), store=False, resume=True),
        lambda _: hashlib.sha1(output.read_bytes()).digest(),
        3,
        partial(output.unlink, missing_ok=True),
    )


def from_csv(folder: Path) -> Job:
    rows = file_to_file.ROWS
    source = file_to_file.write(folder / f"{rows}.csv", rows)
    return from_file(source, rows, "--key", "sensor", "--stage", "s=ema(x, alpha=0.1)")


def reordered(folder: Path) -> Job:
    source = folder / "shuffled.csv"
    return from_file(source, order.ROWS, *order.JOB, *order.write_shuffled(source, KEYS))


def clocks() -> tuple[float, float]:
    """The wall's seconds, and the CPU seconds of this process and its ended children."""
    used = os.times()
    return time.perf_counter(), time.process_time() + used.children_user + used.children_system


def compare(label: str, job: Job) -> list[str]:
    costs: dict[int, list[tuple[float, ...]]] = {1: [], 2: []}
    digests = set()
    for turn in range(job.turns):
        for workers, taken in costs.items():
            job.prepare()
            start = clocks()
            result = job.run(workers)
            taken.append(tuple(np.subtract(clocks(), start)))
            if turn == 0:
                digests.add(job.digest(result))
            del result
    if len(digests) != 1:
        raise SystemExit(f"{label}: the outputs differ")
    (one, one_cpu), (two, two_cpu) = min(costs[1]), min(costs[2])
    serial = 2 * two / one - 1
    return [
        label,
        f"{job.rows / one / 1e6:.1f} ({one_cpu / one:.1f})",
        f"{job.rows / two / 1e6:.1f} ({two_cpu / two:.1f})",
        f"{one / two:.2f}x",
        f"{serial:.0%}",
        judged(f"under {GOAL:.0%}", serial < GOAL) if label.startswith("`ema`") else "",
    ]


def measure(folder: Path, wanted: Wanted) -> Iterator[list[str]]:
    heavy: dict[str, sw.Operator] = {"drift": sw.Ks(), "level": sw.Kalman(Q=0.1)}
    jobs: dict[str, Callable[[], Job]] = {
        "`ema`, a frame": lambda: from_frame({"s": sw.Ema(alpha=0.1)}, keyed.ROWS, 15),
        "`ema`, CSV": lambda: from_csv(folder),
        "`ema`, CSV with `max_delay`": lambda: reordered(folder),
        "`ks` and `kalman`, a frame": lambda: from_frame(heavy, scaled(1_000_000), 3),
    }
    return (compare(label, make()) for label, make in jobs.items() if wanted(label))


def report(folder: Path, wanted: Wanted) -> None:
    rates = ["One worker, M rows/s (cores)", "Two"]
    print_table(["Job", *rates, "Speed-up", "Serial share", "Goal"], measure(folder, wanted))
