"""Reads what it takes to turn a policy's spec into its rule: the kinds that the cluster serves, and a rules file."""

from dataclasses import replace

from ebbtide.common.documents import located, read_text
from ebbtide.common.errors import BadInput
from ebbtide.controllers.cleanup.objects.observe import CachedLookups
from ebbtide.controllers.cleanup.rules.janitor import janitor_rule
from ebbtide.controllers.cleanup.rules.rule import Rule
from ebbtide.controllers.cleanup.rules.when import when_rule
from ebbtide.kube import discovery
from ebbtide.kube.client import Kube
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import CONFIG_MAP
from ebbtide.kube.objects import dig
from ebbtide.resources.cleanup.janitor import JanitorRule, RulesSource, read_rules
from ebbtide.resources.cleanup.patterns import ANY_NAMESPACE
from ebbtide.resources.cleanup.schema import CleanupSpec
from ebbtide.resources.kinds import DELETION


def read_rule(kube: Kube, spec: CleanupSpec, lookups: CachedLookups, home: str) -> Rule:
    """Raises BadInput for a policy that cannot work in this cluster."""
    rule = replace(_rule(kube, spec, lookups), home=home)
    if not (rule.excluded or rule.namespace_labels or set(rule.namespaces) - {ANY_NAMESPACE}):
        return rule
    try:
        selected = lookups.namespaces_with(rule.namespace_labels)
        existing = lookups.namespaces_with("")
    except ApiError as error:
        if error.code == 400:
            raise BadInput(f"spec.target.namespaceSelector: {error}") from None
        if error.code != 403 or rule.namespace_labels:
            raise
        return rule  # With rights in some namespaces alone, a misspelt one is forbidden.
    return rule.checked_against(existing, selected)


def _rule(kube: Kube, spec: CleanupSpec, lookups: CachedLookups) -> Rule:
    if spec.target and spec.when:
        with located("spec.target"):
            kind = discovery.find_kind(kube, spec.target.api_version, spec.target.kind)
            if kind == DELETION:
                raise BadInput("Deletions expire by themselves, after copies.keepFor")
        with located("spec.when.orphanOf"):
            named = spec.when.orphan_of
            owner = discovery.find_kind(kube, named.api_version, named.kind) if named else None
        return when_rule(spec.target, spec.when, kind, owner, spec.page_size)
    assert spec.janitor
    warnings: list[str] = []
    rules = [*spec.janitor.rules, *_stored_rules(kube, spec.janitor.rules_from)]
    return janitor_rule(spec.janitor, rules, lookups.deletable_kinds(warnings.append), spec.page_size, warnings)


def _stored_rules(kube: Kube, source: RulesSource | None) -> list[JanitorRule]:
    if source is None:
        return []
    ref = CONFIG_MAP.ref(source.namespace, source.name)
    if (text := dig(kube.get(ref), "data", source.key)) is None:
        raise BadInput(f"spec.janitor.rulesFrom: there is no {ref} with the key {source.key}")
    where = f"{ref}/{source.key}"
    return read_rules(read_text(text.removeprefix("\ufeff"), where), where)
