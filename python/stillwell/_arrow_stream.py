"""`Pipeline.process` on an Arrow stream: a batch at a time, and one commit at the end."""

from __future__ import annotations

import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from stillwell import _core, _frames
from stillwell._columns import is_instance
from stillwell._errors import InputError, UsageError, renumbered, warn

if TYPE_CHECKING:
    from stillwell._pipeline import Pipeline


def is_stream(data: object) -> bool:
    """Frames in memory export streams too, but keep their kind."""
    return hasattr(data, "__arrow_c_stream__") and not _frames.is_frame(data)


def _pyarrow() -> Any:
    try:
        import pyarrow as pa
    except ImportError as error:
        raise ImportError("an Arrow stream needs pyarrow: pip install pyarrow") from error
    return pa


def _open(data: Any) -> Any:
    pa = _pyarrow()
    if isinstance(data, pa.RecordBatchReader):
        return data  # Through the C interface, its exceptions would lose their types.
    try:
        return pa.RecordBatchReader.from_stream(data)
    except pa.ArrowInvalid as error:
        raise UsageError(
            "expected a stream of rows with named columns of Arrow's types, found "
            f"{type(data).__name__}: {error}"
        ) from error


def _spooled(schema: Any, batches: Iterable[Any]) -> Iterator[Any]:
    """Writes the batches to a temporary file now, and reads them back on demand."""
    pa = _pyarrow()

    def write_then_read() -> Iterator[Any]:
        with tempfile.TemporaryFile() as file:
            with pa.ipc.new_stream(file, schema) as writer:
                for batch in batches:
                    writer.write_batch(batch)
                    file.flush()  # A full disk must show before the commit.
            file.seek(0)
            yield None
            yield from pa.ipc.open_stream(file)

    spool = write_then_read()
    next(spool)
    return spool


class _Schema:
    """The one schema of a stream's result, which follows from the job and the input's schema."""

    def __init__(self, pipeline: Pipeline, given: Any) -> None:
        pa = _pyarrow()

        def has_numbers(kind: Any) -> bool:
            kind = kind.value_type if pa.types.is_dictionary(kind) else kind
            tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
            return pa.types.is_boolean(kind) or any(test(kind) for test in tests)

        self._job = pipeline._job
        self._types = _core.output_types(
            self._job, [field.name for field in given if has_numbers(field.type)]
        )
        self.no_rows = _frames.wrap(pa.Table.from_batches([], given))
        results = pipeline._job_only()._take(self.no_rows, {}, None).with_types(self._types)
        found = results.as_frame(self.no_rows, self._job).schema
        # The row of an alarm or a timer has only its key and its time.
        self.schema = pa.schema([field.with_nullable(True) for field in found], found.metadata)

    def batches(self, results: _frames.Results, rows: _frames.Frame) -> list[Any]:
        pa = _pyarrow()
        table = pa.table(results.with_types(self._types).as_frame(rows, self._job))
        if not len(table):
            return []
        if table.schema.names != self.schema.names:
            for name in sorted(set(table.schema.names) - set(self.schema.names)):
                raise UsageError(
                    f'rows that were held from earlier have a column "{name}", which the stream '
                    "lacks. Drain the pipeline first"
                )
            absent = pa.nulls(len(table))
            columns = [
                table[it] if it in table.schema.names else absent for it in self.schema.names
            ]
            table = pa.table(columns, self.schema.names)
        cast = [self._cast(*pair) for pair in zip(table.columns, self.schema, strict=True)]
        return list(pa.Table.from_arrays(cast, schema=self.schema).to_batches())

    @staticmethod
    def _cast(column: Any, field: Any) -> Any:
        try:
            return column if column.type == field.type else column.cast(field.type)
        except _pyarrow().ArrowException as error:
            raise InputError(
                f'column "{field.name}" of the result does not fit its type, {field.type}: {error}'
            ) from error


