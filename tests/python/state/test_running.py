"""Reading and editing the store of a job that is running."""

import threading
from pathlib import Path

import pandas as pd
import pytest

from following import Running, append, lines_of
from support import query, stillwell

JOB = ["run", "--input", "in.csv", "--output", "out.csv", "--key", "sensor", "--follow"]
EMA = ["--stage", "smooth=ema(x, alpha=0.5, adjust=false)"]


@pytest.mark.parametrize("limit", [[], ["--memory-limit", "1"]])
def test_edits_take_effect_between_two_batches(store, limit):
    Path("in.csv").write_text("sensor,x\na,2\nb,4\nc,8\n")
    # Nothing but the edit makes it commit.
    with Running(*JOB, *EMA, "--state", store, "--commit-interval", "1h", *limit) as job:
        job.wait_for_rows(3)
        query(store, "UPDATE smooth SET value = 100 WHERE sensor = 'a'")
        query(store, "DELETE FROM smooth WHERE sensor = 'b'")
        query(store, "INSERT INTO smooth (sensor, value, weight) VALUES ('d', 10, 1)")
        stillwell("state", "sql", store, "UPDATE smooth SET weight = -1", status=3)
        query(store, "UPDATE _offsets SET rows = 0 WHERE kind = 'input'")
        job.wait_for_rows(6)
        append("in.csv", "d,0\n")
        job.wait_for_rows(7)
        assert "4 keys" in job.stop()
    assert list(pd.read_csv("out.csv").smooth) == [2, 4, 8, 51, 4, 8, 5]


def test_no_row_and_no_edit_is_lost_while_both_keep_coming(store):
    rows = "".join(f"k{i % 50},1\n" for i in range(5000))
    Path("in.csv").write_text("sensor,x\n" + rows)
    sent, done = [5000], threading.Event()

    def feed():
        """Keeps rows waiting, but does not run away from a job that a sanitizer slows."""
        written = 0
        with open("out.csv", "rb") as output:
            while not done.wait(0.002):
                written += output.read().count(b"\n")
                if sent[0] < written + 100_000:
                    append("in.csv", rows)
                    sent[0] += 5000

    with Running(*JOB, "--stage", "m=mean(x)", "--state", store, "--workers", 2) as job:
        job.wait_for_rows(5000)
        feeder = threading.Thread(target=feed)
        feeder.start()
        try:
            for edits in range(1, 11):
                assert query(store, "UPDATE m SET count = count + 1000")[0]["changed"] == 50
                # One statement sees one commit.
                (seen,) = query(
                    store,
                    "SELECT (SELECT sum(count) FROM m) - rows AS extra FROM _offsets "
                    "WHERE kind = 'input'",
                )
                assert seen["extra"] == edits * 50_000
        finally:
            done.set()
            feeder.join()
        job.wait_until(
            lambda: (
                sum(row["count"] for row in query(store, "SELECT * FROM m")) == sent[0] + 500_000
            )
        )
        job.stop()
    assert len(lines_of("out.csv")) == sent[0] + 1


def test_a_backup_of_a_running_job_resumes_and_leaves_the_old_output_alone(store):
    Path("in.csv").write_text("sensor,x\na,2\n")
    with Running(*JOB, *EMA, "--state", store) as job:
        job.wait_for_rows(1)
        job.wait_until(lambda: query(store, "SELECT * FROM smooth"))
        stillwell("state", "backup", store, "copy")
        append("in.csv", "a,4\n")
        job.wait_for_rows(2)
        job.stop()
    assert "exists" in stillwell("state", "backup", store, "copy", status=2).stderr
    stillwell("state", "verify", "copy")
    restored = ["run", "--input", "in.csv", "--key", "sensor", *EMA, "--state", "copy"]
    assert "has grown" in stillwell(*restored, "--output", "out.csv", status=2).stderr
    stillwell(*restored, "--output", "new.csv")
    assert lines_of("new.csv")[1:] == lines_of("out.csv")[2:] == ["a,4,3.0"]
