"""`where` and `columns` choose what leaves, and change nothing else."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import stillwell as sw
from following import append, lines_of
from support import assert_close, state_info, stillwell

ROWS = 9000
WHERE = "x > level and note != 'skip'"


def make_frame():
    random = np.random.default_rng(1)
    return pd.DataFrame(
        {
            "k": random.integers(0, 40, ROWS),
            "ts": np.arange(ROWS),
            "x": random.normal(size=ROWS),
            "note": random.choice(["skip", "a,b", "c"], ROWS),
        }
    )


def by_pandas(frame, center):
    windows = frame.groupby("k").x.rolling(5, center=center, min_periods=2)
    frame = frame.assign(level=windows.mean().droplevel(0))
    return frame[(frame.x > frame.level) & (frame.note != "skip")]


@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_a_frame_keeps_the_rows_and_columns_that_pandas_does(kind, center):
    frame = make_frame()
    stages = {"level": sw.RollingMean(5, center=center, min_periods=2).on("x")}
    pipe = sw.Pipeline(key="k", stages=stages, where=WHERE, columns=["level", "ts"])
    out = pipe.process(kind({name: frame[name].tolist() for name in frame}), final=True)
    expected = by_pandas(frame, center)
    assert type(out) is type(kind({}))
    assert list(getattr(out, "column_names", None) or getattr(out, "columns", out)) == [
        "level",
        "ts",
    ]
    assert np.array_equal(out["ts"], expected.ts)
    assert_close(out["level"], expected.level, atol=1e-15)
    stats = pipe.stats
    assert (stats["rows_out"], stats["rows_filtered"]) == (len(expected), ROWS - len(expected))


@pytest.mark.parametrize("center", ["false", "true"])
@pytest.mark.parametrize("writes", ["csv", "jsonl"])
@pytest.mark.parametrize("reads", ["csv", "jsonl"])
def test_a_file_does_too_in_two_runs_on_several_workers(reads, writes, center):
    frame = make_frame()
    header = "k,ts,x,note\n" if reads == "csv" else ""
    if reads == "csv":
        lines = frame.to_csv(index=False, header=False).splitlines(keepends=True)
    else:
        lines = [json.dumps(row) + "\n" for row in frame.to_dict("records")]
    job = [
        *("run", "--key", "k", "--where", WHERE, "--columns", "note,level", "--columns", "ts"),
        *("--stage", f"level=rolling_mean(x, window=5, center={center}, min_periods=2)"),
        *("--stage", "costly=ks(x, window=20, reference_size=40)", "--workers", 3),
        *("-i", f"in.{reads}", "-o", f"out.{writes}", "--state", "state"),
    ]
    append(f"in.{reads}", header + "".join(lines[:5000]))
    assert "filtered out" in stillwell(*job, "--keep-open").stderr
    append(f"in.{reads}", "".join(lines[5000:]))
    stillwell(*job)

    out = pd.read_csv("out.csv") if writes == "csv" else pd.read_json("out.jsonl", lines=True)
    expected = by_pandas(frame, center == "true")
    assert list(out.columns) == ["note", "level", "ts"]
    out = out.sort_values("ts")
    assert (out.ts.tolist(), out.note.tolist()) == (expected.ts.tolist(), expected.note.tolist())
    assert_close(out.level, expected.level, atol=1e-15)
    assert state_info("state")["rows"] == ROWS


def test_rows_that_are_left_out_still_count_and_are_not_pending():
    stages = {"m": sw.Mean().on("x")}
    with sw.Pipeline(stages=stages, where="x > 5", columns="m", store="state") as pipe:
        assert pipe.process({"x": [1, 2]}, offsets={"in": 2})["m"].tolist() == []
        assert pipe.pending is None
        assert pipe.process({"x": [9, 0]}, offsets={"in": 4})["m"].tolist() == [4]
    with sw.Pipeline(stages=stages, where="m < 3", columns=["m", "x"], store="state") as pipe:
        assert {name: list(cells) for name, cells in pipe.pending.items()} == {"m": [4], "x": [9]}
        assert pipe.process({"x": [-2, 20]})["m"].tolist() == [2]


def test_it_reads_flags_texts_and_times_of_any_stage():
    @sw.stateful_map(state=dict, allow_pickle=True, output={"name": str, "n": int})
    def label(state, row):
        return [{"name": name, "n": n} for n, name in enumerate(["a", "b", None])]

    frame = pd.DataFrame({"x": [1, 1, 2], "day": pd.date_range("2024-01-01", periods=3)})
    stages = {"new": sw.Changed().on("x"), "label": label}
    for where, expected in {
        "new and label_name == 'b'": [(2, 1)],
        "label_name == '' and day != '2024-01-02'": [(0, 2), (2, 2)],
        "label_n > x": [(0, 2), (1, 2)],
    }.items():
        out = sw.Pipeline(stages=stages, where=where).process(frame)
        assert list(zip(out.index, out.label_n, strict=True)) == expected
    with pytest.raises(sw.UsageError, match="holds text, not numbers, at character 5"):
        sw.Pipeline(stages=stages, where="1 < label_name")


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("ts == '2026-01-05 09:00:00'", [0]),
        ("ts != '2026-01-05T10:00+01:00'", [1]),
        ("on == 'true'", [0]),
        ("n == '07' or n == '8'", [1]),
        ("id == '9007199254740993'", [1]),
    ],
)
def test_a_text_matches_the_same_rows_of_a_file_and_of_a_frame(where, expected):
    frame = pd.DataFrame({"x": [0, 1], "on": [True, False], "n": [7, 8], "id": [2**53, 2**53 + 1]})
    frame["ts"] = pd.to_datetime(["2026-01-05 09:00", "2026-01-06 09:00"])
    frame.to_csv("in.csv", index=False)
    pipe = sw.Pipeline(stages={"m": sw.Mean().on("x")}, where=where)
    pipe.run("in.csv", "out.csv")
    assert pipe.process(frame).x.tolist() == pd.read_csv("out.csv").x.tolist() == expected


@pytest.mark.parametrize("flag", [["--where", "typo > 1"], ["--columns", "x,typo"]])
def test_a_mistake_costs_no_held_row_in_a_run_that_only_drains(flag):
    job = ["run", "--stage", "m=rolling_mean(x, window=9, center=true)", "--state", "state"]
    stillwell(*job, "--keep-open", stdin="x\n1\n2\n")
    Path("empty").mkdir()
    assert 'unknown column "typo"' in stillwell(*job, "-i", "empty", *flag, status=2).stderr
    assert stillwell(*job, "-i", "empty", "--columns", "x").stdout == "x\n1\n2\n"


def test_a_column_that_is_only_written_may_hold_anything_or_be_absent():
    pipe = sw.Pipeline(stages={"m": sw.Mean().on("x")}, columns=["other", "m"])
    frame = pl.DataFrame({"x": [1, 3], "other": [[1], [2, 3]]})
    assert pipe.process(frame).rows() == [([1], 1), ([2, 3], 2)]
    Path("in.jsonl").write_text('{"x": 5}\n')
    with pytest.warns(match='no row had the field "other"'):
        pipe.run("in.jsonl", "out.jsonl")
    assert json.loads(Path("out.jsonl").read_text()) == {"other": None, "m": 3}


def test_a_cell_that_is_no_number_makes_a_bad_row():
    job = ["run", "--stage", "m=mean(x)", "--where", "y > 0"]
    done = stillwell(*job, stdin="x,y\n1,1\n2,warm\n", status=3)
    assert 'line 3: column "y": "warm" is not a number' in done.stderr
    assert done.stdout == "x,y,m\n1,1,1.0\n"


def test_a_lone_missing_cell_is_not_an_empty_line():
    done = stillwell("run", "--stage", "d=delta(x)", "--columns", "d", stdin="x\n1\n3\n")
    assert done.stdout == 'd\n""\n2.0\n'


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('where = "m > "', "line 1: where: expected a value, found the end, at character 5:"),
        ('where = "m > tmep"', 'did you mean "temp"? It is at character 5:\n  m > tmep\n      ^'),
        ('columns = ["m", "tmep"]', 'columns: unknown column "tmep"; did you mean "temp"?'),
        ('columns = ["m", "m"]', 'columns: "m" is there twice'),
        ("columns = []", "line 1: columns: expected a column's name"),
        (
            '[[stage]]\nname = "f"\nop = "expr"\nexpression = "32 + 1.8 * tmep"',
            'stage "f": unknown column "tmep"; did you mean "temp"? It is at character 12:',
        ),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(lines, message):
    Path("job.toml").write_text(f'{lines}\n[[stage]]\nname = "m"\nop = "mean"\ninput = "temp"\n')
    assert (
        message in stillwell("run", "job.toml", "-o", "o.csv", stdin="temp\n1\n", status=2).stderr
    )
    assert not Path("o.csv").exists()


def test_a_job_file_keeps_them_and_its_formulas():
    stages = {"f": sw.Expr("a / `b c`"), "m": (sw.Expr("a - 1") | sw.Mean())}
    text = sw.Pipeline(stages=stages, where='f > 1 and s == "on"', columns=["s", "m"]).to_job()
    again = sw.Pipeline.from_job(text)
    assert again.to_job() == text
    out = again.process({"a": [4, 6, 8], "b c": [1, 9, 1], "s": ["on", "on", "off"]})
    assert {name: list(cells) for name, cells in out.items()} == {"s": ["on"], "m": [3]}


@pytest.mark.parametrize(
    "stage",
    [
        "f=expr(max(a, 0) / (b + 1))",
        "f=expr('max(a, 0) / (b + 1)')",
        'f=expr(expression="max(a, 0) / (b + 1)")',
        'f=expr(a, b, expression="p / (q + 1)")',
        "f=expr(if(a == 6, 1, 0) + b / 2) | mean()",
    ],
)
def test_a_formula_can_be_a_stage_of_the_command_and_needs_no_state(stage):
    job = ["run", "--key", "a", "--stage", stage, "-i", "in.csv", "-o", "out.csv", "--state", "s"]
    append("in.csv", "a,b\n6,2\n")
    stillwell(*job)
    append("in.csv", "6,2\n")
    stillwell(*job)
    assert lines_of("out.csv") == ["a,b,f", "6,2,2.0", "6,2,2.0"]
    assert state_info("s")["keys"] == 1
    stillwell("state", "export", "s", "-o", "s.jsonl")
    stillwell("state", "import", "copy", "s.jsonl")
    assert list(json.loads(stillwell("state", "get", "copy", "6").stdout)) == ["f"]
