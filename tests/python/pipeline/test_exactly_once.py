"""Offsets, ids, shared commits, and users' own sources and sinks, with processes that die."""

import contextlib
import itertools
import random
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stillwell as sw
from following import lines_of
from support import state_info

COUNTER = """
import os, signal, sys
from dataclasses import dataclass
import stillwell as sw

@dataclass
class Seen:
    count: int = 0

@sw.stateful_map(state=Seen, output={"n": int})
def count(state, row):
    state.count += 1
    return {"n": state.count}

def write_out(rows):
    for row in zip(rows["number"], rows["key"], rows["count"]):
        print(*row, sep=",", flush=True)

mode, store, first, batches = sys.argv[1:]
pipe = sw.Pipeline(key="key", stages={"count": count}, store=store)
if mode == "offsets":
    if pipe.pending is not None:
        write_out(pipe.pending)
    pipe.confirm()
    first = pipe.offsets.get("feed", 0)
for batch, start in enumerate(range(int(first), 200, 7), 1):
    numbers = list(range(start, min(start + 7, 200)))
    frame = {"number": numbers, "key": [f"k{n % 3}" for n in numbers]}
    if mode == "offsets":
        out = pipe.process(frame, offsets={"feed": numbers[-1] + 1})
    else:
        out = pipe.process(frame, ids=[f"id{n}" for n in numbers])
    if batch == int(batches):
        os.kill(os.getpid(), signal.SIGKILL)
    write_out(out)
    pipe.confirm()
"""


@pytest.mark.parametrize("mode", ["offsets", "ids"])
@pytest.mark.parametrize(
    "program", [["dying_counter"], [sys.executable, "-c", COUNTER]], ids=["c++", "python"]
)
def test_a_counter_that_dies_before_each_write_out_has_each_output_once(program, mode):
    seeded = random.Random(1)
    lines, deaths = [], 0
    while True:
        # The broker sends again whatever has not been written out.
        arguments = [mode, "state", str(len(lines)), str(seeded.randint(1, 3))]
        done = subprocess.run([*program, *arguments], capture_output=True, text=True)
        lines += done.stdout.splitlines()
        if done.returncode != -signal.SIGKILL:
            break
        deaths += 1
        assert state_info("state")["rows"] > len(lines)
    assert done.returncode == 0, done.stderr
    assert deaths >= 10
    assert lines == [f"{n},k{n % 3},{n // 3 + 1}" for n in range(200)]
    assert state_info("state")["rows"] == 200


def pipeline(**options):
    return sw.Pipeline(stages={"m": sw.Mean().on("x")}, **options)


def centred(**options):
    return sw.Pipeline(
        stages={"c": sw.RollingMean(3, center=True, min_periods=1).on("x")}, **options
    )


def test_pending_rows_add_up_in_their_own_kind_of_frame_until_the_outbox_is_full():
    frame = pd.DataFrame({"x": [1.0, 3, 8], "note": ["a", "b", "c"]}, index=[7, 8, 9])
    with pipeline(store="state", max_pending=3) as pipe:
        assert pipe.pending is None
        parts = [
            pipe.process(frame[:2], offsets={"n": 2}),
            pipe.process(frame[2:], offsets={"n": 3}),
        ]
    with pipeline(store="state", max_pending=3) as pipe:
        pd.testing.assert_frame_equal(pipe.pending, pd.concat(parts))
        with pytest.raises(sw.UsageError, match="the outbox has 3 rows"):
            pipe.process(frame, offsets={"n": 6})
        assert pipe.offsets == {"n": 3}
        pipe.confirm()
    assert pipeline(store="state").pending is None


def test_drained_rows_are_pending_too():
    with centred(store="state") as pipe:
        pipe.process({"x": [1]}, offsets={"n": 1})
        assert pipe.pending is None
        pipe.drain()
    assert centred(store="state").pending["x"] == [1]


