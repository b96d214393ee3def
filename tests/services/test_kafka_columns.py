"""The messages that give a topic's columns."""

import json
from pathlib import Path

from topics import MEAN, Ends, Job, committed, producer, wait_for


def test_a_first_message_without_the_key_gives_no_columns(broker):
    ends, client = Ends(broker, partitions=1), producer(broker)

    def send(row):
        client.produce(ends.source, json.dumps(row))
        assert client.flush(60) == 0

    send({"online": True})
    flags = ["--input", broker.url(ends.source), "--output", "out.csv", "--rejects", "bad.jsonl"]
    with Job(*MEAN, *flags, "--state", "state", "--follow") as job:
        wait_for(lambda: job.check() and 'has no field "sensor"' in job.log.read_text())
        send({"sensor": "a", "x": 2, "unit": "C"})
        wait_for(lambda: job.check() and committed() == 2)
        job.stop()
    assert Path("out.csv").read_text() == "sensor,x,unit,m\na,2,C,2.0\n"
    assert json.loads(json.loads(Path("bad.jsonl").read_text())["row"]) == {"online": True}
