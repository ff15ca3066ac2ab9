"""A Workspace's pod, and the StatefulSet and Service around it."""

from ebbtide.common.errors import BadInput
from ebbtide.controllers.workspace.settings import WorkspaceSettings
from ebbtide.kube.kinds import SERVICE, STATEFUL_SET
from ebbtide.kube.merge import merge
from ebbtide.kube.objects import Obj, annotation, compact, dig, digest
from ebbtide.pods import bundle, requests, storage
from ebbtide.pods.specs import ENV_FROM_MARK, main_container
from ebbtide.resources import names
from ebbtide.resources.kinds import WORKSPACE

# Time for an engine to finish the operation it is in, and to save its state.
_GRACE_SECONDS = 600
_RESTRICTED_POD = {"runAsNonRoot": True, "runAsUser": 1000, "runAsGroup": 1000}
_RESTRICTED_CONTAINER = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"], "add": ["NET_BIND_SERVICE"]},
}
_SHARE = {"name": "share", "mountPath": "/share"}
_ENV_FILE = {"name": "PULUMI_ENV", "value": "/share/.env"}
_AGENT: Obj = {
    "command": bundle.command(bundle.IN_POD),
    "env": [
        {"name": "POD_SA_NAME", "valueFrom": {"fieldRef": {"fieldPath": "spec.serviceAccountName"}}},
        {"name": "EBBTIDE_MEMORY_REQUEST", "valueFrom": {"resourceFieldRef": {"resource": "requests.memory"}}},
    ],
}
#: On the StatefulSet: a digest of all that the user said about its pod.
_MADE_FROM = f"{names.PREFIX}made-from"
_POD_FIELDS = ("env", "envFrom", "image", "imagePullPolicy", "podTemplate", "securityProfile", "serviceAccountName")


def template(workspace: Obj, settings: WorkspaceSettings) -> Obj:
    """Holds neither source nor config. The agent reads those at each run, so changing them keeps the pod."""
    pod = _merged(workspace, settings, _AGENT)
    spec = pod["spec"]
    if sources := main_container(spec).get("envFrom"):
        marked = [each | {"prefix": ENV_FROM_MARK + each.get("prefix", "")} for each in sources]
        spec = merge(spec, {"containers": [{"name": names.MAIN_CONTAINER, "envFrom": sources + marked}]})
    first = _bootstrap(settings, main_container(spec))
    # What is meant for the operator's `fetch` container has no use here.
    theirs = [each for each in spec.get("initContainers", ()) if each["name"] != "fetch" or each.get("image")]
    spec |= merge({"initContainers": [first]}, {"initContainers": theirs})
    spec |= {group: list(map(_with_env_file, spec[group])) for group in ("initContainers", "containers")}
    spec = requests.fill_pod(spec, settings.default_requests)
    pod["spec"] = storage.with_scratch_size(spec, workspace, settings.workspace_scratch_size)
    return merge(pod, {"metadata": {"annotations": {names.REVISION_HASH: digest(pod)}}})


def as_asked(workspace: Obj, stateful_set: Obj, settings: WorkspaceSettings) -> bool:
    """Whether its pod is what the Workspace says, though another release or other settings may have made it."""
    if made_from := annotation(stateful_set, _MADE_FROM):
        return made_from == _wishes(workspace)
    # A release from before `bootstrap` left only the digest of its template, so that template is made again.
    live = stateful_set["spec"]["template"]
    then = settings.model_copy(update={"workspace_image": main_container(live["spec"]).get("image")})
    pod = _merged(workspace, then, {"command": ["ebbtide-agent"]})
    pod["spec"] = requests.fill_pod(pod["spec"], settings.default_requests)
    return digest(pod) == annotation(live, names.REVISION_HASH)


def _wishes(workspace: Obj) -> str:
    spec = workspace.get("spec", {})
    return f"v1-{digest([compact(**{key: spec.get(key) for key in _POD_FIELDS}), requests.own_resources(workspace)])}"


def _bootstrap(settings: WorkspaceSettings, main: Obj) -> Obj:
    """Asks for what the main container does, so that it changes neither the pod's class nor its share of a quota."""
    image = settings.agent_image or settings.workspace_image
    amounts = {
        side: {name: size for name, size in (dig(main, "resources", side) or {}).items() if name in ("cpu", "memory")}
        for side in ("requests", "limits")
    }
    return compact(
        name="bootstrap",
        image=image,
        imagePullPolicy=main.get("imagePullPolicy") if image == main.get("image") else None,
        command=["cp", "-Rf", bundle.IN_IMAGE, _SHARE["mountPath"]],
        resources=compact(**amounts),
        securityContext=main.get("securityContext"),
        volumeMounts=[each for each in main.get("volumeMounts", ()) if each["mountPath"] == _SHARE["mountPath"]],
    )


def _with_env_file(container: Obj) -> Obj:
    env = container.get("env", [])
    return (
        container if any(each["name"] == _ENV_FILE["name"] for each in env) else container | {"env": [*env, _ENV_FILE]}
    )


def _merged(workspace: Obj, settings: WorkspaceSettings, agent: Obj) -> Obj:
    name, spec = workspace["metadata"]["name"], workspace.get("spec", {})
    restricted = spec.get("securityProfile", "restricted") == "restricted"
    container = compact(
        name=names.MAIN_CONTAINER,
        image=spec.get("image") or settings.workspace_image,
        imagePullPolicy=spec.get("imagePullPolicy"),
        command=agent["command"],
        env=[
            *spec.get("env", ()),
            {"name": "EBBTIDE_WORKSPACE", "value": name},
            {"name": "POD_NAMESPACE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}},
            {"name": "POD_UID", "valueFrom": {"fieldRef": {"fieldPath": "metadata.uid"}}},
            *agent.get("env", ()),
        ],
        envFrom=spec.get("envFrom"),
        resources=compact(**requests.own_resources(workspace)),
        securityContext=_RESTRICTED_CONTAINER if restricted else None,
        volumeMounts=[_SHARE],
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
    return merge(pod, {"metadata": {"labels": _labels(name)}})


def stateful_set(workspace: Obj, pod_template: Obj) -> Obj:
    metadata = child_metadata(workspace) | {"annotations": {_MADE_FROM: _wishes(workspace)}}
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
