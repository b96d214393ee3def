"""What the servers of the tests have in common. Each listens on the loopback address."""

import shutil
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


def wait_for(condition: Callable[[], T], seconds: float = 60) -> T:
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "the condition was not met in time"
        time.sleep(0.01)
    return found


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def make_certificate(folder: Path, name: str = "localhost") -> tuple[Path, Path]:
    """A self-signed certificate, and its key."""
    certificate, key = folder / f"{name}.pem", folder / f"{name}.key"
    command = ["openssl", "req", "-x509", "-nodes", "-days", "2", "-subj", f"/CN={name}"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"]
    command += ["-addext", f"subjectAltName=DNS:{name}"]
    subprocess.run([*command, "-out", certificate, "-keyout", key], check=True, capture_output=True)
    return certificate, key


class LocalServer:
    """A program that takes `-c FILE`. The caller writes `config`, and then calls `start`."""

    def __init__(self, program: str, folder: Path) -> None:
        # Debian keeps servers off an ordinary user's path.
        self._program = shutil.which(program) or f"/usr/sbin/{program}"
        self.folder = folder.resolve()
        self.folder.mkdir(exist_ok=True)
        self.config = self.folder / "server.conf"
        self.port = free_port()

    def start(self) -> None:
        with open(self.folder / "log", "a") as log:
            self.process = subprocess.Popen([self._program, "-c", self.config], stderr=log)
        wait_for(self._is_listening)

    def _is_listening(self) -> bool:
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def restart(self) -> None:
        self.stop()
        time.sleep(0.3)
        self.start()

    def __exit__(self, *exception: object) -> None:
        self.process.kill()
        self.process.wait()
