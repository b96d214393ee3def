"""Stores as tables: queries, and edits of a stopped job. Each test runs on both kinds of store."""

import csv
import io
import json
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import stillwell as sw
from support import assert_close, query, stillwell

JOB = ["run", "--input", "in.csv", "--output", "out.csv", "--key", "sensor"]
JOB += ["--stage", "smooth=ema(x, alpha=0.5, adjust=false)"]
HEADER = "sensor,x\n"


def run(store, rows, *flags):
    Path("in.csv").write_text(HEADER + rows)
    return stillwell(*JOB, "--state", store, *flags)


def refused(store, statement, status):
    """The message. The store must stay as it was."""
    before = query(store, 'SELECT max("commit") FROM _commits')
    message = stillwell("state", "sql", store, statement, status=status).stderr
    assert query(store, 'SELECT max("commit") FROM _commits') == before
    return message


def test_an_edit_a_deletion_and_a_moved_offset_decide_what_comes_next(store):
    rows = "a,2\nb,4\nc,8\na,4\nb,8\nc,16\n"
    run(store, rows)
    first = Path("out.csv").read_text()
    query(store, "UPDATE smooth SET value = 100 WHERE sensor = 'a'")
    query(store, "DELETE FROM smooth WHERE sensor = 'b'")
    query(store, f"UPDATE _offsets SET position = {len(HEADER) + 12} WHERE kind = 'input'")
    assert query(store, "SELECT rows FROM _offsets WHERE kind = 'input'") == [{"rows": 3}]

    run(store, rows + "b,0\n")
    assert Path("out.csv").read_text() == first + "a,4,52.0\nb,8,8.0\nc,16,14.0\nb,0,4.0\n"
    edits = query(store, "SELECT statement, changed FROM _commits WHERE kind = 'sql'")
    assert [(edit["statement"].split()[0], edit["changed"]) for edit in edits] == [
        ("UPDATE", 1),
        ("DELETE", 1),
        ("UPDATE", 1),
    ]
    assert sw.open_state(store).info()["keys"] == 3
    stillwell("state", "verify", store)


def test_a_table_has_the_key_the_fields_and_the_derived_values(store):
    frame = pd.DataFrame({"site": list("aabb") * 5, "unit": [1, 2] * 10, "x": np.arange(20.0) ** 2})
    frame["y"] = 3 * frame.x + 1
    stages = {"m": sw.Moments().on("x"), "w": sw.RollingMean(3).on("x")}
    stages["line"] = sw.Rls().on("x", target="y")
    with sw.Pipeline(key=["site", "unit"], stages=stages, store=store) as pipe:
        pipe.process(frame)
    state = sw.open_state(store)
    groups = frame.groupby(["site", "unit"]).x

    moments = state.table("m").to_pandas().sort_values(["site", "unit"])
    assert list(moments.columns[:2]) == ["site", "unit"]
    assert_close(moments["var"], groups.var())
    windows = pl.from_arrow(state.table("w")).sort("site", "unit")["values"]
    assert list(map(json.loads, windows)) == [list(group[-3:]) for _, group in groups]
    for row in query(store, "SELECT coefficients FROM line"):
        assert_close(sorted(row["coefficients"]), [1, 3], atol=1e-9)
    joined = 'SELECT sum(json_array_length("values")) AS n FROM w JOIN m USING (site, unit)'
    assert state.sql(joined) == [{"n": 12}]
    assert state.sql("SELECT name, op FROM _stages ORDER BY position")[2] == {
        "name": "line",
        "op": "rls",
    }
    shards = state.sql("SELECT shard FROM _shards WHERE keys > 0")
    assert {row["shard"] for row in shards} == {sw.shard_of(*key) for key, _ in groups}
    assert "derived" in refused(store, "UPDATE m SET var = 1", 3)


def test_a_lookup_by_key_does_not_scan(store):
    run(store, "7,1\n007,2\n")
    for where, plan in [("sensor = '7'", "by key"), ("sensor IN (7, 8)", "by key"), ("1", "scan")]:
        (step,) = query(store, f"EXPLAIN QUERY PLAN SELECT * FROM smooth WHERE {where}")
        assert plan in step["detail"]
    assert query(store, "SELECT value FROM smooth WHERE sensor = 7") == [{"value": 1}]
    assert query(store, "SELECT value FROM smooth WHERE sensor = ?", "--param", "007") == [
        {"value": 2}
    ]


