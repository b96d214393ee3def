"""The kinds of frame that a pipeline accepts, and returns with its output columns added."""

import warnings
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stillwell._columns import is_instance
from stillwell._errors import UsageError
from stillwell._frames.arrow import ArrowFrame
from stillwell._frames.base import Arrays, Earlier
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
    raise UsageError(
        "expected a dict of arrays, a pandas or Polars DataFrame, or an Arrow Table or "
        f"RecordBatch, found {type(data).__name__}"
    )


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
