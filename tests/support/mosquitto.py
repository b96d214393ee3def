"""A Mosquitto broker with persistence, and clients made of Paho."""

import contextlib
import getpass
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from local_server import LocalServer


class Mosquitto(LocalServer):
    def __init__(self, folder: Path, settings: str = "allow_anonymous true") -> None:
        super().__init__("mosquitto", folder)
        self.config.write_text(
            f"user {getpass.getuser()}\npersistence true\npersistence_location {self.folder}/\n"
            f"max_queued_messages 0\nset_tcp_nodelay true\nlistener {self.port} 127.0.0.1\n"
            f"{settings}\n"
        )
        self.address = f"mqtt://localhost:{self.port}"
        self.start()

    def __enter__(self) -> "Mosquitto":
        return self

    def stop(self) -> None:
        """Mosquitto keeps messages in memory, and saves them as it stops."""
        self.process.terminate()
        self.process.wait()

    @contextlib.contextmanager
    def _connected(self, client: Client) -> Iterator[None]:
        client.reconnect_delay_set(1, 1)
        client.connect("127.0.0.1", self.port)
        client.loop_start()
        try:
            yield
        finally:
            client.disconnect()
            client.loop_stop()

    def publish(self, topic: str, payloads: Iterable[bytes], retain: bool = False) -> None:
        client = Client(CallbackAPIVersion.VERSION2)
        with self._connected(client):
            for sent in [client.publish(topic, it, qos=1, retain=retain) for it in payloads]:
                sent.wait_for_publish(30)

    @contextlib.contextmanager
    def subscription(self, topic: str) -> Iterator[list[MQTTMessage]]:
        """The list grows as messages arrive. The session outlasts a restart of the broker."""
        received: list[MQTTMessage] = []
        is_subscribed = threading.Event()
        client = Client(CallbackAPIVersion.VERSION2, f"reader of {topic}", clean_session=False)
        client.on_message = lambda _client, _data, message: received.append(message)
        client.on_subscribe = lambda *_: is_subscribed.set()
        with self._connected(client):
            client.subscribe(topic, qos=1)
            assert is_subscribed.wait(30)
            yield received
