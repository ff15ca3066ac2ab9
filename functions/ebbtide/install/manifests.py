"""The objects that a cluster needs before the functions can run."""

import base64

from ebbtide.controllers import registry
from ebbtide.install import crds, rights
from ebbtide.kube.kinds import (
    CLUSTER_ROLE,
    CLUSTER_ROLE_BINDING,
    CRD,
    NAMESPACE,
    ROLE,
    ROLE_BINDING,
    SERVICE_ACCOUNT,
    WEBHOOK,
    Kind,
)
from ebbtide.kube.merge import merge
from ebbtide.kube.objects import Obj, compact
from ebbtide.resources import names

NAME = "ebbtide"
HOME = "ebbtide-system"
Manifests = list[tuple[Kind, Obj]]


def definitions() -> Manifests:
    return _marked([(CRD, definition) for definition in crds.definitions()])


def access(namespace: str = HOME) -> Manifests:
    def holders(role: str) -> list[Obj]:
        parts = [part for part, roles in rights.ACCOUNTS.items() if role in roles]
        # The groups are for callers from outside, such as a Lambda function's role on EKS.
        groups = [{"apiGroup": ROLE.group, "kind": "Group", "name": f"{NAME}:{part}"} for part in parts]
        return [
            *(_subject(name, namespace) for name in (NAME, *map(_named, parts))),
            *(groups * (role != "token-review")),
        ]

    roles: dict[str, Obj] = {role: {"rules": rules} for role, rules in rights.RULES.items()}
    for role, label in rights.AGGREGATED:
        roles[role] = {"aggregationRule": {"clusterRoleSelectors": [{"matchLabels": {label: "true"}}]}}
    manifests = [(NAMESPACE, NAMESPACE.new({"name": namespace}))]
    for name in (NAME, *map(_named, rights.ACCOUNTS)):
        manifests.append((SERVICE_ACCOUNT, SERVICE_ACCOUNT.new({"name": name, "namespace": namespace})))
    for role, fields in roles.items():
        manifests += _granted(CLUSTER_ROLE, CLUSTER_ROLE_BINDING, {"name": _named(role)}, holders(role), fields)
    return _marked(manifests)


def access_within(namespace: str) -> Manifests:
    """For one Deployment that serves its own namespace."""
    metadata, rules = {"name": NAME, "namespace": namespace}, {"rules": rights.in_one_namespace()}
    account = (SERVICE_ACCOUNT, SERVICE_ACCOUNT.new(metadata))
    return _marked([account, *_granted(ROLE, ROLE_BINDING, metadata, [_subject(NAME, namespace)], rules)])


def webhook(url: str, ca: bytes = b"") -> Manifests:
    """A webhook that is down is skipped, so it cannot block the cluster. Each concern has a path below `url`."""

    def hook(concern: str, kind: Kind, *operations: str) -> Obj:
        versions = [kind.api_version.rpartition("/")[2]]
        rule = {"apiGroups": [kind.group], "apiVersions": versions, "resources": [kind.plural]}
        return {
            "name": f"{kind.plural}.{concern}.ebbtide.dev",
            "clientConfig": compact(url=f"{url.rstrip('/')}/{concern}", caBundle=base64.b64encode(ca).decode()),
            "rules": [rule | {"operations": list(operations)}],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Ignore",
            "reinvocationPolicy": "IfNeeded",
            "timeoutSeconds": 3,
        }

    hooks = [
        hook(each.name, kind, *operations) | compact(namespaceSelector=opt_in and {"matchLabels": {opt_in: "enabled"}})
        for each in registry.load_all()
        if each.webhook
        for kind, operations, opt_in in each.webhook.admits
    ]
    return _marked([(WEBHOOK, WEBHOOK.new({"name": NAME}, webhooks=hooks))])


def _marked(manifests: Manifests) -> Manifests:
    return [(kind, merge(obj, {"metadata": {"labels": {names.MANAGED_BY: NAME}}})) for kind, obj in manifests]


def _granted(role: Kind, binding: Kind, metadata: Obj, subjects: list[Obj], fields: Obj) -> Manifests:
    reference = {"apiGroup": role.group, "kind": role.name, "name": metadata["name"]}
    return [
        (role, role.new(metadata, **fields)),
        (binding, binding.new(metadata, roleRef=reference, subjects=subjects)),
    ]


def _subject(name: str, namespace: str) -> Obj:
    return {"kind": SERVICE_ACCOUNT.name, "name": name, "namespace": namespace}


def _named(part: str) -> str:
    return f"{NAME}-{part}"
