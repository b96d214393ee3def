"""What a pipeline needs of a kind of frame.

Rows that were held come back as plain arrays. Each kind turns them into its own types again.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stillwell import _columns, _core
from stillwell._columns import as_objects, json_cell, missing_in

Arrays = dict[str, NDArray[Any]]
Notes = dict[str, Any]
INDEX = "\0index"
# Python's times stop at microseconds. So a column that has finer ones also travels as integers,
# under this name and its place.
EXACT = "\0exact"


class Earlier(NamedTuple):
    """Rows from earlier calls that came in frames with one schema, or from one file."""

    names: list[str]
    columns: list[NDArray[Any]]
    notes: Notes | None
    # For the rows of windows, which have only some of their frame's columns: the names of all.
    source_names: list[str]

    def public(self) -> list[tuple[str, NDArray[Any]]]:
        pairs = zip(self.names, self.columns, strict=True)
        return [(name, array) for name, array in pairs if not name.startswith((INDEX, EXACT))]

    def exact(self, column: int) -> list[Any] | None:
        """A column's cells with times as integers, if that copy of the column was stored."""
        if f"{EXACT}{column}" not in self.names:
            return None
        cells = as_objects(self.columns[self.names.index(f"{EXACT}{column}")])
        cells[missing_in(self.columns[column])] = None  # A timer's row has only its key and time.
        return list(cells)


def as_texts(cells: Iterable[Any]) -> list[str | None]:
    """For a column that can have only one type, and whose cells have several."""
    plain = [it if it is None or type(it) is str else json_cell(it) for it in cells]
    return [it if it is None or isinstance(it, str) else json.dumps(it) for it in plain]


class Frame(ABC):
    def __init__(self, data: Any, labels: list[Any]) -> None:
        self.data = data
        self.labels = labels
        self.names = [str(label) for label in labels]

    def __len__(self) -> int:
        return len(self.data)

    def further_names(self) -> list[str]:
        """Extra columns stored with a held row. `column` numbers them after the frame's own."""
        return []

    @abstractmethod
    def column(self, index: int) -> Any: ...

    def cell(self, column: int, row: int) -> Any:
        return self.column(column)[row]

    def is_like(self, earlier: Earlier) -> bool:
        names = earlier.source_names or earlier.names
        return self.notes() == earlier.notes and self.names + self.further_names() == names

    def as_lists(self) -> dict[str, list[Any]]:
        rows = range(len(self))
        return {name: [self.cell(i, row) for row in rows] for i, name in enumerate(self.names)}

    def select(self, names: list[str]) -> Any:
        """The frame with those of the named columns that it has, in that order."""
        return self.take_columns(
            [self.labels[self.names.index(n)] for n in names if n in self.names]
        )

    def take_columns(self, labels: list[Any]) -> Any:
        return self.data[labels]

    @abstractmethod
    def notes(self) -> Notes:
        """What `restore` needs, besides the names."""

    @staticmethod
    @abstractmethod
    def restore(earlier: Earlier, like: Any) -> Any:
        """A frame of rows that were held, with the types of the frame that they came in.

        `like` is a frame of this kind that has the same notes, or None. Rows that came in another
        way have no notes, and get the types of their cells.
        """

    @classmethod
    def restore_windows(cls, earlier: Earlier, like: Any) -> Any:
        """`restore` for the rows of windows, which have notes, and only key and time columns."""
        return cls.restore(earlier, like)

    @staticmethod
    @abstractmethod
    def gather(parts: list[Any], rows: NDArray[np.intp]) -> Any:
        """Selects rows from the concatenation of `parts`, with no lossy type conversion."""

    @staticmethod
    @abstractmethod
    def extended(data: Any, added: Arrays) -> Any:
        """A new frame with the added columns."""

    @classmethod
    def extended_windows(cls, data: Any, added: Arrays, time: list[str]) -> Any:
        """`extended` for the rows of windows. Added times get the zone of the `time` column."""
        return cls.extended(data, added)


def times_in(added: Arrays) -> list[str]:
    return [name for name, array in added.items() if array.dtype.kind == "M"]


class Reader:
    """A frame as the compiled module reads it. The `further_names` columns come last."""

    def __init__(self, frame: Frame, key: list[str]) -> None:
        self.frame = frame
        self.names = frame.names + frame.further_names()
        self.notes = frame.notes
        self._key = key

    def __len__(self) -> int:
        return len(self.frame)

    def column(self, index: int) -> _core.Column:
        name = self.names[index]
        read = _columns.import_key if name in self._key else _columns.import_column
        return read(f'column "{name}"', self.frame.column(index))

    def whole_column(self, index: int) -> _core.Column:
        return _columns.import_whole(f'column "{self.names[index]}"', self.frame.column(index))

    def text(self, row: int) -> str:
        shown = [(i, name) for i, name in enumerate(self.frame.names) if not name.startswith("\0")]
        cells = {name: json_cell(self.frame.cell(i, row)) for i, name in shown}
        return json.dumps(cells, ensure_ascii=False)
