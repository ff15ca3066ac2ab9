"""Decides what a node under pressure needs now. Each removal is entered in its ScratchPressure before it is made."""

from dataclasses import replace

from ebbtide.common.quantities import format_bytes
from ebbtide.common.times import format_time, parse_time
from ebbtide.controllers.scratch.eviction.observed import Observed
from ebbtide.controllers.scratch.eviction.ranking import STOP_TIMEOUT, Choice, choose
from ebbtide.controllers.scratch.eviction.view import evict, identity_of
from ebbtide.controllers.scratch.nodes.pressure import bytes_on, pressures
from ebbtide.controllers.scratch.nodes.usage import NodeUsage, PodUsage
from ebbtide.controllers.scratch.nodes.view import NodeView
from ebbtide.kube.errors import ApiError
from ebbtide.kube.objects import compact
from ebbtide.kube.view import View
from ebbtide.resources.kinds import SCRATCH_PRESSURE
from ebbtide.resources.scratch.schema import Policy, PressureStatus
from ebbtide.resources.scratch.view import VERSION_FORM, ScratchPressureView, Version
from ebbtide.runtime import plan
from ebbtide.runtime.plan import KubeEvent, Plan, Write

#: Of the reconciler, as markers store it.
NAME = "scratch-relief"
# The kubelet samples its disk every 10 to 15 seconds.
_REQUEUE_SECONDS = 15
_NONE_LEAVING = {"leaving": "", "workspace": ""}


def decide(observed: Observed) -> Plan:
    record, node, usage = observed.record, observed.node, observed.usage
    if node is None or usage is None or usage.policy is None:
        return Plan([plan.delete(record)] if record else [])
    if record is None:
        new = plan.create(SCRATCH_PRESSURE, SCRATCH_PRESSURE.new({"name": usage.name}, spec={}))
        return Plan([new], again=True) if pressures(usage) else Plan()
    return _UnderPressure(observed, record, node, usage, usage.policy).decide() if usage.is_known else Plan()


