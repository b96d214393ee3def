"""Writes the files that follow from declarations in the code. With --check, only compares them."""

import subprocess
import sys
from pathlib import Path
from typing import Any

from stillwell import _core, _operator

ROOT = Path(__file__).parent.parent

STUB_HEAD = """\
# Generated from the operators' declarations by `./dev generate`.

from collections.abc import Sequence
from os import PathLike
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stillwell._col import col
from stillwell._operator import Duration, Fittable, Model, Time, TimeUnit, Transform

class _HasGeoInterface(Protocol):
    @property
    def __geo_interface__(self) -> Any: ...
"""

REFERENCE_HEAD = """\
<!-- Generated from the operators' declarations by `./dev generate`. -->

# Operators

Names are the same in job files, `--stage`, Python and C++; classes are in CamelCase.
`stillwell ops NAME` prints an entry, and [Which operator?](choosing.md) helps to choose one.

- A missing value (empty, null, NaN, infinity) leaves a statistic's state untouched, takes no place
  in a window and gives missing outputs. So where an entry compares with pandas, it means after
  `dropna()`. `fill_forward` fills such a row, and `count` gives the count so far. For `kalman`,
  `kinematic` and `holt_winters` it is a time step, and outputs the prediction.
- A parameter that takes a column has that column's value on each row. Write `above = "limit"` or
  `above = {col = "limit"}` in a job file, `above=limit` in `--stage`, and `col("limit")` in Python
  and C++, where the parameter's type is `Level` or `ColumnName`. Such an operator can only start a
  chain. Outside a pipeline, a row is the value followed by those columns, in the parameters' order.
- An integer past 2^53 that a 64-bit float cannot hold exactly is refused.
- A duration is a text such as `250ms`, `5m` or `1h30m`, and needs each row's time. A row that is
  older than its key's newest is then [late](time.md#order), and is refused.
- Models predict, then learn, so a prediction never uses its own row's target.
- [Accuracy](accuracy.md#false-alarms-and-delay) has the detectors' false-alarm rates and delays.
"""

SETTING_TYPES_HEAD = """\
# Generated from the settings' declarations by `./dev generate`.

from collections.abc import Sequence
from typing import Literal, TypedDict

from stillwell._operator import Duration

class JobSettings(TypedDict, total=False):
"""

SETTINGS_PAGE = """\
<!-- Generated from the declarations of the settings and counters by `./dev generate`. -->

# Settings and counters

## Settings

A setting has one name in a [job file](pipelines.md#job-files), as a keyword of Python's `Pipeline`
and as a member of C++'s `Job`. A flag overrides the job file. `--key` and `--time` may be repeated.
Defaults are in parentheses.

| Setting | Flag of `stillwell run` | Meaning |
|---|---|---|
{settings}
## Run settings

These say where and how a job runs. A [job file](pipelines.md#a-job-file-that-stands-alone) may have
them, and C++ has them in `RunSettings`. In a job file, a flag that may be repeated is a list.

| Setting | Flag of `stillwell run` | Meaning |
|---|---|---|
{run_settings}
## Counters

Counters start at 0 when a pipeline is opened. They are in Python's `stats`, in C++'s `Stats`, and
in the [Prometheus metrics](http.md#metrics) as `stillwell_NAME_total`.

| Counter | What it counts |
|---|---|
{counters}"""

SETTING_TYPES = {
    "text": "str",
    "names": "str | Sequence[str]",
    "flag": "bool",
    "duration": "Duration",
    "count": "int",
    "size": "int | str",
    "workers": 'int | Literal["auto"]',
}
PARAM_TYPES = {
    "number": "float",
    "integer": "int",
    "boolean": "bool",
    "extent": "float | Duration",
    "array": "ArrayLike",
    "text": "str",
    "level": "float | col",
    "columns": "str | list[str] | tuple[str, ...]",
    "column": "str",
    "document": "str | PathLike[str] | dict[str, Any] | list[Any] | _HasGeoInterface",
}
INPUT_TYPES = {
    "number": "float | None",
    "scalar": "float | str | None",
    "numbers": "ArrayLike",
    "observation": "ArrayLike",
}


def parameter(param: dict[str, Any]) -> str:
    kind = PARAM_TYPES.get(param["type"]) or f"Literal{param['choices']}"
    if isinstance(param["default"], list) and param["type"] == "extent":
        kind += f" | Sequence[{kind}]"
    if param["required"]:
        return f"{param['name']}: {kind}"
    optional = " | None" if param["default"] is None else ""
    return f"{param['name']}: {kind}{optional} = {param['default']!r}"


