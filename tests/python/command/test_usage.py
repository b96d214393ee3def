"""The command's messages, and its other subcommands."""

import json
import os
import pty
import subprocess
import time
from pathlib import Path

import pytest

import stillwell as sw
from support import stillwell

ROWS = "site,sensor,temp\nx,a,1\nx,a,3\ny,a,8\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run --stage s=mean(tmep)", 'stage "s": unknown column "tmep"; did you mean "temp"?'),
        ("run --stage s=mean(temp) --key sensr", 'did you mean "sensor"?'),
        ("run --stage s=maen(temp)", 'unknown operator "maen"; did you mean "mean"?'),
        ("run --stage s=ema(temp,alhpa=1)", 'unknown parameter "alhpa"; did you mean "alpha"?'),
        ("run --stage s=delta(temp,mode=rat)", 'did you mean "rate"?'),
        ("run --stage temp=mean(temp)", 'the input already has a column "temp"'),
        ("run --stage a=mean(b) --stage b=mean(temp)", "read before the stage that adds it"),
        ("run --stage s=ema(temp,halflife=1s)", "needs a time column"),
        ("run --stage s=rls(temp)", "rls needs a target"),
        ("run --stage s=mean(temp,site)", "mean takes 1 input, not 2"),
        ("run --stage s=mean(temp) --output out.xlsx", "must be CSV, TSV or JSON Lines"),
        ("run --stage s=mean(temp) --commit-interval 5", "must be a duration"),
        ("run --stage s=mean(temp) --stat s", 'did you mean "--state"?'),
        ("run absent.toml", "cannot open absent.toml"),
        ("run", "give a job file"),
        ("ops emma", 'did you mean "ema"?'),
        ("state inf s", 'did you mean "info"?'),
    ],
)
def test_a_wrong_call_says_what_to_do(arguments, message):
    done = stillwell(*arguments.split(), stdin=ROWS, status=2)
    assert message in done.stderr
    assert done.stdout == ""


def test_a_url_is_refused_without_showing_its_password():
    done = stillwell("run", "--stage", "s=mean(temp)", "--state", "db://me:secret@host", status=2)
    assert "secret" not in done.stderr


def test_an_absent_file_or_store_is_an_io_failure():
    assert (
        "absent.csv"
        in stillwell("run", "--stage", "s=mean(x)", "-i", "absent.csv", status=4).stderr
    )
    assert "no store at" in stillwell("state", "info", "absent", status=4).stderr
    assert not Path("absent").exists()


def test_ops_lists_and_explains():
    assert "rolling_std " in stillwell("ops").stdout
    assert "silence " in stillwell("ops").stdout
    assert "every=1m" in stillwell("ops", "window").stdout
    assert "alpha (optional): a number in (0, 1]" in stillwell("ops", "ema").stdout


def test_state_shows_a_store_while_its_writer_has_it():
    stages = {"avg": sw.Mean().on("temp"), "last": sw.RollingMean(2).on("temp")}
    with sw.Pipeline(key=["site", "sensor"], stages=stages, store="state") as pipe:
        pipe.process({"site": ["x", "x", "xa"], "sensor": ["ab", "ab", "b"], "temp": [1, 3, 8]})
        assert "3 rows, 2 keys" in stillwell("state", "info", "state").stdout
        states = json.loads(stillwell("state", "get", "state", "x", "ab").stdout)
        assert (states["avg"]["mean"], states["last"]["values"]) == (2, [1, 3])
        one = stillwell("state", "get", "state", "xa", "b", "--stage", "avg").stdout
        assert json.loads(one)["count"] == 1
        assert "no key" in stillwell("state", "get", "state", "x", "b", status=2).stderr
        assert "expected 2 values" in stillwell("state", "get", "state", "x", status=2).stderr
        pipe.to_job("job.toml")
        assert "in use" in stillwell("run", "job.toml", "--state", "state", status=4).stderr


def test_progress_shows_on_a_terminal():
    terminal, side = pty.openpty()
    command = ["stillwell", "run", "--stage", "s=mean(temp)", "-o", "out.csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=side, bufsize=0) as process:
        process.stdin.write(ROWS.encode())
        time.sleep(0.3)
        assert b"\r\x1b[K3 rows, 1 key, " in os.read(terminal, 1000)
    os.close(terminal)
    os.close(side)


def test_state_get_takes_a_key_as_it_was_typed():
    keys = ["x", "[x]", "[a,b]", "-5", "-x", "++", "--stage"]
    with sw.Pipeline(key="k", stages={"m": sw.Mean().on("x")}, store="state") as pipe:
        pipe.process({"k": keys, "x": range(len(keys))})
    for value, key in enumerate(keys):
        for words in (["--", key], [key])[: 2 if value < 5 else 1]:
            assert (
                json.loads(stillwell("state", "get", "state", *words).stdout)["m"]["sum"] == value
            )
