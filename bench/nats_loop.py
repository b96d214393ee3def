"""NATS JetStream to JetStream, beside a nats-py loop on the same server.

Its argument is the folder for the server's and the jobs' files.
"""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from nats.js import JetStreamContext

from contest import Contest, Goal, Side, report, scaled
from jetstream import JetStream, batches

ROWS, LOOP_ROWS, KEYS, ALPHA = scaled(200_000), scaled(20_000), 1000, 0.1


def checkpoint(path: Path, sequence: int, states: dict[str, float]) -> None:
    with open(path.with_suffix(".new"), "w") as file:
        json.dump({"sequence": sequence, "states": states}, file)
        file.flush()
        os.fsync(file.fileno())
    os.replace(file.name, path)


async def loop(js: JetStreamContext, folder: Path, is_pipelined: bool) -> None:
    """It gives each result a message id, and saves its states and its place after each batch."""
    states: dict[str, float] = {}
    async for batch in batches(js, "few", LOOP_ROWS):
        acknowledgements = []
        for message in batch:
            sequence = message.metadata.sequence.stream
            row = json.loads(message.data)
            before = states.get(row["sensor"], row["x"])
            row["smooth"] = states[row["sensor"]] = before + ALPHA * (row["x"] - before)
            payload, headers = json.dumps(row).encode(), {"Nats-Msg-Id": str(sequence)}
            if is_pipelined:
                acknowledgements.append(await js.publish_async("out", payload, headers=headers))
            else:
                await js.publish("out", payload, headers=headers)
        await asyncio.gather(*acknowledgements)
        checkpoint(folder / "checkpoint", sequence, states)


def compare(folder: Path, server: JetStream) -> None:
    keys = np.random.default_rng(1).integers(0, KEYS, ROWS).tolist()
    values = np.random.default_rng(2).normal(20, 3, ROWS).round(3).tolist()
    rows = enumerate(zip(keys, values, strict=True))
    payloads = [f'{{"sensor":"pump-{k}","ts":{i},"x":{x}}}'.encode() for i, (k, x) in rows]
    source, sink = server.add_stream("many"), server.add_stream("out")
    server.add_stream("few")
    server.publish("many", payloads)
    server.publish("few", payloads[:LOOP_ROWS])

    def empty_output() -> None:
        server.call(lambda js: js.delete_stream("out"))
        server.add_stream("out")

    def ours() -> None:
        job = ["--key", "sensor", "--stage", f"smooth=ema(x, alpha={ALPHA}, adjust=false)"]
        ends = ["-i", source, "-o", sink, "--state", tempfile.mkdtemp(dir=folder)]
        subprocess.run(["stillwell", "run", "-q", *job, *ends], check=True)

    def side(run: Callable[[], None], count: int) -> Side:
        def read(_: None) -> list[float]:
            assert server.count("out") == count
            return [json.loads(it.data)["smooth"] for it in server.messages("out", LOOP_ROWS)]

        return Side(run, count, empty_output, read)

    def contest(work: str, is_pipelined: bool, goal: Goal) -> Contest:
        peer = side(lambda: server.call(lambda js: loop(js, folder, is_pipelined)), LOOP_ROWS)
        return Contest(work, side(ours, ROWS), {"nats-py": peer}, goal)

    contests = [
        contest("Keyed EMA; the loop awaits each `publish`", False, Goal(10)),
        contest("The same; the loop pipelines with `publish_async`", True, Goal(10)),
    ]
    report("JetStream to JetStream", contests)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as name, JetStream(Path(name)) as started:
        compare(Path(name), started)
