"""Reads and edits a store as tables, without its job's code."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any, TypedDict

from stillwell import _core, _html
from stillwell._columns import key_text
from stillwell._errors import Error, UsageError
from stillwell._operator import as_code
from stillwell._pipeline import StrPath
from stillwell._rows import Rows, sql_parameters, to_arrow


class Verification(TypedDict):
    """The result of `State.verify`. `problems` lists the first hundred problems."""

    commit: int
    keys: int
    problem_count: int
    problems: list[str]
    schema_only: list[str]


class State:
    """The result of `open_state`. Each call reads the newest commit; the job may be running."""

    def __init__(self, location: bytes, pinned: _core.StateReader | None = None) -> None:
        self._location = location
        self._pinned = pinned
        self._is_closed = False

    def _check_open(self) -> None:
        if self._is_closed:
            raise UsageError("the state is closed")

    def _reader(self) -> _core.StateReader:
        self._check_open()
        return self._pinned or _core.StateReader(self._location)

    def snapshot(self) -> State:
        """A read-only view that stays at the newest commit, for reads that must agree.

        Close it promptly: while it is open, the store must keep that commit's data.
        """
        return State(self._location, self._reader())

    @property
    def stages(self) -> list[str]:
        return self._reader().stages()

    def info(self) -> dict[str, Any]:
        """The commit's number, the counts of rows and keys, the job, and the positions."""
        return self._reader().info()

    def get(self, *key: object) -> dict[str, dict[str, Any]]:
        """A key's states by stage. Give a value for each key column; KeyError if it is unknown.

        The values are looked up in each stage whose key, the job's or its own `by`, has as many.
        """
        states = self._reader().get([key_text(part) for part in key])
        if states is None:
            raise KeyError(key[0] if len(key) == 1 else key)
        return states

    def history(self, *key: object, stage: str | None = None) -> list[dict[str, Any]]:
        """The retained commits that changed a key, oldest first: `commit`, `time` and `states`."""
        return self._reader().history([key_text(part) for part in key], stage)

    def table(self, name: str | None = None) -> Any:
        """A stage's states as a `pyarrow.Table`: the key columns, the fields, the derived values.

        A job with one stage needs no name. The store's own tables, such as `_offsets`, work too.
        """
        reader = self._reader()
        if name is None:
            name, *others = reader.stages()
            if others:
                raise UsageError(f"name one of the stages: {reader.stages()}")
        if not name.startswith("_"):
            return to_arrow(reader.table(name))
        quoted = name.replace('"', '""')
        return to_arrow(reader.sql(f'SELECT * FROM "{quoted}"', [], False)[0])

    def sql(self, statement: str, parameters: Sequence[Any] = (), *, dry_run: bool = False) -> Rows:
        """Runs a query, or an INSERT, UPDATE or DELETE as one commit.

        `parameters` has a value for each `?`. A wrong statement raises `UsageError`, and a change
        that is refused `InputError`. A `dry_run` checks an edit and lists its changes.
        """
        self._check_open()
        given = sql_parameters(parameters)
        if self._pinned:
            return Rows(*self._pinned.sql(statement, given, dry_run))
        return Rows(*_core.sql(self._location, statement, given, dry_run))

    def verify(self) -> Verification:
        """Checks every entry against its checksum, its schema and its operator."""
        return self._reader().verify()

    def backup(self, folder: StrPath) -> None:
        """Copies one commit to a new store, from which the job can resume."""
        self._reader().backup(os.fsencode(folder))

    def close(self) -> None:
        self._pinned = None
        self._is_closed = True

    def __enter__(self) -> State:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _describe(self) -> tuple[str, list[tuple[str, str, str]]]:
        title = f"State of {_core.store_name(self._location)}"
        try:
            info = self.info()
        except Error as error:
            return f"{title}: {error}", []
        counts = ", ".join(_html.counted(info[f"{noun}s"], noun) for noun in ("row", "key"))
        stages = [
            (name, as_code(stage["operator"]), ", ".join([*stage["schema"], *stage["derived"]]))
            for name, stage in info["stages"].items()
        ]
        return f"{title}: commit {info['commit']:,}, {counts}", stages

    def __repr__(self) -> str:
        title, stages = self._describe()
        return f"<{title}" + "".join(f"\n  {name}: {code}" for name, code, _ in stages) + ">"

    def _repr_html_(self) -> str:
        title, stages = self._describe()
        return _html.table(title, ["stage", "operator", "columns"], stages)


def absolute(store: StrPath) -> bytes:
    """Returns a location that stays valid if the working directory changes."""
    location = os.fsencode(store)
    return location if b"://" in location else os.path.abspath(location)


def open_state(store: StrPath) -> State:
    """Opens a store by folder or URL, for reading and editing. It must have a commit."""
    _core.StateReader(os.fsencode(store))
    return State(absolute(store))
