"""The little that sizing keeps of a pod, and which pods a selector matches."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from ebbtide.common.errors import BadInput
from ebbtide.common.times import parse_time
from ebbtide.kube.objects import Obj, annotation, dig, is_deleting
from ebbtide.recommender.amounts import MEMORY, Amounts, from_quantities, from_quantity

_TERM = re.compile(r"(!?)\s*([-\w./]+)\s*(?:(==?|!=)\s*([-\w.]*)|\s(in|notin)\s*\(([^()]*)\))?")
_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn"}


class Oom(NamedTuple):
    container: str
    at: float
    #: What the container had.
    memory: int


@dataclass(frozen=True, slots=True)
class Pod:
    name: str
    labels: dict[str, str]
    node: str
    #: Running, and not on its way out.
    is_live: bool
    is_evicted: bool
    #: By container. Init containers, and so native sidecars, are not sized.
    requests: dict[str, Amounts]
    ooms: Sequence[Oom]

    @classmethod
    def of(cls, pod: Obj) -> "Pod":
        spec, status = pod["spec"], pod.get("status", {})
        requests = {each["name"]: from_quantities(dig(each, "resources", "requests")) for each in spec["containers"]}
        return cls(
            pod["metadata"]["name"],
            pod["metadata"].get("labels", {}),
            spec.get("nodeName", ""),
            status.get("phase") == "Running" and not is_deleting(pod),
            status.get("reason") == "Evicted",
            requests,
            tuple(_kills(status, requests)),
        )


def _kills(status: Obj, requests: dict[str, Amounts]) -> Iterator[Oom]:
    for container in status.get("containerStatuses", ()):
        for state in ("lastState", "state"):
            ended = dig(container, state, "terminated") or {}
            if ended.get("reason") == "OOMKilled" and ended.get("finishedAt"):
                # During a resize, the spec says what the container is going to have.
                had = from_quantities(dig(container, "resources", "requests")) or requests.get(container["name"], {})
                yield Oom(container["name"], parse_time(ended["finishedAt"]), had.get(MEMORY, 0))


def evictions(event: Obj) -> Iterator[Oom]:
    """Those for memory. What the container used then stands in for its request."""
    keys = ("offending_containers", "offending_containers_usage", "starved_resource")
    containers, usage, resources = ((annotation(event, key) or "").split(",") for key in keys)
    if len(resources) == 1:  # The kubelet names it once, however many containers there are.
        resources *= len(containers)
    with suppress(ValueError):
        for container, used, starved in list(zip(containers, usage, resources, strict=True)):
            if starved == MEMORY:
                yield Oom(container, parse_time(event["metadata"]["creationTimestamp"]), from_quantity(MEMORY, used))


class Term(NamedTuple):
    key: str
    operator: str
    values: Sequence[str] = ()

    def admits(self, labels: dict[str, str]) -> bool:
        present = labels.get(self.key) in self.values if self.operator.endswith("In") else self.key in labels
        return present == (self.operator in ("In", "Exists"))

    def __str__(self) -> str:
        if self.operator.endswith("In"):
            return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"
        return self.key if self.operator == "Exists" else f"!{self.key}"


Selector = Sequence[Term]


def selector_of(selector: Obj) -> Selector:
    exact = [Term(key, "In", (value,)) for key, value in (selector.get("matchLabels") or {}).items()]
    others = selector.get("matchExpressions") or ()
    return exact + [Term(each["key"], each["operator"], each.get("values") or ()) for each in others]


def parse_selector(text: str) -> Selector:
    """The form that a `scale` subresource gives."""
    terms = []
    for part in filter(None, map(str.strip, re.findall(r"(?:[^,(]|\([^()]*\)|\()+", text))):
        if len(part) > 4096 or not (match := _TERM.fullmatch(part)) or (match[1] and (match[3] or match[5])):
            raise BadInput(f"{part[:80]!r} is not a label selector")
        negated, key, sign, value, word, values = match.groups()
        if operator := _OPERATORS.get(sign or word):
            terms.append(Term(key, operator, [value] if sign else [each.strip() for each in values.split(",")]))
        else:
            terms.append(Term(key, "DoesNotExist" if negated else "Exists"))
    return terms


class Index:
    """Without it, a namespace would cost its VPAs times its pods."""

    def __init__(self, pods: Iterable[Pod]) -> None:
        self._all = list(pods)
        self._by_label: dict[tuple[str, str], list[Pod]] = {}
        for pod in self._all:
            for label in pod.labels.items():
                self._by_label.setdefault(label, []).append(pod)

    def matching(self, selector: Selector) -> list[Pod]:
        exact = [(term.key, term.values[0]) for term in selector if term.operator == "In" and len(term.values) == 1]
        fewest = min((self._by_label.get(label, []) for label in exact), key=len, default=self._all)
        return [pod for pod in fewest if all(term.admits(pod.labels) for term in selector)]
