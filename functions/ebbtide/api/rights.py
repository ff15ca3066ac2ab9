"""What each part of Ebbtide may do in a cluster, and no more."""

from ebbtide.api import names
from ebbtide.api.kinds import (
    CLEANUP_POLICY,
    CONFIG_MAP,
    CRD,
    DISRUPTION_BUDGET,
    EVENT,
    FLUX_SOURCES,
    NAMESPACE,
    NODE,
    POD,
    PROGRAM,
    ROLE,
    ROLE_BINDING,
    SCRATCH_POLICY,
    SCRATCH_PRESSURE,
    SECRET,
    SERVICE,
    SERVICE_ACCOUNT,
    STACK,
    STATEFUL_SET,
    TOKEN_REVIEW,
    UPDATE,
    WORKSPACE,
    Kind,
)
from ebbtide.api.objects import Obj
from ebbtide.api.sizing import CHECKPOINT, CONTROLLERS, POD_METRICS, VPA, VPA_CHECKPOINT

_KEEP = ("get", "create", "patch", "delete")
_FOLLOW = ("get", "list", "watch")
_CLUSTER_WIDE = (CLEANUP_POLICY, SCRATCH_POLICY, SCRATCH_PRESSURE)


def _rule(kind: Kind, *verbs: str, part: str = "") -> Obj:
    return {"apiGroups": [kind.group], "resources": [kind.plural + part], "verbs": list(verbs)}


def _statuses(*kinds: Kind) -> list[Obj]:
    return [_rule(kind, "update", part="/status") for kind in kinds]


RULES = {
    "stack": [
        _rule(STACK, "get", "list", "patch"),
        *(_rule(kind, "list", *_KEEP) for kind in (WORKSPACE, UPDATE)),
        *_statuses(STACK, UPDATE),
        _rule(SECRET, *_KEEP),
        *(_rule(kind, "get") for kind in (CONFIG_MAP, PROGRAM, *FLUX_SOURCES)),
        _rule(CONFIG_MAP, "create", "patch") | {"resourceNames": [names.LEDGER]},
        _rule(CRD, "get") | {"resourceNames": [f"{STACK.plural}.{STACK.group}"]},
        _rule(EVENT, "create"),
    ],
    # Kubernetes lets an account grant only what it holds, so these include all that an agent gets.
    "workspace": [
        _rule(WORKSPACE, *_FOLLOW, "patch"),
        _rule(UPDATE, "get", "list"),
        *_statuses(WORKSPACE, UPDATE),
        *(_rule(kind, *_KEEP) for kind in (STATEFUL_SET, SECRET, SERVICE, SERVICE_ACCOUNT, ROLE, ROLE_BINDING)),
        *(_rule(kind, "get") for kind in (STACK, PROGRAM, CONFIG_MAP)),
        _rule(POD, "get", "delete"),
        _rule(POD, "update", part="/resize"),
        _rule(EVENT, "create", "list"),
    ],
    "cleanup": [_rule(CLEANUP_POLICY, "get", "list"), *_statuses(CLEANUP_POLICY), _rule(EVENT, "create")],
    "sizing": [
        _rule(VPA, "get", "list"),
        *_statuses(VPA),
        _rule(CHECKPOINT, "list", *_KEEP),
        *(_rule(kind, "list") for kind in (VPA_CHECKPOINT, POD, POD_METRICS, EVENT)),
        *(_rule(kind, "get", "list") for kind in CONTROLLERS),
        {"apiGroups": ["*"], "resources": ["*/scale"], "verbs": ["get"]},
        _rule(NODE, "get"),
        _rule(NODE, "get", part="/stats"),
    ],
    "scratch": [
        _rule(SCRATCH_POLICY, "get", "list"),
        _rule(SCRATCH_PRESSURE, "get", "list", "create", "delete"),
        *_statuses(SCRATCH_POLICY, SCRATCH_PRESSURE),
        _rule(NODE, "get", "list"),
        _rule(NODE, "get", part="/stats"),
        *(_rule(kind, "list") for kind in (POD, DISRUPTION_BUDGET, UPDATE)),
        _rule(POD, "create", part="/eviction"),
        _rule(WORKSPACE, "get", "delete"),
        _rule(STACK, "get"),
        _rule(EVENT, "create"),
    ],
    "webhook": [_rule(NODE, "list"), _rule(SCRATCH_POLICY, "list"), _rule(NAMESPACE, "get")],
    "forwarder": [
        _rule(kind, *_FOLLOW)
        for kind in (STACK, WORKSPACE, UPDATE, STATEFUL_SET, POD, PROGRAM, *FLUX_SOURCES, VPA, *_CLUSTER_WIDE)
    ],
    "token-review": [_rule(TOKEN_REVIEW, "create")],
}


def in_one_namespace() -> list[Obj]:
    rules = [rule for part in ("stack", "workspace", "sizing", "forwarder") for rule in RULES[part]]
    beyond = {kind.plural for kind in (*_CLUSTER_WIDE, NODE, CRD)}
    return [rule for rule in rules if rule["resources"][0].partition("/")[0] not in beyond]
