"""Where Pulumi's state lives, and that the guard has admitted it and the changes before anything runs."""

import json
import re
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

from ebbtide.agent.engines import storage
from ebbtide.agent.engines.engine import Job
from ebbtide.agent.engines.pulumi import cli, output
from ebbtide.agent.engines.pulumi.project import Project
from ebbtide.agent.run.commands import MAX_STATE, CommandFailed
from ebbtide.agent.state import rules, snapshot
from ebbtide.agent.state.journal import Create, Journal, creates_of
from ebbtide.agent.state.rules import Changes
from ebbtide.agent.state.snapshot import Identity, Resource, Snapshot
from ebbtide.common.errors import EbbtideError
from ebbtide.kube.objects import Obj, digest
from ebbtide.pods import specs

_LOCK = re.compile(r": created by .*@(\S*) \(pid (\d+)\) at (\S+)")
# Another pod of this name may come to have the same process id.
_LOCKS_WITHIN = 60
_ADDS = ("create", "create-replacement", "replace")


class Backend(NamedTuple):
    url: str
    project: str
    name: str
    folder: Path | None
    is_on_pod: bool


def locate(job: Job, project: Project) -> Backend:
    env = job.commands.env
    url = env.get("PULUMI_BACKEND_URL") or project.backend_url or _logged_in_to(env) or "https://"
    given = specs.file_backend_path(url)
    folder = None if given is None else (job.project / Path(given).expanduser()).resolve()
    name = f"file://{given}" if folder else f"Pulumi's {urlsplit(url.partition('//')[0]).scheme or 'https'} backend"
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
    return Backend(url, project.name, name, folder, job.declare_backend(name, folder))


def logins(env: dict[str, str]) -> Path:
    return (
        Path(env.get("PULUMI_CREDENTIALS_PATH") or env.get("PULUMI_HOME") or "~/.pulumi").expanduser()
        / "credentials.json"
    )


@contextmanager
def admitted(job: Job, backend: Backend, select: list[str]) -> Iterator[None]:
    guard, changes_state = job.guard, not job.spec.only_plans
    with storage.cluster_state_taken(job) if backend.is_on_pod else storage.own_backend(job):
        has_copy = backend.is_on_pod and bool(job.cluster_state.read())
        may_create = has_copy or (backend.is_on_pod and bool(job.spec.state_of))
        job.commands.run(*select, *["--create"] * (may_create and "--create" not in select))
        exported = _export(job)
        if has_copy and (copy := storage.to_restore(job, exported)):
            _import(job, exported := copy)
        place = f"{backend.name} (stack {job.spec.stack_name})"
        guard.admit(snapshot.read(exported), place, _key(job, backend), in_cluster=backend.is_on_pod)
        if backend.is_on_pod:
            storage.copy_to_cluster(job, exported)
        if backend.folder and backend.is_on_pod and changes_state:
            job.pod_state.expect(job.cluster_state.ref.name, backend.folder)
        try:
            yield
        finally:
            _finish(job, backend) if changes_state else guard.close(guard.found, is_orderly=True)


def check(job: Job, backend: Backend, previewed: Callable[[], list[Obj]]) -> None:
    """Pulumi writes each create in its state before it begins, so the journal needs them only if that can be lost."""
    found, known = job.guard.found, job.guard.known
    assert found
    assert known
    changes = Changes()
    skips_checkpoints = job.commands.env.get("PULUMI_SKIP_CHECKPOINTS", "").lower() in ("1", "true")
    may_be_lost = backend.is_on_pod or skips_checkpoints
    if job.spec.type == "up" and (found.resources or known.untracked or may_be_lost):
        changes = _changes(previewed(), with_creates=may_be_lost)
    if not skips_checkpoints:
        job.guard.events().touch()
    job.guard.check(changes)
    if found.pending and not job.spec.only_plans:
        # They are imported, or were accepted as never made. Pulumi would keep them for ever.
        document = json.loads(_export(job))
        document["deployment"]["pending_operations"] = []
        _import(job, json.dumps(document).encode())


def operate(job: Job, argv: list[str]) -> str:
    try:
        shown = run(job, argv)
    except CommandFailed as error:
        job.guard.journal.creates |= {each.address: each for each in _lost(job, output.lost_creates(error.output))}
        raise
    if "--remove" in argv:  # There is no stack left to export.
        known = job.guard.known
        job.guard.close(Snapshot(Identity(serial=known.state.serial if known else 0)), is_orderly=True)
    return shown


