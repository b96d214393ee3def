"""Forecast paths and intervals, for an operator or for all of a pipeline's keys."""

import contextlib
import datetime
import numbers
from collections.abc import Iterable
from statistics import NormalDist
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stillwell import _core, _frames
from stillwell._cells import is_null
from stillwell._errors import UsageError
from stillwell._frames.base import Earlier, Notes
from stillwell._frames.dicts import DictFrame
from stillwell._values import plain

Path: TypeAlias = dict[str, NDArray[Any]]

MOST_STEPS = 1_000_000


def offsets(stream: _core.Stream, horizon: Any, every: Any) -> range | None:
    """The nanoseconds from the last row to each entry of a path over time, or else None."""
    horizon = plain(horizon)
    is_count = isinstance(horizon, int) and not isinstance(horizon, bool)
    every = plain(every)
    if every is None and is_count:
        every = stream.description().get("step")
    model = stream.description()
    is_untimed = model["op"] == "holt_winters" and "step" not in model
    if is_untimed and (every is not None or isinstance(horizon, str)):
        raise UsageError(
            'holt_winters needs `step`, such as step="1h", to forecast over time. '
            "Without it, give a number of rows, and no `every`"
        )
    if model["op"] == "kalman" and every is not None:
        raise UsageError("kalman forecasts a number of rows, and takes no `every`; kinematic does")
    if every is None:
        return None
    if not isinstance(every, str) or (step := _core.parse_duration(every)) <= 0:
        raise UsageError(f'every must be a positive duration such as "1h", not {every!r:.80}')
    count = _core.parse_duration(horizon) // step if isinstance(horizon, str) else horizon
    if not isinstance(count, int) or not 1 <= count <= MOST_STEPS or count * step >= 2**63:
        raise UsageError(f"horizon must be 1 to {MOST_STEPS:,} steps of {every}, not {horizon!r}")
    return range(step, count * step + 1, step)


def path(stream: _core.Stream, horizon: Any, level: float | None, every: Any) -> Path:
    """The forecast's columns. With `level`, they include the readings and their bounds."""
    if level is not None and not (isinstance(level, numbers.Real) and 0 < level < 1):
        raise UsageError(f"level must be a number in (0, 1), such as 0.95, not {level!r:.80}")
    ahead = offsets(stream, horizon, every)
    horizons = [plain(horizon)] if ahead is None else [f"{it}ns" for it in ahead]
    parts = [stream.forecast(it) for it in horizons]
    columns = {name: np.array([x for it in parts for x in it[name]], float) for name in parts[0]}
    variance = columns.pop("forecast_var", None)
    if "value" in columns:
        columns = {"forecast": columns["value"]}
    if level is None:
        return columns

    if variance is not None:
        readings = {"": (next(iter(columns.values())), variance)}
    else:
        sensors = [name.removeprefix("z_var") for name in columns if name.startswith("z_var")]
        readings = {it: (columns[f"z{it}"], columns[f"z_var{it}"]) for it in sensors}
    if not readings:
        raise UsageError(f"{stream.description()['op']} has no forecast intervals")
    width = -NormalDist().inv_cdf((1 - level) / 2)
    for sensor, (mean, var) in readings.items():
        columns[f"forecast{sensor}"] = mean
        columns[f"lower{sensor}"] = mean - width * np.sqrt(var)
        columns[f"upper{sensor}"] = mean + width * np.sqrt(var)
    return columns


def table(
    blank: _core.Stream,
    states: Iterable[tuple[list[str], bytes]],
    key_columns: list[str],
    time_column: str,
    horizon: Any,
    level: float | None,
    every: Any,
) -> Path:
    """Every key's path, one after another. Each saved state is loaded into `blank` in turn."""
    empty = path(blank, horizon, level, every)
    steps = len(next(iter(empty.values())))
    ahead: Any = offsets(blank, horizon, every)
    if ahead is None and isinstance(plain(horizon), str):
        ahead = [_core.parse_duration(plain(horizon))]
    keys, paths, clocks = [], [], []
    for key, saved in states:
        blank.restore(saved)
        keys.append(key)
        paths.append(path(blank, horizon, level, every))
        clocks.append(blank.clock())

    added: Path = {"step": np.tile(np.arange(1, steps + 1), len(keys))}
    if ahead is not None:
        times = np.array(clocks, np.int64).view("M8[ns]")[:, None] + np.array(ahead, "m8[ns]")
        added[time_column] = times.ravel()
    for name, column in empty.items():
        added[name] = np.concatenate([column[:0], *(it[name] for it in paths)])
    if clashes := sorted(added.keys() & set(key_columns)):
        raise UsageError(f'the key column "{clashes[0]}" has the name of a column of the forecast')
    return {
        name: np.repeat(np.array([key[i] for key in keys], str), steps)
        for i, name in enumerate(key_columns)
    } | added


