"""What `fit` needs in order to work on an operator as well as on its class."""

from collections.abc import Callable
from types import MethodType
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, cast

from stillwell import _core

_Arguments = ParamSpec("_Arguments")
_Owner = TypeVar("_Owner")

_INITIAL_STATE = {"initial_level", "initial_trend", "initial_seasonal", "initial_error"}
_ESTIMATED = {"Q", "R", "alpha", "beta", "gamma", *_INITIAL_STATE}


class ClassOrInstanceMethod(Generic[_Arguments]):
    """A method that returns an instance. It receives the instance if there is one, or the class."""

    def __init__(self, function: Callable[Concatenate[Any, _Arguments], Any]) -> None:
        self.__wrapped__ = function
        self.__doc__ = function.__doc__

    def __get__(self, instance: object, owner: type[_Owner]) -> Callable[_Arguments, _Owner]:
        bound = MethodType(self.__wrapped__, owner if instance is None else instance)
        return cast(Callable[_Arguments, _Owner], bound)


def held_parameters(name: str, params: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """The keywords for `fit` that keep an operator's model, with `given` taking precedence."""
    defaults = _core.Stream({"op": name}).description()
    held = {k: v for k, v in params.items() if k not in _ESTIMATED and v != defaults.get(k)}
    if "beta" in params:
        held["trend"] = True
    if given.get("damped") or given.get("trend") is False:
        held.pop("damping", None)
    if isinstance(params.get("Q"), list) and not isinstance(held.get("F"), list):
        held["F"] = [params["F"]] * len(params["Q"])  # Q alone may give the number of states.
    return held | given
