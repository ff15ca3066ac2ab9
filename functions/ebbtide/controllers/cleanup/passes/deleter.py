"""Applies the rule to one object, and acts on the decision. Every delete goes through here."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

from ebbtide.common.errors import BadInput
from ebbtide.common.times import format_time
from ebbtide.controllers.cleanup.copies.keeper import Copy, Keeper, NotCopied
from ebbtide.controllers.cleanup.objects.cascade import Dependent
from ebbtide.controllers.cleanup.objects.observe import CachedLookups, FreshLookups, read_whole
from ebbtide.controllers.cleanup.objects.view import ObjectView
from ebbtide.controllers.cleanup.passes import ceiling
from ebbtide.controllers.cleanup.rules.fallout import KEPT_DEPENDENT, NOT_DESTROYED, Fallout
from ebbtide.controllers.cleanup.rules.janitor import NOTIFIED
from ebbtide.controllers.cleanup.rules.rule import IN_USE, Decision, Rule, keep
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import NAMESPACE
from ebbtide.resources.cleanup.records import Progress
from ebbtide.resources.cleanup.schema import CleanupSpec
from ebbtide.resources.kinds import STACK
from ebbtide.resources.stack.view import StackView
from ebbtide.runtime import plan
from ebbtide.runtime.apply import Applier
from ebbtide.runtime.plan import KubeEvent, Write

#: Deletes are entered in the status this many at a time, before they are made.
_BATCH = 25
_NO_FALLOUT = Fallout()


class Listener(Protocol):
    def on_match(self, name: str, outcome: str, reason: str, fallout: Fallout) -> None:
        """For each object that met the conditions."""

    def on_skip(self, obj: ObjectView, decision: Decision) -> None:
        """For each of the others, while they are counted."""


class _Skipped(Exception):
    """With the reason. The write has surely not taken effect."""


@dataclass
class Deleter:
    applier: Applier
    spec: CleanupSpec
    rule: Rule
    lookups: CachedLookups
    progress: Progress
    keeper: Keeper
    listener: Listener
    #: Records how many deletes may have been made. It raises if the pass is no longer ours to go on with.
    record_spent: Callable[[int], None] = lambda spent: None
    spent: int = 0
    _batch: FreshLookups | None = None
    _batch_left: int = 0

    def handle(self, obj: ObjectView) -> None:
        """Raises ApiError, with nothing counted, if the object must be handled again."""
        (decision, fallout), tally = self._decide(obj), self.progress.tally
        if decision.action == "keep":
            tally.add_skipped(decision.reason)
            if decision.detail and decision.reason != IN_USE:
                tally.add_warning(f"{obj.full_name}: {decision.detail}")
        if decision.action == "keep" and decision.reason not in (KEPT_DEPENDENT, NOT_DESTROYED):
            if self.progress.counting:
                self.listener.on_skip(obj, decision)
        elif self.progress.counting:
            self.progress.has_work = True
        else:
            self.listener.on_match(obj.full_name, self._carry_out(obj, decision), decision.detail, fallout)
        if decision.action == "delete":
            tally.add_match(f"{obj.full_name}: {decision.detail}")
        tally.scanned += 1

    def end_batch(self) -> None:
        """Gives back what the batch did not use."""
        if self._batch:
            self._batch, self._batch_left = None, 0
            self.record_spent(self.spent)

    def _decide(self, obj: ObjectView) -> tuple[Decision, Fallout]:
        if self.progress.is_early and obj.uid not in self.progress.awaited:  # Or `maxDeletes` would pace nothing.
            return keep("NotDue"), _NO_FALLOUT
        try:
            if (decision := self.rule.decide(obj, time.time(), self.lookups)).action != "delete":
                return decision, _NO_FALLOUT
            fallout = self._fallout(obj)
            return (obstacle, _NO_FALLOUT) if (obstacle := fallout.obstacle()) else (decision, fallout)
        except ApiError as error:
            if error.code != 403:
                raise
            self.progress.tally.add_problem("Forbidden", str(error))
            return keep("Forbidden"), _NO_FALLOUT

    def _fallout(self, obj: ObjectView, *, fresh: bool = False) -> Fallout:
        dependents = self.lookups.cascade(obj.namespace, fresh=fresh).going_with(obj)
        everything: list[ObjectView | Dependent] = [obj, *dependents]
        namespaces = {each.name for each in everything if each.kind == NAMESPACE}
        stacks = [each for each in dependents if each.kind == STACK and each.namespace in namespaces]
        return Fallout(dependents, [StackView(each.raw) for each in read_whole(self.applier.kube, stacks)])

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
            return self._delete(obj, decision) if decision.action == "delete" else self._notify(obj, decision)
        except _Skipped as skipped:
            return self._skip(str(skipped))
        except (ApiError, BadInput, NotCopied) as error:
            code = error.code if isinstance(error, ApiError) else None
            if isinstance(error, ApiError) and error.asks_for_pause:
                raise
            tally.failed += 1
            reason = error.reason if isinstance(error, NotCopied) else "Forbidden" if code == 403 else "DeleteFailed"
            tally.add_problem(reason, f"{obj.full_name}: {error}")
            return f"failed ({str(error)[:200]})"

    def _notify(self, obj: ObjectView, decision: Decision) -> str:
        self._confirm(obj, decision, self._next_in_batch())
        self._write(plan.patch_metadata(obj, annotations={NOTIFIED: "yes"}))
        self._announce(obj, decision)
        self.progress.tally.notified += 1
        return "notified"

    def _delete(self, obj: ObjectView, decision: Decision) -> str:
        """The slow reading and the copy come first, so that the other readings are still fresh at the delete."""
        fallout = self._fallout(obj, fresh=True)
        if obstacle := fallout.obstacle():
            raise _Skipped(obstacle.reason)
        if fallout.stacks:
            return self._destroy_first(obj, decision, fallout)
        batch = self._next_in_batch()
        with self._copies() as unused:
            unused[obj.uid] = self._copy(obj, fallout.dependents, decision.detail)
            self._confirm(obj, decision, batch)
            self._delete_copied(plan.delete(obj), obj.uid, unused)
        self._announce(obj, decision)
        self.progress.tally.deleted += 1
        return "deleted"

    def _destroy_first(self, obj: ObjectView, decision: Decision, fallout: Fallout) -> str:
        """A later pass goes on, once the Stacks are gone."""
        tally, stacks = self.progress.tally, fallout.stacks
        living = [ObjectView(each.raw, STACK) for each in stacks if not each.is_deleting]
        if living and obj.uid in self.progress.awaited:  # It would be destroyed and applied, again and again.
            remedy = "stop what makes it, and delete it"
            tally.add_problem(
                "StackRecreated", f"{obj.full_name} has expired, but {living[0].full_name} is new; {remedy}"
            )
        else:
            if living:
                self._delete_stacks(obj, decision, fallout, living)
            since = format_time(max(each.deleted_at or time.time() for each in stacks))
            tally.destroying_since = max(tally.destroying_since, since)
            tally.add_warning(
                f"{obj.full_name} goes in a later pass, once its Stacks are gone, such as {stacks[0].name}"
            )
        tally.add_awaiting(obj.uid)
        return "awaits destroy"

    def _delete_stacks(self, obj: ObjectView, decision: Decision, fallout: Fallout, stacks: list[ObjectView]) -> None:
        """Together, so that they are destroyed in reverse order; and only if `obj` could be copied and deleted now."""
        batch, reason = self._next_in_batch(), f"it goes before {obj.full_name}: {decision.detail}"
        cascade, staying = (
            self.lookups.cascade(obj.namespace),
            [each for each in fallout.dependents if not each.kept_by],
        )
        with self._copies() as unused:
            for each in stacks:
                unused[each.uid] = self._copy(each, cascade.going_with(each), reason, obj.uid)
            unused[obj.uid] = self._copy(obj, staying, decision.detail)
            self._confirm(obj, decision, batch)
            self._write(plan.delete(obj, as_trial=True))
            for each in stacks:  # The delete of one may change the status of the next.
                self._delete_copied(plan.delete_any_version(each), each.uid, unused, counts=each is stacks[0])
        self.progress.destroys += 1

    @contextmanager
    def _copies(self) -> Iterator[dict[str, Copy]]:
        """By UID. Those that are still in it at the end are discarded."""
        unused: dict[str, Copy] = {}
        try:
            yield unused
        finally:
            for copy in unused.values():
                self.keeper.discard(copy)

    def _copy(self, obj: ObjectView, dependents: Sequence[Dependent], reason: str, precedes: str | None = None) -> Copy:
        if (copy := self.keeper.keep(obj, dependents, reason, precedes)) is None:
            raise _Skipped("Changed")
        return copy

    def _delete_copied(self, write: Write, uid: str, unused: dict[str, Copy], *, counts: bool = True) -> None:
        """Short of a refusal, a delete may have taken effect. It then keeps its copy, and counts."""
        copy, self.spent = unused.pop(uid), self.spent + counts
        try:
            self._write(write)
        except (_Skipped, ApiError) as error:
            if isinstance(error, _Skipped) or error.had_no_effect:
                unused[uid], self.spent = copy, self.spent - counts
            raise

    def _next_in_batch(self) -> FreshLookups:
        if self._batch is None or not self._batch_left:
            self.record_spent(min(self.spent + _BATCH, self.spec.max_deletes))
            self._batch, self._batch_left = FreshLookups(self.applier.kube, self.lookups), _BATCH
        self._batch_left -= 1
        return self._batch

    def _confirm(self, obj: ObjectView, earlier: Decision, batch: FreshLookups) -> None:
        self._batch = batch.renewed()
        if (decision := self.rule.decide(obj, time.time(), self._batch)).action != earlier.action:
            raise _Skipped(decision.reason)

    def _write(self, write: Write) -> None:
        try:
            self.applier.write(write)
        except ApiError as error:
            if error.is_stale(write.ref):
                raise _Skipped("Changed" if error.code == 409 else "AlreadyGone") from error
            raise

    def _announce(self, obj: ObjectView, decision: Decision) -> None:
        if self.rule.announces:
            self.applier.record(KubeEvent(obj, decision.reason, f"{obj.kind.name} {obj.name} {decision.detail}"))

    def _skip(self, reason: str) -> str:
        self.progress.tally.add_skipped(reason)
        return f"skipped ({reason})"
