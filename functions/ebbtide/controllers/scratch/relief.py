"""Decides what a node under pressure needs now. Each removal is entered in the node's record before it is made."""

from dataclasses import replace

from ebbtide.common.quantities import format_bytes
from ebbtide.common.times import format_time, parse_time
from ebbtide.controllers.scratch.observe import Seen, past_of, status_of, version_of
from ebbtide.controllers.scratch.order import PATIENCE, Choice, choose
from ebbtide.controllers.scratch.pressure import is_known, pressures, weight
from ebbtide.controllers.scratch.usage import NodeUsage, PodUsage
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import NODE, POD
from ebbtide.kube.objects import Obj, compact
from ebbtide.kube.view import View
from ebbtide.resources.kinds import SCRATCH_PRESSURE, STACK, WORKSPACE
from ebbtide.resources.scratch.schema import Policy, PressureStatus
from ebbtide.runtime import plan
from ebbtide.runtime.plan import KubeEvent, Plan, Write

NAME = "scratch-relief"
# The kubelet samples its disk every 10 to 15 seconds.
_LOOK_AGAIN = 15
_NOBODY = {"leaving": "", "workspace": ""}


def decide(seen: Seen) -> Plan:
    record, node, usage = seen.record, seen.node, seen.usage
    if node is None or usage is None or usage.policy is None:
        return Plan([plan.delete(View(record, SCRATCH_PRESSURE))] if record else [])
    if record is None:
        new = plan.create(SCRATCH_PRESSURE, SCRATCH_PRESSURE.new({"name": usage.name}, spec={}))
        return Plan([new], again=True) if pressures(usage) else Plan()
    return _Relief(seen, record, node, usage, usage.policy).decide() if is_known(usage) else Plan()


