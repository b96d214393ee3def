"""An HTTP server that takes a webhook's requests, and can be made to fail or stall."""

import contextlib
import json
import socket
import ssl
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from local_server import free_port


@dataclass
class Request:
    path: str
    headers: dict
    body: bytes
    time: float
    status: int | None = None

    @property
    def key(self):
        return self.headers["Idempotency-Key"]


class Receiver:
    """`answer(request)` returns a status, or a status and headers, or None to hang up."""

    def __init__(self, answer=lambda request: 200, certificate=None):
        self.answer, self.requests = answer, []
        self.port, self._certificate, self._connections = free_port(), certificate, []
        self.address = f"http{'s' if certificate else ''}://localhost:{self.port}"
        self.start()

    def start(self):
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def handle(self):
                receiver._connections.append(self.connection)
                with contextlib.suppress(OSError):
                    super().handle()

            def do_POST(self):
                size = int(self.headers["Content-Length"])
                body = self.rfile.read(size)
                if len(body) < size:
                    return
                request = Request(self.path, dict(self.headers), body, time.monotonic())
                receiver.requests.append(request)
                answer = receiver.answer(request)
                request.status, headers = answer if isinstance(answer, tuple) else (answer, {})
                if request.status is None:
                    self.close_connection = True
                    return
                self.send_response_only(request.status)
                for name, value in {"Content-Length": "0", **headers}.items():
                    self.send_header(name, value)
                self.end_headers()

        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        if self._certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*self._certificate)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()
        for connection in self._connections:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def restart(self):
        self.stop()
        time.sleep(0.3)
        self.start()

    def rows(self):
        """The rows of the accepted requests, as a receiver has them that drops repeated keys."""
        bodies = {}
        for request in self.requests:
            if request.status == 200:
                assert bodies.setdefault(request.key, request.body) == request.body
        return [row for body in bodies.values() for row in json.loads(body)]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop()