class _UnderPressure:
    """A node that has a ScratchPressure, a valid policy and stats."""

    def __init__(
        self, observed: Observed, record: ScratchPressureView, node: NodeView, usage: NodeUsage, policy: Policy
    ) -> None:
        self._now, self._protections = observed.now, observed.protections
        self._delete_is_stale = observed.delete_is_stale
        self._record, self._node, self._usage, self._policy = record, node, usage, policy
        self._status = record.status_under(policy)
        self._sample = format_time(usage.sampled_at or 0)
        self._is_fresh = self._sample > self._status.spent_sample
        self._pressures = pressures(usage, self._status.signals)

    def decide(self) -> Plan:
        if self._delete_is_stale:
            message = f"The Workspace of {self._status.pod} changed just before it was to be reclaimed, and stays."
            withdrawn = self._requeue(reason="Refused", message=message, **_NONE_LEAVING)
            return replace(withdrawn, events=[_warning(self._node, "Refused", message)])
        if self._status.leaving:
            # The sample that first lacks the pod may still count its bytes, so it is spent too.
            return self._wait() if self._is_leaving() else self._requeue(spent_sample=self._sample, **_NONE_LEAVING)
        if not self._is_fresh:
            return self._wait()
        if not self._pressures:
            return self._end()
        choice = choose(self._usage, self._protections, self._pressures, self._now, self._record)
        cause = f"On {self._usage.name}, {choice.pressure} (ScratchPolicy {self._policy.name})."
        if (pod := choice.pod) is None:
            return self._report("NothingToEvict", f"{cause} No pod goes, as {choice.obstacle}.")
        idle, mode = self._protections.idle.get(pod.uid), self._policy.spec.mode
        figures = f"{cause} {_describe(pod, choice)}"
        if mode == "EvictPods" or (idle and mode == "ReclaimWorkspaces"):
            return self._remove(pod, figures)
        reason, verb = ("WouldReclaim", "reclaim its idle workspace") if idle else ("WouldEvict", "evict it")
        return self._report(reason, f"{figures} In a mode other than {mode}, the policy would {verb}.", str(pod))

    def _is_leaving(self) -> bool:
        pod = next((pod for pod in self._usage.pods if pod.uid == self._status.leaving), None)
        # The pod's time is by the API server's clock. If that is behind ours, we must wait all the same.
        return pod is not None and self._now < max(pod.gone_by or 0, parse_time(self._status.told_at)) + STOP_TIMEOUT

    def _remove(self, pod: PodUsage, figures: str) -> Plan:
        about: View
        if idle := self._protections.idle.get(pod.uid):
            # An assignment changes the Workspace's version, so this delete cannot hit one that has become busy.
            reason, removal, about = "WorkspaceReclaimed", plan.delete(idle.workspace), idle.stack
            version = VERSION_FORM.encode(Version(idle.workspace.uid, idle.workspace.resource_version))
            message = f"{figures} Its workspace was idle, and is reclaimed until the Stack's next run."
        else:
            about = identity_of(pod)
            reason, removal, version = "Evicted", evict(about), ""
            message = f"{figures} It is evicted."
        entry = self._requeue(
            reason=reason,
            message=message,
            pod=str(pod),
            leaving=pod.uid,
            told_at=format_time(self._now),
            spent_sample=self._sample,
            workspace=version,
        )

        def if_refused(write: Write, error: ApiError) -> Plan:
            if write.ref != removal.ref:
                raise error
            return self._refused(pod, f"{figures} The API server refused to remove it: {error}")

        events = [_warning(each, reason, message) for each in (about, self._node)]
        return replace(entry, writes=[*entry.writes, removal], events=events, if_refused=if_refused)

    def _refused(self, pod: PodUsage, message: str) -> Plan:
        others = {each.uid for each in self._usage.pods} - {pod.uid}
        refused = [*(uid for uid in self._status.refused if uid in others), pod.uid]
        writes = self._set(reason="Refused", message=message, pod=str(pod), refused=refused, spent_sample=self._sample)
        return Plan(writes, [_warning(self._node, "Refused", message)])

    def _report(self, reason: str, message: str, pod: str = "") -> Plan:
        """The figures change with every sample, so they alone cause no write."""
        old = self._status
        if (old.policy, old.signals, old.reason, old.pod) == (self._policy.name, self._signals, reason, pod):
            return Plan()
        return Plan(self._set(reason=reason, message=message, pod=pod), [_warning(self._node, reason, message)])

    def _end(self) -> Plan:
        used, allocatable = (format_bytes(figure or 0) for figure in (self._usage.used, self._usage.allocatable))
        relieved = KubeEvent(self._node, "ScratchRelieved", f"Pods use {used} of {allocatable} allocatable.")
        return Plan([plan.delete(self._record)], [relieved] if self._status.signals else [])

    def _wait(self) -> Plan:
        """A timer is armed anew only once the last has run out. Stats that stand still are left to the resync."""
        at = self._status.look_again_at
        if not at or self._now < parse_time(at):
            return Plan(requeue_at=parse_time(at) if at else None)
        return self._requeue() if self._status.leaving else Plan()

    def _requeue(self, **changes: object) -> Plan:
        at = int(self._now) + _REQUEUE_SECONDS
        return Plan(self._set(look_again_at=format_time(at), **changes), requeue_at=at)

    def _set(self, **changes: object) -> list[Write]:
        known = {"policy": self._policy.name, "signals": self._signals}
        status = PressureStatus.model_validate(self._status.model_dump() | known | changes)
        return plan.set_status(self._record, compact(**status.model_dump(by_alias=True)))

    @property
    def _signals(self) -> list[str]:
        """Only a sample that counts can end one."""
        counts = self._is_fresh and not self._status.leaving
        return [pressure.signal for pressure in self._pressures] if counts else self._status.signals


def _warning(about: View, reason: str, message: str) -> KubeEvent:
    return KubeEvent(about, f"Scratch{reason}", message, warning=True)


def _describe(pod: PodUsage, choice: Choice) -> str:
    size = format_bytes(bytes_on(pod, choice.pressure.signal))
    return "; ".join([f"Pod {pod} uses {size} and requests {format_bytes(pod.request)}", *pod.over_limit[:2]]) + "."