def run(job: Job, argv: list[str]) -> str:
    """For a command that takes the lock. One that is in its way is released if a dead run of ours holds it."""

    def record_pid(pid: int) -> None:
        if (journal := job.guard.journal).pid != pid:
            journal.pid, journal.held_lock_at = pid, time.time() + _LOCKS_WITHIN
            job.guard.checkpoint(now=True)

    try:
        return job.commands.run(*argv, watch=record_pid)
    except CommandFailed as error:
        if not (locks := _LOCK.findall(error.output.partition("the stack is currently locked by")[2])):
            raise
    job.guard.journal.pid = job.guard.journal.held_lock_at = 0  # That process held no lock.
    holder = ", ".join(f"{host} since {at}" for host, _, at in locks)
    job.guard.check_unlock(locks, partial(_are_held_by, locks), rules.locked(holder, "`pulumi cancel` on the stack"))
    job.commands.run(*cli.pulumi("cancel", job.spec.stack_name, "--yes"))
    return job.commands.run(*argv, watch=record_pid)


def _are_held_by(locks: list[tuple[str, str, str]], run: Journal) -> bool:
    return all(
        (host, int(pid)) == (run.host, run.pid)
        and int(run.began) <= datetime.fromisoformat(at).timestamp() <= run.held_lock_at
        for host, pid, at in locks
    )


def _lost(job: Job, shown: list[tuple[str, str]]) -> list[Create]:
    """Pulumi prints no URN, but a preview has them."""
    planned: Sequence[Resource] = ()
    with job.commands.finishing(), suppress(EbbtideError):
        planned = _changes(preview(job), with_creates=True).creates if shown else ()
    lost = []
    for type_, name in shown:
        named = [each for each in planned if each.address.endswith(f"::{name}")]
        lost += named or [Resource(f"urn:pulumi:::{type_}::{name}", type_)]
    return [replace(each, stage="started") for each in creates_of(lost, job.guard.found)]


def _finish(job: Job, backend: Backend) -> None:
    if job.guard.is_emptied:
        return job.pod_state.forget(job.cluster_state.ref.name)
    exported = b""
    with job.commands.finishing(), suppress(EbbtideError):  # The next run then looks for itself.
        exported = _export(job)
    try:
        if backend.is_on_pod and exported:
            storage.copy_to_cluster(job, exported)
    except EbbtideError:
        exported = b""
        raise
    finally:
        job.guard.close(snapshot.read(exported) if exported else None, is_orderly=False)


def preview(job: Job) -> list[Obj]:
    argv = cli.operation(replace(job.spec, expect_no_changes=False, log_level=0), dry=True)
    try:
        shown = job.commands.capture(*argv, "--json", "--show-sames", limit=MAX_STATE)
    except CommandFailed:
        job.commands.run(*argv)  # For its errors as text.
        raise
    return json.loads(shown).get("steps") or []


def _changes(steps: list[Obj], *, with_creates: bool) -> Changes:
    by_op: dict[str, list[Resource]] = {}
    for step in steps:
        if snapshot.is_pulumi_resource(entry := step.get("newState") or step.get("oldState") or {}):
            by_op.setdefault(step["op"], []).append(Resource(step["urn"], entry["type"], entry.get("id", "")))
    adds = [each for op in _ADDS for each in by_op.get(op, ())]
    imports = by_op.get("import", []) + by_op.get("import-replacement", [])
    stays = {each.address for op, found in by_op.items() if op not in ("delete", "refresh") for each in found}
    return Changes(len(by_op.get("delete", ())), len(stays), adds * with_creates, imports)


def _key(job: Job, backend: Backend) -> str:
    """By its place, as a Pulumi state has nothing to be known by before its first resource."""
    place, stack = place_of(backend.url), job.spec.short_stack_name
    if backend.folder:  # The same path is another folder in another pod.
        with suppress(FileExistsError), (backend.folder / ".ebbtide-id").open("x") as file:
            file.write(secrets.token_hex())
        place = (backend.folder / ".ebbtide-id").read_text()
    elif backend.url.startswith("http"):  # The organisation may follow from the token alone.
        stacks = json.loads(job.commands.capture("pulumi", "stack", "ls", "--json", "--non-interactive"))
        place = next((each.get("url") for each in stacks if each.get("current")), None) or ""
    return digest(place, backend.project, stack, length=32) if place else ""


def place_of(url: str) -> str:
    """The same for each way to spell a backend, with whatever credentials and options."""
    scheme, _, rest = url.partition("://")
    where, _, query = rest.partition("?")
    which = sorted(pair for pair in parse_qsl(query) if pair[0] in ("endpoint", "storage_account", "table"))
    return f"{scheme.lower()}://{where.rpartition('@')[2].rstrip('/')}?{urlencode(which)}"


def _export(job: Job) -> bytes:
    return job.commands.capture(*cli.pulumi("stack export", job.spec.stack_name), limit=MAX_STATE).encode()


def _import(job: Job, exported: bytes) -> None:
    (file := job.temp / "import.json").write_bytes(exported)
    run(job, cli.pulumi("stack import", job.spec.stack_name, f"--file={file}"))


def _logged_in_to(env: dict[str, str]) -> str | None:
    """The backend of a `pulumi login` in the image."""
    current: str | None = json.loads(logins(env).read_text()).get("current") if logins(env).is_file() else None
    return current
