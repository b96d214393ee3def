"""Outputs in parts never erase an input or an archive, or leave committed rows behind."""

import shutil
from pathlib import Path

import polars as pl
import pytest

from following import Running
from support import stillwell

JOB = ("run", "--stage", "m=mean(x)", "--columns", "x")
STORED = (*JOB, "--state", "state")


def put(path, *x, **others):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    frame = pl.DataFrame({"x": x, **others})
    (frame.write_csv if path.endswith("csv") else frame.write_parquet)(path)


def read(output):
    readers = {".csv": pl.read_csv, ".parquet": pl.read_parquet, ".arrow": pl.read_ipc}
    files = sorted(Path(output).iterdir()) if Path(output).is_dir() else [Path(output)]
    return [x for it in files for x in readers[it.suffix](it.read_bytes())["x"]]


def crash(*job, past=0):
    with Running(*job, "--follow") as running:
        running.wait_until(Path("state").exists)
        running.wait_for_commit_past(past)


def test_a_followed_folder_leaves_out_an_output_folder_that_exists():
    put("in/a.parquet", 1)
    Path("in/out").mkdir()
    with Running(*STORED, "-i", "in", "-o", "in/out/?roll_age=10ms", "--follow") as running:
        running.wait_until(lambda: read("in/out"))
        put("in/z.parquet", 2)
        running.wait_until(lambda: 2 in read("in/out"))
        running.stop()
    assert read("in/out") == [1, 2]


@pytest.mark.parametrize("given", ["in", "in/*/*.parquet"])
@pytest.mark.parametrize("output", ["in/o/", "in/raw/o.parquet", "in/raw/o.arrow"])
def test_a_rerun_without_a_store_replaces_its_outputs_inside_the_input(given, output):
    put("in/raw/a.parquet", "1", "bad")
    for _ in range(2):
        stillwell(*JOB, "-i", given, "-o", output, "--rejects", "in/raw/bad.parquet")
        assert read(output) == ["1"]
        assert len(pl.read_parquet("in/raw/bad.parquet")) == 1


@pytest.mark.parametrize("writer", ["other", "unstored", "stored"])
@pytest.mark.parametrize(
    ("given", "output", "file"),
    [
        ("in", "in/b.parquet", "in/b.parquet"),
        ("in", "in/raw/", "in/raw/part-0000000001.parquet"),
        ("in/*/*.parquet", "in/raw/", "in/raw/part-0000000001.parquet"),
        ("in/*/*.csv", "in/raw/", "in/raw/part-0000000001.csv"),
    ],
)
def test_an_output_does_not_replace_input(given, output, file, writer):
    ending = Path(file).suffix
    put(f"in/more/a{ending}", 7)
    if writer == "other":
        put(file, 1, m=[77])
    else:
        put(f"first{ending}", 1)
        stillwell(*(STORED if writer == "stored" else JOB), "-i", f"first{ending}", "-o", output)
    refusal = stillwell(*JOB, "-i", given, "-o", output, status=2).stderr
    assert "cannot be written" in refusal or "--overwrite" in refusal
    assert read(file) == [1]


@pytest.mark.parametrize("other", ["new/", "new.parquet", "new.csv"])
@pytest.mark.parametrize("output", ["out/", "out.parquet"])
def test_another_output_is_refused_while_committed_rows_are_hidden(output, other):
    put("in/a.parquet", 1)
    crash(*STORED, "-i", "in", "-o", output)
    put("in/b.parquet", 2)
    refusal = stillwell(*STORED, "-i", "in", "-o", other, status=2).stderr
    assert f".{output.strip('/')}.stillwell has committed rows" in refusal
    assert "unfinished rows" in stillwell(*JOB, "-i", "in", "-o", output, status=2).stderr
    stillwell(*STORED, "-i", "in", "-o", output)
    put("in/c.parquet", 3)
    stillwell(*STORED, "-i", "in", "-o", other)
    assert (read(output), read(other)) == ([1, 2], [3])


@pytest.mark.parametrize("cure", ["move", "delete"])
def test_an_output_that_was_moved_after_a_crash_needs_its_hidden_folder(cure):
    put("in/a.parquet", 1)
    crash(*STORED, "-i", "in", "-o", "out/")
    Path("out").rename("moved")
    put("in/b.parquet", 2)
    assert ".out.stillwell" in stillwell(*STORED, "-i", "in", "-o", "moved/", status=2).stderr
    if cure == "move":
        Path(".out.stillwell").rename(".moved.stillwell")
    else:
        shutil.rmtree(".out.stillwell")
    stillwell(*STORED, "-i", "in", "-o", "moved/")
    assert read("moved") == ([1, 2] if cure == "move" else [2])


OUTPUTS = [("parquet", "out/"), ("csv", "out/"), ("csv", "out.parquet"), ("csv", "out.arrow")]


@pytest.mark.parametrize(("ending", "output"), OUTPUTS)
def test_a_forgotten_store_erases_nothing(ending, output):
    for x in (1, 2, 3):
        put(f"{x}.{ending}", x)
    stillwell(*STORED, "-i", f"1.{ending}", "-o", output)
    assert "--overwrite" in stillwell(*JOB, "-i", f"2.{ending}", "-o", output, status=2).stderr
    assert read(output) == [1]
    stillwell(*JOB, "-i", f"2.{ending}", "-o", output, "--overwrite")
    stillwell(*JOB, "-i", f"3.{ending}", "-o", output)
    assert read(output) == [3]


def test_a_forgotten_store_erases_no_rejects():
    put("in.csv", "bad")
    stillwell(*STORED, "-i", "in.csv", "--rejects", "bad/")
    stillwell(*JOB, "-i", "in.csv", "--rejects", "bad/", status=2)


@pytest.mark.parametrize(("ending", "output"), OUTPUTS)
def test_the_old_output_stays_if_a_run_fails_before_its_first_row(ending, output):
    put(f"good.{ending}", 1)
    put(f"bad.{ending}", "bad")
    stillwell(*JOB, "-i", f"good.{ending}", "-o", output)
    stillwell(*JOB, "-i", f"bad.{ending}", "-o", output, status=3)
    assert read(output) == [1]
    stillwell(*JOB, "-i", f"good.{ending}", "-o", output, "--where", "x > 5")
    assert read(output) == []
    assert list(Path().glob(".*")) == []


def test_a_run_without_a_store_is_repeated_after_a_crash():
    put("in/a.parquet", 1)
    with Running(*JOB, "-i", "in", "-o", "out/", "--follow") as running:
        running.wait_until(Path(".out.stillwell/1.data").exists)
    stillwell(*JOB, "-i", "in", "-o", "out/")
    assert read("out") == [1]


def test_a_folder_keeps_its_format_when_all_its_parts_are_taken():
    put("in/a.csv", 1)
    stillwell(*STORED, "-i", "in", "-o", "out/", "--output-format", "parquet")
    Path("out/part-0000000001.parquet").unlink()
    put("in/b.csv", 2)
    stillwell(*STORED, "-i", "in", "-o", "out/")
    assert read("out/part-0000000002.parquet") == [2]
