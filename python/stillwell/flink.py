"""A pipeline's job on a PyFlink stream. Flink keeps each key's state, in its own checkpoints."""

from collections.abc import Iterator, Mapping, Sequence
from json.encoder import encode_basestring_ascii
from typing import Any

import numpy as np
from pyflink.common import Row, Types
from pyflink.common.typeinfo import RowTypeInfo
from pyflink.datastream import KeyedProcessFunction, TimeDomain
from pyflink.datastream.state import ValueStateDescriptor

from stillwell._columns import key_text
from stillwell._errors import Error, UsageError
from stillwell._pipeline import Pipeline
from stillwell._step import Step, StepResult

__all__ = ["PipelineFunction", "apply"]

# The watermark that Flink sends at the end of the input, and for a stop with a drain.
_END = 2**63 - 1
_LATEST = _END // 10**6


def apply(pipeline: Pipeline, stream: Any, output_type: Any = None, **options: Any) -> Any:
    """Keys a stream by the job's key, and runs a `PipelineFunction` with these options on it.

    It gives dicts; or Rows of the named fields, if `output_type` is a `Types.ROW_NAMED`.
    """
    fields = output_type.get_field_names() if isinstance(output_type, RowTypeInfo) else None
    function = PipelineFunction(pipeline, fields=fields, **options)
    key = pipeline._job["key"]

    def key_of(element: Any) -> str:
        record = _as_dict(element)
        try:
            # The text of `json.dumps`, which savepoints have, at a fraction of its cost.
            parts = [encode_basestring_ascii(key_text(record.get(name))) for name in key]
        except Error:
            return ""  # The step refuses it, as it does any bad row.
        return f"[{', '.join(parts)}]"

    return stream.key_by(key_of, key_type=Types.STRING()).process(function, output_type)


def _as_dict(element: Any) -> Mapping[str, Any]:
    if type(element) is dict:
        return element
    record = element.as_dict() if isinstance(element, Row) else element
    if not isinstance(record, Mapping):
        raise UsageError(f"an element must be a dict or a named Row, not {element!r:.80}")
    return record


class PipelineFunction(KeyedProcessFunction):  # type: ignore[misc]
    """Runs a pipeline's job on a stream of dicts or named Rows, which is keyed by the job's key.

    The stream's watermark, if it has one, must count the job's time. For a quiet key, it closes
    windows, raises silence alarms, fires timers and releases held rows. The end of the input
    drains. A bad row fails the job, unless `rejects` is an `OutputTag`, which then gets a dict with
    the reason and the row's text.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        *,
        fields: Sequence[str] | None = None,
        rejects: Any = None,
        evolve: bool = False,
        reset: str | Sequence[str] | None = None,
    ) -> None:
        self._step = Step(pipeline, rejects=rejects is not None, evolve=evolve, reset=reset)
        self._idle = self._step._idle_milliseconds
        self._fields = fields
        self._rejects = rejects

    def open(self, runtime_context: Any) -> None:
        state = ValueStateDescriptor("stillwell", Types.PRIMITIVE_ARRAY(Types.BYTE()))
        self._state = runtime_context.get_state(state)
        self._idle_at = runtime_context.get_state(ValueStateDescriptor("idle_at", Types.LONG()))

    def process_element(self, value: Any, ctx: Any) -> Iterator[Any]:
        done = self._step(self._state.value(), [_as_dict(value)])
        clock = ctx.timer_service()
        if self._idle is not None:
            if (before := self._idle_at.value()) is not None:
                clock.delete_processing_time_timer(before)
            self._idle_at.clear()
        if self._idle is not None and done.held:
            self._idle_at.update(at := clock.current_processing_time() + self._idle)
            clock.register_processing_time_timer(at)
        yield from self._finish(done, clock, -_END)

    def on_timer(self, timestamp: int, ctx: Any) -> Iterator[Any]:
        clock = ctx.timer_service()
        mark = max(timestamp, clock.current_watermark())
        if ctx.time_domain() == TimeDomain.PROCESSING_TIME:
            self._idle_at.clear()
            done, mark = self._step(self._state.value(), [], idle=True), -_END
        elif mark > _LATEST:
            done = self._step(self._state.value(), [], final=True)
        else:
            done = self._step(self._state.value(), [], watermark=np.datetime64(mark, "ms"))
        yield from self._finish(done, clock, mark)

    def _finish(self, done: StepResult, clock: Any, passed: int) -> Iterator[Any]:
        if done.state:
            self._state.update(done.state)
        else:
            self._state.clear()
        # A silence keeps its timer through the last drain, which must not ask for another.
        if (done.held or done.timers) and passed <= _LATEST:
            clock.register_event_time_timer(_END)
        # A timer that has to wait for a held row must not be woken again and again.
        for time in done.timers:
            if (due := -(-int(time.astype(np.int64)) // 10**6)) > passed:
                clock.register_event_time_timer(due)
                break
        for row in done.rows:
            yield row if self._fields is None else Row(*map(row.get, self._fields))
        for reject in done.rejects:
            yield self._rejects, reject
