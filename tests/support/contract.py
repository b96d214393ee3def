"""The test that every connector passes: 20 kills and a restart of its server change no row."""

import json
import random
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

KILLS = 20
JOB = [
    *("run", "--key", "sensor", "--columns", "sensor,id,x,smooth,middle,level_alarm"),
    *("--stage", "smooth=ema(x, alpha=0.1)"),
    *("--stage", "middle=rolling_mean(x, window=3, center=true)"),
    *("--stage", "level=cusum(x, warmup=5)"),
]


@dataclass
class Input:
    location: str
    # Takes a list of dicts, and returns once the server has them.
    send: Callable


@dataclass
class Output:
    location: str
    # Returns all rows so far as dicts, with None for a missing value.
    read: Callable
    flags: tuple = ()


def as_json(rows):
    return [json.dumps(row).encode() for row in rows]


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def file_input():
    def send(rows):
        with open("in.jsonl", "ab") as file:
            file.writelines(line + b"\n" for line in as_json(rows))

    return Input("in.jsonl", send)


def file_output():
    return Output("out.jsonl", lambda: read_lines("out.jsonl"))


def unbroken(rows):
    """The job's output for these rows, from one run without a store or a server."""
    lines = b"\n".join(as_json(rows))
    done = subprocess.run(["stillwell", *JOB], input=lines, capture_output=True, check=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def _committed_rows():
    command = ["stillwell", "state", "info", "state", "--format", "json"]
    done = subprocess.run(command, capture_output=True)
    return json.loads(done.stdout)["rows"] if done.returncode == 0 else 0


def torment(source, sink, restart=None):
    """Feeds the job while it is killed again and again, and finishes it. Returns the rows sent.

    Every fourth kill comes as the job starts, and the others after it has committed new rows.
    `restart` restarts the server, which the running job must outlive.
    """
    dice, sent = random.Random(1), []
    command = ["stillwell", *JOB, "-i", source.location, "-o", sink.location, *sink.flags]
    command += ["--state", "state", "--commit-interval", "2ms"]

    def feed():
        count = dice.randint(1, 200)
        keys = [f"s{dice.randrange(30)}" for _ in range(count)]
        rows = [
            {"sensor": key, "id": len(sent) + i, "x": round(dice.gauss(20, 3), 3)}
            for i, key in enumerate(keys)
        ]
        source.send(rows)
        sent.extend(rows)

    def feed_until_commit(job):
        before, deadline = _committed_rows(), time.monotonic() + 120
        while _committed_rows() <= before:
            assert job.poll() is None, Path("log").read_text()
            assert time.monotonic() < deadline, Path("log").read_text()
            feed()
            time.sleep(0.02)

    for kill in range(KILLS):
        feed()
        with open("log", "w") as log, subprocess.Popen([*command, "--follow"], stderr=log) as job:
            try:
                if kill % 4 == 3:
                    time.sleep(dice.uniform(0, 0.08))
                    continue
                feed_until_commit(job)
                if restart and kill == KILLS // 2:
                    feed()
                    restart()
                    for _ in range(4):
                        feed_until_commit(job)
                feed()
                time.sleep(dice.uniform(0, 0.03))
                assert job.poll() is None, Path("log").read_text()
            finally:
                job.kill()
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return sent


def by_key(rows):
    found = {}
    for row in rows:
        found.setdefault(row["sensor"], []).append(row)
    return found


def assert_exactly_once(source, sink, restart=None, order=list):
    """`order` is `by_key` for a server that keeps only each key's rows in order."""
    sent = torment(source, sink, restart)
    assert order(sink.read()) == order(unbroken(sent))
