"""The built-in kinds that make pods from a template."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ebbtide.kube.kinds import DAEMON_SET, JOB, STATEFUL_SET, Kind
from ebbtide.kube.objects import Obj, compact, dig
from ebbtide.kube.selectors import Selector, selector_of
from ebbtide.kube.view import View

DEPLOYMENT = Kind("apps/v1", "Deployment", "deployments")
REPLICA_SET = Kind("apps/v1", "ReplicaSet", "replicasets")
CRON_JOB = Kind("batch/v1", "CronJob", "cronjobs")
REPLICATION_CONTROLLER = Kind("v1", "ReplicationController", "replicationcontrollers")
WORKLOADS = (DEPLOYMENT, DAEMON_SET, REPLICA_SET, STATEFUL_SET, JOB, CRON_JOB, REPLICATION_CONTROLLER)

_RANDOM = "[bcdfghjklmnpqrstvwxz2456789]"
#: What each kind adds to its own name for a pod's. Of those that fit a name, the first is the likeliest.
_SUFFIXES = {
    CRON_JOB: f"-[0-9]{{8}}-{_RANDOM}{{5}}",
    DEPLOYMENT: f"-{_RANDOM}{{5,10}}-{_RANDOM}{{5}}",
    DAEMON_SET: f"-{_RANDOM}{{5}}",
    STATEFUL_SET: "-[0-9]+",
}
#: Kubernetes cuts a name to this length before it adds the last five characters.
_LONGEST_STEM = 58
_SOME_ID = re.compile(r"(-[a-z]*[0-9][a-z0-9]*(-[a-z0-9]{5})?|-[a-z])$")


def workload_of(pod: str) -> tuple[str, Kind | None]:
    """The name and kind of a pod's workload, going by the pod's name alone."""
    for kind, suffix in _SUFFIXES.items():
        if found := re.fullmatch(f"(.+){suffix}", pod):
            return found[1], kind
    return pod[: _LONGEST_STEM - 1] if len(pod) == _LONGEST_STEM + 5 else _SOME_ID.sub("", pod), None


def template_path(kind: Kind) -> tuple[str, ...]:
    return ("spec", "jobTemplate", "spec", "template") if kind == CRON_JOB else ("spec", "template")


def with_containers(kind: Kind, namespace: str, name: str, containers: list[Obj], sidecars: Sequence[Obj] = ()) -> Obj:
    """A manifest that has nothing else."""
    body: Obj = {"spec": compact(containers=containers, initContainers=list(sidecars))}
    for key in reversed(template_path(kind)):
        body = {key: body}
    return kind.new(compact(name=name, namespace=namespace), **body)


class Reference(NamedTuple):
    """A `targetRef` or an owner reference."""

    api_version: str
    kind: str
    name: str

    @classmethod
    def of(cls, given: Obj) -> "Reference":
        return cls(given.get("apiVersion") or "v1", given.get("kind") or "", given.get("name") or "")

    @property
    def workload_kind(self) -> Kind | None:
        """Another product may have a StatefulSet of its own, so the group counts where it is given."""
        group = self.api_version.rpartition("/")[0]
        return next(
            (each for each in WORKLOADS if each.name == self.kind and group in (each.group, "", "extensions")), None
        )

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


@dataclass(frozen=True)
class WorkloadView(View):
    @property
    def selector(self) -> Selector:
        if self.kind == CRON_JOB:
            return selector_of({"matchLabels": dig(self.raw, *template_path(self.kind), "metadata", "labels")})
        given = dig(self.raw, "spec", "selector") or {}
        return selector_of({"matchLabels": given} if self.kind == REPLICATION_CONTROLLER else given)

    @property
    def controller(self) -> Reference | None:
        owners = self.raw["metadata"].get("ownerReferences", ())
        return next((Reference.of(owner) for owner in owners if owner.get("controller")), None)

    @property
    def pod_names(self) -> str:
        """A regular expression for the names of its pods, former ones too."""
        whole = re.escape(self.name) + _SUFFIXES.get(self.kind, _SUFFIXES[DAEMON_SET])
        stem = f"{self.name}-"[:_LONGEST_STEM]
        if self.kind == STATEFUL_SET or len(stem) < _LONGEST_STEM - 10:
            return whole
        return f"{whole}|{re.escape(stem)}[0-9a-z]{{{_LONGEST_STEM - len(stem) + 5}}}"

    @property
    def limits(self) -> dict[str, Obj]:
        """Quantities, for each container of the pod template."""
        containers = [*self._containers("containers"), *self._containers("initContainers")]
        return {each["name"]: dig(each, "resources", "limits") or {} for each in containers}

    @property
    def init_containers(self) -> list[str]:
        return [each["name"] for each in self._containers("initContainers")]

    def _containers(self, field: str) -> list[Obj]:
        return dig(self.raw, *template_path(self.kind), "spec", field) or []
