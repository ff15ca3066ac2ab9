"""A StackPlan as code reads it. It has the name of the Update that fills it."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ebbtide.kube.kinds import Kind
from ebbtide.kube.view import View
from ebbtide.resources.kinds import STACK_PLAN
from ebbtide.resources.plan.document import DOCUMENT_FORM, Document

#: The name of a preview begins so, which tells its Workspace and Update from all others.
PREVIEW_PREFIX = "preview-"
#: Whether the decision took effect, and if not, why.
ACCEPTED = "Accepted"
#: Whether a preview has succeeded, once it has ended.
PREVIEWED = "Previewed"


class Review(NamedTuple):
    approves: bool
    by: str


@dataclass(frozen=True)
class PlanView(View):
    kind: Kind = STACK_PLAN

    @property
    def has_decision(self) -> bool:
        return bool(self.spec.get("decision"))

    @property
    def review(self) -> Review | None:
        """A decision that the object was created with is none: the right to create does not include approving."""
        if not self.has_decision or self.generation == 1 or self.is_preview or self.document is None:
            return None
        return Review(self.spec["decision"] == "Approve", self.spec.get("by") or "unknown")

    @property
    def is_preview(self) -> bool:
        return "preview" in self.spec

    @property
    def commit(self) -> str:
        return str(self.status.get("commit", ""))

    @cached_property
    def document(self) -> Document | None:
        return DOCUMENT_FORM.read(json.dumps(self.status.get("plan")))
