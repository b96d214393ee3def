"""A PostgreSQL server of its own, on the loopback address, for the tests and the benchmarks."""

import contextlib
import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

PASSWORD = "s3cr3t-w0rd"


def program(name: str) -> str:
    """Debian keeps the server's programs off the path."""
    versions = Path("/usr/lib/postgresql").glob(f"*/bin/{name}")
    found = max(versions, key=lambda path: float(path.parts[-3]), default=shutil.which(name))
    if found is None:
        raise FileNotFoundError(f"PostgreSQL's {name} is not installed")
    return str(found)


class Server:
    """It has PostgreSQL's default settings. The end of its `with` block removes it.

    With `stale_copy_of`, it is a standby of that server which gets no further changes.
    """

    def __init__(self, parent: Path | None = None, stale_copy_of: "Server | None" = None) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="stillwell-postgres-", dir=parent))
        self._owner: dict[str, Any] = {"cwd": self._folder}
        self._schemas = itertools.count()
        (self._folder / "password").write_text(PASSWORD)
        if os.geteuid() == 0:  # The server refuses to run as root.
            shutil.chown(self._folder, "postgres")
            self._owner["user"] = "postgres"
        options = ["--username=owner", "--pwfile=password", "--auth=scram-sha-256", "--no-sync"]
        command = [program("initdb"), *options, "--encoding=UTF8", "--locale=C", "data"]
        if stale_copy_of is not None:
            command = [program("pg_basebackup"), "--checkpoint=fast", "--no-sync", "--pgdata=data"]
            command += ["--dbname", stale_copy_of.database]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **self._owner)
        if stale_copy_of is not None:
            (self._folder / "data" / "standby.signal").touch()
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port: int = probe.getsockname()[1]
        self.database: str = f"postgresql://owner:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        self.start()

    def new_store(self) -> str:
        return f"{self.database}?schema=job{next(self._schemas)}"

    def start(self) -> None:
        command = [program("postgres"), "-D", "data", "-p", str(self.port), "-h", "127.0.0.1"]
        with open(self._folder / "log", "a") as log:
            self._process = subprocess.Popen([*command, "-k", ""], stderr=log, **self._owner)
        ready = [program("pg_isready"), "--quiet", "--dbname", self.database]
        while subprocess.run(ready).returncode != 0:
            if self._process.poll() is not None:
                raise RuntimeError((self._folder / "log").read_text())
            time.sleep(0.02)

    def kill(self) -> None:
        """SIGKILL for all of its processes."""
        pid = self._process.pid
        self._process.send_signal(signal.SIGSTOP)
        os.waitpid(pid, os.WUNTRACED)
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        for child in children:
            os.kill(int(child), signal.SIGKILL)
        for child in children:  # Their stopped parent leaves them as zombies.
            while Path(f"/proc/{child}/stat").read_text().rpartition(") ")[2][0] != "Z":
                time.sleep(0.001)
        self._process.kill()
        self._process.wait()

    def refuse_connections_for(self, seconds: float) -> None:
        """New clients time out meanwhile. The sessions that are open go on."""
        self._process.send_signal(signal.SIGSTOP)
        threading.Timer(seconds, self._process.send_signal, [signal.SIGCONT]).start()

    def psql(
        self, statement: str, check: bool = True, database: str | None = None
    ) -> subprocess.CompletedProcess[str]:
        command = [program("psql"), "-XAtq", "--set=ON_ERROR_STOP=1", database or self.database]
        done = subprocess.run([*command, "--command", statement], capture_output=True, text=True)
        if check and done.returncode != 0:
            raise RuntimeError(done.stderr)
        return done

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *exception: object) -> None:
        self._process.send_signal(signal.SIGQUIT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(30)
        shutil.rmtree(self._folder, ignore_errors=True)
