"""Outputs that are written in parts: what readers see, when, and after which crashes."""

import os
import random
import shutil
import subprocess
import time
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from following import Running, append
from support import assert_close, stillwell

JOB = ("run", "--key", "k", "--stage", "m=ema(x, alpha=0.1)", "--state", "state")
READERS = {
    "csv": pl.read_csv,
    "tsv": lambda path: pl.read_csv(path, separator="\t"),
    "jsonl": pl.read_ndjson,
    "parquet": pl.read_parquet,
    "arrow": lambda path: pl.read_ipc(Path(path).read_bytes()),
}


def make_input(rows, path):
    """Writes the rows, and returns them with the expected output."""
    generator = np.random.default_rng(1)
    keys, values = generator.integers(0, 50, rows), generator.normal(size=rows).round(3)
    frame = pl.DataFrame({"i": np.arange(rows), "k": keys, "x": values})
    (frame.write_csv if path.endswith("csv") else frame.write_parquet)(path)
    return frame.with_columns(m=pl.col("x").ewm_mean(alpha=0.1).over("k"))


def parts(folder="out"):
    return sorted(Path(folder).glob("*"))


def assert_rows(files, expected):
    found = pl.concat(READERS[file.suffix[1:]](file) for file in files)
    assert np.array_equal(found["i"].cast(pl.Int64), expected["i"])
    assert_close(found["m"], expected["m"], atol=1e-12)


def hidden():
    return [str(it) for it in Path().rglob(".*")]


@pytest.mark.parametrize("kind", READERS)
def test_parts_are_rolled_by_size(kind):
    expected = make_input(20_000, "in.csv")
    stillwell(*JOB, "--input", "in.csv", "--output", "out/?roll_size=50KB", "--output-format", kind)
    assert 8 < len(parts()) < 40
    assert [it.name for it in parts()] == [f"part-{n + 1:010}.{kind}" for n in range(len(parts()))]
    if kind in ("csv", "tsv", "jsonl"):
        assert all(50_000 <= it.stat().st_size < 50_100 for it in parts()[:-1])
    assert_rows(parts(), expected)
    assert hidden() == []


@pytest.mark.parametrize("call", ["rename", "fdatasync", "ftruncate", "unlink"])
@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_kill_at_each_step_of_a_roll_while_finished_parts_are_taken_away(kind, call):
    """strace kills the job as it makes one call on the output's files, a later one each time."""
    expected = make_input(40_000, "in.parquet")
    job = ["stillwell", *JOB, "--input", "in.parquet", "--output-format", kind]
    job += ["--output", "out/?roll_size=300KB", "--commit-interval", "0s"]
    Path("taken").mkdir()
    for nth in (1, 2, 1, 3):
        kill = ["strace", "-fqq", "-o", "/dev/null", f"--inject={call}:signal=KILL:when={nth}"]
        for name in (f"{n}.{it}" for n in range(1, 9) for it in ("data", "journal")):
            kill += ["-P", os.path.abspath(f".out.stillwell/{name}")]
        status = subprocess.run([*kill, f"--trace={call}", *job], capture_output=True).returncode
        if nth == 1 and not parts("taken") and call != "ftruncate":
            assert status == -9
        for part in parts():
            assert not Path("taken", part.name).exists()
            shutil.move(part, "taken")
    stillwell(*job[1:])
    assert_rows(parts("taken") + parts(), expected)
    assert hidden() == []


@pytest.mark.parametrize("output", ["out/?roll_size=12MB", "out.parquet", "out.arrow"])
def test_readers_see_only_committed_rows_after_any_kill(output):
    expected = make_input(1_500_000, "in.parquet")
    job = (*JOB, "--input", "in.parquet", "--output", output, "--commit-interval", "30ms")
    chance, staging = random.Random(1), Path(f".{output.split('/')[0]}.stillwell")

    def staged():
        try:
            return sum(it.stat().st_size for it in staging.iterdir())
        except FileNotFoundError:
            return 0

    for _ in range(6):
        before = staged()
        with Running(*job) as running:
            while running.poll() is None and staged() == before:
                time.sleep(0.002)
            time.sleep(chance.uniform(0, 0.15))
        if parts():
            seen = len(pl.read_parquet("out/"))
            assert_rows(parts(), expected[:seen])
            assert len(pq.read_table("out")) == seen
            assert duckdb.sql("SELECT count(*) FROM 'out/*.parquet'").fetchall() == [(seen,)]
    stillwell(*job)
    assert_rows(parts() or [Path(output)], expected)
    assert hidden() == []


