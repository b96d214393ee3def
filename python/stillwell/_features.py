"""A job as a function from rows in any order, and their history, to a row of features for each."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillwell import _core, _frames
from stillwell._columns import as_ndarray, as_objects, is_flags, key_text, missing_in
from stillwell._errors import InputError, UsageError, renumbered
from stillwell._frames.base import Arrays
from stillwell._frames.dicts import DictFrame
from stillwell._operator import from_description
from stillwell._pipeline import Pipeline
from stillwell._values import as_names

# Private columns, which a pipeline ignores: each row's event time, and its number in its frame.
_TIME, _ROW = "\0time", "\0row"
_TIME_SETTINGS = ("time_unit", "time_format", "timezone", "ambiguous_time")


def concatenated(first: Arrays, second: Arrays) -> Arrays:
    rows = np.arange(len(first[_ROW]) + len(second[_ROW]))
    return dict(DictFrame.gather([first, second], rows))


def _taken(rows: Arrays, places: NDArray[Any]) -> Arrays:
    return {name: cells[places] for name, cells in rows.items()}


def _as_feature(cells: NDArray[Any]) -> NDArray[Any]:
    if cells.dtype.kind in "OM":
        return as_objects(cells)
    if is_flags(cells) or np.ma.isMA(cells):
        return np.where(missing_in(cells), np.nan, np.ma.getdata(cells))
    return cells.astype(np.float64, copy=False)


class Features:
    """A job that gives one row for each row. `available` are the names of the input's columns."""

    def __init__(
        self, stages: Mapping[str, Any], settings: Mapping[str, Any], available: list[str]
    ) -> None:
        self._pipeline = pipeline = Pipeline(stages=stages, **settings)
        self._job = job = pipeline._job
        if pipeline._ops & {"window", "silence"} or job["where"]:
            raise UsageError(
                "a transformer gives one row for each row, so its job may have no window, silence "
                "or where"
            )
        self._time = as_names(job["time"])
        targets = {it.get("target") for it in job["stages"]}
        self.targets = [it for it in pipeline._reads if it in targets and it not in available]
        """The targets that are not among the input's columns."""
        sees_all = "stateful_map" in pipeline._ops
        wanted = {*pipeline._reads, *as_names(job["columns"])}
        self._columns = [name for name in available if sees_all or name in wanted]
        if not set(pipeline._reads) <= {*available, *self.targets}:
            pipeline.process({name: [] for name in available + self.targets})  # It names the fault.
        self.names = as_names(job["columns"]) or list(_core.output_types(job, []))

    def read(self, columns: Mapping[str, Any], size: int, y: Any = None) -> Arrays:
        """A copy of the columns that the job needs. Without `y`, the targets are missing."""
        for name in sorted(set(self._columns) - columns.keys()):
            raise UsageError(f'X lacks the level "{name}" that the training rows\' index had')
        rows = {name: as_ndarray(columns[name]).copy() for name in self._columns}
        for name in self.targets:
            rows[name] = np.full(size, np.nan) if y is None else as_ndarray(y).copy()
        rows[_ROW] = np.arange(size)
        if self._time:
            rows[_TIME] = self._times(rows)
        return rows

    def _times(self, rows: Arrays) -> NDArray[Any]:
        """The event times, read as the job reads them. The key settles a repeated local hour."""
        time = {f"time{i}": rows[name] for i, name in enumerate(self._time)}
        key = {f"key{i}": rows[name] for i, name in enumerate(self._job["key"])}
        stages = {"parsed": from_description({"op": "expr", "expression": "time(time0)"})}
        settings = {name: self._job[name] for name in _TIME_SETTINGS}
        reader = Pipeline(stages=stages, key=list(key), time=list(time), **settings)
        try:
            return np.asarray(reader.process(time | key)["parsed"])
        except InputError as error:
            text = str(renumbered(error, lambda row: f"row {row}"))
            for alias, name in zip([*time, *key], self._time + self._job["key"], strict=True):
                text = text.replace(f'column "{alias}"', f'column "{name}"')
            raise InputError(text) from None

    def __call__(self, rows: Arrays, history: Arrays | None = None) -> NDArray[Any]:
        """The features of `rows`. With times, `history` is merged in; without, it goes first."""
        size = len(rows[_ROW])
        if history is not None and self._time and size and len(history[_ROW]):
            history, rows = self._without_repeats(history, rows)
        before = 0 if history is None else len(history[_ROW])
        if history is not None and before:
            rows = concatenated(history, rows)
        order = np.arange(before + size)
        if self._time:
            order = np.argsort(rows[_TIME], kind="stable")
            rows = _taken(rows, order)

        def name_of(row: int) -> str:
            return f"{'training ' if order[row] < before else ''}row {rows[_ROW][row]}"

        try:
            results = self._pipeline._job_only()._take(_frames.wrap(rows), {}, None, final=True)
        except InputError as error:
            raise renumbered(error, name_of) from None
        if results.rows is not None and not np.array_equal(results.rows, np.arange(len(order))):
            raise UsageError("a transformer's stateful map must return one row for each row")
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        outputs = results.added()
        return np.column_stack(
            [
                (_as_feature(outputs[name]) if name in outputs else rows[name])[places[before:]]
                for name in self.names
            ]
        )

    def _without_repeats(self, history: Arrays, rows: Arrays) -> tuple[Arrays, Arrays]:
        """Drops the history that is later than all rows, and that the rows give again.

        Rows repeat the history's if all their cells are equal, and they are at least as many. They
        then inherit its targets.
        """
        names = [name for name in self._columns if name not in self._time]

        def groups(these: Arrays, others: Arrays) -> dict[tuple[Any, ...], list[int]]:
            places = np.flatnonzero(np.isin(these[_TIME], others[_TIME]))
            cells = [map(_identity, these[name][places]) for name in names]
            identities = zip(these[_TIME][places].view(np.int64).tolist(), *cells, strict=True)
            found: dict[tuple[Any, ...], list[int]] = {}
            for place, identity in zip(places.tolist(), identities, strict=True):
                found.setdefault(identity, []).append(place)
            return found

        given = groups(rows, history)
        is_kept = history[_TIME] <= rows[_TIME].max()
        rows = rows | {name: rows[name].astype(object) for name in self.targets}
        for identity, places in groups(history, rows).items():
            heirs = given.get(identity, [])[: len(places)]
            if len(heirs) == len(places):
                is_kept[places] = False
                for name in self.targets:
                    rows[name][heirs] = history[name][places]
        return _taken(history, is_kept), rows


def _identity(cell: Any) -> str:
    try:
        return key_text(cell)
    except InputError:  # Only a stateful map reads such a cell.
        return repr(cell)
