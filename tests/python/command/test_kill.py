"""SIGKILL at seeded moments, then the same command again."""

import contextlib
import os
import random
import re
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

import stillwell as sw
from killing import DURABLE, assert_unbroken, write_input
from support import state_info, stillwell

ROWS = 1_500_000
KILLS = 50
FINGERPRINT = 4096


def noted_commit(store):
    if store != "state":
        with contextlib.suppress(sw.StoreError):
            return sw.open_state(store).info()["commit"]
        return 0
    with contextlib.suppress(FileNotFoundError):
        return int(re.search(r"commit (\d+)", Path("state/STILLWELL").read_text())[1])
    return 0


def is_opening_the_database(process, store):
    with contextlib.suppress(FileNotFoundError):
        folder = Path(f"/proc/{process.pid}/fd")
        links = [os.readlink(link) for link in folder.iterdir() if int(link.name) > 2]
        sign = "/state/" if store == "state" else "socket:"
        return any(sign in link for link in links)
    return False


def wait_until(process, condition, *arguments):
    while not condition(*arguments):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.0002)


def spoil_committed_input(offset):
    """A restart that read these bytes again would reject them, and so write other files."""
    if offset > 2 * FINGERPRINT:
        with open("in.csv", "r+b") as file:
            file.seek(FINGERPRINT)
            file.write(b"#" * (offset - 2 * FINGERPRINT))


def test_fifty_kills_change_no_byte(store):
    write_input(ROWS)
    seeded = random.Random(2)
    aimed_at_recovery = seeded.sample(range(3, KILLS), 8)
    before = {"commit": 0, "rows": 0}
    after_new_commit = in_recovery = 0

    for kill in range(KILLS):
        command = ["stillwell", *DURABLE, "--state", store, "--commit-interval", "2ms"]
        with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
            if kill in aimed_at_recovery:
                wait_until(process, is_opening_the_database, process, store)
                time.sleep(seeded.uniform(0, 0.02))
            else:
                # A store's first commit only claims the output.
                wait_until(process, lambda n: noted_commit(store) > n, max(before["commit"], 1))
                # The moment is set in bytes of output, so that it does not depend on speed.
                size = os.path.getsize("out.csv") + seeded.randrange(500_000)
                wait_until(process, lambda n: os.path.getsize("out.csv") >= n, size)
                time.sleep(seeded.uniform(0, 0.002))
            process.kill()
        assert process.returncode == -signal.SIGKILL

        after = state_info(store)
        assert before["rows"] <= after["rows"] < ROWS
        after_new_commit += after["rows"] > before["rows"]
        in_recovery += after["commit"] == before["commit"]
        spoil_committed_input(after["positions"]["input:1"]["offset"])
        before = after

    summary = stillwell(*DURABLE, "--state", store).stderr
    assert f"resumed at line {before['rows'] + 2:,}" in summary
    assert f"{ROWS - before['rows']:,} rows in" in summary
    assert_unbroken()
    assert after_new_commit >= 40
    assert in_recovery >= 3


def test_kills_while_the_store_is_being_made_do_no_harm():
    write_input(20_000)
    for delay in np.linspace(0, 0.04, 30):
        subprocess.run(["rm", "-rf", "state", "out.csv", "bad.csv"], check=True)
        with subprocess.Popen(
            ["stillwell", *DURABLE, "--state", "state"], stderr=subprocess.PIPE
        ) as process:
            wait_until(process, os.path.exists, "state")
            time.sleep(delay)
            process.kill()
        stillwell(*DURABLE, "--state", "state")
        assert_unbroken()


@pytest.mark.parametrize("which", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_commits_and_exits(which):
    write_input(1_000_000)
    command = ["stillwell", *DURABLE, "--state", "state", "--commit-interval", "1h"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        wait_until(process, lambda: os.path.exists("out.csv") and os.path.getsize("out.csv"))
        process.send_signal(which)
        assert b"run the same command to go on" in process.stderr.read()
    assert process.returncode == 128 + which
    committed = state_info("state")
    assert 0 < committed["rows"] < 1_000_000
    assert committed["positions"]["output:1"]["offset"] == os.path.getsize("out.csv")
    stillwell(*DURABLE, "--state", "state")
    assert_unbroken()


def test_a_signal_drops_no_row_that_was_read_from_a_pipe():
    read_end, write_end = os.pipe()
    command = ["stillwell", "run", "--stage", "m=mean(x)", "--output", "out.csv"]
    sent = 0
    with subprocess.Popen(command, stdin=read_end, stderr=subprocess.PIPE) as process:
        os.write(write_end, b"x\n")
        os.set_blocking(write_end, False)
        signalled = False
        while process.poll() is None:
            with contextlib.suppress(BlockingIOError):
                sent += os.write(write_end, b"1\n" * 2048) // 2
            if sent > 500_000 and not signalled:
                process.terminate()
                signalled = True
        assert (process.returncode, b"stopped by a signal" in process.stderr.read()) == (0, True)
    os.close(write_end)
    with open(read_end) as unread:
        assert len(Path("out.csv").read_text().split()) - 1 + len(unread.read().split()) == sent


@pytest.mark.parametrize(
    ("meddle", "status"), [(lambda: os.truncate("in.csv", 0), 3), (lambda: os.unlink("out.csv"), 4)]
)
def test_a_file_that_is_cut_or_deleted_under_a_run_commits_nothing(meddle, status):
    write_input(1_000_000)
    command = ["stillwell", *DURABLE, "--state", "state", "--commit-interval", "1h"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        wait_until(process, lambda: os.path.exists("out.csv") and os.path.getsize("out.csv"))
        meddle()
        assert b"while" in process.stderr.read()
    assert process.returncode == status
    assert state_info("state")["rows"] == 0
