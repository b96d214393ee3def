"""Partitions are merged by time for a job that follows the stream clock."""

import json
import signal
import time
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

from support import stillwell
from topics import Job, committed, producer, wait_for

START = datetime(2026, 1, 1, tzinfo=timezone.utc)
KEYED = ["run", "--key", "device", "--time", "ts"]
COUNT = [*KEYED, "--ttl", "10m", "--stage", "n=count()"]
DEVICES = ["a", "b", "c", "d"]


def reading(device, minute, year=START.year):
    at = START.replace(year=year) + timedelta(minutes=minute)
    return {"device": device, "ts": at.strftime("%Y-%m-%dT%H:%M:%SZ")}


def backlog(minutes):
    """The rows of four partitions, each with one device that reports every minute."""
    return [[reading(device, minute) for minute in range(minutes)] for device in DEVICES]


def by_time(partitions):
    return sorted((row for rows in partitions for row in rows), key=lambda row: row["ts"])


def fill(broker, topic, partitions):
    client = producer(broker)
    for partition, rows in enumerate(partitions):
        for row in rows:
            client.produce(topic, json.dumps(row), row["device"], partition=partition)
        assert client.flush(60) == 0


def topic_with(broker, partitions):
    topic = broker.new_topic(len(partitions))
    fill(broker, topic, partitions)
    return topic


def written(path="out.jsonl"):
    text = Path(path).read_text() if Path(path).exists() else ""
    return [json.loads(line) for line in text.split("\n")[:-1]]


def readings(rows):
    return [{"device": row["device"], "ts": row["ts"]} for row in rows]


def counts(rows):
    return {row["device"]: row["n"] for row in rows if row["device"] in DEVICES}


def with_wrong_dates(rows, year, every, run=1):
    """Puts a run of rows of a further device, dated in `year`, after every so many rows."""
    mixed = []
    for i, row in enumerate(rows):
        mixed.append(row)
        if i % every == every // 2:
            mixed += [reading(f"from{year}", i + j, year) for j in range(run)]
    return mixed


@pytest.mark.parametrize("settings", [[], ["queued.min.messages=1", "fetch.message.max.bytes=1"]])
def test_a_backlog_on_four_partitions_expires_no_live_key(broker, settings):
    partitions = backlog(5000)
    url = broker.url(topic_with(broker, partitions), *settings)
    stillwell(*COUNT, "--input", url, "--output", "out.jsonl")
    assert counts(written()) == dict.fromkeys(DEVICES, 5000)
    assert readings(written()) == by_time(partitions)


@pytest.mark.parametrize(("year", "every", "run"), [(2077, 2000, 40), (2077, 1, 1), (1971, 3, 1)])
def test_a_device_with_a_wrong_date_changes_nothing_for_the_others(broker, year, every, run):
    partitions = backlog(5000)
    expected = by_time(partitions)
    partitions[1] = with_wrong_dates(partitions[1], year, every, run)
    stillwell(*COUNT, "--input", broker.url(topic_with(broker, partitions)), "-o", "out.jsonl")
    found = readings(written())
    assert counts(written()) == dict.fromkeys(DEVICES, 5000)
    assert [row for row in found if row["device"] in DEVICES] == expected
    assert [row for row in found if row["device"] in ("b", f"from{year}")] == partitions[1]


def test_files_and_a_topic_are_merged_past_a_wrong_date_too(broker):
    partitions = backlog(5000)
    expected = by_time(partitions)
    inputs = []
    for name, rows in [("a.jsonl", partitions[0]), ("b.jsonl", partitions[1])]:
        mixed = with_wrong_dates(rows, 2077, 1) if name == "b.jsonl" else rows
        Path(name).write_text("".join(json.dumps(row) + "\n" for row in mixed))
        inputs += ["--input", name]
    inputs += ["--input", broker.url(topic_with(broker, partitions[2:]))]
    for _ in range(2):
        stillwell(*COUNT, *inputs, "--output", "out.jsonl", "--state", "state")
        assert counts(written()) == dict.fromkeys(DEVICES, 5000)
        assert [row for row in readings(written()) if row["device"] in DEVICES] == expected


