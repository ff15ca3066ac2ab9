"""Reads all that a decision about one Stack needs."""

import time
from dataclasses import dataclass, field, replace

from ebbtide.common.errors import BadInput
from ebbtide.controllers.stack import claims, inputs, prerequisites, schedule, slots, sources, uninstall, usage
from ebbtide.controllers.stack.inputs import Inputs
from ebbtide.controllers.stack.prerequisites import Stacks
from ebbtide.controllers.stack.settings import StackSettings
from ebbtide.controllers.stack.wish import Wish, destroys_on_finalize, read_wish
from ebbtide.git.credentials import SourceError
from ebbtide.kube import conditions
from ebbtide.kube.client import Kube
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import SECRET, Ref, is_name
from ebbtide.kube.objects import Obj, dig, is_deleting
from ebbtide.pods.specs import env_sources
from ebbtide.resources import names
from ebbtide.resources.kinds import UPDATE, WORKSPACE
from ebbtide.resources.update import runs
from ebbtide.runtime.controller import Context


@dataclass(frozen=True)
class Seen:
    now: float
    stack: Obj
    wish: Wish | BadInput
    workspace: Obj | None = None
    #: The Update that `status.currentUpdate` names, and its outputs.
    update: Obj | None = None
    outputs: Obj | None = None
    revision: str | SourceError = ""
    artifact: Obj | None = None
    #: Whether the revision is a git server's answer to this very pass.
    looked_up: bool = False
    #: The Secret that holds the Stack's inline secrets.
    inline_secrets: Obj | None = None
    inputs: Inputs = field(default_factory=Inputs)
    prerequisites: Stacks = field(default_factory=dict)
    #: None if runs are not capped.
    has_slot: bool | None = None
    sizing: usage.Sizing = field(default_factory=usage.Sizing)
    #: The state record, if the Stack is being deleted.
    record: Obj | None = None
    claim: claims.Claim | None = None
    #: Whether the Stack is deleted only because its CRD is. Little else is then read.
    uninstalled: bool = False


def observe(context: Context[StackSettings], ref: Ref) -> Seen | None:
    try:
        return _observe(context, ref)
    except ApiError as error:
        # The CRDs of its children may have gone first.
        if error.code == 404 and (stack := context.kube.get(ref)) and uninstall.is_cause(context.kube, stack):
            return _uninstalled(context.kube, stack)
        raise


def _uninstalled(kube: Kube, stack: Obj) -> Seen:
    record = inputs.read_record(kube, stack)
    return Seen(time.time(), stack, BadInput("its CRD is deleted"), inputs=record, uninstalled=True)


def _observe(context: Context[StackSettings], ref: Ref) -> Seen | None:
    kube, workspace_ref = context.kube, WORKSPACE.ref(ref.namespace, ref.name)
    # Children first: a write that is guarded by a child's version then cannot carry an older Stack's wishes.
    workspace, inline_ref = kube.get(workspace_ref), SECRET.ref(ref.namespace, names.inline_secrets(ref.name))
    inline = kube.get(inline_ref) if (SECRET, inline_ref.name) in env_sources(dig(workspace, "spec") or {}) else None
    if (stack := kube.get(ref)) is None:
        return None
    if uninstall.is_cause(kube, stack):
        return _uninstalled(kube, stack)
    was_there = (noted := conditions.find(stack, schedule.RECLAIMED)) is not None and not noted.status
    if workspace is None and was_there and kube.get(workspace_ref):  # The Stack is newer than that absence.
        return _observe(context, ref)
    update = outputs = None
    if current := dig(stack, "status", "currentUpdate", "name"):
        update = kube.get(UPDATE.ref(ref.namespace, current)) or _as_deleted(kube, stack, current)
        if update is None or runs.is_waiting(update):
            workspace = kube.get(workspace_ref)  # Only judged now, so it must be no older than the Update.
        elif runs.is_complete(update) and is_name(secret := dig(update, "status", "outputs") or ""):
            outputs = kube.get(SECRET.ref(ref.namespace, secret))
    wish: Wish | BadInput
    try:
        wish = read_wish(stack)
    except BadInput as error:
        wish = error
    has_slot = slots.has_slot(context, stack) if slots.is_capped(context.settings) else None
    sizing = usage.judge(stack, wish, workspace, update, context.settings)
    seen = Seen(
        time.time(), stack, wish, workspace, update, outputs, inline_secrets=inline, has_slot=has_slot, sizing=sizing
    )
    record = kube.get(_record_of(stack)) if is_deleting(stack) else None
    seen = replace(seen, record=record, claim=claims.read(context, stack, update))
    busy = update is not None and not runs.is_complete(update)
    if isinstance(wish, BadInput) or busy or wish.suspended or (is_deleting(stack) and not destroys_on_finalize(stack)):
        return replace(seen, inputs=inputs.read_record(kube, stack)) if is_deleting(stack) and not busy else seen
    if workspace or is_deleting(stack):  # Otherwise no run starts in this pass.
        wish, found = inputs.read(kube, stack, wish)
        seen = replace(seen, wish=wish, inputs=found)
    if wish.inline_secrets and inline is None:  # The Workspace does not name it yet, so only the Stack could tell.
        seen = replace(seen, inline_secrets=kube.get(inline_ref))
    return replace(_with_source(context, seen, wish), prerequisites=prerequisites.read(kube, stack), now=time.time())


def _as_deleted(kube: Kube, stack: Obj, name: str) -> Obj | None:
    """In place of an Update that someone deleted once it had begun. One that had not may be made again."""
    if not runs.has_begun(kube.get(_record_of(stack)), name):
        return None
    is_destroy = (
        is_deleting(stack) and stack["status"]["currentUpdate"].get("generation") == stack["metadata"]["generation"]
    )
    update = UPDATE.new({"name": name, "generation": 1}, spec={"type": "destroy" if is_destroy else "up"})
    message = (
        "It was deleted during its run, so its result is not known. The run goes on to its end and saves its state."
    )
    return update | {"status": runs.finished(update, runs.DELETED, message, time.time())}


def _record_of(stack: Obj) -> Ref:
    return SECRET.ref(stack["metadata"]["namespace"], names.state_record(stack["metadata"]["name"]))


def _with_source(context: Context[StackSettings], seen: Seen, wish: Wish) -> Seen:
    if wish.origin is None:
        return replace(seen, revision=wish.git.ref if wish.git else "")
    if wish.follows_branch and (noted := sources.noted(seen.stack)):
        return replace(seen, revision=noted)
    found = sources.Finder(context).find(seen.stack, wish.origin)
    return replace(seen, revision=found.revision, artifact=found.artifact, looked_up=wish.follows_branch)
