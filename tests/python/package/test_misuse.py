"""What programs do to a library. Each works or raises, and none crashes or hangs."""

import pickle
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import stillwell as sw

START = """
import os, signal, sys, threading, time, numpy as np, stillwell as sw

def interrupted(call):
    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
    try:
        call()
    except KeyboardInterrupt:
        return True

def raises(kind, call):
    try:
        call()
    except kind:
        return True

def in_child(work):
    if (child := os.fork()) == 0:
        sys.exit(0 if work() else 1)
    return os.waitpid(child, 0)[1] == 0

def mean(store):
    return sw.Pipeline(key="k", stages={"m": sw.Mean().on("x")}, store=store, workers=2)

def take(pipe, x):
    return pipe.process({"k": [1], "x": [x]})["m"][0]

# Minutes of work.
slow = sw.Ks(window=10_000, reference_size=10_000)
many = np.random.default_rng(1).normal(size=20_000_000)
"""


def run(program):
    done = subprocess.run(
        [sys.executable, "-c", START + program], capture_output=True, text=True, timeout=100
    )
    assert done.returncode == 0, done.stderr


def test_ctrl_c_ends_update_many_and_leaves_the_state_as_it_was():
    run("""
slow.update(1)
before = slow.state
assert interrupted(lambda: slow.update_many(many))
assert repr(slow.state) == repr(before)
""")


def test_ctrl_c_ends_process_and_commits_none_of_the_frame():
    run("""
with sw.Pipeline(stages={"s": slow.on("x")}, store="state") as pipe:
    pipe.process({"x": [1.0]})
    assert interrupted(lambda: pipe.process({"x": many}))
    assert raises(sw.StoreError, lambda: pipe.process({"x": [1.0]}))
assert sw.open_state("state").info()["rows"] == 1
""")


def test_ctrl_c_ends_an_endless_query():
    run("""
with mean("state") as pipe:
    take(pipe, 1)
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"
    assert interrupted(lambda: pipe.sql(f"UPDATE m SET sum = ({endless})"))
    assert interrupted(lambda: sw.open_state("state").sql(endless))
    assert take(pipe, 3) == 2
""")


def test_a_child_cannot_use_or_harm_its_parents_store(store):
    run(f"""
pipe = mean({store!r})
take(pipe, 1)
assert in_child(lambda: raises(sw.StoreError, lambda: take(pipe, 100)) and not pipe.close())
assert in_child(lambda: True)
assert raises(sw.StoreError, lambda: mean({store!r}))
assert take(pipe, 3) == 2
pipe.close()
assert take(mean({store!r}), 8) == 4
""")


def test_a_child_goes_on_with_a_pipeline_in_memory_and_can_have_a_store_of_its_own():
    run("""
def fill(store):
    with mean(store) as own:
        for _ in range(3):
            own.process({"k": np.arange(100_000), "x": np.ones(100_000)})
    return sw.open_state(store).info()["keys"] == 100_000

pipe = mean(None)
take(pipe, 1)
assert in_child(lambda: take(pipe, 3) == 2)
assert fill("first")
assert in_child(lambda: fill("second"))
with mean("third"):
    assert in_child(lambda: raises(sw.StoreError, lambda: fill("fourth")))
""")


def test_a_closed_pipeline_refuses_each_call():
    with sw.Pipeline(stages={"m": sw.Mean().on("x")}, store="state") as pipe:
        pipe.process({"x": [1]})
    calls = [pipe.drain, pipe.commit, pipe.confirm, pipe.state, pipe.release_idle]
    calls += [
        lambda: pipe.process({"x": [1]}),
        lambda: pipe.run("a.csv", "b.csv"),
        lambda: pipe.rescale(2),
    ]
    calls += [
        lambda: pipe.pending,
        lambda: pipe.offsets,
        lambda: pipe.sql("SELECT 1"),
        lambda: pipe.model("m"),
    ]
    for call in calls:
        with pytest.raises(sw.UsageError, match="closed"):
            call()
    pipe.close()
    assert pipe.stats["rows_in"] == 1


def test_threads_take_turns_on_a_pipeline_and_an_operator_loses_no_row():
    pipe, mean, taken = sw.Pipeline(stages={"m": sw.Mean().on("x")}, store="state"), sw.Mean(), []

    def work():
        for _ in range(30):
            pipe.process({"x": np.ones(10_000)})
            try:
                taken.append(len(mean.update_many(np.ones(100_000))))
                taken.append(int(mean.update(1.0)))
            except sw.UsageError:
                continue

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert pipe.state()["m"]["count"] == 4 * 30 * 10_000
    assert mean.state["count"] == sum(taken)
    pipe.close()


VALUES = [1.0, 3.0, np.nan, 8.0]
NULLABLE = [1, 3, None, 8]
ARRAYS = {
    "strided": np.repeat(VALUES, 3)[::3],
    "reversed": np.array(VALUES[::-1])[::-1],
    "read-only": np.frombuffer(np.array(VALUES).tobytes()),
    "unaligned": np.frombuffer(b"\0" + np.array(VALUES).tobytes(), offset=1),
    "big-endian": np.array(VALUES, ">f8"),
    "float32": np.array(VALUES, "f4"),
    "float16": np.array(VALUES, "f2"),
    "masked": np.ma.array([1, 3, 99, 8], mask=[0, 0, 1, 0]),
    "objects": np.array(NULLABLE, object),
    "nullable": pd.Series(NULLABLE, dtype="Int16"),
    "categorical": pd.Series(NULLABLE, dtype="category"),
    "sparse": pd.Series(VALUES, dtype="Sparse[float]"),
    "chunked": pa.chunked_array([[1], [], [3, None], [8]]),
    "sliced": pa.array([0, 0, 0, *NULLABLE])[3:],
    "dictionary": pa.array(NULLABLE).dictionary_encode(),
    "polars chunks": pl.concat([pl.Series([1, 3]), pl.Series([None, 8])], rechunk=False),
}


@pytest.mark.parametrize("kind", ARRAYS)
def test_any_layout_of_an_array_gives_the_same_numbers(kind):
    expected = [1, 2, np.nan, 4]
    np.testing.assert_array_equal(sw.Mean().update_many(ARRAYS[kind]), expected)
    out = sw.Pipeline(stages={"m": sw.Mean().on("x")}).process({"x": ARRAYS[kind]})
    np.testing.assert_array_equal(out["m"], expected)


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_what_cannot_be_pickled_says_so(protocol):
    with sw.Pipeline(stages={"m": sw.Mean().on("x")}, store="state") as pipe:
        pipe.process({"x": [1]})
        with pytest.raises(TypeError, match="cannot pickle"):
            pickle.dumps(pipe, protocol)


def test_no_row_is_made_without_its_cells():
    with pytest.raises(TypeError):
        sw.Row.__new__(sw.Row)


class Doubling(sw.Mean):
    def update(self, x, time=None):
        return super().update(self.factor * x, time=time)


def test_a_subclass_keeps_its_type_and_its_attributes_in_a_pickle():
    mean = Doubling()
    mean.factor = 2
    mean.update(1.0)
    assert pickle.loads(pickle.dumps(mean)).update(3.0) == 4
