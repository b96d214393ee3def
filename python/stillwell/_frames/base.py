"""What a pipeline needs of a kind of frame.

Rows that were held come back as plain arrays. Each kind turns them into its own types again.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
Notes = dict[str, Any]
INDEX = "\0index"


class Frame(ABC):
    def __init__(self, data: Any, labels: list[Any]) -> None:
        self.data = data
        self.labels = labels
        self.names = [str(label) for label in labels]

    def __len__(self) -> int:
        return len(self.data)

    def private_names(self) -> list[str]:
        """Further columns that travel with a held row."""
        return []

    @abstractmethod
    def column(self, index: int) -> Any: ...

    def cell(self, column: int, row: int) -> Any:
        return self.column(column)[row]

    @abstractmethod
    def notes(self) -> Notes:
        """What `empty` needs, besides the names."""

    @staticmethod
    @abstractmethod
    def empty(names: list[str], notes: Notes) -> Any:
        """A frame with no rows, and the types that the notes give."""

    @abstractmethod
    def gather(self, rows: NDArray[np.intp], earlier: Arrays) -> Any:
        """Some rows of this frame followed by `earlier`."""

    @staticmethod
    @abstractmethod
    def extended(data: Any, added: Arrays) -> Any:
        """A new frame with the added columns."""
