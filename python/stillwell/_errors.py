"""Stillwell's exceptions. A failed file operation raises a plain OSError."""

import inspect
import re
import warnings
from collections.abc import Callable


class Error(Exception):
    """The base of Stillwell's own exceptions."""


class UsageError(Error, ValueError):
    """An invalid call or job."""


class InputError(Error, ValueError):
    """A row or file that cannot be read."""


class StoreError(Error, OSError):
    """A store has failed or is in use, or saved bytes are corrupt."""


def warn(message: str) -> None:
    """Warns at the line that called into this package."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("stillwell."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


def renumbered(error: InputError, name: Callable[[int], str], outcome: str = "") -> InputError:
    """A frame's error, for a caller who knows its rows by other names and sees another outcome."""
    text = re.sub(r"^row (\d+)", lambda found: name(int(found[1])), str(error))
    text = text.removesuffix(" No row of the frame was taken")
    error.args = (f"{text} {outcome}".rstrip(),)
    return error


def summary(error: BaseException) -> str:
    """An exception in one line, which is always valid UTF-8."""
    try:
        text = str(error)
    except Exception:
        text = ""
    if not isinstance(error, Error):
        text = f"{type(error).__name__}: {text}".removesuffix(": ")
    return text.encode(errors="backslashreplace").decode()
