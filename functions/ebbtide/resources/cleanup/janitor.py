"""kube-janitor's options and rules, as a CleanupPolicy holds them."""

import re
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from ebbtide.common.documents import located
from ebbtide.common.errors import BadInput
from ebbtide.common.model import Duration, Model, StrictModel, checked_by
from ebbtide.common.times import parse_duration
from ebbtide.kube.kinds import check_namespace
from ebbtide.resources.cleanup.expressions import check_context
from ebbtide.resources.cleanup.patterns import NamespacePattern
from ebbtide.resources.fields import Name

ALL = "all"


def rule_ttl(text: str) -> float:
    """Seconds. As in kube-janitor, 0 means for ever."""
    return 0 if text.strip().lower() == "forever" else parse_duration(text)


def _words(value: object) -> object:
    parts = [value] if isinstance(value, str) else value
    if not isinstance(parts, list) or not all(isinstance(part, str) for part in parts):
        return value
    return [word for part in parts for word in re.findall(r"[^\s,;]+", part.lower())]


Words = Annotated[list[str], BeforeValidator(_words)]
Namespaces = Annotated[list[NamespacePattern], BeforeValidator(_words)]


class JanitorRule(Model):
    id: str = Field(min_length=1, max_length=253)
    resources: Words
    """Plural names, or `*`."""
    jmespath: Annotated[str, checked_by(check_context)]
    """The rule applies to objects for which this holds."""
    ttl: Annotated[str, checked_by(rule_ttl)]
    """How long they may live, as kube-janitor writes it."""


class RulesFile(Model):
    rules: list[JanitorRule]


def read_rules(documents: Iterable[tuple[str, Any]], source: str) -> list[JanitorRule]:
    files = []
    for where, document in documents:
        if not isinstance(document, dict) or "rules" not in document:
            raise BadInput(f"{where}: a rules file has its rules under the key `rules`")
        with located(where):
            files.append(RulesFile.read({"rules": document["rules"] or []}, ""))
    if not files:
        raise BadInput(f"{source}: a rules file has its rules under the key `rules`, and this one is empty")
    return [rule for file in files for rule in file.rules]


class RulesSource(Model):
    """A ConfigMap that holds a rules file."""

    namespace: Annotated[str, checked_by(check_namespace)]
    name: Name
    key: str = "rules.yaml"


class Janitor(StrictModel):
    """Obeys `janitor/ttl`, `janitor/expires` and rules, for namespaces and all that is in them."""

    rules: list[JanitorRule] = []
    rules_from: RulesSource | None = None
    """Its rules come after those in `rules`."""
    include_resources: Words = Field(default_factory=lambda: [ALL])
    """Plural names, or `all`. A new policy must give it."""
    exclude_resources: Words = ["events", "controllerrevisions"]
    include_namespaces: Namespaces = Field(default_factory=lambda: [ALL])
    """Names, patterns such as `pr-*`, or `all`. A new policy must give it."""
    exclude_namespaces: Namespaces = ["kube-system"]
    delete_notification: Duration = "0"
    """How long before its deletion an object gets an Event."""
    wait_after_delete: Duration = "0"
    """A pause after each deletion."""
    deployment_time_annotation: str = ""
    """An annotation whose time, if later, counts in place of the object's creation."""
