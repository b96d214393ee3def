"""A quick look at one key of a pipeline's output."""

from __future__ import annotations

import datetime
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillwell import _frames
from stillwell._columns import json_cell, key_text
from stillwell._errors import UsageError
from stillwell._values import column_names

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
        # A text is a likelier key than a number, which a column of readings may hold by chance.
        usable = [name for name, cells in columns.items() if _may_be_key(cells)]
        usable.sort(key=lambda name: columns[name].dtype.kind in "iu")
        parts = [(usable, part) for part in (key if isinstance(key, tuple | list) else [key])]
    for names, part in parts:
        masks = ((name, _has_text(columns[name], part)) for name in names if name in columns)
        found, mask = next(((name, mask) for name, mask in masks if mask.any()), ("", None))
        if mask is None:
            raise UsageError(f"no row has the key {key!r}; looked in the columns {names}")
        columns = {name: cells[mask] for name, cells in columns.items() if name != found}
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
    first = _first(cells)
    if cells.dtype.kind == "M" or isinstance(first, datetime.datetime):
        return cells
    if not isinstance(first, str) or first[4:5] != "-":
        return None
    try:
        parse = datetime.datetime.fromisoformat
        return np.array([parse(cell.replace("Z", "+00:00")) for cell in cells])
    except (ValueError, AttributeError):
        return None


def _follows(cells: NDArray[Any], lead: NDArray[Any]) -> bool:
    """Whether a column stays about as near to another as a smoothing of that would."""
    both = np.isfinite(cells) & np.isfinite(lead)
    if both.sum() < 2:
        return False
    ours, theirs = cells[both], lead[both]
    is_near = np.mean(np.abs(ours - theirs)) <= 1.25 * np.mean(np.abs(theirs - theirs.mean()))
    return bool(is_near and np.abs(np.diff(ours)).sum() <= np.abs(np.diff(theirs)).sum())


def _panels(numbers: Columns, is_chosen: bool) -> list[list[str]]:
    panels: list[list[str]] = []
    for name, cells in numbers.items():
        home = next((panel for panel in panels if _follows(cells, numbers[panel[0]])), None)
        if home is None:
            panels.append([name])
        else:
            home.append(name)
    if is_chosen:
        return panels
    return ([panel for panel in panels if len(panel) > 1] or panels)[:_MOST_PANELS]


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

    A column of numbers shares the panel of an earlier one that it follows, as a smoothing does its
    input. Those panels are drawn, or without any the first few columns. Flags named `alarm`, or
    without any all flags, mark their rows. `columns` chooses both instead.
    """
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("sw.plot needs matplotlib: pip install matplotlib") from error

    rows = _frames.wrap(frame)
    cells = {name: np.asarray(rows.column(i)) for i, name in enumerate(rows.names)}
    cells = {name: column for name, column in cells.items() if column.ndim == 1}
    if key is not None:
        cells = _rows_of(cells, key)
    if time is None:
        time = next((name for name, it in cells.items() if _as_times(it) is not None), None)
    if time is None:
        x = np.arange(len(next(iter(cells.values()), ())))
    else:
        given = cells.pop(_known(time, cells))
        x = given if (times := _as_times(given)) is None else times
    if columns is not None:
        cells = {name: cells[_known(name, cells)] for name in column_names(columns)}

    flags = [name for name, it in cells.items() if it.dtype == bool]
    alarms = [name for name in flags if name.endswith("alarm") and columns is None] or flags
    scores = tuple(name[:-5] for name in alarms if name.endswith("_alarm") and columns is None)
    numbers = {
        name: it.astype(float)
        for name, it in cells.items()
        if it.dtype.kind in "fiu" and not name.startswith(scores)
    }
    panels = _panels(numbers, is_chosen=columns is not None)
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
            at = x[cells[name]]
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
