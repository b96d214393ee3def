"""The serial share of a job, and what a second worker gains.

The serial share is measured in a run with two workers: the time that the calling thread spends on
work that no other worker can take, over that time plus all the work that any worker can take.
The speed-up also depends on the machine, whose two CPUs may share a core. So it stands beside the
most that they can give: the gain in throughput from running two one-worker jobs at once.
"""

import hashlib
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

import file_to_file
import keyed
import order
import stillwell as sw
from contest import Wanted, judged, print_table, scaled

KEYS, SERIAL_GOAL = 1000, 0.1


@dataclass(frozen=True)
class Job:
    """`work` takes a new pipeline, and a file that it may write. It returns a frame or the file."""

    rows: int
    settings: dict[str, Any]
    work: Callable[[sw.Pipeline, Path], pl.DataFrame | Path]
    turns: int = 3


@dataclass(frozen=True, order=True)
class Timing:
    seconds: float
    serial_share: float
    digest: bytes


def from_frame(stages: dict[str, sw.Operator], rows: int, turns: int) -> Job:
    frame = keyed.readings(KEYS).drop("ts").head(rows)
    settings = {"key": "key", "stages": {name: it.on("x") for name, it in stages.items()}}
    return Job(len(frame), settings, lambda pipe, _: pipe.process(frame), turns)


def from_file(source: Path, rows: int, **settings: str) -> Job:
    """It has no store, whose threads would give one worker the use of a second core."""

    def work(pipe: sw.Pipeline, output: Path) -> Path:
        pipe.run(source, output)
        return output

    stages = {"s": sw.Ema(alpha=0.1).on("x")}
    return Job(rows, {"key": "sensor", "stages": stages, **settings}, work)


def from_csv(folder: Path) -> Job:
    rows = file_to_file.ROWS
    return from_file(file_to_file.write(folder / f"{rows}.csv", rows), rows)


def reordered(folder: Path) -> Job:
    source = folder / "shuffled.csv"
    _, delay = order.write_shuffled(source, KEYS)
    return from_file(source, order.ROWS, time="ts", time_unit="ms", max_delay=delay)


def run(job: Job, workers: int, output: Path, checks: bool = False) -> Timing:
    with sw.Pipeline(**job.settings, workers=workers) as pipe:
        start = time.perf_counter()
        result = job.work(pipe, output)
        seconds = time.perf_counter() - start
        serial = seconds - pipe.workers["caller_seconds"]
        share = serial / (serial + pipe.workers["parallel_seconds"])
    if not checks:
        return Timing(seconds, share, b"")
    content = (
        result.read_bytes() if isinstance(result, Path) else result.hash_rows().to_numpy().data
    )
    return Timing(seconds, share, hashlib.sha1(content).digest())


def compare(label: str, job: Job, folder: Path) -> list[str]:
    outputs = [folder / "first.csv", folder / "second.csv"]

    def at_once(count: int, workers: int, checks: bool = False) -> Timing:
        for output in outputs:
            output.unlink(missing_ok=True)
        with ThreadPoolExecutor(count) as pool:
            return max(pool.map(lambda it: run(job, workers, it, checks), outputs[:count]))

    if at_once(1, 1, checks=True).digest != at_once(1, 2, checks=True).digest:
        raise SystemExit(f"{label}: the outputs differ")
    turns = [(at_once(1, 1), at_once(1, 2), at_once(2, 1)) for _ in range(job.turns)]
    one, two, pair = map(min, zip(*turns, strict=True))
    goal = judged(f"under {SERIAL_GOAL:.0%}", two.serial_share < SERIAL_GOAL)
    return [
        label,
        f"{job.rows / one.seconds / 1e6:.1f}",
        f"{one.seconds / two.seconds:.2f}x",
        f"{2 * one.seconds / pair.seconds:.2f}x",
        f"{two.serial_share:.0%}",
        goal if label.startswith("`ema`") else "",
    ]


def measure(folder: Path, wanted: Wanted) -> Iterator[list[str]]:
    heavy: dict[str, sw.Operator] = {"drift": sw.Ks(), "level": sw.Kalman(Q=0.1)}
    jobs: dict[str, Callable[[], Job]] = {
        "`ema`, a frame": lambda: from_frame({"s": sw.Ema(alpha=0.1)}, keyed.ROWS, 15),
        "`ema`, CSV": lambda: from_csv(folder),
        "`ema`, CSV with `max_delay`": lambda: reordered(folder),
        "`ks` and `kalman`, a frame": lambda: from_frame(heavy, scaled(1_000_000), 3),
    }
    return (compare(label, make(), folder) for label, make in jobs.items() if wanted(label))


def report(folder: Path, wanted: Wanted) -> None:
    header = ["Job", "One worker, M rows/s", "Two workers", "Two jobs", "Serial share", "Goal"]
    print_table(header, measure(folder, wanted))