def test_held_rows_and_timers_show_and_guard_their_states(store):
    @dataclass
    class Quiet:
        n: int = 0

    @sw.stateful_map(state=Quiet, output={"n": int})
    def watch(state, row):
        row.set_timer(after="1h")
        return state.n

    watch.on_timer(lambda state, row: None)
    stages = {"watch": watch, "middle": sw.RollingMean(3, center=True).on("x")}
    rows = {"k": ["a"] * 3, "t": np.array([0, 1, 10], "M8[s]"), "x": [5, 6, 7]}
    with sw.Pipeline(key="k", time="t", max_delay="2s", stages=stages, store=store) as pipe:
        pipe.process(rows)
    held = query(store, "SELECT stage, waits_for, row ->> 'x' AS x FROM _held WHERE k = 'a'")
    assert held == [
        {"stage": None, "waits_for": "order", "x": 7},
        {"stage": "middle", "waits_for": "future", "x": 6},
    ]
    timers = sw.open_state(store).sql("SELECT time FROM _timers")
    assert [row["time"] for row in timers] == [np.datetime64(s, "s") for s in (3600, 3601)]
    assert "Drain first" in refused(store, "DELETE FROM middle", 3)
    assert "read-only" in refused(store, "DELETE FROM _held", 2)


def test_a_statement_is_all_or_nothing_and_is_checked_by_the_operator(store):
    stages = {"m": sw.Mean().on("x"), "c": sw.Covariance().on("x", "y")}
    with sw.Pipeline(key="k", stages=stages, store=store) as pipe:
        pipe.process({"k": list("aabbcc"), "x": [1, 2, 3, 5, 1, 4], "y": [2, 1, 3, 9, 0, 7]})
    before = sw.open_state(store).table("m")
    message = refused(store, "UPDATE m SET count = iif(k = 'b', -1, 5)", 3)
    assert 'table "m", key "b"' in message
    assert "invalid state" in message
    assert "semi-definite" in refused(
        store, "UPDATE c SET moments = json_set(moments, '$.cov_xy', 1e9) WHERE k = 'a'", 3
    )
    for cell, reason in [("'many'", "whole number"), ("1.5", "whole number"), ("NULL", "NULL")]:
        assert reason in refused(store, f"UPDATE m SET count = {cell}", 3)
    assert "expected JSON" in refused(store, "UPDATE c SET moments = '{'", 3)
    assert "there already" in refused(store, "INSERT INTO m (k) VALUES ('d'), ('d')", 3)
    assert "there already" in refused(store, "UPDATE m SET k = 'a' WHERE k = 'b'", 3)
    assert sw.open_state(store).table("m") == before


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("SELECT * FROM smoth", 'did you mean "smooth"'),
        ("SELECT valeu FROM smooth", 'did you mean "value"'),
        ('DELETE FROM smooth WHERE sensor = "zebra"', "single quotes"),
        ("SELECT commit FROM _commits", "double quotes"),
        ("DELETE FROM smooth; DELETE FROM smooth", "one statement"),
        ("DROP TABLE smooth", "only SELECT"),
        ("ATTACH 'other.db' AS other", "only SELECT"),
        ("VACUUM INTO 'other.db'", "only SELECT"),
        ("SELECT ?", "1 parameter"),
        (" ", "no statement"),
    ],
)
def test_a_wrong_statement_says_why(statement, reason):
    run("state", "a,1\n")
    assert reason in refused("state", statement, 2)
    assert not Path("other.db").exists()


def test_a_dry_run_lists_the_changes_and_makes_none(store):
    run(store, "a,2\nb,4\n")
    state = sw.open_state(store)
    commit = state.info()["commit"]
    changes = query(store, "UPDATE smooth SET value = 9 WHERE value > 3", "--dry-run")
    assert changes == [
        {
            "table": "smooth",
            "change": "update",
            "key": ["b"],
            "before": {"value": 4},
            "after": {"value": 9},
        }
    ]
    assert state.sql("DELETE FROM smooth", dry_run=True).changed == 2
    with pytest.raises(sw.InputError, match="invalid state"):
        state.sql("UPDATE smooth SET weight = -1", dry_run=True)
    assert state.info()["commit"] == commit


