"""Runs the command in the background, for the tests of inputs that go on."""

import contextlib
import json
import signal
import subprocess
import time
from pathlib import Path

from support import stillwell


def append(path, text):
    with open(path, "a") as file:
        file.write(text)


def lines_of(path):
    """The whole lines of a file that may be half-written, or not yet there."""
    with contextlib.suppress(FileNotFoundError):
        return Path(path).read_text().split("\n")[:-1]
    return []


class Running(subprocess.Popen):
    """It is killed at the end of its `with` block, unless it was stopped."""

    def __init__(self, *arguments):
        super().__init__(["stillwell", *map(str, arguments)], stderr=subprocess.PIPE, text=True)

    def __exit__(self, *error):
        self.kill()
        super().__exit__(*error)

    def wait_until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert self.poll() is None or condition(), self.stderr.read()
            assert time.monotonic() < deadline, self.stop()
            time.sleep(0.001)

    def wait_for_rows(self, count):
        self.wait_until(lambda: len(lines_of("out.csv")) > count)

    def wait_for_commit_past(self, rows):
        """Until its first commit, a job's store is empty, which `state info` refuses."""

        def is_past():
            info = stillwell("state", "info", "state", "--format", "json", status=None)
            if rows == 0 and "the store is empty" in info.stderr:
                return False
            assert info.returncode == 0, info.stderr
            return json.loads(info.stdout)["rows"] > rows

        self.wait_until(is_past)

    def wait_for_signal_handler(self):
        def is_caught():
            (line,) = (x for x in lines_of(f"/proc/{self.pid}/status") if x.startswith("SigCgt"))
            return int(line.split()[1], 16) >> (signal.SIGTERM - 1) & 1

        self.wait_until(is_caught)

    @contextlib.contextmanager
    def paused(self):
        """What happens in the block happens at once, for all that the process can tell."""
        self.send_signal(signal.SIGSTOP)
        self.wait_until(lambda: lines_of(f"/proc/{self.pid}/stat")[0].split()[2] == "T")
        yield
        self.send_signal(signal.SIGCONT)

    def stop(self):
        """Ends it as a user would, and returns its summary."""
        self.wait_for_signal_handler()
        self.terminate()
        summary = self.stderr.read()
        assert self.wait() == 0, summary
        return summary
