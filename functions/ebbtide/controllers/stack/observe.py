"""Reads all that a decision about one Stack needs. The order of the reads matters."""

import time
from dataclasses import replace

from ebbtide.common.errors import BadInput
from ebbtide.controllers.stack import graph, uninstall
from ebbtide.controllers.stack.desired import Desired, approval_of, desired_or_error
from ebbtide.controllers.stack.inputs import changes
from ebbtide.controllers.stack.inputs.read import read_inputs, read_record, read_values, reader
from ebbtide.controllers.stack.lifecycle import state_claim
from ebbtide.controllers.stack.observed import Observed, StateRivals
from ebbtide.controllers.stack.outputs import publish
from ebbtide.controllers.stack.settings import StackSettings
from ebbtide.controllers.stack.sizing import recommend
from ebbtide.controllers.stack.slots import table
from ebbtide.controllers.stack.sources import revisions, trees
from ebbtide.controllers.stack.sources.lookup import Finder
from ebbtide.git.tree import Tree
from ebbtide.git.urls import is_commit
from ebbtide.kube.client import Kube
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import NAMESPACE, SECRET, Ref, is_name
from ebbtide.kube.secrets import SecretView
from ebbtide.kube.view import View
from ebbtide.pods.specs import env_sources
from ebbtide.resources import names
from ebbtide.resources.kinds import UPDATE, WORKSPACE
from ebbtide.resources.plan.view import PlanView
from ebbtide.resources.stack.schema import CurrentUpdate
from ebbtide.resources.stack.view import RECLAIMED, StackView
from ebbtide.resources.update import runs
from ebbtide.resources.update.view import UpdateView
from ebbtide.resources.workspace.state_record import StateRecordView
from ebbtide.resources.workspace.view import WorkspaceView
from ebbtide.runtime.controller import Context, Key
from ebbtide.runtime.plan import Plan


def observe(context: Context[StackSettings], key: Key) -> Observed | None:
    try:
        return _observe(context, key)
    except ApiError as error:
        # The CRDs of its children may have gone first.
        kube = context.kube
        if error.code == 404 and (stack := kube.read(StackView, *key)) and uninstall.is_cause(kube, stack):
            return _uninstalled(kube, stack)
        raise


def rests_on(observed: Observed, plan: Plan) -> list[Ref]:
    """Of what was read from the cache: an open run, a floor that could hold a plan, and what holds a deleted Stack."""
    stack, update = observed.stack, observed.update
    starts_run = any(write.verb == "create" and write.ref.kind == UPDATE for write in plan.writes)
    needs_floor = starts_run or stack.is_deleting or stack.saved_plan or (update and update.is_plan)
    return [
        *([update.ref] if update and not update.is_complete else ()),
        *([NAMESPACE.ref("", stack.namespace)] if needs_floor else ()),
        *([WORKSPACE.ref(stack.namespace, stack.name)] if stack.is_deleting else ()),
    ]


