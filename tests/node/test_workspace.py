"""Workspaces in real pods, under the `restricted` Pod Security level."""

import json
import re
import shlex

import pytest

from ebbtide.kube import conditions
from ebbtide.kube.kinds import NAMESPACE, POD, SECRET
from ebbtide.kube.objects import secret_data
from ebbtide.pods import bundle
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK, UPDATE, WORKSPACE
from ebbtide.resources.update import runs
from ebbtide.resources.update.view import UpdateView
from tests.support.node import images

HOLD = "echo holding; until test -e /share/go; do sleep 0.1; done"
MIB = 2**20


@pytest.fixture(autouse=True)
def _restricted(real):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    real.kube.patch(NAMESPACE.ref("", real.namespace), {"metadata": {"labels": labels}})


def is_holding(world, name="app"):
    logs = (
        secret_data(secret).get("log", b"")
        for secret in world.all(SECRET)
        if secret["metadata"]["name"].startswith(name)
    )
    return any(b": holding\n" in log for log in logs)


def first_failure(world):
    failure = conditions.find(world.until(world.finished)[0], "Failed")
    return failure.reason, failure.message


def processes(world):
    """The command of each process by its id, zombies included."""
    lister, _, *rows = world.inside("echo $$; exec ps -o pid,args").splitlines()
    return {pid: command for pid, command in (row.split(maxsplit=1) for row in rows) if pid != lister}


def test_a_users_image_needs_no_python_and_the_engine_gets_nothing_of_the_agents(real):
    hostile = {"PYTHONHOME": "/nowhere", "PYTHONPATH": "/share/shadow", "LD_LIBRARY_PATH": "/share/shadow"}
    prepare = (
        "test -x /share/agent/tini && mkdir /share/shadow && echo 'raise SystemExit' > /share/shadow/json.py && "
        "echo junk > /share/shadow/libc.so.6 && echo FROM_INIT=prepared > $PULUMI_ENV"
    )
    confined = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    share = [{"name": "share", "mountPath": "/share"}]
    init = {"name": "mine", "image": images.BUSYBOX, "command": ["sh", "-c", prepare], "volumeMounts": share}
    pod = {
        "initContainers": [init | {"securityContext": confined}],
        "containers": [{"name": "pulumi", "securityContext": {"readOnlyRootFilesystem": True}}],
    }
    env = [{"name": name, "value": value} for name, value in hostile.items()]
    script = "env > /share/env; ulimit -d > /share/limits; ulimit -v >> /share/limits"
    real.script_stack(script, workspace={"image": images.ENGINE, "env": env, "podTemplate": {"spec": pod}})
    real.ended()

    assert real.inside("find / -xdev -name 'python*' -o -name 'libc.*'", check=False) == ""
    engine = dict(line.split("=", 1) for line in real.inside("cat /share/env").splitlines())
    telling = ("PYTHON", "LD_", "LC_", "SSL_", "EBBTIDE_", "GOMEM", "MALLOC", "FROM_")
    assert {name: engine[name] for name in engine if name.startswith(telling)} == hostile | {"FROM_INIT": "prepared"}
    assert real.inside("cat /share/limits").split() == ["unlimited", "unlimited"]

    # The image has no certificate authorities either.
    probe = (
        "import socket, ssl, paramiko; from ebbtide.agent import bundled; bundled.settle_in(); "
        "socket.getaddrinfo('localhost', 443); "
        "paramiko.ECDSAKey.generate().sign_ssh_data(b''); "
        "print(ssl.create_default_context().cert_store_stats()['x509_ca'])"
    )
    assert int(real.inside(shlex.join([*bundle.python(bundle.IN_POD), "-c", probe]))) > 100


def test_the_pod_is_burstable_and_its_engine_bursts_and_is_measured(real):
    real.script_stack("dd if=/dev/zero bs=200M count=1 | (head -c 1 > /dev/null; sleep 1)")
    real.ended()
    pod = real.pod()
    assert pod["status"]["qosClass"] == "Burstable"
    assert pod["spec"]["containers"][0]["resources"] == {"requests": {"cpu": "100m", "memory": "64Mi"}}
    assert f"EBBTIDE_MEMORY_REQUEST={64 * MIB}" in real.inside("cat /proc/1/environ").split("\0")

    real.patch(STACK, spec={"config": {"script": "true"}})
    real.ended()
    big, small = (UpdateView(update).usage for update in real.finished())
    assert 10 * MIB < small.memory < 200 * MIB < big.memory < 500 * MIB
    assert 0 < big.cpu < 16_000


def test_tini_is_pid_1_and_the_orphans_of_every_resync_are_reaped(real):
    real.script_stack("(sleep 600 >/dev/null 2>&1 &); (setsid sleep 0.2 >/dev/null 2>&1 &); (true &); sleep 0.1")
    real.ended()
    for request in "ab":
        real.ask_for_run(request)
        real.ended()
    agent = bundle.command(bundle.IN_POD)
    assert real.inside("readlink /proc/1/exe").strip() == agent[0]
    real.until(lambda: len(processes(real)) == 2)
    assert [command.split()[-1] for command in processes(real).values()] == [agent[-1]] * 2


