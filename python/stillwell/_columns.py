"""Converts columns from NumPy, pandas, Polars and Arrow for the compiled module."""

import contextlib
import datetime
import decimal
import itertools
import json
import numbers
import operator
import sys
import uuid
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillwell import _core
from stillwell._cells import TAG, is_null, to_tree
from stillwell._errors import InputError, UsageError


def is_instance(value: object, module: str, *names: str) -> bool:
    """An isinstance check that avoids the import, which another thread may be in the middle of."""
    loaded = sys.modules.get(module)
    if loaded is not None:
        for name in names:
            if isinstance(value, vars(loaded).get(name, ())):
                return True
    return False


def is_flags(array: NDArray[Any]) -> bool:
    """The compiled module gives flags as 1, 0, and -1 for missing."""
    return bool(array.dtype == np.int8)


def as_numpy(array: NDArray[Any]) -> NDArray[Any]:
    """NumPy has no missing bool, so a missing flag is False. A missing number is NaN."""
    if np.ma.isMA(array) and array.dtype.kind == "f":
        return np.ma.getdata(array)
    return np.equal(array, 1) if is_flags(array) else array


def missing_in(array: NDArray[Any]) -> NDArray[np.bool_]:
    """Which cells are missing, in an array from the compiled module."""
    if np.ma.isMA(array):
        return np.ma.getmaskarray(array)
    if array.dtype == object:
        return np.fromiter(map(operator.is_, array, itertools.repeat(None)), bool, len(array))
    missing: NDArray[np.bool_] = array < 0 if is_flags(array) else np.isnan(array)
    return missing


def as_objects(array: NDArray[Any], flags: bool = True) -> NDArray[Any]:
    """Returns an object array with None for missing cells. NaN stays NaN."""
    if array.dtype.kind in "Mm" and array.ndim == 1:
        return np.fromiter((None if np.isnat(it) else it for it in array), object, len(array))
    if flags and is_flags(array):
        array = np.ma.array(array == 1, mask=array < 0)
    return np.fromiter(array.tolist() if array.ndim == 1 else array, object, len(array))


def _time_text(time: np.datetime64) -> str | None:
    """Formats a date, or a time in the compiled module's format."""
    if np.isnat(time):
        return None
    unit = np.datetime_data(time.dtype)[0]
    if unit in ("Y", "M", "W", "D"):
        return str(np.datetime_as_string(time, "D"))
    seconds, fraction = str(np.datetime_as_string(time, "ns")).split(".")
    while fraction.endswith("000"):
        fraction = fraction[:-3]
    return f"{seconds}.{fraction}Z" if fraction else f"{seconds}Z"


def describe(cell: Any) -> bool | int | float | str | None:
    """Converts a cell of any type to a bool, int, float, str or None."""
    if cell is None or is_null(cell):
        return None
    if isinstance(cell, (bool, str)):
        return cell
    if isinstance(cell, (datetime.timedelta, np.timedelta64)):
        raise InputError(f"{cell!r} is a duration; add it to a time, or divide it by a unit")
    if is_instance(cell, "pyarrow", "Scalar"):
        return describe(cell.as_py())
    if isinstance(cell, np.ndarray) and cell.size == 1:
        return describe(cell.flat[0])
    if is_instance(cell, "pandas", "Period"):
        cell = cell.to_timestamp()
    if is_instance(cell, "pandas", "Timestamp"):
        cell = cell.to_datetime64()
    if isinstance(cell, datetime.datetime) and cell.tzinfo:
        cell = cell.astimezone(datetime.timezone.utc).replace(tzinfo=None)
    if isinstance(cell, (datetime.date, np.datetime64)):
        return _time_text(np.datetime64(cell))
    if isinstance(cell, datetime.time):
        return cell.isoformat()
    if isinstance(cell, np.bool_):
        return bool(cell)
    if isinstance(cell, numbers.Integral):
        return int(cell)
    if isinstance(cell, decimal.Decimal) and cell.is_finite():
        if cell == cell.to_integral():
            return int(cell)
        if decimal.Decimal(repr(float(cell))) != cell:  # As a key, it needs all of its digits.
            return f"{cell:f}".rstrip("0")
    if isinstance(cell, (numbers.Real, decimal.Decimal)):
        return float(cell)
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, uuid.UUID):
        return str(cell)
    raise InputError(f"{cell!r} is not a number, a text or a time")


