import pytest

from jetstream import JetStream
from mosquitto import Mosquitto

pytest.register_assert_rewrite("contract")


@pytest.fixture
def nats(tmp_path):
    with JetStream(tmp_path / "nats") as server:
        yield server


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path / "mosquitto") as server:
        yield server
