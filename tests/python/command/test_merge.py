"""Several inputs in one run."""

import filecmp
import json
import os
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from following import Running, append, lines_of
from support import assert_close, state_info, stillwell

A, B = Path("a.csv"), Path("b.csv")
IN_TURN = ["run", "--stage", "m=mean(x)", "--state", "state", "-o", "out.csv"]
BY_TIME = [*IN_TURN, "--time", "t"]
BOTH = ["-i", A, "-i", B]


def column(name):
    return pd.read_csv("out.csv")[name].tolist()


def test_a_kalman_filter_fuses_two_sensors_and_kills_change_no_byte():
    generator = np.random.default_rng(1)

    def sensor(name, count, noise):
        times = np.sort(generator.integers(0, 100_000, count))
        values = np.sin(times / 1000) + generator.normal(0, noise, count)
        return pd.DataFrame({"t": times, name: values.round(3)})

    fine, rough = sensor("fine", 40_000, 0.1), sensor("rough", 160_000, 1)
    fine.to_json("fine.jsonl", orient="records", lines=True)
    rough.to_csv("rough.csv", index=False)
    stage = "level=kalman(fine, rough, H=[[1], [1]], R=[0.01, 1], Q=0.001, P0=1, pick=x)"
    job = ["run", "-i", "fine.jsonl", "-i", "rough.csv", "--time", "t", "--stage", stage]
    stillwell(*job, "-o", "unbroken.csv")

    expected = pd.concat([fine, rough]).sort_values("t", kind="stable")
    level, variance, levels = 0.0, 1.0, []
    for a, b in zip(expected["fine"], expected["rough"], strict=True):
        reading, noise = (b, 1) if np.isnan(a) else (a, 0.01)
        variance += 0.001
        gain = variance / (variance + noise)
        level, variance = level + gain * (reading - level), (1 - gain) * variance
        levels.append(level)
    found = pd.read_csv("unbroken.csv")
    assert_close(found, expected.assign(level=levels), atol=1e-12)

    durable = [*job, "-o", "out.csv", "--state", "state", "--commit-interval", "0s"]
    committed = set()
    for size in sorted(random.Random(2).sample(range(os.path.getsize("unbroken.csv") - 500), 12)):
        with Running(*durable, "--follow") as running:
            running.wait_until(
                lambda n=size: os.path.exists("out.csv") and os.path.getsize("out.csv") > n
            )
        committed.add(state_info("state")["rows"])
    stillwell(*durable)
    assert filecmp.cmp("out.csv", "unbroken.csv", shallow=False)
    assert len(committed) > 2


def test_ties_go_to_the_earlier_input_and_equal_columns_keep_their_text():
    A.write_text('t,x\n1,"1"\n3,3\n')
    B.write_text("t,x\n1970-01-01T00:00:01Z,2\n2,6.0\n")
    stillwell(*BY_TIME, *BOTH)
    expected = ["t,x,m", '1,"1",1.0', "1970-01-01T00:00:01Z,2,1.5", "2,6.0,3.0", "3,3,3.0"]
    assert lines_of("out.csv") == expected


def test_without_a_time_inputs_are_read_in_turn_and_absent_cells_are_null():
    A.write_text("x,note\n1,\n")
    Path("more").mkdir()
    Path("more/1.jsonl").write_text('{"x": 3, "on": true}\n')
    flags = ["-i", A, "-i", "-", "-i", "more", "--output-format", "jsonl"]
    out = stillwell("run", "--stage", "m=mean(x)", *flags, stdin="x\n2\n").stdout
    assert [json.loads(line) for line in out.splitlines()] == [
        {"x": "1", "note": "", "on": None, "m": 1},
        {"x": "2", "note": None, "on": None, "m": 1.5},
        {"x": 3, "note": None, "on": True, "m": 2},
    ]


