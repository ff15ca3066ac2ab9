"""The template of a Workspace's pod. A release that changes what this builds replaces every idle pod."""

from ebbtide import takeover
from ebbtide.common.errors import BadInput
from ebbtide.controllers.workspace.ownership import child_labels
from ebbtide.controllers.workspace.pod.view import Template
from ebbtide.controllers.workspace.settings import WorkspaceSettings
from ebbtide.kube.merge import merge
from ebbtide.kube.objects import Obj, compact, dig, digest
from ebbtide.pods import bundle, requests, storage
from ebbtide.pods.specs import ENV_FROM_MARK, main_container
from ebbtide.resources import names
from ebbtide.resources.workspace.view import WorkspaceView

# Time for an engine to finish the operation it is in, and to save its state.
_GRACE_SECONDS = 600
_RESTRICTED_POD = {"runAsNonRoot": True, "runAsUser": 1000, "runAsGroup": 1000}
_RESTRICTED_CONTAINER = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"], "add": ["NET_BIND_SERVICE"]},
}
_SHARE = {"name": names.WORK_VOLUME, "mountPath": "/share"}
_PROVIDERS = {"name": names.PROVIDERS_VOLUME, "mountPath": "/providers"}
_ENV_FILE = {"name": "PULUMI_ENV", "value": "/share/.env"}
_DOWNWARD_ENV = [
    {"name": "POD_NAMESPACE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}},
    {"name": "POD_UID", "valueFrom": {"fieldRef": {"fieldPath": "metadata.uid"}}},
    {"name": "POD_SA_NAME", "valueFrom": {"fieldRef": {"fieldPath": "spec.serviceAccountName"}}},
    {"name": "EBBTIDE_MEMORY_REQUEST", "valueFrom": {"resourceFieldRef": {"resource": "requests.memory"}}},
]


def build_template(workspace: WorkspaceView, settings: WorkspaceSettings) -> Template:
    """Holds neither source nor config. The agent reads those at each run, so changing them keeps the pod."""
    base = _with_provider_cache(_base(workspace, settings), workspace.annotations.get(names.PROVIDER_CACHE))
    pod = merge({"spec": base}, workspace.spec.get("podTemplate") or {}, "spec.podTemplate")
    if not main_container(pod.get("spec")):
        raise BadInput(f"spec.podTemplate.spec.containers: the container {names.MAIN_CONTAINER} cannot be removed")
    pod = merge(pod, {"metadata": {"labels": child_labels(workspace)}})
    spec = _with_marked_env(pod["spec"])
    spec = _with_bootstrap(spec, settings)
    spec |= {group: list(map(_with_env_file, spec[group])) for group in ("initContainers", "containers")}
    spec = requests.fill_pod(spec, settings.default_requests)
    pod["spec"] = storage.with_scratch_size(spec, workspace, settings.workspace_scratch_size)
    return Template(merge(pod, {"metadata": {"annotations": {names.REVISION_HASH: digest(pod)}}}))


def _base(workspace: WorkspaceView, settings: WorkspaceSettings) -> Obj:
    """The pod's spec before the user's `podTemplate`."""
    spec = workspace.spec
    restricted = spec.get("securityProfile", "restricted") == "restricted"
    container = compact(
        name=names.MAIN_CONTAINER,
        image=spec.get("image") or settings.workspace_image,
        imagePullPolicy=spec.get("imagePullPolicy"),
        command=bundle.command(bundle.IN_POD),
        env=[*spec.get("env", ()), {"name": "EBBTIDE_WORKSPACE", "value": workspace.name}, *_DOWNWARD_ENV],
        envFrom=spec.get("envFrom"),
        resources=compact(**workspace.own_resources),
        securityContext=_RESTRICTED_CONTAINER if restricted else None,
        volumeMounts=[_SHARE],
    )
    return {
        "serviceAccountName": spec.get("serviceAccountName") or workspace.child_name,
        "automountServiceAccountToken": True,
        "terminationGracePeriodSeconds": _GRACE_SECONDS,
        "securityContext": {"seccompProfile": {"type": "RuntimeDefault"}} | (_RESTRICTED_POD if restricted else {}),
        "containers": [container],
        "volumes": [{"name": _SHARE["name"], "emptyDir": {}}],
    }


def _with_provider_cache(spec: Obj, claim: str | None) -> Obj:
    if not claim:
        return spec
    main = {
        "name": names.MAIN_CONTAINER,
        "env": [{"name": "TF_PLUGIN_CACHE_DIR", "value": _PROVIDERS["mountPath"]}],
        "volumeMounts": [_PROVIDERS],
    }
    volume = {"name": _PROVIDERS["name"], "persistentVolumeClaim": {"claimName": claim}}
    # A new volume belongs to root.
    writable = {"fsGroup": _RESTRICTED_POD["runAsGroup"], "fsGroupChangePolicy": "OnRootMismatch"}
    return merge(spec, {"containers": [main], "volumes": [volume], "securityContext": writable})


def _with_marked_env(spec: Obj) -> Obj:
    if not (sources := main_container(spec).get("envFrom")):
        return spec
    marked = [each | {"prefix": ENV_FROM_MARK + each.get("prefix", "")} for each in sources]
    return merge(spec, {"containers": [{"name": names.MAIN_CONTAINER, "envFrom": sources + marked}]})


def _with_bootstrap(spec: Obj, settings: WorkspaceSettings) -> Obj:
    given = spec.get("initContainers", ())
    theirs = [each for each in given if not takeover.is_operators_container(each["name"], each.get("image"))]
    return spec | merge({"initContainers": [_bootstrap(main_container(spec), settings)]}, {"initContainers": theirs})


def _bootstrap(main: Obj, settings: WorkspaceSettings) -> Obj:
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
    if any(each["name"] == _ENV_FILE["name"] for each in env):
        return container
    return container | {"env": [*env, _ENV_FILE]}
