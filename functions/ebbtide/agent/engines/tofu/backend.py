"""Where OpenTofu's state lives, and that the guard has admitted it before anything runs."""

import json
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from ebbtide.agent.engines import storage
from ebbtide.agent.engines.engine import Job
from ebbtide.agent.engines.tofu import unsaved, workspaces
from ebbtide.agent.engines.tofu.cli import tofu, var_files, workspace_command
from ebbtide.agent.engines.tofu.locks import unlocking
from ebbtide.agent.run.commands import MAX_STATE, CommandFailed
from ebbtide.agent.run.failure import RunFailed, invalid
from ebbtide.agent.state import rules, server, snapshot
from ebbtide.agent.state.guard import key_of
from ebbtide.agent.state.snapshot import Snapshot
from ebbtide.kube.objects import Obj, dig
from ebbtide.resources import names
from ebbtide.resources.update import runs

_OVERRIDE = "ebbtide_override.tf.json"
# These keep their workspaces on a server, which may have none called `default`.
_HOSTED = ("cloud", "remote")


@dataclass(frozen=True)
class BackendConfig:
    """A project's own backend, as OpenTofu itself reads it."""

    type: str
    #: Of a hosted backend that names one workspace.
    workspace: str | None
    #: Of the local backend.
    path: str
    workspace_dir: str

    @classmethod
    def of(cls, found: Obj) -> Self:
        return cls(
            found["type"],
            dig(found, "config", "workspaces", "name"),
            dig(found, "config", "path") or "terraform.tfstate",
            dig(found, "config", "workspace_dir") or "terraform.tfstate.d",
        )


@dataclass(frozen=True)
class Backend:
    push: unsaved.Push
    pull: Callable[[], Snapshot]
    is_hosted: bool = False


@contextmanager
def backend_ready(job: Job) -> Iterator[Backend]:
    """Initialises the project with its own backend or, where it names none, with the state in the cluster."""
    (job.project / _OVERRIDE).unlink(missing_ok=True)
    if (modules := job.cache / "tofu/modules").exists():  # `init` would keep a branch or a range where it was.
        shutil.rmtree(modules)
    found = _init(job)
    with _own(job, found) if found else _in_cluster(job) as backend:
        yield backend


def pull(job: Job) -> Snapshot:
    return snapshot.read(
        job.commands.capture("tofu", "state", "pull", "-no-color", *var_files(job), limit=MAX_STATE).encode()
    )


@contextmanager
def _in_cluster(job: Job) -> Iterator[Backend]:
    state, shipped, override = job.cluster_state, job.project / "terraform.tfstate", job.project / _OVERRIDE
    place = f"the Secret {state.ref.name}"
    if job.spec.backend_config:
        raise invalid(names.BACKEND_CONFIG, "the project has no backend block to complete")
    job.declare_backend(None, None)
    try:
        with storage.cluster_state_taken(job):
            _rescue_local_state(job)
            unsaved.store_left_over(job, state.push)
            stored = state.read()
            first = shipped.read_bytes() if shipped.exists() and not stored else b""
            is_new = not (first or stored)
            if is_new and not job.spec.may_create_stack:
                raise RunFailed(runs.FAILED, f"The Secret {state.ref.name} has no state, and `create` is false.")
            workspace = workspaces.of_state(job, first or stored)
            del stored  # It may be large, and the run is long.
            job.commands.env |= {"TF_WORKSPACE": workspace} | server.past_proxy(job.commands.env)
            with server.serving(state, job.commands.log, job.cache / "state.sock", workspace, first) as served:
                override.write_text(json.dumps({"terraform": {"backend": served.backend_for(job.project)}}))
                with served.drafting(), _aside(shipped):
                    _init(job)
                    if is_new and workspace != workspaces.DEFAULT:
                        _push(job, _blank(job, workspaces.new_lineage(job, workspace)), "-force")
                backend = Backend(
                    state.push, lambda: pull(job) if first or not state.is_empty() else snapshot.read(b"")
                )
                found = backend.pull()
                job.guard.admit(found, place, key_of(found.identity), in_cluster=True)
                if first and not job.spec.only_plans:
                    state.write(first)
                    job.commands.log.say(f"Moved the source's terraform.tfstate to {place}.")
                if shipped.exists() and state.read():  # After a destroy, it would be taken for the first state.
                    shipped.rename(shipped.with_suffix(".tfstate.moved"))
                yield backend
    finally:
        override.unlink(missing_ok=True)


