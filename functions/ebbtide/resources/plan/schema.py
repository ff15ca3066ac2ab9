"""The spec and the status of a StackPlan."""

from typing import Annotated, Any, Literal

from ebbtide.common.model import Model, checked_by
from ebbtide.git.urls import check_ref
from ebbtide.resources.fields import Condition, Name


class Preview(Model):
    stack: Name
    """The Stack whose configuration and state are used."""
    ref: Annotated[str, checked_by(check_ref)]
    """A branch, tag or commit of that Stack's repository."""


class PlanSpec(Model):
    decision: Literal["Approve", "Reject"] | None = None
    """For a plan that a Stack holds. It cannot be changed."""
    by: str = ""
    """Who decides. The API server accepts only the user name of whoever sets it."""
    preview: Preview | None = None
    """Asks for a plan of another revision, which is never applied. Such a StackPlan is deleted after an hour."""


class PlanStatus(Model):
    conditions: list[Condition] = []
    commit: str = ""
    """What the `ref` of a preview stood for."""
    plan: dict[str, Any] = {}
    """The `summary`, the `changes` to resources with their attributes, and `other` changes. Secrets are masked."""
