import os

import pytest

from ebbtide.agent.run.log import RunLog
from ebbtide.dev import tools
from tests.agent.bench import Bench
from tests.git.conftest import https, make_repository, no_proxy, origin, served, sshd  # noqa: F401


class UnsavedLog(RunLog):
    def save(self):
        pass


@pytest.fixture
def log():
    return UnsavedLog(None, None)


@pytest.fixture
def tofu_bench(bare, programs):
    plugins = tools.fetch(["terraform-provider-local 2.*"]).with_name("plugins")
    bench = Bench(
        bare,
        PATH=f"{programs}{os.pathsep}{os.defpath}",
        PULUMI_ENV=str(bare.folder / ".env"),
        TF_CLI_ARGS_init=f"-plugin-dir={plugins}",
    )
    bench.plugins = plugins
    return bench
