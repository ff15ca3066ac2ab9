"""The `defaults` function: burstable requests for Workspaces and pods, at admission."""

from ebbtide.api import names, requests
from ebbtide.api.kinds import POD, WORKSPACE
from ebbtide.api.merge import merge
from ebbtide.api.objects import Obj, annotation, compact
from ebbtide.api.requests import Requests
from ebbtide.api.workspace import PodSpec, check_spec
from ebbtide.runtime.admission import Request
from ebbtide.runtime.settings import Settings


def admit(request: Request, settings: Settings) -> Obj:
    """The object as it should be stored. The webhook's configuration picks the namespaces for pods."""
    obj = request.object
    if request.is_for(POD, "CREATE"):  # A pod's resources are immutable after that.
        PodSpec.read(obj.get("spec"), "spec")
        return obj | {"spec": requests.fill_pod(obj["spec"], settings.default_requests)}
    if request.is_for(WORKSPACE, "CREATE", "UPDATE"):
        return _workspace(obj, settings.default_requests)
    return obj


def _workspace(workspace: Obj, defaults: Requests) -> Obj:
    spec = workspace.get("spec", {})
    check_spec(spec, "spec")
    own = requests.own_resources(workspace)
    added = requests.left_open(workspace, defaults)
    if not added and not annotation(workspace, names.DEFAULTED):
        return workspace
    resources = compact(**own | {"requests": own["requests"] | added})
    noted = merge(workspace, {"metadata": {"annotations": {names.DEFAULTED: requests.note(added) or None}}})
    return noted | {"spec": spec | {"resources": resources}}