def whole_cell(cell: Any) -> bool | int | float | str | bytes | None:
    """Converts a cell of an uncommon type losslessly, for a held row. Bytes encode a literal.

    A tagged value also has `plain`, which is what the stages read in its place.
    """
    if is_null(cell):
        return None
    if isinstance(cell, (np.bool_, np.integer, np.floating)) and cell.dtype.kind != "m":
        return cell.item() if cell.itemsize <= 8 else float(cell)
    if type(cell).__module__.startswith("polars") and hasattr(cell, "to_list"):
        cell = cell.to_list()
    tree = to_tree(cell)
    if isinstance(tree, dict) and TAG in tree:
        with contextlib.suppress(InputError):  # No stage can read such a cell.
            plain = describe(cell)
            tree["plain"] = plain if to_tree(plain) is plain else str(plain)
    return json.dumps(tree, ensure_ascii=False).encode()


def json_cell(cell: Any) -> object:
    if isinstance(cell, Mapping):
        return {str(name): json_cell(item) for name, item in cell.items()}
    if (
        isinstance(cell, Iterable)
        and not isinstance(cell, (str, bytes))
        and cell is not np.ma.masked
        and getattr(cell, "ndim", 1) != 0
    ):
        return [json_cell(item) for item in cell]
    try:
        value = describe(cell)
    except InputError:
        return str(cell)
    return None if isinstance(value, float) and not np.isfinite(value) else value


def json_text(cell: Any) -> str:
    return json.dumps(json_cell(cell), ensure_ascii=False)


def _objects(values: Any) -> NDArray[Any]:
    if hasattr(values, "to_pylist"):
        values = values.to_pylist()
    return np.fromiter(values, dtype=object, count=len(values))


def _is_pandas(values: Any) -> bool:
    return is_instance(values, "pandas.api.extensions", "ExtensionArray") or is_instance(
        values, "pandas", "Series", "Index"
    )


def _as_array(values: Any) -> Any:
    """A NumPy array, or something that has `__arrow_c_stream__`."""
    if type(values) is np.ndarray:
        return values
    if _is_pandas(values):
        if isinstance(values.dtype, np.dtype):
            return values.to_numpy()
        if is_instance(values.dtype, "pandas", "DatetimeTZDtype"):
            return values.to_numpy(f"M8[{values.dtype.unit}]")  # In UTC.
        if is_instance(values.dtype, "pandas", "PeriodDtype"):
            return getattr(values, "array", values).to_timestamp().to_numpy()
        if "pyarrow" not in sys.modules or getattr(values.dtype, "storage", None) == "python":
            return values.to_numpy(dtype=object, na_value=None)
        try:
            is_arrow = hasattr(values, "__arrow_array__")
            values = values.__arrow_array__() if is_arrow else sys.modules["pyarrow"].array(values)
        except (TypeError, ValueError):
            return values.to_numpy(dtype=object, na_value=None)
    if is_instance(values, "pyarrow", "Array"):
        return sys.modules["pyarrow"].chunked_array([values])
    if isinstance(values, np.ndarray) or hasattr(values, "__arrow_c_stream__"):
        return values
    if isinstance(values, Mapping):
        raise UsageError("expected an array, found a dict")
    if isinstance(values, Iterable) and not hasattr(values, "__getitem__"):
        values = list(values)
    array = np.asarray(values)
    # NumPy turns the numbers among texts into texts, and long integers among floats into floats.
    kind = array.dtype.kind
    is_lossy = kind in "US" or (kind == "f" and (np.abs(array) >= 2.0**53).any())
    return _objects(values) if array.ndim == 1 and is_lossy else array


def as_ndarray(values: Any) -> NDArray[Any]:
    """A column as a NumPy array, which has objects where floats would round its integers."""
    array = _as_array(values)
    if isinstance(array, np.ndarray):
        return array
    converted = np.asarray(array)
    is_lossy = converted.dtype.kind == "f" and (np.abs(converted) >= 2.0**53).any()
    return _objects(array) if is_lossy else converted


def as_cells(values: Any) -> Iterable[Any]:
    """A column's cells as objects."""
    if isinstance(values, (list, tuple)):
        return values
    array = _as_array(values)
    is_plain = isinstance(array, np.ndarray) and array.dtype.kind in "biuf"
    cells: Iterable[Any] = array.tolist() if is_plain else _objects(array)
    return cells


