"""The rule of a policy with `target` and `when`."""

from collections.abc import Iterator
from datetime import datetime

from ebbtide.common.errors import BadInput
from ebbtide.common.times import format_duration, parse_duration
from ebbtide.controllers.cleanup.facts import Facts, Member, Ranking
from ebbtide.controllers.cleanup.rule import Rule, Verdict
from ebbtide.controllers.cleanup.scope import Scope
from ebbtide.kube.kinds import NAMESPACE, Kind
from ebbtide.kube.objects import Obj, is_deleting, label
from ebbtide.kube.selectors import selector_text
from ebbtide.resources.cleanup.expressions import Unanswerable, compiled
from ebbtide.resources.cleanup.schema import ANY_NAMESPACE, Target, When


def policy_rule(target: Target, when: When, kind: Kind, owner: Kind | None, page_size: int) -> Rule:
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

    def __call__(self, kind: Kind, obj: Obj, now: float, facts: Facts) -> Verdict:
        details = []
        try:
            for verdict in self._each(obj, now, facts):
                if verdict.action == "keep":
                    return verdict
                details.append(verdict.detail)
        except Unanswerable as error:
            return Verdict("keep", "ExpressionError", str(error))
        return Verdict("delete", "Matched", "; ".join(details))

    def _each(self, obj: Obj, now: float, facts: Facts) -> Iterator[Verdict]:
        """Those that need no look-up come first."""
        if expression := self._when.expression:
            yield _holds("the expression holds") if compiled(expression)(obj) else Verdict("keep", "ExpressionFalse")
        if self._least_age:
            yield self._age(obj, now)
        if self._ranking:
            yield self._rank(self._ranking, obj, facts)
        if self._owner and self._when.orphan_of:
            yield _orphanhood(self._owner, obj, facts, or_finished=self._when.orphan_of.or_finished)

    def _age(self, obj: Obj, now: float) -> Verdict:
        path = self._when.age_from
        if (text := compiled(path)(obj) if path else obj["metadata"].get("creationTimestamp")) is None:
            return Verdict("keep", "AgeUnknown")
        try:
            since = datetime.fromisoformat(text)
        except (TypeError, ValueError):
            since = None
        if since is None or since.tzinfo is None:
            raise Unanswerable("ageFrom gives no RFC 3339 time")
        age = now - since.timestamp()
        return _holds(f"{format_duration(age)} old") if age > self._least_age else Verdict("keep", "TooYoung")

    def _rank(self, ranking: Ranking, obj: Obj, facts: Facts) -> Verdict:
        if (group := self._group_of(obj)) is None:
            return Verdict("keep", "NoGroup")
        newest = facts.newest(ranking, obj["metadata"].get("namespace", ""), group)
        if len(newest) < ranking.count or min(newest) <= Member.of(obj):
            return Verdict("keep", "AmongNewest")
        return _holds(f"not among the newest {ranking.count} of {group}")

    def _group_of(self, obj: Obj) -> str | None:
        try:
            if is_deleting(obj) or (self._when.expression and not compiled(self._when.expression)(obj)):
                return None
        except Unanswerable:
            return None
        if key := self._when.keep_last and self._when.keep_last.by_label:
            return None if (value := label(obj, key)) is None else f"{key}={value}"
        owners = obj["metadata"].get("ownerReferences") or []
        owners = [owner for owner in owners if owner.get("controller")] or owners
        return " and ".join(sorted(f"{owner['kind']} {owner['name']}" for owner in owners)) or None


def _orphanhood(kind: Kind, obj: Obj, facts: Facts, *, or_finished: bool) -> Verdict:
    """Goes by name. A pod that was made again has a new UID, and may well have taken the object over."""
    metadata = obj["metadata"]
    references = metadata.get("ownerReferences") or []
    if not all(map(kind.is_named_by, references)):
        return Verdict("keep", "OtherOwner")
    owners = [reference["name"] for reference in references] or [metadata["name"]]
    if any(facts.owner_lives(kind, metadata.get("namespace", ""), name, or_finished=or_finished) for name in owners):
        return Verdict("keep", "OwnerExists")
    return _holds(f"{kind.name} {' and '.join(owners)} is {'gone or finished' if or_finished else 'gone'}")


def _holds(detail: str) -> Verdict:
    return Verdict("delete", "Matched", detail)
