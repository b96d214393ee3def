"""Stillwell's exceptions. A failed file operation raises a plain OSError."""


class Error(Exception):
    """The base of Stillwell's own exceptions."""


class UsageError(Error, ValueError):
    """A wrong call or job."""


class InputError(Error, ValueError):
    """A row or file that cannot be read."""


class StoreError(Error, OSError):
    """A store that failed or is in use, or saved bytes that are damaged."""


def summary(error: BaseException) -> str:
    """An exception in one line, which is always valid UTF-8."""
    try:
        text = str(error)
    except Exception:
        text = ""
    if not isinstance(error, Error):
        text = f"{type(error).__name__}: {text}".removesuffix(": ")
    return text.encode(errors="backslashreplace").decode()
