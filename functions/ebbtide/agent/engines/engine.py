"""What an engine is, what it is given, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from ebbtide.agent.plans.store import PlanStore
from ebbtide.agent.run.commands import Commands
from ebbtide.agent.run.config import Value
from ebbtide.agent.run.spec import RunSpec
from ebbtide.agent.state.guard import Guard
from ebbtide.agent.state.pod_state import PodState
from ebbtide.agent.state.store import ClusterState
from ebbtide.kube.objects import Obj
from ebbtide.resources.update.records import Counts


@dataclass(frozen=True)
class Job:
    spec: RunSpec
    project: Path
    #: Lasts as long as the pod, and lies outside the checkout.
    cache: Path
    #: Private, and removed after the run.
    temp: Path
    config: dict[str, Value]
    commands: Commands
    cluster_state: ClusterState
    pod_state: PodState
    guard: Guard
    plans: PlanStore
    #: The variables with which git signs in as the source did, from files that it puts into that folder.
    git_access: Callable[[Path], dict[str, str]]
    #: To be called with a name for the project's backend, if it has one, and its path if that is local.
    #: It says whether that goes with the pod.
    declare_backend: Callable[[str | None, Path | None], bool]


class Outcome(NamedTuple):
    summary: str
    outputs: dict[str, Value]
    #: Further fields for the Update's status.
    fields: Obj
    #: Whether a preview found any.
    changes: bool = False
    counts: Counts | None = None
    #: The resources that a preview would change, each with its action.
    changed: Sequence[str] = ()


class Engine(Protocol):
    """The packages `pulumi` and `tofu` each are one."""

    def recognises(self, project: Path) -> bool:
        """Whether the folder has a project for this engine."""

    def run(self, job: Job) -> Outcome:
        """Changes nothing before `job.guard` has admitted the state, and it and `job.plans` have checked the plan."""
