"""The life cycles. Each acts as a user would, and yields what it waits for before its next step."""

import json
from collections.abc import Callable
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import patch

from ebbtide.common.times import format_time, parse_time
from ebbtide.git.urls import branch_key
from ebbtide.kube import conditions
from ebbtide.kube.kinds import CONFIG_MAP, NODE, POD, SECRET, SERVICE_ACCOUNT
from ebbtide.kube.objects import dig, is_observed
from ebbtide.resources import names
from ebbtide.resources.kinds import (
    CHECKPOINT,
    CLEANUP_POLICY,
    POD_METRICS,
    SCRATCH_POLICY,
    SCRATCH_PRESSURE,
    STACK,
    VPA,
    WORKSPACE,
)
from ebbtide.runtime import admission
from tests.controllers.scratch import builders
from tests.controllers.sizing import fleet
from tests.faults.rules import samples_in
from tests.support.kubelets import Kubelet
from tests.support.waiting import until

COMMIT = "c" * 40
STACKS = {"concerns": "stack,workspace"}
CYCLES = {}


class Cycle(NamedTuple):
    steps: Callable
    settings: dict
    is_admitted: bool


class Goal(NamedTuple):
    is_met: Callable
    #: Whether a hasty user may take the next step early, and still expect the same end.
    may_hurry: bool = False

    def __call__(self):
        return self.is_met()


def cycle(is_admitted=False, **settings):
    return lambda steps: CYCLES.setdefault(steps.__name__, Cycle(steps, settings, is_admitted))


def add_stack(run, name="app", annotations=None, **spec):
    source = {} if "branch" in spec else {"projectRepo": "git://127.0.0.1:9/project", "commit": COMMIT}
    spec = {"stack": "dev", "config": {"word": "one"}} | source | spec
    run.create(STACK, name, {"annotations": annotations or {}}, spec=spec)


def holds(run, type_, name="app", kind=STACK):
    found = run.mirror.get(kind, name)
    return is_observed(found) and conditions.holds(found, type_)


def in_sync(run, name="app", word="one", commit=COMMIT):
    status = dig(run.mirror.get(STACK, name), "status") or {}
    recorded = dig(status, "lastUpdate", "lastSuccessfulCommit") == commit and dig(status, "outputs", "word") == word
    is_made = run.node.cloud.get(name) == f"{commit} {word}"
    return holds(run, "Ready", name) and recorded and is_made and "currentUpdate" not in status


def reclaimed(run, name="app", **what):
    return in_sync(run, name, **what) and holds(run, "WorkspaceReclaimed", name) and not run.mirror.get(WORKSPACE, name)


@cycle(**STACKS)
def reclaim(run):
    """A sync in a workspace that is then reclaimed, and a second in a new one."""
    add_stack(run, workspaceReclaimPolicy="Delete")
    yield Goal(lambda: reclaimed(run), may_hurry=True)
    run.patch(STACK, "app", spec={"config": {"word": "two"}})
    yield Goal(lambda: reclaimed(run, word="two"))


@cycle(**STACKS)
def destroy(run):
    """A sync in a retained workspace, then the Stack is deleted and its resources destroyed."""
    add_stack(run, destroyOnFinalize=True)
    yield Goal(lambda: in_sync(run), may_hurry=True)
    run.remove(STACK, "app")
    yield Goal(lambda: not run.mirror.all(STACK) and not run.node.cloud)


@cycle(**STACKS)
def interruption(run):
    """A user deletes the Workspace during a run, which ends all the same and leaves nothing behind."""
    add_stack(run, workspaceReclaimPolicy="Delete")
    yield Goal(run.node.running)
    run.remove(WORKSPACE, "app")
    yield Goal(lambda: reclaimed(run) and not run.mirror.all(SERVICE_ACCOUNT))


@cycle(**STACKS)
def kill(run):
    """A pod goes with its disk after its run has made something, and before that is in the state."""
    add_stack(run)
    yield Goal(lambda: run.node.engine.things["app"])
    run.remove(POD, "app" + names.POD_SUFFIX)
    yield Goal(lambda: in_sync(run))


@cycle(**STACKS)
def prerequisites(run):
    """A Stack waits for one that is made after it."""
    add_stack(run, prerequisites=[{"name": "base"}])
    yield Goal(lambda: holds(run, "Reconciling"), may_hurry=True)
    add_stack(run, "base")
    yield Goal(lambda: in_sync(run) and in_sync(run, "base"))


@cycle(**STACKS)
def outputs(run):
    """A Stack takes its word from the outputs of another, which change. Then both are deleted at once."""
    from_base = {"word": {"name": "base-outputs", "key": "word"}}
    add_stack(run, config={}, configRef=from_base, destroyOnFinalize=True)
    add_stack(run, "base", destroyOnFinalize=True)
    yield Goal(lambda: in_sync(run))
    run.patch(STACK, "base", spec={"config": {"word": "two"}})
    yield Goal(lambda: in_sync(run, word="two"))
    run.remove(STACK, "base")
    run.remove(STACK, "app")
    yield Goal(lambda: not run.mirror.all(STACK) and not run.node.cloud)