class _Relief:
    def __init__(self, seen: Seen, record: Obj, node: Obj, usage: NodeUsage, policy: Policy) -> None:
        self._now, self._guards, self._record, self._node = seen.now, seen.guards, record, node
        self._usage, self._policy, self._status = usage, policy, status_of(record, policy)
        self._sample = format_time(usage.sampled_at or 0)
        self._found, self._defeated = pressures(usage, self._status.signals), seen.defeated

    def decide(self) -> Plan:
        if self._defeated:
            words = f"The Workspace of {self._status.pod} changed just before it was to be reclaimed, and stays."
            taken_back = self._follow(reason="Refused", message=words, **_NOBODY)
            return replace(taken_back, events=[self._notice("Refused", words)])
        if self._status.leaving:
            # The sample that first lacks the pod may still count its bytes, so it is spent too.
            return self._wait() if self._is_leaving() else self._follow(spent_sample=self._sample, **_NOBODY)
        if self._sample <= self._status.spent_sample:
            return self._wait()
        if not self._found:
            return self._end()
        choice = choose(self._usage, self._guards, self._found, self._now, past_of(self._record))
        if (pod := choice.pod) is None:
            return self._say("NothingToEvict", f"{self._why(choice)} No pod goes, as {choice.obstacle}.")
        idle, mode = self._guards.idle.get(pod.uid), self._policy.spec.mode
        numbers = f"{self._why(choice)} {_about(pod, choice)}"
        if mode == "EvictPods" or (idle and mode == "ReclaimWorkspaces"):
            return self._remove(pod, numbers)
        reason, verb = ("WouldReclaim", "reclaim its idle workspace") if idle else ("WouldEvict", "evict it")
        return self._say(reason, f"{numbers} In a mode other than {mode}, the policy would {verb}.", pod)

    def _is_leaving(self) -> bool:
        pod = next((pod for pod in self._usage.pods if pod.uid == self._status.leaving), None)
        # The pod's time is by the API server's clock. If that is behind ours, we must wait all the same.
        return pod is not None and self._now < max(pod.gone_by or 0, parse_time(self._status.told_at)) + PATIENCE

    def _remove(self, pod: PodUsage, numbers: str) -> Plan:
        if idle := self._guards.idle.get(pod.uid):
            # An assignment changes the Workspace's version, so this delete cannot hit one that has become busy.
            reason, removal, kind, about = "WorkspaceReclaimed", plan.delete(View(idle[0], WORKSPACE)), STACK, idle[1]
            message = f"{numbers} Its workspace was idle, and is reclaimed until the Stack's next run."
        else:
            about = {"metadata": {"namespace": pod.namespace, "name": pod.name, "uid": pod.uid, "resourceVersion": ""}}
            reason, removal, kind = "Evicted", Write("evict", POD.ref_to(about), observed=about), POD
            message = f"{numbers} It is evicted."
        told = {"leaving": pod.uid, "told_at": format_time(self._now), "spent_sample": self._sample}
        told["workspace"] = version_of(idle[0]) if idle else ""
        entry = self._follow(reason=reason, message=message, pod=str(pod), **told)

        def refused(write: Write, error: ApiError) -> Plan:
            if write.ref != removal.ref:
                raise error
            present = {each.uid for each in self._usage.pods} - {pod.uid}
            last = [*(uid for uid in self._status.refused if uid in present), pod.uid]
            words = f"{numbers} The API server refused to remove it: {error}"
            writes = self._set(reason="Refused", message=words, pod=str(pod), refused=last, spent_sample=self._sample)
            return Plan(writes, [self._notice("Refused", words)])

        notices = [
            KubeEvent(View(about, kind), f"Scratch{reason}", message, warning=True),
            self._notice(reason, message),
        ]
        return replace(entry, writes=[*entry.writes, removal], events=notices, if_refused=refused)

    def _say(self, reason: str, message: str, pod: PodUsage | None = None) -> Plan:
        """The numbers change with every sample, so they alone are no news."""
        status, name = self._status, str(pod or "")
        if (status.policy, status.signals, status.reason, status.pod) == (
            self._policy.name,
            self._signals,
            reason,
            name,
        ):
            return Plan()
        return Plan(self._set(reason=reason, message=message, pod=name), [self._notice(reason, message)])

    def _end(self) -> Plan:
        used, allocatable = (format_bytes(figure or 0) for figure in (self._usage.used, self._usage.allocatable))
        relieved = KubeEvent(
            View(self._node, NODE), "ScratchRelieved", f"Pods use {used} of {allocatable} allocatable."
        )
        return Plan([plan.delete(View(self._record, SCRATCH_PRESSURE))], [relieved] if self._status.signals else [])

    def _wait(self) -> Plan:
        """A timer is armed anew only once the last has run out. Stats that stand still are left to the sweep."""
        at = self._status.look_again_at
        if not at or self._now < parse_time(at):
            return Plan(requeue_at=parse_time(at) if at else None)
        return self._follow() if self._status.leaving else Plan()

    def _follow(self, **changes: object) -> Plan:
        at = int(self._now) + _LOOK_AGAIN
        return Plan(self._set(look_again_at=format_time(at), **changes), requeue_at=at)

    def _set(self, **changes: object) -> list[Write]:
        known = {"policy": self._policy.name, "signals": self._signals}
        status = PressureStatus.model_validate(self._status.model_dump() | known | changes)
        return plan.set_status(View(self._record, SCRATCH_PRESSURE), compact(**status.model_dump(by_alias=True)))

    @property
    def _signals(self) -> list[str]:
        """Only a sample that counts can end one."""
        waiting = self._status.leaving or self._sample <= self._status.spent_sample
        return self._status.signals if waiting else [pressure.signal for pressure in self._found]

    def _why(self, choice: Choice) -> str:
        return f"On {self._usage.name}, {choice.pressure} (ScratchPolicy {self._policy.name})."

    def _notice(self, reason: str, message: str) -> KubeEvent:
        return KubeEvent(View(self._node, NODE), f"Scratch{reason}", message, warning=True)


def _about(pod: PodUsage, choice: Choice) -> str:
    size = format_bytes(weight(pod, choice.pressure.signal) or 0)
    return "; ".join([f"Pod {pod} uses {size} and requests {format_bytes(pod.request)}", *pod.over_limit[:2]]) + "."
