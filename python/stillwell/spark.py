"""A pipeline's job on a Spark DataFrame. Spark keeps each key's state, in its own checkpoints."""

import json
import weakref
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame, functions, types
from pyspark.sql.streaming.listener import StreamingQueryListener
from pyspark.sql.streaming.state import GroupState, GroupStateTimeout

from stillwell import _core
from stillwell._columns import json_text
from stillwell._errors import UsageError, warn
from stillwell._frames.base import as_texts
from stillwell._frames.pandas import arrays_of
from stillwell._pipeline import Pipeline
from stillwell._step import Step
from stillwell._values import as_names

__all__ = ["apply"]

_TYPES = {
    "float64": types.DoubleType(),
    "int64": types.LongType(),
    "bool": types.BooleanType(),
    "text": types.StringType(),
    "time": types.TimestampType(),
    "value": types.StringType(),
    "repeated_text": types.StringType(),
}
_EXACT = (types.LongType, types.IntegerType, types.ShortType, types.ByteType, types.TimestampType)
# pandas has no NaN apart from null, no far dates, and no zones inside a struct. So a column of any
# type but these goes through the step as JSON, under this name and its place.
_SAFE = (types.IntegralType, types.StringType, types.BooleanType, types.BinaryType, types.NullType)
_FLOATS = (types.FloatType, types.DoubleType)  # Only their NaN needs it.
_AS_JSON = "_stillwell_json"
_JSON_OPTIONS = {
    "timeZone": "UTC",
    "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
    "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
}


def apply(
    pipeline: Pipeline,
    frame: DataFrame,
    *,
    order_by: str | Sequence[str] | None = None,
    watermark: str | None = None,
    rejects: str | None = None,
    evolve: bool = False,
    reset: str | Sequence[str] | None = None,
) -> DataFrame:
    """The frame's rows with the stages' columns. A batch is drained; a stream is in append mode.

    Spark keeps no order, so each key's rows of a batch or micro-batch are sorted: by `order_by`, or
    else by the job's time. With `watermark`, such as "10 minutes", a quiet key's windows close, its
    timers fire and its held rows leave; but Spark then drops the rows that come later than that. A
    job with a window gives only the key and time columns and the outputs.

    A bad row fails the query, unless `rejects` names a further column. It then becomes a row with
    only its key, and with the reason and its text as JSON in that column.
    """
    step = Step(pipeline, rejects=rejects is not None, evolve=evolve, reset=reset)
    settings, outputs = step._settings, _output_types(pipeline, frame)
    extra = {} if rejects is None else {rejects: "text"}
    order = as_names(order_by)
    _check(step, frame, order, [*step._adds, *extra], watermark)
    if frame.isStreaming and watermark is None:
        _check_without_watermark(pipeline._ops)
    added = [(name, _TYPES[kind]) for name, kind in [*outputs.items(), *extra.items()]]
    own = [(field.name, field.dataType) for field in frame.schema.fields]
    # A timer's row gets its key and its time from the step, so those must go through it typed.
    typed = [*settings["key"], *as_names(settings["time"])]
    as_json = {
        name: f"{_AS_JSON}{i}"
        for i, (name, kind) in enumerate(own)
        if name not in typed and not isinstance(kind, _SAFE) and _fits_json(kind)
    }
    has_maps = "stateful_map" in pipeline._ops
    unread = [
        name
        for name, kind in own
        if name in as_json and not (has_maps or name in step._reads or isinstance(kind, _FLOATS))
    ]
    texts = [(name, types.StringType()) for name in as_json.values()]
    inputs = own + texts
    if "window" in pipeline._ops:
        kept = [*settings["key"], as_names(settings["time"])[0]]
        own, texts = [(name, kind) for name, kind in own if name in kept], []
    schema = types.StructType([types.StructField(*field) for field in own + texts + added])
    keyed = _KeyedStep(step, inputs, schema, as_json, outputs, rejects, watermark is not None)

    keys = [_column(frame, name) for name in settings["key"]] or [functions.lit(0)]
    sent = _for_pandas(frame, as_json, unread) | _sort_keys(frame, order, settings["time"])
    sent |= {f"key{i}": key for i, key in enumerate(keys)}
    if watermark is not None:
        sent["stamp"] = _column(frame, settings["time"])
    rows = frame.select([column.alias(name) for name, column in sent.items()])
    timeout = GroupStateTimeout.NoTimeout
    if watermark is not None:
        rows, timeout = rows.withWatermark("stamp", watermark), GroupStateTimeout.EventTimeTimeout
    elif settings["idle_timeout"] is not None:
        timeout = GroupStateTimeout.ProcessingTimeTimeout
        _EndsAvailableNow.install(frame.sparkSession)
    groups = rows.groupBy([f"key{i}" for i in range(len(keys))])
    if frame.isStreaming:
        result = groups.applyInPandasWithState(
            keyed.next, schema, "state binary", "append", timeout
        )
    else:
        result = groups.applyInPandas(lambda rows: keyed.whole(rows), schema)
    result = result.select(
        [_from_json(result, name, kind, as_json.get(name)) for name, kind in own + added]
    )
    if settings["columns"] is None:
        return result
    return result.select([_column(result, name) for name in [*settings["columns"], *extra]])