@cycle(**STACKS, max_runs=1)
def slots(run):
    """Two Stacks share one slot."""
    add_stack(run)
    add_stack(run, "other")
    yield Goal(lambda: in_sync(run) and in_sync(run, "other"))


@cycle(**STACKS)
def polls(run):
    """Two Stacks follow a branch, which moves."""
    repository = run.lab.repository
    branch = repository.folder / ".git/refs/heads/main"
    # The times of polls follow from the URL, and so from a port.
    run.start_clock(run.began + (int(branch_key(repository.url, "refs/heads/main"), 16) + 30 - int(run.began)) % 60)
    branch.write_text(f"{repository.first}\n")
    for name in ("app", "other"):
        add_stack(run, name, projectRepo=repository.url, branch="refs/heads/main")
    yield Goal(lambda: all(in_sync(run, name, commit=repository.first) for name in ("app", "other")), may_hurry=True)
    branch.write_text(f"{repository.second}\n")
    yield Goal(lambda: all(in_sync(run, name, commit=repository.second) for name in ("app", "other")))


@cycle(**STACKS)
def drift(run):
    """A check finds drift, and a run that the user asks for repairs it."""
    add_stack(run, annotations={names.DRIFT_CHECK: "1m"})
    yield Goal(lambda: in_sync(run))
    run.node.cloud["app"] = "changed by hand"
    yield Goal(lambda: holds(run, "Drifted"))
    run.patch(STACK, "app", metadata={"annotations": {names.DRIFT_CHECK: None, names.RECONCILE_REQUEST: "repair"}})
    yield Goal(lambda: in_sync(run) and not holds(run, "Drifted"))


@cycle(**STACKS)
def approval(run):
    """A create applies by itself, one replacement is rejected and the next approved, each in a new pod."""
    add_stack(run, annotations={names.APPROVAL: "destructive"}, workspaceReclaimPolicy="Delete")
    yield Goal(lambda: reclaimed(run))
    run.patch(STACK, "app", spec={"config": {"word": "bad"}})
    yield Goal(lambda: holds(run, "Stalled"), may_hurry=True)
    run.patch(STACK, "app", spec={"config": {"word": "two"}})
    yield Goal(lambda: reclaimed(run, word="two"))


@cycle(**STACKS)
def second_thoughts(run):
    """A spec changes as soon as its plan is approved. That plan is rejected, and the destroy approved."""
    add_stack(run, annotations={names.APPROVAL: "always"}, destroyOnFinalize=True)
    yield Goal(lambda: run.rules.approved)
    run.patch(STACK, "app", spec={"config": {"word": "bad"}})
    yield Goal(lambda: holds(run, "Stalled"), may_hurry=True)
    run.remove(STACK, "app")
    yield Goal(lambda: not run.mirror.all(STACK) and not run.node.cloud)


@cycle(**STACKS, is_admitted=True)
def defaults(run):
    """A Stack's Workspace and pod pass the webhook, and its run is measured."""

    def review(*args):
        if run.injector.at("admit"):
            raise RuntimeError("injected")
        return real(*args)

    def is_called():
        path, tried = WORKSPACE.path(run.namespace), WORKSPACE.new({"name": "tried"}, spec={})
        return dig(run.site.admin.request("POST", path, tried, query={"dryRun": "All"}), "spec", "resources")

    def requests():
        return run.mirror.get(POD, "app" + names.POD_SUFFIX)["spec"]["containers"][0]["resources"]["requests"]

    real = admission.read
    until(lambda: run.lab.webhook and is_called())
    run.parts.enter_context(patch.object(admission, "read", review))
    add_stack(run, annotations={names.SIZING: "recommend"})
    yield Goal(lambda: in_sync(run) and holds(run, "Sized") and requests() == run.functions.settings.default_requests)


def add_pod(run, name, metadata=None, spec=None):
    return run.create(POD, name, metadata, spec=spec or fleet.pod_spec(["main"]))


def add_policy(run, **spec):
    target = {"apiVersion": "v1", "kind": "ConfigMap", "namespaces": [run.namespace], "labelSelector": "*"}
    when = {"orphanOf": {"apiVersion": "v1", "kind": "Pod", "byName": True}}
    run.create(SECRET, names.COPIES_KEY)
    run.create(CLEANUP_POLICY, run.namespace, spec={"target": target, "when": when, "pageSize": 2} | spec)


def names_of(run, kind):
    return {obj["metadata"]["name"] for obj in run.mirror.all(kind)}


def has_swept(run):
    policy = run.mirror.get(CLEANUP_POLICY, run.namespace)
    status = dig(policy, "status") or {}
    return "lastSweep" in status and "currentSweep" not in status and is_observed(policy)


@cycle(concerns="cleanup", cleanup_pages=1)
def cleanup(run):
    """Orphans go over three steps. Then one comes back, with an owner."""
    for name in "abcde":
        run.create(CONFIG_MAP, name)
    add_pod(run, "b")
    add_policy(run, interval="10m")
    yield Goal(lambda: has_swept(run) and names_of(run, CONFIG_MAP) == {"b"}, may_hurry=True)
    if "d" in names_of(run, CONFIG_MAP):
        run.remove(CONFIG_MAP, "d")
    add_pod(run, "d")
    run.create(CONFIG_MAP, "d")
    yield Goal(lambda: has_swept(run) and names_of(run, CONFIG_MAP) == {"b", "d"})


