"""One job, from and to a real broker."""

import json
import shutil
import time
from pathlib import Path
from urllib.parse import quote

from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import NewPartitions

import stillwell as sw
from broker import PASSWORD
from support import query, run_examples, state_info, stillwell
from topics import (
    JOB,
    MEAN,
    Ends,
    Job,
    file_run,
    lines,
    make_rows,
    messages,
    producer,
    send,
    wait_for,
)


def test_offsets_show_in_the_store_and_the_group_and_pass_over_gaps(broker):
    ends, rows = Ends(broker, 1), make_rows(30)
    client = producer(broker, {"transactional.id": "gaps"})
    client.init_transactions()
    for part, end in [(rows[:10], "commit"), (rows[:5], "abort"), (rows[10:], "commit")]:
        client.begin_transaction()
        for row in part:
            client.produce(ends.source, json.dumps(row))
        client.flush()
        getattr(client, f"{end}_transaction")()
    wait_for(lambda: len(messages(broker, ends.source)) == 30)
    for _ in range(2):
        stillwell(*JOB, *ends.flags(source=["group.id=lag"]))
        assert ends.lines() == file_run(rows)
    assert query("state", "SELECT name, position FROM _offsets WHERE kind = 'kafka'") == [
        {"name": f"{ends.source}/0", "position": 38}
    ]
    monitor = Consumer(broker.settings() | {"group.id": "lag"})
    assert monitor.committed([TopicPartition(ends.source, 0)], 30)[0].offset == 38


def test_the_key_and_time_can_be_the_messages_own(broker):
    topic, client = broker.new_topic(config={"retention.ms": "-1"}), producer(broker)
    client.produce(topic, '{\n "x": 1.10\n}\n', "a", timestamp=1_700_000_000_000)
    client.produce(topic, '{"x":3,"sensor":"a","more":[1]}', "a", timestamp=1_700_000_000_500)
    bad = [("{}", None), ("", "a"), ("[1]", "a"), ('{"sensor":"b"}', "a"), ('{"ts":1}', "a")]
    for value, key in [*bad, ("{}", b"\xff")]:
        client.produce(topic, value, key)
    client.flush()
    flags = [*MEAN, "--time", "ts", "--input", broker.url(topic, "key=sensor", "time=ts")]
    done = stillwell(*flags, status=3)
    assert done.stdout.splitlines() == [
        '{  "x": 1.10 ,"sensor":"a","ts":"2023-11-14T22:13:20Z","m":1.1}',
        '{"x":3,"sensor":"a","more":[1],"ts":"2023-11-14T22:13:20.500Z","m":2.05}',
    ]
    assert f"{topic}/0, offset 2: the message has no key" in done.stderr

    rejects = broker.new_topic()
    for _ in range(2):
        stillwell(*flags, "--rejects", broker.url(rejects), "--state", "state")
    found = [json.loads(line) for line in lines(broker, rejects)]
    assert [it["line"] for it in found] == [2, 3, 4, 5, 6, 7]
    words = ["no key", "is empty", "not a JSON object", 'is "b"', "time= adds", "not text"]
    assert all(word in it["reason"] for word, it in zip(words, found, strict=True))


def test_files_and_topics_mix_from_python(broker, ends):
    Path("in.csv").write_text('a,b,x\n007,"p,q",1\n007,"p,q",3\n')
    with sw.Pipeline(key=["a", "b"], stages={"m": sw.Mean().on("x")}) as pipe:
        pipe.run("in.csv", broker.url(ends.source))
    assert {it.key() for it in messages(broker, ends.source)} == {b'["007", "p,q"]'}
    for _ in range(2):
        with sw.Pipeline(stages={"d": sw.Delta().on("m")}, store="state") as pipe:
            pipe.run(broker.url(ends.source), "out.csv")
    assert Path("out.csv").read_text() == 'a,b,x,m,d\n007,"p,q",1,1.0,\n007,"p,q",3,2.0,1.0\n'


def test_offsets_that_have_aged_out_are_named_and_can_be_passed_over(broker):
    ends = Ends(broker, 1)
    ends.send(make_rows(10))
    stillwell(*MEAN, *ends.flags())
    ends.send(make_rows(20))
    for done in broker.admin.delete_records([TopicPartition(ends.source, 0, 25)]).values():
        done.result()
    message = stillwell(*MEAN, *ends.flags(), status=3).stderr
    assert "partition 0: offsets 10 to 24 were deleted" in message
    stillwell("state", "sql", "state", message[message.index("UPDATE") :])
    stillwell(*MEAN, *ends.flags())
    assert len(ends.lines()) == 15


