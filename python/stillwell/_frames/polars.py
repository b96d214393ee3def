"""Polars frames."""

import contextlib
import importlib
import io
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillwell._columns import as_numpy, is_flags, missing_in
from stillwell._frames.base import EXACT, Arrays, Earlier, Frame, Notes, as_texts, times_in


class PolarsFrame(Frame):
    def _exact(self) -> list[int]:
        return [i for i, kind in enumerate(self.data.dtypes) if _needs_integers(kind)]

    def further_names(self) -> list[str]:
        return [f"{EXACT}{i}" for i in self._exact()]

    def column(self, index: int) -> Any:
        if index < len(self.names):
            return self.data.to_series(index)
        series = self.data.to_series(self._exact()[index - len(self.names)])
        return series.cast(_with_integers(series.dtype))

    def notes(self) -> Notes:
        empty = sys.modules["polars"].DataFrame(schema=self.data.schema)
        return {"kind": "polars", "schema": empty.write_ipc_stream(None).getvalue().hex()}

    @staticmethod
    def restore(earlier: Earlier, like: Any) -> Any:
        pl = importlib.import_module("polars")
        types = {}
        if earlier.notes:
            stream = io.BytesIO(bytes.fromhex(earlier.notes["schema"]))
            types = (pl.read_ipc_stream(stream) if like is None else like).schema

        def series(name: str, array: NDArray[Any]) -> Any:
            with contextlib.suppress(TypeError, ValueError, KeyError, pl.exceptions.PolarsError):
                if (cells := earlier.exact(earlier.names.index(name))) is not None:
                    return pl.Series(name, cells, _with_integers(types[name])).cast(types[name])
                if array.dtype == object:
                    return pl.Series(name, array.tolist(), dtype=types[name])
                typed = _polars_series(name, array, nan_to_null=False)
                is_lossy = typed.dtype.is_float() and not types[name].is_float()
                return typed if is_lossy else typed.cast(types[name])
            return _polars_series(name, array)

        return pl.DataFrame([series(name, array) for name, array in earlier.public()])

    @staticmethod
    def gather(parts: list[Any], rows: NDArray[np.intp]) -> Any:
        pl = sys.modules["polars"]
        parts = [part for part in parts if len(part)] or parts[:1]
        if all(part.schema == parts[0].schema for part in parts):
            return pl.concat(parts)[rows]
        columns = [
            _join(
                [
                    it[name] if name in it.columns else pl.Series(name, [None] * len(it))
                    for it in parts
                ]
            )
            for name in dict.fromkeys(name for part in parts for name in part.columns)
        ]
        return pl.DataFrame(columns)[rows]

    @staticmethod
    def extended(data: Any, added: Arrays) -> Any:
        return data.hstack([_polars_series(name, array) for name, array in added.items()])

    @classmethod
    def extended_windows(cls, data: Any, added: Arrays, time: list[str]) -> Any:
        frame = cls.extended(data, added)
        zone = getattr(data.schema.get(time[0]), "time_zone", None)
        if zone is None:
            return frame
        return frame.with_columns([frame[it].dt.convert_time_zone(zone) for it in times_in(added)])


def _with_integers(kind: Any) -> Any:
    """Returns the type with every nanosecond type replaced by Int64."""
    pl = sys.modules["polars"]
    if isinstance(kind, pl.Time) or getattr(kind, "time_unit", None) == "ns":
        return pl.Int64()
    if isinstance(kind, pl.Struct):
        return pl.Struct({field.name: _with_integers(field.dtype) for field in kind.fields})
    if isinstance(kind, pl.Array):
        return pl.Array(_with_integers(kind.inner), kind.size)
    return pl.List(_with_integers(kind.inner)) if isinstance(kind, pl.List) else kind


def _needs_integers(kind: Any) -> bool:
    if kind.is_numeric() or isinstance(kind, sys.modules["polars"].Datetime):
        return False
    return bool(_with_integers(kind) != kind)


def is_kept(before: Any, after: Any) -> bool:
    if before.null_count() == len(before):
        return True
    is_alike = before.dtype.is_temporal() == after.dtype.is_temporal()
    return is_alike and bool(after.cast(before.dtype).equals(before))


def _join(parts: list[Any]) -> Any:
    """Concatenates in the common type or a part's type, if one is lossless, or else as text."""
    pl = sys.modules["polars"]
    failures = (TypeError, ValueError, pl.exceptions.PolarsError)
    types = [part.dtype for part in parts]
    with contextlib.suppress(*failures):
        empty = [part.clear().to_frame() for part in parts]
        types.insert(0, pl.concat(empty, how="vertical_relaxed").dtypes[0])
    for kind in types:
        with contextlib.suppress(*failures):
            cast = [part.cast(kind) for part in parts]
            if all(map(is_kept, parts, cast)):
                return pl.concat(cast)
    return pl.Series(parts[0].name, as_texts(it for part in parts for it in part.to_list()))


def _polars_series(name: str, array: NDArray[Any], nan_to_null: bool = True) -> Any:
    pl = sys.modules["polars"]
    if array.dtype == object:
        cells = array.tolist()
        with contextlib.suppress(TypeError, OverflowError, pl.exceptions.PolarsError):
            return pl.Series(name, cells, pl.String if missing_in(array).all() else None)
        return pl.Series(name, as_texts(cells))
    if is_flags(array) or np.ma.isMA(array):
        series = pl.Series(name, np.ma.getdata(as_numpy(array)))
        return series.scatter(np.flatnonzero(missing_in(array)), None)
    return pl.Series(name, array, nan_to_null=nan_to_null)
