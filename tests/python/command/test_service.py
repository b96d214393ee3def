"""Logs, readiness and reloads."""

import fcntl
import json
import os
import re
import signal
import socket
import subprocess
import time
from datetime import datetime, timezone
from pathlib import Path
from random import Random

import pytest

from following import Running, append, lines_of
from postgres import Server
from scraping import scrape
from serving import Service, ask, get
from support import query, stillwell

JOB = """input = "in.csv"
state = "state"
follow = true
key = "k"

[[stage]]
name = "smooth"
op = "ema"
input = "x"
alpha = 0.5
adjust = false

[[output]]
to = "out.csv"
"""


@pytest.fixture(autouse=True)
def files(in_scratch_folder):
    Path("job.toml").write_text(JOB)
    Path("in.csv").write_text("k,x\na,8\n")


def test_a_job_that_follows_logs_the_time_in_utc(monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    start = time.time() - 0.001
    with Running("run", "job.toml") as job:
        job.wait_for_rows(1)
        lines = job.stop().splitlines()
    assert "1 row in" in lines[0]
    for line in lines:
        stamp = datetime.strptime(line.split()[0], "%Y-%m-%dT%H:%M:%S.%fZ")
        assert start <= stamp.replace(tzinfo=timezone.utc).timestamp() <= time.time()
    assert stillwell("run", "job.toml", "--no-follow").stderr.startswith("resumed at")
    assert stillwell("run", "job.toml", "--no-follow", "--log-format=text").stderr[0].isdigit()


def test_each_line_of_a_json_log_is_an_object():
    Path("in.csv").write_bytes(b'k,x\na,1\na,"\xff\n"\n')
    log = stillwell("run", "job.toml", "--no-follow", "--log-format", "json", status=3).stderr
    lines = [json.loads(line) for line in log.splitlines()]
    assert all(list(line)[:4] == ["time", "level", "event", "message"] for line in lines)
    assert [it["stats"]["rows_in"] for it in lines if it["event"] == "summary"] == [1]
    assert (lines[-1]["level"], lines[-1]["status"]) == ("error", 3)
    assert "line 3" in lines[-1]["message"]
    mistake = stillwell("run", "--folow", "--log-format=json", status=2).stderr
    assert "--follow" in json.loads(mistake)["message"]


def test_a_job_is_ready_while_it_waits_for_its_first_row():
    Path("in.csv").unlink()
    with Service() as job:
        job.wait_for_readiness()
        assert get(job, "/api/status")["phase"] == "waiting"
        assert job.reload(JOB.replace("0.5", "0.25"))["event"] == "reloaded"
        Path("in.csv").write_text("k,x\na,8\na,0\n")
        job.wait_for_rows(2)
    assert lines_of("out.csv")[2] == "a,0,6.0"


def test_a_job_is_not_ready_until_its_output_is_open():
    os.mkfifo("pipe")
    with Service("--output", "pipe") as job:
        assert "starting" in get(job, "/readyz", 503)["error"]
        get(job, "/healthz")
        with open("pipe"):
            job.wait_for_readiness()


def test_an_outage_is_logged_and_measured():
    with Server() as server, Service("--state", server.new_store()) as job:
        job.wait_for_readiness()
        labels = f"state postgresql://owner@127.0.0.1:{server.port}/postgres?schema=job0"
        assert scrape(job)[f"connection_up {labels}"] == 1
        server.kill()
        append("in.csv", "a,0\n")
        assert job.expect("connection_down")["level"] == "warning"
        get(job, "/readyz", 503)
        assert scrape(job)[f"connection_up {labels}"] == 0
        server.start()
        job.expect("connection_up")
        job.wait_for_readiness()
        assert scrape(job)[f"connection_outages_total {labels}"] >= 1


def test_reloads_lose_and_repeat_nothing(store):
    """Rows are out of order, and are held or in open windows at each reload."""
    text = f"""input = "in.csv"
        state = "{store}"
        key = "k"
        time = "t"
        time_unit = "s"
        max_delay = "20s"
        [[stage]]
        name = "w"
        op = "window"
        every = "1000s"
        aggregate = {{ total = "sum(x)" }}
        [[output]]
        to = "out.csv"
        """
    random = Random(1)
    rows = [(f"k{i % 3}", i + random.randrange(10), random.randrange(100)) for i in range(5600)]
    Path("in.csv").write_text("k,t,x\n")
    Path("job.toml").write_text(text)
    with Service("--follow") as job:
        for start in range(0, len(rows), 700):
            append("in.csv", "".join(f"{k},{t},{x}\n" for k, t, x in rows[start : start + 700]))
            Path("job.toml").write_text(f"workers = {1 + start % 3}\n{text}")
            job.send_signal(signal.SIGHUP)
            job.expect("reloading")
            while ask(job, "/readyz").status != 200:
                get(job, "/healthz")
                assert ask(job, "/metrics").status == 200
            assert job.expect("reloaded", "reload_failed")["event"] == "reloaded"
        assert scrape(job)["reloads_total"] == 8
        job.stop()
    stillwell("run", "job.toml")

    expected = {}
    for key, second, x in rows:
        expected[key, second // 1000] = expected.get((key, second // 1000), 0) + x
    found = [(line.split(",")[0], float(line.split(",")[-1])) for line in lines_of("out.csv")[1:]]
    by_key = sorted(found, key=lambda row: row[0])
    assert by_key == [(key, total) for (key, _), total in sorted(expected.items())]


REFUSED = {
    "line 1": "= " + JOB,
    'unknown column "y"': JOB + '[[stage]]\nname = "m"\nop = "mean"\ninput = "y"\n',
    "put evolve = true in the job file": JOB.replace("0.5", "0.25"),
    'put reset = ["STAGE"] in the job file': JOB.replace("smooth", "other"),
    "--overwrite needs a restart": JOB + 'columns = ["x"]\n',
    "NOT_SET is not set": JOB.replace("out.csv", "${NOT_SET}"),
    "state has changed": JOB.replace('"state"', '"other"'),
    "other columns": JOB + 'columns = ["k"]\n',
    "absent/out.csv": JOB.replace("out.csv", "absent/out.csv"),
    "a pipe": JOB.replace("in.csv", "-"),
}


def test_a_refused_change_leaves_the_old_job_running():
    with Service("--overwrite") as job:
        job.wait_for_commit_past(0)
        for count, (words, text) in enumerate(REFUSED.items(), 2):
            assert words in job.reload(text)["message"]
            append("in.csv", "a,0\n")
            job.wait_for_rows(count)
            get(job, "/readyz")
        metrics = scrape(job)
        assert metrics["reload_failures_total"] == len(REFUSED)
        assert metrics["rows_in_total"] == 1 + len(REFUSED)  # It is still the first run.
        job.stop()
    assert [float(it.split(",")[2]) for it in lines_of("out.csv")[1:]] == [
        8 / 2**i for i in range(1 + len(REFUSED))
    ]
    assert sorted(os.listdir()) == ["in.csv", "job.toml", "out.csv", "state"]


def test_a_reload_changes_parameters_outputs_and_lookups():
    lookup = '[[stage]]\nname = "site"\nop = "lookup"\ntable = "sites.csv"\n'
    Path("sites.csv").write_text("k,name\na,north\n")
    Path("job.toml").write_text(JOB + lookup)
    with Service() as job:
        job.wait_for_rows(1)
        Path("sites.csv").write_text("k,name\na,south\n")
        text = "evolve = true\n" + JOB.replace("0.5", "0.25") + '[[output]]\nto = "more.csv"\n'
        assert job.reload(text + lookup)["event"] == "reloaded"
        append("in.csv", "a,0\n")
        job.wait_for_rows(2)
        assert get(job, "/api/stages")["stages"][0]["operator"]["alpha"] == 0.25
        job.stop()
    assert lines_of("out.csv")[1:] == ["a,8,8.0,north", "a,0,6.0,south"]
    assert lines_of("more.csv")[1:] == ["a,0,6.0,south"]


def test_a_new_job_that_fails_to_start_gives_way_to_the_old():
    with Service() as job, open("taken.csv", "w") as taken:
        fcntl.flock(taken, fcntl.LOCK_EX)
        job.wait_for_rows(1)
        text = "evolve = true\n" + JOB.replace("0.5", "0.25").replace("out.csv", "taken.csv")
        assert re.search("failed to start.*another job", job.reload(text)["message"])
        append("in.csv", "a,0\n")
        job.wait_for_rows(2)
        job.wait_for_readiness()
        job.stop()
    assert lines_of("out.csv")[1:] == ["a,8,8.0", "a,0,4.0"]


def test_a_reset_waits_until_the_new_job_has_started(store):
    text = JOB.replace('"state"', f'"{store}"')
    resetting = 'reset = ["smooth"]\n' + text.replace("out.csv", "taken.csv")
    Path("job.toml").write_text(text)
    with open("taken.csv", "w") as taken:
        fcntl.flock(taken, fcntl.LOCK_EX)
        with Service() as job:
            job.wait_for_rows(1)
            assert "the old job goes on" in job.reload(resetting)["message"]
            append("in.csv", "a,0\n")
            job.wait_for_rows(2)
            job.stop()
        assert "another job" in stillwell("run", "job.toml", "--no-follow", status=2).stderr
    append("in.csv", "a,0\n")
    Path("old.toml").write_text(text)
    stillwell("run", "old.toml", "--no-follow")
    assert lines_of("out.csv")[1:] == ["a,8,8.0", "a,0,4.0", "a,0,2.0"]

    append("in.csv", "a,6\n")
    before = query(store, 'SELECT max("commit") AS n FROM _commits')[0]["n"]
    stillwell("run", "job.toml", "--no-follow")
    assert lines_of("taken.csv")[1:] == ["a,6,6.0"]
    # The first commit claims the new file.
    assert query(store, """SELECT "commit" AS n FROM _commits WHERE kind = 'job'""") == [
        {"n": before + 2}
    ]


def test_a_failed_reload_does_not_repeat_an_earlier_reset():
    stillwell("run", "job.toml", "--no-follow")
    append("in.csv", "a,4\n")
    Path("job.toml").write_text('reset = ["smooth"]\n' + JOB)
    # Opening a socket's file fails only when the output starts.
    with Service() as job, socket.socket(socket.AF_UNIX) as unwritable:
        unwritable.bind("socket")
        job.wait_for_rows(2)
        assert "failed to start" in job.reload(JOB.replace("out.csv", "socket"))["message"]
        append("in.csv", "a,0\n")
        job.wait_for_rows(3)
    assert lines_of("out.csv")[1:] == ["a,8,8.0", "a,4,4.0", "a,0,2.0"]


def test_every_reload_has_an_outcome():
    with Service() as job:
        job.wait_for_rows(1)
        job.send_signal(signal.SIGHUP)
        events = []
        while events.count("reloading") < 5 or events[-1] != "reloaded":
            events.append(job.expect("reloading", "reloaded", "reload_failed")["event"])
            if events[-1] == "reloading" and events.count("reloading") < 5:
                job.send_signal(signal.SIGHUP)
    assert len(events) == 10


def test_a_job_under_nohup_is_reloaded():
    earlier = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        with Service() as job:
            assert job.reload(JOB)["event"] == "reloaded"
    finally:
        signal.signal(signal.SIGHUP, earlier)


def test_a_job_with_no_store_is_not_reloaded():
    text = JOB.replace('state = "state"', "")
    Path("job.toml").write_text(text)
    with Service() as job:
        assert "no store" in job.reload(text)["message"]
        append("in.csv", "a,0\n")
        job.wait_for_rows(2)
    assert lines_of("out.csv")[2] == "a,0,4.0"


def test_a_hangup_ends_a_run_that_has_no_job_file():
    command = ["stillwell", "run", "-i", "in.csv", "-o", "out.csv", "--follow", "--stage=n=count()"]
    with subprocess.Popen(["env", "--default-signal=HUP", *command]) as job:
        while not lines_of("out.csv"):
            assert job.poll() is None
        job.send_signal(signal.SIGHUP)
        assert job.wait(60) == -signal.SIGHUP
