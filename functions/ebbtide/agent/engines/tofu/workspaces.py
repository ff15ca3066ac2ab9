"""What `terraform.workspace` is for a state in the cluster.

Names of resources are built from it, so it must never change. A new state therefore has it in its lineage, which goes
wherever the state does. One with a plain lineage has run as `default`, unless TF_WORKSPACE says otherwise.
"""

import uuid

from ebbtide.agent.engines.engine import Job
from ebbtide.agent.run.failure import invalid
from ebbtide.agent.state import snapshot

DEFAULT = "default"


def of_state(job: Job, state: bytes) -> str:
    asked = job.commands.env.get("TF_WORKSPACE")
    if not state:
        return asked or job.spec.short_stack_name
    workspace = snapshot.read(state).identity.lineage.partition("@")[2] or asked or DEFAULT
    if asked and asked != workspace:
        raise invalid("TF_WORKSPACE", f"this state's workspace is {workspace}; choose another state with spec.stack")
    return workspace


def new_lineage(job: Job, workspace: str) -> str:
    """A plan and its apply agree on it, or OpenTofu would refuse the saved plan."""
    update = job.plans.update
    origin = update.applies or (update.name if update.is_plan else update.uid)
    return f"{uuid.uuid5(uuid.NAMESPACE_URL, f'{update.namespace}/{origin}')}@{workspace}"
