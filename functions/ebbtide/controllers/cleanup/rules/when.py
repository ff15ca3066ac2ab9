"""The rule of a policy with `target` and `when`."""

from collections.abc import Iterator
from datetime import datetime

from ebbtide.common.errors import BadInput
from ebbtide.common.times import format_duration, parse_duration
from ebbtide.controllers.cleanup.objects.observed import Lookups, Member, Ranking
from ebbtide.controllers.cleanup.objects.scope import Scope
from ebbtide.controllers.cleanup.objects.uses import USABLE
from ebbtide.controllers.cleanup.objects.view import ObjectView
from ebbtide.controllers.cleanup.rules.rule import IN_USE, Decision, Rule, keep
from ebbtide.kube.kinds import CLAIM, NAMESPACE, POD, Kind
from ebbtide.kube.selectors import selector_text
from ebbtide.resources.cleanup.expressions import CONTEXT, Unanswerable, compiled
from ebbtide.resources.cleanup.patterns import ANY_NAMESPACE
from ebbtide.resources.cleanup.schema import Owner, Target, When


def when_rule(target: Target, when: When, kind: Kind, owner: Kind | None, page_size: int | None) -> Rule:
    """`kind` and `owner` are those that the cluster serves under the names in the policy."""
    _check(target, when, kind, owner)
    reads = frozenset(field for text in (when.expression, when.age_from) if text for field in compiled(text).fields)
    selectors = selector_text(target.label_selector), selector_text(target.field_selector)
    scope = Scope(kind, "", *selectors, reads - {CONTEXT}, page_size)
    return Rule(
        scope.within(target.namespaces),
        _Conditions(when, scope, owner),
        target.namespaces,
        target.exclude_namespaces,
        selector_text(target.namespace_selector),
    )


def _check(target: Target, when: When, kind: Kind, owner: Kind | None) -> None:
    is_narrowed = target.namespaces != [ANY_NAMESPACE] or target.exclude_namespaces
    if not kind.namespaced and kind != NAMESPACE and (is_narrowed or selector_text(target.namespace_selector)):
        raise BadInput(f"spec.target.namespaces: a {kind.name} is in no namespace, so this would not limit anything")
    if not kind.namespaced and owner and owner.namespaced:
        raise BadInput(f"spec.when.orphanOf: a {kind.name} is in no namespace, so no {owner.name} can own it")
    if when.unreferenced and kind not in USABLE:
        raise BadInput("spec.when.unreferenced: applies only to ConfigMaps, Secrets and PersistentVolumeClaims")
    if kind != CLAIM and _reads_context(when):
        raise BadInput(f"spec.when.expression: only a {CLAIM.name} has a {CONTEXT}")


def _reads_context(when: When) -> bool:
    nodes = compiled(when.expression).nodes if when.expression else ()
    return any(node["type"] == "field" and node["value"] == CONTEXT for node in nodes)


class _Conditions:
    def __init__(self, when: When, scope: Scope, owner: Kind | None) -> None:
        self._when, self._scope, self._owner = when, scope, owner
        self._least_age, self._needs_context = parse_duration(when.older_than or "0"), _reads_context(when)
        self._ranking = Ranking(scope, when.keep_last.count, self._group_of) if when.keep_last else None
        if self._ranking and self._needs_context:
            raise BadInput(f"spec.when.keepLast: cannot be combined with {CONTEXT}; use unreferenced")

    def __call__(self, obj: ObjectView, now: float, lookups: Lookups) -> Decision:
        details = []
        try:
            for decision in self._each(obj, now, lookups):
                if decision.action == "keep":
                    return decision
                details.append(decision.detail)
        except Unanswerable as error:
            return Decision("keep", "ExpressionError", str(error))
        return Decision("delete", "Matched", "; ".join(details))

    def _each(self, obj: ObjectView, now: float, lookups: Lookups) -> Iterator[Decision]:
        """Those that need no look-up come first."""
        if expression := self._when.expression:
            context = lookups.uses(obj.namespace).context(obj) if self._needs_context else None
            is_true = obj.evaluate(compiled(expression), context)
            yield _holds("the expression holds") if is_true else keep("ExpressionFalse")
        if self._least_age:
            yield self._age(obj, now)
        if self._ranking:
            yield self._rank(self._ranking, obj, lookups)
        if self._owner and self._when.orphan_of:
            yield self._orphaned(self._owner, self._when.orphan_of, obj, lookups)
        if self._when.unreferenced:
            user = min(obj.main_owners, default=None) or lookups.uses(obj.namespace).user_of(obj)
            yield _in_use(user) if user else _holds("no use of it was found")

    def _orphaned(self, kind: Kind, options: Owner, obj: ObjectView, lookups: Lookups) -> Decision:
        """Goes by name. A pod that was made again has a new UID, and may well have taken the object over."""
        owners, scope = obj.owner_names, self._scope
        if obj.has_owner_other_than(kind):
            return keep("OtherOwner")
        is_custom = "." in scope.kind.group and not scope.kind.group.endswith(".k8s.io")
        is_picked = kind == POD and bool(scope.labels or scope.fields or is_custom)
        if not owners and not (is_picked if options.by_name is None else options.by_name):
            return Decision("keep", "NoOwner", "it has no owner reference; if it has its owner's name, set byName")
        for name in owners or [obj.name]:
            if lookups.owner_lives(kind, obj.namespace, name, or_finished=options.or_finished):
                return keep("OwnerExists")
        former = [f"{kind.name} {name}" for name in owners or [obj.name]]
        if obj.kind in USABLE and (user := lookups.uses(obj.namespace).user_of(obj, other_than=former)):
            return _in_use(user)
        if not owners:
            return _holds(f"no {'unfinished ' * options.or_finished}{kind.name} has its name")
        return _holds(f"{kind.name} {' and '.join(owners)} is gone{' or finished' * options.or_finished}")

    def _age(self, obj: ObjectView, now: float) -> Decision:
        path = self._when.age_from
        if (text := obj.evaluate(compiled(path)) if path else obj.creation_timestamp) is None:
            return keep("AgeUnknown")
        try:
            since = datetime.fromisoformat(text)
        except (TypeError, ValueError):
            since = None
        if since is None or since.tzinfo is None:
            raise Unanswerable("ageFrom gives no RFC 3339 time")
        age = now - since.timestamp()
        return _holds(f"{format_duration(age)} old") if age > self._least_age else keep("TooYoung")

    def _rank(self, ranking: Ranking, obj: ObjectView, lookups: Lookups) -> Decision:
        if (group := self._group_of(obj)) is None:
            return keep("NoGroup")
        newest = lookups.newest(ranking, obj.namespace, group)
        if len(newest) < ranking.count or min(newest) <= Member.of(obj):
            return keep("AmongNewest")
        return _holds(f"not among the newest {ranking.count} of {group}")

    def _group_of(self, obj: ObjectView) -> str | None:
        try:
            if obj.is_deleting or (self._when.expression and not obj.evaluate(compiled(self._when.expression))):
                return None
        except Unanswerable:
            return None
        if key := self._when.keep_last and self._when.keep_last.by_label:
            return None if (value := obj.labels.get(key)) is None else f"{key}={value}"
        return " and ".join(sorted(obj.main_owners)) or None


def _in_use(user: str) -> Decision:
    return Decision("keep", IN_USE, f"{user} uses it")


def _holds(detail: str) -> Decision:
    return Decision("delete", "Matched", detail)
