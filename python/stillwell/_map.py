"""Stateful maps: user-defined handlers as pipeline stages."""

from __future__ import annotations

import datetime
import functools
import sys
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np

from stillwell._codec import Reader, decode_plain
from stillwell._core import Row
from stillwell._errors import UsageError
from stillwell._operator import Stage, StageLike
from stillwell._state_type import Hints, StateType

StateT = TypeVar("StateT")
Handler: TypeAlias = Callable[[StateT, Row], Any]
Upgrade: TypeAlias = Callable[[Any, int], StateT]

_OUTPUT_TYPES = {
    **dict.fromkeys((float, np.float64), "float64"),
    **dict.fromkeys((int, np.int64), "int64"),
    **dict.fromkeys((bool, np.bool_), "bool"),
    str: "text",
    datetime.datetime: "time",
    np.datetime64: "time",
    **dict.fromkeys((list, dict, object, Any), "value"),
}


def _output_type(name: str, kind: Any) -> str:
    if typing.get_origin(kind) in (typing.Union, types.UnionType):
        kinds = [part for part in typing.get_args(kind) if part is not type(None)]
        kind = kinds[0] if len(kinds) == 1 else kind
    found = _OUTPUT_TYPES.get(typing.get_origin(kind) or kind)
    if found is None:
        raise UsageError(
            f"output {name!r} must be float, int, bool, str, datetime, list, dict or object, "
            f"not {kind!r}"
        )
    return found


class StatefulMap(StageLike, Generic[StateT]):
    """A handler with one state for each key. `stateful_map` makes one.

    Use it directly as a pipeline stage. Calling it calls the handler.
    """

    def __init__(
        self,
        handler: Handler[StateT],
        state: Callable[[], StateT],
        output: Mapping[str, Any],
        allow_pickle: bool,
        scope: dict[str, Any],
        version: int,
        upgrade: Upgrade[StateT] | None,
    ) -> None:
        if type(version) is not int or version < 1:
            raise UsageError("version must be an integer of at least 1")
        if upgrade is not None and not callable(upgrade):
            raise UsageError("upgrade must be a function of the old state and its version")
        if not isinstance(output, Mapping) or not output:
            raise UsageError('output must name each output and its type, as in {"n": int}')
        if not callable(state):
            raise UsageError("state must be a class, or a function that makes a new state")
        self._handler = handler
        self._on_timer: Handler[StateT] | None = None
        self._state = state
        self._version = version
        self._upgrade = upgrade
        self._allow_pickle = allow_pickle
        self._output = {name: _output_type(name, kind) for name, kind in output.items()}
        self._hints: Hints = {}
        vars(self)["_type"] = StateType(state, allow_pickle, scope, self._hints)
        functools.update_wrapper(self, handler, updated=())

    @functools.cached_property
    def _type(self) -> StateType:
        return StateType(self._state, self._allow_pickle, {}, self._hints)

    def __reduce__(self) -> str | tuple[Any, ...]:
        """Pickles by name, like a function, or else by value, which needs cloudpickle."""
        name = getattr(self, "__qualname__", "")
        if (
            self.__module__ != "__main__"
            and getattr(sys.modules.get(self.__module__), name, None) is self
        ):
            return name
        return (
            object.__new__,
            (type(self),),
            {k: it for k, it in vars(self).items() if k != "_type"},
        )

    def __call__(self, state: StateT, row: Any) -> Any:
        return self._handler(state, row)

    def __repr__(self) -> str:
        return f"stateful_map({getattr(self._handler, '__name__', self._handler)})"

    def on_timer(self, handler: Handler[StateT]) -> Handler[StateT]:
        """A decorator that sets the timer handler, which takes `(state, row)` too."""
        self._on_timer = handler
        return handler

    def on(self, *inputs: str | Sequence[str]) -> Stage:
        """Returns this map as a stage that requires these columns. It still sees all columns."""
        return self._as_stage().on(*inputs)

    def _upgraded(self, version: int, schema: Any, data: bytes) -> bytes:
        assert self._upgrade is not None
        old = decode_plain(schema, Reader(memoryview(data)), self._allow_pickle)
        state = self._upgrade(old["object"] if schema == {"object": "pickle"} else old, version)
        if not self._type.codec.fits(state):
            raise UsageError(f"upgrade must return a new state, not {state!r:.80}")
        self._type.check(state)
        return self._type.codec.encode(state)

    def _parts(self) -> dict[str, Any]:
        """The description from which the compiled module builds the operator."""
        codec = self._type.codec

        def decode(data: memoryview) -> tuple[Any, int]:
            reader = Reader(data)
            with data:  # The bytes are the caller's, so no traceback may keep a view of them.
                return codec.decode(reader), reader.at

        return {
            "make": self._state,
            "on_row": self._handler,
            "on_timer": self._on_timer,
            "check": self._type.check,
            "exact_types": self._type.exact_types(),
            "encode": codec.encode,
            "decode": decode,
            "schema": codec.schema,
            "output": self._output,
            "version": self._version,
            "upgrade": self._upgrade and self._upgraded,
        }


def stateful_map(
    *,
    state: Callable[[], StateT],
    output: Mapping[str, Any],
    allow_pickle: bool = False,
    version: int = 1,
    upgrade: Upgrade[StateT] | None = None,
) -> Callable[[Handler[StateT]], StatefulMap[StateT]]:
    """A decorator that turns `handler(state, row)` into a pipeline stage.

    `state` creates a key's initial state, which the handler changes in place. A dataclass is stored
    as typed fields. Any other object is pickled, which requires `allow_pickle`.

    `output` maps output names to types. The handler returns a dict of outputs, a list of such
    dicts, or None to emit no row. It must depend only on its state and its row, because a row may
    be replayed. If it raises, its changes for that row are undone.

    From run to run, a dataclass may gain a field with a default, lose one, or widen one. For any
    other change, raise `version`: `upgrade(old, version)` then makes each new state from a dict of
    the stored fields.
    """
    scope = dict(sys._getframe(1).f_locals)
    return lambda handler: StatefulMap(
        handler, state, output, allow_pickle, scope, version, upgrade
    )
