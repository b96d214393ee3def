"""Edits of a pipeline that a Python program has open."""

import enum
import subprocess
from dataclasses import dataclass

import pytest

import stillwell as sw
from support import query, stillwell


class Mode(enum.Enum):
    OFF = 0
    ON = 1


@dataclass
class Switch:
    mode: Mode = Mode.OFF
    rows: int = 0


@sw.stateful_map(state=Switch, output={"mode": str, "rows": int})
def switch(state, row):
    state.rows += 1
    return {"mode": state.mode.name, "rows": state.rows}


def test_it_takes_edits_between_calls_and_checks_them_by_its_own_code(store):
    with sw.Pipeline(key="k", stages={"s": switch}, store=store) as pipe:
        pipe.process({"k": ["a", "b"]}, offsets={"feed": 2})
        query(store, "UPDATE s SET mode = 'ON' WHERE k = 'a'")
        sw.open_state(store).sql("UPDATE _offsets SET position = 0")
        assert (
            "BROKEN"
            in stillwell("state", "sql", store, "UPDATE s SET mode = 'BROKEN'", status=3).stderr
        )
        assert pipe.sql("UPDATE s SET rows = ? WHERE k = ?", [10, "b"]).changed == 1
        assert pipe.offsets == {"feed": 0}
        assert pipe.state("b")["s"]["rows"] == 10
        out = pipe.process({"k": ["a", "b"]})
        assert pipe.stats["keys"] == 2
    assert (list(out["s_mode"]), list(out["s_rows"])) == (["ON", "OFF"], [2, 11])


def test_an_edit_waits_for_a_commit_that_was_put_off(store):
    with sw.Pipeline(key="k", stages={"s": switch}, store=store) as pipe:
        pipe.process({"k": ["a"]})
        pipe.process({"k": ["a"]}, commit=False)
        edit = ["stillwell", "state", "sql", store, "UPDATE s SET rows = rows * 10"]
        with subprocess.Popen(edit) as editor:
            with pytest.raises(subprocess.TimeoutExpired):
                editor.wait(0.5)
            pipe.process({"k": ["a"]})
        assert editor.returncode == 0
        assert pipe.state("a")["s"]["rows"] == 30


def test_a_snapshot_stays_at_its_commit(store):
    with sw.Pipeline(key="k", stages={"s": switch}, store=store) as pipe:
        pipe.process({"k": ["a"]})
        state = sw.open_state(store)
        with state.snapshot() as then:
            pipe.process({"k": ["a"]})
            assert (then.get("a")["s"]["rows"], state.get("a")["s"]["rows"]) == (1, 2)
            with pytest.raises(sw.UsageError, match="read-only"):
                then.sql("DELETE FROM s")
        with pytest.raises(sw.UsageError, match="closed"):
            then.table()
