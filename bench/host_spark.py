"""The Spark host beside a keyed EMA written by hand. The argument is a folder on the disk."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import SparkSession

import stillwell as sw
import stillwell.spark
from contest import Contest, Goal, Side, report, scaled

ROWS, BATCHES, KEYS, ALPHA = scaled(2_000_000), 2, 1000, 0.1
SCHEMA = "sensor string, ts long, x double"


def by_stillwell(rows: Any) -> Any:
    stages = {"smooth": sw.Ema(alpha=ALPHA, adjust=False).on("x")}
    pipe = sw.Pipeline(key="sensor", time="ts", time_unit="s", stages=stages)
    return stillwell.spark.apply(pipe, rows)


def by_hand(rows: Any) -> Any:
    def smooth(_: Any, parts: Iterable[pd.DataFrame], state: Any) -> Iterator[pd.DataFrame]:
        frame = pd.concat(parts).sort_values("ts")
        x = frame["x"].to_numpy()
        seeded = pd.Series(np.append(state.get[0] if state.exists else x[0], x))
        values = seeded.ewm(alpha=ALPHA, adjust=False).mean().to_numpy()[1:]
        state.update((float(values[-1]),))
        frame["smooth"] = values
        yield frame

    return rows.groupBy("sensor").applyInPandasWithState(
        smooth, f"{SCHEMA}, smooth double", "value double", "append", "NoTimeout"
    )


def write(folder: Path, rows: int) -> Path:
    """Each file is a micro-batch. Spark takes them in the order of their modification times."""
    random = np.random.default_rng(1)
    sensors = [f"pump-{key}" for key in random.integers(0, KEYS, rows)]
    cells = {"sensor": sensors, "ts": 1_700_000_000 + np.arange(rows), "x": random.random(rows)}
    frame, size = pd.DataFrame(cells), -(-rows // BATCHES)
    folder.mkdir()
    for i in range(BATCHES):
        path = folder / f"{i}.parquet"
        frame[i * size : (i + 1) * size].to_parquet(path, index=False)
        os.utime(path, (path.stat().st_mtime - 100 + i,) * 2)
    return folder


def side(spark: Any, job: Callable[[Any], Any], source: Path, few: Path) -> Side:
    work = source.with_name("work")

    def run(folder: Path) -> None:
        rows = spark.readStream.schema(SCHEMA).option("maxFilesPerTrigger", 1).parquet(str(folder))
        writer = job(rows).writeStream.format("parquet").trigger(availableNow=True)
        writer = writer.option("checkpointLocation", str(work / "checkpoint"))
        writer.start(str(work / "out")).awaitTermination()

    return Side(
        partial(run, source),
        ROWS,
        partial(shutil.rmtree, work, ignore_errors=True),
        lambda _: pd.read_parquet(work / "out").sort_values("ts")["smooth"],
        partial(run, few),
    )


def main() -> None:
    os.environ["PYSPARK_PYTHON"] = sys.executable
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as name:
        folder = Path(name).absolute()
        settings = {
            "spark.sql.shuffle.partitions": 2,
            "spark.ui.enabled": False,
            "spark.ui.showConsoleProgress": False,
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.memory": "2g",
            "spark.sql.warehouse.dir": folder / "warehouse",
        }
        inputs = write(folder / "in", ROWS), write(folder / "few", 20)
        with SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as spark:
            spark.sparkContext.setLogLevel("ERROR")
            ours, peer = (side(spark, job, *inputs) for job in (by_stillwell, by_hand))
            work = f"`ema` in Spark {version('pyspark')}"
            report("Spark host", [Contest(work, ours, {"pandas, by hand": peer}, Goal(0.5))])


if __name__ == "__main__":
    main()