def test_sigterm_reaches_the_engine_which_saves_its_state(real):
    real.script_stack(HOLD)
    real.until(lambda: is_holding(real))
    real.annotate(names.SUSPEND, "true")
    real.delete(POD, "app-workspace-0")
    assert first_failure(real) == (runs.ABORTED, "The workspace's pod was stopped during the run.")
    assert "Gracefully shutting down" in real.cli("logs", "app").stdout

    real.patch(STACK, metadata={"annotations": {names.SUSPEND: None}}, spec={"config": {"script": "true"}})
    real.ended()
    log = real.cli("logs", "app").stdout
    assert "terraform_data.lasting: Refreshing state" in log
    assert "terraform_data.lasting: Creating" not in log


@pytest.mark.parametrize(
    ("victim", "reason", "words"),
    [
        ("tofu apply", runs.FAILED, "was killed by signal 9"),
        ("bundled --one-run", runs.ABORTED, "was killed by signal 9"),
        ("bundled$", runs.ABORTED, "exit code 137"),
    ],
    ids=["the engine", "the worker", "the container"],
)
def test_a_plain_kill_fails_the_run_is_not_called_memory_and_is_retried(real, victim, reason, words):
    real.script_stack(f"test -e /share/ran || {{ {HOLD}; }}", workspace={"resources": {"limits": {"memory": "512Mi"}}})
    real.until(lambda: is_holding(real))
    (pid,) = (pid for pid, command in processes(real).items() if pid != "1" and re.search(victim, command))
    real.inside(f"touch /share/ran; kill -9 {pid}", check=False)
    found, message = first_failure(real)
    assert (found, words in message) == (reason, True), message
    real.ended()
    real.until(lambda: len(processes(real)) == 2)


@pytest.mark.parametrize(
    ("script", "victim"),
    [
        ("dd if=/dev/zero of=/dev/null bs=400M count=1", "A process of the run"),
        # The kernel picks the largest process, and files in memory count for none. So the agent goes before `cat`.
        # Its process for the run may go first, which now and then leaves it the time to report that.
        ("sleep 1; setsid cat /dev/zero > /memory/fill & wait", "The workspace's container|A process of the run"),
    ],
    ids=["a child of the engine", "the container"],
)
def test_a_run_that_is_killed_for_memory_says_so(real, script, victim):
    pod = {
        "volumes": [{"name": "memory", "emptyDir": {"medium": "Memory"}}],
        "containers": [{"name": "pulumi", "volumeMounts": [{"name": "memory", "mountPath": "/memory"}]}],
    }
    real.script_stack(script, workspace={"resources": {"limits": {"memory": "256Mi"}}, "podTemplate": {"spec": pod}})
    reason, message = first_failure(real)
    assert reason == runs.OUT_OF_MEMORY, message
    assert re.match(f"({victim}) was killed for lack of memory, with a limit of 256Mi. Raise ", message), message


def test_an_engine_that_is_killed_for_memory_says_so(real):
    big = 'output "big" {\n  value = length([for i in range(1000) : format("%1000000s", i)])\n}\n'
    real.commit = real.repository.commit({"main.tf": 'variable "script" {}\n' + big})
    real.script_stack(workspace={"resources": {"limits": {"memory": "160Mi"}}})
    reason, message = first_failure(real)
    assert (reason, "tofu plan was killed by signal 9" in message) == (runs.OUT_OF_MEMORY, True), message
    assert real.pod()["status"]["containerStatuses"][0]["restartCount"] == 0


def test_a_wrong_image_shows_in_the_stack_and_a_corrected_one_replaces_the_pod(real):
    real.script_stack(workspace={"image": "ebbtide.invalid/misspelt:1", "imagePullPolicy": "Never"})
    real.until(lambda: "ebbtide.invalid/misspelt:1" in json.dumps(real.get(STACK).get("status")))
    real.patch(STACK, spec={"workspaceTemplate": {"spec": {"image": images.ENGINE}}})
    real.ended()


def test_the_pods_token_reaches_nothing_of_another_workspace(real):
    for name in ("app", "other"):
        real.script_stack(HOLD, name)
    real.until(lambda: is_holding(real) and is_holding(real, "other"))
    token = real.inside("cat /var/run/secrets/kubernetes.io/serviceaccount/token")
    connection = real.kube.connection

    def answer(method, path):
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/merge-patch+json"}
        body = b"{}" if method in ("PATCH", "PUT", "POST") else None
        return connection.pool.request(method, f"{connection.url}{path}?dryRun=All", body, headers=headers).status

    def paths(name):
        update = real.get(STACK, name)["status"]["currentUpdate"]["name"]
        secrets = (names.outputs_secret(update), names.log_secret(update), names.state_secret(name, "dev"))
        refs = [UPDATE.ref(real.namespace, update), *(SECRET.ref(real.namespace, secret) for secret in secrets)]
        assert all(map(real.kube.get, refs))
        return [*(ref.path for ref in refs), f"{refs[0].path}/status", WORKSPACE.ref(real.namespace, name).path]

    update, outputs, _, state, *_ = paths("app")
    assert [answer("GET", update), answer("PATCH", outputs), answer("GET", state)] == [200] * 3
    assert {answer(method, path) for method in ("GET", "PUT", "PATCH", "DELETE") for path in paths("other")} == {403}
    lists = [kind.path(real.namespace) for kind in (SECRET, UPDATE)]
    assert {answer(method, path) for method in ("GET", "POST", "DELETE") for path in lists} == {403}
