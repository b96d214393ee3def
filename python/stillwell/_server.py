"""The explorer, the API and the metrics over HTTP."""

from __future__ import annotations

import atexit
import os

from stillwell import _core, _html
from stillwell._pipeline import Pipeline, StrPath
from stillwell._state import State, absolute

# Keeps servers running after their objects are dropped, as a notebook cell's result is.
_open: set[Server] = set()


class Server:
    """The result of `serve`. It runs on its own threads until it is closed."""

    def __init__(self, core: _core.Server) -> None:
        self._core = core
        _open.add(self)

    @property
    def url(self) -> str:
        """The URL with the port that was bound, such as `http://127.0.0.1:8470`."""
        return self._core.url()

    def close(self) -> None:
        self._core.close()
        _open.discard(self)

    def __enter__(self) -> Server:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Server {'at' if self in _open else 'closed, was at'} {self.url}>"

    def _repr_html_(self) -> str | None:
        return f"Stillwell's explorer is at {_html.link(self.url)}" if self in _open else None


@atexit.register
def _close_all() -> None:
    for server in list(_open):
        server.close()


def serve(
    subject: Pipeline | State | StrPath, listen: str | int = 0, *, token: str | None = None
) -> Server:
    """Serves the explorer, `/api`, `/metrics` and `/healthz` for a pipeline or a store.

    `listen` is a port on loopback, by default any free one, or "HOST:PORT". Any host but loopback
    needs a `token`, which is otherwise the environment's STILLWELL_TOKEN.
    """
    token = os.environ.get("STILLWELL_TOKEN", "") if token is None else token
    if isinstance(subject, Pipeline):
        return Server(subject._core.serve(str(listen), token))
    location = subject._location if isinstance(subject, State) else absolute(subject)
    return Server(_core.Server(location, str(listen), token))
