"""One column of any library, as the compiled module reads it."""

import datetime
import decimal
import numbers
import sys
import uuid
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillwell import _core
from stillwell._errors import InputError, UsageError


def is_instance(value: object, module: str, *names: str) -> bool:
    """An isinstance check that does not import the module."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(value, tuple(getattr(loaded, n) for n in names))


def describe(cell: Any) -> bool | int | float | str | None:
    """A cell of another type than these, as one of them."""
    pandas = sys.modules.get("pandas")
    if cell is np.ma.masked or (pandas and (cell is pandas.NA or cell is pandas.NaT)):
        return None
    if isinstance(cell, np.datetime64):
        return None if np.isnat(cell) else str(np.datetime_as_string(cell.astype("M8[ns]")))
    if isinstance(cell, datetime.date):
        return cell.isoformat()
    if isinstance(cell, np.bool_):
        return bool(cell)
    if isinstance(cell, numbers.Integral) and not isinstance(cell, np.timedelta64):
        return int(cell)
    if isinstance(cell, decimal.Decimal) and cell.is_finite() and cell == cell.to_integral():
        return int(cell)
    if isinstance(cell, (np.floating, decimal.Decimal, numbers.Rational)):
        return float(cell)
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, uuid.UUID):
        return str(cell)
    raise InputError(f"{cell!r} is not a number, a text or a time")


def _objects(values: Any) -> NDArray[Any]:
    if hasattr(values, "to_pylist"):
        values = values.to_pylist()
    return np.fromiter(values, dtype=object, count=len(values))


def _as_array(values: Any) -> Any:
    """A NumPy array, or something that has `__arrow_c_stream__`."""
    if is_instance(values, "pandas", "Series", "Index"):
        if isinstance(values.dtype, np.dtype):
            return values.to_numpy()
        if is_instance(values.dtype, "pandas", "DatetimeTZDtype"):
            return values.to_numpy(f"M8[{values.dtype.unit}]")  # In UTC.
        if "pyarrow" not in sys.modules or getattr(values.dtype, "storage", None) == "python":
            return values.to_numpy(dtype=object, na_value=None)
        try:
            values = sys.modules["pyarrow"].array(values)
        except (TypeError, ValueError):
            return values.to_numpy(dtype=object, na_value=None)
    if is_instance(values, "pyarrow", "Array"):
        return sys.modules["pyarrow"].chunked_array([values])
    if hasattr(values, "__arrow_c_stream__"):
        return values
    if isinstance(values, np.ndarray):
        return values
    if not hasattr(values, "__len__") and hasattr(values, "__iter__"):
        values = list(values)
    array = np.asarray(values)
    # NumPy would turn the numbers and NaNs among texts into texts.
    return _objects(values) if array.ndim == 1 and array.dtype.kind in "US" else array


def import_column(name: str, values: Any) -> _core.Column:
    """The cells of one column. `name` is for messages."""
    array = _as_array(values)
    try:
        if not isinstance(array, np.ndarray):
            column = _core.import_arrow(array.__arrow_c_stream__())
        elif array.ndim != 1:
            raise UsageError(f"{name} must have one dimension, not the shape {array.shape}")
        else:
            column = None if np.ma.is_masked(array) else _core.import_numpy(array, describe)
        if column is None:
            column = _core.import_numpy(_objects(array), describe)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    assert column is not None
    return column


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
