"""A job file's [[output]] tables, which share one commit."""

import filecmp
import json
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pandas as pd
import pytest

from following import append, lines_of
from killing import JOB, assert_unbroken, write_input
from support import state_info, stillwell

TOTAL = "key = 'k'\n[[stage]]\nname = 'total'\nop = 'sum'\ninput = 'x'\n"
RUN = ("run", "job.toml", "--input", "in.csv")


def write_job(*outputs, stages=TOTAL, path="job.toml"):
    """Each output is a path, or the members of its table."""
    lines = [stages]
    for output in outputs:
        members = output if isinstance(output, dict) else {"to": output}
        lines += ["[[output]]", *(f"{name} = {json.dumps(it)}" for name, it in members.items())]
    Path(path).write_text("\n".join(lines))


def totals(path):
    return pd.read_csv(path).total.tolist()


@pytest.fixture(autouse=True)
def three_rows(in_scratch_folder):
    Path("in.csv").write_text("k,x\na,1\nb,5\na,2\n")


def test_each_output_has_its_own_rows_columns_and_format_beside_the_job_file():
    Path("jobs").mkdir()
    write_job(
        "all.csv",
        {"to": "large.txt", "format": "jsonl", "where": "total > 2", "columns": ["total", "k"]},
        {"to": "-", "where": "k == 'b'", "columns": ["x"]},
        path="jobs/job.toml",
    )
    done = stillwell("run", "jobs/job.toml", "--input", "in.csv")
    assert totals("jobs/all.csv") == [1, 5, 3]
    large = list(map(json.loads, lines_of("jobs/large.txt")))
    assert large == [{"total": 5, "k": "b"}, {"total": 3, "k": "a"}]
    assert done.stdout == "x\n5\n"


def test_the_flag_replaces_all_outputs():
    write_job({"to": "a.csv", "where": "total > 2"}, "b.csv")
    stillwell(*RUN, "--output", "out.csv")
    assert totals("out.csv") == [1, 5, 3]
    assert sorted(map(str, Path().glob("*.csv"))) == ["in.csv", "out.csv"]


def test_outputs_may_be_added_reordered_and_removed_between_runs(store):
    for outputs in (["a", "b"], ["c", "b", "d", "a"], ["d"], ["b", "d"]):
        write_job(*(f"{name}.csv" for name in outputs))
        stillwell(*RUN, "--state", store)
        append("in.csv", "a,1\n")
    assert totals("a.csv") == [1, 5, 3, 4]
    assert totals("b.csv") == [1, 5, 3, 4, 6]
    assert totals("c.csv") == [4]
    assert totals("d.csv") == [4, 5, 6]
    positions = state_info(store)["positions"]
    assert [it["finished"] for name, it in positions.items() if "output:" in name] == [True] * 4


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("./a.csv", "the output a.csv and the output ./a.csv are the same file"),
        ("in.csv", "the input in.csv and the output in.csv are the same file"),
        ("bad.csv", "the output bad.csv and the rejects bad.csv are the same file"),
        ("limits.csv", "the lookup table limits.csv and the output limits.csv are the same file"),
        ("job.toml", "job.toml is read by this run"),
        ({"to": "b.csv", "colums": ["k"]}, 'did you mean "columns"?'),
        ({"to": "b.csv", "format": "xml"}, "output: format: "),
        ({"where": "x > 1"}, "an output needs a file or a URL"),
    ],
)
def test_a_wrong_output_is_refused_before_anything_is_written(output, message):
    Path("limits.csv").write_text("k,max\na,1\n")
    lookup = "[[stage]]\nname = 'limit'\nop = 'lookup'\ntable = 'limits.csv'\n"
    write_job("a.csv", output, stages=TOTAL + lookup)
    before = {path: path.read_text() for path in Path().iterdir()}
    assert message in stillwell(*RUN, "--rejects", "bad.csv", status=2).stderr
    assert {path: path.read_text() for path in Path().iterdir()} == before


def test_kills_change_no_byte_of_two_outputs_in_either_order(store):
    write_input(600_000)
    rare = {"to": "rare.jsonl", "where": "spread > 1.5", "columns": ["sensor", "ts", "spread"]}
    only_rare = ("--where", rare["where"], "--columns", ",".join(rare["columns"]))
    stillwell(*JOB, "-o", "unbroken.jsonl", "--rejects", "/dev/null", *only_rare)
    arguments = [*JOB, "job.toml", "--rejects", "bad.csv", "--state", store]

    seeded = random.Random(1)
    for kill in range(12):
        write_job(*(["out.csv", rare] if kill % 4 < 2 else [rare, "out.csv"]), stages="")
        size = os.path.getsize("unbroken.csv") * (kill + 1) // 20
        with subprocess.Popen(["stillwell", *arguments, "--commit-interval", "2ms"]) as process:
            while not Path("out.csv").exists() or os.path.getsize("out.csv") < size:
                assert process.poll() is None
                time.sleep(0.0002)
            time.sleep(seeded.uniform(0, 0.002))
            process.kill()
        assert process.returncode == -signal.SIGKILL

    assert "resumed at line" in stillwell(*arguments).stderr
    assert_unbroken()
    assert filecmp.cmp("rare.jsonl", "unbroken.jsonl", shallow=False)


def test_a_group_refuses_several_outputs():
    write_job("a.csv", "b.csv")
    done = stillwell(*RUN, "--group", "g", "--state", "state", status=2)
    assert "a group writes to one topic, and the job has 2 outputs" in done.stderr
