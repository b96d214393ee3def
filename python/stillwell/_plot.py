"""A quick look at one key of a pipeline's output."""

from __future__ import annotations

import datetime
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillwell import _core, _frames
from stillwell._columns import is_instance, json_cell, key_text
from stillwell._errors import UsageError
from stillwell._values import as_datetime64, as_names

Columns = dict[str, NDArray[Any]]
_MOST_PANELS = 4


def _has_text(cells: NDArray[Any], part: object) -> NDArray[np.bool_]:
    text = key_text(part)
    if cells.dtype.kind in "iu":
        return np.asarray(cells.astype(str) == text)
    same = {cell: cell is not None and key_text(cell) == text for cell in set(cells.tolist())}
    return np.fromiter((same.get(cell, False) for cell in cells.tolist()), bool, len(cells))


def _rows_of(columns: Columns, key: Mapping[str, Any] | object) -> Columns:
    """The key's rows, without its own columns."""
    if isinstance(key, Mapping):
        parts = [([_known(name, columns)], part) for name, part in key.items()]
    else:
        # Try text columns first: a column of readings may hold the key's number by chance.
        usable = [name for name, cells in columns.items() if _may_be_key(cells)]
        usable.sort(key=lambda name: columns[name].dtype.kind in "iu")
        parts = [(usable, part) for part in (key if isinstance(key, tuple | list) else [key])]
    for names, part in parts:
        masks = {name: _has_text(columns[name], part) for name in names if name in columns}
        found = [name for name, mask in masks.items() if mask.any()]
        if not found:
            raise UsageError(f"no row has the key {key!r}; looked in the columns {names}")
        if columns[found[0]].dtype.kind in "iu" and len(found) > 1:
            example = {found[-1]: part}
            raise UsageError(f"the columns {found} each have {part!r}. Name one: key={example}")
        mask = masks[found[0]]
        columns = {name: cells[mask] for name, cells in columns.items() if name != found[0]}
    return columns


def _may_be_key(cells: NDArray[Any]) -> bool:
    return cells.dtype.kind in "iuUT" or isinstance(_first(cells), str | int)


def _first(cells: NDArray[Any]) -> Any:
    return next((cell for cell in cells if json_cell(cell) is not None), None)


def _known(name: str, columns: Columns) -> str:
    if name not in columns:
        raise UsageError(f'there is no column "{name}" among {list(columns)}')
    return name


def _as_times(cells: NDArray[Any]) -> NDArray[Any] | None:
    def parse(cell: Any) -> np.datetime64:
        if isinstance(cell, str):
            cell = datetime.datetime.fromisoformat(cell.replace("Z", "+00:00"))
        return as_datetime64(cell if isinstance(cell, datetime.date) else "NaT")

    first = _first(cells)
    if cells.dtype.kind == "M":
        return cells
    if not (isinstance(first, datetime.date) or (isinstance(first, str) and first[4:5] == "-")):
        return None
    try:
        return np.array([parse(cell) for cell in cells])
    except ValueError:
        return None


def _as_axis(cells: NDArray[Any]) -> NDArray[Any]:
    """Converts numbers to dates if they are epoch times of this century in some unit."""
    if (times := _as_times(cells)) is not None:
        return times
    numbers = _as_numbers(cells)
    if numbers is None:
        return cells
    for scale in (1e9, 1e6, 1e3, 1):
        if np.all((numbers * scale > 0.9e18) & (numbers * scale < 4.2e18)):
            return (numbers * scale).astype(np.int64).astype("M8[ns]")
    return numbers


def _as_flags(cells: NDArray[Any]) -> NDArray[np.bool_] | None:
    if not isinstance(_first(cells), bool | np.bool_):
        return None
    return cells if cells.dtype == bool else np.array([json_cell(it) is True for it in cells])


def _as_numbers(cells: NDArray[Any]) -> NDArray[np.float64] | None:
    if cells.dtype.kind in "fiu":
        return cells.astype(float)
    if cells.dtype.kind not in "OUT" or isinstance(_first(cells), bool | np.bool_ | None):
        return None
    try:
        return np.array([np.nan if json_cell(it) is None else float(it) for it in cells])
    except (TypeError, ValueError):
        return None


def _scores(alarms: list[str]) -> set[str]:
    """The other outputs of the stages that give these alarms."""
    outputs = {name for entry in _core.catalogue() for name in entry["outputs"]}
    stages = [name.removesuffix("alarm") for name in alarms if name.endswith("_alarm")]
    return {stage + output for stage in stages for output in outputs}


