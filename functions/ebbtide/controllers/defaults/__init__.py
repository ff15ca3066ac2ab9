"""The `defaults` function: burstable requests for Workspaces and pods, at admission."""

from ebbtide.common.quantities import Requests, note
from ebbtide.controllers.defaults.settings import DefaultsSettings
from ebbtide.kube.kinds import (
    POD,
)
from ebbtide.kube.merge import merge
from ebbtide.kube.objects import Obj, annotation, compact
from ebbtide.pods import requests
from ebbtide.resources import names
from ebbtide.resources.kinds import (
    WORKSPACE,
)
from ebbtide.resources.workspace.schema import PodSpec, check_spec
from ebbtide.runtime.admission import Admits, Request, Webhook
from ebbtide.runtime.controller import Controller


def admit(request: Request, settings: DefaultsSettings) -> Obj:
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
    noted = merge(workspace, {"metadata": {"annotations": {names.DEFAULTED: note(added) or None}}})
    return noted | {"spec": spec | {"resources": resources}}


_ADMITS = [Admits(WORKSPACE, ["CREATE", "UPDATE"]), Admits(POD, ["CREATE"], names.DEFAULTS_OPT_IN)]
CONTROLLER = Controller("defaults", DefaultsSettings, webhook=Webhook(_ADMITS, lambda connect: admit))