def test_kills_in_a_backlog_change_no_byte(broker):
    partitions = backlog(50_000)
    partitions[2] = with_wrong_dates(partitions[2], 2077, 500, 40)
    total = sum(map(len, partitions))
    job = [*COUNT, "--input", broker.url(topic_with(broker, partitions))]
    stillwell(*job, "--output", "unbroken.jsonl")
    assert counts(written("unbroken.jsonl")) == dict.fromkeys(DEVICES, 50_000)

    durable = [*job, "--output", "out.jsonl", "--state", "state", "--commit-interval", "0s"]
    out, size = Path("out.jsonl"), Path("unbroken.jsonl").stat().st_size
    stops = []
    for share in (0.1, 0.3, 0.5):
        with Job(*durable, "--follow") as running:
            while not out.exists() or out.stat().st_size < share * size:
                running.check()
        assert running.returncode == -signal.SIGKILL
        stops.append(committed())
    stillwell(*durable)
    assert out.read_bytes() == Path("unbroken.jsonl").read_bytes()
    assert any(0 < rows < total for rows in stops)


def test_markers_tombstones_bad_messages_and_an_empty_partition_hold_nothing_up(broker):
    partitions = backlog(100)[:2]
    topic = broker.new_topic(3)
    fill(broker, topic, partitions[:1])
    client = producer(broker, {"transactional.id": topic})
    client.init_transactions()
    good = [json.dumps(row) for row in partitions[1]]
    parts = [[*good[:50], None, "{", '{"device": "b", "ts": "soon"}', *good[50:]], good[:5], good]
    for values, end in zip(parts, ["commit", "abort", None], strict=True):
        client.begin_transaction()
        for value in values:
            client.produce(topic, value, "b", partition=1)
        client.flush()
        if end:
            getattr(client, f"{end}_transaction")()

    flags = ["--input", broker.url(topic), "--output", "out.jsonl", "--rejects", "bad.jsonl"]
    with Job(*COUNT, *flags, "--follow") as job:
        wait_for(lambda: job.check() and len(written()) == 200)
        fill(broker, topic, [[reading("a", 100)]])
        wait_for(lambda: job.check() and len(written()) == 201, 30)
        job.stop()
    client.abort_transaction()
    assert readings(written()) == [*by_time(partitions), reading("a", 100)]
    assert [row["line"] for row in written("bad.jsonl")] == [51, 52]


def test_a_backlog_that_grows_while_the_job_is_paused_is_merged(broker):
    partitions = backlog(5000)
    topic = topic_with(broker, [rows[:1] for rows in partitions])
    with Job(*COUNT, "--input", broker.url(topic), "--output", "out.jsonl", "--follow") as job:
        wait_for(lambda: job.check() and len(written()) == 4)
        with job.paused():
            fill(broker, topic, [rows[1:] for rows in partitions])
            time.sleep(0.5)
        wait_for(lambda: job.check() and len(written()) == 20_000)
    assert counts(written()) == dict.fromkeys(DEVICES, 5000)


def test_a_device_that_stops_gives_one_alarm_while_the_job_runs(broker):
    topic = broker.new_topic(3)
    flags = ["--input", broker.url(topic), "--output", "out.jsonl", "--state", "state", "--follow"]
    with Job(*KEYED, "--stage", "quiet=silence(after=10m)", *flags) as job:
        sent = 0
        for minute in range(30):
            devices = DEVICES[: 3 if minute <= 5 else 2]
            fill(broker, topic, [[reading(device, minute)] for device in devices])
            sent += len(devices)
            wait_for(
                lambda n=sent: job.check() and sum(not it["quiet_alarm"] for it in written()) == n
            )
        assert readings(row for row in written() if row["quiet_alarm"]) == [reading("c", 15)]
        job.stop()
    assert sum(row["quiet_alarm"] for row in written()) == 1
