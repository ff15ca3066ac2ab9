"""The built-in kinds that make pods from a template."""

from dataclasses import dataclass
from typing import NamedTuple

from ebbtide.kube.kinds import DAEMON_SET, STATEFUL_SET, Kind
from ebbtide.kube.objects import Obj, dig
from ebbtide.kube.selectors import Selector, selector_of
from ebbtide.kube.view import View

DEPLOYMENT = Kind("apps/v1", "Deployment", "deployments")
REPLICA_SET = Kind("apps/v1", "ReplicaSet", "replicasets")
JOB = Kind("batch/v1", "Job", "jobs")
CRON_JOB = Kind("batch/v1", "CronJob", "cronjobs")
REPLICATION_CONTROLLER = Kind("v1", "ReplicationController", "replicationcontrollers")
WORKLOADS = (DEPLOYMENT, DAEMON_SET, REPLICA_SET, STATEFUL_SET, JOB, CRON_JOB, REPLICATION_CONTROLLER)


def template_path(kind: Kind) -> tuple[str, ...]:
    return ("spec", "jobTemplate", "spec", "template") if kind == CRON_JOB else ("spec", "template")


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
    def limits(self) -> dict[str, Obj]:
        """Quantities, for each container of the pod template."""
        containers = dig(self.raw, *template_path(self.kind), "spec", "containers") or ()
        return {each["name"]: dig(each, "resources", "limits") or {} for each in containers}
