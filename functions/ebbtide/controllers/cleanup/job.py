"""One invocation's share of a pass: claim the step that the marker names, work, and leave the next marker."""

import time

from ebbtide.common import logs
from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.common.times import parse_time
from ebbtide.controllers.cleanup import decide, status
from ebbtide.controllers.cleanup.copies.keeper import Keeper, Origin
from ebbtide.controllers.cleanup.objects.observe import CachedLookups
from ebbtide.controllers.cleanup.objects.view import ObjectView
from ebbtide.controllers.cleanup.observe import read_rule
from ebbtide.controllers.cleanup.passes import ceiling
from ebbtide.controllers.cleanup.passes.deleter import Deleter
from ebbtide.controllers.cleanup.passes.walk import Walk
from ebbtide.controllers.cleanup.rules.fallout import Fallout
from ebbtide.controllers.cleanup.rules.rule import Decision
from ebbtide.controllers.cleanup.settings import CleanupSettings
from ebbtide.kube.discovery import UnknownKind
from ebbtide.kube.errors import ApiError
from ebbtide.kube.objects import Obj
from ebbtide.resources.cleanup.records import CurrentPass, Progress
from ebbtide.resources.cleanup.view import CleanupPolicyView
from ebbtide.runtime.apply import Applier
from ebbtide.runtime.controller import Context, Key
from ebbtide.runtime.hints import Wake
from ebbtide.runtime.plan import Plan, Write
from ebbtide.runtime.warm import Warm

#: By pass. It spares a warm process listing a large namespace's owners at every step; no delete rests on it.
_warm = Warm[CachedLookups](8)


class _Superseded(Exception):
    """The policy was edited or deleted, or another invocation has the pass."""


def step(context: Context[CleanupSettings], applier: Applier, key: Key, data: Obj) -> Plan:
    progress, policy = Progress.read(data, "data.progress"), context.kube.read(CleanupPolicyView, *key)
    if policy is None:
        logs.info("the policy is gone", summary=progress.tally.summary(dry_run=False))
        return Plan()
    if (current := policy.current_pass) is None or current.progress.pass_id != progress.pass_id:
        return Plan()
    if progress.step == current.progress.step:  # Doubled, or back because its invocation died. The lease will tell.
        return Plan(markers=[Wake(decide.NAME, "", policy.name, parse_time(current.held_until))])
    if progress.step != current.progress.step + 1:
        return Plan()
    try:
        return _Step(context, applier, policy, current.model_copy(update={"progress": progress})).run()
    except _Superseded:
        # An edited policy gets this Event when its next pass starts.
        return Plan(events=[] if context.kube.get(policy.ref) else [status.interrupted_event(policy, progress.tally)])


class _Step:
    def __init__(
        self, context: Context[CleanupSettings], applier: Applier, policy: CleanupPolicyView, current: CurrentPass
    ) -> None:
        self._kube, self._settings, self._applier = context.kube, context.settings, applier
        self._policy, self._current = policy, current
        self._spec = policy.read_stored_spec()
        self._lease = self._settings.cleanup_lease

    def run(self) -> Plan:
        progress = self._current.progress
        lookups = _warm.take(progress.pass_id) or CachedLookups(self._kube)
        try:
            rule = read_rule(self._kube, self._spec, lookups, self._settings.home_namespace)
        except (BadInput, ApiError) as error:
            if isinstance(error, ApiError) and error.code != 403:
                raise
            reason = {UnknownKind: "UnknownKind", ApiError: "Forbidden"}.get(type(error), status.SPEC_INVALID)
            progress.tally.add_problem(reason, str(error))
            return self._end()
        self._lease += rule.wait_after_delete
        self._hold(self._current.spent)  # This claims the step.
        origin = Origin(self._policy.name, "the controller", self._settings.home_namespace)
        keeper, spent = Keeper(self._applier, self._spec.copies, origin, progress), self._current.spent
        deleter = Deleter(self._applier, self._spec, rule, lookups, progress, keeper, _Log(), self._hold, spent)
        pause = Walk(self._kube, deleter, progress).advance(self._settings.cleanup_pages, self._settings.cleanup_time)
        if not progress.done:
            _warm.keep(progress.pass_id, lookups)
        elif following := ceiling.after_count(progress, self._spec.max_deletes):
            progress = following
        else:
            return self._end()
        marker = decide.next_step(self._policy, progress, time.time() + pause if pause else None)
        return Plan(markers=[marker], reason=f"The pass goes on. {progress.tally.summary(dry_run=self._spec.dry_run)}")

    def _hold(self, spent: int) -> None:
        self._current.spent = spent
        self._write(status.during_pass(self._policy, self._current, time.time(), self._lease))

    def _end(self) -> Plan:
        now = time.time()
        last = self._current.finished(now, dry_run=self._spec.dry_run)
        then = decide.after_pass(self._policy, self._spec, last)
        self._write(status.after_pass(self._policy, last, now))
        return then

    def _write(self, new_status: Obj) -> None:
        """Succeeds only while the pass is as we left it. Its errors are not ApiErrors, which a walk would outlast."""
        try:
            while not self._try_write(new_status):
                fresh = self._kube.read(CleanupPolicyView, "", self._policy.name)
                if fresh is None or fresh.current_pass != self._policy.current_pass:
                    raise _Superseded
                if fresh == self._policy:
                    raise EbbtideError("the API server reports a conflict on a policy that has not changed")
                self._policy = fresh  # Only its labels or annotations changed.
        except ApiError as error:
            raise EbbtideError(f"could not record the pass's progress: {error}") from error

    def _try_write(self, new_status: Obj) -> bool:
        """Also if the status says so already, as only a write proves that the pass is still ours."""
        write = Write("status", self._policy.ref, new_status, self._policy.raw)
        try:
            self._policy = CleanupPolicyView(self._applier.write(write))
        except ApiError as error:
            if error.is_stale(write.ref):
                return False
            raise
        return True


class _Log:
    def on_match(self, name: str, outcome: str, reason: str, fallout: Fallout) -> None:
        logs.info("matched", target=name, outcome=outcome, reason=reason)

    def on_skip(self, obj: ObjectView, decision: Decision) -> None:
        """The status counts them."""
