"""The rule for default requests, shared by the webhook and by the function that makes workspace pods."""

from contextlib import suppress

from ebbtide.common.errors import BadInput
from ebbtide.common.quantities import Requests, parse_quantity, parse_requests
from ebbtide.kube.merge import merge
from ebbtide.kube.objects import Obj, annotation, dig
from ebbtide.pods import specs
from ebbtide.resources import names


def missing(resources: Obj | None, defaults: Requests, pod_resources: Obj | None = None) -> Requests:
    """The requests to add: only where the user gave none, and never above the user's limit."""
    added = {}
    for resource, default in defaults.items():
        # A budget for the whole pod is the user's word too, and the containers' sum may not exceed it.
        given = (dig(resources, "requests"), dig(pod_resources, "requests"), dig(pod_resources, "limits"))
        if all(dig(amounts, resource) is None for amounts in given):
            limit = dig(resources, "limits", resource)
            added[resource] = default if limit is None else min(default, str(limit), key=parse_quantity)
    return added


def fill_pod(spec: Obj, defaults: Requests) -> Obj:
    """The pod spec with default requests on every container, init containers included."""

    def fill(container: Obj) -> Obj:
        added = missing(container.get("resources"), defaults, spec.get("resources"))
        return merge(container, {"resources": {"requests": added}}) if added else container

    return spec | {group: list(map(fill, spec[group])) for group in ("initContainers", "containers") if spec.get(group)}


def own_resources(workspace: Obj) -> Obj:
    """A Workspace's `resources` without what the webhook put there, so that a later limit can lower a default."""
    resources = dig(workspace, "spec", "resources") or {}
    ours = str(annotation(workspace, names.DEFAULTED)).split(",")
    requests = resources.get("requests") or {}
    return resources | {"requests": {name: size for name, size in requests.items() if f"{name}={size}" not in ours}}


def left_open(workspace: Obj, defaults: Requests) -> Requests:
    """The requests to add to a Workspace's main container. What its pod template says is the user's word too."""
    pod = specs.with_template(workspace.get("spec", {}), resources=own_resources(workspace))
    return missing(specs.main_container(pod).get("resources"), defaults, pod.get("resources"))


def noted(obj: Obj | None, key: str) -> Requests:
    """From an annotation of ours, in which anything may follow a semicolon."""
    with suppress(BadInput):
        return parse_requests((annotation(obj, key) or "").partition(";")[0])
    return {}
