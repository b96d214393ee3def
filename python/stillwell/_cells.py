"""Lossless conversion of cells and untyped fields to and from JSON-compatible trees.

A value that JSON cannot represent becomes `{"$py": kind, "value": ...}`.
"""

import collections
import datetime
import decimal
import json
import math
import pickle
import uuid
import zoneinfo
from collections.abc import Callable
from typing import Any

import numpy as np

from stillwell import _core
from stillwell._errors import InputError

TAG = "$py"


def _pack_datetime(time: datetime.datetime) -> list[Any]:
    return [time.isoformat(), getattr(time.tzinfo, "key", None)]


def _unpack_datetime(parts: list[Any]) -> datetime.datetime:
    time = datetime.datetime.fromisoformat(parts[0])
    return time.astimezone(zoneinfo.ZoneInfo(parts[1])) if parts[1] else time


def _pack_numpy(array: Any) -> list[Any]:
    cells = array.astype(np.int64) if array.dtype.kind in "mM" else array
    return [array.dtype.str, list(array.shape), np.ravel(cells).tolist()]


def _unpack_numpy(parts: list[Any]) -> Any:
    return np.fromiter(parts[2], np.dtype(parts[0]), len(parts[2])).reshape(parts[1])


def _pairs(mapping: Any) -> list[Any]:
    return [list(pair) for pair in mapping.items()]


def _in_order(items: Any) -> list[Any]:
    return sorted(items, key=repr)


def _pandas(name: str) -> Callable[[list[Any]], Any]:
    return lambda parts: getattr(__import__("pandas"), name)(parts[0], **parts[1])


_FACTORIES = {kind.__name__: kind for kind in (int, float, str, bool, list, dict, set)}

# An encoder to simpler values and a decoder from them, by the name of the exact type.
_KINDS: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "int": (str, int),
    "float": (repr, float),
    "complex": (repr, complex),
    "bytes": (bytes.hex, bytes.fromhex),
    "tuple": (list, tuple),
    "set": (_in_order, set),
    "frozenset": (_in_order, frozenset),
    "dict": (_pairs, dict),
    "OrderedDict": (_pairs, collections.OrderedDict),
    "Counter": (_pairs, lambda pairs: collections.Counter(dict(pairs))),
    "defaultdict": (
        lambda it: [it.default_factory.__name__, _pairs(it)],
        lambda parts: collections.defaultdict(_FACTORIES[parts[0]], parts[1]),
    ),
    "deque": (lambda it: [list(it), it.maxlen], lambda parts: collections.deque(*parts)),
    "Decimal": (str, decimal.Decimal),
    "UUID": (str, uuid.UUID),
    "date": (datetime.date.isoformat, datetime.date.fromisoformat),
    "time": (datetime.time.isoformat, datetime.time.fromisoformat),
    "datetime": (_pack_datetime, _unpack_datetime),
    "timedelta": (
        lambda it: [it.days, it.seconds, it.microseconds],
        lambda parts: datetime.timedelta(*parts),
    ),
    "ndarray": (_pack_numpy, _unpack_numpy),
    "generic": (_pack_numpy, lambda parts: _unpack_numpy(parts)[()]),
    "Timestamp": (lambda it: [it.isoformat(), {}], _pandas("Timestamp")),
    "Timedelta": (lambda it: [it.to_timedelta64(), {}], _pandas("Timedelta")),
    "Period": (lambda it: [str(it), {"freq": it.freqstr}], _pandas("Period")),
    "Interval": (
        lambda it: [it.left, {"right": it.right, "closed": it.closed}],
        _pandas("Interval"),
    ),
    "Row": (lambda it: [dict(it), it.key, it.time], lambda parts: _core.Row(*parts)),
}
_HOMES = {"builtins", "collections", "decimal", "uuid", "datetime", "numpy", "pandas", "stillwell"}


# Tests for the kinds that are not told by the name of a type.
_REGISTERED: dict[str, Callable[[Any], bool]] = {}


def register(
    name: str, test: Callable[[Any], bool], pack: Callable[[Any], Any], unpack: Callable[[Any], Any]
) -> None:
    _KINDS[name], _REGISTERED[name] = (pack, unpack), test


def _kind_of(value: Any) -> str | None:
    kind = np.generic if isinstance(value, np.generic) else type(value)
    if isinstance(value, collections.defaultdict):
        return "defaultdict" if value.default_factory in _FACTORIES.values() else None
    is_known = kind.__name__ in _KINDS and kind.__module__.split(".")[0] in _HOMES
    if is_known:
        return kind.__name__
    return next((name for name, test in _REGISTERED.items() if test(value)), None)


def to_tree(value: Any, allow_pickle: bool = False) -> Any:
    """Raises `InputError` for an object that needs pickling, unless `allow_pickle` is set."""
    kind = type(value)
    if value is None or kind is str or kind is bool:
        return value
    if (kind is int and -(2**63) <= value < 2**63) or (kind is float and math.isfinite(value)):
        return value
    if kind is list:
        return [to_tree(item, allow_pickle) for item in value]
    if kind is dict and TAG not in value and all(type(name) is str for name in value):
        return {name: to_tree(item, allow_pickle) for name, item in value.items()}
    if name := _kind_of(value):
        return {TAG: name, "value": to_tree(_KINDS[name][0](value), allow_pickle)}
    if allow_pickle:
        return {TAG: "pickle", "value": pickle.dumps(value).hex()}
    raise InputError(f"an object of type {kind.__name__} cannot be stored")


def from_tree(tree: Any, allow_pickle: bool = False) -> Any:
    if type(tree) is list:
        return [from_tree(item, allow_pickle) for item in tree]
    if type(tree) is not dict:
        return tree
    name = tree.get(TAG)
    if name == "pickle" and allow_pickle:
        return pickle.loads(bytes.fromhex(tree["value"]))
    if isinstance(name, str) and name in _KINDS:
        return _KINDS[name][1](from_tree(tree["value"], allow_pickle))
    return {name: from_tree(item, allow_pickle) for name, item in tree.items()}


def from_literal(text: str) -> Any:
    return float(text) if text in ("inf", "-inf") else from_tree(json.loads(text))


def is_null(cell: Any) -> bool:
    """Whether the cell is the missing value of a masked array or of pandas."""
    return cell is np.ma.masked or type(cell).__name__ in ("NAType", "NaTType")
