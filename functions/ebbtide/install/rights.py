"""Each account's roles and each role's rules, from the controllers' declarations."""

from ebbtide.controllers import registry
from ebbtide.kube.kinds import CRD, NODE, TOKEN_REVIEW
from ebbtide.kube.objects import Obj
from ebbtide.kube.rbac import WATCH, allow
from ebbtide.runtime.controller import Controllers, watches_by_kind

_ALL = registry.load_all()
_FOR_EVENTS = [each for each in _ALL if each.takes_events]


def _watching(controllers: Controllers) -> list[Obj]:
    return [allow(kind, *WATCH) for kind in watches_by_kind(controllers)]


RULES = {each.name: list(each.rights) for each in _FOR_EVENTS} | {
    "webhook": [rule for each in _ALL if each.webhook for rule in each.webhook.rights],
    "forwarder": _watching(_ALL),
    "token-review": [allow(TOKEN_REVIEW, "create")],
}
AGGREGATED = [each.aggregated_role for each in _ALL if each.aggregated_role]
#: The roles of each account. Besides these, the account `ebbtide` has them all.
ACCOUNTS: dict[str, tuple[str, ...]] = {
    each.name: (each.name, *([each.aggregated_role.name] if each.aggregated_role else []), "token-review")
    for each in _FOR_EVENTS
} | {"webhook": ("webhook",), "forwarder": ("forwarder",), "dead-letters": ("token-review",)}


def in_one_namespace() -> list[Obj]:
    fitting = [each for each in _FOR_EVENTS if not each.is_cluster_wide]
    rules = [*(rule for each in fitting for rule in each.rights), *_watching(fitting)]
    return [rule for rule in rules if rule["resources"][0].partition("/")[0] not in (NODE.plural, CRD.plural)]
