"""Polars frames."""

import contextlib
import importlib
import io
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillwell._columns import as_numpy, is_flags, missing_in
from stillwell._frames.base import INDEX, Arrays, Frame, Notes


class PolarsFrame(Frame):
    def column(self, index: int) -> Any:
        return self.data.to_series(index)

    def notes(self) -> Notes:
        empty = sys.modules["polars"].DataFrame(schema=self.data.schema)
        return {"kind": "polars", "schema": empty.write_ipc_stream(None).getvalue().hex()}

    @staticmethod
    def empty(names: list[str], notes: Notes) -> Any:
        stream = io.BytesIO(bytes.fromhex(notes["schema"]))
        return importlib.import_module("polars").read_ipc_stream(stream)

    def gather(self, rows: NDArray[np.intp], earlier: Arrays) -> Any:
        pl = sys.modules["polars"]
        types = self.data.schema

        def series(name: str, array: NDArray[Any]) -> Any:
            with contextlib.suppress(TypeError, ValueError, KeyError, pl.exceptions.PolarsError):
                if array.dtype == object:
                    return pl.Series(name, array.tolist(), dtype=types[name])
                typed = _polars_series(name, array, nan_to_null=False)
                is_lossy = typed.dtype.is_float() and not types[name].is_float()
                return typed if is_lossy else typed.cast(types[name])
            return _polars_series(name, array)

        more = [series(name, it) for name, it in earlier.items() if not name.startswith(INDEX)]
        frames = [self.data, pl.DataFrame(more)] if more else [self.data]
        return pl.concat(frames, how="diagonal_relaxed")[rows]

    @staticmethod
    def extended(data: Any, added: Arrays) -> Any:
        return data.hstack([_polars_series(name, array) for name, array in added.items()])


def _polars_series(name: str, array: NDArray[Any], nan_to_null: bool = True) -> Any:
    pl = sys.modules["polars"]
    if array.dtype == object:
        cells = array.tolist()
        return pl.Series(name, cells, pl.String if missing_in(array).all() else None, strict=False)
    if is_flags(array) or np.ma.isMA(array):
        series = pl.Series(name, np.ma.getdata(as_numpy(array)))
        return series.scatter(np.flatnonzero(missing_in(array)), None)
    return pl.Series(name, array, nan_to_null=nan_to_null)
