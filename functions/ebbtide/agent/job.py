"""What an engine is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ebbtide.agent.commands import Commands
from ebbtide.agent.pod_state import PodState
from ebbtide.agent.state.guard import Guard
from ebbtide.agent.state.store import ClusterState
from ebbtide.kube.objects import Obj


class Value(NamedTuple):
    """A config value or an output."""

    value: Any
    secret: bool
    #: Whether its key is a path into a map or a list.
    path: bool = False
    #: Whether it stays off command lines although it is not marked as a secret.
    private: bool = False


@dataclass(frozen=True)
class Job:
    #: The Update's spec.
    spec: Obj
    project: Path
    #: Lasts as long as the pod, and lies outside the checkout.
    cache: Path
    #: Private, and removed after the run.
    temp: Path
    config: dict[str, Value]
    may_create_stack: bool
    commands: Commands
    cluster_state: ClusterState
    pod_state: PodState
    guard: Guard
    #: To be called with a name for the backend, and its path if it is local. It says whether that goes with the pod.
    declare_backend: Callable[[str, Path | None], bool]
    secrets_provider: str = ""
    environments: tuple[str, ...] = ()
    log_level: int = 0
    #: False for a projectInfo source.
    has_program: bool = True
    expects_no_refresh_changes: bool = False


class Outcome(NamedTuple):
    summary: str
    outputs: dict[str, Value]
    #: Further fields for the Update's status.
    fields: Obj
    #: Whether a preview found any.
    changes: bool = False
