"""A stateful map's state as typed fields, in the bytes that a C++ state of that schema has."""

import collections
import dataclasses
import datetime
import decimal
import enum
import operator
import pickle
import struct
import types
import typing
import uuid
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from stillwell import _core
from stillwell._cells import from_tree, to_tree
from stillwell._errors import InputError, UsageError

_INTEGER = struct.Struct("<q")
_NUMBER = struct.Struct("<d")
# A NaN that arithmetic does not make, so that a float field can be None too.
_NONE = struct.pack("<Q", 0x7FF8_0000_4E6F_6E65)

# These take no pickle, but have no type of their own in a schema.
_SELF_DESCRIBING = (
    *(Any, object, list, dict, set, frozenset, tuple, complex, np.ndarray, np.timedelta64),
    *(collections.deque, collections.Counter, collections.defaultdict, collections.OrderedDict),
    *(datetime.datetime, datetime.date, datetime.time, datetime.timedelta),
    *(decimal.Decimal, uuid.UUID, _core.Row),
)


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


def _same(value: Any) -> Any:
    return value


@dataclasses.dataclass
class Codec:
    schema: Any
    encode: Callable[[Any], bytes]
    decode: Callable[[Reader], Any]
    # Gives a value the type that it will have after a restart, or raises. It costs O(1).
    settle: Callable[[Any], Any] = _same


def _refuse(value: Any, wanted: str) -> typing.NoReturn:
    raise InputError(f"{value!r:.80} is not {wanted}")


def _as_integer(value: Any) -> int:
    whole = operator.index(value) if hasattr(value, "__index__") else _refuse(value, "an int")
    return whole if -(2**63) <= whole < 2**63 else _refuse(value, "an int of 64 bits")


def _as_number(value: Any) -> float | None:
    if type(value) is float or value is None:
        return value
    is_number = hasattr(value, "__float__") and not isinstance(value, (str, np.datetime64))
    return float(value) if is_number else _refuse(value, "a float")


def _as_time(value: Any) -> np.datetime64:
    is_time = isinstance(value, np.datetime64)
    return np.datetime64(value, "ns") if is_time else _refuse(value, "a datetime64")


def _instance_of(kind: type, *others: type) -> Callable[[Any], Any]:
    def settle(value: Any) -> Any:
        if type(value) is kind:
            return value
        return kind(value) if isinstance(value, (kind, *others)) else _refuse(value, kind.__name__)

    return settle


def _sized(schema: str, dump: Callable[[Any], bytes], load: Callable[[bytes], Any]) -> Codec:
    def encode(value: Any) -> bytes:
        data = dump(value)
        return _length(len(data)) + data

    return Codec(schema, encode, lambda reader: load(reader.take(reader.length())))


def _checked(codec: Codec, settle: Callable[[Any], Any]) -> Codec:
    return Codec(codec.schema, lambda value: codec.encode(settle(value)), codec.decode, settle)


def _decode_number(reader: Reader) -> Any:
    data = reader.take(8)
    return None if data == _NONE else _NUMBER.unpack(data)[0]


_INT64 = Codec("int64", _INTEGER.pack, lambda reader: _INTEGER.unpack(reader.take(8))[0])
_TEXT = _sized("text", str.encode, bytes.decode)
_PICKLE = _sized("pickle", pickle.dumps, pickle.loads)
_SIMPLE = {
    int: _checked(_INT64, _as_integer),
    float: _checked(
        Codec("float64", lambda x: _NONE if x is None else _NUMBER.pack(x), _decode_number),
        _as_number,
    ),
    bool: _checked(
        Codec("bool", lambda flag: bytes([flag]), lambda reader: reader.take(1) != b"\0"),
        _instance_of(bool, np.bool_),
    ),
    str: _checked(_TEXT, _instance_of(str)),
    bytes: _checked(_sized("bytes", _same, _same), _instance_of(bytes)),
    np.datetime64: _checked(
        Codec("time", np.datetime64.tobytes, lambda it: np.datetime64(_INT64.decode(it), "ns")),
        _as_time,
    ),
}


