"""How OpenTofu is called."""

import json
from pathlib import Path

from ebbtide.agent.job import Job
from ebbtide.kube.objects import Obj


def tofu(job: Job, *args: str) -> str:
    return job.commands.run("tofu", *args, "-no-color", var_file(job))


def read_outputs(job: Job) -> Obj:
    found: Obj = json.loads(job.commands.capture("tofu", "output", "-json", "-no-color", var_file(job)))
    return found


def workspace_command(job: Job, action: str, *args: str) -> None:
    job.commands.run("tofu", "workspace", action, "-no-color", var_file(job), *args)


def variables_file(job: Job) -> Path:
    """A JSON file, since there a string is never evaluated and a secret is on no command line."""
    return job.temp / "config.tfvars.json"


def var_file(job: Job) -> str:
    return f"-var-file={variables_file(job)}"


def parallelism(job: Job) -> list[str]:
    return [f"-parallelism={job.spec['parallel']}"] if job.spec.get("parallel", 0) > 0 else []


def scope(job: Job) -> list[str]:
    """The flags that every kind of plan takes. A user's text follows `=`, so it is never a flag."""
    return parallelism(job) + [f"-target={address}" for address in job.spec.get("target", ())]
