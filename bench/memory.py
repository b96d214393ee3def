"""The memory, disk and restart time of a keyed EMA. The argument is a folder on the disk to use."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from command import run

JOB = ["--key", "key", "--stage", "s=ema(x, alpha=0.1)"]
MIB = 2**20
random = np.random.default_rng(1)


def write(source: Path, keys: NDArray[np.int64], prefix: str = "sensor-") -> pl.DataFrame:
    rows = pl.DataFrame({"key": keys, "x": random.normal(20, 5, len(keys)).round(2)})
    rows.with_columns(key=prefix + pl.col("key").cast(pl.String).str.zfill(8)).write_csv(source)
    return rows


def more_keys_than_memory(source: Path) -> None:
    keys = 20_000_000
    again = random.integers(0, keys, 2_000_000)
    rows = write(source, np.concatenate([random.permutation(keys), again]))
    expected = rows.select(pl.col("x").ewm_mean(alpha=0.1).over("key"))["x"]
    print("| `--memory-limit` | Peak resident, MiB | M rows/s |\n|---|---|---|")
    for limit in ("512MiB", None):
        cost = run(source, *JOB, *(["--memory-limit", limit] if limit else []))
        found = pl.read_csv(source.with_stem("out"), columns=["s"])["s"]
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)
        rate = len(rows) / cost.seconds / 1e6
        print(
            f"| {limit or 'the default'} | {cost.peak_bytes / MIB:.0f} | {rate:.2f} |", flush=True
        )


def bytes_per_key(source: Path) -> None:
    """The index has just doubled at 5,600,000 keys, and is nearly full at 11,000,000."""
    print("\n| Keys | Text, bytes | Beyond the text, no store | With a store |\n|---|---|---|---|")
    for prefix in ("", "building-12/floor-3/pump-"):
        write(source, np.arange(1_000_000) % 1000, prefix)
        floors = [run(source, *JOB, store=store).peak_bytes for store in (False, True)]
        for keys in (5_600_000, 11_000_000):
            write(source, random.permutation(keys), prefix)
            peaks = [run(source, *JOB, store=store).peak_bytes for store in (False, True)]
            text = len(prefix) + 8
            alone, stored = (np.array(peaks) - floors) / keys - text
            print(f"| {keys:,} | {text} | {alone:.0f} | {stored:.0f} |", flush=True)


def ten_times_the_rows(source: Path) -> None:
    """A restart is a run that takes one more row."""
    print("\n| Rows | Peak resident, MiB | Store, MiB | Restart, ms |\n|---|---|---|---|")
    for rows in (10_000_000, 100_000_000):
        write(source, random.integers(0, 100_000, rows))
        peak = run(source, *JOB).peak_bytes / MIB
        disk = sum(file.stat().st_size for file in source.with_name("state").iterdir()) / MIB
        restarts = []
        for _ in range(5):
            with source.open("a") as file:
                file.write("sensor-00000001,1\n")
            restarts.append(run(source, *JOB, resume=True).seconds)
        print(f"| {rows:,} | {peak:.0f} | {disk:.1f} | {1000 * np.median(restarts):.0f} |")


def main() -> None:
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as folder:
        for measure in (more_keys_than_memory, bytes_per_key, ten_times_the_rows):
            measure(Path(folder, "in.csv"))


if __name__ == "__main__":
    main()
