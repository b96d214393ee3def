"""Reading and writing CSV and JSON Lines."""

import csv
import io
import json
import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from support import data_file, state_info, stillwell

MEAN = ["run", "--key", "k", "--stage", "m=mean(x)"]


def json_lines(text):
    return [json.loads(line) for line in text.split("\n")[:-1]]


def test_csv_spectrum_passes_through_intact():
    samples = sorted(data_file("csv-spectrum").glob("*.csv"))
    assert samples
    for sample in samples:
        expected = json.loads(sample.with_suffix(".json").read_text())
        stage = f"added=changed({next(iter(expected[0]))})"
        out = stillwell("run", "-i", sample, "--stage", stage, "--output-format", "jsonl").stdout
        assert [
            {k: v for k, v in row.items() if k != "added"} for row in json_lines(out)
        ] == expected


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text('a,"\\\n\r é😀{', max_size=12), min_size=1, max_size=20))
def test_any_text_survives_both_formats(texts):
    with open("in.csv", "w", newline="") as file:
        csv.writer(file).writerows([["x", "note"], *([1, text] for text in texts)])
    stillwell(
        "run", "-i", "in.csv", "--quoting", "standard", "-o", "mid.jsonl", "--stage", "a=mean(x)"
    )
    stillwell("run", "-i", "mid.jsonl", "-o", "out.csv", "--stage", "b=mean(x)")
    with open("out.csv", newline="") as file:
        assert [row["note"] for row in csv.DictReader(file)] == texts


def test_rows_that_straddle_blocks_are_whole():
    notes = [f'"{i}"\n' * (i % 37) for i in range(30_000)]
    with open("in.csv", "w", newline="") as file:
        csv.writer(file).writerows([["note", "x"], *([note, 1] for note in notes)])
    out = stillwell("run", "-i", "in.csv", "--stage", "m=mean(x)", "--output-format", "jsonl")
    assert [row["note"] for row in json_lines(out.stdout)] == notes


def test_a_byte_order_mark_blank_lines_and_no_last_line_end_are_fine():
    out = stillwell(*MEAN, stdin='\ufeffk,x\r\n\r\n"a",1.10\r\n\n007,NA\r\na,2.9').stdout
    assert out == 'k,x,m\n"a",1.10,1.1\n007,NA,\na,2.9,2.0\n'


def test_json_rows_keep_their_text_and_typed_keys_are_their_text():
    rows = [
        '{"k": 7, "x": 1.10, "id": 12345678901234567890123, "in": {"a": [1, {"b": null}]}}',
        '{ "x": "2.9", "k": 7.0 }',
        '{"k": "7", "x": NaN}',
        '{"k": "\\u0037"}',
        '{"k": "007", "x": true}',
    ]
    out = stillwell(*MEAN, stdin="\n".join(rows)).stdout.splitlines()
    means = ["1.1", "2.0", "null", "null", "1.0"]
    assert out == [f'{row[:-1]},"m":{m}}}' for row, m in zip(rows, means, strict=True)]


def test_a_json_field_may_first_show_up_late():
    Path("in.jsonl").write_text('{"k": 1}\n' * 3000 + '{"k": 1, "x": 4}\n')
    assert stillwell(*MEAN, "-i", "in.jsonl", "--output-format", "csv").stdout.endswith("1,4,4.0\n")
    assert 'no row had the field "x"' in stillwell(*MEAN, stdin='{"k": 1}\n').stderr


