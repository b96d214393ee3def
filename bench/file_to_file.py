"""A keyed operator from file to file, exactly once, beside Polars, DuckDB and Bytewax."""

import json
import shutil
from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import bytewax.operators as op
import duckdb
import numpy as np
import polars as pl
from bytewax.connectors.files import CSVSource, FileSink, FileSource
from bytewax.dataflow import Dataflow
from bytewax.recovery import RecoveryConfig, init_db_dir
from bytewax.testing import run_main

from command import run
from contest import Contest, Goal, Side, Wanted, scaled
from duck import last_rows

ROWS, FEWER_ROWS, BYTEWAX_ROWS = scaled(10_000_000), scaled(3_000_000), scaled(300_000)
KEYS, ALPHA, WINDOW = 1000, 0.1, 20
STAGES = {
    "ema": (f"ema(x, alpha={ALPHA})", pl.col("x").ewm_mean(alpha=ALPHA)),
    "rolling_mean": (
        f"rolling_mean(x, window={WINDOW}, min_periods=1)",
        pl.col("x").rolling_mean(WINDOW, min_samples=1),
    ),
}


def scan(path: Path) -> pl.LazyFrame:
    return pl.scan_csv(path) if path.suffix == ".csv" else pl.scan_ndjson(path)


def by_stillwell(source: Path, stage: str = "ema") -> None:
    run(source, "--key", "sensor", "--stage", f"smooth={STAGES[stage][0]}", resume=True)


def by_polars(source: Path, stage: str, engine: Any) -> None:
    rows = scan(source).with_columns(smooth=STAGES[stage][1].over("sensor"))
    sink = rows.sink_csv if source.suffix == ".csv" else rows.sink_ndjson
    sink(source.with_stem("out"), engine=engine)


def by_duckdb(source: Path) -> None:
    """The rolling mean. Its rows may leave in any order."""
    with duckdb.connect(config={"preserve_insertion_order": False}) as database:
        database.execute("SET enable_progress_bar = false")
        mean = f"avg(x) OVER (PARTITION BY sensor ORDER BY ts {last_rows(WINDOW)}) AS smooth"
        database.read_csv(str(source)).select(f"*, {mean}").write_csv(str(source.with_stem("out")))


def by_bytewax(source: Path) -> None:
    def smooth(state: tuple[float, float] | None, row: dict[str, Any]) -> tuple[Any, str]:
        total, weight = state or (0.0, 0.0)
        total, weight = total * (1 - ALPHA) + float(row["x"]), weight * (1 - ALPHA) + 1
        if source.suffix == ".csv":
            return (total, weight), f"{row['sensor']},{row['ts']},{row['x']},{total / weight}"
        return (total, weight), json.dumps(row | {"smooth": total / weight})

    flow = Dataflow("smooth")
    rows: Any
    if source.suffix == ".csv":
        rows = op.input("in", flow, CSVSource(source))
    else:
        rows = op.map("parse", op.input("in", flow, FileSource(source)), json.loads)
    lines = op.stateful_map("ema", op.key_on("key", rows, lambda row: row["sensor"]), smooth)
    output, state = source.with_stem("out"), source.with_name("state")
    output.touch()
    state.mkdir()
    op.output("out", lines, FileSink(output))
    init_db_dir(state, 1)
    run_main(flow, epoch_interval=timedelta(seconds=1), recovery_config=RecoveryConfig(state))


def side(work: Any, source: Path, rows: int) -> Side:
    output = source.with_stem("out")

    def clear() -> None:
        output.unlink(missing_ok=True)
        shutil.rmtree(source.with_name("state"), ignore_errors=True)

    def read(_: None) -> pl.Series:
        names = ["sensor", "ts", "x", "smooth"]
        is_bare = work is by_bytewax and output.suffix == ".csv"
        found = (
            pl.scan_csv(output, has_header=False, new_columns=names) if is_bare else scan(output)
        )
        return found.sort("ts").collect()["smooth"]

    return Side(partial(work, source), rows, clear, read)


def write(path: Path, rows: int) -> Path:
    """Writes the first rows of one and the same stream, unless the file exists."""
    if not path.exists():
        cells = {
            "sensor": np.random.default_rng(1).integers(0, KEYS, rows),
            "ts": 1_700_000_000 + np.arange(rows),
            "x": np.random.default_rng(2).normal(20, 5, rows).round(3),
        }
        frame = pl.DataFrame(cells).with_columns(sensor="pump-" + pl.col("sensor").cast(pl.String))
        getattr(frame, "write_" + path.suffix[1:].replace("jsonl", "ndjson"))(path)
    return path


def contests(folder: Path, wanted: Wanted) -> Iterator[Contest]:
    for label, ending, stage, rows, goal in [
        ("CSV", "csv", "ema", ROWS, 2),
        ("CSV", "csv", "rolling_mean", FEWER_ROWS, None),
        ("JSON Lines", "jsonl", "ema", FEWER_ROWS, 1.5),
    ]:
        if not wanted(work := f"`{stage}`, {label}"):
            continue
        source = write(folder / f"{rows}.{ending}", rows)
        peers = {
            name: side(partial(by_polars, stage=stage, engine=engine), source, rows)
            for name, engine in (("Polars", "in-memory"), ("Polars streaming", "streaming"))
        }
        if stage == "ema":
            part = write(folder / f"part.{ending}", BYTEWAX_ROWS)
            peers["Bytewax"] = side(by_bytewax, part, BYTEWAX_ROWS)
        else:
            peers["DuckDB"] = side(by_duckdb, source, rows)
        ours = side(partial(by_stillwell, stage=stage), source, rows)
        yield Contest(work, ours, peers, Goal(goal))
