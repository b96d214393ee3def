"""Matches the named items of a row or a table to an operator's inputs."""

from collections.abc import Mapping
from typing import Any

from stillwell._columns import is_instance
from stillwell._errors import UsageError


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
    labels = _labels(values)
    if labels is None or not any(isinstance(label, str) for label in labels):
        return None, names
    known = {str(label): label for label in labels}
    if not names and len(known) < len(labels):
        return None, names
    for name in names:
        if name not in known:
            raise UsageError(f'there is no column "{name}" among {labels}')
    names = names or list(known)
    return [values[known[name]] for name in names], names


def row_by_name(row: Any, names: list[str]) -> tuple[Any, list[str]]:
    """`by_name` for one row, which may also be a Series or a named tuple."""
    items = row.to_dict() if is_instance(row, "pandas", "Series") else row
    cells, names = by_name(row._asdict() if hasattr(row, "_fields") else items, names)
    if cells is None:
        return row, names
    return cells[0] if len(cells) == 1 else cells, names