def test_a_topic_that_is_not_as_the_store_left_it_is_refused(ends):
    ends.send(make_rows(10))
    stillwell(*MEAN, *ends.flags())
    stillwell("state", "backup", "state", "backup")
    ends.send(make_rows(5))
    stillwell(*MEAN, *ends.flags())
    assert "ahead of the store" in stillwell(*MEAN, *ends.flags("backup"), status=2).stderr
    assert "another store" in stillwell(*MEAN, *ends.flags("new"), status=2).stderr
    elsewhere = ends.flags(sink=["markers=others"])
    assert "batches only up to 0" in stillwell(*MEAN, *elsewhere, status=2).stderr
    assert len(ends.lines()) == 15
    stillwell(*MEAN, *ends.flags("backup"), "--overwrite")
    stillwell(*MEAN, *ends.flags("backup"))
    assert len(ends.lines()) == 20
    stillwell(*MEAN, *ends.flags("new", sink=["transactional.id=second"]))
    assert len(ends.lines()) == 35


def test_an_open_transaction_of_another_producer_does_not_hide_the_marker(broker, ends):
    markers = broker.new_topic(config={"cleanup.policy": "compact"})
    ends.strand_a_row(f"markers={markers}")
    shutil.copytree("state", "crashed")  # It has the batch in its outbox.

    other = producer(broker, {"transactional.id": "other"})
    other.init_transactions()
    other.begin_transaction()
    other.produce(markers, "{}", "other")
    other.flush()
    stillwell(*MEAN, *ends.flags(sink=[f"markers={markers}"]))
    assert len(ends.lines()) == 2
    assert len(messages(broker, markers)) < len(messages(broker, markers, "read_uncommitted")) - 1
    with Job(*MEAN, *ends.flags("crashed", sink=[f"markers={markers}"])) as job:
        time.sleep(4)
        job.check()
        other.abort_transaction()
        assert job.wait(60) == 0
    assert len(ends.lines()) == 2


def test_a_follower_takes_up_new_partitions_and_stops_when_it_is_fenced(broker):
    ends = Ends(broker, 1)
    with Job(*MEAN, *ends.flags(sink=["transactional.id=taken"]), "--follow") as job:
        ends.send(make_rows(10))
        wait_for(lambda: job.check() and len(ends.lines()) == 10)
        broker.admin.create_partitions([NewPartitions(ends.source, 4)])[ends.source].result()
        ends.send(make_rows(100))
        wait_for(lambda: job.check() and len(ends.lines()) == 110)
        producer(broker, {"transactional.id": "taken"}).init_transactions()
        ends.send(make_rows(10))
        assert job.wait(60) == 4
        assert "Another job has taken its transactional.id" in job.log.read_text()
    stillwell(*MEAN, *ends.flags())
    assert len(ends.lines()) == state_info("state")["rows"] == 120


def test_tls_and_sasl_pass_through_and_no_password_is_shown(broker, ends):
    ends.send(make_rows(10))
    Path("client").write_text(
        "# A comment\nsecurity.protocol = SASL_SSL\nsasl.mechanism=PLAIN\nsasl.username=job\n"
        f"ssl.ca.location={broker.certificate}\n"
    )

    def run(password, status):
        tail = f"?config=client&sasl.password={quote(password)}"
        source, sink = (
            f"kafka://{broker.secure_address}/{it}{tail}" for it in (ends.source, ends.sink)
        )
        return stillwell(*MEAN, "-i", source, "-o", sink, "--state", "state", status=status).stderr

    refusal = run("wr0ng", 4)
    assert "authentication" in refusal.lower()
    assert "wr0ng" not in refusal
    run(PASSWORD, 0)
    assert len(ends.lines()) == 10
    assert "s3cr3t" not in json.dumps(state_info("state"))


def test_mistakes_are_named(broker, ends):
    ends.send(make_rows(3))
    source, plain = broker.url(ends.source), broker.new_topic()
    for flags, words in [
        (["-i", broker.url("absent")], "there is no topic absent"),
        (["-i", broker.url(ends.source, "no.such=1")], "no.such"),
        (["-i", broker.url(ends.source, "enable.auto.commit=true")], "cannot be set"),
        (["-i", f"kafka://{broker.address}"], "needs a topic"),
        (["-i", source, "-o", source], "both the topic"),
        (["-i", source, "-o", broker.url(ends.sink, f"markers={plain}")], "cleanup.policy=delete"),
    ]:
        assert words in stillwell(*MEAN, *flags, "--state", "state", status=2).stderr
    # A later message may yet have the field, so it is no reason to stop.
    warned = stillwell(*MEAN, "-i", source, "--stage", "e=mean(tss)").stderr
    assert 'no row had the field "tss"' in warned


def test_the_examples_run(broker, server):
    sensors, smooth, shared = (broker.new_topic(2) for _ in range(3))
    send(broker, sensors, [row | {"temp": row["x"]} for row in make_rows(20)])
    names = {"/sensors": f"/{sensors}", "/smooth": f"/{smooth}", "/shared": f"/{shared}"}
    places = {"localhost:9092": broker.address, "postgresql://localhost/state": server.database}
    run_examples("kafka.md", names | places)
    assert len(lines(broker, smooth)) == len(lines(broker, shared)) == 20
