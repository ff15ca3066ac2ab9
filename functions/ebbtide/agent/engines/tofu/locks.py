"""A lock in the project's own backend: who holds it, and how it is released."""

import re
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import TypeVar

from ebbtide.agent.engines.engine import Job
from ebbtide.agent.engines.tofu.cli import var_files
from ebbtide.agent.run.commands import CommandFailed
from ebbtide.agent.run.failure import RunFailed
from ebbtide.agent.state import rules
from ebbtide.agent.state.journal import Journal
from ebbtide.resources.update import runs

T = TypeVar("T")
_FIELD = re.compile(r"^ *(ID|Who|Created): +(\S.*)$", re.MULTILINE)
# `force-unlock` cannot release these. `pg` describes the lock that was asked for, not the one that is held, and
# `consul` needs the lock even to open a named workspace.
_OF_A_SESSION = re.compile(
    r"Workspace is already locked: |locked for workspace creation|failed to lock state in Consul:\s+Lock Info:"
)


def session_lock(error: CommandFailed) -> RunFailed | None:
    if not _OF_A_SESSION.search(error.output):
        return None
    return RunFailed(runs.STATE_LOCKED, "The state is locked until its holder's session with the backend ends.")


def unlocking(job: Job, command: Callable[[], T]) -> T:
    try:
        return command()
    except CommandFailed as error:
        _, locked, said = error.output.partition("Error acquiring the state lock")
        if not locked or session_lock(error):
            raise
        if "ID" not in (lock := dict(_FIELD.findall(said))):
            error.reason = runs.STATE_LOCKED
            raise
    holder = f"{lock.get('Who')} since {lock.get('Created')}, with the id {lock['ID']}"
    objection = rules.locked(holder, f"`tofu force-unlock {lock['ID']}` in the project")
    job.guard.check_unlock(lock["ID"], partial(is_held_by, lock), objection)
    job.commands.run("tofu", "force-unlock", "-no-color", "-force", *var_files(job), "--", lock["ID"])
    return command()


def is_held_by(lock: dict[str, str], run: Journal) -> bool:
    """A lock that was taken on that run's host, after it began and before it was last known to hold the lock."""
    if lock.get("Who", "").rpartition("@")[2] != run.host:
        return False
    try:
        day, clock, zone = lock["Created"].split()[:3]
        created = datetime.fromisoformat(f"{day}T{clock}{zone}")
    except (ValueError, KeyError):
        return False
    return run.began <= created.timestamp() <= run.held_lock_at
