"""Base classes for user-defined sources and sinks, and their adapters to the compiled module."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillwell import _core, _frames
from stillwell._cells import from_tree, to_tree
from stillwell._columns import as_numpy
from stillwell._errors import InputError, UsageError
from stillwell._values import as_names, fixed_place

Rows = dict[str, NDArray[Any]]


class _End:
    @property
    def name(self) -> str:
        """The name used for the stored position and in messages. Defaults to the class name."""
        return str(vars(self).get("name", type(self).__name__))

    @name.setter
    def name(self, name: str) -> None:
        vars(self)["name"] = name


class Source(_End, ABC):
    """A replayable input. A position is a value such as a number, a string or a dict of them."""

    @abstractmethod
    def read(self, position: Any) -> Iterable[tuple[Any, Any]]:
        """Yields each frame after `position`, with the position that follows the frame.

        The first position is None. The same position must produce the same rows, though they may be
        split into different frames. While waiting, yield `(None, position)` periodically, so that
        the pipeline can commit.
        """


class Sink(_End, ABC):
    """A destination that can roll back to a position, and so gets each row exactly once."""

    @abstractmethod
    def rewind(self, position: Any) -> None:
        """Discards what was written after `sync` returned `position`, or everything for None."""

    @abstractmethod
    def write(self, rows: Rows) -> None:
        """Writes rows, given as a dict of arrays."""

    @abstractmethod
    def sync(self) -> Any:
        """Makes the written rows durable, and returns the position after them."""


class Publisher(_End, ABC):
    """A destination that cannot roll back, such as a queue.

    It receives numbered batches once they are committed. A batch is sent again if a crash may have
    interrupted its delivery. For exactly-once delivery, store the last number with the rows.
    """

    @abstractmethod
    def publish(self, number: int, rows: Rows) -> None:
        """Must return only once the rows are durable. `number` counts from 1, across restarts."""

    def published(self) -> int | None:
        """The number of the last batch that the destination has, or None if unknown."""
        return None


def _stored(position: Any) -> Any:
    return to_tree(position.item() if isinstance(position, np.integer) else position)


def _rows(names: list[str], arrays: list[NDArray[Any]]) -> Rows:
    return dict(zip(names, map(as_numpy, arrays), strict=True))


class _SourceAdapter:
    def __init__(self, source: Source, key: list[str]) -> None:
        self.name = source.name
        self._source = source
        self._key = key
        self._names: list[str] = []
        self._reads: list[str] = []
        self._frames: Iterator[tuple[Any, Any]] = iter(())

    def open(self, position: Any, reads: list[str], passes: list[str]) -> None:
        self._reads = [name for name in reads if name not in passes]
        self._frames = iter(self._source.read(from_tree(position)))

    def read(self) -> tuple[list[str], list[_core.Column], Any] | None:
        item = next(self._frames, ...)
        if item is ...:
            return None
        if not isinstance(item, tuple) or len(item) != 2:
            raise UsageError(f"{self.name}.read must yield a frame and a position, as a tuple")
        reader = _frames.Reader(_frames.wrap({} if item[0] is None else item[0]), self._key)
        names = reader.frame.names
        if not len(reader):
            return self._names, [], _stored(item[1])
        self._names = self._names or names
        if sorted(names) != sorted(self._names):
            raise InputError(f"{self.name}: a frame has the columns {names}, not {self._names}")
        columns = [
            (reader.column if name in self._reads else reader.whole_column)(names.index(name))
            for name in self._names
        ]
        return self._names, columns, _stored(item[1])


class _SinkAdapter:
    def __init__(self, sink: Sink) -> None:
        self.name = sink.name
        self._sink = sink

    def rewind(self, position: Any) -> None:
        self._sink.rewind(from_tree(position))

    def write(self, names: list[str], arrays: list[NDArray[Any]]) -> None:
        self._sink.write(_rows(names, arrays))

    def sync(self) -> Any:
        position = _stored(self._sink.sync())
        if position is None:
            raise UsageError(f"{self.name}.sync must return a position, since None means the start")
        return position


class _PublisherAdapter:
    def __init__(self, publisher: Publisher) -> None:
        self.name = publisher.name
        self.published = publisher.published
        self._publisher = publisher

    def publish(self, number: int, names: list[str], arrays: list[NDArray[Any]]) -> None:
        self._publisher.publish(number, _rows(names, arrays))


def adapt_inputs(inputs: Any, key: list[str]) -> list[object]:
    several = inputs if isinstance(inputs, (list, tuple)) else [inputs]
    names = [item.name for item in several if isinstance(item, Source)]
    if len(set(names)) < len(names):
        raise UsageError(f"each source needs a name of its own, but they are {names}")
    return [
        _SourceAdapter(it, key) if isinstance(it, Source) else os.fsencode(it) for it in several
    ]


def describe_outputs(outputs: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """A job's destinations, each with all of its settings."""
    if not isinstance(outputs, Sequence) or not all(isinstance(it, Mapping) for it in outputs):
        raise UsageError('outputs must be a list of dicts, as in [{"to": "out.csv"}]')
    described = []
    for output in outputs:
        for name in output.keys() - {"to", "format", "where", "columns"}:
            raise UsageError(f"an output takes to, format, where and columns, not {name!r}")
        if not isinstance(output.get("to"), (str, os.PathLike)) or not output["to"]:
            raise UsageError(f'an output needs a path or a URL as "to": {output!r:.200}')
        texts = {name: output.get(name) or "" for name in ("format", "where")}
        columns = as_names(output.get("columns"))
        described.append({"to": fixed_place(output["to"]), **texts, "columns": columns})
    return described


def adapt_output(output: Any) -> object:
    if output is None:
        return None
    if isinstance(output, Publisher):
        return _PublisherAdapter(output)
    return _SinkAdapter(output) if isinstance(output, Sink) else os.fsencode(output)
