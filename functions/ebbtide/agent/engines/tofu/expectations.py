"""What an Update's own fields demand of a plan. Nothing is stored before these, so a retry meets the same finding."""

from ebbtide.agent.engines.engine import Job
from ebbtide.agent.engines.tofu import plans
from ebbtide.agent.engines.tofu.plans import Plan
from ebbtide.agent.run.failure import RunFailed, invalid
from ebbtide.resources.update import runs

_MAX_NAMED = 10


def check_refresh(job: Job) -> None:
    """Not by whether the plan has changes, which also counts an output that a new commit changes."""
    wanted = job.spec.expects_no_refresh_changes or (job.spec.type == "refresh" and job.spec.expect_no_changes)
    if wanted and (drifted := plans.drift(job)):
        message = f"A refresh finds changes, but none are expected. Nothing was changed or stored. {_named(drifted)}."
        raise RunFailed(runs.UNEXPECTED_CHANGES, message)


def check_plan(job: Job, plan: Plan) -> None:
    spec = job.spec
    if spec.expect_no_changes and spec.type != "refresh" and plan.has_changes:
        message = f"expectNoChanges is set, but there are changes. Nothing was changed or stored. {plan.summary}"
        raise RunFailed(runs.UNEXPECTED_CHANGES, message)
    if spec.type == "destroy" and spec.target and not spec.target_dependents:
        # OpenTofu would destroy them unasked.
        within = tuple(target.strip() + end for target in spec.target for end in ".[")
        if others := [address for address in plan.deleted if not f"{address}.".startswith(within)]:
            raise invalid("spec.targetDependents", f"must be set, as the destroy would also take {_named(others)}")


def _named(addresses: list[str]) -> str:
    rest = len(addresses) - _MAX_NAMED
    return ", ".join(addresses[:_MAX_NAMED]) + (f" and {rest} more" if rest > 0 else "")