class Layout:
    """The kind and the types of the frames that a pipeline is given, without their rows.

    `columns` are the key and time columns.
    """

    def __init__(self, columns: list[str]) -> None:
        self._wanted = columns
        self._kind: type[_frames.Frame] = DictFrame
        self._names: list[str] = []
        self._notes: Notes = {}
        # A cell of each key and time column.
        self._samples: dict[str, Any] = {}

    def follow(self, frame: _frames.Frame) -> None:
        """Takes a frame's layout, unless its kind and its columns are known."""
        is_known = type(frame) is self._kind and frame.names == self._names[: len(frame.names)]
        if is_known and (self._samples or not self._wanted):
            return
        self._kind, self._names = type(frame), frame.names + frame.further_names()
        self._notes, self._samples = frame.notes(), {}
        for name in set(self._wanted) & set(self._names) if len(frame) else ():
            at = self._names.index(name)
            cells = (
                frame.cell(at, row) if at < len(frame.names) else frame.column(at)[row]
                for row in range(min(len(frame), 1000))
            )
            self._samples[name] = next((it for it in cells if not is_null(it)), None)

    def frame_of(self, columns: Path, keys: list[str], time: str) -> Any:
        """A table of forecasts as a frame that joins to the input."""
        typed: dict[str, Any] = dict(columns)
        for name in keys:
            with contextlib.suppress(ValueError, OverflowError):
                typed[name] = self._restored(
                    name, _key_cells(columns[name], self._samples.get(name))
                )
        sample = self._samples.get(time)
        if time in columns and isinstance(sample, (datetime.date, np.datetime64)):
            times = columns[time]
            is_date = type(sample) is datetime.date
            is_lossy = is_date and bool((times != times.astype("M8[D]")).any())
            typed[time] = times if is_lossy else self._restored(time, times)
        return _as_kind(typed, self._notes.get("kind"))

    def _restored(self, name: str, cells: NDArray[Any]) -> Any:
        if self._kind is DictFrame or name not in self._samples:
            return cells
        column = Earlier([name], [cells], self._notes, self._names)
        return _frames.wrap(self._kind.restore_windows(column, None)).column(0)


def _key_cells(texts: NDArray[Any], sample: Any) -> NDArray[Any]:
    """Keys' texts as cells like `sample`. An empty text is a missing key."""
    missing = texts == ""
    if isinstance(sample, (datetime.date, np.datetime64)):
        return np.char.rstrip(texts, "Z").astype("M8[ns]")
    if isinstance(sample, (bool, np.bool_)):
        cells = texts == "true"
    elif isinstance(sample, numbers.Integral):
        cells = np.where(missing, "0", texts).astype(np.int64)
    elif isinstance(sample, numbers.Real):
        return np.where(missing, "nan", texts).astype(float)
    else:
        return texts.astype(object)
    if missing.any():
        cells = cells.astype(object)
        cells[missing] = None
    return np.asarray(cells)


def _as_kind(columns: dict[str, Any], kind: str | None) -> Any:
    if kind == "pandas":
        import pandas as pd

        return pd.DataFrame(columns)
    if kind == "polars":
        import polars as pl

        return pl.DataFrame(columns, nan_to_null=True)
    if kind == "arrow":
        import pyarrow as pa

        arrays = {
            k: pa.array(v, from_pandas=True)
            for k, v in columns.items()
            if isinstance(v, np.ndarray)
        }
        return pa.table(columns | arrays)
    return columns