def _optional(inner: Codec) -> Codec:
    return Codec(
        ["optional", inner.schema],
        lambda value: b"\1" if value is None else b"\0" + inner.encode(value),
        lambda reader: None if reader.take(1) != b"\0" else inner.decode(reader),
        lambda value: None if value is None else inner.settle(value),
    )


def _container(schema: Any, item: Codec, empty: Callable[[], Any]) -> Codec:
    """`empty` makes one, so that a deque keeps its maxlen and a defaultdict its factory."""
    sample = empty()
    kind, maxlen = type(sample), getattr(sample, "maxlen", None)

    def settle(value: Any) -> Any:
        if type(value) is not kind or getattr(value, "maxlen", None) != maxlen:
            _refuse(value, f"a {kind.__name__} like {sample!r}")
        if value and kind in (list, collections.deque):
            value[-1] = item.settle(value[-1])  # That is where new items come.
        return value

    def encode(value: Any) -> bytes:
        items = settle(value).items() if isinstance(value, dict) else settle(value)
        parts = list(map(item.encode, items))
        return _length(len(parts)) + b"".join(sorted(parts) if kind is set else parts)

    def decode(reader: Reader) -> Any:
        items = [item.decode(reader) for _ in range(reader.length())]
        if kind is tuple:
            return tuple(items)
        value = empty()
        value.clear()
        if isinstance(value, (dict, set)):
            value.update(dict(items) if isinstance(value, dict) else items)
        else:
            value.extend(items)
        return value

    return Codec(schema, encode, decode, settle)


def _tuple(parts: list[Codec]) -> Codec:
    def settle(value: Any) -> Any:
        fits = type(value) is tuple and len(value) == len(parts)
        return value if fits else _refuse(value, f"a tuple of {len(parts)}")

    return Codec(
        {str(i): part.schema for i, part in enumerate(parts)},
        lambda value: b"".join(p.encode(v) for p, v in zip(parts, settle(value), strict=True)),
        lambda reader: tuple(part.decode(reader) for part in parts),
        settle,
    )


def _record(kind: type, fields: dict[str, Codec]) -> Codec:
    def each(value: Any, work: Iterable[tuple[str, Callable[[Any], Any]]]) -> list[Any]:
        if type(value) is not kind:
            _refuse(value, f"a {kind.__name__}")
        results = []
        for name, call in work:
            try:
                results.append(call(getattr(value, name)))
            except InputError as error:
                raise InputError(f"{kind.__name__}.{name}: {error}") from None
        return results

    settlers = [(name, codec.settle) for name, codec in fields.items()]
    encoders = [(name, codec.encode) for name, codec in fields.items()]

    def settle(value: Any) -> Any:
        for name, settled in zip(fields, each(value, settlers), strict=True):
            object.__setattr__(value, name, settled)
        if len(getattr(value, "__dict__", ())) > len(fields):
            extra = min(vars(value).keys() - fields.keys())
            raise InputError(f"{kind.__name__}.{extra} is not a field, so it would not be stored")
        return value

    def decode(reader: Reader) -> Any:
        value: Any = object.__new__(kind)
        for name, codec in fields.items():
            object.__setattr__(value, name, codec.decode(reader))
        return value

    schema = {name: codec.schema for name, codec in fields.items()}
    return Codec(schema, lambda value: b"".join(each(value, encoders)), decode, settle)


