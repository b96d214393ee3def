"""The kinds of frame that a pipeline takes, and gives back with its own columns added."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stillwell._columns import is_instance
from stillwell._errors import UsageError
from stillwell._frames.arrow import ArrowFrame
from stillwell._frames.base import Frame as Frame
from stillwell._frames.base import Notes
from stillwell._frames.dicts import DictFrame
from stillwell._frames.pandas import PandasFrame
from stillwell._frames.polars import PolarsFrame

_KINDS: dict[str, type[Frame]] = {
    "dict": DictFrame,
    "pandas": PandasFrame,
    "polars": PolarsFrame,
    "arrow": ArrowFrame,
}


def wrap(data: Any) -> Frame:
    if isinstance(data, Mapping):
        return DictFrame(data)
    if is_instance(data, "pandas", "DataFrame"):
        return PandasFrame(data, list(data.columns))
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
    earlier_names: list[str]
    earlier_columns: list[NDArray[Any]]
    notes: Notes | None

    def as_frame(self, frame: Frame | None) -> Any:
        """Of the kind of the call's frame, or else of that of the frame that the rows came in."""
        has_earlier = bool(self.earlier_columns) and len(self.earlier_columns[0]) > 0
        if frame is None:
            notes = self.notes or {"kind": "dict"}
            frame = wrap(_KINDS[notes["kind"]].empty(self.earlier_names, notes))
            has_earlier |= not self.notes
        earlier = dict(zip(self.earlier_names, self.earlier_columns, strict=True))
        data = frame.data
        if self.rows is not None or has_earlier:
            rows = np.empty(0, np.intp) if self.rows is None else self.rows.astype(np.intp)
            data = frame.gather(rows, earlier if has_earlier else {})
        return frame.extended(data, dict(zip(self.names, self.columns, strict=True)))
