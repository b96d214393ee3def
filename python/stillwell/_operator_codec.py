"""Stores a built-in operator that is part of a handler's state, with no pickle."""

import json
from typing import Any

from stillwell import _cells, _codec
from stillwell._codec import Codec, Reader
from stillwell._errors import InputError
from stillwell._operator import CLASSES, Model, Operator, Transform, from_description


def is_built_in(kind: Any) -> bool:
    """False for a user's subclass, which only a pickle can store."""
    return kind in (Operator, Transform, Model) or kind in CLASSES.values()


def _is_storable(value: Any) -> bool:
    return is_built_in(type(value)) and vars(value).keys() <= {"_stream"}


def _parameters(operator: Operator) -> dict[str, Any]:
    """All that is needed to make the operator again, but its state."""
    stream = operator._stream
    own = {"state_version": stream.identity()["state_version"], "input": list(stream.names)}
    return operator.description | own


def _make(parameters: dict[str, Any]) -> Any:
    names, version = parameters.pop("input"), parameters.pop("state_version")
    operator = from_description(parameters)
    if operator._stream.identity()["state_version"] != version:
        raise InputError(f"the state of {operator!r} is of another version, {version}")
    operator._stream.names = names
    return operator


def typed(sample: Operator) -> Codec:
    """For operators with the same fields as `sample`: the parameters as JSON, then those fields."""
    identity = sample._stream.identity()
    text = _codec.SIMPLE[str]

    def encode(operator: Operator) -> bytes:
        return text.encode(json.dumps(_parameters(operator))) + operator._stream.bare()

    def decode(reader: Reader) -> Any:
        operator = _make(json.loads(text.decode(reader)))
        with reader.data[reader.at :] as rest:
            reader.at += operator._stream.load_bare(rest)
        return operator

    def fits(value: Any) -> bool:
        return _is_storable(value) and value._stream.identity()["schema"] == identity["schema"]

    schema = {f"{identity['op']}_parameters": "text"} | identity["schema"]
    return Codec(schema, encode, decode, fits)


def _pack(operator: Operator) -> dict[str, Any]:
    parameters = json.loads(json.dumps(_parameters(operator)))  # Turns each `col` into a text.
    return {"parameters": parameters, "state": json.loads(operator._stream.fields())}


def _unpack(parts: dict[str, Any]) -> Any:
    operator = _make(parts["parameters"])
    operator._stream.load_fields(json.dumps(parts["state"]))
    return operator


# Where no type is declared, an operator is a value that describes itself.
_cells.register("operator", _is_storable, _pack, _unpack)
