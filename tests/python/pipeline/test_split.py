"""Jobs that are split and joined, and states that go through an export."""

import json
import pickle
import struct
from collections import defaultdict
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import stillwell as sw
from stillwell import _core
from support import SECOND, state_info, stillwell

KEYS = [f"k{n}" for n in range(24)]
LOW = next(key for key in KEYS if sw.shard_of(key) < 256)
HIGH = next(key for key in KEYS if sw.shard_of(key) >= 256)
COUNTS = ("rows", "keys", "held", "timers", "pending")


@dataclass
class Tally:
    count: int = 0


@sw.stateful_map(state=Tally, output={"n": int})
def tally(state: Tally, row: sw.Row) -> int:
    state.count += 1
    row.set_timer(after="40s")
    return state.count


@tally.on_timer
def ring(state: Tally, row: sw.Row) -> int:
    return -state.count


def busy(store):
    """It has states, rows that wait for their order and for their future, and timers."""
    stages = {
        "smooth": sw.Ema(alpha=0.3).on("x"),
        "middle": sw.RollingMean(5, center=True).on("smooth"),
        "tally": tally,
    }
    return sw.Pipeline(
        key="key", time="ts", time_unit="s", max_delay="30s", stages=stages, store=store
    )


def means(store):
    return sw.Pipeline(key="key", stages={"mean": sw.Mean().on("x")}, store=store)


def rows(first, last, keys=KEYS):
    random = np.random.default_rng(first)
    return "".join(
        f"{random.choice(keys)},{n + random.integers(25)},{random.normal()}\n"
        for n in range(first, last)
    )


def exported(store, **options):
    """Its lines, but for the commit's number."""
    sw.export_state(store, "scratch.jsonl", overwrite=True, **options)
    lines = [json.loads(line) for line in Path("scratch.jsonl").read_bytes().splitlines()]
    del lines[0]["commit"], lines[0]["check"]
    return lines


def key_lines(store):
    return [line for line in exported(store) if "key" in line]


def move(source, target, shards=None, **options):
    sw.export_state(source, "moved.jsonl", shards=shards, overwrite=True)
    return sw.import_state(target, "moved.jsonl", **options)


def split(store):
    move(store, "low", range(256))
    move(store, "high", "256-511")


def by_key(*paths):
    found = defaultdict(list)
    for path in paths:
        for line in Path(path).read_text().splitlines()[1:]:
            found[line.split(",")[0]].append(line)
    return found


def counts(store):
    info = state_info(store)
    return {name: info[name] for name in COUNTS}


def test_a_job_that_is_split_and_joined_gives_each_key_what_an_unbroken_run_does():
    def feed(text):
        with open("in.csv", "a") as file:
            file.write(text)

    def run(store, output, keep_open=True):
        with busy(store) as pipe:
            return pipe.run("in.csv", output, keep_open=keep_open)

    feed("key,ts,x\n" + rows(0, 500))
    run("whole", "first.csv")
    split("whole")
    low, high, whole = counts("low"), counts("high"), counts("whole")
    for name in ("keys", "held", "timers"):
        assert 0 < low[name] == whole[name] - high[name] < whole[name]
    assert state_info("high")["owned"] == "256-511"

    feed(rows(500, 1000))
    skipped = [run("low", "first.csv")["rows_skipped"], run("high", "high.csv")["rows_skipped"]]
    assert sum(skipped) == 500
    assert all(sw.shard_of(key) >= 256 for key in by_key("high.csv"))
    move("low", "high")
    run("unbroken", "unbroken.csv")
    assert counts("high") == counts("unbroken")
    assert key_lines("high") == key_lines("unbroken")
    assert "owned" not in state_info("high")

    feed(rows(1000, 1500))
    written = len(Path("unbroken.csv").read_text().splitlines())
    run("high", "last.csv", keep_open=False)
    run("unbroken", "unbroken.csv", keep_open=False)
    assert by_key("first.csv", "high.csv", "last.csv") == by_key("unbroken.csv")
    unbroken = Path("unbroken.csv").read_text().splitlines()
    assert Path("last.csv").read_text().splitlines()[1:] == unbroken[written:]
    assert key_lines("high") == key_lines("unbroken")
    assert counts("high") == counts("unbroken")