def test_a_json_input_may_later_get_a_field_of_another():
    Path("a.jsonl").write_text('{"t": 1}\n')
    Path("b.jsonl").write_text('{"t": 2, "x": 1}\n')
    job = ["run", "--stage", "m=mean(x)", "--time", "t", "--state", "state", "-o", "out.jsonl"]
    stillwell(*job, "-i", "a.jsonl", "-i", "b.jsonl")
    append("a.jsonl", '{"t": 3, "x": 3, "new": 0}\n')
    stillwell(*job, "-i", "a.jsonl", "-i", "b.jsonl")
    assert lines_of("out.jsonl")[2] == '{"t": 3, "x": 3, "new": 0,"m":2.0}'


def test_a_bad_row_is_refused_with_its_own_file_and_line():
    A.write_text("t,x\n1,1\n5,5\n")
    B.write_text("x,t\n2,2\n3,soon\n4\n6,6\n")
    assert 'b.csv, line 3: column "t"' in stillwell(*BY_TIME, *BOTH, status=3).stderr
    assert column("x") == [1, 2]
    stillwell(*BY_TIME, *BOTH, "--rejects", "bad.csv")
    assert column("x") == [1, 2, 5, 6]
    assert pd.read_csv("bad.csv")[["source", "line", "row"]].values.tolist() == [
        ["b.csv", 3, "3,soon"],
        ["b.csv", 4, "4"],
    ]


@pytest.mark.parametrize("again", ["in/a.csv", "./in/a.csv", "link.csv", "in", "in/*"])
def test_a_file_may_not_be_given_twice(again):
    Path("in").mkdir()
    Path("in/a.csv").write_text("t,x\n1,1\n")
    os.link("in/a.csv", "link.csv")
    message = stillwell(*BY_TIME, "-i", "in/a.csv", "-i", again, status=2).stderr
    assert "given twice" in message or "would both read the same file" in message


def test_keep_open_stops_where_an_input_may_yet_have_an_earlier_row():
    A.write_text("t,x\n1,1\n2,")
    B.write_text("t,x\n3,3\n4,")
    summary = stillwell(*BY_TIME, *BOTH, "--keep-open").stderr
    assert column("x") == [1]
    assert "a.csv is quiet, and rows of other inputs are waiting" in summary
    append(A, "2\n")
    append(B, "4")
    stillwell(*BY_TIME, *BOTH)
    assert column("x") == [1, 2, 3, 4]


def test_keep_open_waits_for_an_empty_input_whose_column_is_needed():
    A.write_text("t\n1\n")
    B.touch()
    assert "b.csv is still empty" in stillwell(*BY_TIME, *BOTH, "--keep-open").stderr
    B.write_text("t,x\n0,1\n")
    stillwell(*BY_TIME, *BOTH)
    assert column("t") == [0, 1]


@pytest.mark.parametrize("order", [1, -1])
def test_new_input_does_not_read_an_old_file_again(order):
    A.write_text("t,x\n1,1\n")
    stillwell(*BY_TIME, "-i", A)
    A.rename(B)
    append(B, "2,2\n")
    A.write_text("t,x\n3,3\n")
    first, second = [A, B][::order]
    for _ in range(2):
        stillwell(*BY_TIME, "-i", first, "-i", second, "--new-input")
        assert column("x") == [1, 2, 3]


def test_under_follow_a_quiet_input_holds_up_the_others():
    A.write_text("t,x\n1,1\n4,4\n6,6\n")
    B.write_text("t,x\n2,2\n")
    with Running(*BY_TIME, *BOTH, "--follow") as job:
        job.wait_for_rows(2)
        B.rename("b.csv.1")
        B.write_text("x,t\n3,3\n5,5\n")
        job.wait_for_rows(5)
        job.stop()
    assert column("x") == [1, 2, 3, 4, 5]


def test_under_follow_with_no_time_a_quiet_input_passes_its_turn():
    A.write_text("x\n1\n")
    B.write_text("x\n2\n")
    with Running(*IN_TURN, *BOTH, "--follow") as job:
        job.wait_for_rows(2)
        append(A, "3\n")
        job.wait_for_rows(3)
    assert column("x") == [1, 2, 3]
