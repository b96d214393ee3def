"""The work that tests/fixtures has stopped half-way.

Run it with a format's number to write that format's folder. If the folder exists, the operators
that have no pickle yet are added in a new file.
"""

import json
import os
import pickle
import sys
import tarfile
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

import stillwell as sw

FOLDER = Path(__file__).resolve().parents[1] / "fixtures"
ROWS = 300


@dataclass
class Recent:
    count: int = 0
    values: list[float] = field(default_factory=list)


@sw.stateful_map(state=Recent, output={"n": float})
def recent(state, row):
    state.count += 1
    state.values = [*state.values[-2:], row["x"]]
    return {"n": state.count + sum(state.values)}


PLAIN = {
    "smooth": sw.Ema(alpha=0.1).on("x"),
    "middle": sw.RollingMedian(5, center=True).on("smooth"),
}
SETTINGS = {"key": "k", "time": "t", "time_unit": "s", "max_delay": "5s", "ttl": "1h"}
JOB = SETTINGS | {"stages": PLAIN | {"recent": recent}}


# Operators whose states have gained fields, or whose defaults have changed, since format 1.
LEARNERS = {
    "key": "k",
    "time": "t",
    "time_unit": "s",
    "stages": {
        "cusum": sw.Cusum().on("x"),
        "ks": sw.Ks().on("x"),
        "bocpd": sw.Bocpd().on("x"),
        "anomaly": sw.Anomaly().on("x"),
        "zscore": sw.Zscore().on("x"),
        "chain": (sw.HoltWinters(seasonality=4).pick("residual") | sw.Cusum()).on("x"),
        "next": sw.HoltWinters(beta=0.1, seasonality=12).on("x"),
        "gps": sw.Gps().on("lat", "lon"),
    },
}


@dataclass
class Operators:
    typed: sw.Mean = field(default_factory=sw.Mean)
    untyped: list = field(default_factory=lambda: [sw.Sum()])


@sw.stateful_map(state=Operators, output={"n": float})
def operators(state, row):
    return state.typed.update(row["x"]) + state.untyped[0].update(row["x"])


# States that format 1 did not have.
SINCE_FORMAT_2 = {
    "time": "t",
    "time_unit": "s",
    "stages": {
        "own": operators,
        "label": sw.Expr("if(t % 2 == 1, x, null)"),
        "id": sw.Expr("if(t % 2 == 1, t - 11, t)"),
        "model": sw.LinearRegression(categorical="lat", label_by="id", wait="1m").on(
            "x", target="label"
        ),
        "w": sw.Window(
            every="7s",
            aggregate={
                "area": "ema(own, alpha=0.5) | integral()",
                "last": "last(model_prediction)",
            },
        ),
    },
}


def numbers(rows, column=0):
    """Exact in any arithmetic, from 0 to 1."""
    return (rows * rows * (7 + 2 * column) + 3 * rows) % 127 / 128


def frame(first, end, keys=3):
    rows = np.arange(first, end)
    return {"k": rows % keys, "t": rows + 2 * (rows % 2), "x": numbers(rows)}


def learners_frame(first, end):
    """One key that goes north at 11.1 m/s, and whose `x` rises by 3 ten rows after `ROWS`."""
    rows = np.arange(first, end)
    x = numbers(rows) + 3 * (rows >= ROWS + 10)
    return {"k": 0 * rows, "t": rows, "x": x, "lat": 50 + 1e-4 * rows, "lon": 5.0 + 0 * rows}


def write_input(rows):
    """It is long enough to be known again in another folder, by its bytes."""
    cells = zip(*frame(0, rows).values(), strict=True)
    lines = [f"{k};{t};{x:.7f};some note\n".replace(".", ",") for k, t, x in cells]
    Path("in.csv").write_text("".join(["k;t;x;note\n", *lines]))


def examples():
    for entry in sw._core.catalogue():
        for example in entry["examples"]:
            yield {"op": entry["name"]} | example["arguments"], example["inputs"]


WITH_COLUMNS = [
    ({"op": "mean", "weight": "w"}, 2),
    ({"op": "threshold", "above": "high", "below": "low", "hold": 2}, 3),
]


def pickles(folder):
    files = sorted(folder.glob("operators*.pickle"))
    return [it for file in files for it in pickle.loads(file.read_bytes())]


def without_pickles(folders):
    kept = [json.loads(it[0]) for folder in folders for it in pickles(folder)]
    names = {description["op"] for description in kept}
    plain = [it for it in examples() if it[0]["op"] not in names]
    return plain + [it for it in WITH_COLUMNS if it[0] not in kept]


def feed(operator, inputs, first, end):
    rows = np.arange(first, end)
    columns = np.column_stack([numbers(rows, column) for column in range(inputs)])
    if operator.description["op"] == "gps":
        columns = columns * [1e-4, 1e-4, *[10] * (inputs - 2)]
    target = [numbers(rows, inputs) > 0.5] if isinstance(operator, sw.Model) else []
    return operator.update_many(columns, *target, time=rows, time_unit="s")


def add_pickles(folder):
    saved = []
    for description, inputs in without_pickles([folder]):
        operator = sw._operator.from_description(description, inputs=inputs)
        feed(operator, inputs, 0, ROWS)
        saved.append((json.dumps(description), inputs, pickle.dumps(operator)))
    files = len(list(folder.glob("operators*.pickle")))
    name = f"operators_{files + 1}.pickle" if files else "operators.pickle"
    if saved:
        (folder / name).write_bytes(pickle.dumps(saved))


def pack(path, *stores):
    with tarfile.open(path, "w:gz") as archive:
        for store in stores:
            archive.add(store, filter=lambda it: it.replace(uname="", gname="", deep=False))


def write_learners(folder):
    with sw.Pipeline(**LEARNERS, store="learners", history_size=0) as pipe:
        pipe.process(learners_frame(0, ROWS))
    pack(folder / "learners.tar.gz", "learners")


def write(folder):
    folder.mkdir(parents=True)
    add_pickles(folder)
    (folder / "step.bin").write_bytes(sw.Step(sw.Pipeline(**JOB))(None, frame(0, ROWS, 1)).state)

    # The first run leaves folded entries, and the second a log.
    for end in (ROWS - 10, ROWS):
        with sw.Pipeline(**JOB, store="frames", history_size=0) as pipe:
            for row in range(0, end, 5):
                pipe.process(frame(row, row + 5), ids=range(row, row + 5))
    sw.export_state("frames", folder / "export.jsonl")
    write_input(ROWS)
    with sw.Pipeline(**SETTINGS, stages=PLAIN, store="files") as pipe:
        pipe.run("in.csv", os.devnull, keep_open=True)
        pipe.to_job(folder / "job.toml")
    pack(folder / "stores.tar.gz", "frames", "files")
    write_learners(folder)
    with sw.Pipeline(**SINCE_FORMAT_2, store="windows", history_size=0) as pipe:
        pipe.process(learners_frame(0, ROWS))
    pack(folder / "windows.tar.gz", "windows")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        target = FOLDER / sys.argv[1]
        (add_pickles if target.exists() else write)(target)
