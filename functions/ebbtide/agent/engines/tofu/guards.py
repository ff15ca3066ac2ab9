"""What an Update's own fields demand of a plan. Nothing is stored before these, so a retry meets the same finding."""

from ebbtide.agent.engines.options import invalid
from ebbtide.agent.engines.tofu import plans
from ebbtide.agent.engines.tofu.plans import Plan
from ebbtide.agent.failure import RunFailed
from ebbtide.agent.job import Job
from ebbtide.resources.update import runs

_MAX_NAMED = 10


def check_refresh(job: Job) -> None:
    """Not by whether the plan has changes, which also counts an output that a new commit changes."""
    wanted = job.expects_no_refresh_changes or (job.spec["type"] == "refresh" and job.spec.get("expectNoChanges"))
    if wanted and (drifted := plans.drift(job)):
        message = f"A refresh finds changes, but none are expected. Nothing was changed or stored. {_named(drifted)}."
        raise RunFailed(runs.UNEXPECTED_CHANGES, message)


def check_plan(job: Job, plan: Plan) -> None:
    spec = job.spec
    if spec.get("expectNoChanges") and spec["type"] != "refresh" and plan.has_changes:
        message = f"expectNoChanges is set, but there are changes. Nothing was changed or stored. {plan.summary}"
        raise RunFailed(runs.UNEXPECTED_CHANGES, message)
    if spec["type"] == "destroy" and spec.get("target") and not spec.get("targetDependents"):
        # OpenTofu would destroy them unasked.
        within = tuple(target.strip() + end for target in spec["target"] for end in ".[")
        if others := [address for address in plan.deleted if not f"{address}.".startswith(within)]:
            raise invalid("spec.targetDependents", f"must be set, as the destroy would also take {_named(others)}")


def _named(addresses: list[str]) -> str:
    rest = len(addresses) - _MAX_NAMED
    return ", ".join(addresses[:_MAX_NAMED]) + (f" and {rest} more" if rest > 0 else "")
