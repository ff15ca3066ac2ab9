"""Pulumi, driven with the commands that its Automation API uses."""

import json
from pathlib import Path

from ebbtide.agent import undo
from ebbtide.agent.commands import CommandFailed
from ebbtide.agent.engines.options import invalid
from ebbtide.agent.engines.pulumi import cli, output, state
from ebbtide.agent.engines.pulumi.cli import Command, config_commands, operation
from ebbtide.agent.engines.pulumi.output import classified
from ebbtide.agent.failure import RunFailed
from ebbtide.agent.job import Job, Outcome, Value
from ebbtide.git.credentials import SourceError
from ebbtide.kube.objects import Obj, compact, dig
from ebbtide.resources.update import runs

__all__ = ["classified", "config_commands", "operation", "project_file", "run"]

_ENDINGS = ("yaml", "yml", "json")
_DEFAULT_ENV = {
    "PULUMI_SKIP_UPDATE_CHECK": "true",
    # Where the stack's settings file names no secrets provider, Pulumi would switch the stack to the default one.
    "PULUMI_FALLBACK_TO_STATE_SECRETS_MANAGER": "true",
}


def project_file(project: Path) -> Path | None:
    return next((path for end in _ENDINGS if (path := project / f"Pulumi.{end}").is_file()), None)


def run(job: Job) -> Outcome:
    _check_program(job)
    settings, commands = _settings(job.project), job.commands
    commands.env = _DEFAULT_ENV | commands.env
    select, setup, guards, main = _select(job), _setup(job), _guards(job), operation(job.spec, job.log_level)
    version = commands.capture("pulumi", "version")
    if too_old := cli.shortfall(version, [*(command.argv for command in (select, *setup)), *guards.values(), main]):
        raise too_old
    backend = state.locate(job, settings)
    job.guard.recover()
    try:
        # `config set` writes into the project, and a token is noted beside the logins. Undoing that lets a removed
        # key be gone from the next run.
        with (
            undo.preserving([*_stack_settings(job, settings), state.logins(commands.env)], job.cache),
            state.admitted(job, backend, select.argv),
        ):
            for argv, stdin in setup:
                commands.run(*argv, stdin=stdin, quiet=argv[1] == "config")
            for complaint, argv in guards.items():
                if output.has_changes(shown := state.run(job, argv)):
                    message = f"{complaint} Nothing was changed or stored. {output.summary(shown)}"
                    raise RunFailed(runs.UNEXPECTED_CHANGES, message)
            if job.spec["type"] in ("up", "destroy"):
                state.check(job, backend)
            shown = state.operate(job, main)
            summary, changes = _findings(job, shown, version)
            outputs = _outputs(job) if job.spec["type"] == "up" else {}
    except CommandFailed as error:
        raise classified(error) from None
    runtime = dig(settings, "runtime", "name") or settings.get("runtime")
    info = {"name": str(settings.get("name", "")), "runtime": str(runtime or "")}
    return Outcome(summary, outputs, compact(projectInfo=info, permalink=output.permalink(shown)), changes)


def _check_program(job: Job) -> None:
    """To Pulumi, an empty program is the wish to delete everything."""
    if not job.has_program and job.spec["type"] in ("up", "preview"):
        raise invalid("spec.type", f"{job.spec['type']} needs a program, which a projectInfo source does not have")
    if not job.has_program and job.spec.get("runProgram"):
        raise invalid("spec.runProgram", "needs a program, which a projectInfo source does not have")


def _select(job: Job) -> Command:
    stack, create = job.spec["stackName"], []
    # A stub may lack the project's backend. In a stack made elsewhere, a destroy would succeed and delete nothing.
    if job.may_create_stack and job.has_program:
        create = ["--create"]
    provider = [f"--secrets-provider={job.secrets_provider}"] if job.secrets_provider else []
    return Command(cli.pulumi("stack select", stack, *create, *provider))


def _setup(job: Job) -> list[Command]:
    stack, setup = job.spec["stackName"], []
    if job.has_program:
        setup.append(Command(["pulumi", "install", "--non-interactive"]))
    setup += config_commands(stack, job.config)
    if job.environments:
        setup.append(Command(cli.pulumi("config env add", stack, "--yes", "--", *job.environments)))
    return setup


def _guards(job: Job) -> dict[str, list[str]]:
    """Dry runs that must find no changes, by complaint. Alone, `--expect-no-changes` fails only once they are made."""
    guards = {}
    if job.expects_no_refresh_changes:
        guards["A refresh finds changes, but none are expected."] = _dry_refresh(job)
    if job.spec.get("expectNoChanges") and job.spec["type"] != "preview":
        dry = operation(job.spec | {"expectNoChanges": False}, job.log_level, dry=True)
        guards["expectNoChanges is set, but there are changes."] = dry
    return guards


def _dry_refresh(job: Job) -> list[str]:
    return operation(job.spec | {"type": "refresh", "expectNoChanges": False}, job.log_level, dry=True)


def _findings(job: Job, shown: str, version: str) -> tuple[str, bool]:
    """`preview --refresh` counts a change made outside Pulumi only if the program would undo it. So ask for those."""
    changes = job.spec["type"] == "preview" and output.has_changes(shown)
    if job.spec["type"] == "preview" and job.spec.get("refresh") and not changes:
        argv = _dry_refresh(job)
        if not cli.shortfall(version, [argv]) and output.has_changes(drift := job.commands.run(*argv)):
            return f"A refresh finds changes. {output.summary(drift)}", True
    return output.summary(shown), changes


def _stack_settings(job: Job, settings: Obj) -> list[Path]:
    folder, name = job.project / str(settings.get("stackConfigDir", "")), job.spec["stackName"].rpartition("/")[2]
    return [folder / f"Pulumi.{name}.{end}" for end in _ENDINGS]


def _settings(project: Path) -> Obj:
    import yaml  # Imported here so that an agent which runs OpenTofu stays small.

    if (path := project_file(project)) is None:
        raise SourceError("the project's folder has no Pulumi.yaml; check repoDir")
    try:
        settings = yaml.safe_load(path.read_bytes())
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise RunFailed(runs.FAILED, f"{path.name} is not valid YAML: {error}") from None
    return settings if isinstance(settings, dict) else {}


def _outputs(job: Job) -> dict[str, Value]:
    command = cli.pulumi("stack output", job.spec["stackName"], "--json")
    masked, plain = (json.loads(job.commands.capture(*command, *flag)) for flag in ([], ["--show-secrets"]))
    # A comparison also finds a secret that is nested inside a value.
    return {name: Value(value, masked.get(name) != value) for name, value in plain.items()}