def _import(name: str, values: Any, describe: Callable[[Any], object], whole: bool) -> _core.Column:
    array = _as_array(values)
    try:
        if not isinstance(array, np.ndarray):
            column = _core.import_arrow(array.__arrow_c_stream__())
        elif array.ndim == 1:
            column = None if np.ma.is_masked(array) else _core.import_numpy(array, describe)
        elif whole:
            column = None
        else:
            raise UsageError(f"{name} must have one dimension, not the shape {array.shape}")
        if column is None or (whole and column.has_far_times()):
            column = _core.import_numpy(_objects(array), describe)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    assert column is not None
    return column


def import_column(name: str, values: Any) -> _core.Column:
    """The cells of one column, as numbers, times and texts. `name` is for messages."""
    return _import(name, values, describe, False)


def import_whole(name: str, values: Any) -> _core.Column:
    """A lossless `import_column`, for rows that are held or passed to a handler."""
    kind = getattr(values, "dtype", None)
    if is_instance(kind, "pandas", "CategoricalDtype"):
        kind = values.dtype.categories.dtype
    if isinstance(values, (list, tuple)) or is_instance(
        kind, "pandas", "PeriodDtype", "IntervalDtype"
    ):
        values = _objects(values)
    return _import(name, values, whole_cell, True)


def import_key(name: str, values: Any) -> _core.Column:
    """`import_column` for a key. A date is formatted as a date, not as a time at midnight."""
    column = import_column(name, values)
    return import_column(name, _objects(_as_array(values))) if column.has_dates() else column


def key_text(cell: object) -> str:
    """The text that a cell has as a key."""
    if type(cell) in (str, int):
        return str(cell)
    value = describe(cell)
    if isinstance(value, bool):
        return str(value).lower()
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def import_columns(name: str, values: Any) -> list[_core.Column]:
    """The columns of a table or a 2-D array, or the one column of anything else."""
    if is_instance(values, "pandas", "DataFrame"):
        parts = [values.iloc[:, i] for i in range(values.shape[1])]
    elif is_instance(values, "polars", "DataFrame"):
        parts = values.get_columns()
    elif is_instance(values, "pyarrow", "Table", "RecordBatch"):
        parts = values.columns
    else:
        array = _as_array(values)
        parts = list(array.T) if isinstance(array, np.ndarray) and array.ndim == 2 else [array]
    return [import_column(name, part) for part in parts]


def _labels(values: Any) -> list[Any] | None:
    if isinstance(values, Mapping):
        return list(values)
    if is_instance(values, "pyarrow", "Table", "RecordBatch"):
        return list(values.column_names)
    return list(values.columns) if hasattr(values, "columns") else None


def by_name(values: Any, names: list[str]) -> tuple[list[Any] | None, list[str]]:
    """Returns the items in the order of `names` (by default their own names), and the names.

    The items are None if they are unnamed, and must be matched by position. pandas' default integer
    column labels do not count as names.
    """
    labels = _labels(values) or []
    if not any(isinstance(label, str) for label in labels):
        return None, names
    known = {str(label): label for label in labels}
    if not names and len(known) < len(labels):
        return None, names
    for name in names:
        if name not in known:
            raise UsageError(f'there is no column "{name}" among {labels}')
    names = names or list(known)
    return [values[known[name]] for name in names], names


def _as_mapping(row: Any) -> Any:
    if is_instance(row, "pandas", "Series"):
        return row.to_dict()
    return row._asdict() if hasattr(row, "_fields") else row


def row_names(row: Any) -> list[str]:
    """The names of a row's cells or a table's columns, or none if they are matched by position."""
    labels = _labels(_as_mapping(row)) or []
    names = [str(label) for label in labels]
    is_named = any(isinstance(label, str) for label in labels)
    return names if is_named and len(set(names)) == len(names) else []


def row_by_name(row: Any, names: list[str]) -> tuple[Any, list[str]]:
    """`by_name` for one row, which may also be a Series or a named tuple."""
    cells, names = by_name(_as_mapping(row), names)
    if cells is None:
        return row, names
    return cells[0] if len(cells) == 1 else cells, names
