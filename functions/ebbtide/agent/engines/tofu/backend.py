"""Where OpenTofu's state lives, and that none is lost when that changes."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from ebbtide.agent.engines.tofu.cli import tofu, var_file, workspace_command
from ebbtide.agent.engines.tofu.unsaved import Push, store
from ebbtide.agent.failure import RunFailed
from ebbtide.agent.job import Job
from ebbtide.agent.state import has_resources
from ebbtide.api import runs
from ebbtide.api.objects import Obj, dig, digest
from ebbtide.runtime.kube import ApiError

_OVERRIDE = "ebbtide_override.tf.json"
# These keep their workspaces on a server, which may have none called `default`.
_HOSTED = ("cloud", "remote")


@contextmanager
def backend_ready(job: Job) -> Iterator[Push]:
    """Initialises the project with its own backend or, where it names none, with the state in the cluster."""
    (override := job.project / _OVERRIDE).unlink(missing_ok=True)
    if (modules := job.cache / "tofu/modules").exists():  # `init` would keep a branch or a range where it was.
        shutil.rmtree(modules)
    with _local_states_aside(job.project):
        backend = _init(job)
    if backend:
        workspace = _use_own_backend(job, backend)
        yield partial(_push, job)
        if workspace and backend["type"] not in _HOSTED and job.spec["type"] == "destroy" and job.spec.get("remove"):
            workspace_command(job, "select", "default")
            workspace_command(job, "delete", workspace)
        return
    state = job.cluster_state
    state.take()
    _adopt_local_state(job)
    job.declare_backend(f"the Secret {state.ref.name}", None)
    override.write_text(json.dumps({"terraform": {"backend": {"http": {}}}}))
    try:
        if not job.may_create_stack and not state.read():
            raise RunFailed(runs.FAILED, f"The Secret {state.ref.name} has no state, and `create` is false.")
        with state.served() as env:
            job.commands.log.hide([env["TF_HTTP_PASSWORD"]])
            # What is set for some other server, such as a lock's address, would be applied to ours.
            job.commands.env = {k: v for k, v in job.commands.env.items() if not k.startswith("TF_HTTP_")} | env
            with _local_states_aside(job.project):
                _init(job)
            yield state.push
    finally:
        override.unlink(missing_ok=True)
        with suppress(ApiError):  # An empty state that stays harms nothing.
            if job.spec["type"] == "destroy" or not state.read():
                state.discard_if_empty()


@contextmanager
def _local_states_aside(project: Path) -> Iterator[None]:
    """An `init` from scratch would offer to migrate them, even to the backend that they are in already."""
    folder, aside = project / "terraform.tfstate.d", project / "terraform.tfstate.d.aside"
    if folder.exists() and not aside.exists():  # Otherwise a run died here, and they are aside still.
        folder.rename(aside)
    try:
        yield
    finally:
        if aside.exists():
            aside.rename(folder)


def _init(job: Job) -> Obj | None:
    """The project's backend, as OpenTofu itself reads it."""
    record = job.cache / "tofu/terraform.tfstate"
    for stale in (record, record.with_name("environment")):
        stale.unlink(missing_ok=True)
    tofu(job, "init")
    backend: Obj | None = json.loads(record.read_text()).get("backend") if record.exists() else None
    return backend


def _use_own_backend(job: Job, backend: Obj) -> str | None:
    """Returns the backend's workspace for the stack, if it has one of its own."""
    workspace, type_ = job.spec["stackName"].rpartition("/")[2], backend["type"]
    path = _local_state_path(job, backend, workspace) if type_ == "local" else None
    earlier = job.pod_state.find(job.cluster_state.ref.name)
    if has_resources(job.cluster_state.read()):
        raise _moved(f"the Secret {job.cluster_state.ref.name}", type_)
    if earlier and earlier != path:
        raise _moved(f"the pod's file {earlier}", type_)
    job.declare_backend(f"OpenTofu's {type_} backend", path)
    if path:
        job.pod_state.remember(job.cluster_state.ref.name, path)
    if (named := job.commands.env.get("TF_WORKSPACE")) or not is_chosen_by_stack(backend, workspace):
        return None
    if named == "" and type_ not in _HOSTED:
        _check_default_is_unused(job, workspace)
    workspace_command(job, "select", *["-or-create"] * (job.may_create_stack and type_ not in _HOSTED), workspace)
    return str(workspace)


def is_chosen_by_stack(backend: Obj, workspace: str) -> bool:
    """With a prefix or tags, `init` takes the server's only workspace, whichever stack that belongs to."""
    has_one_state = backend["type"] == "http" or dig(backend, "config", "workspaces", "name")
    return workspace != "default" and not has_one_state


def _check_default_is_unused(job: Job, workspace: str) -> None:
    """Under an empty TF_WORKSPACE, an earlier release kept the state of every stack there."""
    if has_resources(job.commands.capture("tofu", "state", "pull", "-no-color", var_file(job)).encode()):
        raise RunFailed(
            runs.STATE_MOVED,
            "TF_WORKSPACE is empty, and the backend's default workspace tracks resources, which a run might make "
            f"again. Set it to `default` if they are this stack's, or else remove it to use the workspace {workspace}.",
        )


def rescue_state(job: Job) -> None:
    """Stores the project's `errored.tfstate`, for a caller who knows that it is this stack's."""
    if (errored := job.project / "errored.tfstate").exists():
        job.pod_state.remember(f"unsaved-{digest(str(errored))}", errored)
        store(errored, partial(_push, job))


def _push(job: Job, file: Path) -> None:
    job.commands.run("tofu", "state", "push", "-no-color", var_file(job), str(file))


def _local_state_path(job: Job, backend: Obj, workspace: str) -> Path:
    if (workspace := job.commands.env.get("TF_WORKSPACE") or workspace) == "default":
        return (job.project / (dig(backend, "config", "path") or "terraform.tfstate")).resolve()
    folder = dig(backend, "config", "workspace_dir") or "terraform.tfstate.d"
    return (job.project / folder / workspace / "terraform.tfstate").resolve()


def _adopt_local_state(job: Job) -> None:
    """State from a local backend that the project dropped, or from its source, moves into the cluster."""
    shipped, state = job.project / "terraform.tfstate", job.cluster_state
    earlier, stored = job.pod_state.find(state.ref.name), state.read()
    if earlier and has_resources(stored):
        raise _moved(f"the pod's file {earlier}", "cluster")
    if earlier or (shipped.exists() and not stored):
        state.write((earlier or shipped).read_bytes())
        job.commands.log.say(f"Moved the local state to the Secret {state.ref.name}.")
    for path in (earlier, shipped):
        if path and path.exists():  # Otherwise `init` would ask whether to migrate it.
            path.rename(path.with_suffix(".tfstate.moved"))
    job.pod_state.forget(state.ref.name)


def _moved(where: str, backend: str) -> RunFailed:
    return RunFailed(
        runs.STATE_MOVED,
        f"The project now uses the {backend} backend, but {where} still tracks resources, which a run would make "
        "again. Move that state with `tofu state push` and then delete it, or restore the old backend.",
    )
