import uuid

import pytest

from tests.git import servers
from tests.support.git import daemon


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    return tmp_path_factory.mktemp("served")


@pytest.fixture(scope="module")
def make_repository(served):
    with daemon(served) as make:
        yield make


@pytest.fixture
def origin(make_repository):
    return make_repository(uuid.uuid4().hex)


@pytest.fixture
def https(served, tmp_path_factory, monkeypatch):
    with servers.https(served, tmp_path_factory.mktemp("https")) as server:
        monkeypatch.setenv("SSL_CERT_FILE", str(server.certificate))
        yield server


@pytest.fixture(scope="module")
def sshd(served, tmp_path_factory):
    with servers.sshd(served, tmp_path_factory.mktemp("sshd")) as server:
        yield server


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
