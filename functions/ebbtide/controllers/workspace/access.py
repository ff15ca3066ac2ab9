"""What an agent may touch: its Workspace and, while it has a run, that run's objects by name."""

from ebbtide.controllers.workspace.pod import child_metadata
from ebbtide.kube.kinds import ROLE, ROLE_BINDING, SECRET, SERVICE_ACCOUNT, STATEFUL_SET, Kind
from ebbtide.kube.objects import Obj, compact, dig
from ebbtide.pods import specs
from ebbtide.resources import names
from ebbtide.resources.kinds import PROGRAM, UPDATE, WORKSPACE
from ebbtide.resources.program import programs
from ebbtide.resources.update import asks

KINDS = (SERVICE_ACCOUNT, ROLE, ROLE_BINDING)


def grants(workspace: Obj, pod_spec: Obj, run: Obj | None) -> dict[Kind, Obj]:
    # The finalizer lets an engine save its state even when a cascading delete stops its pod.
    metadata = child_metadata(workspace) | compact(finalizers=[names.RUN_FINALIZER] if run else None)
    name, account = metadata["name"], pod_spec.get("serviceAccountName") or "default"
    rules = [_rule(WORKSPACE, ["get", "list", "watch"], workspace["metadata"]["name"])]
    if run:
        rules += _run_rules(workspace, pod_spec, run)
    # Finalizers or not, a token ends a minute after its account is deleted. So during a run, nothing owns that.
    unowned = {key: value for key, value in metadata.items() if key != "ownerReferences"}
    own_account = {SERVICE_ACCOUNT: SERVICE_ACCOUNT.new(unowned if run else metadata)} if account == name else {}
    return own_account | {
        ROLE: ROLE.new(metadata, rules=rules),
        ROLE_BINDING: ROLE_BINDING.new(
            metadata,
            roleRef={"apiGroup": ROLE.group, "kind": ROLE.name, "name": name},
            subjects=[{"kind": SERVICE_ACCOUNT.name, "name": account, "namespace": metadata["namespace"]}],
        ),
    }


def blank_secrets(workspace: Obj, run: Obj) -> list[Obj]:
    """Made for the agent to fill, because a right to create Secrets would reach too far.

    Those for state serve many runs, so the Workspace owns them, until an agent that fills them sets them free.
    """
    owners = dict.fromkeys(_result_secrets(run), UPDATE.owner_reference(run))
    owners |= dict.fromkeys(_state_secrets(workspace, run), WORKSPACE.owner_reference(workspace))
    return [_blank(workspace, name, owner) for name, owner in owners.items()]


def blank_parts(workspace: Obj, run: Obj, role: Obj | None) -> list[Obj]:
    """Those that the agent has asked for since the Role was last written."""
    granted = {name for rule in dig(role, "rules") or () for name in rule.get("resourceNames", ())}
    return [
        _blank(workspace, name, UPDATE.owner_reference(run)) for name in _parts(workspace, run) if name not in granted
    ]


def _blank(workspace: Obj, name: str, owner: Obj) -> Obj:
    labels = {names.WORKSPACE_LABEL: workspace["metadata"]["name"]}
    metadata = {"name": name, "namespace": workspace["metadata"]["namespace"], "labels": labels}
    return SECRET.new(metadata | {"ownerReferences": [owner]}, type="Opaque")


def _run_rules(workspace: Obj, pod_spec: Obj, run: Obj) -> list[Obj]:
    git_auth = dict(dig(workspace, "spec", "git", "auth") or {})
    git_auth |= git_auth.pop("githubApp", None) or {}
    program = programs.named_by(workspace.get("spec", {}))
    readable = {
        *specs.env_sources(specs.main_container(pod_spec)),
        *((SECRET, s["name"]) for s in git_auth.values() if s),
        *([(PROGRAM, program)] if program else []),
    }
    update = run["metadata"]["name"]
    return [
        _rule(STATEFUL_SET, ["get"], workspace["metadata"]["name"] + names.CHILD_SUFFIX),
        _rule(UPDATE, ["get"], update),
        _rule(UPDATE, ["update"], update) | {"resources": [f"{UPDATE.plural}/status"]},
        _rule(SECRET, ["patch"], *_result_secrets(run)),
        _rule(SECRET, ["get", "patch", "delete"], *_state_secrets(workspace, run), *_parts(workspace, run)),
        *(_rule(kind, ["get"], name) for kind, name in sorted(readable, key=str)),
    ]


def _result_secrets(run: Obj) -> list[str]:
    update = run["metadata"]["name"]
    return [names.log_secret(update), *([names.outputs_secret(update)] if run["spec"]["type"] == "up" else [])]


def _state_secrets(workspace: Obj, run: Obj) -> list[str]:
    state = _state_secret(workspace, run)
    return [state, names.state_history(state), names.state_record(workspace["metadata"]["name"])]


def _parts(workspace: Obj, run: Obj) -> list[str]:
    state = _state_secret(workspace, run)
    return [name for token, count in asks.parts_of(run).items() for name in names.state_parts(state, token, count)]


def _state_secret(workspace: Obj, run: Obj) -> str:
    return names.state_secret(workspace["metadata"]["name"], run["spec"]["stackName"])


def _rule(kind: Kind, verbs: list[str], *objects: str) -> Obj:
    return {"apiGroups": [kind.group], "resources": [kind.plural], "verbs": verbs, "resourceNames": list(objects)}
