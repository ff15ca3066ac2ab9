"""One invocation's share of a sweep: claim the step that the marker names, work, and leave the next marker."""

import time

from ebbtide.common import logs
from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.common.times import parse_time
from ebbtide.controllers.cleanup import ceiling, schedule, tally
from ebbtide.controllers.cleanup.facts import Facts
from ebbtide.controllers.cleanup.prepare import prepare
from ebbtide.controllers.cleanup.reaper import Reaper
from ebbtide.controllers.cleanup.settings import CleanupSettings
from ebbtide.controllers.cleanup.walk import Walk
from ebbtide.kube.discovery import UnknownKind
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import Ref
from ebbtide.kube.objects import Obj
from ebbtide.resources.cleanup.schema import CleanupSpec, CurrentSweep, Progress
from ebbtide.resources.kinds import CLEANUP_POLICY
from ebbtide.runtime.apply import Applier
from ebbtide.runtime.controller import Context, Key
from ebbtide.runtime.hints import Wake
from ebbtide.runtime.plan import Plan, Write
from ebbtide.runtime.warm import Warm

#: By sweep. It spares a warm process listing a large namespace's owners at every step; no delete rests on it.
_warm = Warm[Facts](8)


class _Superseded(Exception):
    """The policy was edited or deleted, or another invocation has the sweep."""


def resume(context: Context[CleanupSettings], applier: Applier, key: Key, data: Obj) -> Plan:
    ref = CLEANUP_POLICY.ref(*key)
    progress, policy = Progress.read(data, "data.progress"), context.kube.get(ref)
    sweep = schedule.current_sweep(policy)
    if policy is None:
        logs.info("the policy is gone", summary=tally.summary(progress.tally, dry_run=False))
    if policy is None or sweep is None or sweep.progress.sweep != progress.sweep:
        return Plan()
    if progress.step == sweep.progress.step:  # Doubled, or back because its invocation died. The lease will tell.
        return Plan(markers=[Wake(schedule.NAME, "", ref.name, parse_time(sweep.held_until))])
    if progress.step != sweep.progress.step + 1:
        return Plan()
    try:
        return _Step(context, applier, ref, policy, sweep.model_copy(update={"progress": progress})).run()
    except _Superseded:
        # An edited policy gets this Event when its next sweep starts.
        return Plan(events=[] if context.kube.get(ref) else schedule.interrupted(policy, progress.tally))


class _Step:
    def __init__(
        self, context: Context[CleanupSettings], applier: Applier, ref: Ref, policy: Obj, sweep: CurrentSweep
    ) -> None:
        self._kube, self._settings, self._applier, self._ref = context.kube, context.settings, applier, ref
        self._policy, self._sweep = policy, sweep
        self._spec = CleanupSpec.read(policy["spec"], "spec")
        self._lease = self._settings.cleanup_lease

    def run(self) -> Plan:
        progress = self._sweep.progress
        facts = _warm.take(progress.sweep) or Facts(self._kube)
        try:
            rule = prepare(self._kube, self._spec, facts)
        except (BadInput, ApiError) as error:
            if isinstance(error, ApiError) and error.code != 403:
                raise
            reason = {UnknownKind: "UnknownKind", ApiError: "Forbidden"}.get(type(error), "SpecInvalid")
            tally.blame(progress.tally, reason, str(error))
            return self._end()
        self._lease += rule.wait_after_delete
        self._hold(self._sweep.spent)
        reaper = Reaper(self._applier, self._spec, rule, facts, progress, _log, self._hold, self._sweep.spent)
        pause = Walk(self._kube, reaper, progress).advance(self._settings.cleanup_pages, self._settings.cleanup_time)
        if not progress.done:
            _warm.keep(progress.sweep, facts)
        elif following := ceiling.after_count(progress, self._spec.max_deletes):
            progress = following
        else:
            return self._end()
        return Plan(markers=[schedule.marker(self._policy, progress, time.time() + pause if pause else None)])

    def _hold(self, spent: int) -> None:
        self._sweep.spent = spent
        self._write(schedule.holding(self._policy, self._sweep, time.time(), self._lease))

    def _end(self) -> Plan:
        status, then = schedule.ended(self._policy, self._spec, self._sweep, time.time())
        self._write(status)
        return then

    def _write(self, status: Obj) -> None:
        """Succeeds only while the sweep is as we left it. Its errors are not ApiErrors, which a walk would outlast."""
        try:
            while not self._try_write(status):
                fresh = self._kube.get(self._ref)
                if fresh is None or schedule.current_sweep(fresh) != schedule.current_sweep(self._policy):
                    raise _Superseded
                if fresh == self._policy:
                    raise EbbtideError("the API server reports a conflict on a policy that has not changed")
                self._policy = fresh  # Only its labels or annotations changed.
        except ApiError as error:
            raise EbbtideError(f"could not record the sweep's progress: {error}") from error

    def _try_write(self, status: Obj) -> bool:
        try:
            self._policy = self._applier.write(Write("status", self._ref, status, self._policy))
        except ApiError as error:
            if error.code == 409 or error.is_absence_of(self._ref):
                return False
            raise
        return True


def _log(name: str, outcome: str, reason: str) -> None:
    logs.info("matched", target=name, outcome=outcome, reason=reason)
