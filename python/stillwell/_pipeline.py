"""Keyed stages over frames and files, with exactly-once commit."""

from __future__ import annotations

import contextlib
import copy
import datetime
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias, TypeVar, overload

import numpy as np

from stillwell import _arrow_stream, _core, _forecast, _frames, _html
from stillwell._columns import import_key, key_text
from stillwell._ends import Publisher, Sink, Source, adapt_inputs, adapt_output, describe_outputs
from stillwell._errors import UsageError, warn
from stillwell._job_file import JobFile
from stillwell._operator import Duration, StageLike, Time, from_description
from stillwell._rows import Rows, sql_parameters
from stillwell._settings import job_settings, takes_settings
from stillwell._stages import describe_stages, operator_description
from stillwell._values import as_names, fixed_place, plain

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from stillwell._setting_types import JobSettings

StrPath: TypeAlias = str | os.PathLike[str]
Format: TypeAlias = Literal["csv", "tsv", "jsonl", "parquet", "arrow"]
Workers: TypeAlias = int | Literal["auto"]


class _ArrowStream(Protocol):
    def __arrow_c_stream__(self) -> object: ...


class _InMemory(Protocol):
    def __array__(self) -> Any: ...


FrameT = TypeVar("FrameT", bound=Mapping[Any, Any] | _InMemory)


def _refuse_dates(rows: _frames.Frame, time: object) -> None:
    """A frame's date is midnight in UTC, which in another zone may be on the day before."""
    if not isinstance(time, str) or time not in rows.names or not len(rows):
        return
    first = rows.cell(rows.names.index(time), 0)
    first = first.item() if isinstance(first, np.datetime64) else first
    if type(getattr(first, "as_py", lambda: first)()) is datetime.date:
        raise UsageError(
            f'column "{time}" has dates, which are the same in every zone. Leave out timezone'
        )


