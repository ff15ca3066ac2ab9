"""OpenTofu."""

import json
import re
from pathlib import Path

from ebbtide.agent import undo
from ebbtide.agent.commands import CommandFailed
from ebbtide.agent.engines.options import invalid
from ebbtide.agent.engines.tofu import guards
from ebbtide.agent.engines.tofu.backend import backend_ready
from ebbtide.agent.engines.tofu.cli import read_json, scope, tofu, variables
from ebbtide.agent.engines.tofu.unsaved import rescuing
from ebbtide.agent.engines.tofu.values import nested
from ebbtide.agent.failure import RunFailed
from ebbtide.agent.job import Job, Outcome, Value
from ebbtide.api import runs
from ebbtide.runtime.git.credentials import SourceError

_COMMANDS = {
    "up": ("apply", "-auto-approve"),
    "preview": ("plan",),
    "refresh": ("apply", "-refresh-only", "-auto-approve"),
    "destroy": ("destroy", "-auto-approve"),
}
# OpenTofu passes over hidden files, and override files declare nothing.
_CONFIGURATION = re.compile(r"(?!\.).+(?<!^override)(?<!_override)\.(?:tf|tofu)(?:\.json)?")
_SUMMARY = re.compile(r"^(?:Apply complete!|Destroy complete!|Plan:|No changes\.).*", re.MULTILINE)
_BAD_ADDRESSES = {"Invalid target": "spec.target", "Invalid force-replace address": "spec.replace"}


def recognises(project: Path) -> bool:
    return any(_CONFIGURATION.fullmatch(path.name) and path.is_file() for path in project.iterdir())


def run(job: Job) -> Outcome:
    _refuse_what_has_no_meaning(job)
    if not recognises(job.project):  # With our override file alone, an apply would destroy everything.
        raise SourceError("the project's folder has no *.tf or *.tofu file; check repoDir")
    commands, kind = job.commands, job.spec["type"]
    commands.env |= {"TF_IN_AUTOMATION": "1", "TF_INPUT": "0", "TF_DATA_DIR": str(job.cache / "tofu")}
    for name, text in commands.env.items():
        if name.startswith("TF_VAR_") and commands.log.is_secret(text):
            commands.log.hide_parts(text)
    variables(job).write_text(json.dumps(nested(job.config)))
    if message := job.spec.get("message"):
        commands.log.say(f"Message: {message}")
    try:
        # What `init` adds to the lock file would bind the next commit to these providers, in a warm pod alone.
        with undo.preserving([job.project / ".terraform.lock.hcl"], job.cache), backend_ready(job) as push:
            with rescuing(job, push):
                guards.check(job)
                summary, changes = _operate(job)
            found = read_json(job, "output") if kind == "up" else {}
    except CommandFailed as error:
        raise _classified(error) from None
    outputs = {name: Value(output["value"], output["sensitive"]) for name, output in found.items()}
    return Outcome(summary, outputs, {}, changes)


def _refuse_what_has_no_meaning(job: Job) -> None:
    pulumi_only = {
        "the Workspace's spec.projectInfo": not job.has_program,
        "the Workspace's spec.pulumiLogLevel": job.log_level > 0,
        "the stack's secretsProvider": job.secrets_provider,
        "the stack's environment": job.environments,
    }
    if used := [field for field, value in pulumi_only.items() if value]:
        raise invalid(", ".join(used), "has no meaning for OpenTofu, which this project uses")
    if job.spec.get("targetDependents") and job.spec.get("target") and job.spec["type"] != "destroy":
        raise invalid("spec.targetDependents", "OpenTofu follows dependents only in a destroy; list them as targets")


def _operate(job: Job) -> tuple[str, bool]:
    """The summary, and whether a plan has changes."""
    kind, expects_none = job.spec["type"], job.spec.get("expectNoChanges") and job.spec["type"] != "refresh"
    if expects_none:
        kind = "preview"  # With no changes there is nothing to apply, and so none can slip in after the plan.
    replace = [f"-replace={address}" for address in job.spec.get("replace", ()) if kind != "destroy"]
    output = tofu(job, *_COMMANDS[kind], *scope(job), *replace)
    summary = " ".join(_SUMMARY.findall(output)[-1:]) or "Only outputs would change."
    changes = kind == "preview" and not summary.startswith("No changes.")
    if changes and expects_none:
        message = f"expectNoChanges is set, but there are changes. Nothing was changed or stored. {summary}"
        raise RunFailed(runs.UNEXPECTED_CHANGES, message)
    return summary, changes


def _classified(error: CommandFailed) -> RunFailed:
    if error.reason != runs.FAILED:
        return error
    for text, field in _BAD_ADDRESSES.items():
        if f'\nError: {text} "' in error.output:
            return invalid(field, f"must be the address of an OpenTofu resource. {error}")
    if "Error acquiring the state lock" not in error.output:
        return error
    lock = re.search(r"^[ \t]*ID:[ \t]+(\S+)", error.output, re.MULTILINE)
    return RunFailed(
        runs.STATE_LOCKED,
        "The state is locked, perhaps by a run that was killed. Once you are sure that nothing else is running, use "
        f"`tofu force-unlock {lock[1] if lock else 'ID'}` in the project. {error}",
    )
