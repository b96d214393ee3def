"""A Numaflow vertex that numbers each sensor's messages, and smooths them with a centred window.

examples/numaflow_pipeline.yaml runs it. Its arguments, if any, are the store's folder, the socket
and the server's info file.
"""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

import stillwell as sw
from stillwell import numaflow


@dataclass
class Seen:
    count: int = 0


@sw.stateful_map(state=Seen, output={"n": int})
def number(state: Seen, row: sw.Row) -> dict[str, int]:
    state.count += 1
    return {"n": state.count}


# Each replica has its own keys and ids, and so its own store.
replica = os.environ.get("NUMAFLOW_REPLICA", "0")
folder = Path(sys.argv[1] if sys.argv[1:] else f"/var/lib/stillwell/{replica}")
folder.mkdir(parents=True, exist_ok=True)
paths = dict(zip(("sock_path", "server_info_file"), sys.argv[2:], strict=False))

with sw.Pipeline(
    key="sensor",
    stages={"n": number, "smooth": sw.RollingMean(window=5, center=True).on("temp")},
    store=folder / "state",
    rejects=folder / "rejects.jsonl",
) as pipe:
    numaflow.serve(pipe, keys="sensor", event_time=None, **paths)
