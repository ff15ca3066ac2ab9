"""OpenTofu."""

import os
import re
from contextlib import suppress
from pathlib import Path

from ebbtide.agent.engines.engine import Job, Outcome
from ebbtide.agent.engines.tofu import events, expectations, plans, proposal, unsaved, variables
from ebbtide.agent.engines.tofu.backend import Backend, backend_ready
from ebbtide.agent.engines.tofu.cli import check_release, read_outputs
from ebbtide.agent.engines.tofu.locks import session_lock
from ebbtide.agent.plans.store import outdated
from ebbtide.agent.run import undo
from ebbtide.agent.run.commands import CommandFailed
from ebbtide.agent.run.failure import RunFailed, invalid
from ebbtide.agent.state.snapshot import Snapshot
from ebbtide.common.errors import EbbtideError
from ebbtide.git.credentials import SourceError
from ebbtide.resources import names
from ebbtide.resources.update import runs

# OpenTofu passes over hidden files, and override files declare nothing.
_CONFIGURATION = re.compile(r"(?!\.).+(?<!^override)(?<!_override)\.(?:tf|tofu)(?:\.json)?")
_LOCK_FILE = ".terraform.lock.hcl"
_STALE = re.compile(r"\nError: (Saved plan is stale|Saved plan does not match the given state)")
_BAD_ADDRESSES = {"Invalid target": "spec.target", "Invalid force-replace address": "spec.replace"}


def recognises(project: Path) -> bool:
    return any(_CONFIGURATION.fullmatch(path.name) and path.is_file() for path in project.iterdir())


def run(job: Job) -> Outcome:
    _refuse_what_has_no_meaning(job)
    if not recognises(job.project):  # With our override file alone, an apply would destroy everything.
        raise SourceError("the project's folder has no *.tf or *.tofu file; check repoDir")
    commands, kind = job.commands, job.spec.type
    commands.env |= {"TF_IN_AUTOMATION": "1", "TF_INPUT": "0", "TF_DATA_DIR": str(job.cache / "tofu")}
    for name, text in commands.env.items():
        if name.startswith("TF_VAR_") and commands.log.is_secret(text):
            commands.log.hide_parts(text)
    if cache := os.environ.get("EBBTIDE_PROVIDER_CACHE"):  # The local node mounts nothing, and says where it is.
        commands.env["TF_PLUGIN_CACHE_DIR"] = cache
    if "TF_PLUGIN_CACHE_DIR" in commands.env and not (job.project / _LOCK_FILE).exists():
        # Otherwise OpenTofu fetches each provider again, only to learn its checksum.
        commands.env.setdefault("TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE", "true")
    for file, annotation in job.spec.named_files.items():
        if not (job.project / file).is_file():
            raise invalid(annotation, f"there is no file {file} in the project's folder")
    check_release(job)
    variables.write(job)
    if message := job.spec.message:
        commands.log.say(f"Message: {message}")
    _pass_arguments_to_plan(job)
    job.guard.recover(events.replay)
    try:
        # What `init` adds to the lock file would bind the next commit to these providers, in a warm pod alone.
        with undo.preserving([job.project / _LOCK_FILE], job.cache), backend_ready(job) as backend:
            summary, plan = _operate(job, backend)
            outputs = read_outputs(job) if kind == "up" and not job.spec.only_plans else {}
    except CommandFailed as error:
        raise _classified(error) from None
    return Outcome(summary, outputs, {}, plan.has_changes, plan.counts, plan.changed)


def _refuse_what_has_no_meaning(job: Job) -> None:
    pulumi_only = {
        "the Workspace's spec.projectInfo": not job.spec.has_program,
        "the Workspace's spec.pulumiLogLevel": job.spec.log_level > 0,
        "the stack's secretsProvider": job.spec.secrets_provider,
        "the stack's environment": job.spec.environments,
    }
    if used := [field for field, value in pulumi_only.items() if value]:
        raise invalid(", ".join(used), "has no meaning for OpenTofu, which this project uses")
    if job.spec.target_dependents and job.spec.target and job.spec.type != "destroy":
        raise invalid("spec.targetDependents", "OpenTofu follows dependents only in a destroy; list them as targets")


