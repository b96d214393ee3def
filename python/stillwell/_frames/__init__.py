"""The kinds of frame that a pipeline accepts, and returns with its output columns added."""

import warnings
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stillwell._columns import as_objects, is_instance, json_text
from stillwell._errors import InputError, UsageError
from stillwell._frames.arrow import ArrowFrame
from stillwell._frames.base import Arrays, Earlier, as_texts
from stillwell._frames.base import Frame as Frame
from stillwell._frames.base import Reader as Reader
from stillwell._frames.dicts import DictFrame
from stillwell._frames.pandas import PandasFrame
from stillwell._frames.polars import PolarsFrame
from stillwell._values import as_names

_KINDS: dict[str, type[Frame]] = {
    "dict": DictFrame,
    "pandas": PandasFrame,
    "polars": PolarsFrame,
    "arrow": ArrowFrame,
}


def is_frame(data: Any) -> bool:
    return (
        isinstance(data, Mapping)
        or is_instance(data, "pandas", "DataFrame")
        or is_instance(data, "polars", "DataFrame")
        or is_instance(data, "pyarrow", "Table", "RecordBatch")
    )


def wrap(data: Any, reads: Collection[str] = ()) -> Frame:
    """`reads` are the columns that the job reads, which may be levels of an index."""
    if isinstance(data, Mapping):
        return DictFrame(data)
    if is_instance(data, "pandas", "DataFrame"):
        return PandasFrame(data, reads)
    if is_instance(data, "polars", "DataFrame"):
        return PolarsFrame(data, data.columns)
    if is_instance(data, "pyarrow", "Table", "RecordBatch"):
        return ArrowFrame(data, data.schema.names)
    if is_instance(data, "polars", "LazyFrame"):
        raise UsageError("collect the LazyFrame, or give it to stillwell.polars.apply")
    raise UsageError(
        "expected a dict of arrays, a pandas or Polars DataFrame, or an Arrow Table or "
        f"RecordBatch, found {type(data).__name__}"
    )


def _as_type(name: str, cells: NDArray[Any], kind: str) -> NDArray[Any]:
    if kind == "value":
        return np.array([None if it is None else json_text(it) for it in as_objects(cells)], object)
    if kind == "repeated_text":
        return np.array(as_texts(as_objects(cells)), object)
    if kind != "float64" or cells.dtype != object:
        return cells
    for cell in cells:
        if isinstance(cell, str):
            raise InputError(
                f'output "{name}" has the value {cell}, which a 64-bit float cannot hold exactly. '
                "Cast the column that it comes from to text"
            )
    return cells.astype(np.float64)


class Results(NamedTuple):
    """The rows that left in one call, as the compiled module's `Results` has them."""

    names: list[str]
    columns: list[NDArray[Any]]
    rows: NDArray[np.uint64] | None
    earlier: list[tuple[Any, ...]]
    causes: NDArray[np.uint64]
    summarises: bool

    def added(self) -> Arrays:
        """The output columns. Only integers keep a mask, since NaN is a missing output too."""
        arrays = [it if it.dtype == np.int64 else np.ma.getdata(it) for it in self.columns]
        return dict(zip(self.names, arrays, strict=True))

    def with_types(self, types: Mapping[str, str]) -> "Results":
        """Gives the outputs the types from `_core.output_types`, whatever their values."""
        pairs = zip(self.names, self.columns, strict=True)
        return self._replace(columns=[_as_type(name, it, types[name]) for name, it in pairs])

    def as_frame(self, frame: Frame | None, job: Mapping[str, Any]) -> Any:
        """Builds a frame of the same kind as `frame`, or else as the rows' original frame."""
        time, columns = as_names(job["time"]), job["columns"]
        try:
            built = self._build(frame, time)
        except Exception as error:
            # The rows are already processed, so they must be returned in some form.
            lists = DictFrame(frame.as_lists() if frame is not None else {})
            built = self._build(lists, time, typed=False)
            warnings.warn(f"the rows are returned as a dict, because of: {error!r}", stacklevel=3)
        return built if columns is None else wrap(built).select(columns)

    def _build(self, frame: Frame | None, time: list[str], typed: bool = True) -> Any:
        groups = [Earlier(*group) for group in self.earlier]
        named = [group.notes["kind"] for group in groups if group.notes]
        kind = type(frame) if frame is not None else _KINDS[named[-1] if named else "dict"]
        restore = kind.restore_windows if self.summarises else kind.restore
        parts = []
        for group in groups:
            if not (typed and group.notes and _KINDS[group.notes["kind"]] is kind):
                parts.append(kind.restore(group._replace(notes=None), None))
            elif frame is not None and frame.is_like(group):
                parts.append(restore(group, frame.data))
            else:
                parts.append(restore(group, None))
        if self.summarises:
            data = self._window_rows(kind, parts, 0 if frame is None else len(frame))
            return kind.extended_windows(data, self.added(), time)
        if frame is not None:
            parts.insert(0, frame.data)
        data = parts[0] if parts else {}
        if self.rows is not None:
            data = kind.gather(parts, self.rows.astype(np.intp))
        return kind.extended(data, self.added())

    def _window_rows(self, kind: type[Frame], parts: list[Any], first: int) -> Any:
        """The key and time columns of windows, whose rows are numbered from `first`."""
        if not parts or self.rows is None:
            return kind.restore(Earlier([], [], None, []), None)
        rows = self.rows.astype(np.intp) - first
        sizes = [len(columns[0]) if columns else 0 for _, columns, *_ in self.earlier]
        if max(sizes) == sum(sizes) and np.array_equal(rows, np.arange(sum(sizes))):
            return parts[sizes.index(max(sizes))]
        return kind.gather(parts, rows)
