"""A pipeline as a pure function, for a host that keeps the state itself."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stillwell import _core, _frames, _records
from stillwell._errors import InputError, UsageError
from stillwell._pipeline import Pipeline
from stillwell._stages import describe_stages
from stillwell._values import as_names

_MAGIC = b"SWKS"


@dataclass(frozen=True)
class StepResult:
    """What a step leaves."""

    state: bytes
    """The state for the key's next step. It is empty if the key has no state."""
    rows: Any
    """The emitted rows, in the kind of frame that was passed."""
    timers: list[np.datetime64]
    """The watermarks at which a step would emit a row or fire a timer, in order.

    A window that no time will close has the latest possible one.
    """
    held: int
    rejects: list[dict[str, str]]


class Step:
    """A pipeline's job as a function of one key's state and rows. It keeps nothing of a key.

    Only the pipeline's job is used, without its `outputs`. It must not have a store, or a stage
    with another key. With `rejects`, bad rows are returned instead of raised. `evolve` and `reset`
    say how to handle a state from an earlier job. Several threads may call a step at once.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        *,
        rejects: bool = False,
        evolve: bool = False,
        reset: str | Sequence[str] | None = None,
    ) -> None:
        if pipeline._store is not None:
            raise UsageError(
                "the host keeps the state, so the pipeline may have no store. A store of its own "
                "would take retried work twice"
            )
        settings = {k: it for k, it in pipeline._job.items() if k not in ("stages", "outputs")}
        self.__setstate__((settings, pipeline._stages, rejects, evolve, as_names(reset)))

    def __getstate__(self) -> tuple[Any, ...]:
        return self._parts

    def __setstate__(self, parts: tuple[Any, ...]) -> None:
        self._parts = parts
        self._settings: dict[str, Any] = parts[0]
        self._core = _core.Step(self._settings | {"stages": describe_stages(parts[1])}, *parts[2:])
        self._reads = self._core.reads()
        self._adds = self._core.adds()

    @property
    def _idle_milliseconds(self) -> int | None:
        span = self._settings["idle_timeout"]
        return None if span is None else max(_core.parse_duration(span) // 10**6, 1)

    def __call__(
        self,
        state: bytes | None,
        rows: Any = None,
        *,
        watermark: np.datetime64 | None = None,
        idle: bool = False,
        final: bool = False,
    ) -> StepResult:
        """Processes one key's rows in order. The rows are a frame or a list of dicts.

        After them, `final` drains; or `idle` releases the held rows; or `watermark` releases the
        rows, closes the windows and fires the timers that a row of that time would have.
        """
        mark = None if watermark is None else int(np.array(watermark, "M8[ns]").view(np.int64))
        if isinstance(rows, list):
            return StepResult(*self._take_records(state, rows, final, idle, mark))
        frame = None if rows is None else _frames.wrap(rows, self._reads)
        reader = None if frame is None else _frames.Reader(frame, self._settings["key"])
        after, left, *rest = self._core.call(bytes(state or b""), reader, final, idle, mark)
        return StepResult(after, _frames.Results(*left).as_frame(frame, self._settings), *rest)

    def _take_records(
        self, state: bytes | None, rows: list[Any], final: bool, idle: bool, mark: int | None
    ) -> tuple[bytes, list[_records.Record], list[np.datetime64], int, list[dict[str, str]]]:
        refused: list[dict[str, str]] = []
        records = [it for it in rows if self._admits(it, refused)]
        lists = _records.to_lists(records, self._reads) if records else {}
        after, left, timers, held, rejects = self._core.call(
            bytes(state or b""), lists, final, idle, mark
        )
        shown = _records.joined(lists, *left)
        if (columns := self._settings["columns"]) is not None:
            shown = [_records.public(it, columns) for it in shown]
        return after, shown, timers, held, refused + rejects

    def _admits(self, record: Any, refused: list[dict[str, str]]) -> bool:
        if type(record) is not dict and not isinstance(record, Mapping):
            raise UsageError("a list of rows must have a dict for each")
        time = self._settings["time"]
        if isinstance(time, str) and isinstance(record.get(time), (int, np.integer)):
            self._check_unit()
        reason = _records.objection(record, self._reads, self._adds)
        if reason is None:
            return True
        if not self._parts[2]:
            raise InputError(f"{reason}: {record!a:.200}")
        refused.append({"column": "", "value": "", "reason": reason, "row": ascii(record)})
        return False

    def _check_unit(self) -> None:
        """Requires a time unit, because each key would otherwise infer its own."""
        if self._settings["time_unit"] is None and self._settings["time_format"] is None:
            raise UsageError("the times are integers, so give the pipeline their time_unit")


def decode_state(state: bytes) -> dict[str, Any]:
    """Decodes a step's state: its `key`, `states` by stage, rows `held`, `timers` and `job`.

    It needs no job, and unpickles nothing. It also takes the bytes as Flink stores them.
    """
    data = bytes(state)
    has_length = data[4:8] == _MAGIC and int.from_bytes(data[:4], "big") == len(data) - 4
    return _core.decode_state(data[4:] if has_length else data)
