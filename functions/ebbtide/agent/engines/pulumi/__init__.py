"""Pulumi, driven with the commands that its Automation API uses."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

from ebbtide.agent.engines.engine import Job, Outcome
from ebbtide.agent.engines.pulumi import cli, output, proposal, state
from ebbtide.agent.engines.pulumi.cli import Command, config_commands, operation
from ebbtide.agent.engines.pulumi.output import classified
from ebbtide.agent.engines.pulumi.project import project_file, read_project
from ebbtide.agent.run import undo
from ebbtide.agent.run.commands import MAX_STATE, CommandFailed
from ebbtide.agent.run.config import Value
from ebbtide.agent.run.failure import RunFailed, invalid
from ebbtide.kube.objects import compact
from ebbtide.resources.update import runs
from ebbtide.resources.update.records import Counts

_DEFAULT_ENV = {
    "PULUMI_SKIP_UPDATE_CHECK": "true",
    # Where the stack's settings file names no secrets provider, Pulumi would switch the stack to the default one.
    "PULUMI_FALLBACK_TO_STATE_SECRETS_MANAGER": "true",
}


def recognises(project: Path) -> bool:
    return project_file(project) is not None


def run(job: Job) -> Outcome:
    _check_program(job)
    project, commands = read_project(job.project), job.commands
    commands.env = _DEFAULT_ENV | commands.env
    select, setup, dry_runs, main = _select(job), _setup(job), _dry_runs(job), operation(job.spec)
    version = commands.capture("pulumi", "version")
    needed = [*(command.argv for command in (select, *setup)), *dry_runs.values(), main]
    if too_old := cli.shortfall(version, needed + [operation(job.spec, dry=True)] * job.spec.publishes_plan):
        raise too_old
    backend = state.locate(job, project)
    job.guard.recover()
    try:
        # `config set` writes into the project, and a token is stored beside the logins. Undoing that lets a removed
        # key be gone from the next run.
        with (
            undo.preserving([*project.stack_files(job.spec.short_stack_name), state.logins(commands.env)], job.cache),
            state.admitted(job, backend, select.argv),
        ):
            for argv, stdin in setup:
                commands.run(*argv, stdin=stdin, quiet=argv[1] == "config")
            for problem, argv in dry_runs.items():
                if output.has_changes(shown := state.run(job, argv)):
                    message = f"{problem} Nothing was changed or stored. {output.summary(shown)}"
                    raise RunFailed(runs.UNEXPECTED_CHANGES, message)
            outcome = _operate(job, backend, version)
    except CommandFailed as error:
        raise classified(error) from None
    return outcome._replace(fields=outcome.fields | {"projectInfo": {"name": project.name, "runtime": project.runtime}})


def _operate(job: Job, backend: state.Backend, version: str) -> Outcome:
    spec, found = job.spec, job.guard.found
    assert found
    previewed = cache(lambda: state.preview(job))
    if spec.applies_plan:
        job.plans.check(proposal.read(previewed(), found.identity, version))
    if spec.type in ("up", "destroy"):
        state.check(job, backend, previewed)
    if spec.publishes_plan:
        job.plans.publish(proposal.read(previewed(), found.identity, version))
        return Outcome(f"Plan: {job.plans.counts}.", {}, {}, job.plans.counts != Counts())
    shown = state.operate(job, operation(spec))
    summary, changes = _summarise(job, shown, version)
    fields, changed = compact(permalink=output.permalink(shown)), output.changed(changes)
    outputs = _outputs(job) if spec.type == "up" else {}
    return Outcome(summary, outputs, fields, bool(changes), output.counts(shown), changed)


def _check_program(job: Job) -> None:
    """To Pulumi, an empty program means that everything is to be deleted."""
    if not job.spec.has_program and job.spec.type in ("up", "preview"):
        raise invalid("spec.type", f"{job.spec.type} needs a program, which a projectInfo source does not have")
    if not job.spec.has_program and job.spec.run_program:
        raise invalid("spec.runProgram", "needs a program, which a projectInfo source does not have")


def _select(job: Job) -> Command:
    stack, create = job.spec.stack_name, []
    # A stub may lack the project's backend. In a stack made elsewhere, a destroy would succeed and delete nothing.
    if job.spec.may_create_stack and job.spec.has_program and not job.spec.state_of:
        create = ["--create"]
    provider = [f"--secrets-provider={job.spec.secrets_provider}"] if job.spec.secrets_provider else []
    return Command(cli.pulumi("stack select", stack, *create, *provider))


def _setup(job: Job) -> list[Command]:
    stack, setup = job.spec.stack_name, []
    if job.spec.has_program:
        setup.append(Command(["pulumi", "install", "--non-interactive"]))
    setup += config_commands(stack, job.config)
    if job.spec.environments:
        setup.append(Command(cli.pulumi("config env add", stack, "--yes", "--", *job.spec.environments)))
    return setup


def _dry_runs(job: Job) -> dict[str, list[str]]:
    """Dry runs that must find no changes, by error. Alone, `--expect-no-changes` fails only once they are made."""
    dry_runs = {}
    if job.spec.expects_no_refresh_changes:
        dry_runs["A refresh finds changes, but none are expected."] = _dry_refresh(job)
    if job.spec.expect_no_changes and job.spec.type != "preview":
        dry = operation(replace(job.spec, expect_no_changes=False), dry=True)
        dry_runs["expectNoChanges is set, but there are changes."] = dry
    return dry_runs


def _dry_refresh(job: Job) -> list[str]:
    return operation(replace(job.spec, type="refresh", expect_no_changes=False), dry=True)


def _summarise(job: Job, shown: str, version: str) -> tuple[str, str]:
    """With the output that shows changes, if a preview found any.

    `preview --refresh` counts a change made outside Pulumi only if the program would undo it. So ask for those.
    """
    changes = job.spec.type == "preview" and output.has_changes(shown)
    if job.spec.type == "preview" and job.spec.refresh and not changes:
        argv = _dry_refresh(job)
        if not cli.shortfall(version, [argv]) and output.has_changes(drift := job.commands.run(*argv)):
            return f"A refresh finds changes. {output.summary(drift)}", drift
    return output.summary(shown), shown if changes else ""


def _outputs(job: Job) -> dict[str, Value]:
    command = cli.pulumi("stack output", job.spec.stack_name, "--json")
    masked, plain = (
        json.loads(job.commands.capture(*command, *flag, limit=MAX_STATE)) for flag in ([], ["--show-secrets"])
    )
    # A comparison also finds a secret that is nested inside a value.
    return {name: Value(value, masked.get(name) != value) for name, value in plain.items()}