@contextmanager
def _own(job: Job, found: BackendConfig) -> Iterator[Backend]:
    workspace, type_ = job.spec.short_stack_name, found.type
    path = _local_state_path(job, found, workspace) if type_ == "local" else None
    backend, place = Backend(partial(_push, job), partial(pull, job), type_ in _HOSTED), f"OpenTofu's {type_} backend"
    is_on_pod = job.declare_backend(place, path)
    is_chosen = not job.commands.env.get("TF_WORKSPACE") and is_chosen_by_stack(found, workspace)
    place += f" (workspace {workspace})" * is_chosen
    with _copied(job, path) if path and is_on_pod else storage.own_backend(job):
        if is_chosen:
            may_create = job.spec.may_create_stack and not backend.is_hosted and (is_on_pod or not job.spec.state_of)
            unlocking(job, lambda: workspace_command(job, "select", *["-or-create"] * may_create, workspace))
        unsaved.store_left_over(job, backend.push)
        state = pull(job)
        if is_chosen and not backend.is_hosted and not state.identity.resources:
            _check_default_workspace(job, place)
        is_new = not (state.identity.lineage or job.guard.expected(in_cluster=is_on_pod).state.resources)
        if is_new and job.spec.type == "up" and not (path or backend.is_hosted):
            state = _begin_lineage(job)
        job.guard.admit(state, place, key_of(state.identity), in_cluster=is_on_pod)
        if path and is_on_pod:
            storage.copy_to_cluster(job, _contents(path))
            job.pod_state.expect(job.cluster_state.ref.name, path)
        yield backend
    if is_chosen and not backend.is_hosted and job.spec.destroys and job.spec.remove:
        workspace_command(job, "select", "default")
        workspace_command(job, "delete", workspace)


@contextmanager
def _copied(job: Job, path: Path) -> Iterator[None]:
    with storage.cluster_state_taken(job):
        _rescue_local_state(job)
        if copy := storage.to_restore(job, _contents(path)):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(copy)
        try:
            yield
        finally:
            if job.guard.found:
                storage.copy_to_cluster(job, _contents(path))


def _contents(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


def _rescue_local_state(job: Job) -> None:
    """What a killed run left in a local backend, which the project may have dropped since."""
    left = job.pod_state.find(job.cluster_state.ref.name)
    if left and left.is_file() and snapshot.may_replace(state := left.read_bytes(), job.cluster_state.read()):
        storage.copy_to_cluster(job, state)


def _check_default_workspace(job: Job, place: str) -> None:
    """A project that comes from elsewhere has most often kept its state there."""
    if job.guard.known or job.spec.type == "destroy" or job.spec.state_of:
        return
    before, job.commands.env = job.commands.env, job.commands.env | {"TF_WORKSPACE": "default"}
    try:
        is_unused = not pull(job).identity.resources
    except CommandFailed:
        is_unused = False
    finally:
        job.commands.env = before
    if not is_unused:
        job.guard.stop_unless_accepted(rules.beside_default(place), place, job.cluster_state.ref.namespace)


def _begin_lineage(job: Job) -> Snapshot:
    """So that a state can be claimed before its first resource is made."""
    _push(job, _blank(job, str(uuid.uuid4())))
    return pull(job)


def _blank(job: Job, lineage: str) -> Path:
    (file := job.temp / "empty.tfstate").write_text(json.dumps({"version": 4, "lineage": lineage}))
    return file


@contextmanager
def _aside(path: Path) -> Iterator[None]:
    """An `init` from scratch would offer to migrate local states, even to the backend that they are in already."""
    aside = path.with_name(f"{path.name}.aside")
    if path.exists() and not aside.exists():  # Otherwise a run died here, and it is aside still.
        path.rename(aside)
    try:
        yield
    finally:
        if aside.exists():
            for made in path.glob("*/"):  # With TF_WORKSPACE, `init` makes an empty folder.
                made.rmdir()
            aside.rename(path)


def _init(job: Job) -> BackendConfig | None:
    record = job.cache / "tofu/terraform.tfstate"
    for stale in (record, record.with_name("environment")):
        stale.unlink(missing_ok=True)
    # The credentials are gone again before any of the project's own code runs.
    with _aside(job.project / "terraform.tfstate.d"), TemporaryDirectory(dir=job.temp) as private:
        signed_in = replace(job, commands=replace(job.commands, env=job.commands.env | job.git_access(Path(private))))
        tofu(signed_in, "init", *(f"-backend-config={each}" for each in job.spec.backend_config))
    found = json.loads(record.read_text()).get("backend") if record.exists() else None
    return BackendConfig.of(found) if found else None


def is_chosen_by_stack(backend: BackendConfig, workspace: str) -> bool:
    """With a prefix or tags, `init` takes the server's only workspace, whichever stack that belongs to."""
    has_one_state = backend.type == "http" or backend.workspace
    return workspace != "default" and not has_one_state


def _push(job: Job, file: Path, *flags: str) -> None:
    unlocking(job, lambda: job.commands.run("tofu", "state", "push", "-no-color", *flags, *var_files(job), str(file)))


def _local_state_path(job: Job, backend: BackendConfig, workspace: str) -> Path:
    if (workspace := job.commands.env.get("TF_WORKSPACE") or workspace) == "default":
        return (job.project / backend.path).resolve()
    return (job.project / backend.workspace_dir / workspace / "terraform.tfstate").resolve()
