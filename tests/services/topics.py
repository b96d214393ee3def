"""The Kafka tests' own producer and consumer, their rows, and their job."""

import contextlib
import json
import signal
import subprocess
import threading
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import NewPartitions

from support import stillwell

JOB = [
    *("run", "--key", "sensor", "--time", "ts"),
    *("--stage", "smooth=ema(x, halflife=10m)"),
    *("--stage", "middle=rolling_mean(x, window=5, center=true)"),
    *("--stage", "level=kalman(x, Q=0.1, pick=x) | cusum(warmup=5)"),
]


MEAN = ["run", "--key", "sensor", "--stage", "m=mean(x)"]


def make_rows(count, keys=50):
    random = np.random.default_rng(1)
    pairs = zip(random.integers(0, keys, count), random.normal(size=count).round(3), strict=True)
    return [{"sensor": f"s{k}", "ts": i, "x": float(x)} for i, (k, x) in enumerate(pairs)]


def by_key(lines):
    found = defaultdict(list)
    for line in lines:
        found[json.loads(line)["sensor"]].append(line)
    return found


def file_run(rows, *flags):
    Path("in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return stillwell(*JOB, "--input", "in.jsonl", *flags).stdout.splitlines()


def producer(broker, settings=None):
    own = {"partitioner": "murmur2_random", "enable.idempotence": True}
    return Producer(broker.settings() | own | (settings or {}))


def send(broker, topic, rows, settings=None):
    client = producer(broker, settings)
    for row in rows:
        client.produce(topic, json.dumps(row), row["sensor"])
    assert client.flush(60) == 0


class Feeder(threading.Thread):
    """Sends rows at a steady rate, until it is told to end or they run out."""

    def __init__(self, broker, topic, rows):
        super().__init__(daemon=True)
        self.client, self.topic, self.rows = producer(broker), topic, rows
        self.count, self.ends = 0, False
        self.start()

    def run(self):
        while not self.ends and self.count < len(self.rows):
            for row in self.rows[self.count : self.count + 10]:
                self.client.produce(self.topic, json.dumps(row), row["sensor"])
            self.count += 10
            time.sleep(0.01)

    def finish(self):
        assert self.is_alive(), "the rows ran out before the test did"
        self.ends = True
        self.join()
        assert self.client.flush(60) == 0
        return self.rows[: self.count]


def messages(broker, topic, isolation="read_committed"):
    own = {"group.id": "reader", "enable.partition.eof": True, "isolation.level": isolation}
    client = Consumer(
        broker.settings() | own | {"enable.auto.commit": False, "fetch.wait.max.ms": 10}
    )
    left = set(client.list_topics(topic, 30).topics[topic].partitions)
    client.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in left])
    found = []
    while left:
        message = client.poll(60)
        assert message is not None
        if message.error() is None:
            found.append(message)
        elif message.error().code() == KafkaError._PARTITION_EOF:
            left.discard(message.partition())
    client.close()
    return found


def lines(broker, topic):
    return [message.value().decode() for message in messages(broker, topic)]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


class Job(subprocess.Popen):
    """The command, in the background. The end of its `with` block kills it."""

    def __init__(self, *arguments, log="log"):
        self.log = Path(log)
        with open(log, "w") as file:
            super().__init__(["stillwell", *arguments], stderr=file)

    def check(self):
        assert self.poll() is None, self.log.read_text()
        return True

    @contextlib.contextmanager
    def paused(self, is_paused=True):
        self.send_signal(signal.SIGSTOP if is_paused else signal.SIGCONT)
        yield
        self.send_signal(signal.SIGCONT)

    def stop(self):
        self.terminate()
        assert self.wait(120) == 0, self.log.read_text()

    def __exit__(self, *exception):
        self.kill()
        self.wait()


def committed(store="state"):
    done = stillwell("state", "info", store, "--format", "json", status=None)
    return json.loads(done.stdout)["rows"] if done.returncode == 0 else 0


class Ends:
    """A job's input and output topics."""

    def __init__(self, broker, partitions=3, sink_config=None):
        self.broker = broker
        self.source = broker.new_topic(partitions)
        self.sink = broker.new_topic(partitions, sink_config)

    def flags(self, store="state", source=(), sink=()):
        urls = self.broker.url(self.source, *source), self.broker.url(self.sink, *sink)
        return ["--input", urls[0], "--output", urls[1], "--state", store]

    def send(self, rows):
        send(self.broker, self.source, rows)

    def lines(self):
        return lines(self.broker, self.sink)

    def grow(self, count):
        """Adds partitions to the input, and waits until they show."""
        admin = self.broker.admin
        admin.create_partitions([NewPartitions(self.source, count)])[self.source].result()
        wait_for(lambda: len(admin.list_topics(timeout=30).topics[self.source].partitions) == count)

    def strand_a_row(self, *settings):
        """Publishes one row, and leaves a second committed but unpublished."""
        flags = self.flags(sink=["transactional.id=" + self.sink, *settings])
        with Job(*MEAN, *flags, "--follow") as job:
            self.send(make_rows(1))
            wait_for(lambda: job.check() and self.lines())
            producer(self.broker, {"transactional.id": self.sink}).init_transactions()
            self.send(make_rows(1))
            assert job.wait(60) == 4
