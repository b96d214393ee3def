"""The kinds of frame that a pipeline takes, and gives back with its own columns added."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillwell._columns import is_instance
from stillwell._errors import UsageError

Arrays = dict[str, NDArray[Any]]


def is_flags(array: NDArray[Any]) -> bool:
    """The compiled module gives flags as 1, 0, and -1 for missing."""
    return bool(array.dtype == np.int8)


def as_numpy(array: NDArray[Any]) -> NDArray[Any]:
    """NumPy has no missing bool, so a missing flag is False."""
    return np.equal(array, 1) if is_flags(array) else array


class Frame(ABC):
    def __init__(self, data: Any, labels: list[Any]) -> None:
        self.data = data
        self.labels = labels
        self.names = [str(label) for label in labels]

    def __len__(self) -> int:
        return len(self.data)

    @abstractmethod
    def column(self, index: int) -> Any: ...

    def cell(self, column: int, row: int) -> Any:
        return self.column(column)[row]

    @abstractmethod
    def extended(self, added: Arrays, kept: NDArray[np.intp] | None) -> Any:
        """A new frame of the same kind: the kept rows, or all, with the added columns."""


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

    def extended(self, added: Arrays, kept: NDArray[np.intp] | None) -> dict[Any, Any]:
        columns = dict(self.data)
        if kept is not None:
            columns = {name: _take(values, kept) for name, values in columns.items()}
        return columns | {name: as_numpy(array) for name, array in added.items()}


def _take(values: Any, rows: NDArray[np.intp]) -> Any:
    if hasattr(values, "take"):
        return values.take(rows)
    return values.gather(rows) if hasattr(values, "gather") else [values[row] for row in rows]


class PandasFrame(Frame):
    def column(self, index: int) -> Any:
        return self.data.iloc[:, index]

    def cell(self, column: int, row: int) -> Any:
        return self.data.iat[row, column]

    def extended(self, added: Arrays, kept: NDArray[np.intp] | None) -> Any:
        pd = sys.modules["pandas"]
        frame = self.data.copy(deep=False) if kept is None else self.data.take(kept)
        for name, array in added.items():
            cells = pd.arrays.BooleanArray(array == 1, array < 0) if is_flags(array) else array
            frame[name] = pd.Series(cells, index=frame.index, copy=False)
        return frame


class PolarsFrame(Frame):
    def column(self, index: int) -> Any:
        return self.data.to_series(index)

    def extended(self, added: Arrays, kept: NDArray[np.intp] | None) -> Any:
        pl = sys.modules["polars"]
        columns = []
        for name, array in added.items():
            if is_flags(array):
                columns.append(pl.Series(name, array == 1).scatter(np.flatnonzero(array < 0), None))
            else:
                columns.append(pl.Series(name, array, nan_to_null=True))
        return (self.data if kept is None else self.data[kept]).hstack(columns)


class ArrowFrame(Frame):
    def column(self, index: int) -> Any:
        return self.data.column(index)

    def cell(self, column: int, row: int) -> Any:
        return self.column(column)[row].as_py()

    def extended(self, added: Arrays, kept: NDArray[np.intp] | None) -> Any:
        pa = sys.modules["pyarrow"]
        table = self.data if kept is None else self.data.take(kept)
        for name, array in added.items():
            missing = array < 0 if is_flags(array) else np.isnan(array)
            cells = pa.array(as_numpy(array), mask=missing if missing.any() else None)
            table = table.append_column(name, cells)
        return table


def wrap(data: Any) -> Frame:
    if isinstance(data, Mapping):
        return DictFrame(data)
    if is_instance(data, "pandas", "DataFrame"):
        return PandasFrame(data, list(data.columns))
    if is_instance(data, "polars", "DataFrame"):
        return PolarsFrame(data, data.columns)
    if is_instance(data, "pyarrow", "Table", "RecordBatch"):
        return ArrowFrame(data, data.schema.names)
    raise UsageError(
        "expected a dict of arrays, a pandas or Polars DataFrame, or an Arrow Table or "
        f"RecordBatch, found {type(data).__name__}"
    )
