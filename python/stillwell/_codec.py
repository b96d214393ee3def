"""Encodes Python values into the same bytes as a C++ state with the same schema.

Python does not enforce annotations, so a value that is not checked after each row is *loose*: it is
stored as its declared type if it has that type, and otherwise as a self-describing value.
"""

import collections
import dataclasses
import enum
import operator
import pickle
import struct
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from stillwell import _core
from stillwell._cells import from_tree, to_tree
from stillwell._errors import InputError

_INTEGER = struct.Struct("<q")
_NUMBER = struct.Struct("<d")
# A NaN that arithmetic never produces. It represents None in a float field.
_NONE = struct.pack("<Q", 0x7FF8_0000_4E6F_6E65)


class Reader:
    def __init__(self, data: memoryview) -> None:
        self.data = data
        self.at = 0

    def take(self, count: int) -> bytes:
        taken = bytes(self.data[self.at : self.at + count])
        if len(taken) < count:
            raise ValueError("the stored bytes are cut")
        self.at += count
        return taken

    def flag(self) -> bool:
        return self.take(1) != b"\0"

    def length(self) -> int:
        length = shift = 0
        while (byte := self.take(1)[0]) >= 0x80:
            length |= (byte & 0x7F) << shift
            shift += 7
        return length | byte << shift


def _length(count: int) -> bytes:
    digits = bytearray()
    while count >= 0x80:
        digits.append(count & 0x7F | 0x80)
        count >>= 7
    return bytes([*digits, count])


@dataclasses.dataclass(frozen=True)
class Codec:
    schema: Any
    encode: Callable[[Any], bytes]
    decode: Callable[[Reader], Any]
    # Whether `encode` may be given the value.
    fits: Callable[[Any], bool] = lambda _: True
    # For a simple type: a function that coerces or raises, and the types that need no coercion.
    settle: Callable[[Any], Any] | None = None
    exact: tuple[type, ...] = ()


def _refuse(value: Any, wanted: str) -> NoReturn:
    raise InputError(f"{value!r:.80} is not {wanted}")


def _as_integer(value: Any) -> int:
    whole = operator.index(value) if hasattr(value, "__index__") else _refuse(value, "an int")
    return whole if -(2**63) <= whole < 2**63 else _refuse(value, "an int of 64 bits")


def _as_number(value: Any) -> float | None:
    is_number = hasattr(value, "__float__") and not isinstance(value, (str, np.datetime64))
    return None if value is None else float(value) if is_number else _refuse(value, "a float")


def _as_time(value: Any) -> np.datetime64:
    is_time = isinstance(value, np.datetime64)
    return np.datetime64(value, "ns") if is_time else _refuse(value, "a datetime64")


def _sized(schema: str, dump: Callable[[Any], bytes], load: Callable[[bytes], Any]) -> Codec:
    def encode(value: Any) -> bytes:
        data = dump(value)
        return _length(len(data)) + data

    return Codec(schema, encode, lambda reader: load(reader.take(reader.length())))


def _only(kind: type, codec: Codec, *alike: type) -> Codec:
    def settle(value: Any) -> Any:
        return kind(value) if isinstance(value, (kind, *alike)) else _refuse(value, kind.__name__)

    return dataclasses.replace(
        codec, fits=lambda it: type(it) is kind, settle=settle, exact=(kind,)
    )


def _decode_integer(reader: Reader) -> Any:
    return _INTEGER.unpack(reader.take(8))[0]


def _decode_number(reader: Reader) -> Any:
    data = reader.take(8)
    return None if data == _NONE else _NUMBER.unpack(data)[0]


PICKLE = _sized("pickle", pickle.dumps, pickle.loads)
SIMPLE = {
    int: Codec(
        "int64",
        _INTEGER.pack,
        _decode_integer,
        lambda it: type(it) is int and -(2**63) <= it < 2**63,
        _as_integer,
        (int,),
    ),
    float: Codec(
        "float64",
        lambda it: _NONE if it is None else _NUMBER.pack(it),
        _decode_number,
        lambda it: it is None or isinstance(it, float),
        _as_number,
        (float, type(None)),
    ),
    bool: _only(bool, Codec("bool", lambda it: bytes([it]), Reader.flag), np.bool_),
    str: _only(str, _sized("text", str.encode, bytes.decode)),
    bytes: _only(bytes, _sized("bytes", bytes, bytes)),
    np.datetime64: Codec(
        "time",
        np.datetime64.tobytes,
        lambda reader: np.datetime64(_decode_integer(reader), "ns"),
        lambda it: isinstance(it, np.datetime64) and it.dtype == "M8[ns]",
        _as_time,
    ),
}


def by_name(kind: type[enum.Enum]) -> Codec:
    return _only(kind, _sized("text", lambda it: it.name.encode(), lambda it: kind[it.decode()]))


