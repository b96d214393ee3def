"""Kafka to Kafka, exactly once, beside Quix Streams on the same broker.

Its argument is the folder for the broker's and the jobs' files. With three more it is Quix's job.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from quixstreams import Application

from broker import Broker

ROWS, QUIX_ROWS, KEYS, PARTITIONS, REPEATS, ALPHA = 3_000_000, 300_000, 1000, 2, 2, 0.1


def run_quix(folder: str, address: str, source: str, sink: str) -> None:
    """Prints the seconds from its first row to its last. Its messages keep the input's times."""
    times = []

    def smooth(row: dict[str, Any], state: Any) -> dict[str, Any]:
        times.append(time.perf_counter())
        before = state.get("value", row["x"])
        row["smooth"] = before + ALPHA * (row["x"] - before)
        state.set("value", row["smooth"])
        return row

    app = Application(
        address,
        consumer_group=sink,
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        state_dir=folder,
        loglevel="WARNING",
    )
    app.dataframe(app.topic(source)).apply(smooth, stateful=True).to_topic(app.topic(sink))
    app.run(count=QUIX_ROWS, collect=False)
    print(times[-1] - times[0])


def fill(broker: Broker, rows: int) -> str:
    topic = broker.new_topic(PARTITIONS)
    keys = np.random.default_rng(1).integers(0, KEYS, rows).tolist()
    values = np.random.default_rng(2).normal(20, 3, rows).round(3).tolist()
    client = Producer(broker.settings() | {"partitioner": "murmur2_random"})
    for i, (key, x) in enumerate(zip(keys, values, strict=True)):
        client.produce(topic, f'{{"sensor":"pump-{key}","ts":{i},"x":{x}}}', f"pump-{key}")
        if i % 50_000 == 0:
            client.flush()
    client.flush()
    return topic


def read(broker: Broker, topic: str, rows: int) -> dict[str, list[float]]:
    """Each key's results."""
    client = Consumer(broker.settings() | {"group.id": "check", "fetch.queue.backoff.ms": 10})
    client.assign([TopicPartition(topic, n, OFFSET_BEGINNING) for n in range(PARTITIONS)])
    results = defaultdict(list)
    while rows > 0:
        messages = client.consume(min(rows, 10_000), 60)
        rows -= len(messages)
        assert messages, "rows are missing"
        for message in messages:
            results[message.key()].append(json.loads(message.value())["smooth"])
    client.close()
    return results


def compare(folder: Path, broker: Broker) -> None:
    stage = f"smooth=ema(x, alpha={ALPHA}, adjust=false)"
    ours = ["stillwell", "run", "-q", "--key", "sensor", "--stage", stage]
    sources = fill(broker, ROWS), fill(broker, QUIX_ROWS)
    rates = []
    for turn in range(REPEATS):
        sinks = [broker.new_topic(PARTITIONS) for _ in sources]
        ends = ["-i", broker.url(sources[0]), "-o", broker.url(sinks[0])]
        start = time.perf_counter()
        subprocess.run([*ours, *ends, "--state", folder / f"ours{turn}"], check=True)
        whole = time.perf_counter() - start
        arguments = [str(folder / "quix"), broker.address, sources[1], sinks[1]]
        quix_seconds = float(subprocess.check_output([sys.executable, __file__, *arguments]))
        found, expected = read(broker, sinks[0], ROWS), read(broker, sinks[1], QUIX_ROWS)
        for key, values in expected.items():
            np.testing.assert_allclose(found[key][: len(values)], values, rtol=1e-9)
        rates.append((ROWS / whole, QUIX_ROWS / quix_seconds))
    own, peer = np.max(rates, axis=0)
    print("| Job | Messages a second | Ratio |\n|---|---|---|")
    print(f"| Quix Streams {version('quixstreams')}, first row to last | {peer:,.0f} | |")
    print(f"| Stillwell, the whole process | {own:,.0f} | {own / peer:.1f}x |")


if __name__ == "__main__":
    if len(sys.argv) > 2:
        run_quix(*sys.argv[1:])
    else:
        with tempfile.TemporaryDirectory(dir=sys.argv[1]) as name, Broker(Path(name)) as started:
            compare(Path(name), started)