def test_a_key_can_be_inserted_copied_and_renamed(store):
    run(store, "a,2\n")
    state = sw.open_state(store)
    state.sql("INSERT INTO smooth (sensor, value, weight) VALUES (?, ?, 1)", [7, 10])
    state.sql("INSERT INTO smooth SELECT 'copy', value, weight, time FROM smooth WHERE value = 2")
    assert state.sql("UPDATE smooth SET sensor = 'z' WHERE sensor = 'a'").changed == 1
    assert state.info()["keys"] == 3
    run(store, "a,2\n7,0\ncopy,0\nz,4\na,6\n")
    assert list(pd.read_csv("out.csv").smooth) == [2, 5, 1, 3, 6]


def test_an_offset_must_land_on_the_start_of_a_row(store):
    rows = 'a,1\n"two\nlines",2\n\nb,3\n'
    run(store, rows)
    move = "UPDATE _offsets SET {} WHERE kind = 'input'"
    start = len(HEADER)
    assert f"{start} and {start + 4}" in refused(store, move.format(f"position = {start + 1}"), 3)
    assert "no row starts" in refused(store, move.format(f"position = {start + 9}"), 3)
    assert "no row starts" in refused(store, move.format("position = 3"), 3)
    assert "rows end at" in refused(store, move.format("position = 1000"), 3)
    assert "only 3 rows" in refused(store, move.format("rows = 4"), 3)
    assert "negative" in refused(store, move.format("rows = -1"), 3)
    assert "only position and rows" in refused(store, move.format("value = '{}'"), 3)
    for edit in ("UPDATE _offsets SET position = 0", "DELETE FROM _offsets"):
        assert "read-only" in refused(store, edit + " WHERE kind = 'output'", 3)

    for place, again in [(f"position = {start + rows.index('b')}", 1), ("rows = 1", 2)]:
        query(store, move.format(place))
        assert f"{again} row" in run(store, rows).stderr
    for place in (0, start):
        query(store, move.format(f"position = {place}"))
        assert "3 rows in" in run(store, rows).stderr

    Path("in.csv").write_text(HEADER + rows + "c,4\nd,5\n")
    query(store, move.format("rows = rows + 1"))
    stillwell(*JOB, "--state", store)
    assert list(pd.read_csv("out.csv").sensor[-2:]) == ["b", "d"]


def test_a_callers_offsets_can_be_set_added_and_deleted(store):
    def pipeline():
        return sw.Pipeline(stages={"m": sw.Mean().on("x")}, store=store)

    with pipeline() as pipe:
        pipe.process({"x": [1]}, offsets={"orders": 12, "lsn": "0/16", "gone": [1, 2]})
    state = sw.open_state(store)
    state.sql("UPDATE _offsets SET position = position - 2 WHERE name = 'orders'")
    state.sql("""UPDATE _offsets SET value = '"0/8"' WHERE name = 'lsn'""")
    state.sql("DELETE FROM _offsets WHERE name = 'gone'")
    state.sql("INSERT INTO _offsets (kind, name, position) VALUES ('offset', 'new', 3)")
    with pipeline() as pipe:
        assert pipe.offsets == {"orders": 10, "lsn": "0/8", "new": 3}


def test_the_command_mends_a_dataclass_without_its_code(store):
    @dataclass
    class Cart:
        total: float = 0.0
        last: str | None = None
        items: list[int] = field(default_factory=list)
        counts: dict[str, int] = field(default_factory=dict)
        odd: float = float("nan")
        none: float = None

    @sw.stateful_map(state=Cart, output={"cart": str})
    def shop(state, row):
        state.total += row["x"]
        state.items.append(row["x"])
        state.counts["rows"] = state.counts.get("rows", 0) + 1
        return repr(state).partition("Cart")[2]

    with sw.Pipeline(key="k", stages={"shop": shop}, store=store) as pipe:
        pipe.process({"k": ["a", "a"], "x": [1, 2]})
    assert query(store, "SELECT total, last, items, counts FROM shop") == [
        {"total": 3, "last": None, "items": [1, 2], "counts": {"rows": 2}}
    ]
    query(store, "UPDATE shop SET last = 'tea', items = '[9]', counts = json_set(counts, '$.b', 5)")
    assert "items" in refused(store, """UPDATE shop SET items = '["x"]'""", 3)
    with sw.Pipeline(key="k", stages={"shop": shop}, store=store) as pipe:
        (cart,) = pipe.process({"k": ["a"], "x": [4]})["shop"]
    assert cart == (
        "(total=7.0, last='tea', items=[9, 4], counts={'rows': 3, 'b': 5}, odd=nan, none=None)"
    )