def _check(
    step: Step, frame: DataFrame, order: list[str], added: list[str], watermark: str | None
) -> None:
    time = step._settings["time"]
    if not order and time is None:
        raise UsageError("Spark keeps no order: give the job a time column, or give order_by")
    for name in [*step._reads, *order]:
        if name not in frame.columns:
            raise UsageError(f'there is no column "{name}"; the frame has {frame.columns}')
    for name in added:
        if [*frame.columns, *added].count(name) > 1:
            raise UsageError(f'there is already a column "{name}"')
    if isinstance(time, list) and not order:
        raise UsageError("the job's time is in two columns, so give order_by")
    if isinstance(time, str) and isinstance(frame.schema[time].dataType, types.IntegralType):
        step._check_unit()
    if watermark is None:
        return
    if not isinstance(time, str) or frame.schema[time].dataType != types.TimestampType():
        raise UsageError("a watermark needs a job whose time column is a timestamp")
    if step._settings["idle_timeout"] is not None:
        raise UsageError("Spark has one timeout for each key: give watermark or idle_timeout")


def _check_without_watermark(ops: set[str]) -> None:
    if "silence" in ops:
        raise UsageError(
            "on a stream, a silence needs a watermark, since nothing else wakes a silent key: "
            'give one, as in watermark="1 minute"'
        )
    if "window" in ops:
        warn(
            "without a watermark, only a key's own rows close its windows, so a quiet key's last "
            'window stays open. Give one, as in watermark="1 minute"'
        )


def _output_types(pipeline: Pipeline, frame: DataFrame) -> dict[str, str]:
    """The types of the outputs that leave. One that repeats values is text, unless of numbers."""
    countable = (types.NumericType, types.BooleanType)
    numbers = [it.name for it in frame.schema.fields if isinstance(it.dataType, countable)]
    return _core.output_types(pipeline._job, numbers)


def _column(frame: DataFrame, name: str) -> Any:
    return frame["`" + name.replace("`", "``") + "`"]


def _fits_json(kind: types.DataType) -> bool:
    if isinstance(kind, types.StructType):
        return all(_fits_json(field.dataType) for field in kind.fields)
    if isinstance(kind, types.MapType):
        return kind.keyType == types.StringType() and _fits_json(kind.valueType)
    if isinstance(kind, types.ArrayType):
        return _fits_json(kind.elementType)
    dates = (types.DateType, types.TimestampType, types.TimestampNTZType)
    return isinstance(kind, (*_SAFE, *dates, types.FractionalType))


def _from_json(frame: DataFrame, name: str, kind: types.DataType, text: str | None) -> Any:
    cells = _column(frame, name)
    if text is None:
        return cells
    wrapper = types.StructType([types.StructField("it", kind)])
    parsed = functions.from_json(frame[text], wrapper, _JSON_OPTIONS)["it"]
    return functions.coalesce(parsed, cells).alias(name)


