"""Applies the rule to one object, and acts on the decision. Every delete goes through here."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from ebbtide.common.errors import BadInput
from ebbtide.controllers.cleanup.objects.observe import CachedLookups, FreshLookups
from ebbtide.controllers.cleanup.objects.view import ObjectView
from ebbtide.controllers.cleanup.passes import ceiling
from ebbtide.controllers.cleanup.rules.janitor import NOTIFIED
from ebbtide.controllers.cleanup.rules.rule import Decision, Rule, keep
from ebbtide.kube.errors import ApiError
from ebbtide.resources import names
from ebbtide.resources.cleanup.records import Progress
from ebbtide.resources.cleanup.schema import CleanupSpec
from ebbtide.runtime import plan
from ebbtide.runtime.apply import Applier
from ebbtide.runtime.plan import KubeEvent

#: Deletes are entered in the status this many at a time, before they are made.
_BATCH = 25
_KEPT_DEPENDENT = "KeptDependent"


@dataclass
class Deleter:
    applier: Applier
    spec: CleanupSpec
    rule: Rule
    lookups: CachedLookups
    progress: Progress
    #: Is given each object that matched: its name, what became of it, and why.
    on_match: Callable[[str, str, str], None]
    #: Records how many deletes may have been made. It raises if the pass is no longer ours to go on with.
    record_spent: Callable[[int], None] = lambda spent: None
    spent: int = 0
    _batch: FreshLookups | None = None
    _batch_left: int = 0

    def handle(self, obj: ObjectView) -> None:
        """Raises ApiError, with nothing counted, if the object must be handled again."""
        decision, tally = self._decide(obj), self.progress.tally
        if decision.action == "keep":
            tally.add_skipped(decision.reason)
            if decision.detail:
                tally.add_warning(f"{obj.full_name}: {decision.detail}")
        if decision.action != "keep" or decision.reason == _KEPT_DEPENDENT:
            if self.progress.counting:
                self.progress.has_work = True
            else:
                self.on_match(obj.full_name, self._carry_out(obj, decision), decision.detail)
        if decision.action == "delete":
            tally.add_match(f"{obj.full_name}: {decision.detail}")
        tally.scanned += 1

    def end_batch(self) -> None:
        """Gives back what the batch did not use."""
        if self._batch:
            self._batch, self._batch_left = None, 0
            self.record_spent(self.spent)

    def _decide(self, obj: ObjectView) -> Decision:
        try:
            decision = self.rule.decide(obj, time.time(), self.lookups)
            return self._kept_dependent(obj, decision) or decision
        except ApiError as error:
            if error.code != 403:
                raise
            self.progress.tally.add_problem("Forbidden", str(error))
            return keep("Forbidden")

    def _kept_dependent(self, obj: ObjectView, decision: Decision, *, fresh: bool = False) -> Decision | None:
        """Overrules a delete that would take a kept object along."""
        if decision.action != "delete":
            return None
        kept = self.lookups.cascade(obj.namespace, fresh=fresh).kept_with(obj)
        return Decision("keep", _KEPT_DEPENDENT, f"{kept} has {names.KEEP}, and would go with it") if kept else None

    def _carry_out(self, obj: ObjectView, decision: Decision) -> str:
        """Returns the outcome, in words."""
        tally = self.progress.tally
        if decision.action == "keep":
            return f"skipped ({decision.reason})"
        if decision.action == "delete" and (limit := ceiling.limit_reached(self.progress, self.spec, self.spent)):
            return self._skip(limit)
        if self.spec.dry_run:
            return f"would {decision.action}"
        if ceiling.has_failed_too_often(tally, self.spec):
            return self._skip("TooManyFailures")
        try:
            confirmed = self._decide_afresh(obj, decision)
            return self._write(obj, decision) if confirmed.action == decision.action else self._skip(confirmed.reason)
        except (ApiError, BadInput) as error:
            code = error.code if isinstance(error, ApiError) else None
            if code == 429:
                raise
            tally.failed += 1
            tally.add_problem("Forbidden" if code == 403 else "DeleteFailed", f"{obj.full_name}: {error}")
            return f"failed ({str(error)[:200]})"

    def _decide_afresh(self, obj: ObjectView, earlier: Decision) -> Decision:
        """The slow reading comes first, so that the others are still fresh at the delete."""
        if kept := self._kept_dependent(obj, earlier, fresh=True):
            return kept
        return self.rule.decide(obj, time.time(), self._next_in_batch())

    def _next_in_batch(self) -> FreshLookups:
        if self._batch is None or not self._batch_left:
            self.record_spent(min(self.spent + _BATCH, self.spec.max_deletes))
            self._batch, self._batch_left = FreshLookups(self.applier.kube, self.lookups), _BATCH
        self._batch, self._batch_left = self._batch.renewed(), self._batch_left - 1
        return self._batch

    def _write(self, obj: ObjectView, decision: Decision) -> str:
        deletes = decision.action == "delete"
        write = plan.delete(obj) if deletes else plan.patch_metadata(obj, annotations={NOTIFIED: "yes"})
        try:
            self.applier.write(write)
        except ApiError as error:
            if error.is_stale(write.ref):
                return self._skip("Changed" if error.code == 409 else "AlreadyGone")
            if deletes and not 400 <= error.code < 500:  # Short of a refusal, it may have taken effect.
                self.spent += 1
            raise
        if self.rule.announces:
            self.applier.record(KubeEvent(obj, decision.reason, f"{obj.kind.name} {obj.name} {decision.detail}"))
        if deletes:
            self.spent += 1
            self.progress.tally.deleted += 1
            return "deleted"
        self.progress.tally.notified += 1
        return "notified"

    def _skip(self, reason: str) -> str:
        self.progress.tally.add_skipped(reason)
        return f"skipped ({reason})"