def test_the_command_moves_a_job_to_another_store_through_a_pipe():
    def run(store, output, *flags):
        job = ["--key", "key", "--time", "ts", "--time-unit", "s", "--max-delay", "30s"]
        job += ["--stage", "middle=rolling_mean(x, window=3, center=true)", "--ttl", "1m"]
        stillwell("run", *job, "-i", "in.csv", "-o", output, "--state", store, *flags)

    Path("in.csv").write_text("key,ts,x\n" + rows(0, 300))
    run("old", "out.csv", "--keep-open")
    text = stillwell("state", "export", "old").stdout
    summary = stillwell("state", "import", "new", "-", stdin=text).stderr
    old = state_info("old")
    assert f"imported shards 0-511: {old['keys']} keys, {old['held']} held rows" in summary
    assert state_info("new") == old | {"commit": 1}

    Path("in.csv").write_text("key,ts,x\n" + rows(0, 300) + rows(300, 600))
    run("new", "out.csv")
    run("unbroken", "unbroken.csv")
    assert Path("out.csv").read_text() == Path("unbroken.csv").read_text()


def test_two_stores_with_other_keys_inputs_and_columns_are_joined():
    Path("a.csv").write_text("key,ts,x\n" + rows(0, 200, KEYS[:12]))
    turned = [",".join(row.split(",")[::-1]) for row in rows(0, 300, KEYS[12:]).split()]
    Path("b.csv").write_text("\n".join(["x,ts,key", *turned, ""]))
    alone = defaultdict(list)

    def drain(store, into):
        with busy(store) as pipe:
            out = pipe.drain()
        for row in zip(*(out[name] for name in ("key", "ts", "x", "tally")), strict=True):
            into[row[0]].append(repr(row))

    for name in "ab":
        with busy(name) as pipe:
            pipe.run(f"{name}.csv", f"{name}_out.csv", keep_open=True)
        move(name, "joined")
    assert counts("joined") == {name: counts("a")[name] + counts("b")[name] for name in COUNTS}
    with busy("joined") as pipe:
        for name in "ab":
            assert pipe.run(f"{name}.csv", f"{name}_out.csv", keep_open=True)["rows_in"] == 0

    buffers = [line["reorder"] for line in key_lines("joined") if "reorder" in line]
    held = [row["sequence"] for buffer in buffers for row in buffer["rows"]]
    assert len(set(held)) == len(held)
    assert max(held) == 499
    together = defaultdict(list)
    drain("a", alone)
    drain("b", alone)
    drain("joined", together)
    assert together == alone


@pytest.mark.parametrize(
    ("name", "example"),
    [
        pytest.param(entry["name"], example, id=entry["name"])
        for entry in _core.catalogue()
        for example in entry["examples"]
    ],
)
def test_every_operator_goes_on_with_the_same_bits(name, example):
    kind = getattr(sw, name.title().replace("_", ""))
    inputs = [f"in{n}" for n in range(example["inputs"])]
    target = {"target": "y"} if issubclass(kind, sw.Model) else {}
    stages = {"s": kind(**example["arguments"]).on(inputs, **target)}

    def take(store, first, **options):
        random = np.random.default_rng(first)
        frame = {column: random.normal(size=400) for column in [*inputs, "y"]}
        frame["in0"][::17] = np.nan
        frame |= {"key": np.arange(400) % 3, "ts": np.arange(first, first + 400) * SECOND}
        frame["key"][0] = first + 9  # A key with nothing but a missing value.
        with sw.Pipeline(key="key", time="ts", time_unit="ns", stages=stages, store=store) as pipe:
            out = pipe.process(frame, **options)
            states = [pickle.dumps(pipe.state(key)) for key in (0, 1, 2, 9)]
        return {column: np.asarray(cells).tobytes() for column, cells in out.items()}, states

    take("old", 0)
    move("old", "new")
    assert exported("new") == exported("old")
    assert take("new", 400, final=True) == take("old", 400, final=True)


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


@dataclass
class Odd:
    numbers: list[float] = field(default_factory=list)
    maybe: list[float | None] = field(default_factory=list)
    loose: list[int] = field(default_factory=list)
    raw: bytes = b""
    anything: Any = None


