"""The specs that `gc run` is given: in files of policies, in the cluster, or as kube-janitor's options."""

from pathlib import Path
from typing import NamedTuple

from pydantic.alias_generators import to_camel

from ebbtide.cli import lookup
from ebbtide.common.documents import items_of, located, read_file
from ebbtide.common.errors import BadInput
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import CLUSTER_ROLE, is_name
from ebbtide.kube.objects import Obj, dig
from ebbtide.resources import narrowing
from ebbtide.resources.cleanup.janitor import Janitor, read_rules
from ebbtide.resources.cleanup.schema import CleanupSpec
from ebbtide.resources.cleanup.view import CleanupPolicyView
from ebbtide.resources.kinds import CLEANUP_POLICY


class Policy(NamedTuple):
    #: Its place in a file, for messages.
    where: str
    name: str
    spec: CleanupSpec


def names_a_file(argument: str) -> bool:
    """Otherwise it is the name of an applied policy."""
    path = Path(argument)
    return path.exists() or not is_name(lookup.policy_name(argument)) or path.suffix in (".yaml", ".yml", ".json")


def applied_policy(kube: Kube, argument: str) -> Policy:
    policy = lookup.policy(kube, argument)
    with located(str(policy.ref)):
        return Policy(str(policy.ref), policy.name, policy.read_spec())


def read_policies(file: str) -> list[Policy]:
    found = []
    for where, document in read_file(Path(file)):
        for item in items_of(document):
            type_ = dig(item, "apiVersion"), dig(item, "kind")
            if type_ == (CLEANUP_POLICY.api_version, CLEANUP_POLICY.name):
                with located(where):
                    found.append(Policy(where, str(dig(item, "metadata", "name") or "unnamed")[:253], _spec_of(item)))
            elif type_ != (CLUSTER_ROLE.api_version, CLUSTER_ROLE.name):  # A policy's rights often lie beside it.
                raise BadInput(f"{where}: expected apiVersion {CLEANUP_POLICY.api_version} and kind CleanupPolicy")
    if not found:
        raise BadInput(f"{file}: holds no CleanupPolicy")
    return found


def _spec_of(policy: Obj) -> CleanupSpec:
    if stray := policy.keys() - {"apiVersion", "kind", "metadata", "spec", "status"}:
        raise BadInput(f"{min(map(str, stray))}: unknown field; does it belong under spec?")
    spec = CleanupPolicyView(policy | {"spec": policy.get("spec") or {}}).read_spec()
    narrowing.check_new(policy["spec"], narrowing.CLEANUP)
    return spec


def janitor_spec(rules_file: str | None, **given: str | None) -> CleanupSpec:
    for name in ("delete_notification", "wait_after_delete"):
        given[name] = f"{text}s" if (text := given[name]) and text.isdecimal() else text
    rules = read_rules(read_file(Path(rules_file)), rules_file) if rules_file else []
    values = {to_camel(name): value for name, value in given.items() if value is not None}
    return CleanupSpec(janitor=Janitor.read(values | {"rules": rules}, ""))
