"""A run is a saved plan and its apply, so that what the guards have checked is what happens."""

import re
from dataclasses import dataclass
from pathlib import Path

from ebbtide.agent.engines.engine import Job
from ebbtide.agent.engines.tofu import proposal, variables
from ebbtide.agent.engines.tofu.cli import parallelism, scope, var_files
from ebbtide.agent.engines.tofu.events import Events
from ebbtide.agent.engines.tofu.locks import unlocking
from ebbtide.agent.plans.masking import hide_replaced_secrets
from ebbtide.agent.run.commands import CommandFailed
from ebbtide.agent.state.rules import Changes
from ebbtide.resources.update.records import Counts

_MODES = {"refresh": ["-refresh-only"], "destroy": ["-destroy"]}
# From the text, which a run on a remote server has too.
_PLANNED = re.compile(r"^Plan: .*?(\d+) to add, (\d+) to change, (\d+) to destroy.*", re.MULTILINE)
_APPLIED = re.compile(r"^(?:Apply|Destroy) complete!.*?(\d+) destroyed.*", re.MULTILINE)
_NO_CHANGES = "No changes. Your infrastructure matches the configuration."


@dataclass(frozen=True)
class Plan:
    summary: str
    has_changes: bool
    changes: Changes
    deleted: list[str]
    counts: Counts
    #: None where the backend cannot save one.
    file: Path | None
    #: Each address with its action.
    changed: list[str]


def make(job: Job, *, can_save: bool) -> Plan:
    file, events, start = job.temp / "run.tfplan" if can_save else None, _events(job), job.commands.log.position
    try:
        output = _follow(job, events, "plan", *_what(job), *[f"-out={file}"] * can_save)
    except CommandFailed:
        _check_variables(job, job.commands.log.since(start))  # A misspelt key also leaves a variable without a value.
        raise
    _check_variables(job, output)
    counts = _PLANNED.search(output)
    adds, updates, deletes = map(int, counts.groups()) if counts else (0, 0, 0)
    has_changes = events.changes_outputs
    summary = "Only outputs would change." if has_changes else _NO_CHANGES
    if counts and (events.planned or adds or updates or deletes):
        summary, has_changes = counts[0], True
    if file and has_changes:
        if job.commands.log.has_secrets and (
            {"update", "replace"} & {*events.planned.values()} or events.changes_outputs
        ):
            hide_replaced_secrets(proposal.steps(proposal.show(job, file)), job.commands.log)
        job.commands.run("tofu", "show", "-no-color", *var_files(job), str(file))
    deleted = [address for address, action in events.planned.items() if action == "delete"]
    before = job.guard.found.identity.resources if job.guard.found else 0
    gone = [address for address, action in events.drifted.items() if action == "delete"]
    leaves = max(0, before - len(gone) - deletes) + adds + len(events.imports)
    actions = {address: action for address, action in sorted(events.planned.items()) if action not in ("noop", "read")}
    changes, named = (
        Changes(deletes, leaves, events.creates, events.imports),
        [f"{a} ({b})" for a, b in actions.items()],
    )
    return Plan(summary, has_changes, changes, deleted, Counts.of(actions.values()), file, named)


def drift(job: Job) -> list[str]:
    _follow(job, events := _events(job), "plan", "-refresh-only", *scope(job))
    return list(events.drifted)


def refresh(job: Job, addresses: list[str]) -> None:
    _follow(job, _events(job), "apply", "-auto-approve", "-refresh-only", *(f"-target={each}" for each in addresses))


def apply(job: Job, plan: Plan, events: Events) -> str:
    """Returns the summary."""
    what = [*parallelism(job), str(plan.file)] if plan.file else _what(job)
    if not (done := _APPLIED.search(_follow(job, events, "apply", "-auto-approve", *what))):
        return "Apply complete!"
    return f"Destroy complete! Resources: {done[1]} destroyed." if job.spec.type == "destroy" else done[0]


def _events(job: Job) -> Events:
    return Events(job.guard.journal, job.commands.log.say)


def _what(job: Job) -> list[str]:
    replace = [f"-replace={address}" for address in job.spec.replace if job.spec.type != "destroy"]
    return [*_MODES.get(job.spec.type, ()), *scope(job), *replace]


def _check_variables(job: Job, output: str) -> None:
    """A destroy may be at an earlier commit, which the present config is not for."""
    if job.spec.type != "destroy":
        variables.check(job, output)


def _follow(job: Job, events: Events, command: str, *args: str) -> str:
    argv, guard = ["tofu", command, "-json", *var_files(job), *args], job.guard
    return unlocking(
        job,
        lambda: job.commands.follow(*argv, file=guard.events(), read=events.read, watch=lambda _: guard.checkpoint()),
    )
