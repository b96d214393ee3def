"""A dict of arrays or lists as a frame."""

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillwell._columns import as_numpy, as_objects, missing_in
from stillwell._errors import UsageError
from stillwell._frames.base import INDEX, Arrays, Frame, Notes


class DictFrame(Frame):
    def __init__(self, data: Mapping[Any, Any]) -> None:
        super().__init__(data, list(data))
        for name, values in data.items():
            if isinstance(values, (str, bytes)) or not hasattr(values, "__len__"):
                raise UsageError(f"column {name!r} must be an array or a list, not {values!r}")
            if len(values) != len(self):
                raise UsageError(
                    f"column {name!r} has {len(values)} rows, but the first has {len(self)}"
                )

    def __len__(self) -> int:
        return len(self.column(0)) if self.labels else 0

    def column(self, index: int) -> Any:
        return self.data[self.labels[index]]

    def cell(self, column: int, row: int) -> Any:
        values = self.column(column)
        return getattr(values, "iloc", values)[row]

    def notes(self) -> Notes:
        def type_of(values: Any) -> list[Any] | None:
            if not isinstance(values, np.ndarray):
                return None
            kind = values.dtype.kind if values.dtype.kind in "SU" else values.dtype.str
            return [kind, *values.shape[1:]]

        return {"kind": "dict", "types": [type_of(values) for values in self.data.values()]}

    @staticmethod
    def empty(names: list[str], notes: Notes) -> Any:
        types = dict(zip(names, notes.get("types", ()), strict=False))
        return {name: np.empty((0, *it[1:]), it[0]) if it else [] for name, it in types.items()}

    def gather(self, rows: NDArray[np.intp], earlier: Arrays) -> Any:
        if not earlier:
            return {label: _take(values, rows) for label, values in self.data.items()}
        absent = np.full(len(next(iter(earlier.values()))), None)
        labels = dict(zip(self.names, self.labels, strict=True))
        columns = {}
        for name in labels | earlier:
            if name.startswith(INDEX):
                continue
            more = earlier.get(name, absent)
            own = self.data[labels[name]] if name in labels else np.full(len(self), None)
            joined = _join(own, more) if len(self) or name in labels else as_numpy(more)
            columns[labels.get(name, name)] = _take(joined, rows)
        return columns

    @staticmethod
    def extended(data: Any, added: Arrays) -> Any:
        return dict(data) | {name: as_numpy(array) for name, array in added.items()}


def _take(values: Any, rows: NDArray[np.intp]) -> Any:
    if hasattr(values, "take"):
        return values.take(rows, axis=0) if isinstance(values, np.ndarray) else values.take(rows)
    return values.gather(rows) if hasattr(values, "gather") else [values[row] for row in rows]


def _join(own: Any, more: NDArray[Any]) -> Any:
    if not isinstance(own, np.ndarray):
        return [*(own.to_pylist() if hasattr(own, "to_pylist") else own), *as_objects(more)]
    if own.ndim > 1:
        absent = np.full(own.shape[1:], np.nan if own.dtype.kind == "f" else None)
        return np.concatenate([own, np.stack([absent if it is None else it for it in more])])
    kind = own.dtype.kind
    if kind in "fMm" or (kind != "O" and not missing_in(more).any()):
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            cells = as_objects(more) if missing_in(more).any() else as_numpy(more)
            typed = cells.astype(kind if kind in "SU" else own.dtype)
            if kind in "fMmSU" or np.array_equal(typed, cells):
                return (np.ma if np.ma.isMA(own) else np).concatenate([own, typed])
    return np.concatenate([as_objects(own, flags=False), as_objects(more)])
