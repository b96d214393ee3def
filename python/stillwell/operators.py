"""A class for each declared operator. `operators.pyi` is generated from the same declarations."""

import inspect as _inspect
import textwrap as _textwrap
from typing import Any as _Any

from stillwell import _col, _core, _errors, _operator


def _docstring(entry: dict[str, _Any]) -> str:
    def item(name: str, text: str) -> str:
        return _textwrap.fill(f"{name}: {text}", 88, initial_indent="  ", subsequent_indent="    ")

    params = [item(p["name"], f"{p['help']} Takes {p['accepts']}.") for p in entry["params"]]
    outputs = [item(name, text) for name, text in entry["outputs"].items()]
    parts = [entry["help"], _textwrap.fill(entry["details"], 88)]
    if params:
        parts.append("\n".join(["Parameters:", *params]))
    return "\n\n".join([*parts, "\n".join(["Outputs:", *outputs])])


def _signature(entry: dict[str, _Any]) -> _inspect.Signature:
    """Only the first parameter may be given by position, so that others can be added anywhere."""
    parameter = _inspect.Parameter
    return _inspect.Signature(
        [
            parameter(
                param["name"],
                parameter.KEYWORD_ONLY if i else parameter.POSITIONAL_OR_KEYWORD,
                default=parameter.empty if param["required"] else param["default"],
            )
            for i, param in enumerate(entry["params"])
        ]
    )


def _make_class(entry: dict[str, _Any]) -> type[_operator.Operator]:
    signature = _signature(entry)
    levels = [param["name"] for param in entry["params"] if param["type"] == "level"]

    def initialise(self: _operator.Operator, *first: object, **named: object) -> None:
        if first:
            given = {name: named[name] for name in named.keys() & signature.parameters.keys()}
            named |= signature.bind_partial(*first, **given).arguments
        for name in levels:
            level = named.get(name)
            if isinstance(level, str) and not isinstance(level, _col.col):
                raise _errors.UsageError(
                    f"{entry['name']}: {name}: expected a number, found the text {level!r}. "
                    f"For a column, write col({level!r})"
                )
        _operator.Operator.__init__(self, named | {"op": entry["name"]})

    members = {
        "__init__": initialise,
        "__doc__": _docstring(entry),
        "__module__": __name__,
        "__signature__": signature,
    }
    base: type = _operator.Model if entry["input"] == "observation" else _operator.Transform
    if entry["fits"]:
        base, members["_name"] = _operator.Fittable, entry["name"]
    for param in entry["params"]:
        if param["counts_inputs"]:
            base, members["_parameter"] = _operator.Sized, param["name"]
    return type(_operator.class_name(entry["name"]), (base,), members)


_operator.CLASSES.update({entry["name"]: _make_class(entry) for entry in _core.catalogue()})
globals().update({kind.__name__: kind for kind in _operator.CLASSES.values()})
