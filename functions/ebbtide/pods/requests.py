"""The rule for default requests, shared by the webhook and by the controller that makes workspace pods."""

from contextlib import suppress

from ebbtide.common.errors import BadInput
from ebbtide.common.quantities import Requests, parse_quantity, parse_requests
from ebbtide.kube.merge import merge
from ebbtide.kube.objects import Obj, dig
from ebbtide.pods import specs
from ebbtide.resources import names
from ebbtide.resources.workspace.view import WorkspaceView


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


def left_open(workspace: WorkspaceView, defaults: Requests) -> Requests:
    """The requests to add to a Workspace's main container. What its pod template says is the user's word too."""
    pod = specs.with_template(workspace.spec, resources=workspace.own_resources)
    return missing(specs.main_container(pod).get("resources"), defaults, pod.get("resources"))


def for_runs(workspace: WorkspaceView) -> Requests:
    """What sizing wants the pod to have during a run. Empty without sizing."""
    return read_requests(workspace.annotations.get(names.RUN_REQUESTS, ""))


def read_requests(text: str) -> Requests:
    """From an annotation of ours, which counts as absent if an edit has broken it."""
    with suppress(BadInput):
        return parse_requests(text)
    return {}
