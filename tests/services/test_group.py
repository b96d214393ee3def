"""Processes that share a topic and a PostgreSQL store."""

import contextlib
import json
import re
import signal
from dataclasses import dataclass

import pytest
from confluent_kafka import Consumer, TopicPartition

import stillwell as sw
from support import query, stillwell
from topics import JOB, Feeder, Job, by_key, file_run, lines, make_rows, send, wait_for


def owned(member):
    """Its partitions, by what it has said."""
    member.check()
    last = {
        int(n): verb for verb, n in re.findall(r"(\w+) partition (\d+)\n", member.log.read_text())
    }
    return {partition for partition, verb in last.items() if verb == "took"}


def offsets(store):
    statement = "SELECT name, position FROM _offsets WHERE kind = 'kafka'"
    done = stillwell("state", "sql", store, statement, "--format", "json", status=None)
    return {it["name"]: it["position"] for it in json.loads(done.stdout or "[]")}


def test_members_join_pause_wake_and_die_while_rows_flow(broker, server):
    source, sink, store = broker.new_topic(6), broker.new_topic(3), server.new_store()
    command = [*JOB, "--input", broker.url(source, "session.timeout.ms=6000"), "--group", "flow"]
    command += ["--output", broker.url(sink), "--state", store]
    feeder = Feeder(broker, source, make_rows(400_000))

    def settle(*members):
        """Until they share the partitions evenly, and each of those has moved on."""

        def is_shared():
            shares = [owned(member) for member in members]
            evenly = {len(share) for share in shares} == {6 // len(members)}
            return evenly and set().union(*shares) == set(range(6))

        wait_for(is_shared)
        wait_for(lambda: len(offsets(store)) == 6)
        before = offsets(store)
        wait_for(lambda: all(at > before[name] + 50 for name, at in offsets(store).items()))

    with contextlib.ExitStack() as stack:

        def join(name):
            return stack.enter_context(Job(*command, "--follow", log=name))

        first = join("first")
        settle(first)
        second, third = join("second"), join("third")
        settle(first, second, third)

        had = owned(second)
        second.send_signal(signal.SIGSTOP)
        settle(first, third)
        said = len(second.log.read_text())
        second.send_signal(signal.SIGCONT)
        wait_for(lambda: all(f"lost partition {n}" in second.log.read_text()[said:] for n in had))
        settle(first, second, third)

        first.kill()
        settle(second, third)
        rows = feeder.finish()
        wait_for(lambda: sum(offsets(store).values()) == len(rows))
        second.stop()
        third.stop()
    assert by_key(lines(broker, sink)) == by_key(file_run(rows, "--keep-open", "--state", "alone"))
    for statement in (
        "SELECT * FROM smooth ORDER BY sensor",
        "SELECT * FROM level ORDER BY sensor",
    ):
        assert query(store, statement) == query("alone", statement)
    stillwell(*command)  # It drains.
    assert by_key(lines(broker, sink)) == by_key(file_run(rows))
    monitor = Consumer(broker.settings() | {"group.id": "flow"})
    seen = monitor.committed([TopicPartition(source, n) for n in range(6)], 30)
    assert sum(it.offset for it in seen) == len(rows)


@dataclass
class Seen:
    count: int = 0


@sw.stateful_map(state=Seen, output={"n": int})
def count(state, row):
    state.count += 1
    return {"n": state.count}


def test_a_groups_state_is_one_table_that_can_be_mended_and_changed(broker, server):
    source, sink, store = broker.new_topic(3), broker.new_topic(), server.new_store()
    schema = store.partition("schema=")[2]

    def run(stages, **options):
        pipe = sw.Pipeline(key="sensor", stages=stages)
        ends = broker.url(source), broker.url(sink)
        return sw.run_group(pipe, *ends, group="mended", store=store, **options)

    send(broker, source, [{"sensor": f"s{i}", "x": i} for i in range(30)])
    assert run({"n": count, "m": sw.Mean().on("x")})["rows_out"] == 30
    assert server.psql(f"SELECT sum(count) FROM {schema}.n").stdout == "30\n"
    assert "read-only" in server.psql(f"UPDATE {schema}.n SET count = 0", check=False).stderr
    assert sw.open_state(store).info()["keys"] == 30

    stillwell("state", "sql", store, "UPDATE n SET count = 100 WHERE sensor = 's7'")
    assert "several" in stillwell("state", "sql", store, "DELETE FROM n", status=2).stderr
    assert f"{schema}/N" in stillwell("state", "export", store, status=2).stderr
    stillwell("state", "verify", f"{store}/1")
    send(broker, source, [{"sensor": f"s{i}", "x": i} for i in range(30)])
    run({"n": count, "m": sw.Ema(alpha=0.5).on("x")}, reset="m")
    assert json.loads(by_key(lines(broker, sink))["s7"][-1]) == {
        "sensor": "s7",
        "x": 7,
        "n": 101,
        "m": 7,
    }
    assert server.psql(f"SELECT sum(value) FROM {schema}.m").stdout == f"{sum(range(30))}\n"


def test_what_a_group_cannot_do_is_refused_with_the_reason(broker, server):
    source, sink, store = broker.new_topic(), broker.new_topic(), server.new_store()
    job = ["run", "--stage", "m=mean(x)", "--input", broker.url(source), "--key", "sensor"]
    output = ["--output", broker.url(sink)]
    stillwell(*job, *output, "--group", "g", "--state", store)
    for flags, words in [
        (
            [*output, "--group", "g", "--state", "folder"],
            "RocksDB folder can be written by only one",
        ),
        ([*output, "--group", "g", "--state", store, "--key", "b"], "the messages' key"),
        (["--output", "out.csv", "--group", "g", "--state", store], "must be a kafka:// URL"),
        ([*output, "--group", "other", "--state", store], 'the store of the group "g"'),
        ([*output, "--state", store], 'the store of the group "g"'),
    ]:
        assert words in stillwell(*job, *flags, status=2).stderr
    with pytest.raises(sw.UsageError, match="give the store to run_group"):
        sw.run_group(sw.Pipeline(stages={"n": count}, store="s"), "", "", group="g", store=store)