def class_stub(entry: dict[str, Any]) -> str:
    name = _operator.class_name(entry["name"])
    is_model = entry["input"] == "observation"
    params = [parameter(param) for param in entry["params"]]
    if len(params) > 1:
        params.insert(1, "*")

    outputs = [
        _core.Stream({"op": entry["name"], **e["arguments"]}).outputs() for e in entry["examples"]
    ]
    types = {
        output: "bool | None" if is_flag else "float" for output, is_flag in outputs[0].items()
    }
    result = ""
    one, many = "Any", "dict[str, NDArray[Any]]"
    if all(len(other) == 1 for other in outputs) and all(o == outputs[0] for o in outputs):
        (one,) = types.values()
        many = "NDArray[np.float64]" if one == "float" else "NDArray[np.bool_]"
    elif len(types) == 1:
        many = "Any"
    elif all(other == outputs[0] for other in outputs):
        one = f"_{name}Result"
        result = f"class {one}(NamedTuple):\n" + "".join(
            f"    {k}: {v}{'  # type: ignore[assignment]' if hasattr(tuple, k) else ''}\n"
            for k, v in types.items()
        )

    if any(param["name"] == "label" for param in entry["params"]):
        one += " | Any"  # With label, it has one more field.

    arrays = "X: Any, y: Any = None" if is_model else "values: Any = None"
    if any(param["name"] == "center" for param in entry["params"]):
        one += " | Any"  # With center, it is a list.

    row = INPUT_TYPES[entry["input"]]
    if any(param["type"] in ("level", "column") for param in entry["params"]):
        row = "Any"  # With columns for parameters, a row has several numbers.

    row += ", y: float | None = None" if is_model else " = ..."

    base = "Model" if is_model else "Fittable" if entry["fits"] else "Transform"
    unit = "time_unit: TimeUnit | None = None"
    return f'''
{result}
class {name}({base}):
    """{entry["help"]}"""

    def __init__({", ".join(["self", *params])}) -> None: ...
    def update(
        self, x: {row}, time: Time | None = None, *, {unit}
    ) -> {one}: ...
    def update_many(
        self, {arrays}, time: Any = None, *, {unit}, final: bool = False
    ) -> {many}: ...
'''


def output_of(*command: str, text: str | None = None) -> str:
    return subprocess.run(
        command, input=text, capture_output=True, text=True, check=True, cwd=ROOT
    ).stdout


def reference() -> str:
    return REFERENCE_HEAD + output_of("stillwell", "ops", "--format", "markdown")


def setting_types() -> str:
    lines = []
    for name, setting in _core.settings().items():
        choices = setting["placeholder"].split("|")
        is_choice = setting["type"] == "text" and len(choices) > 1
        kind = f"Literal{choices}" if is_choice else SETTING_TYPES[setting["type"]]
        lines.append(f"    {name}: {kind} | None\n")
    return SETTING_TYPES_HEAD + "".join(lines)


def setting_rows(settings: dict[str, dict[str, Any]]) -> str:
    rows = []
    for name, setting in settings.items():
        flag = f"--{name.replace('_', '-')} {setting['placeholder']}".strip().replace("|", "\\|")
        shown = f"`{flag}`" if setting.get("has_flag", True) else ""
        rows.append(f"| `{name}` | {shown} | {setting['help']} |\n")
    return "".join(rows)


def settings_page() -> str:
    return SETTINGS_PAGE.format(
        settings=setting_rows(_core.settings()),
        run_settings=setting_rows(_core.run_settings()),
        counters="".join(f"| `{name}` | {text} |\n" for name, text in _core.counters().items()),
    )


def main() -> int:
    stubs = {
        "python/stillwell/operators.pyi": STUB_HEAD + "".join(map(class_stub, _core.catalogue())),
        "python/stillwell/_setting_types.pyi": setting_types(),
    }
    files = {
        path: output_of("ruff", "format", "--stdin-filename", path, text=stub)
        for path, stub in stubs.items()
    }
    files |= {"docs/operators.md": reference(), "docs/settings.md": settings_page()}
    for name, text in files.items():
        if "--check" not in sys.argv:
            (ROOT / name).write_text(text)
        elif (ROOT / name).read_text() != text:
            print(f"{name} is out of date; run ./dev generate", file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