class _Maker:
    def __init__(self, allow_pickle: bool) -> None:
        self.allow_pickle = allow_pickle
        self.within: list[type] = []
        self.untyped = _sized(
            "value",
            lambda value: _core.encode_value(to_tree(value, allow_pickle)),
            lambda data: from_tree(_core.decode_value(data), allow_pickle),
        )

    def pickled(self, place: str, kind: Any) -> Codec:
        if self.allow_pickle:
            return _PICKLE
        raise UsageError(
            f"{place}: {getattr(kind, '__name__', kind)} is not a dataclass or a type with a "
            "stored form. Pass allow_pickle=True to pickle it, if you trust whoever can write to "
            "the store"
        )

    def make(self, place: str, kind: Any, default: Callable[[], Any] | None = None) -> Codec:
        origin, arguments = typing.get_origin(kind), typing.get_args(kind)
        if origin in (typing.Union, types.UnionType):
            parts = [self.make(place, a) for a in arguments if a is not type(None)]
            return _optional(parts[0]) if len(parts) == 1 else self.untyped
        if origin is not None:
            return self.generic(place, origin, arguments, default)
        if kind in _SIMPLE:
            return _SIMPLE[kind]
        if kind in _SELF_DESCRIBING:
            return self.untyped
        if (
            isinstance(kind, type)
            and issubclass(kind, enum.Enum)
            and not issubclass(kind, enum.Flag)
        ):
            named = _sized("text", lambda it: it.name.encode(), lambda data: kind[data.decode()])
            return _checked(named, _instance_of(kind))
        if isinstance(kind, type) and dataclasses.is_dataclass(kind) and kind not in self.within:
            return self.record(kind)
        return self.pickled(place, kind)

    def generic(
        self, place: str, origin: Any, arguments: tuple[Any, ...], default: Callable[[], Any] | None
    ) -> Codec:
        if origin is typing.Literal:
            return self.untyped
        if origin not in _SELF_DESCRIBING and origin.__module__ != "collections.abc":
            return self.pickled(place, origin)
        if origin is np.ndarray:
            return self.untyped
        parts = [self.make(place, argument) for argument in arguments if argument is not ...]
        if origin is tuple and ... not in arguments:
            return _tuple(parts)
        empty = default or (origin if origin in (list, dict, set, tuple) else None)
        sample = empty() if empty else None
        if empty and isinstance(sample, dict) and len(parts) == 2:
            return _container(["map", parts[0].schema, parts[1].schema], _tuple(parts), empty)
        if empty and type(sample) in (list, set, tuple, collections.deque) and len(parts) == 1:
            return _container([parts[0].schema], parts[0], empty)
        return self.untyped

    def record(self, kind: type) -> Codec:
        try:
            hints = typing.get_type_hints(kind)
        except NameError as error:
            raise UsageError(f"{kind.__name__}: a field's type cannot be found: {error}") from None
        self.within.append(kind)
        fields = {}
        for field in dataclasses.fields(kind):
            factory = (
                None if field.default_factory is dataclasses.MISSING else field.default_factory
            )
            hint = hints[field.name]
            codec = self.make(f"{kind.__name__}.{field.name}", hint, factory)
            takes_none = (
                hint is float or codec is self.untyped or type(None) in typing.get_args(hint)
            )
            fields[field.name] = (
                _optional(codec) if field.default is None and not takes_none else codec
            )
        self.within.pop()
        return _record(kind, fields)


def codec_of(state: Callable[[], Any], allow_pickle: bool) -> Codec:
    """For the states that `state()` makes: typed fields for a dataclass, and else one pickle."""
    sample = state()
    kind = type(sample)
    if isinstance(sample, (int, float, str, bytes, tuple, frozenset, type(None))) or getattr(
        getattr(kind, "__dataclass_params__", None), "frozen", False
    ):
        raise UsageError(f"a handler changes its state in place, which a {kind.__name__} forbids")
    maker = _Maker(allow_pickle)
    if dataclasses.is_dataclass(kind):
        codec = maker.record(kind)
    else:
        codec = dataclasses.replace(maker.pickled("state", kind), schema={"object": "pickle"})
    codec.encode(codec.settle(sample))
    return codec
