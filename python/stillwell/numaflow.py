"""A stateful map vertex for Numaflow: a batch-map server over a pipeline and its store."""

import json
from collections.abc import AsyncIterable, Sequence
from typing import Any

from pynumaflow.batchmapper import (
    BatchMapAsyncServer,
    BatchMapper,
    BatchResponse,
    BatchResponses,
    Datum,
    Message,
)

from stillwell import _core, _frames, _records
from stillwell._columns import describe, json_cell, key_text
from stillwell._errors import UsageError
from stillwell._pipeline import Pipeline
from stillwell._values import as_names

__all__ = ["PipelineMapper", "serve"]

_KEYS = "\0keys"


class PipelineMapper(BatchMapper):  # type: ignore[misc]
    """Answers each JSON message with the rows that it releases, once those are committed.

    A redelivered id changes nothing, and gets its original response. A held message gets no rows,
    and is emitted with a later message. `keys` names the columns for a message's keys, and
    `event_time` the column for its time.

    Rows are tagged `row`. A message that is no JSON object is answered with one tagged `rejected`.
    Any other bad row goes to the pipeline's rejects, or else stops the server.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        *,
        keys: str | Sequence[str] | None = None,
        event_time: str | None = None,
    ) -> None:
        if pipeline._store is None:
            raise UsageError("the pipeline needs a store, to remember states and ids over restarts")
        self._pipeline = pipeline
        self._keys = as_names(keys)
        self._event_time = event_time
        step = _core.Step(pipeline._job, False, False, [])
        self._reads, self._outputs = step.reads(), step.adds().keys()

    async def handler(self, datums: AsyncIterable[Datum]) -> BatchResponses:
        batch = [datum async for datum in datums]
        answers = [BatchResponse.from_id(datum.id) for datum in batch]
        records, taken = [], []
        for datum, answer in zip(batch, answers, strict=True):
            try:
                records.append(self._read(datum))
                taken.append(answer)
            except (ValueError, RecursionError) as error:
                reject = {
                    "reason": str(error),
                    "row": datum.value.decode(errors="backslashreplace"),
                }
                answer.append(Message(json.dumps(reject).encode(), datum.keys, ["rejected"]))
        if records:
            self._take(records, taken)
        for answer in answers:
            if not answer.messages:
                answer.append(Message.to_drop())
        return BatchResponses(*answers)

    def _read(self, datum: Datum) -> _records.Record:
        record = json.loads(datum.value)
        if not isinstance(record, dict):
            raise ValueError("the message is not a JSON object")
        if reason := _records.objection(record, self._reads, self._outputs):
            raise ValueError(reason)
        record.update(zip(self._keys, datum.keys, strict=False))
        if self._event_time is not None:
            record[self._event_time] = describe(datum.event_time)
        return record | {_KEYS: json.dumps(datum.keys)}

    def _keys_of(self, row: _records.Record) -> list[str]:
        """The keys of a row's own message. A window has no message, so it gets the job's key."""
        if _KEYS in row:
            return list(json.loads(row[_KEYS]))
        return [key_text(row[name]) for name in self._pipeline._job["key"] if name in row]

    def _take(self, records: list[_records.Record], answers: list[BatchResponse]) -> None:
        frame = _records.to_frame(records, self._reads)
        results = self._pipeline._take(_frames.wrap(frame), {}, [it.id for it in answers])
        causes = range(len(records)) if results.rows is None else results.causes
        for cause, row in zip(causes, _records.from_results(results, frame), strict=True):
            shown = json_cell(_records.public(row, self._pipeline._job["columns"]))
            message = Message(json.dumps(shown).encode(), self._keys_of(row), ["row"])
            # The rows of idle keys are returned in the last id's response.
            answers[min(cause, len(answers) - 1)].append(message)


def serve(
    pipeline: Pipeline,
    *,
    keys: str | Sequence[str] | None = None,
    event_time: str | None = None,
    **options: Any,
) -> None:
    """Serves a `PipelineMapper` until a signal comes. `options` go to `BatchMapAsyncServer`."""
    mapper = PipelineMapper(pipeline, keys=keys, event_time=event_time)
    BatchMapAsyncServer(mapper, **options).start()
