"""An Apache Kafka broker of its own, on the loopback address, for the tests and the benchmark."""

import base64
import contextlib
import itertools
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient, NewTopic

JARS = Path(__file__).resolve().parents[2] / "build" / "services" / "jars"
PASSWORD = "s3cr3t&w0rd"

SETTINGS = """
process.roles={roles}
node.id={node}
controller.quorum.voters=1@127.0.0.1:{controller}
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://127.0.0.1:{plain},SASL_SSL://127.0.0.1:{secure}{own_controller}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256
listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config=\
org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.sasl_ssl.plain.sasl.jaas.config=\
org.apache.kafka.common.security.plain.PlainLoginModule required user_job="{password}";
ssl.keystore.type=PEM
ssl.keystore.location=both.pem
log.dirs=data
auto.create.topics.enable=false
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
broker.session.timeout.ms=3000
broker.heartbeat.interval.ms=500
"""


class Broker:
    """One KRaft node, with a plain port and one for TLS and SASL. Its `with` block removes it.

    With `joins`, it is the second node of that one's cluster.
    """

    def __init__(self, parent: Path | None = None, joins: "Broker | None" = None) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="stillwell-kafka-", dir=parent)).absolute()
        self._topics = itertools.count()
        with contextlib.ExitStack() as stack:
            probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in "abc"]
            plain, secure, controller = (probe.getsockname()[1] for probe in probes)
        self.address, self.secure_address = f"127.0.0.1:{plain}", f"127.0.0.1:{secure}"
        self.certificate = self._make_certificate()
        cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        self._cluster: tuple[str, int] = joins._cluster if joins else (cluster, controller)
        cluster, controller = self._cluster
        settings = SETTINGS.format(
            roles="broker" if joins else "broker,controller",
            node=2 if joins else 1,
            own_controller="" if joins else f",CONTROLLER://127.0.0.1:{controller}",
            plain=plain,
            secure=secure,
            controller=controller,
            password=PASSWORD,
        )
        (self._folder / "settings").write_text(settings)
        arguments = ["format", f"--cluster-id={cluster}", "--config=settings"]
        if self._java("-XX:TieredStopAtLevel=1", "kafka.tools.StorageTool", *arguments).wait():
            raise RuntimeError((self._folder / "log").read_text())
        self.start()

    def _make_certificate(self) -> Path:
        key, certificate = self._folder / "key.pem", self._folder / "certificate.pem"
        request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
        request += ["-addext", "subjectAltName=IP:127.0.0.1,DNS:127.0.0.1"]
        files = ["-keyout", str(key), "-out", str(certificate)]
        subprocess.run([*request, *files], check=True, capture_output=True)
        (self._folder / "both.pem").write_text(key.read_text() + certificate.read_text())
        return certificate

    def _java(self, *arguments: str) -> subprocess.Popen[bytes]:
        with open(self._folder / "log", "a") as log:
            command = ["java", "-Xmx1g", "-cp", f"{JARS}/*", *arguments]
            return subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log)

    def start(self) -> None:
        self._process = self._java("kafka.Kafka", "settings")
        self.admin = AdminClient(self.settings())
        while self._process.poll() is None:
            with contextlib.suppress(KafkaException):
                if self.admin.list_topics(timeout=1).brokers:
                    return
            time.sleep(0.1)
        raise RuntimeError((self._folder / "log").read_text())

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def settings(self) -> dict[str, object]:
        return {"bootstrap.servers": self.address, "log_level": 0, "reconnect.backoff.max.ms": 200}

    def new_topic(self, partitions: int = 1, config: dict[str, str] | None = None) -> str:
        name = f"topic{next(self._topics)}"
        self.admin.create_topics([NewTopic(name, partitions, config=config or {})])[name].result()
        return name

    def url(self, topic: str, *settings: str) -> str:
        return f"kafka://{self.address}/{topic}?{'&'.join(settings)}".rstrip("?")

    def __enter__(self) -> "Broker":
        return self

    def __exit__(self, *exception: object) -> None:
        self.kill()
        shutil.rmtree(self._folder, ignore_errors=True)
