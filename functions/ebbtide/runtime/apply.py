"""Makes the writes and the Kubernetes Events of a plan."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from ebbtide.common import logs
from ebbtide.common.times import format_time
from ebbtide.kube.client import Kube, preconditions
from ebbtide.kube.errors import ApiError, Stale
from ebbtide.kube.kinds import EVENT, Kind, Ref
from ebbtide.kube.merge import merge
from ebbtide.kube.objects import Obj, compact, digest
from ebbtide.runtime import metrics, trace
from ebbtide.runtime.plan import KubeEvent, Plan, Write


@dataclass(frozen=True)
class Applier:
    kube: Kube
    dry_run: bool = False
    on_write: Callable[[Write], None] = lambda write: None
    #: Whether its writes come in every pass, and so are logged only for debugging.
    routine: bool = False
    #: Is given the API server's answer to each write.
    on_answer: Callable[[Kind, Obj], None] = lambda kind, answer: None

    def apply(self, plan: Plan, written: dict[Ref, Obj] | None = None) -> Plan:
        """Returns the plan that took effect, which after a refusal is its fallback."""
        written = {} if written is None else written
        for write in plan.writes:
            try:
                # A second write to one object builds on the version that our first produced.
                written[write.ref] = self.write(replace(write, observed=written.get(write.ref, write.observed)))
            except ApiError as error:
                if write.verb == "create" and error.status.get("reason") == "AlreadyExists":  # A quota conflicts too.
                    continue
                if error.is_stale(write.ref):
                    raise Stale(error.code, str(error)) from error
                if error.is_refusal and plan.if_refused:
                    return self.apply(plan.if_refused(write, error), written)
                raise
        for event in plan.events:
            self.record(event)
        # Without its writes, another attempt would only decide the same.
        return replace(plan, again=False) if self.dry_run else plan

    def write(self, write: Write) -> Obj:
        """The API server's answer or, in a dry run, the object as it was."""
        if self.dry_run:
            answer = write.observed or write.body
        else:
            answer = _send(self.kube, write)
            self.on_answer(write.ref.kind, answer)
            metrics.WRITES.labels(write.verb, write.ref.kind.name).inc()
            (logs.debug if self.routine else logs.info)("wrote", verb=write.verb, target=write.ref)
        self.on_write(write)
        trace.note(write)
        return answer

    def record(self, event: KubeEvent) -> None:
        """Events are a courtesy, so failing to record one fails nothing."""
        try:
            if not self.dry_run:
                self.kube.create(EVENT, _event(event))
        except ApiError as error:
            logs.debug("could not record an Event", reason=event.reason, error=error)


def _send(kube: Kube, write: Write) -> Obj:
    if (observed := write.observed) is None:
        if write.verb != "apply":
            return kube.create(write.ref.kind, write.body)
        # No object has this version, so the apply creates one or else conflicts.
        return kube.apply(write.ref, write.body | {"metadata": write.body["metadata"] | {"resourceVersion": "1"}})
    if write.verb == "status":
        return kube.set_status(write.ref, observed, write.body)
    if write.verb == "delete":
        return kube.delete(write.ref, observed, **write.body)
    if write.verb == "resize":
        return kube.request("PUT", f"{write.ref.path}/resize", merge(observed, write.body))
    if write.verb == "evict":
        return kube.evict(write.ref, observed)
    guarded = write.body | {"metadata": write.body.get("metadata", {}) | preconditions(observed)}
    if write.verb == "apply":
        return kube.apply(write.ref, guarded)
    del guarded["metadata"]["uid"]  # A patch would try to set it, and be refused as invalid instead of stale.
    return kube.patch(write.ref, guarded)


def _event(event: KubeEvent) -> Obj:
    ref, about, now = event.about.ref, event.about, format_time(time.time())
    unique = digest(about.uid, about.resource_version, event.reason, event.message)
    return EVENT.new(
        {"name": f"{ref.name[:200].rstrip('-.')}.{unique}", "namespace": ref.namespace or "default"},
        involvedObject=compact(
            apiVersion=ref.kind.api_version,
            kind=ref.kind.name,
            namespace=ref.namespace,
            name=ref.name,
            uid=about.uid,
        ),
        type="Warning" if event.warning else "Normal",
        reason=event.reason,
        message=event.message[:1000],
        source={"component": "ebbtide"},
        firstTimestamp=now,
        lastTimestamp=now,
        count=1,
    )
