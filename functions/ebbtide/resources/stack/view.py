"""A Stack as code reads it. Nothing here needs a valid spec, as a Stack with an invalid one must be deletable too."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from ebbtide.common.times import parse_time
from ebbtide.kube.kinds import Kind, is_name
from ebbtide.kube.objects import Obj
from ebbtide.kube.view import View
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK
from ebbtide.resources.stack.records import (
    HISTORY,
    HISTORY_FORM,
    INPUTS,
    INPUTS_FORM,
    PLAN_FORM,
    PLANNED,
    History,
    InputDigests,
    SavedPlan,
)
from ebbtide.resources.stack.schema import CurrentUpdate, LastUpdate
from ebbtide.resources.update import records, runs
from ebbtide.resources.update.records import Files, Finding, StateClaim

# The Stack's own conditions. It also takes over some of its last Update's.
RECLAIMED = "WorkspaceReclaimed"
DRIFTED = "Drifted"
#: Its time is that of the last check.
DRIFT_CHECKED = "DriftChecked"
SIZED = "Sized"
#: The API server refused a write. The next attempt counts from its time.
WRITE_REFUSED = "WriteRefused"
AWAITING_APPROVAL = "AwaitingApproval"
CANCELLED = "Cancelled"
#: Whether the Stack's outputs are in the Secret and the ConfigMap `NAME-outputs`.
OUTPUTS_PUBLISHED = "OutputsPublished"


class Edge(StrEnum):
    """Why a Stack comes after another."""

    OUTPUTS = "outputs"
    PREREQUISITE = "prerequisite"
    #: Its resources still rest on outputs that its spec no longer names.
    FORMER = "former"
    #: Through a Stack between them, which may be gone first.
    INDIRECT = "indirect"


@dataclass(frozen=True)
class StackView(View):
    kind: Kind = STACK

    @property
    def destroys_on_finalize(self) -> bool:
        return bool(self.spec.get("destroyOnFinalize") and not self.spec.get("preview"))

    @property
    def prerequisites(self) -> list[str]:
        return [name for each in self.spec.get("prerequisites") or () if is_name(name := each.get("name", ""))]

    @property
    def edges(self) -> dict[str, Edge]:
        """By the name of the Stack before it, as its labels have them."""
        found = {key: value for key, value in self.labels.items() if key.startswith(names.AFTER) and value in set(Edge)}
        return {key.removeprefix(names.AFTER): Edge(value) for key, value in found.items()}

    @property
    def upstream(self) -> dict[str, Edge]:
        """Those that its runs wait for."""
        by_outputs = {name: edge for name, edge in self.edges.items() if edge == Edge.OUTPUTS}
        return dict.fromkeys(self.prerequisites, Edge.PREREQUISITE) | by_outputs

    @property
    def reconcile_request(self) -> str:
        return self.annotations.get(names.RECONCILE_REQUEST, "")

    @property
    def has_new_request(self) -> bool:
        return bool(self.status.get("observedReconcileRequest", "") != self.reconcile_request)

    @property
    def source_key(self) -> str | None:
        return self.labels.get(names.SOURCE)

    @cached_property
    def current_update(self) -> CurrentUpdate | None:
        found = self.status.get("currentUpdate") or {}
        return CurrentUpdate.model_validate(found, extra="ignore") if found.get("name") else None

    @cached_property
    def last_update(self) -> LastUpdate | None:
        found = self.status.get("lastUpdate")
        return LastUpdate.model_validate(found, extra="ignore") if found else None

    def is_unchanged_since(self, run: CurrentUpdate | LastUpdate | None) -> bool:
        """Whether neither the spec nor the request has changed since the run began."""
        return run is not None and (run.generation, run.reconcile_request) == (self.generation, self.reconcile_request)

    @property
    def has_succeeded(self) -> bool:
        """Whether the last run succeeded, whatever has changed since."""
        return self.last_update is not None and self.last_update.state == "succeeded"

    @property
    def last_ended_at(self) -> float:
        return parse_time(last.last_resync_time) if (last := self.last_update) and last.last_resync_time else 0

    @property
    def latest_run(self) -> str:
        """The name of the Update in progress, or else of the last."""
        if self.saved_plan and not self.current_update:
            return self.saved_plan.update
        return run.name if (run := self.current_update or self.last_update) else ""

    @property
    def telling_check(self) -> str | None:
        """The Update of the last check for drift, if that found some or failed, and no run has come since."""
        checked, at = self.condition(DRIFT_CHECKED), self.changed_at(DRIFT_CHECKED) or 0
        if not checked or at < self.last_ended_at or (checked.status and not self.holds(DRIFTED)):
            return None
        return name if is_name(name := checked.message.removeprefix("preview ").partition(":")[0]) else None

    @property
    def failure_reason(self) -> str:
        """Of a last run that failed."""
        found = self.condition(runs.LAST_SUCCEEDED)
        return found.reason if found and not found.status else runs.FAILED

    @cached_property
    def saved_plan(self) -> SavedPlan | None:
        return PLAN_FORM.read(found.message) if (found := self.condition(PLANNED)) else None

    @property
    def held_plan(self) -> SavedPlan | None:
        """The plan that waits for a person, going by the status."""
        return self.saved_plan if self.is_observed and self.holds(AWAITING_APPROVAL) else None

    @property
    def history(self) -> History:
        return (HISTORY_FORM.read(found.message) if (found := self.condition(HISTORY)) else None) or History([])

    @cached_property
    def inputs(self) -> InputDigests:
        return (INPUTS_FORM.read(found.message) if (found := self.condition(INPUTS)) else None) or InputDigests()

    @property
    def files(self) -> Files | None:
        return Files.of(self.condition(records.FILES))

    @property
    def wants_cancel(self) -> bool:
        return self.annotations.get(names.CANCEL, "false").strip().lower() != "false"

    @property
    def outputs(self) -> Obj:
        return self.status.get("outputs") or {}

    @property
    def project_info(self) -> Obj | None:
        """Set once Pulumi has run."""
        return self.status.get("projectInfo")

    @property
    def granted_state(self) -> str | None:
        return StateClaim.key_in(self.condition(records.STATE_CLAIMED), granted=True)

    @property
    def finding(self) -> Finding | None:
        return Finding.of(self.condition(records.NEEDS_ACCEPTANCE))

    @property
    def accepted(self) -> list[str]:
        return records.accepted_ids(self.annotations.get(names.ACCEPT))

    @property
    def is_finding_accepted(self) -> bool:
        return self.finding is not None and self.finding.id in self.accepted
