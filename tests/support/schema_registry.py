"""A stand-in for Confluent's schema registry, on the loopback address.

It has the routes that confluent-kafka's serializers and Stillwell use. Apache Avro's own checker
decides whether a schema is backward compatible.
"""

import base64
import json
import re
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import avro.schema
from avro.compatibility import ReaderWriterCompatibilityChecker, SchemaCompatibilityType


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        registry = self.server.registry
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if registry.authorization not in (None, self.headers.get("Authorization")):
            status, reply = 401, {"error_code": 401, "message": "Unauthorized"}
        else:
            with registry.lock:
                registry.requests.append(self.path)
                status, reply = registry.route(urlsplit(self.path).path, json.loads(body or "{}"))
        text = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    def do_POST(self):
        self.do_GET()

    def log_message(self, *arguments):
        pass


def _absent(code, what):
    return 404, {"error_code": code, "message": f"{what} not found"}


class SchemaRegistry:
    """Its `with` block stops it. It keeps its schemas and its port through `stop` and `start`.

    `login` is a user and a password. With `pem`, a file with a key and its certificate, it speaks
    TLS, and needs the same certificate from its clients.
    """

    def __init__(self, login=None, pem=None):
        self.lock, self.schemas, self.subjects = threading.Lock(), [], {}
        self.requests = []
        self.authorization = (
            login and "Basic " + base64.b64encode(":".join(login).encode()).decode()
        )
        self._pem, self._port = pem, 0
        self.start()
        self.url = f"{'https' if pem else 'http'}://127.0.0.1:{self._port}"

    def start(self):
        self._server = server = ThreadingHTTPServer(("127.0.0.1", self._port), _Handler)
        server.registry, self._port = self, server.server_port
        if self._pem:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=self._pem)
            context.load_cert_chain(self._pem)
            context.verify_mode = ssl.CERT_REQUIRED
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def add(self, subject, schema, **more):
        """Registers a schema, compatible or not, and returns its id."""
        entry = {"schema": json.dumps(schema), **more}
        if entry not in self.schemas:
            self.schemas.append(entry)
        number, ids = self.schemas.index(entry) + 1, self.subjects.setdefault(subject, [])
        if number not in ids:
            ids.append(number)
        return number

    def versions(self, subject):
        return [json.loads(self.schemas[it - 1]["schema"]) for it in self.subjects.get(subject, [])]

    def route(self, path, body):
        if found := re.fullmatch(r"/schemas/ids/(-?\d+)", path):
            is_known = 0 < int(found[1]) <= len(self.schemas)
            return (200, self.schemas[int(found[1]) - 1]) if is_known else _absent(40403, "Schema")
        found = re.fullmatch(r"(/compatibility)?/subjects/([^/]+)(/versions)?(?:/(\w+))?", path)
        if not found:
            return _absent(404, "HTTP 404")
        subject, schema = unquote(found[2]), json.loads(body.get("schema", "null"))
        if found[3] and not found[4]:
            if schema not in self.versions(subject) and self._objections(subject, schema):
                return 409, {"error_code": 409, "message": self._objections(subject, schema)[0]}
            return 200, {"id": self.add(subject, schema)}
        versions = self.versions(subject)
        if not versions:
            return _absent(40401, "Subject")
        if found[1]:
            messages = self._objections(subject, schema)
            return 200, {"is_compatible": not messages, "messages": messages}
        if found[4]:
            version = len(versions) if found[4] == "latest" else int(found[4])
        elif schema in versions:
            version = versions.index(schema) + 1
        else:
            return _absent(40403, "Schema")
        number = self.subjects[subject][version - 1]
        return 200, {"subject": subject, "version": version, "id": number} | self.schemas[
            number - 1
        ]

    def _objections(self, subject, schema):
        reader = avro.schema.parse(json.dumps(schema))
        for latest in self.versions(subject)[-1:]:
            writer = avro.schema.parse(json.dumps(latest))
            result = ReaderWriterCompatibilityChecker().get_compatibility(reader, writer)
            if result.compatibility is not SchemaCompatibilityType.compatible:
                return sorted(result.messages)
        return []

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop()
