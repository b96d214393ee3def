"""Several processes that share a Kafka topic and a PostgreSQL store."""

from collections.abc import Sequence
from typing import Any

from stillwell import _core
from stillwell._errors import UsageError
from stillwell._operator import Duration
from stillwell._pipeline import Pipeline
from stillwell._values import as_names, plain


def run_group(
    pipeline: Pipeline,
    input: str,  # noqa: A002
    output: str,
    *,
    group: str,
    store: str,
    rejects: str | None = None,
    commit_interval: Duration = "100ms",
    keep_open: bool = False,
    follow: bool = False,
    overwrite: bool = False,
    evolve: bool = False,
    reset: str | Sequence[str] | None = None,
) -> dict[str, Any]:
    """Runs a pipeline's job as one member of a consumer group, and returns its counts.

    Only the pipeline's job is used, and its key must be the message key. `store` is a postgresql://
    URL, and `input`, `output` and `rejects` are kafka:// URLs. The other arguments are those of
    `Pipeline` and its `run`.
    """
    if pipeline._store is not None:
        raise UsageError("give the store to run_group, and none to the pipeline")
    ends = {"input": input, "output": output, "rejects": rejects, "store": str(store)}
    change = {"evolve": evolve, "reset": as_names(reset)}
    options = {
        "commit_interval": plain(commit_interval),
        "keep_open": keep_open,
        "follow": follow,
        "new_input": False,
        "overwrite": overwrite,
    }
    return _core.run_group(pipeline._job, {"name": group} | ends | change, options)
