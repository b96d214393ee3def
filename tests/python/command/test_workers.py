"""One answer for any workers and any memory limit. These tests also run under ThreadSanitizer."""

import filecmp
import os
import random
import re
import signal
import stat
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from following import Running, append, lines_of
from support import stillwell

ROWS = 40_000
JOB = [
    *("run", "--key", "sensor", "--time", "ts", "--time-unit", "s"),
    *("--max-delay", "50s", "--ttl", "8h"),
    *("--stage", "level=kalman(x, Q=0.1)"),
    *("--stage", "drift=ks(level_x, window=4, reference_size=8)"),
    *("--stage", "around=rolling_mean(x, window=3, center=true)"),
]
FILES = ["--input", "in.csv", "--output", "out.csv", "--rejects", "bad.csv", "--state", "state"]


def make_lines(ending="csv"):
    """Some keys are far busier than others. Some rows are late, broken, or on several lines."""
    generator = np.random.default_rng(1)
    keys = generator.zipf(1.2, ROWS) % 3000
    times = 1000 + np.arange(ROWS) - generator.choice([0, 20, 900], ROWS, p=[0.7, 0.29, 0.01])
    values = generator.normal(size=ROWS).round(3).tolist()
    values[5::700] = ['"broken"'] * len(values[5::700])
    rows = enumerate(zip(keys, times, values, strict=True))
    if ending == "jsonl":
        return [f'{{"sensor": "s{k}", "ts": {t}, "x": {x}}}\n' for _, (k, t, x) in rows]
    notes = ['"a\ns1,2,3,b"', "", "c", "d", ""]
    return ['sensor,ts,x,"note"\n', *(f"s{k},{t},{x},{notes[i % 5]}\n" for i, (k, t, x) in rows)]


def run_on_one_worker(source="in.csv", ending="csv"):
    files = ["--input", source, "--output", f"one.{ending}", "--rejects", "one-bad.csv"]
    stillwell(*JOB, *files, "--workers", 1)
    assert len(lines_of(f"one.{ending}")) > 0.9 * ROWS
    assert len(lines_of("one-bad.csv")) > 100


def assert_as_one_worker(ending="csv"):
    assert filecmp.cmp(f"out.{ending}", f"one.{ending}", shallow=False)
    assert filecmp.cmp("bad.csv", "one-bad.csv", shallow=False)


@pytest.mark.parametrize(("reads", "writes"), [("csv", "csv"), ("csv", "jsonl"), ("jsonl", "csv")])
def test_any_number_of_workers_writes_the_same_bytes(reads, writes):
    Path(f"in.{reads}").write_text("".join(make_lines(reads)))
    run_on_one_worker(f"in.{reads}", writes)
    for workers in (2, 3, 8):
        files = ["--input", f"in.{reads}", "--output", f"out.{writes}", "--rejects", "bad.csv"]
        summary = stillwell(*JOB, *files, "--workers", workers).stderr
        assert f"{workers} workers" in summary
        assert_as_one_worker(writes)


@pytest.mark.parametrize("limit", [[], ["--memory-limit", "64KiB"]], ids=["all", "tiny"])
def test_a_job_resumes_with_another_number_of_workers(limit):
    lines = make_lines()
    for part, workers in enumerate((3, 1, 8, 2)):
        append("in.csv", "".join(lines[part * 10_001 : (part + 1) * 10_001]))
        more = ["--keep-open"] if part < 3 else []
        summary = stillwell(*JOB, *FILES, *limit, *more, "--workers", workers).stderr
        assert ("evictions" in summary) == bool(limit)
    run_on_one_worker()
    assert_as_one_worker()


def feed(lines):
    for first in range(0, len(lines), 250):
        append("in.csv", "".join(lines[first : first + 250]))
        time.sleep(0.005)


def wait_for_socket(job):
    job.wait_until(lambda: stillwell("rescale", "state", 2, status=None).returncode == 0)