def test_python_states_keep_their_bits_and_types():
    signalling = struct.unpack("<d", struct.pack("<Q", 0xFFF0_0000_0000_0123))[0]
    numbers = [-0.0, np.nan, signalling, np.inf, 5e-324, None]
    anything = [1, 1.0, -np.inf, {"$bytes": "00"}, {"$some": None}, np.datetime64(1, "ns"), (1, 2)]
    wanted = Odd(
        numbers, numbers, [2**63 - 1, "text", None], b"\xff\0", [*anything, Fraction(1, 3)]
    )
    seen = []

    @sw.stateful_map(state=Odd, output={"n": int}, allow_pickle=True)
    def odd(state: Odd, row: sw.Row) -> None:
        seen.append(repr(state) + np.array(state.numbers[:-1]).tobytes().hex())
        vars(state).update(vars(wanted))

    for store in ("old", "new", "old"):
        if store == "new":
            move("old", "new")
        with sw.Pipeline(stages={"odd": odd}, store=store) as pipe:
            pipe.process({"x": [1]})
    assert seen[0] != seen[1] == seen[2]
    assert key_lines("new")[0]["states"]["odd"]["numbers"] == [
        *(-0.0, "nan", "nan:fff0000000000123", "inf", 5e-324, None)
    ]


def test_a_pickle_is_not_loaded():
    @dataclass
    class Holder:
        model: Trap = field(default_factory=Trap)

    @sw.stateful_map(state=Holder, output={"n": int}, allow_pickle=True)
    def keep(state: Holder, row: sw.Row) -> None:
        pass

    with sw.Pipeline(stages={"keep": keep}, store="old") as pipe:
        pipe.process({"x": [1]})
    Path("unpickled").unlink(missing_ok=True)
    move("old", "new")
    assert bytes.fromhex(key_lines("new")[0]["states"]["keep"]["model"]) == pickle.dumps(Trap())
    assert not Path("unpickled").exists()


def test_held_rows_keep_text_that_was_not_utf8_and_keys_of_several_columns():
    Path("in.csv").write_bytes(b'a,b,x,note\nz\xff\xfe,"q""",1,caf\xe9\n7,\xe9,2,\n')
    job = ["--key", "a", "--key", "b", "--stage", "m=rolling_mean(x, window=3, center=true)"]
    job += ["--encoding", "windows-1252"]
    stillwell("run", *job, "-i", "in.csv", "-o", "first.csv", "--state", "old", "--keep-open")
    move("old", "new")
    for store in ("old", "new"):
        stillwell("run", *job, "-i", "in.csv", "-o", f"{store}.csv", "--state", store)
    assert "café".encode() in Path("new.csv").read_bytes() == Path("old.csv").read_bytes()
    assert sw.export_state("new", "one.jsonl", shards=[sw.shard_of(7.0, "é")])["keys"] == 1


def test_pending_rows_and_repeated_ids_are_answered_once_by_the_parts_together():
    first = {"key": [LOW, HIGH], "x": [1, 2]}
    second = {"key": [LOW, HIGH], "x": [3, 6]}
    with means("whole") as pipe:
        pipe.process(first, ids=["a", "b"], offsets={"feed": 2})
    split("whole")
    for store, pending, repeated in [("low", 2, [1, 2]), ("high", 0, [])]:
        with means(store) as pipe:
            assert (pipe.offsets, pipe.stats["rows_pending"]) == ({"feed": 2}, pending)
            assert list(pipe.process(first, ids=["a", "b"])["mean"]) == repeated
            pipe.process(second, ids=["c", "d"], offsets={"feed": 4})
    move("high", "low")
    assert counts("low") == {"rows": 4, "keys": 2, "held": 0, "timers": 0, "pending": 4}
    with means("low") as pipe:
        assert list(pipe.pending["mean"]) == [1, 2, 2, 4]
        assert list(pipe.process(second, ids=["c", "d"])["mean"]) == [2, 4]
        assert list(pipe.process(first, ids=["a", "b"])["mean"]) == [1, 2]


def test_an_export_beside_a_job_has_its_last_commit_and_no_output_to_cut_back():
    class Feed(sw.Source):
        def read(self, position):
            if position is None:
                yield {"key": [LOW], "x": [1]}, 1
                sw.export_state("old", "live.jsonl")

    with means("old") as pipe:
        pipe.process({"key": [HIGH], "x": [5]})
        pipe.process({"key": [HIGH], "x": [7]}, commit=False)
        move("old", "early")
        pipe.commit()
        pipe.run(Feed(), "out.csv")
    assert counts("early")["rows"] == 1

    (warning,) = sw.import_state("new", "live.jsonl")["warnings"]
    assert 'out.csv" was still being written' in warning
    assert state_info("new")["positions"]["output:1"]["finished"]
