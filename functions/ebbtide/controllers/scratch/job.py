"""A policy's pass over its nodes, a page in each step. It only wakes `eviction` for the nodes that need it."""

import time

from ebbtide.common import logs
from ebbtide.common.errors import BadInput
from ebbtide.controllers.scratch import metrics, schedule, status
from ebbtide.controllers.scratch.eviction import decide as eviction
from ebbtide.controllers.scratch.nodes.observe import AT_ONCE, cached_usages, read_policies
from ebbtide.controllers.scratch.nodes.pressure import pressures
from ebbtide.controllers.scratch.nodes.view import NodeView
from ebbtide.controllers.scratch.progress import Progress
from ebbtide.controllers.scratch.settings import ScratchSettings
from ebbtide.kube.client import Kube
from ebbtide.kube.errors import ApiError, Stale
from ebbtide.kube.kinds import NODE
from ebbtide.kube.objects import Obj
from ebbtide.kube.selectors import selector_text
from ebbtide.resources.scratch.schema import Policy, policy_for
from ebbtide.resources.scratch.view import ScratchPolicyView
from ebbtide.runtime.apply import Applier
from ebbtide.runtime.controller import Context, Key
from ebbtide.runtime.hints import Wake
from ebbtide.runtime.plan import Plan

# If every kubelet is silent, a page takes two of their timeouts.
PAGE_SIZE = 2 * AT_ONCE
# Passes that take longer than their interval overlap. This bounds how many do.
_LONGEST_PASS = 900


def step(context: Context[ScratchSettings], applier: Applier, key: Key, data: Obj) -> Plan:
    progress, stored = Progress.read(data, "data.progress"), context.kube.read(ScratchPolicyView, *key)
    if stored is None or stored.generation != progress.generation or (policy := stored.policy).problem:
        return Plan()
    if time.time() > progress.started_at + _LONGEST_PASS:
        logs.info("dropped a pass that is overdue", nodes=progress.nodes)
        return Plan()
    policies = read_policies(context.kube)
    selected, progress.token = _read_page(context.kube, policy, progress.token)
    ours = [node for node in selected if policy_for(node.labels, policies) == policy]
    wakes = []
    for node in cached_usages(context, ours, policies):
        progress.count(node)
        wakes += [Wake(eviction.NAME, "", node.name)] if pressures(node) else []
    if progress.token:
        return Plan(markers=[*wakes, schedule.marker(policy.name, progress)])
    metrics.publish(policy.name, progress)
    try:
        applier.apply(status.after_pass(stored, progress, time.time()))
    except Stale:
        logs.debug("the policy changed during its pass")
    return Plan(markers=wakes)


def _read_page(kube: Kube, policy: Policy, token: str) -> tuple[list[NodeView], str]:
    labels = selector_text(policy.spec.node_selector) if policy.spec.node_selector else ""
    try:
        page = kube.page(NODE, labels=labels, token=token, limit=PAGE_SIZE, cached=True)
    except ApiError as error:
        if error.fresh_token:
            return [], error.fresh_token
        if error.code in (400, 410):
            raise BadInput(f"cannot list the policy's nodes: {error}") from None
        raise
    return list(map(NodeView, page["items"] or ())), page["metadata"].get("continue", "")
