"""Label selectors, in the form that objects have and in the one that a list request takes."""

import re
from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import model_validator

from ebbtide.common.errors import BadInput
from ebbtide.common.model import BadField, Model, checked_by

EVERY = "*"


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

    def matches(self, labels: Mapping[str, str]) -> bool:
        found = labels.get(self.key) in self.values if self.values else self.key in labels
        return found == (self.operator in ("In", "Exists"))

    def __str__(self) -> str:
        if self.values:
            return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"
        return self.key if self.operator == "Exists" else f"!{self.key}"


class LabelSelector(Model):
    match_labels: dict[LabelKey, LabelValue] = {}
    match_expressions: list[Requirement] = []

    def matches(self, labels: Mapping[str, str]) -> bool:
        equal = all(labels.get(key) == value for key, value in self.match_labels.items())
        return equal and all(each.matches(labels) for each in self.match_expressions)


def selector_text(selector: object) -> str:
    """Text is passed on as it is, for the API server to judge."""
    if isinstance(selector, str):
        return "" if selector == EVERY else selector
    checked = LabelSelector.read(selector, "")
    if not (checked.match_labels or checked.match_expressions):
        raise BadInput(f'selects everything; write "{EVERY}" if that is meant')
    return ",".join([*map("=".join, checked.match_labels.items()), *map(str, checked.match_expressions)])