@cycle(concerns="cleanup", cleanup_pages=1)
def budget(run):
    """A pass finds far more than maxDeletes, and the next meets it. Each time, the user raises it."""
    for name in "abcde":
        run.create(CONFIG_MAP, name)
    # A stale list shows the time when there were few enough.
    run.rules.deletes_left = int(any(fault.action == "stale" for fault in run.schedule.faults))
    add_policy(run, interval="10m", maxDeletes=1)
    yield Goal(lambda: has_swept(run))
    run.rules.deletes_left = 3
    run.patch(CLEANUP_POLICY, run.namespace, spec={"maxDeletes": 3})
    yield Goal(lambda: has_swept(run))
    run.rules.deletes_left += 5
    run.patch(CLEANUP_POLICY, run.namespace, spec={"maxDeletes": 5})
    yield Goal(lambda: has_swept(run) and not names_of(run, CONFIG_MAP))


@cycle(concerns="sizing")
def sizing(run):
    """Samples of a Deployment's pod come in, then those of a second pod, then newer ones."""

    def use(pod, memory, seconds):
        usage = {"containers": [{"name": "main", "usage": {"cpu": "500m", "memory": memory}}]}
        usage["timestamp"] = format_time(run.began + seconds)
        if run.mirror.get(POD_METRICS, pod):
            run.patch(POD_METRICS, pod, **usage)
        else:
            add_pod(run, pod, labelled)
            run.set_running(pod)
            run.create(POD_METRICS, pod, labelled, **usage)

    def has(count):
        return len(samples_in(run.mirror.get(CHECKPOINT, "app"))) == count and holds(
            run, "RecommendationProvided", kind=VPA
        )

    labelled = {"labels": {"app": "app"}}
    run.create(fleet.DEPLOYMENT, "app", spec=fleet.deployment_spec("app", ["main"]))
    use("a", "1Gi", -120)
    run.create(VPA, "app", spec=fleet.vpa_spec("app"))
    yield Goal(lambda: has(1), may_hurry=True)
    use("b", "2Gi", -120)
    yield Goal(lambda: has(2))
    use("a", "3Gi", -60)
    use("b", "1Gi", -60)
    yield Goal(lambda: has(4))


def add_node(run, used, mode):
    """With 900Mi allocatable. `used` has the MiB of each pod by its name."""

    def answer():
        action = run.injector.at("stats")
        if action != "stale" or not answers:
            pods = [(pod["metadata"], used.get(pod["metadata"]["name"], 1)) for pod in run.mirror.all(POD)]
            stats = [builders.pod_stats(pod["uid"], size) for pod, size in pods]
            answers.append(json.dumps(builders.summary(stats, name=run.namespace, at=run.tasks.now)).encode())
        return (500, []) if action == "500" else (200, answers[-1:])

    answers, kube = [], SimpleNamespace(create=lambda kind, body: run.request("POST", kind.path(), body))
    kubelet = Kubelet(SimpleNamespace(site=run.site, kube=kube), run.namespace)
    kubelet.answer = answer
    kubelet.__enter__()
    run.parts.callback(kubelet.server_close)
    run.parts.callback(kubelet.shutdown)
    policy = run.create(SCRATCH_POLICY, run.namespace, spec={"nodeSelector": "*", "mode": mode})
    run.start_clock(parse_time(policy["metadata"]["creationTimestamp"]) + 1)  # The times of passes follow from it.


def is_relieved(run):
    return holds(run, "Ready", run.namespace, SCRATCH_POLICY) and not run.mirror.all(SCRATCH_PRESSURE)


@cycle(concerns="scratch")
def eviction(run):
    """A node is over its allocatable storage, which the eviction of one pod mends."""
    used = {"hog": 600, "second": 350, "small": 50}
    add_node(run, used, "EvictPods")
    controlled = {"ownerReferences": [NODE.owner_reference(run.mirror.get(NODE, run.namespace))]}  # Any will do.
    for name in used:
        add_pod(run, name, controlled, builders.spec(nodeName=run.namespace))
        run.set_running(name)
    run.rules.innocent = {"second", "small"}
    yield Goal(lambda: is_relieved(run) and names_of(run, POD) == {"second", "small"})


@cycle(concerns="stack,workspace,scratch")
def pressure(run):
    """An idle workspace fills its node and is reclaimed. Then its Stack runs again."""
    used = {}
    add_node(run, used, "ReclaimWorkspaces")
    add_stack(run)
    yield Goal(lambda: in_sync(run))
    used["app" + names.POD_SUFFIX] = 950
    yield Goal(lambda: is_relieved(run) and not run.mirror.all(POD), may_hurry=True)
    used.clear()
    run.patch(STACK, "app", spec={"config": {"word": "two"}})
    yield Goal(lambda: in_sync(run, word="two") and is_relieved(run))
