"""Which ConfigMaps, Secrets and claims of a namespace are in use, and by what."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Self

from ebbtide.controllers.cleanup.objects.view import ObjectView
from ebbtide.kube.kinds import CLAIM, CONFIG_MAP, POD, SECRET, Kind
from ebbtide.kube.objects import dig
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK, WORKSPACE

USABLE = (CONFIG_MAP, SECRET, CLAIM)
_INGRESS = "Ingress"
#: The kinds that can use one, by group.
_USERS = {
    "": ("Pod", "PodTemplate", "ReplicationController", "ServiceAccount"),
    "apps": ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "ControllerRevision"),
    "batch": ("Job", "CronJob"),
    "networking.k8s.io": (_INGRESS,),
    STACK.group: (STACK.name,),
    WORKSPACE.group: (WORKSPACE.name,),
}
#: The fields that hold a name, or one or more objects with a `name`, wherever they are.
_FIELDS = {
    **dict.fromkeys(("configMap", "configMapRef", "configMapKeyRef"), CONFIG_MAP),
    **dict.fromkeys(("secret", "secrets", "secretName", "secretRef", "secretKeyRef"), SECRET),
    **dict.fromkeys(("imagePullSecrets", "nodePublishSecretRef"), SECRET),
    "claimName": CLAIM,
}
_PUBLISHED = ("kube-root-ca.crt", "openshift-service-ca.crt")


def is_user(kind: Kind) -> bool:
    return kind.name in _USERS.get(kind.group, ())


@dataclass(frozen=True)
class Uses:
    #: The users, such as `Pod web`, by the kind and name of what they use.
    _users: dict[tuple[Kind, str], set[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, users: Iterable[ObjectView]) -> Self:
        found = cls()
        for user in users:
            for used in _used_by(user):
                found._users.setdefault(used, set()).add(f"{user.kind.name} {user.name}")
        return found

    def user_of(self, obj: ObjectView, other_than: Collection[str] = ()) -> str | None:
        return _unseen_user(obj) or min(self._all_users(obj).difference(other_than), default=None)

    def context(self, claim: ObjectView) -> dict[str, bool]:
        """What kube-janitor's rules know of it."""
        users = self._all_users(claim)
        is_mounted = any(user.startswith(f"{POD.name} ") for user in users)
        return {"pvc_is_not_mounted": not is_mounted, "pvc_is_not_referenced": not users}

    def _all_users(self, obj: ObjectView) -> set[str]:
        spellings = obj.name, re.sub(r"-[0-9]+$", "-*", obj.name)
        return {user for name in spellings for user in self._users.get((obj.kind, name), ())}


def _used_by(user: ObjectView) -> Iterator[tuple[Kind, str]]:
    for key, value in _fields_in(user.raw):
        if kind := _FIELDS.get(key):
            named = [dig(each, "name") or each for each in (value if isinstance(value, list) else [value])]
            yield from ((kind, name) for name in named if isinstance(name, str))
    for template in user.spec.get("volumeClaimTemplates") or ():
        yield CLAIM, f"{dig(template, 'metadata', 'name')}-{user.name}-*"
    if user.kind == POD:
        ephemeral = [volume["name"] for volume in user.spec.get("volumes") or () if "ephemeral" in volume]
        yield from ((CLAIM, f"{user.name}-{volume}") for volume in ephemeral)
    if user.kind.name in (
        _INGRESS,
        STACK.name,
        WORKSPACE.name,
    ):  # These have many ways to name one, so any text counts.
        where = [user.annotations, {} if user.kind.name == _INGRESS else user.spec]
        texts = {value.removeprefix(f"{user.namespace}/") for _, value in _fields_in(where) if isinstance(value, str)}
        yield from ((kind, text) for kind in USABLE for text in texts)


def _fields_in(tree: Any) -> Iterator[tuple[str, Any]]:
    """At any depth. An item of a list has no key."""
    to_visit = [tree]
    while to_visit:
        node = to_visit.pop()
        for key, value in node.items() if isinstance(node, dict) else (("", each) for each in node):
            yield key, value
            if isinstance(value, dict | list):
                to_visit.append(value)


def _unseen_user(obj: ObjectView) -> str | None:
    """Those that are known to read an object through the API."""
    if obj.name in _PUBLISHED or "kubernetes.io/service-account.name" in obj.annotations:
        return "Kubernetes"
    if obj.labels.get("owner") == "helm":
        return "Helm"
    return "Ebbtide" if {names.FORMAT, names.OUTPUTS} & obj.annotations.keys() else None
