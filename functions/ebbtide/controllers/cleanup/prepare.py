"""From a policy's spec to its rule, with what that takes from the cluster."""

from ebbtide.common.documents import located, read_text
from ebbtide.common.errors import BadInput
from ebbtide.controllers.cleanup.conditions import policy_rule
from ebbtide.controllers.cleanup.facts import Facts
from ebbtide.controllers.cleanup.janitor import janitor_rule, read_rules
from ebbtide.controllers.cleanup.rule import Rule
from ebbtide.kube import discovery
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import CONFIG_MAP
from ebbtide.kube.objects import dig
from ebbtide.resources.cleanup.janitor import JanitorRule, RulesSource
from ebbtide.resources.cleanup.schema import CleanupSpec


def prepare(kube: Kube, spec: CleanupSpec, facts: Facts) -> Rule:
    """Raises BadInput for a policy that cannot work in this cluster."""
    if spec.target and spec.when:
        with located("spec.target"):
            kind = discovery.find_kind(kube, spec.target.api_version, spec.target.kind)
        with located("spec.when.orphanOf"):
            named = spec.when.orphan_of
            owner = discovery.find_kind(kube, named.api_version, named.kind) if named else None
        return policy_rule(spec.target, spec.when, kind, owner, spec.page_size)
    assert spec.janitor
    warnings: list[str] = []
    rules = [*spec.janitor.rules, *_stored_rules(kube, spec.janitor.rules_from)]
    return janitor_rule(spec.janitor, rules, facts.deletable_kinds(warnings.append), spec.page_size, warnings)


def _stored_rules(kube: Kube, source: RulesSource | None) -> list[JanitorRule]:
    if source is None:
        return []
    ref = CONFIG_MAP.ref(source.namespace, source.name)
    if (text := dig(kube.get(ref), "data", source.key)) is None:
        raise BadInput(f"spec.janitor.rulesFrom: there is no {ref} with the key {source.key}")
    where = f"{ref}/{source.key}"
    return read_rules(read_text(text.removeprefix("\ufeff"), where), where)
