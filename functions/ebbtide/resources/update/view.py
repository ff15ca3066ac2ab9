"""An Update as code reads it. It is pending, then claimed by an agent, then complete."""

from collections.abc import Iterable
from dataclasses import dataclass

from ebbtide.common.times import format_time, parse_time
from ebbtide.kube.conditions import MAX_MESSAGE, Condition
from ebbtide.kube.kinds import Kind
from ebbtide.kube.objects import Obj, compact
from ebbtide.kube.view import View
from ebbtide.resources import names
from ebbtide.resources.kinds import UPDATE
from ebbtide.resources.update import records, runs
from ebbtide.resources.update.records import Claim, Counts, Files, Finding, PartsRequest, StateClaim, Usage
from ebbtide.resources.workspace.view import WorkspaceView


@dataclass(frozen=True)
class UpdateView(View):
    kind: Kind = UPDATE

    @property
    def type(self) -> str:
        return str(self.spec.get("type", ""))

    @property
    def is_plan(self) -> bool:
        """It is stored as a preview, so that an agent which knows nothing of approval changes nothing."""
        return self.type == "preview" and self.annotations.get(names.PLANS) in ("up", "destroy", "preview")

    @property
    def operation(self) -> str:
        """Its type or, if it only plans, the type that it plans."""
        return self.annotations[names.PLANS] if self.is_plan else self.type

    @property
    def saves_plan(self) -> bool:
        """Whether a later run may apply its plan."""
        return self.is_plan and self.operation != "preview"

    @property
    def lacks_plan(self) -> bool:
        """It has succeeded as a mere preview, as its agent cannot save plans."""
        return self.is_plan and self.outcome == runs.SUCCEEDED and self.counts is None

    @property
    def applies(self) -> str:
        """The Update whose plan it applies, if any."""
        return self.annotations.get(names.APPLIES, "")

    @property
    def approved_by(self) -> str:
        return self.annotations.get(names.APPROVED_BY, "")

    @property
    def cause(self) -> str:
        return self.annotations.get(names.CAUSE, "")

    @property
    def workspace_name(self) -> str:
        return str(self.spec.get("workspaceName", ""))

    @property
    def stack_name(self) -> str:
        return str(self.spec.get("stackName", ""))

    @property
    def ttl_after_completed(self) -> str:
        return str(self.spec.get("ttlAfterCompleted", ""))

    @property
    def pending_on(self) -> str | None:
        return self.labels.get(names.PENDING_ON)

    @property
    def belongs_to_stack(self) -> bool:
        """Whether a Stack made this Update, and so must still want it for it to run."""
        return names.PINNED_TO in self.annotations

    def fits(self, workspace: WorkspaceView | None) -> bool:
        """A Stack's Update runs only against the very Workspace spec that it was made for."""
        return workspace is not None and self.annotations.get(names.PINNED_TO) in (None, workspace.pin)

    @property
    def is_pending(self) -> bool:
        return not self.is_running and not self.is_complete

    @property
    def is_running(self) -> bool:
        return self.holds("Progressing") and not self.is_complete

    @property
    def is_complete(self) -> bool:
        return self.holds("Complete")

    @property
    def claim(self) -> Claim | None:
        """While it runs. A run that the Pulumi operator began has none."""
        progressing, claimed = self.condition("Progressing"), self.condition(records.CLAIMED)
        if not (progressing and progressing.status):
            return None
        stated = records.CLAIM_FORM.read(claimed.message) if claimed else None
        return stated or records.STORED_CLAIM_FORM.read(progressing.message)

    @property
    def outcome(self) -> str:
        """Once it is complete: the reason for which it succeeded or failed."""
        if (failed := self.condition("Failed")) is None:
            return runs.FAILED
        return failed.reason if failed.status else runs.SUCCEEDED

    @property
    def message(self) -> str:
        return str(self.status.get("message", ""))

    @property
    def permalink(self) -> str:
        return str(self.status.get("permalink", ""))

    @property
    def project_info(self) -> Obj | None:
        return self.status.get("projectInfo")

    @property
    def outputs_secret(self) -> str:
        return str(self.status.get("outputs", ""))

    @property
    def started_at(self) -> float | None:
        return parse_time(text) if (text := self.status.get("startTime")) else None

    @property
    def ended_at(self) -> float | None:
        return parse_time(text) if (text := self.status.get("endTime")) else None

    @property
    def usage(self) -> Usage | None:
        found = self.condition(records.USAGE)
        return records.USAGE_FORM.read(found.message) if found and found.status else None

    @property
    def counts(self) -> Counts | None:
        return records.COUNTS_FORM.read(found.message) if (found := self.condition(records.CHANGES)) else None

    @property
    def files(self) -> Files | None:
        return Files.of(self.condition(records.FILES))

    @property
    def asked_state(self) -> str | None:
        return StateClaim.key_in(self.condition(records.STATE_CLAIMED), granted=False)

    @property
    def granted_state(self) -> str | None:
        return StateClaim.key_in(self.condition(records.STATE_CLAIMED), granted=True)

    @property
    def asked_parts(self) -> list[PartsRequest]:
        return records.parts_in(self.condition(records.STATE_PARTS))

    @property
    def finding(self) -> Finding | None:
        return Finding.of(self.condition(records.NEEDS_ACCEPTANCE))

    @property
    def accepted(self) -> list[str]:
        return records.accepted_ids(self.annotations.get(names.ACCEPT))

    def status_pending(self, reason: str, message: str, now: float) -> Obj:
        return self._status([Condition("Progressing", False, reason, message)], now)

    def status_claimed(self, claim: Claim, now: float) -> Obj:
        """An earlier release, to which a user may roll back during the run, reads the claim from `Progressing`."""
        states = [
            claim.condition(),
            Condition("Progressing", True, "Progressing", records.STORED_CLAIM_FORM.encode(claim)),
            Condition("Complete", False, "Progressing"),
            Condition("Failed", False, "Progressing"),
        ]
        return self._status(states, now, startTime=format_time(now))

    def status_complete(
        self, reason: str, message: str, now: float, also: Iterable[Condition] = (), **more: object
    ) -> Obj:
        states = [
            Condition("Progressing", False, "Complete"),
            Condition("Complete", True, "Updated" if reason == runs.SUCCEEDED else reason),
            Condition("Failed", reason != runs.SUCCEEDED, reason, message),
            *also,
        ]
        return self._status(states, now, endTime=format_time(now), message=message[:MAX_MESSAGE], **more)

    def _status(self, states: list[Condition], now: float, **fields: object) -> Obj:
        observed = {"observedGeneration": self.generation, "conditions": self.conditions_with(states, now)}
        return self.status | compact(**fields) | observed
