"""What PostgreSQL keeps of RocksDB's file-to-file rate, and how long SQL takes to scan each."""

import filecmp
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from postgres import Server

ROWS = 20_000_000
JOB = ["--key", "key", "--stage", "smooth=ema(x, alpha=0.1)"]


def seconds(*arguments: str | Path) -> float:
    start = time.perf_counter()
    subprocess.run(["stillwell", *arguments], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def compare(folder: Path, server: Server, keys: int, turns: int) -> dict[str, str]:
    """Prints a row, and returns each kind's last store."""
    random = np.random.default_rng(1)
    cells = {"key": random.integers(0, keys, ROWS), "x": random.normal(size=ROWS).round(3)}
    pl.DataFrame(cells).write_csv(folder / "in.csv")
    best: dict[str, float] = {}
    for turn in range(turns):
        stores = {"RocksDB": str(folder / f"state-{keys}-{turn}"), "PostgreSQL": server.new_store()}
        for kind, store in stores.items():
            output = folder / f"{kind}.csv"
            output.unlink(missing_ok=True)
            files: list[str | Path] = ["--input", folder / "in.csv", "--output", output]
            took = seconds("run", "--quiet", *JOB, *files, "--state", store)
            best[kind] = min(took, best.get(kind, took))
        assert filecmp.cmp(folder / "RocksDB.csv", folder / "PostgreSQL.csv", shallow=False)
    rates = " | ".join(f"{ROWS / took / 1e6:.2f}" for took in best.values())
    print(f"| {keys:,} | {rates} | {best['RocksDB'] / best['PostgreSQL']:.0%} |", flush=True)
    return stores


def main() -> None:
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as scratch, Server() as server:
        print("| Keys | RocksDB, M rows/s | PostgreSQL, M rows/s | Kept |\n|---|---|---|---|")
        compare(Path(scratch), server, 1_000, 5)
        stores = compare(Path(scratch), server, 1_000_000, 2)
        print("\n| Statement | RocksDB, ms | PostgreSQL, ms |\n|---|---|---|")
        for statement in (
            "SELECT count(*), avg(value) FROM smooth",
            "SELECT * FROM smooth WHERE key = '7'",
            "UPDATE smooth SET value = value + 1 WHERE key = '7'",
        ):
            times = [
                min(seconds("state", "sql", store, statement) for _ in range(3))
                for store in stores.values()
            ]
            print(f"| `{statement}` |" + "".join(f" {1000 * took:,.0f} |" for took in times))


if __name__ == "__main__":
    main()
