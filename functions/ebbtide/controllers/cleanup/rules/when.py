"""The rule of a policy with `target` and `when`."""

from collections.abc import Iterator
from datetime import datetime

from ebbtide.common.errors import BadInput
from ebbtide.common.times import format_duration, parse_duration
from ebbtide.controllers.cleanup.objects.observed import Lookups, Member, Ranking
from ebbtide.controllers.cleanup.objects.scope import Scope
from ebbtide.controllers.cleanup.objects.view import ObjectView
from ebbtide.controllers.cleanup.rules.rule import Decision, Rule, keep
from ebbtide.kube.kinds import NAMESPACE, Kind
from ebbtide.kube.selectors import selector_text
from ebbtide.resources.cleanup.expressions import Unanswerable, compiled
from ebbtide.resources.cleanup.schema import ANY_NAMESPACE, Target, When


def when_rule(target: Target, when: When, kind: Kind, owner: Kind | None, page_size: int | None) -> Rule:
    """`kind` and `owner` are those that the cluster serves under the names in the policy."""
    if not kind.namespaced:
        if kind != NAMESPACE and (target.namespaces != [ANY_NAMESPACE] or target.exclude_namespaces):
            raise BadInput(
                f"spec.target.namespaces: a {kind.name} is in no namespace, so this would not limit anything"
            )
        if owner and owner.namespaced:
            raise BadInput(f"spec.when.orphanOf: a {kind.name} is in no namespace, so no {owner.name} can own it")
    reads = frozenset(field for text in (when.expression, when.age_from) if text for field in compiled(text).fields)
    scope = Scope(
        kind, "", selector_text(target.label_selector), selector_text(target.field_selector), reads, page_size
    )
    return Rule(
        scope.within(target.namespaces), _Conditions(when, scope, owner), target.namespaces, target.exclude_namespaces
    )


class _Conditions:
    def __init__(self, when: When, scope: Scope, owner: Kind | None) -> None:
        self._when, self._owner = when, owner
        self._least_age = parse_duration(when.older_than or "0")
        self._ranking = Ranking(scope, when.keep_last.count, self._group_of) if when.keep_last else None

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
            is_true = obj.evaluate(compiled(expression))
            yield _holds("the expression holds") if is_true else keep("ExpressionFalse")
        if self._least_age:
            yield self._age(obj, now)
        if self._ranking:
            yield self._rank(self._ranking, obj, lookups)
        if self._owner and self._when.orphan_of:
            yield _orphaned(self._owner, obj, lookups, or_finished=self._when.orphan_of.or_finished)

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


def _orphaned(kind: Kind, obj: ObjectView, lookups: Lookups, *, or_finished: bool) -> Decision:
    """Goes by name. A pod that was made again has a new UID, and may well have taken the object over."""
    owners = obj.owner_names
    if owners and obj.has_owner_other_than(kind):
        return keep("OtherOwner")
    owners = owners or [obj.name]
    for name in owners:
        if lookups.owner_lives(kind, obj.namespace, name, or_finished=or_finished):
            return keep("OwnerExists")
    return _holds(f"{kind.name} {' and '.join(owners)} is {'gone or finished' if or_finished else 'gone'}")


def _holds(detail: str) -> Decision:
    return Decision("delete", "Matched", detail)
