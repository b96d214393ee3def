"""How a stateful map's state is stored and checked, from its annotations."""

import collections
import dataclasses
import datetime
import decimal
import enum
import types
import typing
import uuid
from collections.abc import Callable
from typing import Any

import numpy as np

from stillwell import _codec, _core, _operator_codec
from stillwell._codec import Codec
from stillwell._errors import InputError, UsageError
from stillwell._operator import Operator

# These types need no pickle, but have no type of their own in a schema.
_SELF_DESCRIBING = (
    *(Any, object, list, dict, set, frozenset, tuple, complex, np.ndarray, np.timedelta64),
    *(collections.deque, collections.Counter, collections.defaultdict, collections.OrderedDict),
    *(datetime.date, datetime.time, datetime.timedelta, decimal.Decimal, uuid.UUID, _core.Row),
)
_IMMUTABLE = (int, float, str, bytes, tuple, frozenset, type(None))

Factory = Callable[[], Any]
Hints = dict[type, dict[str, Any]]


def _own_fields(kind: Any) -> list[dataclasses.Field[Any]]:
    """`dataclasses.fields` finds none in a class that Flink has sent to a worker by value."""
    return [it for it in kind.__dataclass_fields__.values() if it._field_type.name == "_FIELD"]


class StateType:
    """The stored form of `state()`: typed fields for a dataclass, and otherwise one pickle.

    `scope` has the local names that string annotations may use. `hints` caches the resolved
    annotations, for a process that has the classes but not their scope.
    """

    def __init__(
        self, state: Factory, allow_pickle: bool, scope: dict[str, Any], hints: Hints
    ) -> None:
        self._hints = hints
        self._allow_pickle = allow_pickle
        self._scope = scope
        self._within: list[type] = []
        self._untyped = _codec.untyped(allow_pickle)
        sample = state()
        kind = type(sample)
        is_frozen = getattr(getattr(kind, "__dataclass_params__", None), "frozen", False)
        if isinstance(sample, _IMMUTABLE) or is_frozen:
            raise UsageError(f"a handler changes its state in place, and a {kind.__name__} cannot")
        self._fields = self._fields_of(kind) if dataclasses.is_dataclass(kind) else None
        if self._fields is None:
            pickled = self._pickled("state", kind)
            self.codec = dataclasses.replace(pickled, schema={"object": pickled.schema})
        else:
            self.codec = _codec.record(kind, self._fields)
            self.check(sample)
        self.codec.encode(sample)
        self._scope = {}

    def exact_types(self) -> dict[str, tuple[type, ...] | None] | None:
        """For each field, the types that need no `check`, or None for any. None for a pickle."""
        if self._fields is None:
            return None
        return {name: it.exact if it.settle else None for name, it in self._fields.items()}

    def check(self, state: Any) -> None:
        """Coerces each simple field to the type that it will have after a restart, or raises."""
        fields = self._fields or {}
        _codec.refuse_extra_attribute(state, fields)
        for name, codec in fields.items():
            value = getattr(state, name)
            try:
                if codec.settle:
                    object.__setattr__(state, name, codec.settle(value))
            except InputError as error:
                raise InputError(f"{type(state).__name__}.{name}: {error}") from None

    def _fields_of(self, kind: type) -> dict[str, Codec]:
        try:
            hints = self._hints.get(kind) or typing.get_type_hints(kind)
        except NameError:
            try:
                hints = typing.get_type_hints(kind, localns=self._scope)
            except NameError as error:
                raise UsageError(f"{kind.__name__}: a field's type is unknown: {error}") from None
        self._hints[kind] = hints
        self._within.append(kind)
        fields = {}
        for field in _own_fields(kind):
            factory = field.default_factory if callable(field.default_factory) else None
            hint = hints[field.name]
            if isinstance(field.default, Operator):
                raise UsageError(
                    f"{kind.__name__}.{field.name}: all keys would share this operator. Write "
                    f"field(default_factory=lambda: sw.{field.default!r})"
                )
            codec = self._typed(f"{kind.__name__}.{field.name}", hint, factory)
            if field.default is None and not codec.fits(None):
                codec = _codec.optional(codec)
            is_checked = len(self._within) == 1 and codec.settle
            fields[field.name] = codec if is_checked else _codec.loose(codec, self._untyped)
        self._within.pop()
        return fields

    def _pickled(self, place: str, kind: Any) -> Codec:
        if self._allow_pickle:
            return _codec.PICKLE
        raise UsageError(
            f"{place}: {getattr(kind, '__name__', kind)} is not a dataclass or a type with a "
            "stored form. Pass allow_pickle=True to pickle it, if you trust whoever can write to "
            "the store"
        )

    def _typed(self, place: str, kind: Any, default: Factory | None = None) -> Codec:
        origin, arguments = typing.get_origin(kind), typing.get_args(kind)
        if origin in (typing.Union, types.UnionType):
            parts = [self._typed(place, it) for it in arguments if it is not type(None)]
            return _codec.optional(parts[0]) if len(parts) == 1 else self._untyped
        if origin in (typing.Literal, np.ndarray) or kind in _SELF_DESCRIBING:
            return self._untyped
        if origin in _SELF_DESCRIBING or getattr(origin, "__module__", "") == "collections.abc":
            return self._container(place, origin, arguments, default)
        if kind is datetime.datetime:  # It is often given `row.time`.
            return dataclasses.replace(_codec.SIMPLE[np.datetime64], settle=None)
        if _operator_codec.is_built_in(kind) and not self._allow_pickle:
            sample = default() if default else None
            return _operator_codec.typed(sample) if isinstance(sample, Operator) else self._untyped
        if kind in _codec.SIMPLE:
            return _codec.SIMPLE[kind]
        if isinstance(kind, enum.EnumMeta) and not issubclass(kind, enum.Flag):
            return _codec.by_name(typing.cast(type[enum.Enum], kind))
        if isinstance(kind, type) and dataclasses.is_dataclass(kind) and kind not in self._within:
            return _codec.record(kind, self._fields_of(kind))
        return self._pickled(place, origin or kind)

    def _container(
        self, place: str, origin: Any, arguments: tuple[Any, ...], default: Factory | None
    ) -> Codec:
        empty = default or (origin if origin in (list, dict, set, tuple) else None)
        sample = empty() if empty else None
        if origin is collections.Counter:
            arguments = (*arguments, int)
        inner = getattr(sample, "default_factory", None)
        parts = [
            _codec.loose(self._typed(place, argument, inner if i else None), self._untyped)
            for i, argument in enumerate(arguments)
            if argument is not ...
        ]
        if origin is tuple and ... not in arguments:
            return _codec.fixed_tuple(parts)
        if empty and isinstance(sample, dict) and len(parts) == 2:
            schema = ["map", parts[0].schema, parts[1].schema]
            return _codec.container(schema, _codec.fixed_tuple(parts), empty)
        if empty and type(sample) in (list, set, tuple, collections.deque) and len(parts) == 1:
            return _codec.container([parts[0].schema], parts[0], empty)
        return self._untyped
