"""How OpenTofu is called."""

import json
import re
from pathlib import Path

from ebbtide.agent.engines.engine import Job
from ebbtide.agent.run.commands import MAX_STATE
from ebbtide.agent.run.config import Value
from ebbtide.agent.run.failure import invalid

#: Before it, only some commands take `-var-file`.
_OLDEST_RELEASE = (1, 8)


def check_release(job: Job) -> None:
    """Once for each pod, as its image cannot change."""
    if not (checked := job.cache / "tofu-is-recent").exists():
        found = re.search(r'"terraform_version": *"(\d+)\.(\d+)', job.commands.capture("tofu", "version", "-json"))
        if found and (int(found[1]), int(found[2])) < _OLDEST_RELEASE:
            oldest = ".".join(map(str, _OLDEST_RELEASE))
            raise invalid("the workspace's image", f"has OpenTofu {found[1]}.{found[2]}, and needs {oldest} or later")
        checked.touch()


def tofu(job: Job, *args: str) -> str:
    return job.commands.run("tofu", *args, "-no-color", *var_files(job))


def read_outputs(job: Job) -> dict[str, Value]:
    found = json.loads(job.commands.capture("tofu", "output", "-json", "-no-color", *var_files(job), limit=MAX_STATE))
    return {name: Value(output["value"], output["sensitive"]) for name, output in found.items()}


def workspace_command(job: Job, action: str, *args: str) -> None:
    job.commands.run("tofu", "workspace", action, "-no-color", *var_files(job), *args)


def variables_file(job: Job) -> Path:
    """A JSON file, since there a string is never evaluated and a secret is on no command line."""
    return job.temp / "config.tfvars.json"


def expressions_file(job: Job) -> Path:
    """For the lists and maps that were given in OpenTofu's own syntax."""
    return job.temp / "config.tfvars"


def var_files(job: Job) -> list[str]:
    """The later wins."""
    ours = [file for file in (expressions_file(job), variables_file(job)) if file.exists()]
    return [f"-var-file={file}" for file in (*job.spec.var_files, *ours)]


def parallelism(job: Job) -> list[str]:
    return [f"-parallelism={job.spec.parallel}"] if job.spec.parallel > 0 else []


def scope(job: Job) -> list[str]:
    """The flags that every kind of plan takes. A user's text follows `=`, so it is never a flag."""
    unlocked = ["-lock=false"] if job.spec.state_of else []  # The Stack's own runs must not wait for a preview.
    return parallelism(job) + unlocked + [f"-target={address}" for address in job.spec.target]