class StreamCall:
    """A call of `process` whose rows are taken as its result is read.

    The pipeline refers to it until the stream ends, and it has no reference back, so that a dropped
    pipeline frees its store at once. The pipeline's lock guards its flags.
    """

    def __init__(self, source: Iterable[Any], schema: _Schema, final: bool, commit: bool) -> None:
        self._source = source
        self._schema = schema
        self._final = final
        self._commit = commit
        self._is_started = False
        self._rows_taken = 0
        self._has_lost_rows = False
        self._result: Callable[[], _Result | None] = lambda: None
        # The states have only some of the stream's rows, and no `commit` has accepted that.
        self._is_partial = False

    def __del__(self) -> None:
        if not self._is_started:
            warn(
                "process() was given a stream, but took no row of it: its result was not read, "
                "and the pipeline was not closed"
            )

    def reader(self, pipeline: Pipeline) -> Any:
        result = _Result(pipeline, self)
        self._result = weakref.ref(result)
        return _pyarrow().RecordBatchReader.from_batches(self._schema.schema, result)

    @property
    def is_dropped(self) -> bool:
        return self._result() is None

    def start(self, pipeline: Pipeline) -> Iterator[Any]:
        """The result's batches. The commit comes when a batch after the last is asked for."""
        self._is_started = True
        return self._batches(pipeline)

    def abandon(self) -> bool:
        """For a pipeline that closes. Returns whether its states must be discarded."""
        self._is_started = True
        return self._is_partial

    def make_way(self, pipeline: Pipeline, changes: bool) -> None:
        """Lets another call go next: finishes a stream that is unread, or refuses the call."""
        if not self._is_started:
            self._finish(pipeline)
        elif changes and self._is_partial:
            raise UsageError(
                f"the pipeline has taken only the first {self._rows_taken:,} rows of a stream. "
                "Read the stream's result to its end, call commit() to keep those rows, or open a "
                "new pipeline to go back to the last commit"
            )

    def accept(self) -> None:
        """Lets the rows so far be committed."""
        if self._has_lost_rows:
            raise UsageError(
                "a stream failed with rows taken and not returned, so they cannot be committed. "
                "Open a new pipeline to go back to the last commit"
            )
        self._is_partial = False

    def _finish(self, pipeline: Pipeline) -> None:
        result = self._result()
        try:
            if result is None:
                for _ in self.start(pipeline):
                    pass
            else:
                result.batches = _spooled(self._schema.schema, self.start(pipeline))
        except BaseException as error:
            self._has_lost_rows = self._is_partial
            if result is not None:
                result.error = error
            raise

    def _batches(self, pipeline: Pipeline) -> Iterator[Any]:
        pa = _pyarrow()
        for batch in self._source:
            if len(batch):
                yield from self._take(pipeline, _frames.wrap(pa.Table.from_batches([batch])), False)
        if self._final:
            yield from self._take(pipeline, self._schema.no_rows, True)
        with pipeline._lock:
            self._resume(pipeline)
            if self._commit:
                pipeline._core.commit()
            pipeline._stream = None

    def _resume(self, pipeline: Pipeline) -> None:
        """After a `commit` part-way, other calls may have come between two batches."""
        if pipeline._stream is not self:
            with pipeline._turn():
                pipeline._stream = self

    def _take(self, pipeline: Pipeline, rows: _frames.Frame, final: bool) -> list[Any]:
        first = self._rows_taken
        with pipeline._lock:
            self._resume(pipeline)
            before = pipeline._core.stats()
            try:
                results = pipeline._take(rows, {}, None, final, commit=False)
                pipeline._layout.follow(rows)
                batches = self._schema.batches(results, rows)
            except BaseException as error:
                after = pipeline._core.stats()
                if any(after[count] != before[count] for count in ("rows_in", "rows_out")):
                    self._is_partial = self._has_lost_rows = True
                if isinstance(error, InputError):
                    renumbered(error, lambda row: f"row {first + row} of the stream")
                raise
            self._rows_taken += len(rows)
            self._is_partial = True
        return batches


class _Result:
    """The iterator behind a result. Unlike a generator, it does not end quietly after an error."""

    def __init__(self, pipeline: Pipeline, call: StreamCall) -> None:
        self._pipeline = pipeline
        self._call = call
        self.batches: Iterator[Any] | None = None
        self.error: BaseException | None = None

    def __iter__(self) -> _Result:
        return self

    def __next__(self) -> Any:
        # A spooled result needs no lock, and may be the input of a call that holds it.
        if self.batches is None:
            with self._pipeline._lock:
                if self.batches is None and self.error is None:
                    self.batches = self._call.start(self._pipeline)
        if self.error is not None:
            raise self.error
        assert self.batches is not None
        try:
            return next(self.batches)
        except StopIteration:
            raise
        except BaseException as error:
            self.error = error
            raise


def process(
    pipeline: Pipeline,
    data: Any,
    offsets: dict[str, Any],
    ids: Any,
    final: bool,
    commit: bool,
) -> Any:
    """Returns a `pyarrow.RecordBatchReader`. The caller has the pipeline's turn."""
    pa = _pyarrow()
    pipeline._core.offsets()  # Raises if the pipeline is closed or has failed.
    source = _open(data)
    schema = _Schema(pipeline, source.schema)
    if offsets or ids is not None:
        # The outbox and the ids keep the rows in memory, so nothing is gained by streaming.
        rows = _frames.wrap(source.read_all())
        results = pipeline._take(rows, offsets, ids, final, commit)
        pipeline._layout.follow(rows)
        return pa.RecordBatchReader.from_batches(schema.schema, schema.batches(results, rows))
    if is_instance(data, "duckdb", "DuckDBPyRelation"):
        # A connection runs one query at a time, and the next may be the one that reads the result.
        source = _spooled(source.schema, source)
    if commit:
        pipeline._core.commit()  # Earlier calls must not be discarded with a stream that stops.
    pipeline._stream = StreamCall(source, schema, final, commit)
    return pipeline._stream.reader(pipeline)
