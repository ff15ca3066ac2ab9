"""The accounts, roles and bindings that grant the rights."""

from collections.abc import Sequence

from ebbtide.install import rights
from ebbtide.install.common import HOME, NAME, Manifests, group_of, named
from ebbtide.kube.kinds import (
    CLUSTER_ROLE,
    CLUSTER_ROLE_BINDING,
    NAMESPACE,
    NODE,
    ROLE,
    ROLE_BINDING,
    SECRET,
    SERVICE_ACCOUNT,
)
from ebbtide.kube.objects import Obj
from ebbtide.kube.rbac import allow
from ebbtide.resources import names


def cluster_wide(namespace: str) -> Manifests:
    roles: dict[str, Obj] = {role: {"rules": rules} for role, rules in rights.RULES.items()}
    for role, label in rights.AGGREGATED:
        roles[role] = aggregating(label)
    manifests = [(NAMESPACE, NAMESPACE.new({"name": namespace})), (SECRET, copies_key(namespace))]
    for name in (NAME, *map(named, rights.ACCOUNTS)):
        manifests.append((SERVICE_ACCOUNT, SERVICE_ACCOUNT.new({"name": name, "namespace": namespace})))
    for role, fields in roles.items():
        subjects = _subjects(rights.accounts_with(role), namespace, with_groups=role != rights.REVIEW_TOKENS)
        manifests += granted({"name": named(role)}, fields, subjects)
    return manifests


def within(namespace: str) -> Manifests:
    """For one Deployment that serves its own namespace."""
    metadata = {"name": NAME, "namespace": namespace}
    roles = granted(metadata, {"rules": rights.in_one_namespace()}, _subjects([], namespace))
    return [(SERVICE_ACCOUNT, SERVICE_ACCOUNT.new(metadata)), *roles]


def kubelet_proxy() -> Manifests:
    """Lets those who may read a kubelet's statistics do so through the API server."""
    readers = [role for role, rules in rights.RULES.items() if rights.allows(rules, NODE, "get", "stats")]
    return kubelet_proxy_for(_subjects(readers, HOME))


def kubelet_proxy_for(subjects: list[Obj]) -> Manifests:
    return granted({"name": named("kubelet-proxy")}, {"rules": [allow(NODE, "get", part="proxy")]}, subjects)


def copies_key(namespace: str) -> Obj:
    """Cleanup fills it."""
    return SECRET.new(
        {"name": names.COPIES_KEY, "namespace": namespace, "annotations": {names.KEEP: "true"}}, type="Opaque"
    )


def aggregating(label: str) -> Obj:
    return {"aggregationRule": {"clusterRoleSelectors": [{"matchLabels": {label: "true"}}]}}


def granted(metadata: Obj, fields: Obj, subjects: list[Obj]) -> Manifests:
    role, binding = (ROLE, ROLE_BINDING) if "namespace" in metadata else (CLUSTER_ROLE, CLUSTER_ROLE_BINDING)
    reference = {"apiGroup": role.group, "kind": role.name, "name": metadata["name"]}
    return [
        (role, role.new(metadata, **fields)),
        (binding, binding.new(metadata, roleRef=reference, subjects=subjects)),
    ]


def _subjects(accounts: Sequence[str], namespace: str, *, with_groups: bool = True) -> list[Obj]:
    """Those accounts, and the one that has every right."""
    holders = (NAME, *map(named, accounts))
    subjects = [{"kind": SERVICE_ACCOUNT.name, "name": name, "namespace": namespace} for name in holders]
    groups = [{"apiGroup": ROLE.group, "kind": "Group", "name": group_of(account)} for account in accounts]
    return subjects + groups if with_groups else subjects
