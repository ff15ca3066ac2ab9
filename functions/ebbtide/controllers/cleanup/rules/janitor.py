"""The rule of a policy with `janitor`: kube-janitor's annotations and rules."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from ebbtide.common.documents import located
from ebbtide.common.errors import BadInput
from ebbtide.common.spelling import suggestion
from ebbtide.common.times import format_time, parse_duration
from ebbtide.controllers.cleanup.objects.observed import Lookups
from ebbtide.controllers.cleanup.objects.scope import Scope
from ebbtide.controllers.cleanup.objects.view import ObjectView
from ebbtide.controllers.cleanup.rules.rule import Decision, Rule, keep
from ebbtide.kube.discovery import UnknownKind
from ebbtide.kube.kinds import CLAIM, NAMESPACE, Kind
from ebbtide.resources.cleanup.expressions import CONTEXT, EVERYTHING, Unanswerable, check_comparisons, compiled
from ebbtide.resources.cleanup.janitor import ALL, Janitor, JanitorRule, rule_ttl
from ebbtide.resources.cleanup.patterns import ANY_NAMESPACE

TTL, EXPIRES, NOTIFIED = "janitor/ttl", "janitor/expires", "janitor/notified"
# No more spellings than kube-janitor knows, or a switch would delete objects that it has always passed over.
_TTL = re.compile(r"[0-9]+[smhdw]|(?i:forever)")
_TIMES = ("%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%dT%H:%M", "%Y-%m-%d")


class _End(NamedTuple):
    at: float
    reason: str
    cause: str


def janitor_rule(
    options: Janitor,
    rules: Sequence[JanitorRule],
    served: Sequence[Kind],
    page_size: int | None,
    warnings: Sequence[str],
) -> Rule:
    kinds = [kind for kind in served if kind.namespaced or kind == NAMESPACE]
    wanted, plurals = set(options.include_resources), {kind.plural for kind in kinds}
    if unknown := sorted(wanted - plurals - {ALL}):
        raise UnknownKind(". ".join(_no_resource(name, kinds) for name in unknown[:5]))
    namespaces = [ANY_NAMESPACE if name == ALL else name for name in options.include_namespaces]
    expiry, scopes = _Expiry(options, rules, parse_duration(options.delete_notification)), []
    for kind in kinds:
        if wanted & {ALL, kind.plural} and kind.plural not in options.exclude_resources:
            reads = {field for rule in expiry.rules_for(kind) for field in compiled(rule.jmespath).fields} - {CONTEXT}
            scopes += Scope(kind, reads=frozenset(reads), page_size=page_size).within(namespaces)
    return Rule(
        scopes,
        expiry,
        namespaces,
        options.exclude_namespaces,
        announces=True,
        wait_after_delete=parse_duration(options.wait_after_delete),
        warnings=[*warnings, *_warnings(options, rules, served)],
        problems=[
            ("UnknownKind", f"rule {rule.id}: {_no_resource(name, kinds)}")
            for rule in rules
            for name in rule.resources
            if name not in plurals and name != "*"
        ],
    )


def _no_resource(name: str, kinds: Sequence[Kind]) -> str:
    aliases = {alias: kind.plural for kind in kinds for alias in (kind.name.lower(), *kind.short_names)}
    meant = suggestion(name, aliases.values(), aliases) or "; give plural names"
    return f"the cluster has no resource {name[:80]} in namespaces{meant}"


def _warnings(options: Janitor, rules: Sequence[JanitorRule], served: Sequence[Kind]) -> Iterator[str]:
    """Likely slips that kube-janitor lets pass, and so must we."""
    for name in sorted(set(options.exclude_resources) - {kind.plural for kind in served}):
        yield f"excluding {name} has no effect, as {_no_resource(name, served)}"
    for rule in rules:
        try:
            check_comparisons(rule.jmespath)
        except BadInput as error:
            yield f"rule {rule.id}: {error}"


@dataclass(frozen=True)
class _Expiry:
    options: Janitor
    rules: Sequence[JanitorRule]
    #: How long before its end an object gets an Event.
    notify_before: float

    def __call__(self, obj: ObjectView, now: float, lookups: Lookups) -> Decision:
        """A TTL and an expiry date apply side by side, so a fault in one does not spare the object from the other."""
        ends, spared = [], keep("NoExpiry")
        for find in (self._by_ttl, self._by_date):
            try:
                ends += find(obj, lookups)
            except BadInput as error:
                reason = "ExpressionError" if isinstance(error, Unanswerable) else "BadAnnotation"
                spared = Decision("keep", reason, str(error))
        if not ends:
            return spared
        end = min(ends)
        if end.at < now:
            return Decision("delete", end.reason, f"expired at {format_time(end.at)} ({end.cause})")
        if end.at - self.notify_before < now and obj.annotations.get(NOTIFIED) is None:
            return Decision("notify", "DeleteNotification", f"will be deleted at {format_time(end.at)} ({end.cause})")
        return spared if spared.detail else keep("NotExpired")

    def rules_for(self, kind: Kind) -> Iterator[JanitorRule]:
        return (rule for rule in self.rules if kind.plural in rule.resources or "*" in rule.resources)

    def _by_ttl(self, obj: ObjectView, lookups: Lookups) -> list[_End]:
        if ttl := obj.annotations.get(TTL):
            if not _TTL.fullmatch(ttl):
                raise BadInput(f"{TTL} is {ttl[:40]!r}; write it like 60s, 5m, 8h, 7d, 2w or forever")
            cause = f"{TTL} is {ttl}"
        elif rule := next((rule for rule in self.rules_for(obj.kind) if _matches(rule, obj, lookups)), None):
            ttl, cause = rule.ttl, f"rule {rule.id} gives {rule.ttl}"
        else:
            return []
        seconds = rule_ttl(ttl)
        return [_End(self._deployed_at(obj) + seconds, "TimeToLiveExpired", cause)] if seconds else []

    def _by_date(self, obj: ObjectView, lookups: Lookups) -> list[_End]:
        text = obj.annotations.get(EXPIRES)
        return [_End(_time_in(EXPIRES, text), "ExpiryTimeReached", f"{EXPIRES} is {text}")] if text else []

    def _deployed_at(self, obj: ObjectView) -> float:
        created, key = obj.created_at, self.options.deployment_time_annotation
        return max(created, _time_in(key, text)) if key and (text := obj.annotations.get(key)) else created


def _matches(rule: JanitorRule, obj: ObjectView, lookups: Lookups) -> bool:
    expression, context = compiled(rule.jmespath), {}
    if obj.kind == CLAIM and expression.fields & {CONTEXT, EVERYTHING}:
        context = lookups.uses(obj.namespace).context(obj)
    with located(f"rule {rule.id}"):
        return bool(obj.evaluate(expression, context))


def _time_in(key: str, text: str) -> float:
    for form in _TIMES:
        with suppress(ValueError):
            return datetime.strptime(text, form).replace(tzinfo=UTC).timestamp()
    raise BadInput(
        f"{key} is {text[:40]!r}; write it in UTC, like 2030-01-31, 2030-01-31T18:00 or 2030-01-31T18:00:00Z"
    )