def test_the_command_mends_a_users_cpp_operator_without_its_code(store):
    def feed(*values):
        return subprocess.run(["own_operator", store, *values], capture_output=True, text=True)

    assert feed("3", "9", "4").stdout.split() == ["3", "9", "9"]
    assert query(store, "SELECT * FROM peak") == [{"peak": 9, "rows": 3, "recent": [9, 4]}]
    assert "whole number from 0" in refused(store, "UPDATE peak SET rows = -1", 3)
    query(store, "UPDATE peak SET peak = 5, rows = '18446744073709551614'")
    assert feed("1").stdout.split() == ["5"]
    assert query(store, "SELECT rows FROM peak") == [{"rows": 2**64 - 1}]
    assert "by its schema alone" in stillwell("state", "verify", store).stdout

    # Only the job knows this rule, and says so as it starts.
    query(store, "UPDATE peak SET peak = -1")
    assert "peak must not be negative" in feed("1").stderr
    query(store, "DELETE FROM peak")
    assert feed("2").stdout.split() == ["2"]


NAMES = ["it's", 'say "hi"', "a; DROP TABLE x; --", " two  words ", "Größe 温度", "100% {x} $1 \\"]
NAMES += ["é" * 40, "select", "xmin", "sqlite_master"]


@pytest.mark.parametrize("name", NAMES)
def test_names_and_keys_stay_text(store, name):
    keys = [*NAMES, "\0", "$bytes:00", "\x1b[2J", "a\nb", "[1,2]"]

    def pipeline():
        stages = {name + "!": sw.Mean().on("x"), name.upper() + "!!": sw.Mean().on("x")}
        return sw.Pipeline(key=name, stages=stages, store=store)

    with pipeline() as pipe:
        pipe.process({name: keys, "x": np.arange(len(keys))}, offsets={name: 1})
    state = sw.open_state(store)
    table = state.table(name + "!")
    column, *_ = table.column_names
    assert column.startswith(name[:20])
    assert set(NAMES) < set(table[column].to_pylist())
    assert table.num_rows == len(keys)

    if name.startswith(("é", "sqlite_")):  # These two are spelt otherwise in SQL.
        return
    quoted, column = ('"' + it.replace('"', '""') + '"' for it in (name + "!", column))
    query(store, f"DELETE FROM {quoted} WHERE {column} = ?", "--param", name)
    query(store, f"UPDATE {quoted} SET count = 1 WHERE {column} != ?", "--param", "[1,2]")
    text = stillwell("state", "sql", store, f"SELECT * FROM {quoted}", "--format", "csv").stdout
    _, *rows = csv.reader(io.StringIO(text))
    assert {"a\nb", *NAMES} - {row[0] for row in rows} == {name}
    assert "\x1b" not in stillwell("state", "sql", store, f"SELECT * FROM {quoted}").stdout
    with pipeline() as pipe:
        out = pipe.process({name: keys, "x": np.zeros(len(keys))})
        assert pipe.offsets == {name: 1}
    assert list(out[name + "!"]) == [0 if key == name else i / 2 for i, key in enumerate(keys)]


def test_names_that_sql_would_confuse_are_told_apart(store):
    stages = {"m": sw.Ema(alpha=0.5).on("x"), "M": sw.Mean().on("x")}
    with sw.Pipeline(key="Value", stages=stages, store=store) as pipe:
        pipe.process({"Value": ["a"], "x": [3]})
    assert query(store, "SELECT Value, value_ FROM m") == [{"Value": "a", "value_": 3}]
    assert query(store, "SELECT count FROM M_") == [{"count": 1}]
