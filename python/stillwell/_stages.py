"""Windows, silence alarms and lookups, and the job-file form of every stage."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from stillwell import _core, _frames
from stillwell._columns import as_cells, describe, is_instance
from stillwell._errors import InputError, UsageError
from stillwell._map import StatefulMap
from stillwell._operator import Duration, Operator, Stage, StageLike, from_description
from stillwell._values import as_names, fixed_place, plain

Settings = dict[str, Any]
_OWN_SETTINGS = ("name", "input", "target", "by", "when")
_CELLS_SHOWN = 6


class _Builtin(StageLike):
    """A stage that works only in a pipeline, and takes no `on`."""

    description: Settings
    """The stage's kind and parameters, as a job file has them."""

    def _describe(self, op: str, **parameters: Any) -> None:
        given = {name: it for name, it in parameters.items() if it is not None}
        self.description = {"op": op} | plain(given)
        try:
            _core.check_stage({"name": op} | self.description)
        except UsageError as error:
            raise UsageError(str(error).removeprefix(f'stage "{op}": ')) from None


class Window(_Builtin):
    """Emits one row for each key and window of event time, in place of the window's rows.

    `every` alone gives tumbling windows, and with a longer `size`, hopping ones. As texts, "1d",
    "1w", "1mo", "1q" and "1y" follow the calendar in the job's timezone. `gap` gives sessions,
    which a longer gap ends. `during` is a condition, and gives the runs of rows where it is true.

    `aggregate` names the results. Each is a stage such as `sw.Max().on("price")`, an operator that
    needs no input such as `sw.Count()`, or a text such as "max(price)". It starts afresh with each
    window, and its last output that is not missing is the result.

    A window's row has the key, the time column (the window's start), `<stage>_start`,
    `<stage>_end`, `<stage>_late`, and `<stage>_<name>` for each aggregate.
    """

    def __init__(
        self,
        every: Duration | None = None,
        *,
        size: Duration | None = None,
        gap: Duration | None = None,
        during: str | None = None,
        aggregate: Mapping[str, Stage | Operator | str] | None = None,
    ) -> None:
        if aggregate is not None and not isinstance(aggregate, Mapping):
            raise UsageError('aggregate must be a dict, as in {"high": sw.Max().on("price")}')
        self._aggregate = dict(aggregate or {})
        described = {name: _describe_aggregate(name, it) for name, it in self._aggregate.items()}
        self._describe(
            "window", every=every, size=size, gap=gap, during=during, aggregate=described
        )

    def __repr__(self) -> str:
        given = self.description | {"aggregate": self._aggregate}
        shown = [f"{name}={it!r}" for name, it in given.items() if it and name != "op"]
        return f"Window({', '.join(shown)})"


class Silence(_Builtin):
    """Passes each row, and adds an alarm row when a key has had none for longer than `after`.

    The outputs are `<stage>_alarm`, `<stage>_resumed`, which marks the key's next row, and
    `<stage>_gap`, in seconds.
    """

    def __init__(self, after: Duration) -> None:
        self._describe("silence", after=after)

    def __repr__(self) -> str:
        return f"Silence(after={self.description['after']!r})"


class Lookup(_Builtin):
    """Adds the cells that a table has for each row's key, as `<stage>_<column>`.

    `table` is a file's path, or a frame, which is copied. It has the stage's key columns, and each
    of its other columns is an output. A named level of a pandas index counts as a column.
    """

    def __init__(self, table: Any) -> None:
        is_path = isinstance(table, (str, os.PathLike))
        self.description = {
            "op": "lookup",
            "table": fixed_place(table) if is_path else _table_of(table),
        }

    def __repr__(self) -> str:
        table = self.description["table"]
        if isinstance(table, str):
            return f"Lookup({table!r})"

        def shown(cells: list[Any]) -> str:
            rest = ["..."] if len(cells) > _CELLS_SHOWN else []
            return ", ".join([*map(repr, cells[:_CELLS_SHOWN]), *rest])

        columns = ", ".join(f"{name!r}: [{shown(cells)}]" for name, cells in table.items())
        return f"Lookup({{{columns}}})"


def _table_cell(cell: Any) -> Any:
    value: Any = cell if type(cell) in (int, float) else describe(cell)
    if isinstance(value, float) and math.isnan(value):
        return None
    # `describe` formats a time. A date stays a text, as it is in a key, and so does a far time.
    is_time = isinstance(value, str) and not isinstance(cell, (str, bytes)) and value.endswith("Z")
    return np.datetime64(value[:-1], "ns") if is_time and "1678" < value < "2262" else value


def _table_of(data: Any) -> dict[str, list[Any]]:
    levels = data.index.names if is_instance(data, "pandas", "DataFrame") else []
    frame = _frames.wrap(data, [str(name) for name in levels if name is not None])
    table = {}
    for i, name in enumerate(frame.names + frame.further_names()):
        if name in table:
            raise UsageError(f'the lookup table has the column "{name}" twice')
        try:
            if not name.startswith("\0"):
                table[name] = [_table_cell(cell) for cell in as_cells(frame.column(i))]
        except InputError as error:
            raise UsageError(f'column "{name}" of the lookup table: {error}') from None
    return table


def _describe_aggregate(name: str, aggregate: object) -> Settings | str:
    if isinstance(aggregate, str):
        return aggregate
    settings = _describe(f'aggregate "{name}"', aggregate)
    if settings["op"] == "stateful_map":
        raise UsageError(f'aggregate "{name}": a stateful map cannot be an aggregate')
    return settings


def _describe(label: str, given: object) -> Settings:
    """A stage's settings, without its name. A stateful map has `parts` in place of parameters."""
    stage = given._as_stage() if isinstance(given, StageLike) else None
    if stage is None or (
        isinstance(stage.operator, Operator)
        and not stage.inputs
        and _core.needs_input(stage.operator.description)
    ):
        raise UsageError(f'{label} must name its columns, as in sw.Mean().on("temp")')
    own = {
        "input": list(stage.inputs) or None,
        "target": stage.target,
        "by": None if stage.key is None else list(stage.key),
        "when": stage.condition,
    }
    settings: Settings = {name: it for name, it in own.items() if it is not None}
    if isinstance(stage.operator, StatefulMap):
        return {"op": "stateful_map", "parts": stage.operator._parts()} | settings
    return stage.operator.description | settings


def describe_stages(stages: Mapping[str, object]) -> list[Settings]:
    return [{"name": name} | _describe(f'stage "{name}"', it) for name, it in stages.items()]


def operator_description(settings: Settings) -> Settings:
    return {name: it for name, it in settings.items() if name not in _OWN_SETTINGS}


def stage_from(settings: Settings) -> Stage:
    """The stage that has these settings in a job file."""
    parameters = operator_description(settings)
    kind: Any = {"window": Window, "silence": Silence, "lookup": Lookup}.get(settings["op"])
    if kind is Window:
        aggregates = parameters.get("aggregate") or {}
        parameters["aggregate"] = {name: stage_from(it) for name, it in aggregates.items()}
    if kind is None:
        operator = from_description(parameters)
    else:
        del parameters["op"]
        operator = kind(**parameters)
    by = settings.get("by")
    return Stage(
        operator,
        tuple(as_names(settings.get("input"))),
        settings.get("target") or None,
        None if by is None else tuple(as_names(by)),
        settings.get("when") or None,
    )
