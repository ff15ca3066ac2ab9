"""Kubernetes objects as the API server would return them."""

from ebbtide.common.times import format_time
from ebbtide.git.urls import branch_key
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK, UPDATE, WORKSPACE

NOW = 1_800_000_000
OLD, NEW = "a" * 40, "b" * 40
REPO = "https://git.example/infra.git"
NO_GIT = {"projectRepo": None, "branch": None}
INVALID = {"repoDir": "../x"}
DELETING = {"deletionTimestamp": format_time(NOW)}


def meta(name, **more):
    return {"name": name, "namespace": "team", "uid": f"uid-{name}", "generation": 1, "resourceVersion": "1"} | more


def with_meta(obj, **metadata):
    return obj | {"metadata": obj["metadata"] | metadata}


def condition(type_, status=True, reason="Because", message="", at=NOW):
    said = {"type": type_, "status": str(status), "reason": reason, "message": message}
    return said | {"lastTransitionTime": format_time(at)}


def stack(spec=None, status=None, **metadata):
    spec = {"stack": "dev", "projectRepo": REPO, "branch": "main"} | (spec or {})
    spec = {key: value for key, value in spec.items() if value is not None}
    labels = {names.SOURCE: branch_key(REPO, "main")} if spec.get("branch") == "main" else {}
    usual = meta("app", finalizers=[names.STACK_FINALIZER], labels=labels)
    return STACK.new(usual | metadata, spec=spec, status=status or {})


def ran(state="succeeded", ago=0, reason="UpdateFailed", **more):
    """The status of a Stack whose last run, of the commit OLD, ended so."""
    last = {"name": "app-0", "generation": 1, "type": "up", "state": state, "lastAttemptedCommit": OLD}
    last |= {"lastResyncTime": format_time(NOW - ago)} | ({"lastSuccessfulCommit": OLD} if state == "succeeded" else {})
    return {"lastUpdate": last | more, "conditions": [condition("LastUpdateSucceeded", state == "succeeded", reason)]}


def workspace(spec=None, **metadata):
    return WORKSPACE.new(meta("app", creationTimestamp=format_time(0)) | metadata, spec=spec or {})


def update(phase="waiting", name="app-1", spec=None, pod="uid-pod", **metadata):
    """`phase` is `waiting`, `running`, or the reason with which the Update ended."""
    if phase == "waiting":
        states = []
    elif phase == "running":
        states = [condition("Progressing", message=f"Claimed by agent 1 of pod {pod}.")]
    else:
        states = [condition("Complete"), condition("Failed", phase != "UpdateSucceeded", phase)]
    spec = {"workspaceName": "app", "stackName": "dev", "type": "up"} | (spec or {})
    return UPDATE.new(meta(name) | metadata, spec=spec, status={"conditions": states, "startTime": format_time(NOW)})


def steps(plan):
    return [f"{write.verb} {write.ref.kind.name}" for write in plan.writes]


def body_of(plan, step):
    (body,) = (write.body for write, each in zip(plan.writes, steps(plan), strict=True) if each == step)
    return body


def holding(status):
    """The reason of each condition that is true."""
    return {each["type"]: each["reason"] for each in status["conditions"] if each["status"] == "True"}
