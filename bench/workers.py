"""Two workers beside one. The argument is a folder on the disk to use.

The runs take turns, the best time counts, and the two outputs must be equal.
"""

import hashlib
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import stillwell as sw
from command import run

TURNS = 7
KEYS = 1_000
JOBS: dict[str, tuple[int, dict[str, Any], list[str]]] = {
    "`ks` and `kalman`": (
        3_000_000,
        {"drift": sw.Ks().on("x"), "level": sw.Kalman(Q=0.1).on("x")},
        ["--stage", "drift=ks(x)", "--stage", "level=kalman(x, Q=0.1)"],
    ),
    "`ema`": (10_000_000, {"s": sw.Ema(alpha=0.1).on("x")}, ["--stage", "s=ema(x, alpha=0.1)"]),
}


def from_file(source: Path, stages: list[str], store: bool, workers: int) -> tuple[float, object]:
    cost = run(source, "--key", "sensor", *stages, "--workers", str(workers), store=store)
    return cost.seconds, hashlib.sha1(source.with_stem("out").read_bytes()).digest()


def from_frame(frame: pl.DataFrame, stages: dict[str, Any], workers: int) -> tuple[float, object]:
    start = time.perf_counter()
    out = sw.Pipeline(key="sensor", stages=stages, workers=workers).process(frame)
    return time.perf_counter() - start, hashlib.sha1(out.hash_rows().to_numpy().data).digest()


def compare(label: str, rows: int, work: Callable[[int], tuple[float, object]]) -> None:
    turns = [(work(1), work(2)) for _ in range(TURNS)]
    if len({output for turn in turns for _, output in turn}) != 1:
        raise SystemExit(f"{label}: the outputs differ")
    one, two = (rows / min(time for time, _ in side) / 1e6 for side in zip(*turns, strict=True))
    print(f"| {label} | {one:.2f} | {two:.2f} | {two / one:.2f}x |", flush=True)


def main() -> None:
    print("| Job | Rows from | One worker, M rows/s | Two, M rows/s | Ratio |")
    print("|---|---|---|---|---|")
    random = np.random.default_rng(1)
    for name, (rows, stages, flags) in JOBS.items():
        frame = pl.DataFrame(
            {"sensor": random.integers(0, KEYS, rows), "x": random.normal(20, 5, rows).round(3)}
        )
        for label, ending in (("CSV", "csv"), ("JSON Lines", "jsonl")):
            with tempfile.TemporaryDirectory(dir=sys.argv[1]) as folder:
                source = Path(folder, f"in.{ending}")
                (frame.write_csv if ending == "csv" else frame.write_ndjson)(source)
                for store, note in ((False, ""), (True, ", with a store")):
                    work = partial(from_file, source, flags, store)
                    compare(f"{name} | {label}{note}", rows, work)
        compare(f"{name} | a frame", rows, partial(from_frame, frame, stages))


if __name__ == "__main__":
    main()
