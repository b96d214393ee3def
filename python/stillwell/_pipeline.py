"""Keyed stages over frames and files, with exactly-once commit."""

from __future__ import annotations

import json
import os
import threading
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np

from stillwell import _core, _frames
from stillwell._columns import describe, import_column, import_key, key_text
from stillwell._errors import InputError, UsageError
from stillwell._operator import Duration, Stage, from_description
from stillwell._values import column_names, plain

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


def _json_cell(cell: Any) -> object:
    if isinstance(cell, Mapping):
        return {str(name): _json_cell(item) for name, item in cell.items()}
    if (
        isinstance(cell, Iterable)
        and not isinstance(cell, (str, bytes))
        and cell is not np.ma.masked
    ):
        return [_json_cell(item) for item in cell]
    try:
        value = describe(cell)
    except InputError:
        return str(cell)
    return None if isinstance(value, float) and not np.isfinite(value) else value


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
        if not isinstance(stages, Mapping):
            raise UsageError('stages must be a dict, as in {"average": sw.Mean().on("temp")}')
        self._job: dict[str, Any] = {
            "key": column_names(key),
            "time": None if time is None else str(time),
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
        self._reads = {*self._job["key"], self._job["time"]}
        for stage in stages.values():
            self._reads.update(stage.inputs, [stage.target])
        self._unit_is_checked = time is None or time_unit is not None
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
        columns = [self._import(rows, i) for i in range(len(rows.names))]

        def row_text(row: int) -> str:
            cells = {name: _json_cell(rows.cell(i, row)) for i, name in enumerate(rows.names)}
            return json.dumps(cells, ensure_ascii=False)

        with self._lock:
            added, rejected = self._core.process(
                rows.names, columns, row_text, plain(offsets or {})
            )
            if not self._unit_is_checked and len(rows):
                self._check_unit(rows)
        kept = np.delete(np.arange(len(rows)), rejected) if rejected else None
        result: FrameT = rows.extended(added, kept)
        return result

    def _import(self, rows: _frames.Frame, index: int) -> _core.Column | None:
        name = rows.names[index]
        if name not in self._reads:
            return None
        read = import_key if name in self._job["key"] else import_column
        return read(f'column "{name}"', rows.column(index))

    def _check_unit(self, rows: _frames.Frame) -> None:
        """Warns if integers that count as nanoseconds look like this century in another unit."""
        self._unit_is_checked = True
        first = _json_cell(rows.cell(rows.names.index(self._job["time"]), 0))
        if not isinstance(first, int) or self.stats["time_unit"] != "ns":
            return
        for unit, per_second in (("s", 1), ("ms", 10**3), ("us", 10**6)):
            if 1e9 < first / per_second < 4e9:
                warnings.warn(
                    f"integer times count nanoseconds, so {first} is in January 1970; "
                    f'say time_unit="{unit}" if they do not, or "ns" if they do',
                    stacklevel=3,
                )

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

    def state(self, *key: object) -> dict[str, dict[str, Any]]:
        """A key's states by stage. Give a value for each key column; KeyError if it is unknown."""
        parts = [key_text(part) for part in key]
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
