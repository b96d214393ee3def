"""Operators' parameters under nested names, such as `smooth__alpha`, for searches over them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from stillwell._errors import UsageError
from stillwell._operator import Operator, Stage, from_description
from stillwell._values import plain


def _steps(description: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """A chain's steps under the names that its `state` gives them."""
    steps: dict[str, dict[str, Any]] = {}
    for step in description["steps"]:
        count = sum(it["op"] == step["op"] for it in steps.values())
        steps[f"{step['op']}_{count + 1}" if count else step["op"]] = step
    return steps


def _nested(parts: Mapping[str, Any]) -> dict[str, Any]:
    inner = {f"{name}__{k}": v for name, it in parts.items() for k, v in get_params(it).items()}
    return dict(parts) | inner


def get_params(stages: Any) -> dict[str, Any]:
    """The parameters of an operator, a stage or a dict of stages. Other things have none."""
    if isinstance(stages, Mapping):
        return _nested(stages)
    if isinstance(stages, Stage):
        return get_params(stages.operator)
    if not isinstance(stages, Operator):
        return {}
    if "steps" not in stages.description:
        return stages.params
    return _nested({name: from_description(it) for name, it in _steps(stages.description).items()})


def _with_nested(parts: Mapping[str, Any], params: Mapping[str, Any]) -> dict[str, Any]:
    own: dict[str, dict[str, Any]] = {name: {} for name in parts}
    for path, value in params.items():
        if path in parts:
            continue
        owners = [name for name in parts if path.startswith(f"{name}__")]
        if not owners:
            raise UsageError(f'the parameter "{path}" starts with none of {list(parts)}')
        owner = max(owners, key=len)
        own[owner][path.removeprefix(f"{owner}__")] = value
    return {name: with_params(params.get(name, it), own[name]) for name, it in parts.items()}


def with_params(stages: Any, params: Mapping[str, Any]) -> Any:
    """A copy with the parameters changed. None gives a parameter its default."""
    if not params:
        return stages
    if isinstance(stages, Mapping):
        return _with_nested(stages, params)
    if isinstance(stages, Stage):
        return replace(stages, operator=with_params(stages.operator, params))
    if not isinstance(stages, Operator):
        raise UsageError(f"{stages!r} has no parameter {next(iter(params))!r} to set")
    description = stages.description
    if "steps" in description:
        steps = {name: from_description(it) for name, it in _steps(description).items()}
        params = {"steps": [it.description for it in _with_nested(steps, params).values()]}
    changed = description | plain(params)
    return from_description({name: it for name, it in changed.items() if it is not None})
