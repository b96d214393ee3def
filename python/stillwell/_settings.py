"""A job's settings as keyword arguments. state/job/settings.cpp declares them."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from stillwell import _core
from stillwell._values import as_names, plain

_DECLARED = _core.settings()
_Function = TypeVar("_Function", bound=Callable[..., None])


def takes_settings(function: _Function) -> _Function:
    """Lists the settings in the signature and the docstring of a function with `**settings`."""
    signature = inspect.signature(function)
    *own, _ = signature.parameters.values()
    named = [
        inspect.Parameter(it, inspect.Parameter.KEYWORD_ONLY, default=None) for it in _DECLARED
    ]
    vars(function)["__signature__"] = signature.replace(parameters=[*own, *named])
    function.__doc__ = "\n".join(f"{name}: {it['help']}" for name, it in _DECLARED.items())
    return function


def job_settings(given: Mapping[str, Any]) -> dict[str, Any]:
    """Every setting in its job-file form, or None if it has its default."""
    for name in sorted(given.keys() - _DECLARED.keys()):
        raise TypeError(f"Pipeline() got an unexpected keyword argument {name!r}")
    settings = dict.fromkeys(_DECLARED) | dict(given)
    for name, value in given.items():
        if value is not None and _DECLARED[name]["type"] == "names":
            settings[name] = as_names(value)
    times = settings["time"] or []
    settings["time"] = times[0] if len(times) == 1 else times or None
    settings["key"] = settings["key"] or []
    if settings["timezone"] is not None:
        settings["timezone"] = str(settings["timezone"])
    return dict(plain(settings))
