"""pandas frames. A held row keeps its label."""

import contextlib
import importlib
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillwell._cells import from_tree, to_tree
from stillwell._columns import as_numpy, as_objects, is_flags, is_instance, missing_in
from stillwell._frames.base import INDEX, Arrays, Frame, Notes


class PandasFrame(Frame):
    def private_names(self) -> list[str]:
        return [f"{INDEX}{level}" for level in range(self.data.index.nlevels)]

    def column(self, index: int) -> Any:
        if index < len(self.names):
            return self.data.iloc[:, index]
        return self.data.index.get_level_values(index - len(self.names))

    def cell(self, column: int, row: int) -> Any:
        return self.data.iat[row, column]

    def notes(self) -> Notes:
        def plain(labels: Any) -> list[Any]:
            return [it if it is None or type(it) is int else str(it) for it in labels]

        def type_of(kind: Any) -> Any:
            # Other categories often differ from frame to frame, and notes are kept for good.
            if is_instance(kind, "pandas", "CategoricalDtype") and kind.ordered:
                return to_tree(list(kind.categories))
            return str(kind)

        index = self.data.index
        levels = index.dtypes if index.nlevels > 1 else [index.dtype]
        return {
            "kind": "pandas",
            "labels": plain(self.labels),
            "types": list(map(type_of, self.data.dtypes)),
            "index": plain(index.names),
            "index_types": list(map(type_of, levels)),
        }

    @staticmethod
    def empty(names: list[str], notes: Notes) -> Any:
        pd = importlib.import_module("pandas")

        def series(kind: Any) -> Any:
            if isinstance(kind, list):
                return pd.Series(dtype=pd.CategoricalDtype(from_tree(kind), ordered=True))
            with contextlib.suppress(TypeError, ValueError, NotImplementedError):
                return pd.Series(dtype=kind)
            return pd.Series(dtype=object)

        frame = pd.DataFrame(dict(enumerate(map(series, notes["types"]))))
        frame.columns = notes["labels"]
        frame.index = _pandas_index(list(map(series, notes["index_types"])), notes["index"])
        return frame

    def gather(self, rows: NDArray[np.intp], earlier: Arrays) -> Any:
        if not earlier:
            return self.data.take(rows)
        pd = sys.modules["pandas"]
        absent = np.full(len(next(iter(earlier.values()))), None)
        own = self.names + self.private_names()
        others = [name for name in earlier if name not in own and not name.startswith(INDEX)]

        def joined(name: str, values: Any) -> Any:
            mine = pd.Series(values).reset_index(drop=True)
            more = _pandas_like(earlier.get(name, absent), mine.dtype)
            if isinstance(mine.dtype, pd.CategoricalDtype):
                mine = mine.astype(more.dtype)
            whole = pd.concat([mine, more], ignore_index=True) if len(mine) else more
            return whole.take(rows).reset_index(drop=True)

        parts = [joined(name, self.column(i)) for i, name in enumerate(own)]
        parts += [joined(name, np.full(len(self), None)) for name in others]
        columns = parts[: len(self.names)] + parts[len(own) :]
        frame = pd.DataFrame(dict(enumerate(columns)))
        frame.columns = self.data.columns.append(pd.Index(others)) if others else self.data.columns
        frame.index = _pandas_index(parts[len(self.names) : len(own)], self.data.index.names)
        return frame

    @staticmethod
    def extended(data: Any, added: Arrays) -> Any:
        frame = data.copy(deep=False)
        for name, array in added.items():
            frame[name] = _pandas_series(array).set_axis(frame.index)
        return frame


def _pandas_index(levels: list[Any], names: list[Any]) -> Any:
    pd = sys.modules["pandas"]
    if len(levels) > 1:
        return pd.MultiIndex.from_arrays(levels, names=names)
    return pd.Index(levels[0]).rename(names[0])


def _pandas_series(array: NDArray[Any]) -> Any:
    pd = sys.modules["pandas"]
    if is_flags(array):
        return pd.Series(pd.arrays.BooleanArray(array == 1, array < 0))
    if np.ma.isMA(array) and array.dtype.kind == "i":
        return pd.Series(pd.arrays.IntegerArray(np.ma.getdata(array), missing_in(array)))
    return pd.Series(as_numpy(array), copy=False)


def _pandas_like(array: NDArray[Any], kind: Any) -> Any:
    """As the type, or else as the nearest one that loses nothing."""
    pd = sys.modules["pandas"]
    series = _pandas_series(array)
    if isinstance(kind, pd.CategoricalDtype):
        known = kind.categories
        cells = _pandas_like(array, known.dtype) if len(known) else series
        new = pd.Index(cells.dropna().unique()).difference(known, sort=False)
        return cells.astype(
            pd.CategoricalDtype(known.append(new), kind.ordered) if len(new) else kind
        )
    if kind == np.dtype(object):
        return pd.Series(as_objects(array), dtype=object)
    if isinstance(kind, np.dtype) and kind.kind in "iub" and missing_in(array).any():
        kind = pd.array(np.empty(0, kind)).dtype
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        if array.dtype.kind == "M" and getattr(getattr(kind, "pyarrow_dtype", kind), "tz", None):
            series = series.dt.tz_localize("UTC")
        typed = series.astype(kind)
        if kind.kind not in "iub" or (typed == series).fillna(True).all():
            return typed
    return series