def _follows(cells: NDArray[Any], lead: NDArray[Any]) -> bool:
    """Whether `cells` stays as close to `lead` as a smoothed copy of `lead` would."""
    both = np.isfinite(cells) & np.isfinite(lead)
    if both.sum() < 2:
        return False
    ours, theirs = cells[both], lead[both]
    is_near = np.mean(np.abs(ours - theirs)) <= 1.25 * np.mean(np.abs(theirs - theirs.mean()))
    return bool(is_near and np.abs(np.diff(ours)).sum() <= np.abs(np.diff(theirs)).sum())


def _panels(numbers: Columns, is_chosen: bool, has_alarms: bool) -> list[list[str]]:
    panels: list[list[str]] = []
    for name, cells in numbers.items():
        home = next((panel for panel in panels if _follows(cells, numbers[panel[0]])), None)
        if home is None:
            panels.append([name])
        else:
            home.append(name)
    if is_chosen:
        return panels
    # An alarm may be about any reading. Whole numbers are more often counts and ids.
    smoothed = [panel for panel in panels if len(panel) > 1]
    others = [it for it in panels if len(it) == 1 and has_alarms and np.nansum(numbers[it[0]] % 1)]
    return (smoothed + others or panels)[:_MOST_PANELS]


def plot(
    frame: Any,
    key: Any = None,
    *,
    time: str | None = None,
    columns: str | Sequence[str] | None = None,
) -> Any:
    """Draws one key's inputs, smoothed values and alarms, and returns the matplotlib figure.

    `key` is a value, a tuple of them, or a dict that also names their columns. `time` names the
    horizontal axis, which is otherwise the first column of times, or the row's number.

    A numeric column shares the panel of an earlier column that it tracks, as a smoothed series
    tracks its input. Those panels are drawn, and so are the other readings if there are alarms.
    Flags named `alarm` mark their rows; if there are none, all flags do. `columns` overrides both
    choices.
    """
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("sw.plot needs matplotlib: pip install matplotlib") from error

    rows = _frames.wrap(frame)
    cells = {name: np.asarray(rows.column(i)) for i, name in enumerate(rows.names)}
    cells = {name: column for name, column in cells.items() if column.ndim == 1}
    if is_instance(getattr(frame, "index", None), "pandas", "DatetimeIndex"):
        cells.setdefault(str(frame.index.name or "time"), np.asarray(frame.index))
    if key is not None:
        cells = _rows_of(cells, key)
    if time is None:
        time = next((name for name, it in cells.items() if _as_times(it) is not None), None)
    if time is None:
        x = np.arange(len(next(iter(cells.values()), ())))
    else:
        x = _as_axis(cells[_known(time, cells)])
    if columns is not None:
        cells = {name: cells[_known(name, cells)] for name in as_names(columns)}
    cells.pop(time or "", None)

    flags = {name: marks for name, it in cells.items() if (marks := _as_flags(it)) is not None}
    alarms = [name for name in flags if name.endswith("alarm") and columns is None] or list(flags)
    scores = _scores(alarms) if columns is None else set()
    numbers = {
        name: values
        for name, it in cells.items()
        if name not in scores and (values := _as_numbers(it)) is not None
    }
    panels = _panels(numbers, is_chosen=columns is not None, has_alarms=bool(alarms))
    if not panels:
        raise UsageError(f"there is no column of numbers to draw among {list(cells)}")

    size = (9, 0.8 + 2.2 * len(panels))
    figure, axes = pyplot.subplots(
        len(panels), sharex=True, squeeze=False, figsize=size, layout="constrained"
    )
    for (axis,), (lead, *others) in zip(axes, panels, strict=True):
        drawn: list[Any] = axis.plot(x, numbers[lead], color="0.65" if others else "C0", lw=0.8)
        for name in others:
            drawn += axis.plot(x, numbers[name], lw=1.5)
        for name, color in zip(alarms, "rmyk" * len(alarms), strict=False):
            at = x[flags[name]]
            drawn.append(axis.vlines(at, 0, 1, color, transform=axis.get_xaxis_transform(), lw=1))
        legend = axis.legend(drawn, [f" {it}" for it in (lead, *others, *alarms)], loc="upper left")
        for text in legend.get_texts():
            text.set_parse_math(False)
    axes[-1, 0].set_xlabel(time or "row", parse_math=False)
    if key is not None:
        axes[0, 0].set_title(str(key), parse_math=False)
    # A notebook would show it twice: as the cell's result, and as a figure that is open.
    if "inline" in pyplot.get_backend():
        pyplot.close(figure)
    return figure
