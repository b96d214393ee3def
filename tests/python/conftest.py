import pytest
from hypothesis import settings

from postgres import Server

pytest.register_assert_rewrite("support")

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def server():
    with Server() as started:
        yield started


@pytest.fixture(params=["rocksdb", "postgresql"])
def store(request):
    """A new store's location, of each kind."""
    return "state" if request.param == "rocksdb" else request.getfixturevalue("server").new_store()
