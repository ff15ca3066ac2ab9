import os
import uuid

import pytest

from ebbtide.agent.log import RunLog
from ebbtide.dev import tools
from tests.agent import git_servers
from tests.agent.bench import Bench
from tests.support.git import daemon


class UnsavedLog(RunLog):
    def save(self):
        pass


@pytest.fixture
def log():
    return UnsavedLog(None, None)


@pytest.fixture
def tofu_bench(bare, programs):
    plugins = tools.fetch(["terraform-provider-local 2.*"]).with_name("plugins")
    return Bench(
        bare,
        PATH=f"{programs}{os.pathsep}{os.defpath}",
        PULUMI_ENV=str(bare.folder / ".env"),
        TF_CLI_ARGS_init=f"-plugin-dir={plugins}",
    )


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
    with git_servers.https(served, tmp_path_factory.mktemp("https")) as server:
        monkeypatch.setenv("SSL_CERT_FILE", str(server.certificate))
        yield server


@pytest.fixture(scope="module")
def sshd(served, tmp_path_factory):
    with git_servers.sshd(served, tmp_path_factory.mktemp("sshd")) as server:
        yield server


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
