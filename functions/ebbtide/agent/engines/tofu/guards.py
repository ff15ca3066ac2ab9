"""Plans that may stop a run before it changes anything. They store nothing, so a retry meets the same finding."""

from ebbtide.agent.engines.options import invalid
from ebbtide.agent.engines.tofu.cli import read_json, scope, tofu
from ebbtide.agent.failure import RunFailed
from ebbtide.agent.job import Job
from ebbtide.api import runs

_MAX_NAMED = 10


def check(job: Job) -> None:
    spec = job.spec
    if job.expects_no_refresh_changes or (spec["type"] == "refresh" and spec.get("expectNoChanges")):
        _check_refresh(job)
    if spec["type"] == "destroy" and spec.get("target") and not spec.get("targetDependents"):
        _check_dependents(job)


def _check_refresh(job: Job) -> None:
    """Not by the plan's exit code, which also counts an output that a new commit changes."""
    if drifted := _addresses(job, "-refresh-only", "resource_drift"):
        message = f"A refresh finds changes, but none are expected. Nothing was changed or stored. {_named(drifted)}."
        raise RunFailed(runs.UNEXPECTED_CHANGES, message)


def _check_dependents(job: Job) -> None:
    """OpenTofu would destroy them unasked."""
    within = tuple(target.strip() + end for target in job.spec["target"] for end in ".[")
    doomed = _addresses(job, "-destroy", "resource_changes")
    if others := [address for address in doomed if not f"{address}.".startswith(within)]:
        raise invalid("spec.targetDependents", f"must be set, as the destroy would also take {_named(others)}")


def _addresses(job: Job, mode: str, section: str) -> list[str]:
    """The resources that a plan lists as changed in this section."""
    file = job.temp / "guard.tfplan"
    tofu(job, "plan", mode, f"-out={file}", *scope(job))
    return [
        entry["address"]
        for entry in read_json(job, "show", str(file)).get(section, ())
        if entry["mode"] == "managed" and entry["change"]["actions"] != ["no-op"]
    ]


def _named(addresses: list[str]) -> str:
    rest = len(addresses) - _MAX_NAMED
    return ", ".join(addresses[:_MAX_NAMED]) + (f" and {rest} more" if rest > 0 else "")
