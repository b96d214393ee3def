"""A keyed EMA from Parquet to Parquet, exactly once, beside Polars, with sizes and memory."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from command import run
from contest import Contest, Goal, Side, judged, print_table, report, scaled
from file_to_file import STAGES, write

ROWS = scaled(10_000_000)
STAGE, EXPRESSION = STAGES["ema"]
FLAGS = ("--key", "sensor", "--stage", f"smooth={STAGE}")
CODECS: dict[Any, int | None] = {"zstd": 3, "snappy": None}


def by_stillwell(source: Path, codec: str) -> None:
    run(source, *FLAGS, resume=True, settings=f"?compression={codec}")


def by_polars(source: Path, codec: Any, engine: Any) -> None:
    rows = pl.scan_parquet(source).with_columns(smooth=EXPRESSION.over("sensor"))
    output = source.with_stem("out")
    rows.sink_parquet(output, compression=codec, compression_level=CODECS[codec], engine=engine)


def clear(source: Path) -> None:
    source.with_stem("out").unlink(missing_ok=True)
    shutil.rmtree(source.with_name("state"), ignore_errors=True)


def side(work: Callable[[Path], None], source: Path) -> Side:
    def read(_: None) -> pl.Series:
        return pl.read_parquet(source.with_stem("out"))["smooth"]

    return Side(partial(work, source), ROWS, partial(clear, source), read)


def contests(source: Path) -> Iterator[Contest]:
    for codec in CODECS:
        peers = {
            name: side(partial(by_polars, codec=codec, engine=engine), source)
            for name, engine in (("Polars", "in-memory"), ("Polars streaming", "streaming"))
        }
        ours = side(partial(by_stillwell, codec=codec), source)
        yield Contest(f"`ema`, {codec}", ours, peers, Goal(1.5))


def sizes(source: Path) -> Iterator[list[str]]:
    for codec in CODECS:
        row = [f"`ema`, {codec}"]
        for work in (by_stillwell, partial(by_polars, engine="streaming")):
            clear(source)
            work(source, codec)
            row.append(f"{source.with_stem('out').stat().st_size / 1e6:.0f}")
        yield row


def memory(folder: Path) -> list[str]:
    sources = [write(folder / f"{rows}.parquet", rows) for rows in (ROWS, 4 * ROWS)]
    small, large = (run(source, *FLAGS).peak_bytes / 1e6 for source in sources)
    goal = judged("under 1.2x", large < 1.2 * small)
    return ["`ema`, zstd", f"{small:.0f}", f"{large:.0f}", f"{large / small:.2f}x", goal]


def main() -> None:
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as name:
        folder = Path(name)
        source = write(folder / f"{ROWS}.parquet", ROWS)
        report("Parquet to Parquet", contests(source))
        print_table(["Parquet's size", "Stillwell, MB", "Polars, MB"], list(sizes(source)))
        header = ["Parquet's memory", "Peak, MB", "With 4 times the rows", "Growth", "Goal"]
        print_table(header, [memory(folder)])


if __name__ == "__main__":
    main()
