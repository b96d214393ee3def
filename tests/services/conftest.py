import pytest

pytest.register_assert_rewrite("support", "topics", "contract", "hosting")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def broker():
    from broker import Broker  # Only one environment has its client.

    with Broker() as started:
        yield started


@pytest.fixture(scope="session")
def server():
    from postgres import Server

    with Server() as started:
        yield started


@pytest.fixture
def ends(broker):
    from topics import Ends

    return Ends(broker)


@pytest.fixture
def registry():
    from schema_registry import SchemaRegistry

    with SchemaRegistry() as started:
        yield started


@pytest.fixture
def avro(broker, registry):
    from avro_topics import AvroEnds

    return AvroEnds(broker, registry)