def _pass_arguments_to_plan(job: Job) -> None:
    """A saved plan takes no `-target` or `-var`, so what was meant for the apply or the destroy must reach the plan."""
    env, command = job.commands.env, {"preview": "plan", "destroy": "destroy"}.get(job.spec.type, "apply")
    env["TF_CLI_ARGS_apply"] = given = env.get(f"TF_CLI_ARGS_{command}", "")
    env["TF_CLI_ARGS_plan"] = re.sub(r"(?<!\S)--?auto-approve\S*", "", given)


def _operate(job: Job, backend: Backend) -> tuple[str, plans.Plan]:
    """Returns the summary too."""
    try:
        plan = _checked_plan(job, backend)
    except EbbtideError:
        _finish(job, backend, job.guard.found, is_orderly=True)
        raise
    if _only_plans(job):
        _finish(job, backend, job.guard.found, is_orderly=True)
        return plan.summary, plan
    return _apply(job, backend, plan), plan


def _only_plans(job: Job) -> bool:
    """With no changes there is nothing to apply, and so none can slip in after the plan."""
    return job.spec.only_plans or (job.spec.type == "up" and job.spec.expect_no_changes)


def _checked_plan(job: Job, backend: Backend) -> plans.Plan:
    guard = job.guard
    expectations.check_refresh(job)
    if job.spec.type == "up" and (replaced := guard.replaced()):
        plans.refresh(job, replaced)  # An `import` block is passed over while the state has the old object.
        guard.found = backend.pull()
    plan = plans.make(job, can_save=not backend.is_hosted)
    expectations.check_plan(job, plan)
    if job.spec.applies_plan:
        file = _file(plan)
        if approved := job.plans.check(proposal.read(job, file)):
            job.commands.log.say("The saved plan still holds, and is the one that is applied.")
            file.write_bytes(approved)
    if job.spec.type != "preview" and (job.spec.publishes_plan or not _only_plans(job)):
        _check_with_guard(job, backend, plan)
    if job.spec.publishes_plan:
        job.plans.publish(proposal.read(job, _file(plan)))
    return plan


def _file(plan: plans.Plan) -> Path:
    if plan.file is None:
        raise invalid(names.APPROVAL, "needs a plan that can be saved, which a `cloud` or `remote` backend has not")
    return plan.file


def _check_with_guard(job: Job, backend: Backend, plan: plans.Plan) -> None:
    guard = job.guard
    if guard.found and not guard.found.resources and backend.pull().identity != guard.found.identity:
        raise RunFailed(runs.CONFLICT, "Something else wrote the empty state while it was being claimed.")
    if job.spec.type != "refresh":
        guard.check(plan.changes)


def _apply(job: Job, backend: Backend, plan: plans.Plan) -> str:
    journal, is_orderly = job.guard.journal, False
    progress = events.Events(journal, job.commands.log.say, is_stopping=job.commands.is_stopping)
    try:
        summary, is_orderly = plans.apply(job, plan, progress), True
        return summary
    except CommandFailed as error:
        is_orderly = error.code == 1 and not progress.lost_provider
        raise
    except RunFailed:  # At an interrupt, OpenTofu first saves all that it knows.
        for address in () if progress.lost_provider else progress.failed:
            journal.creates.pop(address, None)
        raise
    finally:
        _finish(job, backend, None, is_orderly=is_orderly)


def _finish(job: Job, backend: Backend, unchanged: Snapshot | None, *, is_orderly: bool) -> None:
    found = unchanged
    try:
        with job.commands.finishing():
            unsaved.rescue(job, backend.push)
            with suppress(EbbtideError):  # The next run then goes by the journal.
                found = unchanged or backend.pull()
    finally:
        job.guard.close(found, is_orderly=is_orderly)


def _classified(error: CommandFailed) -> RunFailed:
    for text, field in _BAD_ADDRESSES.items():
        if f'\nError: {text} "' in error.output:
            return invalid(field, f"must be the address of an OpenTofu resource. {error}")
    if found := _STALE.search(error.output):
        return outdated(f'OpenTofu says "{found[1]}"')
    return session_lock(error) or error
