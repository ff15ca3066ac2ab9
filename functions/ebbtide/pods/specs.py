"""What a workspace pod's spec says about its environment and its disks."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from ebbtide.kube.conditions import Condition
from ebbtide.kube.kinds import CONFIG_MAP, SECRET, Kind
from ebbtide.kube.merge import merge
from ebbtide.kube.objects import Obj, dig
from ebbtide.resources import names
from ebbtide.resources.update.runs import on_pod_disk

KEY_REFS = {"secretKeyRef": SECRET, "configMapKeyRef": CONFIG_MAP}
WHOLE_REFS = {"secretRef": SECRET, "configMapRef": CONFIG_MAP}
#: Each `envFrom` is given again with this prefix, which tells the agent its variables from those of the image.
ENV_FROM_MARK = "EBBTIDE_FROM_"
_DURABLE_VOLUMES = {"persistentVolumeClaim", "nfs", "iscsi"}


def main_container(pod_spec: Obj | None) -> Obj:
    return next((c for c in dig(pod_spec, "containers") or () if c["name"] == names.MAIN_CONTAINER), {})


def with_template(workspace_spec: Obj, **main: object) -> Obj:
    """A pod spec whose main container has just these fields, once the Workspace's podTemplate is merged in."""
    patch = dig(workspace_spec, "podTemplate", "spec") or {}
    return merge({"containers": [{"name": names.MAIN_CONTAINER, **main}]}, patch)


def env_sources(container: Obj) -> Iterator[tuple[Kind, str]]:
    """The Secrets and ConfigMaps that a container's environment comes from."""
    for source in container.get("envFrom") or ():
        yield from ((kind, name) for field, kind in WHOLE_REFS.items() if (name := dig(source, field, "name")))
    for variable in container.get("env") or ():
        source = variable.get("valueFrom")
        yield from ((kind, name) for field, kind in KEY_REFS.items() if (name := dig(source, field, "name")))


def outlives_pod(path: str, pod_spec: Obj | None) -> bool:
    """Whether `path` lies on a volume that stays when the pod goes."""
    target = PurePosixPath(posixpath.normpath(path))
    mounts = [m for m in main_container(pod_spec).get("volumeMounts") or () if target.is_relative_to(m["mountPath"])]
    if not mounts:
        return False
    name = max(mounts, key=lambda mount: len(mount["mountPath"])).get("name")
    return any(v["name"] == name and _DURABLE_VOLUMES & v.keys() for v in dig(pod_spec, "volumes") or ())


def file_backend_path(url: str | None) -> str | None:
    """The folder of a Pulumi `file://` backend, or None for any other backend."""
    match = re.match(r"file://([^?]*)", (url or "").strip(), re.IGNORECASE)
    return match and (match[1] or ".")


def declared_risk(workspace_spec: Obj) -> Condition | None:
    """State on the pod's disk, as far as the spec shows it. The agent finds what only the project shows."""
    pod = with_template(workspace_spec, env=workspace_spec.get("env", []))
    env = {variable["name"]: variable.get("value") for variable in main_container(pod).get("env", ())}
    folder = file_backend_path(env.get("PULUMI_BACKEND_URL"))
    return on_pod_disk(f"file://{folder}") if folder and not outlives_pod(folder, pod) else None