class Pipeline:
    """Runs stages over rows, with one state for each key and stage.

    Each stage reads input columns, or those of earlier stages. The job's settings, such as `key`
    and `time`, are keyword arguments with the names that they have in a job file.

    `outputs` are where `run` writes if it is given no output, all in one commit. Each is a dict of
    `to`, which is a path or a URL, and optionally its own `where`, `columns` and `format`.

    `store` is a folder or a postgresql:// URL. With a store, states and positions are committed
    together, and a new pipeline resumes from the last commit. If the job has changed, `evolve`
    keeps the states where that is valid, and `reset` names the stages whose states to drop.

    `rejects` is a file for bad rows; without it they raise `InputError`. `overwrite` replaces that
    file if it does not match the last commit. In the rejects, a cell that a spreadsheet would run
    as a formula gets a leading apostrophe. `guard_formulas` does the same in the output of `run`.

    Calls from several threads are serialised, except for `rescale` and `workers`.
    """

    @takes_settings
    def __init__(
        self,
        *,
        stages: Mapping[str, StageLike],
        outputs: Sequence[Mapping[str, Any]] | None = None,
        store: StrPath | None = None,
        evolve: bool = False,
        reset: str | Sequence[str] | None = None,
        rejects: StrPath | None = None,
        overwrite: bool = False,
        guard_formulas: bool = False,
        **settings: Unpack[JobSettings],
    ) -> None:
        if not isinstance(stages, Mapping):
            raise UsageError('stages must be a dict, as in {"average": sw.Mean().on("temp")}')
        self._job = job_settings(settings)
        self._job["stages"] = describe_stages(stages)
        self._job["outputs"] = describe_outputs(outputs or [])
        self._core = _core.Pipeline(
            self._job,
            None if store is None else os.fsencode(store),
            None if rejects is None else os.fsencode(fixed_place(rejects)),
            overwrite,
            evolve,
            as_names(reset),
        )
        self._guard_formulas = guard_formulas
        self._file = JobFile()
        self._has_window = any(it.get("op") == "window" for it in self._job["stages"])
        self._reads = self._core.reads()
        own_keys = [name for stage in self._job["stages"] for name in stage.get("by", ())]
        self._key_columns = self._job["key"] + own_keys
        self._ops = {stage["op"] for stage in self._job["stages"]}
        self._is_drained = False
        self._layout = _forecast.Layout([*self._key_columns, *as_names(self._job["time"])])
        self._lock = threading.RLock()
        self._stages = dict(stages)
        self._store = None if store is None else _core.store_name(os.fsencode(store))
        self._is_open = True
        self._stream: _arrow_stream.StreamCall | None = None
        self._core.give_warnings()

    @classmethod
    def from_job(cls, job: StrPath, **options: Any) -> Pipeline:
        """A pipeline from a job file's path or text. `options` are the constructor's.

        They override the file, whose `state` is the `store`. The file's `input`, `follow` and the
        like are the defaults of `run`.
        """
        file = JobFile.read(job)
        pipeline = cls(**file.arguments(options))
        pipeline._file = file
        return pipeline

    def to_job(self, path: StrPath | None = None) -> str:
        """Returns the equivalent job file's text, and writes it to `path` if given."""
        text = _core.format_job(self._job, self._file.run)
        if path is not None:
            Path(path).write_text(text, encoding="utf-8")
        return text

    def _job_only(self) -> Pipeline:
        """A new pipeline with this one's job, and no states, store or rejects."""
        new = copy.copy(self)
        new._job = self._job | {"memory_limit": None}
        new._core = _core.Pipeline(new._job, None, None, False, False, [])
        new._lock, new._store, new._stream = threading.RLock(), None, None
        return new

    def _refuse_store(self, reason: str) -> None:
        if self._store is not None:
            raise UsageError(f"{reason}, so the pipeline may have no store")

    @contextlib.contextmanager
    def _turn(self, changes: bool = True) -> Iterator[None]:
        """Holds the lock for a call, which comes after any stream that `process` was given."""
        with self._lock:
            if self._stream is not None:
                self._stream.make_way(self, changes)
            yield

    @overload
    def process(
        self,
        frame: FrameT,
        *,
        offsets: Mapping[str, Any] | None = None,
        ids: Any = None,
        final: bool = False,
        commit: bool = True,
    ) -> FrameT: ...

    @overload
    def process(
        self,
        frame: _ArrowStream,
        *,
        offsets: Mapping[str, Any] | None = None,
        ids: Any = None,
        final: bool = False,
        commit: bool = True,
    ) -> Any: ...

    def process(
        self,
        frame: Any,
        *,
        offsets: Mapping[str, Any] | None = None,
        ids: Any = None,
        final: bool = False,
        commit: bool = True,
    ) -> Any:
        """Processes a frame's rows in order, and returns the emitted rows with the stages' columns.

        The frame is a dict of arrays, or a pandas, Polars or Arrow frame. The result is of the same
        kind. If the job has a window, the result has only the key and time columns and the outputs.
        A bad row goes to the rejects. Without rejects it raises, and no row is applied.

        `offsets` are the caller's source positions after the frame; the result then stays in
        `pending` until it is confirmed. `ids` has an id for each row: a repeated id changes
        nothing, and returns the rows that it released the first time. `final` also drains, and
        returns the rows in arrival order. With a store the call is durable on return, unless
        `commit` is False, which leaves its changes to the next commit.

        Any other object with `__arrow_c_stream__`, such as a DuckDB relation, gives a
        `pyarrow.RecordBatchReader`. Its rows are processed a batch at a time as that is read, and
        committed at its end. If reading has not begun by the pipeline's next call, that call
        processes the stream first. With `offsets` or `ids`, a stream is read whole, as one frame.
        """
        places = plain(offsets or {})
        if not isinstance(places, dict) or not all(isinstance(name, str) for name in places):
            raise UsageError('offsets must be a dict whose keys are texts, as in {"orders": 1200}')
        with self._turn():
            if _arrow_stream.is_stream(frame):
                return _arrow_stream.process(self, frame, places, ids, final, commit)
            rows = _frames.wrap(frame, self._reads)
            results = self._take(rows, places, ids, final, commit)
        self._layout.follow(rows)
        return results.as_frame(rows, self._job)

    def _take(
        self,
        rows: _frames.Frame,
        places: dict[str, Any],
        ids: Any,
        final: bool = False,
        commit: bool = True,
    ) -> _frames.Results:
        id_column = None if ids is None else import_key("ids", ids)
        if self._job["timezone"] and self._has_window:
            _refuse_dates(rows, self._job["time"])
        with self._lock:
            results = self._core.process(
                _frames.Reader(rows, self._key_columns), places, id_column, final, commit
            )
            self._is_drained = final or (self._is_drained and not len(rows))
            self._core.give_warnings()
        return _frames.Results(*results)

    def drain(self) -> Any:
        """Releases all held rows and open windows, fires all timers, commits, and returns the rows.

        The result is the kind of frame that the rows arrived in, or a dict for rows from a file.
        Once `offsets` or `ids` have been used, the rows stay in `pending` until confirmed.
        """
        with self._turn():
            results = self._core.drain()
            self._is_drained = True
            return self._as_frame(results)

    def advance(self, time: Time, *, commit: bool = True) -> Any:
        """Moves the stream clock forward to `time`, and returns the rows that become due.

        `time` has any form that the job's time column could have. The result is as for `drain`.
        """
        is_formatted = not isinstance(time, (datetime.date, np.datetime64))
        with self._turn():
            return self._as_frame(self._core.advance(time, is_formatted, commit))

    def release_idle(self, *, commit: bool = True) -> Any:
        """Like `drain`, but only for the held rows of keys that were idle for `idle_timeout`."""
        with self._turn():
            return self._as_frame(self._core.release_idle(commit))

    @property
    def pending(self) -> Any:
        """The rows that were returned and not yet confirmed, as one frame, or else None."""
        with self._turn(changes=False):
            results = self._core.pending()
        rows = _frames.Results(*results).rows
        is_empty = rows is None or ("window" in self._ops and not len(rows))
        return None if is_empty else self._as_frame(results)

    def confirm(self, *, commit: bool = True) -> None:
        """Marks all pending rows as delivered."""
        with self._turn():
            self._core.confirm(commit)

    def commit(self) -> None:
        """Commits the changes of all uncommitted calls, and the rows read so far of a stream."""
        with self._turn(changes=False):
            if self._stream is not None:
                self._stream.accept()
            self._core.commit()

    def _as_frame(self, results: tuple[Any, ...]) -> Any:
        return _frames.Results(*results).as_frame(None, self._job)

    def run(
        self,
        input: StrPath | Source | Sequence[StrPath | Source] | None = None,  # noqa: A002
        output: StrPath | Sink | Publisher | None = None,
        *,
        input_format: Format | None = None,
        output_format: Format | None = None,
        encoding: str | None = None,
        delimiter: str | None = None,
        quoting: Literal["standard", "none"] | None = None,
        decimal: Literal[".", ","] | None = None,
        missing: str | Sequence[str] | None = None,
        column_names: Sequence[str] | None = None,
        commit_interval: Duration | None = None,
        keep_open: bool | None = None,
        follow: bool | None = None,
        new_input: bool = False,
        overwrite: bool = False,
    ) -> dict[str, Any]:
        """Runs from the inputs to the output as the command does, and returns `stats`.

        An input is a file, a folder, a glob, a kafka:// URL or a `Source`. Several inputs are
        merged by time. Held rows are drained at the end of the input, unless `keep_open` or
        `follow` is set. The run resumes from the committed positions. A bad row, or Ctrl-C, raises
        after the rows before it are committed. Without `output`, it writes to the job's `outputs`.
        An argument that is None comes from the job file, if there is one. The default
        `commit_interval` is 100ms.

        A file is UTF-8 unless it has a byte order mark or `encoding` is given. Its `delimiter` and
        `decimal` mark are detected unless given. `missing` adds spellings of a missing value. With
        `quoting="none"`, a quote is an ordinary character. `column_names` are for a file that has
        no header.
        """
        if output is None and not self._job["outputs"]:
            raise UsageError("give run an output, or give the pipeline outputs")
        given = {
            "input": input,
            "input_format": input_format,
            "output_format": output_format,
            "encoding": encoding,
            "delimiter": delimiter,
            "quoting": quoting,
            "decimal": decimal,
            "missing": missing,
            "column_names": column_names,
            "guard_formulas": self._guard_formulas,
            "commit_interval": plain(commit_interval),
            "keep_open": keep_open,
            "follow": follow,
            "new_input": new_input,
            "overwrite": overwrite,
        }
        settings = self._file.run_arguments(given)
        inputs = adapt_inputs(settings.pop("input"), self._key_columns)
        with self._turn():
            self._is_drained = False
            self._core.run(inputs, adapt_output(output), settings)
            self._is_drained = not (settings["keep_open"] or settings["follow"])
            self._core.give_warnings()
            return self.stats

    def rescale(self, workers: Workers) -> dict[str, Any]:
        """Changes the number of workers from the next batch on, and reports the shards moved.

        Any thread may call it, also during `run` or `process`.
        """
        return self._core.rescale(plain(workers))

    @property
    def workers(self) -> dict[str, Any]:
        """The number of workers, each one's shards and share of recent rows, and any hot key."""
        return self._core.workers()

    @property
    def offsets(self) -> dict[str, Any]:
        """The latest of each offset given to `process`: after a restart, where to resume."""
        with self._turn(changes=False):
            return self._core.offsets()

    @property
    def stats(self) -> dict[str, Any]:
        """Counters since the pipeline was opened, and its current status."""
        with self._lock:
            if self._stream is not None and self._stream.is_dropped:
                self._stream.make_way(self, changes=False)
            return self._core.stats()

    def state(self, *key: object) -> dict[str, dict[str, Any]]:
        """A key's states by stage. Give a value for each key column; KeyError if it is unknown."""
        parts = [key_text(part) for part in key]
        with self._turn(changes=False):
            states = self._core.state(parts)
        if states is None:
            raise KeyError(key[0] if len(key) == 1 else key)
        return states

    def model(self, stage: str, *key: object) -> Any:
        """A copy of a stage's operator with a key's current state, to predict, forecast or merge.

        Give a value for each key column; KeyError if it is unknown. The copy reads a frame by the
        stage's column names.
        """
        described = self._operator_stage(stage)
        with self._turn(changes=False):
            saved = self._core.save(stage, [key_text(part) for part in key])
        if saved is None:
            raise KeyError(key[0] if len(key) == 1 else key)
        inputs = described.get("input", [])
        model = from_description(operator_description(described), saved, len(inputs))
        model._stream.names = model._stream.names_for(dict.fromkeys(inputs)) or inputs
        return model

    def forecast(
        self,
        stage: str,
        steps: int | Duration = 1,
        *,
        level: float | None = None,
        every: Duration | None = None,
    ) -> Any:
        """Every key's forecast from a stage, as the kind of frame last processed, or as a dict.

        The columns are the key's; `step`, from 1; the time, if the model measures time; and those
        of `Operator.forecast`, which explains the arguments. Keys and datetimes have that frame's
        types. Before any frame, keys are texts and times are in UTC.
        """
        described = self._operator_stage(stage)
        with self._turn(changes=False):
            keys = self._core.keys(stage)
            blank = _core.Stream(operator_description(described), len(described.get("input", [])))
            states = ((key, saved) for key in keys if (saved := self._core.save(stage, key)))
            names = as_names(described.get("by", self._job["key"]))
            time = [*as_names(self._job["time"]), "time"][0]
            columns = _forecast.table(blank, states, names, time, steps, level, every)
        return self._layout.frame_of(columns, names, time)

    def _operator_stage(self, stage: str) -> dict[str, Any]:
        described: dict[str, Any] = next((s for s in self._job["stages"] if s["name"] == stage), {})
        if (op := described.get("op")) in ("stateful_map", "window", "silence", "lookup"):
            kind = str(op).replace("_", " ")
            raise UsageError(f'stage "{stage}" is a {kind}; `state` shows its state')
        return described

    def sql(self, statement: str, parameters: Sequence[Any] = (), *, dry_run: bool = False) -> Rows:
        """Like `open_state(store).sql`, on the last commit. An edit first commits earlier calls."""
        with self._turn():
            return Rows(*self._core.sql(statement, sql_parameters(parameters), dry_run))

    def close(self) -> None:
        """Commits any uncommitted calls and releases the store. Held rows stay in the store."""
        self._close(True)

    def _close(self, is_clean: bool) -> None:
        with self._lock:
            try:
                if self._stream is not None and is_clean:
                    self._stream.make_way(self, changes=False)
            finally:
                is_partial = self._stream is not None and self._stream.abandon()
                self._stream = None
                self._core.close(is_clean and not is_partial)
                was_open, self._is_open = self._is_open, False
            stats = self.stats
        if is_partial and is_clean and self._store is not None:
            warn("a stream's result was not read to its end, so its rows were not committed")
        waiting = [_html.counted(stats["rows_held"], "held row")] if stats["rows_held"] else []
        # A silence keeps its timers through a drain. Open windows count as timers.
        may_emit = self._ops & {"window", "silence", "stateful_map"}
        if stats["timers"] and may_emit and not self._is_drained:
            others = " or timers" if self._ops & {"silence", "stateful_map"} else ""
            timers = _html.counted(stats["timers"], "timer")
            waiting.append(f"open windows{others}" if "window" in self._ops else timers)
        if was_open and is_clean and not is_partial and self._store is None and waiting:
            warn(
                f"the pipeline was closed with {' and '.join(waiting)}, and has no store to keep "
                "them. Call drain() first, or give final=True to the last process()"
            )

    def _counts(self) -> str:
        """Never waits for another thread's call, which may be a run that does not end."""
        if not self._lock.acquire(blocking=False):
            return "running"
        try:
            stats = self._core.stats()
        except UsageError:  # A handler has asked, in the middle of a call.
            return "running"
        finally:
            self._lock.release()
        counts = [_html.counted(stats["rows_in"], "row") + " in", f"{stats['rows_out']:,} out"]
        counts += [
            f"{stats[f'rows_{n}']:,} {n}" for n in ("held", "rejected") if stats[f"rows_{n}"]
        ]
        return ", ".join([*counts, _html.counted(stats["keys"], "key")])

    def _title(self) -> str:
        given = {"key": self._job["key"], "time": self._job["time"], "store": self._store}
        settings = "".join(f" {name}={value!r}" for name, value in given.items() if value)
        return f"Pipeline{settings}: {self._counts()}"

    def __repr__(self) -> str:
        stages = "".join(f"\n  {name}: {stage!r}" for name, stage in self._stages.items())
        return f"<{self._title()}{stages}>"

    def _repr_html_(self) -> str:
        rows = [(name, repr(stage)) for name, stage in self._stages.items()]
        return _html.table(self._title(), ["stage", "operator"], rows)

    def __enter__(self) -> Pipeline:
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        """Closes the pipeline. After an exception, uncommitted calls are discarded."""
        self._close(kind is None)