def _observe(context: Context[StackSettings], key: Key) -> Observed | None:
    kube, inline_name = context.kube, names.inline_secrets(key.name)
    # Children first: a write that is guarded by a child's version then cannot carry what an older Stack desired.
    workspace = kube.cached.read(WorkspaceView, *key)
    uses_inline = workspace and (SECRET, inline_name) in env_sources(workspace.spec)
    inline = kube.read(SecretView, key.namespace, inline_name) if uses_inline else None
    if (stack := kube.read(StackView, *key)) is None:
        return None
    if uninstall.is_cause(kube, stack):
        return _uninstalled(kube, stack)
    had_workspace = (reclaimed := stack.condition(RECLAIMED)) is not None and not reclaimed.status
    if workspace is None and had_workspace and kube.read(WorkspaceView, *key):  # The Stack is newer than that absence.
        return _observe(replace(context, kube=kube.live), key)

    observed = _with_run(kube, Observed(time.time(), stack, desired_or_error(stack), workspace, inline_secrets=inline))
    publication = publish.read(kube, stack, observed.outputs if _has_succeeded(observed.update) else None)
    # What is there was read after the Stack, so these outputs are the newest only if the Stack is still as it was.
    if publication and (kube.read(StackView, *key) or stack).resource_version != stack.resource_version:
        return _observe(replace(context, kube=kube.live), key)
    observed = replace(
        observed,
        publication=publication,
        slots=table.read(context, stack),
        now=time.time(),
        sizing=recommend(stack, observed.desired, observed.workspace, observed.update, context.settings),
        state_record=_state_record(kube, stack) if stack.is_deleting else None,
        last_destroy=_last_destroy(kube, stack, observed.update),
        state_rivals=_state_rivals(context, stack, observed.update),
        stack_plan=_stack_plan(kube, stack, observed.update),
        notifies=context.settings.notify_url is not None,
    )
    if observed.update and not observed.update.is_complete:
        return observed
    desired, goes_as_it_is = observed.desired, stack.is_deleting and not stack.destroys_on_finalize
    if isinstance(desired, BadInput) or desired.suspended or goes_as_it_is:
        return replace(observed, inputs=read_record(kube, stack)) if stack.is_deleting else observed
    if isinstance(desired := _with_floor(kube, stack, desired), BadInput):
        return replace(observed, desired=desired)
    return _for_next_run(context, replace(observed, desired=desired), desired)


def _has_succeeded(update: UpdateView | None) -> bool:
    return update is not None and update.is_complete and update.outcome == runs.SUCCEEDED


def _uninstalled(kube: Kube, stack: StackView) -> Observed:
    inputs = read_record(kube, stack)
    return Observed(time.time(), stack, BadInput("its CRD is deleted"), inputs=inputs, uninstalled=True)


def _with_run(kube: Kube, observed: Observed) -> Observed:
    stack = observed.stack
    if (current := stack.current_update) is None:
        return observed
    update = _read_update(kube, observed, current.name) or _deleted_update(kube, stack, current)
    if update is None or update.is_pending:
        # Only now does the Workspace decide whether the run goes ahead, so it must be no older than the Update.
        return replace(observed, update=update, workspace=kube.read(WorkspaceView, stack.namespace, stack.name))
    has_outputs = update.is_complete and is_name(update.outputs_secret)
    outputs = kube.read(SecretView, stack.namespace, update.outputs_secret) if has_outputs else None
    return replace(observed, update=update, outputs=outputs)


def _read_update(kube: Kube, observed: Observed, name: str) -> UpdateView | None:
    """A workspace that is freed is all that tells of a run's end, and the cache may show that first."""
    update = kube.cached.read(UpdateView, observed.stack.namespace, name)
    assignment = observed.workspace.assignment if observed.workspace else None
    is_credible = update is not None and (update.is_complete or (assignment and assignment.update == name))
    return update if is_credible or kube.live is kube else kube.live.read(UpdateView, observed.stack.namespace, name)


def _deleted_update(kube: Kube, stack: StackView, current: CurrentUpdate) -> UpdateView | None:
    """In place of an Update that someone deleted once it had begun. One that had not may be made again."""
    if (found := _state_record(kube, stack)) is None or found.last_begun != current.name:
        return None
    type_ = "destroy" if stack.is_deleting and current.generation == stack.generation else "up"
    update = UpdateView(UPDATE.new({"name": current.name, "generation": 1}, spec={"type": type_}))
    message = (
        "It was deleted during its run, so its result is not known. The run goes on to its end and saves its state."
    )
    return update.with_status(update.status_complete(runs.DELETED, message, time.time()))


def _state_record(kube: Kube, stack: StackView) -> StateRecordView | None:
    return kube.read(StateRecordView, stack.namespace, names.state_record(stack.name))


def _last_destroy(kube: Kube, stack: StackView, current: UpdateView | None) -> UpdateView | None:
    if not stack.is_deleting:
        return None
    if current:
        return current if current.type == "destroy" else None
    last = stack.last_update
    return kube.read(UpdateView, stack.namespace, last.name) if last and last.type == "destroy" and last.name else None


