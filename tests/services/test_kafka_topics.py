"""Topics that change, messages of every size, and brokers that go away."""

import json
import time
from dataclasses import make_dataclass
from pathlib import Path

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import (
    NewTopic,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

import stillwell as sw
from broker import Broker
from serving import Listening, ask
from support import query, stillwell
from topics import MEAN, Ends, Job, committed, lines, make_rows, messages, producer, wait_for


def finish(futures):
    for future in futures.values():
        future.result()


def test_a_start_at_the_end_is_committed_before_any_message(ends):
    ends.send(make_rows(3))
    command = [*MEAN, *ends.flags(source=["auto.offset.reset=latest"]), "--follow"]
    with Job(*command) as job:
        time.sleep(3)
        job.stop()
    ends.send(make_rows(5))
    with Job(*command) as job:
        wait_for(lambda: job.check() and len(ends.lines()) == 5, 20)


def make_again(ends, rows):
    finish(ends.broker.admin.delete_topics([ends.source]))
    wait_for(lambda: ends.source not in ends.broker.admin.list_topics(timeout=30).topics)
    finish(ends.broker.admin.create_topics([NewTopic(ends.source, 1)]))
    ends.send(make_rows(rows))


def test_a_topic_that_was_made_again_is_refused(broker):
    ends = Ends(broker, 1)
    ends.send(make_rows(10))
    stillwell(*MEAN, *ends.flags())
    make_again(ends, 25)
    message = stillwell(*MEAN, *ends.flags(), status=2).stderr
    assert "deleted and made again" in message
    stillwell("state", "sql", "state", message[message.index("UPDATE") :])
    stillwell(*MEAN, *ends.flags())
    assert len(ends.lines()) == 35


@pytest.mark.parametrize("is_paused", [False, True])
def test_so_is_one_that_is_made_again_under_a_follower(broker, is_paused):
    ends = Ends(broker, 1)
    ends.send(make_rows(10))
    with Job(*MEAN, *ends.flags(), "--follow") as job:
        wait_for(lambda: job.check() and len(ends.lines()) == 10)
        with job.paused(is_paused):
            make_again(ends, 25)
            time.sleep(1)
        assert job.wait(30) in (2, 3), job.log.read_text()
    assert len(ends.lines()) == 10


def test_so_is_one_that_is_refilled_before_the_client_fetches_again(broker):
    """The client then goes on at its old offset, and reports no error."""
    ends = Ends(broker, 1)
    ends.send(make_rows(10))
    flags = ends.flags()
    flags[flags.index("--input") + 1] += "?fetch.error.backoff.ms=5000"
    with Job(*MEAN, *flags, "--follow") as job:
        wait_for(lambda: job.check() and len(ends.lines()) == 10)
        make_again(ends, 25)
        assert job.wait(30) in (2, 3), job.log.read_text()
    assert len(ends.lines()) == 10


def test_the_gap_in_a_new_partition_is_named(broker):
    ends = Ends(broker, 1)
    ends.send(make_rows(10))
    stillwell(*MEAN, *ends.flags())
    ends.grow(2)
    ends.send(make_rows(100))
    finish(broker.admin.delete_records([TopicPartition(ends.source, 1, 7)]))
    message = stillwell(*MEAN, *ends.flags(), status=3).stderr
    assert "partition 1: offsets 0 to 6 were deleted" in message


def test_a_large_reject_is_cut_to_fit_and_keeps_its_key(broker, ends):
    client, rejects = producer(broker), broker.new_topic()
    client.produce(
        ends.source, json.dumps({"sensor": "a", "x": '"é' * 75_000}, ensure_ascii=False), "a"
    )
    client.produce(ends.source, b"\x01" * 300_000, "b")
    client.produce(ends.source, '{"sensor": "a", "x": 1}', "a")
    client.flush()
    stillwell(*MEAN, *ends.flags(), "--rejects", broker.url(rejects))
    found = {it.key(): json.loads(it.value()) for it in messages(broker, rejects)}
    assert set(found) == {b"a", b"b"}
    assert found[b"b"]["row"].endswith("...")
    assert len(ends.lines()) == 1


def test_a_row_past_the_topics_limit_is_found_before_the_commit(broker):
    ends = Ends(broker, 1, {"max.message.bytes": "5000"})
    ends.send([{"sensor": "a", "x": x, "note": "n" * size} for x, size in [(1, 9000), (3, 10)]])
    assert "max.message.bytes" in stillwell(*MEAN, *ends.flags(), status=3).stderr
    stillwell(*MEAN, *ends.flags(), "--rejects", "bad.jsonl")
    assert [json.loads(line)["x"] for line in ends.lines()] == [3]
    with open("bad.jsonl") as file:
        assert "max.message.bytes" in json.load(file)["reason"]


def test_an_outbox_is_not_stranded_by_another_output(broker, ends):
    ends.strand_a_row()
    elsewhere = [*MEAN, "--input", broker.url(ends.source), "--state", "state", "-o", "out.jsonl"]
    assert ends.sink in stillwell(*elsewhere, status=2).stderr
    stillwell(*MEAN, *ends.flags())
    stillwell(*elsewhere)
    assert len(ends.lines()) == 2


def test_an_outbox_from_before_headers_is_published(broker):
    """The export is of a store whose second batch was committed and not published."""
    sw.import_state("state", Path(__file__).with_name("outbox_without_headers.jsonl"))
    ends, client = Ends(broker, 1), producer(broker)
    ends.sink, markers = "after", broker.new_topic(config={"cleanup.policy": "compact"})
    finish(broker.admin.create_topics([NewTopic(ends.sink, 1)]))
    client.produce(markers, '{"store":"13b97eda1def1ee7a725952cb6927f6d","batch":1}', "after")
    client.produce(ends.source, '{"sensor":"b","x":1}', headers=[("h", "1")])
    client.flush()
    stillwell(*MEAN, *ends.flags(sink=[f"markers={markers}"]))
    assert [(it.key(), it.value(), it.headers()) for it in messages(broker, ends.sink)] == [
        (b"s23", b'{"sensor": "s23", "ts": 0, "x": 0.822,"m":0.822}', None),
        (b"b", b'{"sensor":"b","x":1,"m":1.0}', [("h", b"1")]),
    ]


def test_batches_fit_the_topic(broker):
    ends = Ends(broker, 1, {"max.message.bytes": "262144"})
    ends.send([row | {"note": "n" * 100} for row in make_rows(30_000)])
    stillwell(*MEAN, *ends.flags())
    assert len(ends.lines()) == 30_000


def test_a_long_drain_is_published_in_short_transactions(broker):
    rows, sink, markers = (
        300_000,
        broker.new_topic(),
        broker.new_topic(1, {"cleanup.policy": "compact"}),
    )
    with open("in.csv", "w") as file:
        file.writelines(["sensor,t,x\n", *(f"a,{i},1\n" for i in range(rows))])
    output = broker.url(sink, "transaction.timeout.ms=1000", f"markers={markers}")
    stillwell(
        *MEAN, "-i", "in.csv", "--time", "t", "--max-delay", "1000d", "-o", output, "--state", "s"
    )
    found = lines(broker, sink)
    assert [int(json.loads(line)["t"]) for line in found] == list(range(rows))
    assert sum(map(len, found)) / len(messages(broker, markers)) < 2_100_000


@pytest.mark.parametrize(("settings", "mean"), [([], 2), (["tombstones=delete"], 3)])
def test_a_tombstone_is_skipped_or_drops_its_keys_state(broker, settings, mean):
    ends, client = Ends(broker, 1), producer(broker)
    for value, key in [('{"x": 1}', "a"), ('{"x": 9}', "b"), (None, "a"), ('{"x": 3}', "a")]:
        client.produce(ends.source, value, key)
    client.flush()
    summary = stillwell(*MEAN, *ends.flags(source=["key=sensor", *settings])).stderr
    assert "1 tombstone" in summary
    assert [json.loads(line)["m"] for line in ends.lines()] == [1, 9, mean]
    assert query("state", "SELECT mean FROM m ORDER BY sensor") == [{"mean": mean}, {"mean": 9}]


def test_a_bad_message_is_not_answered_with_mend_it(ends):
    ends.send([{"sensor": "a", "x": "hot"}])
    message = stillwell(*MEAN, *ends.flags(), status=3).stderr
    assert "--rejects" in message
    assert "fix it" not in message.lower()


@pytest.mark.parametrize("first_poll", [1, 2])
def test_fields_do_not_depend_on_the_first_poll(broker, first_poll):
    @sw.stateful_map(state=make_dataclass("Nothing", []), output={"late": object, "names": int})
    def peek(state, row):
        return {"late": row.get("late"), "names": len(dict(row))}

    rows = [{"sensor": "a", "Temp": 1}, {"sensor": "a", "temp": 5, "late": 7}]
    ends, stages = Ends(broker, 1), {"m": sw.Mean().on("temp"), "peek": peek}
    for part in (rows[:first_poll], rows[first_poll:]):
        ends.send(part)
        with sw.Pipeline(key="sensor", stages=stages, store="state") as pipe:
            pipe.run(broker.url(ends.source), broker.url(ends.sink))
    found = [(it["m"], it["peek_late"], it["peek_names"]) for it in map(json.loads, ends.lines())]
    assert found == [(1, None, 4), (3, 7, 4)]


def test_scram_works_or_the_message_names_librdkafka(broker, ends):
    how = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_256, 4096)
    finish(
        broker.admin.alter_user_scram_credentials([UserScramCredentialUpsertion("u", how, b"pw")])
    )
    ends.send(make_rows(1))
    url = f"kafka://{broker.secure_address}/{ends.source}?security.protocol=SASL_SSL"
    url += f"&ssl.ca.location={broker.certificate}&sasl.mechanism=SCRAM-SHA-256"
    done = stillwell(*MEAN, "-i", url + "&sasl.username=u&sasl.password=pw", status=None)
    assert '"m":' in done.stdout or "needs 2.6.1" in done.stderr


def test_an_outage_shows_in_the_health_check_and_the_log(broker, ends):
    ends.send(make_rows(3))
    with Listening(*MEAN, *ends.flags(), "--follow") as job:
        wait_for(lambda: len(ends.lines()) == 3)
        broker.kill()
        try:
            wait_for(lambda: ask(job, "/healthz").status == 503, 30)
            assert "Trying again" in job.stderr.readline()
        finally:
            broker.start()
        wait_for(lambda: ask(job, "/healthz").status == 200)
        ends.send(make_rows(3))
        wait_for(lambda: committed() == 6)


def test_the_markers_are_as_replicated_as_the_output():
    with Broker() as first, Broker(joins=first):
        wait_for(lambda: len(first.admin.list_topics(timeout=30).brokers) == 2)
        finish(first.admin.create_topics([NewTopic("twice", 1, 2)]))
        stillwell(*MEAN, "-o", first.url("twice"), "--state", "state", stdin="sensor,x\na,1\n")
        markers = first.admin.list_topics(timeout=30).topics["_stillwell_markers"]
        assert len(markers.partitions[0].replicas) == 2
