"""Knative's objects for each controller. What they all share is patched in by infra/knative."""

import re

from ebbtide.install import crds, rights
from ebbtide.install.common import HOME, NAME, named
from ebbtide.kube.kinds import Kind
from ebbtide.kube.objects import Obj, compact
from ebbtide.runtime.controller import Controllers, watches_by_kind

_SERVICE = Kind("serving.knative.dev/v1", "Service", "services")
_BROKER = Kind("eventing.knative.dev/v1", "Broker", "brokers")
_TRIGGER = Kind("eventing.knative.dev/v1", "Trigger", "triggers")
_SOURCE = Kind("sources.knative.dev/v1", "ApiServerSource", "apiserversources")
_PING = "dev.knative.sources.ping"
_LABEL_TERM = re.compile(r"([-\w./]+)(?:=([-\w.]+))?")


def services(controllers: Controllers) -> list[Obj]:
    """Each admits the pump and its own Trigger. A dead letter comes in the name of the Trigger that gave up on it."""
    own = [
        _service(each.name, each.name, [named("pump"), _account_of_trigger(each.name)])
        for each in controllers
        if each.takes_events
    ]
    return [*own, _service(rights.DEAD_LETTERS, "none", [_account_of_trigger("*")])]


def triggers(controllers: Controllers) -> list[Obj]:
    return [_trigger(each.name, list(watches_by_kind([each]))) for each in controllers if each.takes_events]


def source(controllers: Controllers) -> Obj:
    """Has no kind that a cluster may lack, as one missing API group would stop the whole source."""
    resources = [
        {"apiVersion": kind.api_version, "kind": kind.name}
        | compact(selector=_selector({watch.labels for _, watch in interests}))
        for kind, interests in watches_by_kind(controllers).items()
        if kind in crds.KINDS or not kind.optional
    ]
    spec = {
        "serviceAccountName": named(rights.FORWARDER),
        # Names are all that the functions take from an event.
        "mode": "Reference",
        # Empty means every namespace. Absent would mean the source's own.
        "namespaceSelector": {},
        "resources": resources,
        "sink": {"ref": _reference(_BROKER, NAME)},
    }
    return _SOURCE.new({"name": NAME}, spec=spec)


def _service(account: str, controller: str, senders: list[str]) -> Obj:
    subjects = ",".join(f"system:serviceaccount:{HOME}:{sender}" for sender in senders)
    container = {"args": ["serve", f"--concerns={controller}", f"--oidc-subjects={subjects}"]}
    pod = {"serviceAccountName": named(account), "containers": [container]}
    return _SERVICE.new({"name": named(account)}, spec={"template": {"spec": pod}})


def _trigger(controller: str, kinds: list[Kind]) -> Obj:
    wanted = [{"type": _PING}, *({"kind": kind.name} for kind in kinds)]
    spec = {
        "broker": NAME,
        "filters": [{"any": [{"exact": attributes} for attributes in wanted]}],
        # Knative sends a token only to a destination that has an audience, and a Knative Service announces none.
        "subscriber": {"ref": _reference(_SERVICE, named(controller)), "audience": NAME},
    }
    return _TRIGGER.new({"name": named(controller)}, spec=spec)


def _account_of_trigger(controller: str) -> str:
    """Knative makes it."""
    return f"{named(controller)}-oidc-eventing.knative.dev-trigger"


def _selector(asked: set[str]) -> Obj:
    """Only if all watches ask for one `KEY` or `KEY=VALUE`. Without a selector, the source merely sends more."""
    if len(asked) > 1 or not (term := _LABEL_TERM.fullmatch(min(asked))):
        return {}
    key, value = term.groups()
    return {"matchLabels": {key: value}} if value else {"matchExpressions": [{"key": key, "operator": "Exists"}]}


def _reference(kind: Kind, name: str) -> Obj:
    return {"apiVersion": kind.api_version, "kind": kind.name, "name": name}
