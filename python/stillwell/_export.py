"""Exports and imports a store as JSON Lines, to split a job, join two, or change stores."""

import operator
import os
from collections.abc import Iterable
from typing import Literal, TypedDict

from stillwell import _core
from stillwell._columns import key_text
from stillwell._errors import UsageError
from stillwell._pipeline import StrPath


class Transfer(TypedDict):
    """A summary of an export or an import."""

    shards: str
    keys: int
    held: int
    timers: int
    pending: int
    warnings: list[str]


def export_state(
    store: StrPath,
    file: StrPath,
    *,
    shards: str | Iterable[int] | None = None,
    overwrite: bool = False,
) -> Transfer:
    """Writes a store's newest commit to a file. It changes nothing, and the job may be running.

    `shards` is a string such as "0-127,300", or the shard numbers. The default is all shards.
    """
    if isinstance(shards, bytes):
        shards = shards.decode()
    if shards is not None and not isinstance(shards, str):
        shards = ",".join(str(operator.index(shard)) for shard in shards)
    return _core.export_state(os.fsencode(store), os.fsencode(file), shards, overwrite)


def import_state(
    store: StrPath,
    file: StrPath,
    *,
    positions: Literal["check", "both", "store", "file"] = "check",
) -> Transfer:
    """Adds an export to a store, which may be new, in one commit.

    Raises `InputError` for a corrupt file, and `UsageError` for a different job, an overlap, or
    source positions that differ when `positions` does not choose a side. Nothing is written then.
    """
    return _core.import_state(os.fsencode(store), os.fsencode(file), str(positions))


def shard_of(*key: object) -> int:
    """A key's shard, from 0 to 511. Give a value for each key column."""
    if any(part is None or part != part for part in key):
        raise UsageError("a missing key has no shard")
    return _core.shard_of([key_text(part) for part in key])
