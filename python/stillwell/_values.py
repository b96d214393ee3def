"""Settings as the plain values that the compiled module takes."""

import datetime
import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from stillwell import _core


def plain(value: Any) -> Any:
    """Turns arrays and tuples into lists, NumPy scalars into Python's, and durations into text."""
    if isinstance(value, datetime.timedelta):
        # pandas' subclass has nanoseconds too.
        whole = value // datetime.timedelta(microseconds=1)
        return f"{whole * 1000 + getattr(value, 'nanoseconds', 0)}ns"
    if isinstance(value, np.timedelta64):
        return f"{value.astype('timedelta64[ns]').astype(np.int64)}ns"
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if hasattr(value, "__geo_interface__"):  # Shapely's and GeoPandas' objects, as GeoJSON.
        return json.loads(json.dumps(value.__geo_interface__, default=str))
    if isinstance(value, Mapping):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, (list, tuple, range)):
        return [plain(item) for item in value]
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        return plain(array.tolist()) if array.dtype == object and array.ndim else array.tolist()
    return value


def as_datetime64(time: Any) -> np.datetime64:
    """In UTC, if it has a zone."""
    if hasattr(time, "to_datetime64"):  # pandas' times have nanoseconds.
        time = time.to_datetime64()
    elif isinstance(time, datetime.datetime) and time.tzinfo:
        time = time.astimezone(datetime.timezone.utc).replace(tzinfo=None)
    converted: np.datetime64 = np.datetime64(time, "ns")
    return converted


def fixed_place(path: str | os.PathLike[str]) -> str:
    """Returns a location that stays valid if the working directory changes."""
    place = os.fsdecode(path)
    if path == "-" or _core.has_scheme(os.fsencode(place)):
        return place
    return os.path.abspath(place) + ("/" if place.endswith("/") else "")


def as_names(labels: Any) -> list[str]:
    """No label, one or several, as names. A frame's labels need not be texts."""
    if labels is None:
        return []
    several = isinstance(labels, Iterable) and not isinstance(labels, str)
    return [str(label) for label in (labels if several else [labels])]