@pytest.mark.parametrize("kind", ["jsonl", "parquet"])
def test_a_followed_job_makes_one_part_of_many_commits_and_rolls_it_by_age(kind):
    job = (*JOB, "--input", "in.csv", "--follow", "--output-format", kind)
    append("in.csv", "i,k,x\n")
    for i in range(3):
        with Running(*job, "--output", "out/") as running:
            append("in.csv", f"{i},a,1\n")
            running.wait_until(lambda: Path("state").exists() and Path("out").exists())
            running.wait_for_commit_past(i)
        assert parts() == []
    with Running(*job, "--output", "out/?roll_age=200ms") as running:
        running.wait_until(parts)
        append("in.csv", "3,a,1\n")
        running.wait_until(lambda: len(parts()) == 2)
        running.stop()
    assert [READERS[kind](it)["i"].cast(pl.Float64).to_list() for it in parts()] == [[0, 1, 2], [3]]


def test_a_folder_with_unknown_parts_is_refused_unless_it_is_overwritten():
    make_input(1000, "in.csv")
    job = (*JOB, "--input", "in.csv", "--output", "out/")
    stillwell(*job[:-1], "out/?roll_size=1KB")
    Path("out/notes.txt").touch()
    shutil.rmtree("state")
    assert "which the state does not know" in stillwell(*job, status=2).stderr
    stillwell(*job, "--overwrite")
    assert [it.name for it in parts()] == ["notes.txt", "part-0000000001.csv"]


def test_a_second_job_and_a_lost_open_part_are_refused():
    append("in.csv", "k,x\na,1\n")
    ends = ("--input", "in.csv", "--output", "out/")
    with Running(*JOB, *ends, "--follow") as running:
        running.wait_until(Path("out").exists)
        running.wait_for_commit_past(0)
        assert "another job" in stillwell(*JOB[:-2], *ends, status=2).stderr
    shutil.rmtree(".out.stillwell")
    assert "has lost the committed rows" in stillwell(*JOB, *ends, status=2).stderr


@pytest.mark.parametrize("output", ["out/", "out.parquet"])
def test_a_job_goes_on_after_its_whole_folder_was_moved(output, monkeypatch):
    for x, home in enumerate(["one", "other"]):
        Path("one").mkdir() if x == 0 else Path("one").rename("other")
        with monkeypatch.context() as patch:
            patch.chdir(home)
            pq.write_table(pa.table({"k": [1], "x": [x]}), f"{x}.parquet")
            stillwell(*JOB, "--input", f"{x}.parquet", "--output", output)
    assert pq.read_table(f"other/{output}")["x"].to_pylist() == [0, 1]


def test_a_single_file_that_was_changed_is_refused():
    make_input(10, "in.csv")
    job = (*JOB, "--input", "in.csv", "--output", "out.parquet")
    stillwell(*job)
    pd.DataFrame({"mine": [1]}).to_parquet("out.parquet")
    assert "was changed or deleted" in stillwell(*job, status=2).stderr
    assert pq.read_table("out.parquet").column_names == ["mine"]


def test_a_glob_leaves_out_the_parts_and_new_columns_start_a_part():
    Path("data/in").mkdir(parents=True)
    for name, text in {"a": "k,x\n1,1\n", "b": "k,x,y\n1,1,5\n"}.items():
        Path(f"data/in/{name}.csv").write_text(text)
        stillwell(*JOB, "--input", "data/*/*.csv", "--output", "data/out/")
    assert [it.read_text() for it in parts("data/out")] == [
        "k,x,m\n1,1,1.0\n",
        "k,x,y,m\n1,1,5,1.0\n",
    ]


@pytest.mark.parametrize("codec", ["zstd", "snappy", "gzip", "brotli", "lz4", "none"])
def test_compression(codec):
    expected = make_input(100, "in.parquet")
    stillwell(*JOB, "--input", "in.parquet", "--output", f"out/?compression={codec}")
    used = pq.read_metadata(*parts()).row_group(0).column(0).compression
    assert used.startswith(codec.upper().replace("NONE", "UNCOMPRESSED"))
    assert_rows(parts(), expected)


@pytest.mark.parametrize(
    "setting", ["roll_size=big", "roll_age=1", "rol_size=1", "compression=rar"]
)
def test_a_wrong_setting_is_refused(setting):
    make_input(10, "in.parquet")
    done = stillwell(*JOB, "--input", "in.parquet", "--output", f"out/?{setting}", status=2)
    assert setting.split("=")[0].replace("rol_", "roll_") in done.stderr
    assert not Path("out").exists()
