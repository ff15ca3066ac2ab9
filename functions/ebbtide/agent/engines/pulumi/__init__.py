"""Pulumi, driven with the commands that its Automation API uses."""

import json
from pathlib import Path

from ebbtide.agent import undo
from ebbtide.agent.commands import CommandFailed
from ebbtide.agent.engines.options import invalid
from ebbtide.agent.engines.pulumi import cli, output
from ebbtide.agent.engines.pulumi.cli import Command, config_commands, operation
from ebbtide.agent.engines.pulumi.output import classified
from ebbtide.agent.failure import RunFailed
from ebbtide.agent.job import Job, Outcome, Value
from ebbtide.api import pods, runs
from ebbtide.api.objects import Obj, compact, dig
from ebbtide.runtime.git.credentials import SourceError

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
    setup, guards, main = _setup(job), _guards(job), operation(job.spec, job.log_level)
    version = commands.capture("pulumi", "version")
    if too_old := cli.shortfall(version, [*(command.argv for command in setup), *guards.values(), main]):
        raise too_old
    _declare_backend(job, settings)
    try:
        # `config set` writes into the project. Undoing that lets a removed key be gone from the next run.
        with undo.preserving(_stack_settings(job, settings), job.cache):
            for argv, stdin in setup:
                commands.run(*argv, stdin=stdin, quiet=argv[1] == "config")
            for complaint, argv in guards.items():
                if output.has_changes(shown := commands.run(*argv)):
                    message = f"{complaint} Nothing was changed or stored. {output.summary(shown)}"
                    raise RunFailed(runs.UNEXPECTED_CHANGES, message)
            shown = commands.run(*main)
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


def _setup(job: Job) -> list[Command]:
    stack, create = job.spec["stackName"], []
    # A stub may lack the project's backend. In a stack made elsewhere, a destroy would succeed and delete nothing.
    if job.may_create_stack and job.has_program:
        create = ["--create"]
    provider = [f"--secrets-provider={job.secrets_provider}"] if job.secrets_provider else []
    setup = [Command(cli.pulumi("stack select", stack, *create, *provider))]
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


def _declare_backend(job: Job, settings: Obj) -> None:
    env = job.commands.env
    url = env.get("PULUMI_BACKEND_URL") or dig(settings, "backend", "url") or _logged_in_to(env)
    folder = pods.file_backend_path(url)
    path = None if folder is None else (job.project / Path(folder).expanduser()).resolve()
    if (earlier := job.pod_state.find(job.cluster_state.ref.name)) and earlier != path:
        raise RunFailed(
            runs.STATE_MOVED,
            f"The backend changed, but the pod's folder {earlier} still has state, and a run would make its resources "
            "again. Move it with `pulumi stack export` and `pulumi stack import`, then delete the pod.",
        )
    job.declare_backend(f"file://{folder}" if path else f"Pulumi's {(url or 'https').partition(':')[0]} backend", path)
    if path:
        path.mkdir(parents=True, exist_ok=True)
        job.pod_state.remember(job.cluster_state.ref.name, path)


def _logged_in_to(env: dict[str, str]) -> str | None:
    """The backend of a `pulumi login` in the image."""
    folder = env.get("PULUMI_CREDENTIALS_PATH") or env.get("PULUMI_HOME") or "~/.pulumi"
    stored = Path(folder).expanduser() / "credentials.json"
    current: str | None = json.loads(stored.read_text()).get("current") if stored.is_file() else None
    return current


def _outputs(job: Job) -> dict[str, Value]:
    command = cli.pulumi("stack output", job.spec["stackName"], "--json")
    masked, plain = (json.loads(job.commands.capture(*command, *flag)) for flag in ([], ["--show-secrets"]))
    # A comparison also finds a secret that is nested inside a value.
    return {name: Value(value, masked.get(name) != value) for name, value in plain.items()}
