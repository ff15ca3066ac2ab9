"""The StatefulSet that keeps a Workspace's pod, and the Service that names it on request."""

from ebbtide.controllers.workspace.ownership import child_labels, child_metadata
from ebbtide.controllers.workspace.pod.view import StatefulSetView, Template
from ebbtide.kube.kinds import SERVICE, STATEFUL_SET, Kind
from ebbtide.kube.merge import merge
from ebbtide.kube.objects import Obj, compact, dig, digest
from ebbtide.resources import names
from ebbtide.resources.workspace.view import WorkspaceView

#: On the StatefulSet: a digest of all that the user said about its pod.
_MADE_FROM = f"{names.PREFIX}made-from"
_POD_FIELDS = ("env", "envFrom", "image", "imagePullPolicy", "podTemplate", "securityProfile", "serviceAccountName")


def manifests(workspace: WorkspaceView, template: Template) -> dict[Kind, Obj]:
    service = {SERVICE: _service(workspace)} if workspace.spec.get("serviceTemplate") is not None else {}
    return service | {STATEFUL_SET: _stateful_set(workspace, template)}


def is_made_from(stateful_set: StatefulSetView, workspace: WorkspaceView) -> bool:
    """Whether its pod is what the Workspace says, though another release or other settings may have made it."""
    return stateful_set.annotations.get(_MADE_FROM) == _made_from(workspace)


def _made_from(workspace: WorkspaceView) -> str:
    said = compact(**{key: workspace.spec.get(key) for key in _POD_FIELDS})
    return f"v1-{digest([said, workspace.own_resources])}"


def _stateful_set(workspace: WorkspaceView, template: Template) -> Obj:
    metadata = child_metadata(workspace) | {"annotations": {_MADE_FROM: _made_from(workspace)}}
    spec = {
        "replicas": 1,
        "serviceName": workspace.child_name,
        "podManagementPolicy": "Parallel",  # Otherwise a broken pod would block its own replacement.
        "selector": {"matchLabels": child_labels(workspace)},
        "template": template.manifest,
    }
    return STATEFUL_SET.new(metadata, spec=spec)


def _service(workspace: WorkspaceView) -> Obj:
    """Gives the pod its DNS name. It has no port, as nothing connects to the agent."""
    theirs = dig(workspace.spec, "serviceTemplate", "metadata") or {}
    given = compact(labels=theirs.get("labels"), annotations=theirs.get("annotations"))
    spec = {"clusterIP": "None", "selector": child_labels(workspace)}
    return SERVICE.new(merge(given, child_metadata(workspace)), spec=spec)