@pytest.mark.parametrize(
    ("name", "row", "reason"),
    [
        ("in.csv", "a,1,2", "expected 2 cells"),
        ("in.csv", "a", "expected 2 cells"),
        ("in.csv", ",1", "missing key"),
        ("in.csv", 'a,"1"2', "follows a closing quote"),
        ("in.csv", 'a,"1', "never closed"),
        ("in.csv", 'a,"1,5,0"', "not a number"),
        ("in.jsonl", '{"x": 1}', "missing key"),
        ("in.jsonl", '{"k": "a", "x": [1]}', "not a number"),
        ("in.jsonl", '{"k": "a", "x": 1', "not valid JSON"),
        ("in.jsonl", '{"k": "a", "other": [1, tru]}', "not valid JSON"),
        ("in.jsonl", '{"k": "a", "other": "\\x"}', "not valid JSON"),
        ("in.jsonl", '{"k": "a", "x": 01}', "not valid JSON"),
        ("in.jsonl", '{"k": "a", "x": 1 2}', "not valid JSON"),
        ("in.jsonl", '{"k": "a", "x":}', "not valid JSON"),
        ("in.jsonl", '{"k": "a"} {"k": "b"}', "more after"),
        ("in.jsonl", "[1]", "not a JSON object"),
        ("in.jsonl", '{"k": "a", "o": ' + "[" * 70 + "]" * 70 + "}", "nested more than 64"),
    ],
)
def test_a_bad_row_stops_the_run_or_goes_to_the_rejects(name, row, reason):
    first, last = (
        ("k,x\na,1", "a,3") if name == "in.csv" else ('\n{"k":"a","x":1}', '{"k":"a","x":3}')
    )
    Path(name).write_text(f"{first}\n{row}\n{last}\n")
    message = stillwell(*MEAN, "-i", name, status=3).stderr
    assert f"{name}, line 3: " in message
    assert reason in message

    done = stillwell(*MEAN, "-i", name, "--rejects", "bad.jsonl", "--output-format", "jsonl")
    assert [row["m"] for row in json_lines(done.stdout)] == [1, 2]
    assert "3 rows in, 2 out, 1 rejected; 1 key" in done.stderr
    (reject,) = json_lines(Path("bad.jsonl").read_text())
    assert (reject["source"], reject["line"], reject["row"]) == (name, 3, row)
    assert reason in reject["reason"]


def test_a_json_field_that_would_be_lost_or_doubled_is_a_bad_row():
    Path("in.jsonl").write_text(
        '{"k": 1, "x": 1}\n' * 1000 + '{"k": 1, "z": 1}\n{"k": 1, "m": 1}\n'
    )
    assert (
        'line 1001: the line has the field "z"'
        in stillwell(*MEAN, "-i", "in.jsonl", "-o", "o.csv", status=3).stderr
    )
    assert (
        'line 1002: the line has the field "m"'
        in stillwell(*MEAN, "-i", "in.jsonl", status=3).stderr
    )


def test_times_may_be_iso_or_numbers_of_a_unit():
    def rates(*times, more=()):
        text = "t,x\n" + "".join(f"{t},{i}\n" for i, t in enumerate(times))
        out = stillwell("run", "--time", "t", "--stage", "r=delta(x, mode=rate)", *more, stdin=text)
        return [row["r"] for row in csv.DictReader(io.StringIO(out.stdout))][1:]

    assert rates("2023-11-14T22:13:20Z", "2023-11-14 23:13:22+01:00", 1700000006) == ["0.5", "0.25"]
    assert rates(1700000000000, 1700000000500) == rates(0, 0.5) == ["2.0"]
    assert rates(0, 500, more=["--time-unit", "ms"]) == ["2.0"]


def peak_megabytes(*arguments, status=0):
    # A process's peak starts at that of its parent, so a small one must start it.
    command = ["/usr/bin/time", "--format", "%M", "stillwell", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return int(done.stderr.split()[-1]) / 1024


def test_memory_does_not_grow_with_the_file():
    Path("in.csv").write_text("k,x,note\n" + f"a,1,{'n' * 95}\n" * 2_000_000)
    assert peak_megabytes(*MEAN, "-i", "in.csv", "-o", os.devnull) < 50
    with open("in.csv", "r+") as file:
        file.write('k,x,note\n"')
    assert peak_megabytes(*MEAN, "-i", "in.csv", "-o", os.devnull, status=3) < 100


def test_a_live_stream_is_answered_and_committed_while_it_waits():
    command = ["stillwell", *MEAN, "--state", "state", "--commit-interval", "10ms"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as process:
        process.stdin.write(b'{"k": 1, "x": 4}\n{"k": 1, ')
        assert json.loads(process.stdout.readline())["m"] == 4
        assert any(state_info("state")["rows"] == 1 for _ in range(200))
        process.terminate()
        assert process.wait() == 0


@pytest.mark.parametrize("rest", ['a,1\n"b",2\n', "a,1\n" * 5_000_000], ids=["quoted", "long"])
def test_a_stray_quote_costs_only_its_own_row(rest):
    Path("in.csv").write_text('k,x\na,"oops\n' + rest)
    done = stillwell(*MEAN, "-i", "in.csv", "-o", os.devnull, "--rejects", "bad.csv")
    assert f"{len(rest.split()):,} out, 1 rejected" in done.stderr


def test_rejects_and_the_summary_can_share_a_file():
    with open("log", "w") as log:
        command = ["stillwell", *MEAN, "-o", os.devnull, "--rejects", "/dev/stderr"]
        subprocess.run(command, input=b"k,x\na,bad\n", stderr=log, check=True)
    assert [line[:6] for line in Path("log").read_text().splitlines()] == [
        "source",
        "standa",
        "1 row ",
    ]
