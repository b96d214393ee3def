"""Converts rows that arrive as dicts, whose fields may differ, to frames and back."""

import functools
import json
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillwell._columns import as_objects, json_cell, missing_in
from stillwell._frames import Results

Record = dict[str, Any]

# A frame cannot tell an absent field from a null one, so each row lists its own.
_FIELDS = "\0fields"
_SCALARS = frozenset((float, int, bool, type(None)))


def _is_deep(cell: Any, room: int = 64) -> bool:
    inner = cell.values() if isinstance(cell, dict) else cell if isinstance(cell, list) else ()
    return any(room == 0 or _is_deep(it, room - 1) for it in inner)


def objection(record: Mapping[str, Any], reads: Container[str], adds: Container[str]) -> str | None:
    """Returns the reason why this row would make a whole frame fail, or None."""
    is_plain = True
    for name, cell in record.items():
        if not isinstance(name, str) or name[:1] == "\0" or name in adds:
            return f"the row has the field {name!r}, which is no name, or one that the job adds"
        kind = type(cell)
        if (kind in _SCALARS or (kind is str and cell.isascii())) and name.isascii():
            continue
        is_plain = False
        if name in reads and isinstance(cell, (list, dict)):
            return f"the field {name!r} is not a number, a text or a time"
    if is_plain:
        return None
    if _is_deep(dict(record)):
        return "the row is nested more than 64 deep"
    try:
        json.dumps(dict(record), ensure_ascii=False, skipkeys=True, default=str).encode()
    except UnicodeEncodeError:
        return "the row has a lone surrogate, which is not valid Unicode"
    return None


@functools.lru_cache(256)
def _fields_text(fields: tuple[str, ...]) -> str:
    return json.dumps(fields)


@functools.lru_cache(256)
def _fields_in(listed: str) -> tuple[str, ...]:
    return tuple(json.loads(listed))


def to_lists(records: Sequence[Mapping[str, Any]], reads: list[str]) -> dict[str, list[Any]]:
    """Returns a list for each field, and for each column in `reads` even if no row has it."""
    # Hosts call with one row, where a loop for each column is most of the cost.
    if len(records) == 1:
        record = records[0]
        cells = {name: [record.get(name)] for name in sorted({*reads, *record})}
        cells[_FIELDS] = [_fields_text(tuple(record))]
        return cells
    cells = {name: [it.get(name) for it in records] for name in sorted(set(reads).union(*records))}
    cells[_FIELDS] = [_fields_text(tuple(record)) for record in records]
    return cells


def to_frame(records: Sequence[Mapping[str, Any]], reads: list[str]) -> dict[str, NDArray[Any]]:
    """`to_lists` with arrays of objects."""
    lists = to_lists(records, reads)
    return {name: np.fromiter(cells, object, len(cells)) for name, cells in lists.items()}


def text(lists: Mapping[str, list[Any]], row: int) -> str:
    """A row as the rejects show it."""
    cells = {name: json_cell(it[row]) for name, it in lists.items() if name != _FIELDS}
    return json.dumps(cells, ensure_ascii=False)


def _added(array: NDArray[Any]) -> list[Any]:
    cells = array.astype("M8[us]").tolist() if array.dtype.kind == "M" else as_objects(array)
    return [None if absent else it for it, absent in zip(cells, missing_in(array), strict=True)]


def from_results(results: Results, frame: Mapping[str, NDArray[Any]]) -> list[Record]:
    """`joined` for results that are arrays."""
    earlier = [
        dict(zip(names, map(as_objects, columns), strict=True))
        for names, columns, *_ in results.earlier
    ]
    added = {name: _added(array) for name, array in results.added().items()}
    return joined(frame, earlier, results.rows, added)


def joined(
    frame: Mapping[str, Any],
    earlier: Sequence[Mapping[str, Any]],
    rows: Iterable[Any] | None,
    added: Mapping[str, list[Any]],
) -> list[Record]:
    """The rows emitted for `frame`: their input fields, followed by the stages' outputs.

    `rows` index the frame and then the `earlier` rows. None stands for all rows, in order.
    """
    records = []
    for part in (frame, *earlier):
        if _FIELDS in part:
            for row, listed in enumerate(part[_FIELDS]):
                records.append({name: part[name][row] for name in _fields_in(listed)})
        else:
            names = [name for name in part if not name.startswith("\0")]
            for row in range(len(next(iter(part.values()), ()))):
                records.append({name: part[name][row] for name in names})
    if rows is not None:
        records = [records[row].copy() for row in rows]
    for name, cells in added.items():
        for row, record in enumerate(records):
            record[name] = cells[row]
    return records


def public(record: Record, columns: list[str] | None) -> Record:
    """Keeps only the job's `columns`, if it sets any."""
    names = [name for name in record if not name.startswith("\0")] if columns is None else columns
    return {name: record.get(name) for name in names}
