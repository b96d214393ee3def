"""A dict of arrays or lists as a frame."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillwell._columns import as_numpy, as_objects, missing_in
from stillwell._errors import UsageError
from stillwell._frames.base import Arrays, Earlier, Frame, Notes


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

    def take_columns(self, labels: list[Any]) -> Any:
        return {label: self.data[label] for label in labels}

    def notes(self) -> Notes:
        def type_of(values: Any) -> list[Any] | None:
            if not isinstance(values, np.ndarray):
                return None
            kind = values.dtype.kind if values.dtype.kind in "SU" else values.dtype.str
            return [kind, *values.shape[1:]]

        return {"kind": "dict", "types": [type_of(values) for values in self.data.values()]}

    @staticmethod
    def restore(earlier: Earlier, like: Any) -> Any:
        if not earlier.notes:
            return {name: as_numpy(array) for name, array in earlier.public()}
        labels = earlier.names if like is None else list(like)
        columns = zip(labels, earlier.columns, earlier.notes["types"], strict=True)
        return {label: _typed(array, kind) for label, array, kind in columns}

    @classmethod
    def restore_windows(cls, earlier: Earlier, like: Any) -> Any:
        assert earlier.notes
        labels = earlier.source_names if like is None else list(like)
        places = [(earlier.source_names.index(name), array) for name, array in earlier.public()]
        return {labels[i]: _typed(array, earlier.notes["types"][i]) for i, array in places}

    @staticmethod
    def gather(parts: list[Any], rows: NDArray[np.intp]) -> Any:
        sizes = [len(next(iter(part.values()), ())) for part in parts]
        return {
            label: _take(
                _join([it.get(label, [None] * n) for it, n in zip(parts, sizes, strict=True)]), rows
            )
            for label in dict.fromkeys(label for part in parts for label in part)
        }

    @staticmethod
    def extended(data: Any, added: Arrays) -> Any:
        return dict(data) | {name: as_numpy(array) for name, array in added.items()}


def _take(values: Any, rows: NDArray[np.intp]) -> Any:
    if hasattr(values, "take"):
        return values.take(rows, axis=0) if isinstance(values, np.ndarray) else values.take(rows)
    return values.gather(rows) if hasattr(values, "gather") else [values[row] for row in rows]


def _typed(array: NDArray[Any], kind: list[Any] | None) -> Any:
    if kind is not None and len(kind) == 1 and not missing_in(array).any():
        return as_numpy(array).astype(kind[0])
    cells = as_objects(array)
    if kind is None:
        return list(cells)
    dtype, *shape = kind
    if shape:
        absent = np.full(shape, np.nan if np.dtype(dtype).kind == "f" else None)
        return np.array([absent if it is None else it for it in cells]).reshape(-1, *shape)
    return cells.astype(dtype) if np.dtype(dtype).kind in "fMm" else cells


def _join(parts: list[Any]) -> Any:
    parts = [part for part in parts if len(part)] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    if not all(isinstance(part, np.ndarray) for part in parts):
        return [it for part in parts for it in getattr(part, "to_pylist", part.__iter__)()]
    if len({(part.dtype.kind, part.shape[1:]) for part in parts}) == 1:
        return (np.ma if any(map(np.ma.isMA, parts)) else np).concatenate(parts)
    return np.concatenate([as_objects(part, flags=False) for part in parts])
