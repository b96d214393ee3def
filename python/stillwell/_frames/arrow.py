"""Arrow tables and record batches."""

import contextlib
import importlib
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillwell._columns import as_numpy, is_instance, missing_in
from stillwell._frames.base import INDEX, Arrays, Frame, Notes


class ArrowFrame(Frame):
    def column(self, index: int) -> Any:
        return self.data.column(index)

    def cell(self, column: int, row: int) -> Any:
        return self.column(column)[row].as_py()

    def notes(self) -> Notes:
        schema = self.data.schema.remove_metadata().serialize().to_pybytes()
        is_batch = is_instance(self.data, "pyarrow", "RecordBatch")
        return {"kind": "arrow", "schema": schema.hex(), "is_batch": is_batch}

    @staticmethod
    def empty(names: list[str], notes: Notes) -> Any:
        pa = importlib.import_module("pyarrow")
        schema = pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(notes["schema"])))
        return pa.RecordBatch.from_pylist([], schema) if notes["is_batch"] else schema.empty_table()

    def gather(self, rows: NDArray[np.intp], earlier: Arrays) -> Any:
        if not earlier:
            return self.data.take(rows)
        pa = sys.modules["pyarrow"]
        types = dict(zip(self.names, self.data.schema.types, strict=True))

        def column(name: str, array: NDArray[Any]) -> Any:
            with contextlib.suppress(TypeError, ValueError, KeyError, pa.ArrowException):
                if array.dtype == object:
                    return pa.array(array.tolist(), types[name])
                cells = _arrow_array(array, nan_to_null=False)
                if pa.types.is_dictionary(types[name]):
                    cells = cells.cast(types[name].value_type).dictionary_encode()
                return cells.cast(types[name])
            return _arrow_array(array)

        more = {
            name: column(name, it) for name, it in earlier.items() if not name.startswith(INDEX)
        }
        tables = [pa.table(self.data), pa.table(more)]
        table = pa.concat_tables(tables, promote_options="permissive").take(rows)
        if not isinstance(self.data, pa.RecordBatch):
            return table
        return pa.record_batch([it.combine_chunks() for it in table.columns], schema=table.schema)

    @staticmethod
    def extended(data: Any, added: Arrays) -> Any:
        for name, array in added.items():
            data = data.append_column(name, _arrow_array(array))
        return data


def _arrow_array(array: NDArray[Any], nan_to_null: bool = True) -> Any:
    pa = sys.modules["pyarrow"]
    keeps_nan = array.dtype.kind == "f" and not nan_to_null
    missing = np.ma.getmaskarray(array) if keeps_nan else missing_in(array)
    if array.dtype == object:
        return pa.array(array.tolist(), pa.string() if missing.all() else None)
    return pa.array(np.ma.getdata(as_numpy(array)), mask=missing if missing.any() else None)
