"""Stillwell's exceptions. A failed file operation raises a plain OSError."""

import inspect
import warnings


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


def summary(error: BaseException) -> str:
    """An exception in one line, which is always valid UTF-8."""
    try:
        text = str(error)
    except Exception:
        text = ""
    if not isinstance(error, Error):
        text = f"{type(error).__name__}: {text}".removesuffix(": ")
    return text.encode(errors="backslashreplace").decode()
