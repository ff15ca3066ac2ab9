"""StackPlans: answering a person's decision, and previewing another revision."""

import time
from dataclasses import replace

from ebbtide.controllers.stack import wakes
from ebbtide.controllers.stack.plans import answer, preview
from ebbtide.controllers.stack.settings import StackSettings
from ebbtide.controllers.stack.sources.lookup import Finder
from ebbtide.resources.plan.view import ACCEPTED, PREVIEWED, PlanView
from ebbtide.resources.stack.update_names import is_plan, stack_of_update
from ebbtide.resources.stack.view import StackView
from ebbtide.resources.update.view import UpdateView
from ebbtide.resources.workspace.view import WorkspaceView
from ebbtide.runtime.controller import Context, Key
from ebbtide.runtime.hints import Wake
from ebbtide.runtime.plan import Plan


def reconcile(context: Context[StackSettings], key: Key) -> Plan:
    kube, owner = context.kube, stack_of_update(key.name)
    if (found := kube.read(PlanView, *key)) is None:  # A Stack that held it needs another.
        return Plan(markers=[Wake(wakes.STACK, key.namespace, owner)] if owner and is_plan(key.name) else ())
    if found.is_preview:
        return preview.decide(_observe_preview(context, found))
    if not found.has_decision or found.condition(ACCEPTED):
        return Plan()
    return answer.decide(found, kube.read(StackView, key.namespace, owner) if owner else None, time.time())


def due(found: PlanView, now: float) -> float | None:
    if found.is_preview:
        return found.created_at + preview.LIFETIME if found.condition(PREVIEWED) else now
    return now if found.has_decision and not found.condition(ACCEPTED) else None


def _observe_preview(context: Context[StackSettings], found: PlanView) -> preview.Observed:
    kube, namespace = context.kube, found.namespace
    workspace, update = kube.read(WorkspaceView, namespace, found.name), kube.read(UpdateView, namespace, found.name)
    observed = preview.Observed(time.time(), found, workspace, update)
    if update or found.condition(PREVIEWED) or (asked := preview.asked_by(found)) is None:
        return observed
    stack, namesake = kube.read(StackView, namespace, asked.stack), kube.read(StackView, namespace, found.name)
    git = preview.source_at(stack, asked.ref) if stack and not found.commit else None
    revision = Finder(context).find(stack, git).revision if stack and git else found.commit
    return replace(observed, stack=stack, revision=revision, has_namesake=namesake is not None)
