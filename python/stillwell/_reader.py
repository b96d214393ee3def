"""A frame as the compiled module reads it."""

import json

from stillwell import _core
from stillwell._columns import import_column, import_key, import_whole, json_cell
from stillwell._frames import Frame


class Reader:
    """Imports each column on first use. The frame's `further_names` columns come last."""

    def __init__(self, frame: Frame, key: list[str]) -> None:
        self.frame = frame
        self.names = frame.names + frame.further_names()
        self.notes = frame.notes
        self._key = key

    def __len__(self) -> int:
        return len(self.frame)

    def column(self, index: int) -> _core.Column:
        name = self.names[index]
        read = import_key if name in self._key else import_column
        return read(f'column "{name}"', self.frame.column(index))

    def whole_column(self, index: int) -> _core.Column:
        return import_whole(f'column "{self.names[index]}"', self.frame.column(index))

    def text(self, row: int) -> str:
        shown = [(i, name) for i, name in enumerate(self.frame.names) if not name.startswith("\0")]
        cells = {name: json_cell(self.frame.cell(i, row)) for i, name in shown}
        return json.dumps(cells, ensure_ascii=False)