def test_a_repeated_id_gets_the_rows_that_it_released_the_first_time():
    with centred(store="state", rejects="bad.csv") as pipe:
        out = pipe.process({"x": [1, 3, 99, "bad", 8]}, ids=[1, 2, 2, 3, 4])
        assert (out["x"], list(out["c"])) == ([1, 1, 3], [2, 2, 4])
    with centred(store="state") as pipe:
        out = pipe.process({"x": [0, "bad", 0, 10]}, ids=["4", "3", "1", "5"], final=True)
        assert (out["x"], list(out["c"])) == ([3, 8, 10], [4, 7, 9])
        assert pipe.process({"x": [0]}, ids=[5])["x"] == [8, 10]
        assert (pipe.stats["rows_in"], pipe.stats["rows_repeated"]) == (1, 4)
    assert len(lines_of("bad.csv")) == 2


def test_only_the_stated_number_of_ids_is_remembered():
    with pipeline(store="state", max_ids=2) as pipe:
        for _ in range(2):  # All of the last frame's ids are remembered, however many.
            assert list(pipe.process({"x": [1, 2, 3]}, ids=["c", "b", "a"])["m"]) == [1, 1.5, 2]
        pipe.process({"x": [0]}, ids=["a"])
    with pipeline(store="state", max_ids=2) as pipe:
        assert list(pipe.process({"x": [0, 10]}, ids=["b", "c"])["m"]) == [1.5, 4]
        assert list(pipe.process({"x": [0, 4]}, ids=["a", "b"])["m"]) == [2, 4]
        with pytest.raises(sw.UsageError, match="1 ids for 2 rows"):
            pipe.process({"x": [1, 2]}, ids=[1])
        with pytest.raises(sw.UsageError, match="id 1 is missing"):
            pipe.process({"x": [1, 2]}, ids=[1, None])


def test_calls_that_share_a_commit_are_kept_or_dropped_together_with_their_rejects():
    with contextlib.suppress(ZeroDivisionError), pipeline(store="state", rejects="bad.csv") as pipe:
        for n, x in enumerate((1, "kept", 3), 1):
            pipe.process({"x": [x]}, offsets={"n": n}, commit=False)
        assert state_info("state")["rows"] == 0
        pipe.commit()
        for x in (50, "dropped"):
            pipe.process({"x": [x]}, commit=False)
        with pytest.raises(sw.UsageError, match="Give offsets to each such call"):
            pipe.process({"x": [7]}, offsets={"n": 6})
        raise ZeroDivisionError
    with pipeline(store="state", rejects="bad.csv") as pipe:
        assert (pipe.offsets, pipe.pending["x"]) == ({"n": 3}, [1, 3])
        assert pipe.process({"x": [5]}, commit=False)["m"][0] == 3
    assert state_info("state")["rows"] == 4
    assert ["kept" in line for line in lines_of("bad.csv")] == [False, True]


class Numbers(sw.Source):
    """Its frames differ in size from run to run."""

    def __init__(self, values, size=3, start=0):
        self.values, self.size, self.start = values, size, start

    def read(self, position):
        yield None, position
        for first in range(position or 0, len(self.values), self.size):
            part = self.values[first : first + self.size]
            times = self.start + 2 * np.arange(first, first + len(part))
            yield pd.DataFrame({"t": times, "x": part}), first + len(part)


class Table(sw.Sink):
    def __init__(self):
        self.db = sqlite3.connect("out.db")
        self.db.execute("CREATE TABLE IF NOT EXISTS rows (t, c, batch)")

    def rewind(self, position):
        self.db.execute("DELETE FROM rows WHERE rowid > ?", [position or 0])

    def write(self, rows, batch=None):
        cells = zip(rows["t"].tolist(), rows["c"].tolist(), itertools.repeat(batch))
        self.db.executemany("INSERT INTO rows VALUES (?, ?, ?)", cells)

    def sync(self):
        self.db.commit()
        return self.db.execute("SELECT max(rowid) FROM rows").fetchone()[0]


