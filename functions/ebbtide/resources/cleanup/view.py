"""A CleanupPolicy as code reads it."""

from dataclasses import dataclass

from ebbtide.common.errors import BadInput
from ebbtide.kube.kinds import Kind
from ebbtide.kube.objects import Obj
from ebbtide.kube.view import View
from ebbtide.resources.cleanup.records import CurrentPass, LastPass, Totals
from ebbtide.resources.cleanup.schema import CleanupSpec
from ebbtide.resources.kinds import CLEANUP_POLICY
from ebbtide.resources.narrowing import written_spec


@dataclass(frozen=True)
class CleanupPolicyView(View):
    """A pass changes its records in place, so each is parsed anew for whoever asks."""

    kind: Kind = CLEANUP_POLICY

    @property
    def written(self) -> Obj:
        """The whole spec as it was written, to notice any change."""
        return written_spec(self.raw)

    def read_spec(self) -> CleanupSpec:
        """Raises BadInput, also for an empty field that kubectl has dropped."""
        return CleanupSpec.read(self.written, "spec")

    def read_stored_spec(self) -> CleanupSpec:
        """For a pass that has begun. Unlike `read_spec`, this cannot change within one generation."""
        return CleanupSpec.read(self.raw["spec"], "spec")

    @property
    def unfinished_pass(self) -> CurrentPass | None:
        """The pass that the status names, even one that an edit has stopped."""
        found = self.status.get("currentSweep")
        return CurrentPass.model_validate(found) if found else None

    @property
    def current_pass(self) -> CurrentPass | None:
        """None once the policy has been edited or deleted, which is how its pass stops."""
        found = None if self.is_deleting else self.unfinished_pass
        return found if found and found.generation == self.generation else None

    @property
    def last_pass(self) -> LastPass | None:
        found = self.status.get("lastSweep")
        return LastPass.model_validate(found) if found else None

    @property
    def totals(self) -> Totals:
        return Totals.model_validate(self.status.get("totals") or {})

    @property
    def state(self) -> tuple[str, str]:
        """With the problem, if there is one."""
        last, stalled = self.last_pass, self.condition("Stalled")
        try:
            self.read_spec()
        except BadInput as error:
            return "Stalled", str(error)
        if self.is_observed and stalled and stalled.status:
            return "Stalled", last.problems[0] if last and last.problems else stalled.message
        if self.current_pass:
            return "Sweeping", ""
        return "Ready" if last and self.is_observed else "Pending", ""
