"""What an agent may touch: its Workspace and, while it has a run, that run's objects by name.

A right to create Secrets would reach too far. So each Secret that an agent writes is made for it, blank.
"""

from collections.abc import Collection, Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from ebbtide.controllers.workspace.observed import RoleView
from ebbtide.controllers.workspace.ownership import child_metadata
from ebbtide.controllers.workspace.pod.view import Template
from ebbtide.kube.kinds import ROLE, ROLE_BINDING, SECRET, SERVICE_ACCOUNT, STATEFUL_SET, Kind
from ebbtide.kube.objects import Obj, compact
from ebbtide.kube.view import View
from ebbtide.resources import names
from ebbtide.resources.kinds import PROGRAM, STACK_PLAN, UPDATE, WORKSPACE
from ebbtide.resources.program import programs
from ebbtide.resources.update.view import UpdateView
from ebbtide.resources.workspace.view import WorkspaceView
from ebbtide.runtime import plan
from ebbtide.runtime.plan import Write

_READ_ONLY = ("get",)
_WRITE_ONLY = ("patch",)
_READ_WRITE = ("get", "patch", "delete")


class _Secret(NamedTuple):
    name: str
    verbs: Sequence[str]
    #: None for one that is not made here.
    owner: View | None


def manifests(workspace: WorkspaceView, template: Template, run: UpdateView | None) -> dict[Kind, Obj]:
    """The Role and its binding, and the account unless the pod uses one of the user's."""
    # The finalizer lets an engine save its state even when a cascading delete stops its pod.
    metadata = child_metadata(workspace) | compact(finalizers=[names.RUN_FINALIZER] if run else None)
    # Finalizers or not, a token ends a minute after its account is deleted. So during a run, nothing owns that.
    unowned = {key: value for key, value in metadata.items() if key != "ownerReferences"}
    account = SERVICE_ACCOUNT.new(unowned if run else metadata)
    rules = [_rule(WORKSPACE, ["get", "list", "watch"], workspace.name)]
    if run:
        rules += _run_rules(workspace, template, run)
    binding = ROLE_BINDING.new(
        metadata,
        roleRef={"apiGroup": ROLE.group, "kind": ROLE.name, "name": workspace.child_name},
        subjects=[{"kind": SERVICE_ACCOUNT.name, "name": template.account, "namespace": workspace.namespace}],
    )
    own_account = {SERVICE_ACCOUNT: account} if template.account == workspace.child_name else {}
    return own_account | {ROLE: ROLE.new(metadata, rules=rules), ROLE_BINDING: binding}


def create_blanks(workspace: WorkspaceView, run: UpdateView, existing: Collection[str]) -> list[Write]:
    """What the run needs from its start."""
    metadata = {"name": run.name, "namespace": run.namespace, "ownerReferences": [run.owner_reference()]}
    stack_plan = [plan.create(STACK_PLAN, STACK_PLAN.new(metadata))] if run.saves_plan else []
    return [*_create(workspace, (each for each in _secrets(workspace, run) if each.name not in existing)), *stack_plan]


def create_parts(workspace: WorkspaceView, run: UpdateView, role: RoleView | None) -> list[Write]:
    """The Secrets for a large state that the agent has asked for since the Role was last written."""
    granted = role.object_names if role else set()
    return _create(workspace, (part for part in _parts(workspace, run) if part.name not in granted))


def state_secrets(workspace: WorkspaceView, run: UpdateView) -> list[str]:
    """Those that an earlier run may have left."""
    return [each.name for each in _secrets(workspace, run) if each.owner is workspace]


def _secrets(workspace: WorkspaceView, run: UpdateView) -> list[_Secret]:
    state = names.state_secret(workspace.state_of or workspace.name, run.stack_name)
    return [
        _Secret(names.log_secret(run.name), _WRITE_ONLY, run),
        *([_Secret(names.outputs_secret(run.name), _WRITE_ONLY, run)] if run.type == "up" else []),
        *([_Secret(names.plan_secret(run.name), _WRITE_ONLY, run)] if run.saves_plan else []),
        *([_Secret(names.plan_secret(run.applies), _READ_ONLY, None)] if run.applies else []),
        # These serve many runs, so the Workspace owns them, until an agent that fills them sets them free.
        _of_state(workspace, state, workspace),
        _of_state(workspace, names.state_history(state), workspace),
        _Secret(names.state_record(workspace.name), _READ_WRITE, workspace),
    ]


def _parts(workspace: WorkspaceView, run: UpdateView) -> list[_Secret]:
    state = names.state_secret(workspace.state_of or workspace.name, run.stack_name)
    return [
        _of_state(workspace, name, run)
        for asked in run.asked_parts
        for name in names.state_parts(state, asked.token, asked.count)
    ]


def _of_state(workspace: WorkspaceView, name: str, owner: View) -> _Secret:
    """The preview of another revision may only read."""
    return _Secret(name, _READ_ONLY, None) if workspace.state_of else _Secret(name, _READ_WRITE, owner)


def _inputs(workspace: WorkspaceView, template: Template) -> set[tuple[Kind, str]]:
    """The user's objects that a run reads."""
    inputs = template.env_sources | {(SECRET, name) for name in workspace.git_secrets}
    if program := programs.named_by(workspace.spec):
        inputs.add((PROGRAM, program))
    return inputs


def _run_rules(workspace: WorkspaceView, template: Template, run: UpdateView) -> list[Obj]:
    by_verbs = groupby([*_secrets(workspace, run), *_parts(workspace, run)], lambda secret: secret.verbs)
    return [
        _rule(STATEFUL_SET, ["get"], workspace.child_name),
        _rule(UPDATE, ["get"], run.name),
        _rule(UPDATE, ["update"], run.name) | {"resources": [f"{UPDATE.plural}/status"]},
        *[_rule(STACK_PLAN, ["patch"], run.name) | {"resources": [f"{STACK_PLAN.plural}/status"]}] * run.is_plan,
        *(_rule(SECRET, verbs, *(secret.name for secret in secrets)) for verbs, secrets in by_verbs),
        *(_rule(kind, ["get"], name) for kind, name in sorted(_inputs(workspace, template), key=str)),
    ]


def _rule(kind: Kind, verbs: Sequence[str], *objects: str) -> Obj:
    return {"apiGroups": [kind.group], "resources": [kind.plural], "verbs": list(verbs), "resourceNames": list(objects)}


def _create(workspace: WorkspaceView, secrets: Iterable[_Secret]) -> list[Write]:
    def blank(name: str, owner: View) -> Obj:
        metadata = {
            "name": name,
            "namespace": workspace.namespace,
            "labels": {names.WORKSPACE_LABEL: workspace.name},
            "ownerReferences": [owner.owner_reference()],
        }
        return SECRET.new(metadata, type="Opaque")

    return [plan.create(SECRET, blank(secret.name, secret.owner)) for secret in secrets if secret.owner]
