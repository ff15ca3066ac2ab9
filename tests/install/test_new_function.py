"""docs/internals/adding-a-function.md, followed in a copy of the repository."""

import os
import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from ebbtide.install.common import HOME
from ebbtide.kube.kinds import CONFIG_MAP
from tests.hosts.aws import template
from tests.install import knative
from tests.install.pods import ROOT, apply, container, render
from tests.support.aws import moto
from tests.support.commands import ebbtide, started
from tests.support.lambda_runtime import TICK, Function, receive

PAGE = (ROOT / "docs/internals/adding-a-function.md").read_text()
(FILE,) = re.findall(r"Write it in `(.+?)`", PAGE)
(CODE,) = re.findall(r"(?s)```python\n(.*?)```", PAGE)
(SCRIPT,) = re.findall(r"Then run `uv run (.+?)`", PAGE)
TTL = "example.com/ttl"


class Copy:
    def __init__(self, root):
        self.root = root
        self.variables = {"PYTHONPATH": str(root / "functions")}
        for folder in ("docs", "events", "functions", "infra", "scripts"):
            shutil.copytree(ROOT / folder, root / folder, ignore=shutil.ignore_patterns("node_modules"))
        shutil.copy(ROOT / "serverless.yml", root)

    @property
    def env(self):
        return os.environ | self.variables

    def add(self, file, code):
        (self.root / file).parent.mkdir()
        (self.root / file).write_text(code)

    def python(self, *args, code=0):
        command = [sys.executable, *args]
        done = subprocess.run(command, cwd=self.root, env=self.env, capture_output=True, text=True, check=False)
        assert done.returncode == code, done.stdout + done.stderr
        return done


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    copy = Copy(tmp_path_factory.mktemp("copy"))
    copy.add(FILE, CODE)
    copy.python(SCRIPT)
    return copy


@pytest.fixture(scope="module")
def account(site, copy):
    """The kubeconfig of the new function, which has only the generated rights."""
    apply(site, render(copy.root / "infra/rbac").values())
    return site.account_of("ebbtide-expiry")


def test_the_example_and_its_handler_pass_the_linter(copy):
    files = [FILE, "functions/ebbtide/hosts/aws/expiry.py"]
    shutil.copy(ROOT / "pyproject.toml", copy.root)
    copy.python("-m", "ruff", "check", *files)
    copy.python("-m", "ruff", "format", "--check", *files)


def test_it_has_a_knative_service_that_gets_its_events(copy):
    objects = render(copy.root / "infra/knative")
    trigger = objects["Trigger", "ebbtide-expiry"]
    service = objects["Service", trigger["spec"]["subscriber"]["ref"]["name"]]
    assert "--concerns=expiry" in container(service)["args"]
    assert (CONFIG_MAP, TTL) in knative.watched(objects["ApiServerSource", "ebbtide"])
    assert knative.passes(trigger, knative.change(CONFIG_MAP, "a", "b")[0])
    assert knative.passes(trigger, knative.ping()[0])


def test_doctor_finds_its_rights(site, copy, account):
    flags = [f"--kubeconfig={site.cluster.kubeconfig}", f"--accounts={HOME}", "--concerns=expiry"]
    assert re.search(r"rights of expiry +ok", ebbtide("doctor", *flags, env=copy.env).stdout)


def test_it_acts_on_an_event_and_at_the_due_time(site, world, copy, account):
    for name, labels in {"later": {TTL: "1h"}, "vague": {TTL: "tonight"}, "plain": {}}.items():
        world.create(CONFIG_MAP, name, {"labels": labels})
    flags = ["--concerns=expiry", "--port=0", f"--queue=sqlite:///{world.folder}/queue.db"]
    # The account `ebbtide` is the Deployment's, and may also watch.
    with started(world.folder, "serve", *flags, f"--kubeconfig={site.account}", "--sweep-interval=1", env=copy.env):
        for name, ttl in {"now": "0", "soon": "3s"}.items():
            world.create(CONFIG_MAP, name, {"labels": {TTL: ttl}})
            world.gone(CONFIG_MAP, name)
    left = [each["metadata"]["name"] for each in world.all(CONFIG_MAP)]
    for name in left:
        world.delete(CONFIG_MAP, name)
    assert left == ["later", "plain", "vague"]


def test_its_lambda_function_works_with_its_own_rights(world, copy, account):
    deployed = template.read(copy.root)
    function = deployed["functions"]["expiry"]
    assert {function["role"], "ExpiryQueue", "ExpiryAccess"} <= deployed["resources"]["Resources"].keys()
    world.create(CONFIG_MAP, "old", {"labels": {TTL: "0"}})
    source = SimpleNamespace(python=[sys.executable], env=copy.variables)
    with moto() as aws:
        queue = aws.new_queue("expiry")
        aws.client("secretsmanager").create_secret(Name="expiry", SecretString=account.read_text())
        env = aws.env | {"EBBTIDE_QUEUE": queue, "EBBTIDE_KUBECONFIG_SECRET": "expiry"}
        with Function(source, function["handler"], env, world.folder / "log") as instance:
            assert instance.invoke(TICK).outcome == "response"
            assert instance.invoke(receive(aws.client("sqs"), queue)).answer == {"batchItemFailures": []}
    assert world.get(CONFIG_MAP, "old") is None


def test_removing_the_folder_undoes_all_that_was_generated(tmp_path):
    copy = Copy(tmp_path)
    copy.add(FILE, CODE)
    written = copy.python(SCRIPT).stdout.split()
    shutil.rmtree((tmp_path / FILE).parent)
    copy.python(SCRIPT)

    def contents(root):
        return {name: (root / name).read_text() for name in written if (root / name).exists()}

    assert "functions/ebbtide/hosts/aws/expiry.py" in written
    assert contents(tmp_path) == contents(ROOT)


@pytest.mark.parametrize(
    ("folder", "declared", "remedy"),
    [
        ("ttl", "expiry", "must be named 'ttl' too"),
        ("time_to_live", "time_to_live", "lower-case letters and digits"),
        ("push", "push", "that name is taken"),
        ("global", "global", "that name is taken"),
    ],
)
def test_a_name_that_cannot_be_deployed_is_refused(tmp_path, folder, declared, remedy):
    copy = Copy(tmp_path)
    copy.add(FILE.replace("expiry", folder), CODE.replace("expiry", declared))
    assert remedy in copy.python(SCRIPT, code=1).stderr
