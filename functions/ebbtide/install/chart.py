"""The objects of the Helm chart that follow from the declarations."""

from collections.abc import Iterator

from ebbtide.install import approval, crds, rbac, rights, webhooks
from ebbtide.install.common import NAME, Manifests, named
from ebbtide.kube.kinds import SECRET, SERVICE_ACCOUNT, WEBHOOK
from ebbtide.kube.merge import merge
from ebbtide.kube.objects import Obj
from ebbtide.kube.rbac import allow
from ebbtide.resources import names
from ebbtide.runtime.controller import Controllers

#: Each has a condition in Go's templates.
Sections = Iterator[tuple[str, list[Obj]]]

_HOME, _WATCHED = "{{ .Release.Namespace }}", "{{ .Values.watchNamespace }}"
_WHOLE_CLUSTER = "(not .Values.watchNamespace)"
_ADMITS = 'include "ebbtide.admitting" .'
_KEEP = {"helm.sh/resource-policy": "keep", "argocd.argoproj.io/sync-options": "Prune=false,Delete=false"}
_OUTLIVES_RELEASE = {"metadata": {"annotations": _KEEP}}


def definitions() -> Sections:
    """They are templates, since Helm never upgrades the folder `crds`."""
    every = crds.definitions()
    shared = [each for each in every if each["spec"]["group"].endswith("pulumi.com")]
    own = [*(each for each in every if each not in shared), *_objects(approval.policy())]
    for condition, objects in ((".Values.crds.install", own), ("and .Values.crds.install .Values.crds.pulumi", shared)):
        yield condition, [merge(each, _OUTLIVES_RELEASE) for each in objects]


def access(controllers: Controllers) -> Sections:
    functions = _account(NAME)
    for each in (each for each in controllers if each.takes_events):
        granted = rbac.granted({"name": named(each.name)}, {"rules": rights.when_watching(each)}, functions)
        if role := each.aggregated_role:
            granted += rbac.granted({"name": named(role.name)}, rbac.aggregating(role.label), functions)
        yield f"and {_WHOLE_CLUSTER} {_runs(each.name)}", _objects(granted)
    yield f"and {_WHOLE_CLUSTER} {_runs('cleanup')}", [merge(rbac.copies_key(_HOME), _OUTLIVES_RELEASE)]
    yield f"or {_WHOLE_CLUSTER} .Values.crds.install", _objects(approval.roles())
    yield f"and {_WHOLE_CLUSTER} .Values.kubeletProxy", _objects(rbac.kubelet_proxy_for(functions))
    review = {"rules": rights.RULES[rights.REVIEW_TOKENS]}
    reviewing = rbac.granted({"name": f"{named(rights.REVIEW_TOKENS)}-{_HOME}"}, review, functions)
    yield 'hasKey .Values.settings "oidc-audience"', _objects(reviewing)
    within = rbac.granted({"name": NAME, "namespace": _WATCHED}, {"rules": rights.in_one_namespace()}, functions)
    yield ".Values.watchNamespace", _objects(within)


def admission() -> Sections:
    name, account = named(rights.WEBHOOK), _account(named(rights.WEBHOOK))
    trust = allow(WEBHOOK, "get", "patch", names=[NAME])
    keeping = allow(SECRET, "get", "patch", names=[names.WEBHOOK_CERTIFICATES])
    granted = [
        *rbac.granted({"name": name}, {"rules": [*rights.RULES[rights.WEBHOOK], trust]}, account),
        *rbac.granted({"name": name, "namespace": _HOME}, {"rules": [keeping]}, account),
    ]
    yield (
        _ADMITS,
        [*_objects(granted), SECRET.new({"name": names.WEBHOOK_CERTIFICATES, "namespace": _HOME}, type="Opaque")],
    )


def hooks(controllers: Controllers) -> Sections:
    """The items of the configuration's `webhooks`."""
    for each in (each for each in controllers if each.webhook):
        yield _runs(each.name), webhooks.in_cluster([each], _HOME)["webhooks"]


def _runs(controller: str) -> str:
    return f'(has "{controller}" .Values.functions)'


def _account(name: str) -> list[Obj]:
    return [{"kind": SERVICE_ACCOUNT.name, "name": name, "namespace": _HOME}]


def _objects(manifests: Manifests) -> list[Obj]:
    return [obj for _, obj in manifests]
