"""Converts rows that arrive as dicts, whose fields may differ, to frames and back."""

import json
from collections.abc import Container, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillwell._columns import as_objects, missing_in
from stillwell._frames import Results

Record = dict[str, Any]

# A frame cannot tell an absent field from a null one, so each row lists its own.
_FIELDS = "\0fields"


def _is_deep(cell: Any, room: int = 64) -> bool:
    inner = cell.values() if isinstance(cell, dict) else cell if isinstance(cell, list) else ()
    return any(room == 0 or _is_deep(it, room - 1) for it in inner)


def objection(record: Mapping[str, Any], reads: Container[str], adds: Container[str]) -> str | None:
    """Returns the reason why this row would make a whole frame fail, or None."""
    for name, cell in record.items():
        if not isinstance(name, str) or name.startswith("\0") or name in adds:
            return f"the row has the field {name!r}, which is no name, or one that the job adds"
        if name in reads and isinstance(cell, (list, dict)):
            return f"the field {name!r} is not a number, a text or a time"
    if _is_deep(dict(record)):
        return "the row is nested more than 64 deep"
    try:
        json.dumps(dict(record), ensure_ascii=False, skipkeys=True, default=str).encode()
    except UnicodeEncodeError:
        return "the row has a lone surrogate, which is not valid Unicode"
    return None


def to_frame(records: Sequence[Mapping[str, Any]], reads: list[str]) -> dict[str, NDArray[Any]]:
    """Builds a frame that has every column in `reads`, even if no row has it."""
    names = sorted({*reads, *(name for record in records for name in record)})
    cells = {name: [record.get(name) for record in records] for name in names}
    cells[_FIELDS] = [json.dumps(list(record)) for record in records]
    return {name: np.fromiter(column, object, len(records)) for name, column in cells.items()}


def _added(array: NDArray[Any]) -> list[Any]:
    cells = array.astype("M8[us]").tolist() if array.dtype.kind == "M" else as_objects(array)
    return [None if absent else it for it, absent in zip(cells, missing_in(array), strict=True)]


def from_results(results: Results, frame: Mapping[str, NDArray[Any]]) -> list[Record]:
    """The rows emitted for `frame`: their input fields, followed by the stages' outputs."""
    parts = [frame]
    for names, columns, *_ in results.earlier:
        parts.append(dict(zip(names, map(as_objects, columns), strict=True)))
    places = [(part, row) for part in parts for row in range(len(next(iter(part.values()), ())))]
    if results.rows is not None:
        places = [places[row] for row in results.rows]
    added = {name: _added(array) for name, array in results.added().items()}
    return [
        {name: part[name][row] for name in _fields(part, row)}
        | {name: column[i] for name, column in added.items()}
        for i, (part, row) in enumerate(places)
    ]


def _fields(part: Mapping[str, NDArray[Any]], row: int) -> list[str]:
    return list(json.loads(part[_FIELDS][row]) if _FIELDS in part else part)


def public(record: Record, columns: list[str] | None) -> Record:
    """Keeps only the job's `columns`, if it sets any."""
    names = [name for name in record if not name.startswith("\0")] if columns is None else columns
    return {name: record.get(name) for name in names}
