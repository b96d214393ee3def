"""Forecast paths and intervals, for an operator or for all of a pipeline's keys."""

import numbers
from collections.abc import Iterable
from statistics import NormalDist
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stillwell import _core
from stillwell._errors import UsageError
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


def as_kind(columns: Path, kind: str) -> Any:
    """The columns as a frame of the library whose top-level module is `kind`, or as they are."""
    if kind == "pandas":
        import pandas as pd

        return pd.DataFrame(columns)
    if kind == "polars":
        import polars as pl

        return pl.DataFrame(columns, nan_to_null=True)
    if kind == "pyarrow":
        import pyarrow as pa

        return pa.table({name: pa.array(it, from_pandas=True) for name, it in columns.items()})
    return columns
