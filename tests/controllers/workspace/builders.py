"""What the controller would observe of a Workspace that it has reconciled before."""

from dataclasses import replace

from ebbtide.controllers.workspace.decide import decide
from ebbtide.controllers.workspace.observed import Children, Observed, RoleView
from ebbtide.controllers.workspace.pod.view import PodView, StatefulSetView
from ebbtide.hosts.settings import AllSettings
from ebbtide.kube.kinds import POD, ROLE, ROLE_BINDING, SERVICE, SERVICE_ACCOUNT, STATEFUL_SET
from ebbtide.kube.view import View
from ebbtide.resources import names
from ebbtide.resources.update.view import UpdateView
from ebbtide.resources.workspace.view import WorkspaceView
from tests.support.builders import NOW, condition, meta, with_meta, workspace

ASSIGNED = {"annotations": {names.ASSIGNMENT: "app-1/uid-pod"}, "finalizers": [names.RUN_FINALIZER]}
HOLDS_STATE = {"annotations": {names.STATE_ON_POD: "uid-pod"}}
READY, NEW_IMAGE = {"conditions": [condition("Ready")]}, {"image": "other"}
STATUS, SETTINGS = "status Workspace", AllSettings()


def main_is(**states):
    return {"containerStatuses": [{"name": "pulumi", **states}]}


BAD_IMAGE = main_is(state={"waiting": {"reason": "ImagePullBackOff", "message": "no such image"}})


def first_plan(stored):
    return decide(Observed(NOW, WorkspaceView(stored)), SETTINGS)


def children_of(stored):
    applied = [write for write in first_plan(stored).writes if write.verb == "apply"]
    live = {w.ref.kind: with_meta(w.body, **meta(w.ref.name)) | {"status": {"observedGeneration": 1}} for w in applied}
    plain = {kind: View(child, kind) for kind, child in live.items()}
    role, stateful_set = RoleView(live[ROLE]), StatefulSetView(live[STATEFUL_SET])
    return Children(plain[SERVICE_ACCOUNT], role, plain[ROLE_BINDING], plain.get(SERVICE), stateful_set)


def pod_of(stateful_set, status, **metadata):
    template = stateful_set.template.manifest
    identity = meta("pod", ownerReferences=[stateful_set.owner_reference()])
    return PodView(POD.new(template["metadata"] | identity | metadata, spec=template["spec"], status=status))


def observed(stored, *updates, pod_status=READY, made_for=None, **more):
    """Its children and pod were made for another Workspace, by default one with an empty spec."""
    children = children_of(made_for or workspace())
    pod = pod_of(children.stateful_set, pod_status)
    return replace(Observed(NOW, WorkspaceView(stored), children, list(map(UpdateView, updates)), pod), **more)


def plan_for(stored, *updates, **more):
    return decide(observed(stored, *updates, **more), SETTINGS)
