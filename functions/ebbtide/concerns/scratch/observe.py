"""Reads all that a decision about one node needs. The order of the reads matters."""

import time
from dataclasses import dataclass, field

from ebbtide.api import scratch
from ebbtide.api.kinds import NODE, Ref
from ebbtide.api.objects import Obj, dig
from ebbtide.api.scratch import Policy, PressureStatus
from ebbtide.api.scratch_usage import NodeUsage
from ebbtide.api.times import parse_time
from ebbtide.concerns.scratch.guards import Guards, read_guards
from ebbtide.concerns.scratch.measure import measure, read_policies
from ebbtide.concerns.scratch.order import Past
from ebbtide.concerns.scratch.pressure import pressures
from ebbtide.runtime.function import Context


@dataclass(frozen=True)
class Seen:
    now: float
    record: Obj | None
    node: Obj | None = None
    #: None unless the node exists and has a valid policy.
    usage: NodeUsage | None = None
    guards: Guards = field(default_factory=Guards)


def status_of(record: Obj | None, policy: Policy | None) -> PressureStatus:
    """A signal that tripped under another policy does not hold under this one."""
    status = PressureStatus.model_validate(dig(record, "status") or {})
    return status if policy and policy.name == status.policy else status.model_copy(update={"signals": []})


def past_of(record: Obj | None) -> Past:
    began = dig(record, "metadata", "creationTimestamp")
    return Past(parse_time(began), dig(record, "status", "refused") or ()) if began else Past()


def observe(context: Context, ref: Ref) -> Seen:
    # The record first: a write that its version guards then cannot rest on stats from before another's action.
    record, node = context.kube.get(ref), context.kube.get(NODE.ref("", ref.name))
    policies = read_policies(context.kube)
    if node is None or (policy := scratch.policy_for(node, policies)) is None or policy.problem:
        return Seen(time.time(), record)
    usage, status = measure(context, node, policies), status_of(record, policy)
    may_choose = record and not status.leaving and pressures(usage, status.signals)
    return Seen(time.time(), record, node, usage, read_guards(context.kube, usage.pods) if may_choose else Guards())
