"""What reordering costs, file to file with a store. The argument is a folder on the disk to use.

The same shuffled file goes through a keyed EMA with and without `max_delay`. The runs take turns,
and the best time counts. The reordered results must be those of the sorted rows.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from command import run

ROWS = 5_000_000
TURNS = 5
# Rows come one a millisecond, so each key has about ten rows waiting.
CASES = [(1_000, 10_000), (10_000, 100_000), (100_000, 1_000_000)]


def seconds(source: Path, *flags: str) -> float:
    job = ["--key", "sensor", "--time", "ts", "--time-unit", "ms", "--stage", "s=ema(x, alpha=0.1)"]
    return run(source, *job, *flags).seconds


def measure(folder: Path, keys: int, delay: int, ending: str) -> None:
    random = np.random.default_rng(1)
    rows = pl.DataFrame(
        {
            "sensor": random.integers(0, keys, ROWS),
            "ts": 1_700_000_000_000 + np.arange(ROWS),
            "x": random.normal(20, 5, ROWS).round(3),
        }
    )
    shuffled = rows[np.argsort(np.arange(ROWS) + random.uniform(0, delay, ROWS))]
    source = folder / f"in.{ending}"
    (shuffled.write_csv if ending == "csv" else shuffled.write_ndjson)(source)

    times = [(seconds(source), seconds(source, "--max-delay", f"{delay}ms")) for _ in range(TURNS)]
    found = (pl.read_csv if ending == "csv" else pl.read_ndjson)(folder / f"out.{ending}")
    expected = rows.select(pl.col("x").ewm_mean(alpha=0.1).over("sensor"))["x"]
    np.testing.assert_allclose(found.sort("ts")["s"], expected, rtol=1e-9)
    plain, ordered = (ROWS / min(column) / 1e6 for column in zip(*times, strict=True))
    print(f"| {ending} | {keys:,} | {plain:.1f} | {ordered:.1f} | {ordered / plain:.0%} |")


def main() -> None:
    print("| Format | Keys | As they come, M rows/s | Reordered, M rows/s | Kept |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as folder:
        for ending in ("csv", "jsonl"):
            for keys, delay in CASES:
                measure(Path(folder), keys, delay, ending)


if __name__ == "__main__":
    main()
