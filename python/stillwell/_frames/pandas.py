"""pandas frames. A held row keeps its label."""

import contextlib
import functools
import importlib
import sys
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillwell._cells import from_tree, to_tree
from stillwell._columns import as_numpy, as_objects, is_flags, is_instance, missing_in
from stillwell._frames import arrow
from stillwell._frames.base import EXACT, INDEX, Arrays, Earlier, Frame, Notes, times_in


class PandasFrame(Frame):
    def __init__(self, data: Any, reads: Collection[str]) -> None:
        super().__init__(data, data.columns.tolist())
        self._levels = [
            name if name in reads and name not in self.names else f"{INDEX}{level}"
            for level, name in enumerate(map(str, data.index.names))
        ]
        self._arrays = arrays_of(data)
        self._exact = [
            i
            for i, kind in enumerate(it.dtype for it in self._arrays)
            if hasattr(kind, "pyarrow_dtype") and arrow.needs_integers(kind.pyarrow_dtype)
        ]

    def further_names(self) -> list[str]:
        return self._levels + [f"{EXACT}{i}" for i in self._exact]

    def column(self, index: int) -> Any:
        if index < len(self.names):
            return self._arrays[index]
        further = index - len(self.names)
        if further < len(self._levels):
            return self.data.index.get_level_values(further)
        array = self._arrays[self._exact[further - len(self._levels)]]
        return arrow.as_integers(array.__arrow_array__())

    def cell(self, column: int, row: int) -> Any:
        return self.data.iat[row, column]

    def notes(self) -> Notes:
        def type_of(kind: Any) -> Any:
            # Other categories often differ from frame to frame, and notes are kept for good.
            if is_instance(kind, "pandas", "CategoricalDtype") and kind.ordered:
                return to_tree(list(kind.categories))
            return str(kind)

        index = self.data.index
        exact = {str(i): self._arrays[i].dtype.pyarrow_dtype for i in self._exact}
        return {
            "kind": "pandas",
            "labels": to_tree(list(self.labels)),
            "types": [type_of(it.dtype) for it in self._arrays],
            **({"exact": arrow.describe_types(exact)} if exact else {}),
            "index": to_tree(list(index.names)),
            "index_types": list(map(type_of, _index_types(index))),
        }

    @staticmethod
    def restore(earlier: Earlier, like: Any) -> Any:
        pd = importlib.import_module("pandas")
        notes = earlier.notes
        if not notes:
            return pd.DataFrame({name: _pandas_series(array) for name, array in earlier.public()})
        parts = list(map(_pandas_like, earlier.columns, _types(notes, like)))
        for field in arrow.read_types(notes["exact"]) if "exact" in notes else ():
            cells = arrow.from_integers(earlier.exact(int(field.name)) or [], field.type)
            parts[int(field.name)] = pd.Series(pd.arrays.ArrowExtensionArray(cells))
        width = len(notes["types"])
        frame = pd.DataFrame(dict(enumerate(parts[:width])))
        frame.columns = from_tree(notes["labels"]) if like is None else like.columns
        levels, names = parts[width:], from_tree(notes["index"])
        if len(levels) > 1:
            frame.index = pd.MultiIndex.from_arrays(levels, names=names)
        else:
            frame.index = pd.Index(levels[0]).rename(names[0])
        return frame

    @classmethod
    def restore_windows(cls, earlier: Earlier, like: Any) -> Any:
        """A level of the index becomes a column."""
        assert earlier.notes
        labels = from_tree(earlier.notes["labels"]) + from_tree(earlier.notes["index"])
        names, types = list(map(str, labels)), _types(earlier.notes, like)
        places = [(names.index(name), array) for name, array in earlier.public()]
        columns = {labels[i]: _pandas_like(array, types[i]) for i, array in places}
        return importlib.import_module("pandas").DataFrame(columns)

    @staticmethod
    def gather(parts: list[Any], rows: NDArray[np.intp]) -> Any:
        pd = sys.modules["pandas"]
        parts = [part for part in parts if len(part)] or parts[:1]
        if len(parts) == 1:
            return parts[0].take(rows)
        whole = pd.concat(parts)
        for label in whole.columns[~whole.columns.duplicated(keep=False)]:
            own = [part[label] for part in parts if label in part.columns]
            if all(it.dtype == own[0].dtype for it in own) and len(own) == len(parts):
                continue
            if all(isinstance(it.dtype, pd.CategoricalDtype) for it in own):
                whole[label] = whole[label].astype("category")
            elif whole[label].dtype.kind == "f" and any(map(_is_too_long_for_a_float, own)):
                whole[label] = pd.concat([part.astype(object) for part in parts])[label].array
        return whole.take(rows)

    @staticmethod
    def extended(data: Any, added: Arrays) -> Any:
        if (frame := _with_blocks(data, added)) is not None:
            return frame
        frame = data.copy(deep=False)
        for name, array in added.items():
            frame[name] = _pandas_series(array).set_axis(frame.index)
        return frame

    @classmethod
    def extended_windows(cls, data: Any, added: Arrays, time: list[str]) -> Any:
        frame = cls.extended(data.reset_index(drop=True), added)
        kind = {str(label): it for label, it in data.dtypes.items()}.get(time[0])
        if (zone := _zone_of(kind)) is not None:
            for name in times_in(added):
                frame[name] = frame[name].dt.tz_localize("UTC").dt.tz_convert(zone)
        return frame


