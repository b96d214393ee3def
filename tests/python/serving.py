"""Servers of the tests' own, and requests to them."""

import http.client
import json
import signal
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from following import Running


class Listening(Running):
    """The command, on a free port."""

    def __init__(self, *arguments):
        super().__init__(*arguments, "--listen", "0")
        line = self.stderr.readline()
        assert line.startswith("listening on http://127.0.0.1:"), line + self.stderr.read()
        self.url = line.split()[-1]

    def wait_for_committed(self, rows):
        """Until the job has taken so many rows, and its store has them."""
        self.wait_until(lambda: get(self, "/api/status").get("rows") == rows)
        self.wait_until(
            lambda: (
                rows
                in [
                    it["rows"]
                    for it in get(self, "/api/offsets", None).get("offsets", [])
                    if it["kind"] == "input"
                ]
            )
        )


class Service(Running):
    """The job in job.toml, with a log in JSON."""

    def __init__(self, *flags):
        super().__init__("run", "job.toml", "--log-format", "json", "--listen", "0", *flags)
        self.url = self.expect("listening")["url"]

    def expect(self, *events):
        """Reads the log up to one of these events."""
        seen = []
        for line in self.stderr:
            seen.append(json.loads(line))
            if seen[-1]["event"] in events:
                return seen[-1]
        raise AssertionError(seen)

    def reload(self, text):
        Path("job.toml").write_text(text)
        self.send_signal(signal.SIGHUP)
        return self.expect("reloaded", "reload_failed")

    def wait_for_readiness(self, status=200):
        self.wait_until(lambda: ask(self, "/readyz").status == status)


def ask(server, target, method="GET", body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", urlsplit(server.url).port, timeout=60)
    try:
        connection.request(method, target, body, headers)
        response = connection.getresponse()
        response.text = response.read().decode()
        return response
    finally:
        connection.close()


def get(server, path, status=200, **parameters):
    """A route's JSON. It checks the status unless that is None."""
    response = ask(server, f"{path}?{urlencode(parameters, doseq=True)}")
    assert status is None or response.status == status, response.text
    assert response.headers["Content-Type"] == "application/json"
    return json.loads(response.text)


def all_keys(server, **parameters):
    """The keys of every page, as tuples."""
    keys, after = [], {}
    while True:
        page = get(server, "/api/keys", **parameters, **after)
        keys += [tuple(entry["key"]) for entry in page["keys"]]
        if page["next"] is None:
            return keys
        after = {"after": page["next"]}