@pytest.mark.parametrize("limit", [[], ["--memory-limit", "64KiB"]], ids=["all", "tiny"])
def test_live_rescales_and_kills_change_no_byte(limit):
    lines = make_lines()
    seeded = random.Random(3)
    append("in.csv", lines.pop(0))
    for first in range(0, ROWS, 5000):
        flags = ["--follow", "--commit-interval", "5ms", "--workers", seeded.randint(1, 8)]
        with Running(*JOB, *FILES, *limit, *flags) as job:
            wait_for_socket(job)
            feeder = threading.Thread(target=feed, args=[lines[first : first + 5000]])
            feeder.start()
            for workers in seeded.choices([1, 2, 3, 5, 8, "auto"], k=3):
                stillwell("rescale", "state", workers)
            job.wait_for_commit_past(first)
            job.kill()
            assert job.wait() == -signal.SIGKILL, job.stderr.read()
            feeder.join()
    stillwell(*JOB, *FILES, *limit)
    run_on_one_worker()
    assert_as_one_worker()


MEAN = ["run", "--key", "k", "--stage", "m=mean(x)", "--input", "in.csv", "--output", "out.csv"]


def test_rescale_reaches_a_job_by_a_socket_that_only_its_owner_can_open(tmp_path, monkeypatch):
    monkeypatch.setenv("STILLWELL_RUNTIME_DIR", str(tmp_path))
    append("in.csv", "k,x\n" + "".join(f"{n},1\n" for n in range(20_000)))
    with Running(*MEAN, "--state", "state", "--follow", "--workers", 3) as job:
        job.wait_for_rows(20_000)
        (socket,) = Path(f"stillwell-{os.geteuid()}").iterdir()
        assert stat.S_IMODE(socket.stat().st_mode) == 0o600
        assert stat.S_IMODE(socket.parent.stat().st_mode) == 0o700

        os.symlink("state", "alias")
        answer = stillwell("rescale", "alias", 4).stdout
        moved = re.fullmatch(r"from 3 to 4 workers; moved \d+ shards, with (\d+)% .*\n", answer)
        assert 23 <= int(moved[1]) <= 27
        assert "256, or auto; found 0\n" in stillwell("rescale", "state", "0", status=2).stderr
        assert "4 workers" in job.stop()
    assert not socket.exists()
    assert "no job of this user is running" in stillwell("rescale", "state", 2, status=2).stderr


def test_a_socket_folder_that_others_can_enter_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setenv("STILLWELL_RUNTIME_DIR", str(tmp_path))
    folder = Path(f"stillwell-{os.geteuid()}")
    folder.mkdir()
    folder.chmod(0o777)
    append("in.csv", "k,x\na,1\n")
    assert "cannot reach this job" in stillwell(*MEAN, "--state", "state").stderr
    assert lines_of("out.csv")[1:] == ["a,1,1.0"]
    assert "only this user can enter" in stillwell("rescale", "state", 2, status=4).stderr


def test_the_default_follows_the_cpus_that_the_process_may_use():
    append("in.csv", "k,x\na,1\n")
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        assert "; 1 worker" in stillwell(*MEAN).stderr
    finally:
        os.sched_setaffinity(0, allowed)


def test_a_hot_key_is_named():
    append("in.csv", "sensor,ts,x\n")
    append("in.csv", "".join(f"{'hot' if n % 4 else n % 100},{n},{n % 7}\n" for n in range(ROWS)))
    job = ["run", "--key", "sensor", "--stage", "drift=ks(x)", "--input", "in.csv"]
    summary = stillwell(*job, "--output", "out.csv", "--workers", 2).stderr
    assert 'hot key ["hot"] has 75% of the rows' in summary


def test_a_memory_limit_needs_a_store():
    append("in.csv", "k,x\na,1\n")
    assert "needs a store" in stillwell(*MEAN, "--memory-limit", "1MiB", status=2).stderr
