"""Reads all that a decision about one node needs. The order of the reads matters."""

import time
from dataclasses import dataclass, field

from ebbtide.common.times import parse_time
from ebbtide.controllers.scratch.guards import Guards, read_guards
from ebbtide.controllers.scratch.measure import measure, read_policies
from ebbtide.controllers.scratch.order import Past
from ebbtide.controllers.scratch.pressure import pressures
from ebbtide.controllers.scratch.settings import ScratchSettings
from ebbtide.controllers.scratch.usage import NodeUsage
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import NODE, Ref
from ebbtide.kube.objects import Obj, dig, is_deleting
from ebbtide.resources import names
from ebbtide.resources.kinds import WORKSPACE
from ebbtide.resources.scratch import schema
from ebbtide.resources.scratch.schema import Policy, PressureStatus
from ebbtide.runtime.controller import Context


@dataclass(frozen=True)
class Seen:
    now: float
    record: Obj | None
    node: Obj | None = None
    #: None unless the node exists and has a valid policy.
    usage: NodeUsage | None = None
    guards: Guards = field(default_factory=Guards)
    #: Whether the delete that the record tells of can no longer succeed.
    defeated: bool = False


def status_of(record: Obj | None, policy: Policy | None) -> PressureStatus:
    """A signal that tripped under another policy does not hold under this one."""
    status = PressureStatus.model_validate(dig(record, "status") or {})
    return status if policy and policy.name == status.policy else status.model_copy(update={"signals": []})


def past_of(record: Obj | None) -> Past:
    began = dig(record, "metadata", "creationTimestamp")
    return Past(parse_time(began), dig(record, "status", "refused") or ()) if began else Past()


def observe(context: Context[ScratchSettings], ref: Ref) -> Seen:
    # The record first: a write that its version guards then cannot rest on stats from before another's action.
    record, node = context.kube.get(ref), context.kube.get(NODE.ref("", ref.name))
    policies = read_policies(context.kube)
    if node is None or (policy := schema.policy_for(node, policies)) is None or policy.problem:
        return Seen(time.time(), record)
    usage, status = measure(context, node, policies), status_of(record, policy)
    if status.leaving:
        return Seen(time.time(), record, node, usage, defeated=_is_defeated(context.kube, status))
    may_choose = record and pressures(usage, status.signals)
    return Seen(time.time(), record, node, usage, read_guards(context.kube, usage.pods) if may_choose else Guards())


def version_of(workspace: Obj) -> str:
    return "{uid}/{resourceVersion}".format_map(workspace["metadata"])


def _is_defeated(kube: Kube, status: PressureStatus) -> bool:
    """The same Workspace lives on in another version. In the same version, the delete may still be on its way."""
    if not status.workspace:
        return False
    namespace, _, pod = status.pod.partition("/")
    found = kube.get(WORKSPACE.ref(namespace, pod.removesuffix(names.POD_SUFFIX)))
    if found is None or is_deleting(found):
        return False
    return status.workspace.startswith(found["metadata"]["uid"]) and status.workspace != version_of(found)