def _for_pandas(frame: DataFrame, as_json: dict[str, str], unread: list[str]) -> dict[str, Any]:
    """Spark would turn integers with a null into floats, and times into the session's zone."""
    sent = {}
    for i, field in enumerate(frame.schema.fields):
        cells = _column(frame, field.name)
        if field.name in as_json:
            place = len(frame.columns) + list(as_json).index(field.name)
            text = functions.to_json(functions.struct(cells.alias("it")), _JSON_OPTIONS)
            is_float = isinstance(field.dataType, _FLOATS)
            sent[f"cell{place}"] = (
                functions.when(functions.isnan(cells), text) if is_float else text
            )
        if field.name in unread:
            cells = functions.lit(None).cast(field.dataType)
        if isinstance(field.dataType, _EXACT):
            sent[f"null{i}"] = cells.isNull()
            is_time = isinstance(field.dataType, types.TimestampType)
            whole = functions.unix_micros(cells) if is_time else cells.cast("long")
            cells = functions.coalesce(whole, functions.lit(0))
        sent[f"cell{i}"] = cells
    return sent


def _sort_keys(frame: DataFrame, order: list[str], time: str) -> dict[str, Any]:
    keys = []
    for name in order or [time]:
        cells, kind = _column(frame, name), frame.schema[name].dataType
        if isinstance(kind, types.TimestampType):
            keys.append(functions.unix_micros(cells))
        elif isinstance(kind, types.StringType) and name == time:
            keys += [cells.try_cast("double"), functions.unix_micros(cells.try_cast("timestamp"))]
        keys.append(cells)
    # Break ties by the rows' contents, so that a retried task gives the same result.
    whole = functions.struct([_column(frame, name) for name in frame.columns])
    keys.append(functions.xxhash64(functions.to_json(whole)))
    return {f"order{i}": key for i, key in enumerate(keys)}


def _joined(parts: list[pd.DataFrame]) -> pd.DataFrame:
    return parts[0] if len(parts) == 1 else pd.concat(parts)


def _order_of(sent: pd.DataFrame, first: Any) -> Any:
    """The rows' places in sorted order. The later sort keys are read only if the first has ties."""
    if isinstance(first, np.ndarray) and first.dtype.kind in "if":
        order = first.argsort()
        ranked = first[order]
        if (ranked[1:] > ranked[:-1]).all():
            return order
    keys = [name for name in sent.columns if name.startswith("order")]
    return sent.reset_index(drop=True).sort_values(keys).index.to_numpy()


def _with_nulls(cells: Any, is_null: Any, kind: types.DataType) -> Any:
    """Undoes what `_for_pandas` does to integers and times."""
    whole = np.asarray(cells, np.int64)
    if not isinstance(kind, types.TimestampType):
        return pd.arrays.IntegerArray(whole, is_null)
    times = np.where(is_null, np.datetime64("NaT", "us"), whole.view("M8[us]"))
    return pd.array(times).tz_localize("UTC")


class _EndsAvailableNow(StreamingQueryListener):  # type: ignore[misc]
    """Lets a query with `idle_timeout` end under the trigger `availableNow`.

    Spark runs empty micro-batches for ever if a state can time out by the wall clock. They release
    the rows of a stream that has gone quiet, so they are turned off for that trigger alone.
    """

    _sessions: ClassVar["weakref.WeakSet[Any]"] = weakref.WeakSet()

    def __init__(self, session: Any) -> None:
        self._streams = session._jsparkSession.streams()

    @classmethod
    def install(cls, session: Any) -> None:
        if session not in cls._sessions and hasattr(session, "_jsparkSession"):
            cls._sessions.add(session)
            session.streams.addListener(cls(session))

    def onQueryStarted(self, event: Any) -> None:  # noqa: N802
        query = self._streams.get(str(event.id)).streamingQuery()
        is_bounded = "AvailableNow" in query.trigger().toString()
        if is_bounded and "ProcessingTimeTimeout" in query.analyzedPlan().toString():
            settings = query.sparkSessionForStream().conf()
            settings.set("spark.sql.streaming.noDataMicroBatches.enabled", "false")

    def onQueryProgress(self, event: Any) -> None:  # noqa: N802
        pass

    def onQueryTerminated(self, event: Any) -> None:  # noqa: N802
        pass


