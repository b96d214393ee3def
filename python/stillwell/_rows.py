"""A query's answer."""

import datetime
import re
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from stillwell._errors import UsageError
from stillwell._values import as_datetime64, plain

# A name, a type and the cells.
Columns: TypeAlias = list[tuple[str, str, list[Any]]]


def to_arrow(columns: Columns) -> Any:
    try:
        import pyarrow as pa
    except ImportError as error:
        raise ImportError("an Arrow table needs pyarrow: pip install pyarrow") from error

    def array(kind: str, cells: list[Any]) -> Any:
        if kind == "time":
            return pa.array(cells, pa.timestamp("ns", "UTC"))
        if kind in ("text", "json"):
            return pa.array([None if it is None else str(it) for it in cells], pa.large_string())
        return pa.array(cells, pa.large_binary() if kind == "bytes" else pa.type_for_alias(kind))

    arrays = [array(kind, cells) for _, kind, cells in columns]
    return pa.Table.from_arrays(arrays, names=[name for name, _, _ in columns])


def _parameter(value: Any) -> Any:
    """Converts a time to the text form that the tables use, so that comparisons work."""
    if not isinstance(value, (datetime.date, np.datetime64)):
        return plain(value)
    time = as_datetime64(value)
    return None if np.isnat(time) else re.sub(r"\.?(000)*$", "", str(time), count=1) + "Z"


def sql_parameters(parameters: Sequence[Any]) -> list[Any]:
    if isinstance(parameters, (str, bytes)) or not isinstance(parameters, (Sequence, np.ndarray)):
        raise UsageError("parameters must be a list, with a value for each ? in the statement")
    return [_parameter(value) for value in parameters]


class Rows(list[dict[str, Any]]):
    """A query's rows, each as a dict. An edit has none, and a dry run has its changes.

    `changed` counts an edit's rows. `commit` is the commit that was made, or else the one read.
    """

    def __init__(self, columns: Columns, changed: int, commit: int) -> None:
        def shown(kind: str, cells: list[Any]) -> list[Any]:
            if kind != "time":
                return cells
            return [None if it is None else np.datetime64(it, "ns") for it in cells]

        self.columns = [name for name, _, _ in columns]
        self.changed = changed
        self.commit = commit
        self._typed = columns
        rows = zip(*(shown(kind, cells) for _, kind, cells in columns), strict=True)
        super().__init__(dict(zip(self.columns, row, strict=True)) for row in rows)

    def arrow(self) -> Any:
        """Returns the rows as a `pyarrow.Table`."""
        return to_arrow(self._typed)
