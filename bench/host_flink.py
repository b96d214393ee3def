"""The Flink host beside a keyed EMA written by hand. The argument is a folder on the disk."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from pyflink.common import Configuration, Encoder, Types, WatermarkStrategy
from pyflink.datastream import KeyedProcessFunction, StreamExecutionEnvironment
from pyflink.datastream.connectors.file_system import FileSink, FileSource, StreamFormat
from pyflink.datastream.state import ValueStateDescriptor

import stillwell as sw
import stillwell.flink
from contest import Contest, Goal, Side, report, scaled

ROWS, KEYS, ALPHA = scaled(250_000), 1000, 0.1


class Smooth(KeyedProcessFunction):  # type: ignore[misc]
    def open(self, runtime_context: Any) -> None:
        self._state = runtime_context.get_state(ValueStateDescriptor("ema", Types.DOUBLE()))

    def process_element(self, row: dict[str, Any], ctx: Any) -> Iterator[dict[str, Any]]:
        before = self._state.value()
        row["smooth"] = row["x"] if before is None else before + ALPHA * (row["x"] - before)
        self._state.update(row["smooth"])
        yield row


def by_hand(rows: Any) -> Any:
    return rows.key_by(lambda row: row["sensor"], Types.STRING()).process(Smooth())


def by_stillwell(rows: Any) -> Any:
    stages = {"smooth": sw.Ema(alpha=ALPHA, adjust=False).on("x")}
    return stillwell.flink.apply(sw.Pipeline(key="sensor", stages=stages), rows)


def parse(line: str) -> dict[str, Any]:
    sensor, ts, x = line.split(",")
    return {"sensor": sensor, "ts": int(ts), "x": float(x)}


def run(job: Callable[[Any], Any], source: Path) -> None:
    work, configuration = source.with_name("work"), Configuration()
    for name, value in {
        "python.executable": sys.executable,
        "python.fn-execution.bundle.size": "10000",
        "parallelism.default": "2",
        "pipeline.object-reuse": "true",
        "restart-strategy.type": "none",
        "execution.checkpointing.interval": "1s",
        "execution.checkpointing.dir": (work / "checkpoints").as_uri(),
    }.items():
        configuration.set_string(name, value)
    env = StreamExecutionEnvironment.get_execution_environment(configuration)
    file = FileSource.for_record_stream_format(StreamFormat.text_line_format(), str(source)).build()
    # One subtask reads, so that each key's rows stay in order.
    lines = env.from_source(file, WatermarkStrategy.no_watermarks(), "in").set_parallelism(1)
    rows = job(lines.map(parse).set_parallelism(1))
    out = rows.map(lambda it: f"{it['sensor']},{it['ts']},{it['x']},{it['smooth']}", Types.STRING())
    out.sink_to(FileSink.for_row_format(str(work / "out"), Encoder.simple_string_encoder()).build())
    env.execute()


def write(path: Path, rows: int) -> Path:
    random = np.random.default_rng(1)
    cells = zip(random.integers(0, KEYS, rows), random.normal(20, 5, rows), strict=True)
    path.write_text("".join(f"pump-{key},{i},{x:.3f}\n" for i, (key, x) in enumerate(cells)))
    return path


def side(job: Callable[[Any], Any], source: Path, few: Path) -> Side:
    work = source.with_name("work")

    def read(_: None) -> Any:
        parts = work.glob("out/*/part-*")
        rows = np.vstack([np.loadtxt(it, delimiter=",", usecols=(1, 3), ndmin=2) for it in parts])
        return rows[np.argsort(rows[:, 0]), 1]

    clear = partial(shutil.rmtree, work, ignore_errors=True)
    return Side(partial(run, job, source), ROWS, clear, read, partial(run, job, few))


def main() -> None:
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as name:
        folder = Path(name).absolute()
        inputs = write(folder / "in.csv", ROWS), write(folder / "few.csv", 20)
        ours, peer = (side(job, *inputs) for job in (by_stillwell, by_hand))
        work = f"`ema` in PyFlink {version('apache-flink')}"
        report("Flink host", [Contest(work, ours, {"Python, by hand": peer}, Goal(0.5))])


if __name__ == "__main__":
    main()
