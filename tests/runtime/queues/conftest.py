"""The URL of an empty queue of each kind."""

import os
import uuid

import pytest

from ebbtide.runtime.queues import sqs
from tests.support.aws import moto
from tests.support.postgres import postgres


@pytest.fixture(scope="session")
def moto_server():
    with moto() as server:
        yield server


@pytest.fixture(scope="session")
def postgres_server(tmp_path_factory):
    with postgres(tmp_path_factory.mktemp("postgres")) as server:
        yield server


@pytest.fixture
def aws(moto_server, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in moto_server.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(sqs, "POLL_SECONDS", 0)  # moto needs no wait to find every message.
    return moto_server


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path}/queue.db"


@pytest.fixture
def postgres_url(postgres_server):
    return postgres_server.new_database()


@pytest.fixture
def sqs_url(aws):
    return aws.new_queue(uuid.uuid4().hex, max_receives=3)
