"""A lock in the project's own backend. It is released only if a dead run of ours holds it, or a person says so."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import TypeVar

from ebbtide.agent.commands import CommandFailed
from ebbtide.agent.engines.tofu.cli import var_file
from ebbtide.agent.job import Job
from ebbtide.agent.state.journal import Journal
from ebbtide.agent.state.rules import Objection
from ebbtide.resources.update import runs

T = TypeVar("T")
_FIELD = re.compile(r"^ *(ID|Who|Created): +(\S.*)$", re.MULTILINE)


def unlocking(job: Job, command: Callable[[], T]) -> T:
    try:
        return command()
    except CommandFailed as error:
        _, locked, said = error.output.partition("Error acquiring the state lock")
        if not locked:
            raise
        if "ID" not in (lock := dict(_FIELD.findall(said))):
            error.reason = runs.STATE_LOCKED
            raise
    if is_held_by(lock, dead := job.guard.locker) and dead:
        job.commands.log.say(f"Releasing the lock that {dead.run} left.")
    else:
        message = f"The state is locked by {lock.get('Who')} since {lock.get('Created')}, with the id {lock['ID']}."
        otherwise = (
            f"If nothing else is running, use `tofu force-unlock {lock['ID']}` in the project. To have it done here"
        )
        job.guard.stop_unless_accepted(Objection(runs.STATE_LOCKED, message, otherwise), lock["ID"])
    job.commands.run("tofu", "force-unlock", "-no-color", "-force", var_file(job), "--", lock["ID"])
    return command()


def is_held_by(lock: dict[str, str], run: Journal | None) -> bool:
    """A lock that was taken on that run's host, after it began and before it was last seen to hold the lock."""
    if run is None or lock.get("Who", "").rpartition("@")[2] != run.host:
        return False
    try:
        day, clock, zone = lock["Created"].split()[:3]
        created = datetime.fromisoformat(f"{day}T{clock}{zone}")
    except (ValueError, KeyError):
        return False
    return run.began <= created.timestamp() <= run.held_lock_at