def arrays_of(data: Any) -> list[Any]:
    """A frame's columns, to be read only: NumPy's arrays, or else pandas' extension arrays.

    pandas has no public way to a column that does not build a Series, which takes longer than
    processing a small frame.
    """
    places = range(data.shape[1])
    if not hasattr(data, "_get_column_array"):
        return [data.iloc[:, i].array for i in places]
    return list(map(data._get_column_array, places))


@functools.lru_cache(64)
def _text_labels(labels: tuple[str, ...], kind: Any) -> Any:
    return sys.modules["pandas"].Index(labels, dtype=kind)


def _with_blocks(data: Any, added: Arrays) -> Any:
    """Adds columns without pandas' search and rebuilding of the labels for each one.

    This uses pandas' internals. It returns None for a version that it has not been tested with,
    for a subclass of DataFrame, and for labels that are not distinct texts.
    """
    pd = sys.modules["pandas"]
    columns = data.columns
    labels = (*columns.tolist(), *added)
    if (
        not pd.__version__.startswith("3.1.")
        or type(data) is not pd.DataFrame
        or type(columns) is not pd.Index
        or set(map(type, labels)) != {str}
        or len(set(labels)) < len(labels)
        or not len(columns)
    ):
        return None
    internals = sys.modules["pandas.core.internals.blocks"]
    blocks = [block.copy(deep=False) for block in data._mgr.blocks]
    for place, array in enumerate(added.values(), len(columns)):
        is_plain = type(array) is np.ndarray and array.dtype.kind in "fi" and not is_flags(array)
        cells = array if is_plain else _pandas_series(array)._values
        at = internals.BlockPlacement(slice(place, place + 1))
        blocks.append(internals.new_block_2d(internals.ensure_block_shape(cells, 2), at))
    names = _text_labels(labels, columns.dtype).view()
    names.name = columns.name
    axes = [names, data.index.view()]
    manager = type(data._mgr)(tuple(blocks), axes, verify_integrity=False)
    return data._from_mgr(manager, axes).__finalize__(data, method="copy")


def _zone_of(kind: Any) -> Any:
    return getattr(getattr(kind, "pyarrow_dtype", kind), "tz", None)


def _types(notes: Notes, like: Any) -> list[Any]:
    """The types of a frame's columns, followed by those of its index."""
    if like is None:
        return [_type_named(kind) for kind in notes["types"] + notes["index_types"]]
    return [*like.dtypes, *_index_types(like.index)]


def _is_too_long_for_a_float(series: Any) -> bool:
    return bool(series.dtype.kind in "iu" and (series.abs() > 2**53).any())


def _index_types(index: Any) -> list[Any]:
    return list(index.dtypes) if index.nlevels > 1 else [index.dtype]


def _type_named(name: Any) -> Any:
    pd = sys.modules["pandas"]
    if isinstance(name, list):
        return pd.CategoricalDtype(from_tree(name), ordered=True)
    with contextlib.suppress(TypeError, ValueError, NotImplementedError):
        return pd.Series(dtype=name).dtype
    return np.dtype(object)


def _pandas_series(array: NDArray[Any]) -> Any:
    pd = sys.modules["pandas"]
    if is_flags(array):
        return pd.Series(pd.arrays.BooleanArray(array == 1, array < 0))
    if np.ma.isMA(array) and array.dtype.kind == "i":
        return pd.Series(pd.arrays.IntegerArray(np.ma.getdata(array), missing_in(array)))
    return pd.Series(as_numpy(array), copy=False)


def _pandas_like(array: NDArray[Any], kind: Any) -> Any:
    """Converts to the original dtype, or to the nearest one that allows missing values."""
    pd = sys.modules["pandas"]
    series = _pandas_series(array)
    if isinstance(kind, pd.CategoricalDtype):
        known = kind.categories
        cells = _pandas_like(array, known.dtype) if len(known) else series
        new = pd.Index(cells.dropna().unique()).difference(known, sort=False)
        return cells.astype(
            pd.CategoricalDtype(known.append(new), kind.ordered) if len(new) else kind
        )
    if kind == np.dtype(object):
        return pd.Series(as_objects(array), dtype=object)
    if isinstance(kind, np.dtype) and kind.kind in "iub" and missing_in(array).any():
        kind = pd.array(np.empty(0, kind)).dtype
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        if array.dtype.kind == "M" and _zone_of(kind):
            series = series.dt.tz_localize("UTC")
        typed = series.astype(kind)
        if kind.kind not in "iub" or (typed == series).fillna(True).all():
            return typed
    return series