def untyped(allow_pickle: bool) -> Codec:
    return _sized(
        "value",
        lambda value: _core.encode_value(to_tree(value, allow_pickle)),
        lambda data: from_tree(_core.decode_value(data), allow_pickle),
    )


def loose(typed: Codec, other: Codec) -> Codec:
    if typed.schema in ("value", "pickle"):
        return typed
    return Codec(
        ["loose", typed.schema],
        lambda it: b"\0" + typed.encode(it) if typed.fits(it) else b"\1" + other.encode(it),
        lambda reader: (other if reader.flag() else typed).decode(reader),
    )


def optional(inner: Codec) -> Codec:
    settle = inner.settle
    return Codec(
        ["optional", inner.schema],
        lambda value: b"\1" if value is None else b"\0" + inner.encode(value),
        lambda reader: None if reader.flag() else inner.decode(reader),
        lambda value: value is None or inner.fits(value),
        settle and (lambda value: None if value is None else settle(value)),
        (*inner.exact, type(None)),
    )


def container(schema: Any, item: Codec, empty: Callable[[], Any]) -> Codec:
    """`empty` creates the container, so a deque keeps its maxlen and a defaultdict its factory."""

    def form(value: Any) -> tuple[Any, ...]:
        factory = getattr(value, "default_factory", None)
        return type(value), getattr(value, "maxlen", None), getattr(factory, "__code__", factory)

    wanted = form(empty())
    kind = wanted[0]

    def encode(value: Any) -> bytes:
        parts = list(map(item.encode, value.items() if isinstance(value, dict) else value))
        return _length(len(parts)) + b"".join(sorted(parts) if kind is set else parts)

    def decode(reader: Reader) -> Any:
        items = [item.decode(reader) for _ in range(reader.length())]
        if kind in (list, tuple, set):
            return kind(items)
        value = empty()
        value.clear()
        if isinstance(value, collections.deque):
            value.extend(items)
        else:
            value.update(dict(items))
        return value

    return Codec(schema, encode, decode, lambda value: form(value) == wanted)


def fixed_tuple(parts: list[Codec]) -> Codec:
    return Codec(
        {str(i): part.schema for i, part in enumerate(parts)},
        lambda value: b"".join([p.encode(v) for p, v in zip(parts, value, strict=True)]),
        lambda reader: tuple([part.decode(reader) for part in parts]),
        lambda value: type(value) is tuple and len(value) == len(parts),
    )


def refuse_extra_attribute(value: Any, fields: dict[str, Codec]) -> None:
    if extra := getattr(value, "__dict__", {}).keys() - fields.keys():
        raise InputError(
            f"{type(value).__name__}.{min(extra)} is not a field, so it would not be stored"
        )


def record(kind: type, fields: dict[str, Codec]) -> Codec:
    def encode(value: Any) -> bytes:
        refuse_extra_attribute(value, fields)
        parts = []
        for name, codec in fields.items():
            try:
                parts.append(codec.encode(getattr(value, name)))
            except InputError as error:
                raise InputError(f"{kind.__name__}.{name}: {error}") from None
        return b"".join(parts)

    def decode(reader: Reader) -> Any:
        value: Any = object.__new__(kind)
        for name, codec in fields.items():
            object.__setattr__(value, name, codec.decode(reader))
        return value

    schema = {name: codec.schema for name, codec in fields.items()}
    return Codec(schema, encode, decode, lambda value: type(value) is kind)


def decode_plain(schema: Any, reader: Reader, allow_pickle: bool) -> Any:
    """Decodes a state by its stored schema. Dataclasses become dicts; sets and deques, lists."""

    def read(part: Any) -> Any:
        return decode_plain(part, reader, allow_pickle)

    match schema:
        case dict() if schema and list(schema) == [str(i) for i in range(len(schema))]:
            return tuple([read(part) for part in schema.values()])
        case dict():
            return {name: read(part) for name, part in schema.items()}
        case ["optional", part]:
            return None if reader.flag() else read(part)
        case ["loose", part]:
            return read("value" if reader.flag() else part)
        case ["map", key, part]:
            return {read(key): read(part) for _ in range(reader.length())}
        case ["array", count, part]:
            return [read(part) for _ in range(count)]
        case [part]:
            return [read(part) for _ in range(reader.length())]
        case "value":
            return untyped(allow_pickle).decode(reader)
        case "duration":
            return np.timedelta64(_decode_integer(reader), "ns")
        case "int8" | "int16" | "int32" | "uint8" | "uint16" | "uint32" | "uint64" | "float32":
            return np.frombuffer(reader.take(np.dtype(schema).itemsize), schema).item()
        case "pickle" if allow_pickle:
            return PICKLE.decode(reader)
        case "pickle":
            raise InputError("the stored state has a pickle, and loading it needs allow_pickle")
    for codec in SIMPLE.values():
        if codec.schema == schema:
            return codec.decode(reader)
    raise InputError(
        f"the stored state has a field of type {schema!r}, which Python does not write"
    )
