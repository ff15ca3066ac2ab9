"""Gives default requests to a new pod, and to a Workspace whenever it is written."""

from ebbtide.common.quantities import Requests, format_requests
from ebbtide.controllers.defaults.settings import DefaultsSettings
from ebbtide.kube.kinds import POD
from ebbtide.kube.merge import merge
from ebbtide.kube.objects import Obj, compact
from ebbtide.pods import requests
from ebbtide.resources import names
from ebbtide.resources.kinds import WORKSPACE
from ebbtide.resources.workspace.schema import PodSpec, check_spec
from ebbtide.resources.workspace.view import WorkspaceView
from ebbtide.runtime.admission import Request


def admit(request: Request, settings: DefaultsSettings) -> Obj:
    """The object as it should be stored. The webhook's configuration picks the namespaces for pods."""
    if request.is_for(POD, "CREATE"):  # A pod's resources are immutable after that.
        return _pod(request.object, settings.default_requests)
    if request.is_for(WORKSPACE, "CREATE", "UPDATE"):
        return _workspace(request.object, settings.default_requests)
    return request.object


def _pod(pod: Obj, defaults: Requests) -> Obj:
    PodSpec.read(pod.get("spec"), "spec")
    return pod | {"spec": requests.fill_pod(pod["spec"], defaults)}


def _workspace(given: Obj, defaults: Requests) -> Obj:
    check_spec(given.get("spec", {}), "spec")
    workspace = WorkspaceView(given)
    own, added = workspace.own_resources, requests.left_open(workspace, defaults)
    if not added and not workspace.defaulted:
        return given
    resources = compact(**own | {"requests": own["requests"] | added})
    annotated = merge(given, {"metadata": {"annotations": {names.DEFAULTED: format_requests(added) or None}}})
    return annotated | {"spec": workspace.spec | {"resources": resources}}
