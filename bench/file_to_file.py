"""A keyed EMA from file to file, exactly once, beside Polars and Bytewax."""

import json
import shutil
from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import bytewax.operators as op
import numpy as np
import polars as pl
from bytewax.connectors.files import CSVSource, FileSink, FileSource
from bytewax.dataflow import Dataflow
from bytewax.recovery import RecoveryConfig, init_db_dir
from bytewax.testing import run_main

from command import run
from contest import Contest, Side, best_times

ROWS, BYTEWAX_ROWS, KEYS, ALPHA = 10_000_000, 300_000, 1000, 0.1


def scan(path: Path) -> pl.LazyFrame:
    return pl.scan_csv(path) if path.suffix == ".csv" else pl.scan_ndjson(path)


def by_stillwell(source: Path) -> None:
    run(source, "--key", "sensor", "--stage", f"smooth=ema(x, alpha={ALPHA})", resume=True)


def by_polars(source: Path, engine: Any) -> None:
    rows = scan(source).with_columns(smooth=pl.col("x").ewm_mean(alpha=ALPHA).over("sensor"))
    sink = rows.sink_csv if source.suffix == ".csv" else rows.sink_ndjson
    sink(source.with_stem("out"), engine=engine)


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


def side(work: Any, source: Path, rows: int, compared: int) -> Side:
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
        return found.sort("ts").head(compared).collect()["smooth"]

    return Side(partial(work, source), rows, clear, read)


def contests(folder: Path) -> Iterator[Contest]:
    random = np.random.default_rng(1)
    cells = {
        "sensor": random.integers(0, KEYS, ROWS),
        "ts": 1_700_000_000 + np.arange(ROWS),
        "x": random.normal(20, 5, ROWS).round(3),
    }
    frame = pl.DataFrame(cells).with_columns(sensor="pump-" + pl.col("sensor").cast(pl.String))
    for label, ending in (("CSV", "csv"), ("JSON Lines", "jsonl")):
        whole, part = folder / f"whole.{ending}", folder / f"part.{ending}"
        for path, rows in ((whole, frame), (part, frame.head(BYTEWAX_ROWS))):
            (rows.write_csv if ending == "csv" else rows.write_ndjson)(path)
        ours = side(by_stillwell, whole, ROWS, ROWS)
        engines = [
            side(partial(by_polars, engine=it), whole, ROWS, ROWS)
            for it in ("in-memory", "streaming")
        ]
        polars = engines[int(np.argmin(best_times(engines, 2)))]
        work = f"{label}, file to file"
        yield Contest(work, "Polars, not durable", ours, polars, goal=1.5)
        bytewax = side(by_bytewax, part, BYTEWAX_ROWS, BYTEWAX_ROWS)
        yield Contest(work, "Bytewax, with recovery", ours, bytewax, goal=20)
