"""Arrow tables and record batches."""

import contextlib
import importlib
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillwell._columns import as_numpy, is_instance, missing_in
from stillwell._frames.base import EXACT, Arrays, Earlier, Frame, Notes, as_texts, times_in


class ArrowFrame(Frame):
    def _exact(self) -> list[int]:
        return [i for i, kind in enumerate(self.data.schema.types) if needs_integers(kind)]

    def further_names(self) -> list[str]:
        return [f"{EXACT}{i}" for i in self._exact()]

    def column(self, index: int) -> Any:
        if index < len(self.names):
            return self.data.column(index)
        return as_integers(self.data.column(self._exact()[index - len(self.names)]))

    def cell(self, column: int, row: int) -> Any:
        return self.column(column)[row].as_py()

    def take_columns(self, labels: list[Any]) -> Any:
        return self.data.select(labels)

    def notes(self) -> Notes:
        schema = describe_types(self.data.schema.remove_metadata())
        is_batch = is_instance(self.data, "pyarrow", "RecordBatch")
        return {"kind": "arrow", "schema": schema, "is_batch": is_batch}

    @staticmethod
    def restore(earlier: Earlier, like: Any) -> Any:
        pa = importlib.import_module("pyarrow")
        pairs = earlier.public()
        if not earlier.notes:
            return pa.table(
                [_arrow_array(array) for _, array in pairs], [name for name, _ in pairs]
            )
        schema = read_types(earlier.notes["schema"])
        make = pa.record_batch if earlier.notes["is_batch"] else pa.table
        columns = [
            _typed(earlier.columns[i], kind)
            if (cells := earlier.exact(i)) is None
            else from_integers(cells, kind)
            for i, kind in enumerate(schema.types)
        ]
        return make(columns, schema.names)

    @classmethod
    def restore_windows(cls, earlier: Earlier, like: Any) -> Any:
        assert earlier.notes
        schema = read_types(earlier.notes["schema"])
        own = describe_types([schema.field(schema.names.index(name)) for name in earlier.names])
        return cls.restore(earlier._replace(notes=earlier.notes | {"schema": own}), None)

    @staticmethod
    def gather(parts: list[Any], rows: NDArray[np.intp]) -> Any:
        pa = sys.modules["pyarrow"]
        first = parts[0]
        parts = [part for part in parts if len(part)] or parts[:1]
        names = parts[0].schema.names
        if all(part.schema.names == names for part in parts):
            columns = list(zip(*(part.columns for part in parts), strict=True))
        else:
            names = list(dict.fromkeys(name for part in parts for name in part.schema.names))
            columns = [
                tuple(it[name] if name in it.schema.names else pa.nulls(len(it)) for it in parts)
                for name in names
            ]
        taken = [_take(_join(column), rows) for column in columns]
        if isinstance(first, pa.RecordBatch):
            taken = [column.combine_chunks() for column in taken]
        if names == first.schema.names and [it.type for it in taken] == first.schema.types:
            with contextlib.suppress(pa.ArrowException):
                return type(first).from_arrays(taken, schema=first.schema)
        return type(first).from_arrays(taken, names)

    @staticmethod
    def extended(data: Any, added: Arrays) -> Any:
        for name, array in added.items():
            data = data.append_column(name, _arrow_array(array))
        return data

    @classmethod
    def extended_windows(cls, data: Any, added: Arrays, time: list[str]) -> Any:
        kind = data.schema.field(time[0]).type if time[0] in data.schema.names else None
        zoned = sys.modules["pyarrow"].timestamp("ns", getattr(kind, "tz", None))
        data = cls.extended(data, added)
        for name in times_in(added):
            data = data.set_column(data.schema.names.index(name), name, data[name].cast(zoned))
        return data


def describe_types(fields: Any) -> str:
    """A schema, or a dict of types, as text."""
    return str(sys.modules["pyarrow"].schema(fields).serialize().to_pybytes().hex())


def read_types(text: str) -> Any:
    pa = importlib.import_module("pyarrow")
    return pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(text)))


def _with_integers(kind: Any) -> Any:
    """Returns the type with every nanosecond type replaced by int64."""
    pa = sys.modules["pyarrow"]
    if getattr(kind, "unit", None) == "ns":
        return pa.int64()
    if kind.num_fields == 0:
        return kind
    fields = [kind.field(i) for i in range(kind.num_fields)]
    fields = [field.with_type(_with_integers(field.type)) for field in fields]
    if pa.types.is_struct(kind):
        return pa.struct(fields)
    if pa.types.is_map(kind):
        return pa.map_(*fields[0].type, keys_sorted=kind.keys_sorted)
    if pa.types.is_large_list(kind):
        return pa.large_list(fields[0])
    if pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.list_(fields[0], getattr(kind, "list_size", -1))
    return kind


def needs_integers(kind: Any) -> bool:
    return not sys.modules["pyarrow"].types.is_timestamp(kind) and _with_integers(kind) != kind


def as_integers(column: Any) -> Any:
    return column.cast(_with_integers(column.type))


def from_integers(cells: list[Any], kind: Any) -> Any:
    return sys.modules["pyarrow"].array(cells, _with_integers(kind)).cast(kind)


def _typed(array: NDArray[Any], kind: Any) -> Any:
    pa = sys.modules["pyarrow"]
    with contextlib.suppress(TypeError, ValueError, pa.ArrowException):
        if array.dtype == object:
            return pa.array(array.tolist(), kind)
        cells = _arrow_array(array, nan_to_null=False)
        if pa.types.is_dictionary(kind):
            cells = cells.cast(kind.value_type).dictionary_encode()
        return cells.cast(kind)
    return _arrow_array(array)


def _join(parts: tuple[Any, ...]) -> Any:
    """Concatenates the parts in a type that can hold them all, or else as text."""
    pa = sys.modules["pyarrow"]
    tables = [pa.table({"": part}) for part in parts]
    with contextlib.suppress(pa.ArrowException):
        return pa.concat_tables(tables, promote_options="permissive").column(0)
    return pa.chunked_array([as_texts(part.to_pylist()) for part in parts], pa.string())


def _take(column: Any, rows: NDArray[np.intp]) -> Any:
    pa = sys.modules["pyarrow"]
    with contextlib.suppress(pa.ArrowNotImplementedError):
        return column.take(rows)
    cells = column.to_pylist()  # Arrow cannot take from views or runs.
    return pa.chunked_array([pa.array([cells[row] for row in rows], column.type)])


def _arrow_array(array: NDArray[Any], nan_to_null: bool = True) -> Any:
    pa = sys.modules["pyarrow"]
    keeps_nan = array.dtype.kind == "f" and not nan_to_null
    missing = np.ma.getmaskarray(array) if keeps_nan else missing_in(array)
    if array.dtype == object:
        with contextlib.suppress(TypeError, OverflowError, pa.ArrowException):
            return pa.array(array.tolist(), pa.string() if missing.all() else None)
        return pa.array(as_texts(array))
    return pa.array(np.ma.getdata(as_numpy(array)), mask=missing if missing.any() else None)
