"""Which Parquet and Arrow files are read, in what order, and from where."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather as feather
import pyarrow.parquet as pq
import pytest

import stillwell as sw
from following import Running, lines_of
from support import assert_close, stillwell

JOB = ("run", "--output", "out.csv", "--state", "state", "--stage", "m=mean(x)")


def put(path, x, **others):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"x": x, **others}), path, row_group_size=1000)


def written(column="x"):
    return pd.read_csv("out.csv")[column].tolist()


def write_stream(table, path):
    with pa.ipc.new_stream(path, table.schema) as stream:
        stream.write_table(table, max_chunksize=700)


WRITERS = {
    "parquet": lambda table, path: pq.write_table(table, path, row_group_size=700),
    "feather": lambda table, path: feather.write_feather(table, path, chunksize=700),
    "stream": write_stream,
}


@pytest.mark.parametrize("kind", WRITERS)
def test_a_file_is_known_by_its_bytes_and_resumes_inside_a_row_group(kind):
    keys = [None if i == 1500 else f"k{i % 7}" for i in range(3000)]
    frame = pd.DataFrame({"k": keys, "x": np.random.default_rng(1).normal(size=3000)})
    WRITERS[kind](pa.table(frame), "data")
    job = (*JOB, "--input", "data", "--key", "k")
    assert "data, row 1501: " in stillwell(*job, status=3).stderr
    assert len(written()) == 1500
    for _ in range(2):
        stillwell(*job, "--rejects", "bad.csv")
    expected = frame.dropna().groupby("k")["x"].transform(lambda x: x.expanding().mean())
    assert_close(written("m"), expected, atol=1e-12)
    assert pd.read_csv("bad.csv")["line"].tolist() == [1501]


@pytest.mark.parametrize("given", ["in", "in/*/*/*.parquet", "in/*"])
def test_partitions_become_columns(given):
    put("in/year=10/site=a%20b/part-0.parquet", [2])
    put("in/year=9/site=__HIVE_DEFAULT_PARTITION__/part-0.parquet", [1])
    put("in/_temporary/0/part-0.parquet", [8])
    put("in/year=9/.hidden/part-0.parquet", [9])
    Path("in/_SUCCESS").touch()
    stillwell("run", "--input", given, "--output", "out.parquet", "--stage", "m=mean(x)")
    assert pq.read_table("out.parquet").to_pydict() == {
        "x": [1, 2],
        "year": [9, 10],
        "site": [None, "a b"],
        "m": [1, 1.5],
    }


def test_files_may_differ_in_columns_and_types():
    put("in/1.parquet", pa.array([1], pa.int8()), a=[1], b=pa.nulls(1))
    put("in/2.parquet", [2.5], c=[True], b=[[1]], a=["one"])
    stillwell("run", "--input", "in", "--output", "out.parquet", "--stage", "m=mean(x)")
    assert pq.read_table("out.parquet").drop_columns("m").to_pydict() == {
        "x": [1, 2.5],
        "a": ["1", "one"],
        "b": [None, [1]],
        "c": [None, True],
    }


def test_a_renamed_file_is_known_and_a_changed_one_is_refused():
    job = (*JOB, "--input", "in")
    put("in/a.parquet", [1, 2])
    stillwell(*job)
    Path("in/a.parquet").rename("in/b.parquet")
    put("in/a.parquet", [3])
    stillwell(*job)
    assert written() == [1, 2, 3]
    put("in/a.parquet", [4])
    assert "in/a.parquet has changed" in stillwell(*job, status=3).stderr
    stillwell(*job, "--new-input")
    shutil.rmtree("in")
    Path("in").mkdir()
    stillwell(*job)
    assert written() == [1, 2, 3, 4]


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("keep", [0, 0.5])
def test_a_truncated_file_is_bad_input(kind, keep):
    WRITERS[kind](pa.table({"x": np.arange(3000.0)}), "in.arrow")
    whole = Path("in.arrow").read_bytes()
    Path("in.arrow").write_bytes(whole[: int(keep * len(whole))])
    assert "in.arrow is damaged" in stillwell(*JOB, "--input", "in.arrow", status=3).stderr


def test_rows_before_a_damaged_page_are_committed():
    table = pa.table({"x": np.arange(3000.0)})
    pq.write_table(table, "in.parquet", row_group_size=1000, write_page_checksum=True)
    with open("in.parquet", "r+b") as file:
        file.seek(pq.read_metadata("in.parquet").row_group(2).column(0).data_page_offset + 200)
        file.write(b"damage")
    assert "damaged after 2,000 rows" in stillwell(*JOB, "--input", "in.parquet", status=3).stderr
    assert written() == list(range(2000))


def test_a_followed_folder_passes_over_a_file_until_it_is_finished():
    Path("in").mkdir()
    put("whole.parquet", [3])
    whole = Path("whole.parquet").read_bytes()
    with Running(*JOB, "--input", "in", "--follow") as job:
        job.wait_for_signal_handler()
        Path("in/1.parquet").write_bytes(whole[:-9])
        put("in/2.parquet", [1, 2])
        job.wait_for_rows(2)
        Path("in/1.parquet").write_bytes(whole)
        job.wait_for_rows(3)
        put("in/later/3.parquet", [4])
        job.wait_for_rows(4)
        job.stop()
    assert lines_of("out.csv") == ["x,m", "1,1.0", "2,1.5", "3,2.0", "4,2.5"]


@pytest.mark.parametrize("output", ["in/archive/", "in/out.parquet"])
def test_a_folder_leaves_out_the_jobs_own_output(output):
    for n in (1, 2, 3):
        put(f"in/{n}.parquet", [n])
        with sw.Pipeline(stages={"m": sw.Mean().on("x")}, store="state") as pipe:
            pipe.run("in", output)
    assert pq.read_table(output)["x"].to_pylist() == [1, 2, 3]


@pytest.mark.parametrize("output", ["in/", "in/1.parquet"])
def test_an_input_is_never_overwritten(output):
    put("in/1.parquet", [1])
    stillwell("run", "--input", "in", "--output", output, "--stage", "m=mean(x)", status=2)
    assert pq.read_table("in").to_pydict() == {"x": [1]}


def test_a_lookups_table_may_be_parquet():
    pq.write_table(pa.table({"k": [1, 2], "limit": [0.5, None], "site": ["a", "b"]}), "t.parquet")
    with sw.Pipeline(key="k", stages={"l": sw.Lookup("t.parquet")}) as pipe:
        found = pipe.process({"k": [2, 1]})
    assert list(found["l_site"]) == ["b", "a"]
    assert_close(found["l_limit"], [np.nan, 0.5])


def test_a_pipe_is_refused():
    for flag in ("--input-format", "--output-format"):
        done = stillwell("run", "--stage", "m=mean(x)", flag, "parquet", stdin="x\n1\n", status=2)
        assert "regular file" in done.stderr


def test_a_folder_of_text_and_parquet_is_refused_unless_told_which_to_read():
    put("in/a.parquet", [1])
    Path("in/manifest.json").write_text('{"x": 5}\n')
    assert "--input-format parquet or jsonl" in stillwell(*JOB, "--input", "in", status=2).stderr
    stillwell(*JOB, "--input", "in", "--input-format", "parquet")
    put("in/b.parquet", [2])
    stillwell(*JOB, "--input", "in")
    assert written() == [1, 2]


def test_a_folder_that_was_read_as_text_stays_text():
    Path("in").mkdir()
    Path("in/a.csv").write_text("x\n1\n")
    for _ in range(2):
        stillwell("run", "--input", "in", "--output", "in/own.parquet", "--stage", "m=mean(x)")
    Path("in/own.parquet").unlink()
    stillwell(*JOB, "--input", "in")
    put("in/stray.parquet", [9])
    Path("in/b.csv").write_text("x\n2\n")
    stillwell(*JOB, "--input", "in")
    assert written() == [1, 2]


@pytest.mark.parametrize("log", ["_delta_log/0.json", "metadata/v1.metadata.json"])
@pytest.mark.parametrize("given", ["lake", "lake/table", "lake/table/"])
def test_a_table_with_a_log_is_refused(given, log):
    put("lake/table/data/a.parquet", [1])
    Path("lake/table", log).parent.mkdir()
    Path("lake/table", log).write_text("{}")
    assert "deleted or replaced" in stillwell(*JOB, "--input", given, status=2).stderr
    stillwell(*JOB, "--input", "lake/table/data/*.parquet")
    assert written() == [1]


def test_a_recursive_glob_is_refused_and_a_file_without_columns_is_skipped():
    put("in/a/b.parquet", [1])
    put("in/a/b/c.parquet", [2])
    for name in ("in/0.parquet", "in/a/z.parquet"):
        pd.DataFrame().to_parquet(name)
    assert "Give the folder" in stillwell(*JOB, "--input", "in/**/*.parquet", status=2).stderr
    stillwell(*JOB, "--input", "in")
    assert written() == [1, 2]


def test_a_files_position_is_edited_and_deleted_in_sql():
    put("in.parquet", [1, 2, 3])
    stillwell(*JOB, "--input", "in.parquet")
    back = "rows = 2, value = json_set(value, '$.rows', 2, '$.finished', json('false'))"
    for edit in (f"UPDATE _offsets SET {back}", "DELETE FROM _offsets"):
        stillwell("state", "sql", "state", f"{edit} WHERE kind = 'columnar'")
        stillwell(*JOB, "--input", "in.parquet")
    assert written() == [1, 2, 3, 3, 1, 2, 3]
