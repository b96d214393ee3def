"""Keyed stages over frames and files, with exactly-once commit."""

from __future__ import annotations

import json
import os
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np

from stillwell import _core, _frames
from stillwell._columns import describe, import_column
from stillwell._errors import InputError, UsageError
from stillwell._operator import Duration, Stage, from_description
from stillwell._values import plain

StrPath: TypeAlias = str | os.PathLike[str]
Format: TypeAlias = Literal["csv", "tsv", "jsonl"]
FrameT = TypeVar("FrameT")


def _describe_stage(name: str, stage: object) -> dict[str, Any]:
    if not isinstance(stage, Stage):
        raise UsageError(f'stage "{name}" must name its columns, as in sw.Mean().on("temp")')
    return {
        "name": name,
        "operator": stage.operator.description,
        "inputs": list(stage.inputs),
        "target": stage.target,
    }


def _json_cell(cell: object) -> object:
    try:
        return describe(cell)
    except InputError:
        return str(cell)


class Pipeline:
    """Runs stages over rows, with one state for each key and stage.

    `key` names no column, one or several. `time` names the column with each row's time, and
    `time_unit` says what numbers there count. Each stage reads input columns, or those of earlier
    stages.

    `store` is a folder. With one, states and positions are committed together, and a new pipeline
    goes on from the last commit. `rejects` is a file that takes bad rows; without it they raise
    `InputError`. `overwrite` lets it be replaced if it is not as the store left it.

    Calls from several threads take turns.
    """

    def __init__(
        self,
        *,
        stages: Mapping[str, Stage],
        key: str | Sequence[str] | None = None,
        time: str | None = None,
        time_unit: Literal["s", "ms", "us", "ns"] | None = None,
        store: StrPath | None = None,
        rejects: StrPath | None = None,
        overwrite: bool = False,
    ) -> None:
        self._job: dict[str, Any] = {
            "key": [key] if isinstance(key, str) else plain(key) or [],
            "time": time,
            "time_unit": time_unit,
            "stages": [_describe_stage(name, stage) for name, stage in stages.items()],
        }
        self._core = _core.Pipeline(
            self._job,
            None if store is None else os.fsencode(store),
            None
            if rejects is None
            else os.fsencode(rejects if rejects == "-" else os.path.abspath(rejects)),
            overwrite,
        )
        self._reads = {*self._job["key"], time}
        for stage in stages.values():
            self._reads.update(stage.inputs, [stage.target])
        self._lock = threading.RLock()

    @classmethod
    def from_job(cls, job: StrPath, **options: Any) -> Pipeline:
        """A pipeline from a job file's path or text. `options` are the constructor's."""
        is_text = isinstance(job, str) and "\n" in job
        settings = _core.parse_job(str(job)) if is_text else _core.read_job(os.fsencode(job))
        _core.format_job(settings)  # Checks it, before stages of one name could merge.
        settings["stages"] = {
            s["name"]: from_description(s["operator"]).on(s["inputs"], target=s["target"])
            for s in settings["stages"]
        }
        return cls(**(settings | options))

    def to_job(self, path: StrPath | None = None) -> str:
        """The text of the job file that does the same work. It is also written to `path`."""
        text = _core.format_job(self._job)
        if path is not None:
            Path(path).write_text(text, encoding="utf-8")
        return text

    def process(self, frame: FrameT, *, offsets: Mapping[str, Any] | None = None) -> FrameT:
        """Takes a frame's rows in order, and returns them with the stages' columns added.

        The frame is a dict of arrays, or one of pandas, Polars or Arrow, and the result is of the
        same kind. With a store, the new states and `offsets` are durable on return. A bad row goes
        to the rejects; without them it raises `InputError`, and no row is taken.
        """
        rows = _frames.wrap(frame)
        columns = [
            import_column(f'column "{name}"', rows.column(i)) if name in self._reads else None
            for i, name in enumerate(rows.names)
        ]

        def row_text(row: int) -> str:
            cells = {name: rows.cell(i, row) for i, name in enumerate(rows.names)}
            return json.dumps(cells, default=_json_cell, ensure_ascii=False)

        with self._lock:
            added, rejected = self._core.process(
                rows.names, columns, row_text, plain(offsets or {})
            )
        kept = np.delete(np.arange(len(rows)), rejected) if rejected else None
        result: FrameT = rows.extended(added, kept)
        return result

    def run(
        self,
        input: StrPath,  # noqa: A002
        output: StrPath,
        *,
        input_format: Format | None = None,
        output_format: Format | None = None,
        commit_interval: Duration = "100ms",
        new_input: bool = False,
        overwrite: bool = False,
    ) -> dict[str, Any]:
        """Runs from one file to another as the command does, and returns `stats`.

        It goes on from the input's committed position. A bad row, or Ctrl-C, is raised once the
        rows before it are committed.
        """
        settings = {
            "input_format": input_format,
            "output_format": output_format,
            "commit_interval": plain(commit_interval),
            "new_input": new_input,
            "overwrite": overwrite,
        }
        with self._lock:
            self._core.run(os.fsencode(input), os.fsencode(output), settings)
            return self.stats

    @property
    def offsets(self) -> dict[str, Any]:
        """The latest of each offset given to `process`: after a restart, where to resume."""
        with self._lock:
            return self._core.offsets()

    @property
    def stats(self) -> dict[str, Any]:
        """What the pipeline has done since it was opened."""
        with self._lock:
            return self._core.stats()

    def state(self, *key: str | float) -> dict[str, dict[str, Any]]:
        """A key's states by stage. Give a value for each key column; KeyError if it is unknown."""
        parts = [str(int(k)) if isinstance(k, float) and k.is_integer() else str(k) for k in key]
        with self._lock:
            states = self._core.state(parts)
        if states is None:
            raise KeyError(key[0] if len(key) == 1 else key)
        return states

    def close(self) -> None:
        """Lets go of the store. Each call has already committed its own work."""
        with self._lock:
            self._core.close()

    def __enter__(self) -> Pipeline:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
