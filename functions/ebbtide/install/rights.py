"""Each account's roles and each role's rules, from the controllers' declarations."""

from collections.abc import Iterable
from typing import Any

from ebbtide.controllers import registry
from ebbtide.kube.kinds import CRD, NAMESPACE, NODE, TOKEN_REVIEW, Kind
from ebbtide.kube.objects import Obj
from ebbtide.kube.rbac import WATCH, allow
from ebbtide.runtime.controller import Controller, Controllers, watches_by_kind

#: The accounts that are no controller's. The first two have a role of the same name.
WEBHOOK, FORWARDER, DEAD_LETTERS = "webhook", "forwarder", "dead-letters"
#: The role for checking the token of whoever sends an event.
REVIEW_TOKENS = "token-review"
#: The role for the further watches of a process that both watches and reconciles. Only `ebbtide` has it.
CACHE = "cache"

_ALL = registry.load_all()
_FOR_EVENTS = [each for each in _ALL if each.takes_events]


def _watching(controllers: Controllers) -> list[Obj]:
    return [allow(kind, *WATCH) for kind in watches_by_kind(controllers)]


def _for_cache(controllers: Controllers) -> list[Obj]:
    interests = watches_by_kind(controllers, for_cache=True).values()
    watches = [watch for each in interests for _, watch in each if watch.for_cache]
    return [allow(watch.kind, "list", "watch", names=[watch.name] if watch.name else ()) for watch in watches]


RULES = {each.name: list(each.rights) for each in _FOR_EVENTS} | {
    WEBHOOK: [rule for each in _ALL if each.webhook for rule in each.webhook.rights],
    FORWARDER: [*_watching(_ALL), allow(NAMESPACE, *WATCH)],  # Their labels name shards.
    CACHE: _for_cache(_ALL),
    REVIEW_TOKENS: [allow(TOKEN_REVIEW, "create")],
}
AGGREGATED = [each.aggregated_role for each in _ALL if each.aggregated_role]
#: The roles of each account. Besides these, the account `ebbtide` has them all.
ACCOUNTS: dict[str, tuple[str, ...]] = {
    each.name: (each.name, *([each.aggregated_role.name] if each.aggregated_role else []), REVIEW_TOKENS)
    for each in _FOR_EVENTS
} | {WEBHOOK: (WEBHOOK,), FORWARDER: (FORWARDER,), DEAD_LETTERS: (REVIEW_TOKENS,)}


def accounts_with(role: str) -> list[str]:
    return [account for account, roles in ACCOUNTS.items() if role in roles]


def when_watching(controller: Controller[Any]) -> list[Obj]:
    """For a process that also watches for it."""
    return [*controller.rights, *_watching([controller]), *_for_cache([controller]), allow(NAMESPACE, *WATCH)]


def in_one_namespace() -> list[Obj]:
    fitting = [each for each in _FOR_EVENTS if not each.is_cluster_wide]
    rules = [*(rule for each in fitting for rule in each.rights), *_watching(fitting), *_for_cache(fitting)]
    return [rule for rule in rules if rule["resources"][0].partition("/")[0] not in (NODE.plural, CRD.plural)]


def allows(rules: Iterable[Obj], kind: Kind, verb: str, part: str = "") -> bool:
    """Whether a rule names this very kind and verb. Wildcards do not count."""
    wanted = allow(kind, verb, part=part)
    return any(all(value in rule[key] for key, (value,) in wanted.items()) for rule in rules)
