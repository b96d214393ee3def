"""A job file's settings, as the arguments of `Pipeline` and of its `run`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from stillwell import _core
from stillwell._errors import UsageError
from stillwell._stages import stage_from
from stillwell._values import as_names, fixed_place

# The run settings that the constructor takes, by its names for them.
_OF_PIPELINE = {"store": "state"} | {
    name: name for name in ("rejects", "evolve", "reset", "guard_formulas")
}
_DEFAULTS = {"commit_interval": "100ms", "keep_open": False, "follow": False}


@dataclass
class JobFile:
    job: dict[str, Any] = field(default_factory=dict)
    run: dict[str, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def read(cls, job: str | os.PathLike[str]) -> JobFile:
        """From a path, or from a text of several lines."""
        is_text = isinstance(job, str) and "\n" in job
        settings, run = _core.parse_job(str(job)) if is_text else _core.read_job(os.fsencode(job))
        _core.check_job(settings)  # Before stages of one name could merge.
        settings["stages"] = {it["name"]: stage_from(it) for it in settings["stages"]}
        if "input" in run:
            run["input"] = [fixed_place(it) for it in run["input"]]
        return cls(settings, run)

    def arguments(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """The constructor's arguments. A run setting that `options` overrides is forgotten."""
        arguments = dict(self.job)
        for argument, name in _OF_PIPELINE.items():
            if argument in options:
                self.run.pop(name, None)
            elif name in self.run:
                arguments[argument] = self.run[name]
        if "store" in options:
            self.run.pop("group", None)
        if "group" in self.run:
            raise UsageError(
                "the job file names a group, which only `stillwell run` can join. To run the job "
                "alone, give another store"
            )
        return arguments | dict(options)

    def run_arguments(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Fills in the arguments of `run` that are None."""
        fallback = _DEFAULTS | self.run
        settings = {name: fallback.get(name) if it is None else it for name, it in given.items()}
        if settings["input"] is None:
            raise UsageError("give run an input, or name one in the job file")
        return settings | {name: as_names(settings[name]) for name in ("missing", "column_names")}