@dataclass(frozen=True)
class _KeyedStep:
    """What runs on the executors."""

    step: Step
    inputs: list[tuple[str, types.DataType]]
    schema: types.StructType
    as_json: dict[str, str]
    outputs: dict[str, str]
    rejects: str | None
    has_watermark: bool

    def whole(self, sent: pd.DataFrame) -> pd.DataFrame:
        rows = self._restored(sent)
        done = self.step(None, rows, final=True)
        key = rows.iloc[0][self.step._settings["key"]] if done.rejects else {}
        return self._for_spark(done.rows, done.rejects, key)

    def next(
        self, key: Any, parts: Iterable[pd.DataFrame], state: GroupState
    ) -> Iterator[pd.DataFrame]:
        before = state.get[0] if state.exists else None
        mark = state.getCurrentWatermarkMs() if self.has_watermark else 0
        rows = None if state.hasTimedOut else self._restored(_joined(list(parts)))
        done = self.step(
            before,
            rows,
            watermark=np.datetime64(mark, "ms") if mark > 0 else None,
            idle=state.hasTimedOut and not self.has_watermark,
        )
        if not done.state:
            state.remove()
        else:
            state.update((done.state,))
            idle = self.step._idle_milliseconds
            if self.has_watermark and done.timers:
                due = int(done.timers[0].astype("M8[ms]").astype(np.int64))
                state.setTimeoutTimestamp(max(due, mark + 1))
            elif idle is not None and done.held:
                state.setTimeoutDuration(idle)
        keys = dict(zip(self.step._settings["key"], key, strict=False))
        yield self._for_spark(done.rows, done.rejects, keys)

    def _restored(self, sent: pd.DataFrame) -> pd.DataFrame:
        arrays = dict(zip(sent.columns.tolist(), arrays_of(sent), strict=True))
        order = _order_of(sent, arrays["order0"])
        columns = {}
        for i, (name, kind) in enumerate(self.inputs):
            cells = arrays[f"cell{i}"].take(order)
            if isinstance(kind, _EXACT):
                cells = _with_nulls(cells, np.asarray(arrays[f"null{i}"], bool)[order], kind)
            # pandas would infer another type for an array of objects.
            columns[name] = pd.Series(cells, dtype=object) if cells.dtype == object else cells
        return pd.DataFrame(columns, copy=False)

    def _for_spark(self, left: Any, rejects: list[dict[str, str]], key: Any) -> pd.DataFrame:
        rows = left if isinstance(left, pd.DataFrame) else pd.DataFrame(left)
        rows.index = pd.RangeIndex(len(rows))
        for name, kind in self.outputs.items():
            if kind == "value" and name in rows:
                rows[name] = [None if it is None else json_text(it) for it in rows[name]]
            elif kind == "time" and name in rows:
                rows[name] = pd.to_datetime(rows[name], utc=True)
            elif kind == "repeated_text" and name in rows:
                rows[name] = pd.Series(as_texts(rows[name]), dtype=object)
            elif kind == "float64" and name in rows and rows[name].dtype != np.float64:
                rows[name] = rows[name].astype("float64")
        for name, text in self.as_json.items():
            if name in rows and text in rows and rows[name].dtype.kind != "f":
                rows[name] = rows[name].astype(object).where(rows[text].isna(), None)
        if rejects:
            bad = pd.DataFrame([{**key, self.rejects: json.dumps(it)} for it in rejects])
            rows = pd.concat([rows.astype(object), bad.astype(object)], ignore_index=True)
            rows = rows.where(rows.notna(), None)
        names = self.schema.names
        if rows.columns.tolist() == names:
            return rows
        absent = pd.Series(np.full(len(rows), None), dtype=object)
        return pd.DataFrame({name: rows.get(name, absent) for name in names}, copy=False)