def _stack_plan(kube: Kube, stack: StackView, update: UpdateView | None) -> PlanView | None:
    if update and update.is_plan and update.is_complete:
        return kube.read(PlanView, stack.namespace, update.name)
    return kube.read(PlanView, stack.namespace, saved.update) if (saved := stack.saved_plan) else None


def _with_floor(kube: Kube, stack: StackView, desired: Desired) -> Desired | BadInput:
    """Nothing runs while the floor is not known."""
    try:
        ref = NAMESPACE.ref("", stack.namespace)
        namespace = kube.cached.get(ref) or kube.request("GET", ref.path)
        return replace(desired, floor=approval_of(View(namespace, NAMESPACE)))
    except BadInput as error:
        return error
    except ApiError as error:
        if error.code != 403:
            raise
        return BadInput(f"{names.APPROVAL} of the Namespace cannot be read; run `ebbtide install` again. {error}")


def _state_rivals(context: Context[StackSettings], stack: StackView, update: UpdateView | None) -> StateRivals | None:
    if update is None or (key := state_claim.unanswered(update)) is None:
        return None
    if stack.labels.get(names.STATE_CLAIM) != key:
        return StateRivals(key, None)
    scope = context.settings.watch_namespace or ""
    labelled = context.kube.read_all(StackView, scope, labels=f"{names.STATE_CLAIM}={key}")
    return StateRivals(key, [each for each in labelled if each.uid != stack.uid])


def _for_next_run(context: Context[StackSettings], observed: Observed, desired: Desired) -> Observed:
    kube, stack = context.kube, observed.stack
    # Stacks before values: one that is at rest has then published all that it will.
    upstream, read = graph.upstream(kube, stack.namespace, desired.upstream), reader(kube, stack.namespace)
    if observed.workspace or stack.is_deleting:  # Otherwise no run starts in this invocation.
        desired, inputs = read_inputs(kube, read, stack, desired)
        observed = replace(observed, desired=desired, inputs=inputs)
    if stack.is_deleting:
        observed = replace(observed, downstream=graph.downstream(kube, stack))
    else:
        observed = replace(
            observed, values=read_values(kube, read, stack, desired), behind=graph.behind(upstream, read)
        )
    if desired.inline_secrets and observed.inline_secrets is None:  # The Workspace does not name it yet.
        inline = kube.read(SecretView, stack.namespace, names.inline_secrets(stack.name))
        observed = replace(observed, inline_secrets=inline)
    observed = _with_source(context, observed, desired)
    return replace(observed, upstream=upstream, tree=_tree(context, observed, desired), now=time.time())


def _with_source(context: Context[StackSettings], observed: Observed, desired: Desired) -> Observed:
    if desired.origin is None:
        return replace(observed, revision=desired.git.ref if desired.git else "")
    # An approval is not taken on a poll that may be a minute old: the change may have been withdrawn since.
    is_deciding = observed.stack.held_plan and observed.stack_plan and observed.stack_plan.has_decision
    if desired.follows_branch and not is_deciding and (stored := revisions.stored(observed.stack)):
        return replace(observed, revision=stored)
    found = Finder(context).find(observed.stack, desired.origin)
    return replace(observed, revision=found.revision, artifact=found.artifact, looked_up=desired.follows_branch)


def _tree(context: Context[StackSettings], observed: Observed, desired: Desired) -> Tree | None:
    stack, commit, last = observed.stack, observed.revision, observed.stack.last_update
    if (stack.is_deleting and last) or desired.git is None or not (isinstance(commit, str) and is_commit(commit)):
        return None
    files = observed.update.files if observed.update else stack.files
    may_be_spared = desired.follows_branch and files is not None and files.commit != commit
    has_run_this = (
        last and last.last_attempted_commit == commit and stack.is_unchanged_since(last) and stack.holds("Ready")
    )
    may_lack_file = desired.named_files and not (has_run_this and changes.has_recorded(stack, desired))
    return trees.read(context, stack.namespace, desired.git, commit) if may_be_spared or may_lack_file else None