class Queue(sw.Publisher):
    def __init__(self):
        self.table = Table()

    def published(self):
        return self.table.db.execute("SELECT coalesce(max(batch), 0) FROM rows").fetchone()[0]

    def publish(self, number, rows):
        self.table.write(rows, number)
        self.table.sync()


DYING_RUN = """
import os, runpy, signal, sys
names = runpy.run_path(sys.argv[1])
Table, left = names["Table"], int(sys.argv[3])

def dying(method):
    def call(*arguments):
        global left
        result = method(*arguments)
        if (left := left - 1) == 0:
            os.kill(os.getpid(), signal.SIGKILL)
        return result
    return call

class Paced(names["Numbers"]):
    # It waits for the sink after each frame, so no run that is to die can reach the end.
    def read(self, position):
        for frame, position in super().read(position):
            before = left
            yield frame, position
            while frame is not None and left == before > 0:
                yield None, position

Table.write, Table.sync = dying(Table.write), dying(Table.sync)
source = Paced([n * n for n in range(120)], size=2 + left % 3)
pipe = names["centred"](store="state")
pipe.run(source, names[sys.argv[2]](), commit_interval="0s")
"""


@pytest.mark.parametrize("sink", ["Table", "Queue"])
def test_a_users_source_and_sink_have_each_row_once_through_kills(sink):
    script = f"import sys; sys.path += {sys.path!r}\n{DYING_RUN}"
    for calls in (1, 2, 3, 4, 5, 6, -1):
        done = subprocess.run([sys.executable, "-c", script, __file__, sink, str(calls)])
        assert done.returncode == (-signal.SIGKILL if calls > 0 else 0)
    expected = (pd.Series(range(120)) ** 2).rolling(3, center=True, min_periods=1).mean()
    with contextlib.closing(sqlite3.connect("out.db")) as db:
        times, found = zip(*db.execute("SELECT t, c FROM rows"), strict=True)
    assert times == tuple(range(0, 240, 2))
    np.testing.assert_allclose(found, expected, rtol=1e-12)
    assert "cells" not in str(state_info("state")["positions"])


def test_a_publisher_that_is_ahead_of_the_store_is_refused():
    queue = Queue()
    centred(store="state").run(Numbers([1, 2]), queue)
    with pytest.raises(sw.UsageError, match="the store has committed up to 0"):
        centred(store="another").run(Numbers([1, 2]), queue)
    queue.table.db.close()


def test_a_run_stops_inside_a_sources_frame_and_resumes_there():
    with pipeline(store="state") as pipe:
        with pytest.raises(sw.InputError, match="Numbers, line 5"):
            pipe.run(Numbers([1, 2, 3, 4, "bad", 6]), "out.csv")
        pipe.run(Numbers([1, 2, 3, 4, 5, 6], size=1), "out.csv")
    assert lines_of("out.csv")[1:] == [f"{2 * n},{n + 1},{n / 2 + 1}" for n in range(6)]


def test_a_source_that_raises_has_its_earlier_rows_committed():
    class Broken(Numbers):
        def read(self, position):
            yield from super().read(position)
            raise ConnectionError

    with pipeline(store="state") as pipe:
        with pytest.raises(ConnectionError):
            pipe.run(Broken([1, 2]), "out.csv")
        assert state_info("state")["rows"] == 2
        assert pipe.run(Numbers([]), "out.csv")["rows_in"] == 2


def test_sources_and_files_merge_by_time():
    Path("in.csv").write_text("t,x,note\n1,10,a\n5,50,b\n")
    pipeline(time="t", time_unit="s").run([Numbers([0.5, 2.5, 4.5]), "in.csv"], "out.csv")
    assert list(pd.read_csv("out.csv").x) == [0.5, 10, 2.5, 4.5, 50]
