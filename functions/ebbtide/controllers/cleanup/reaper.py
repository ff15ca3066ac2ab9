"""Judges one object and acts on the verdict. Every delete passes through here."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from ebbtide.common.errors import BadInput
from ebbtide.controllers.cleanup import tally
from ebbtide.controllers.cleanup.facts import Facts, FreshFacts
from ebbtide.controllers.cleanup.janitor import NOTIFIED
from ebbtide.controllers.cleanup.rule import Rule, Verdict
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import Kind
from ebbtide.kube.objects import Obj
from ebbtide.kube.view import View
from ebbtide.resources import names
from ebbtide.resources.cleanup.schema import CleanupSpec, Progress, Tally
from ebbtide.runtime import plan
from ebbtide.runtime.apply import Applier
from ebbtide.runtime.plan import KubeEvent

BATCH = 25
_KEPT_DEPENDENT = "KeptDependent"
_FAILURES_ALWAYS_BORNE = 100


@dataclass
class Reaper:
    applier: Applier
    spec: CleanupSpec
    rule: Rule
    facts: Facts
    progress: Progress
    #: Hears of each object that matched: its name, what became of it, and why.
    tell: Callable[[str, str, str], None]
    #: Records how many deletes may have been made. It raises if the sweep is no longer ours to go on with.
    account: Callable[[int], None] = lambda spent: None
    spent: int = 0
    _batch: FreshFacts | None = None
    _batch_left: int = 0

    @property
    def tally(self) -> Tally:
        return self.progress.tally

    def handle(self, kind: Kind, obj: Obj) -> None:
        """Raises ApiError, with nothing counted, if the object must be handled again."""
        try:
            verdict = self.rule.verdict(kind, obj, time.time(), self.facts)
            verdict = self._objection(obj, verdict) or verdict
        except ApiError as error:
            if error.code != 403:
                raise
            tally.blame(self.tally, "Forbidden", str(error))
            verdict = Verdict("keep", "Forbidden")
        name = tally.name_of(kind, obj)
        if verdict.action == "keep":
            tally.skip(self.tally, verdict.reason)
            if verdict.detail:
                tally.note(self.tally.warnings, f"{name}: {verdict.detail}")
        if verdict.action != "keep" or verdict.reason == _KEPT_DEPENDENT:
            if self.progress.counting:
                self.progress.has_work = True
            else:
                self.tell(name, self._outcome(kind, obj, verdict), verdict.detail)
        if verdict.action == "delete":
            self.tally.matched += 1
            tally.note(self.tally.examples, f"{name}: {verdict.detail}")
        self.tally.scanned += 1

    def settle(self) -> None:
        """Gives back what the batch did not use."""
        if self._batch:
            self._batch, self._batch_left = None, 0
            self.account(self.spent)

    def _objection(self, obj: Obj, verdict: Verdict, *, fresh: bool = False) -> Verdict | None:
        if verdict.action != "delete":
            return None
        kept = self.facts.cascade(obj["metadata"].get("namespace", ""), fresh=fresh).kept_with(obj)
        return Verdict("keep", _KEPT_DEPENDENT, f"{kept} has {names.KEEP}, and would go with it") if kept else None

    def _outcome(self, kind: Kind, obj: Obj, verdict: Verdict) -> str:
        if verdict.action == "keep":
            return f"skipped ({verdict.reason})"
        if verdict.action == "delete":
            spent = self.tally.matched if self.spec.dry_run else self.spent  # A dry run spends nothing.
            deleted = spent if self.spec.dry_run else self.tally.deleted  # `spent` also has forfeited batches.
            if self.progress.allowed is not None and deleted >= self.progress.allowed:
                return self._spare(self.tally.failure or "NotCounted")
            if spent >= self.spec.max_deletes:
                return self._spare("MaxDeletes")
        if self.spec.dry_run:
            return f"would {verdict.action}"
        if self.tally.failed >= max(self.spec.max_deletes, _FAILURES_ALWAYS_BORNE):
            return self._spare("TooManyFailures")
        try:
            # The slow reading comes first, so that the others are still fresh at the delete.
            objection = self._objection(obj, verdict, fresh=True)
            confirmed = objection or self.rule.verdict(kind, obj, time.time(), self._fresh_facts())
            if confirmed.action != verdict.action:
                return self._spare(confirmed.reason)
            return self._act(kind, obj, verdict)
        except (ApiError, BadInput) as error:
            code = error.code if isinstance(error, ApiError) else None
            if code == 429:
                raise
            self.tally.failed += 1
            tally.blame(
                self.tally, "Forbidden" if code == 403 else "DeleteFailed", f"{tally.name_of(kind, obj)}: {error}"
            )
            return f"failed ({str(error)[:200]})"

    def _fresh_facts(self) -> FreshFacts:
        if self._batch is None or not self._batch_left:
            self.account(min(self.spent + BATCH, self.spec.max_deletes))
            self._batch, self._batch_left = FreshFacts(self.applier.kube, self.facts), BATCH
        self._batch, self._batch_left = self._batch.renewed(), self._batch_left - 1
        return self._batch

    def _act(self, kind: Kind, obj: Obj, verdict: Verdict) -> str:
        deletes = verdict.action == "delete"
        write = (
            plan.delete(View(obj, kind))
            if deletes
            else plan.patch_metadata(View(obj, kind), annotations={NOTIFIED: "yes"})
        )
        try:
            self.applier.write(write)
        except ApiError as error:
            if error.code == 409 or error.is_absence_of(write.ref):
                return self._spare("Changed" if error.code == 409 else "AlreadyGone")
            self.spent += deletes and not 400 <= error.code < 500  # Short of a refusal, it may have taken effect.
            raise
        if self.rule.announces:
            self.applier.record(
                KubeEvent(View(obj, kind), verdict.reason, f"{kind.name} {write.ref.name} {verdict.detail}")
            )
        if deletes:
            self.spent, self.tally.deleted = self.spent + 1, self.tally.deleted + 1
            return "deleted"
        self.tally.notified += 1
        return "notified"

    def _spare(self, reason: str) -> str:
        tally.skip(self.tally, reason)
        return f"skipped ({reason})"
