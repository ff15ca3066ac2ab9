"""A Workspace's pod, and the StatefulSet and Service around it."""

from ebbtide.api import names, requests, scratch_claims
from ebbtide.api.errors import BadInput
from ebbtide.api.kinds import SERVICE, STATEFUL_SET, WORKSPACE
from ebbtide.api.merge import merge
from ebbtide.api.objects import Obj, compact, dig, digest
from ebbtide.api.pods import main_container
from ebbtide.runtime.settings import Settings

# Time for an engine to finish the operation it is in, and to save its state.
_GRACE_SECONDS = 600
_RESTRICTED_POD = {"runAsNonRoot": True, "runAsUser": 1000, "runAsGroup": 1000}
_RESTRICTED_CONTAINER = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"], "add": ["NET_BIND_SERVICE"]},
}


def template(workspace: Obj, settings: Settings) -> Obj:
    """Holds neither source nor config. The agent reads those at each run, so changing them keeps the pod."""
    name, spec = workspace["metadata"]["name"], workspace.get("spec", {})
    restricted = spec.get("securityProfile", "restricted") == "restricted"
    container = compact(
        name=names.MAIN_CONTAINER,
        image=spec.get("image") or settings.workspace_image,
        imagePullPolicy=spec.get("imagePullPolicy"),
        command=["ebbtide-agent"],
        env=[
            *spec.get("env", ()),
            {"name": "EBBTIDE_WORKSPACE", "value": name},
            {"name": "POD_NAMESPACE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}},
            {"name": "POD_UID", "valueFrom": {"fieldRef": {"fieldPath": "metadata.uid"}}},
        ],
        envFrom=spec.get("envFrom"),
        resources=compact(**requests.own_resources(workspace)),
        securityContext=_RESTRICTED_CONTAINER if restricted else None,
        volumeMounts=[{"name": "share", "mountPath": "/share"}],
    )
    base = {
        "serviceAccountName": spec.get("serviceAccountName") or name + names.CHILD_SUFFIX,
        "automountServiceAccountToken": True,
        "terminationGracePeriodSeconds": _GRACE_SECONDS,
        "securityContext": {"seccompProfile": {"type": "RuntimeDefault"}} | (_RESTRICTED_POD if restricted else {}),
        "containers": [container],
        "volumes": [{"name": "share", "emptyDir": {}}],
    }
    pod = merge({"spec": base}, spec.get("podTemplate") or {}, "spec.podTemplate")
    if not main_container(pod.get("spec")):
        raise BadInput(f"spec.podTemplate.spec.containers: the container {names.MAIN_CONTAINER} cannot be removed")
    pod = merge(pod, {"metadata": {"labels": _labels(name)}})
    pod["spec"] = requests.fill_pod(pod["spec"], settings.default_requests)
    pod["spec"] = scratch_claims.with_scratch_size(pod["spec"], workspace, settings.workspace_scratch_size)
    return merge(pod, {"metadata": {"annotations": {names.REVISION_HASH: digest(pod)}}})


def stateful_set(workspace: Obj, pod_template: Obj) -> Obj:
    metadata = child_metadata(workspace)
    spec = {
        "replicas": 1,
        "serviceName": metadata["name"],
        "podManagementPolicy": "Parallel",  # Otherwise a broken pod would block its own replacement.
        "selector": {"matchLabels": metadata["labels"]},
        "template": pod_template,
    }
    return STATEFUL_SET.new(metadata, spec=spec)


def service(workspace: Obj) -> Obj:
    """Gives the pod its DNS name. It has no port, as nothing connects to the agent."""
    ours, theirs = child_metadata(workspace), dig(workspace, "spec", "serviceTemplate", "metadata") or {}
    metadata = merge(compact(labels=theirs.get("labels"), annotations=theirs.get("annotations")), ours)
    return SERVICE.new(metadata, spec={"clusterIP": "None", "selector": ours["labels"]})


def child_metadata(workspace: Obj) -> Obj:
    name = workspace["metadata"]["name"]
    return {
        "name": name + names.CHILD_SUFFIX,
        "namespace": workspace["metadata"]["namespace"],
        "labels": _labels(name),
        "ownerReferences": [WORKSPACE.owner_reference(workspace)],
    }


def _labels(name: str) -> Obj:
    return {"auto.pulumi.com/component": "workspace", names.WORKSPACE_LABEL: name}
