"""Label selectors, in the form that objects have and in the one that a list request takes."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import model_validator

from ebbtide.common.errors import BadInput
from ebbtide.common.model import BadField, Model, checked_by
from ebbtide.kube.objects import Obj

EVERY = "*"
_TERM = re.compile(r"(!?)\s*([-\w./]+)\s*(?:(==?|!=)\s*([-\w.]*)|\s(in|notin)\s*\(([^()]*)\))?")
_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn"}


class Term(NamedTuple):
    """One test of a label. Its text is stored, in a digest, on each SizingCheckpoint."""

    key: str
    operator: str
    values: Sequence[str] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        found = labels.get(self.key) in self.values if self.operator.endswith("In") else self.key in labels
        return found == (self.operator in ("In", "Exists"))

    def __str__(self) -> str:
        if self.operator.endswith("In"):
            return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"
        return self.key if self.operator == "Exists" else f"!{self.key}"


#: It matches where all its terms do.
Selector = Sequence[Term]


def selector_of(selector: Obj) -> Selector:
    """From an object that the API server has accepted. What a person wrote for us goes through `LabelSelector`."""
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


def _check_key(text: str) -> None:
    if not re.fullmatch(r"([a-z0-9][-a-z0-9.]*/)?[A-Za-z0-9][-\w.]*", text, re.ASCII):
        raise BadInput(f"{text[:80]!r} is not a valid key for a label")


def _check_value(text: str) -> None:
    if not re.fullmatch(r"[-\w.]*", text, re.ASCII):
        raise BadInput(f"{text[:80]!r} is not a valid value for a label")


LabelKey = Annotated[str, checked_by(_check_key)]
LabelValue = Annotated[str, checked_by(_check_value)]


class Requirement(Model):
    key: LabelKey
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: list[LabelValue] = []

    @model_validator(mode="after")
    def _fitting_values(self) -> Self:
        if bool(self.values) != self.operator.endswith("In"):
            raise BadField("values", "required with In and NotIn, and only with them")
        return self

    @property
    def term(self) -> Term:
        return Term(self.key, self.operator, self.values)


class LabelSelector(Model):
    match_labels: dict[LabelKey, LabelValue] = {}
    match_expressions: list[Requirement] = []

    def matches(self, labels: Mapping[str, str]) -> bool:
        equal = all(labels.get(key) == value for key, value in self.match_labels.items())
        return equal and all(each.term.matches(labels) for each in self.match_expressions)


def selector_text(selector: object) -> str:
    """Text is passed on as it is, for the API server to check."""
    if isinstance(selector, str):
        return "" if selector == EVERY else selector
    checked = LabelSelector.read(selector, "")
    if not (checked.match_labels or checked.match_expressions):
        raise BadInput(f'selects everything; write "{EVERY}" if that is meant')
    expressions = [str(each.term) for each in checked.match_expressions]
    return ",".join([*map("=".join, checked.match_labels.items()), *expressions])
