"""A workspace's pod, its template and its StatefulSet, as decisions read them."""

from dataclasses import dataclass

from ebbtide.common.quantities import Requests
from ebbtide.common.times import parse_time
from ebbtide.kube.conditions import Condition
from ebbtide.kube.kinds import POD, STATEFUL_SET, Kind
from ebbtide.kube.objects import Obj, annotation, dig
from ebbtide.kube.view import View
from ebbtide.pods import specs
from ebbtide.resources import names


@dataclass(frozen=True)
class Template:
    """A pod template: one that we have built, or that of a live StatefulSet."""

    manifest: Obj

    @property
    def revision(self) -> str | None:
        return annotation(self.manifest, names.REVISION_HASH)

    @property
    def account(self) -> str:
        return str(self.manifest["spec"].get("serviceAccountName") or "default")

    @property
    def env_sources(self) -> set[tuple[Kind, str]]:
        """Of the main container."""
        return set(specs.env_sources(specs.main_container(self.manifest["spec"])))


@dataclass(frozen=True)
class StatefulSetView(View):
    kind: Kind = STATEFUL_SET

    @property
    def template(self) -> Template:
        return Template(self.raw["spec"]["template"])

    @property
    def replicas(self) -> int:
        return int(self.raw["spec"]["replicas"])

    @property
    def observed_generation(self) -> int | None:
        return self.status.get("observedGeneration")

    def has_template(self, template: Template) -> bool:
        return self.template.revision == template.revision


@dataclass(frozen=True)
class Termination:
    exit_code: int | None
    reason: str
    message: str
    finished_at: float

    @classmethod
    def of(cls, state: Obj | None) -> "Termination | None":
        if not (ended := dig(state, "terminated")):
            return None
        finished_at = parse_time(text) if (text := ended.get("finishedAt")) else 0
        return cls(ended.get("exitCode"), ended.get("reason", "Error"), ended.get("message", ""), finished_at)


@dataclass(frozen=True)
class ContainerStatus:
    name: str
    waiting_reason: str
    waiting_message: str
    termination: Termination | None
    last_termination: Termination | None
    #: What the kubelet has granted. None from a kubelet that does not say.
    requests: Requests | None

    @classmethod
    def of(cls, status: Obj) -> "ContainerStatus":
        waiting = dig(status, "state", "waiting") or {}
        return cls(
            name=status["name"],
            waiting_reason=waiting.get("reason", ""),
            waiting_message=waiting.get("message", ""),
            termination=Termination.of(status.get("state")),
            last_termination=Termination.of(status.get("lastState")),
            requests=_requests_of(status) if "resources" in status else None,
        )


@dataclass(frozen=True)
class PodView(View):
    kind: Kind = POD

    @property
    def revision(self) -> str | None:
        """That of the template from which it was made."""
        return self.annotations.get(names.REVISION_HASH)

    @property
    def requests(self) -> Requests:
        """Of the main container."""
        return _requests_of(self._main_container)

    @property
    def memory_limit(self) -> str | None:
        """The main container's, or else the whole pod's."""
        path = ("resources", "limits", "memory")
        limit: str | None = dig(self._main_container, *path) or dig(self.raw, "spec", *path)
        return limit

    @property
    def is_ready(self) -> bool:
        return self.holds("Ready")

    @property
    def has_failed(self) -> bool:
        return self.status.get("phase") == "Failed"

    @property
    def was_evicted(self) -> bool:
        return self.status.get("reason") == "Evicted"

    @property
    def failure(self) -> str:
        """In the kubelet's words."""
        return f"{self.status.get('reason', '')} {self.status.get('message', '')}".strip()

    @property
    def unschedulable(self) -> Condition | None:
        """Why the scheduler has found no node."""
        scheduled = self.condition("PodScheduled")
        return scheduled if scheduled and not scheduled.status else None

    @property
    def containers(self) -> list[ContainerStatus]:
        """Init containers first."""
        return list(map(ContainerStatus.of, self._container_statuses))

    @property
    def main(self) -> ContainerStatus | None:
        return next((each for each in self.containers if each.name == names.MAIN_CONTAINER), None)

    @property
    def signs_of_health(self) -> object:
        """To notice a change. It leaves out addresses and the times of probes."""
        conditions = [(each["type"], each["status"], each.get("message")) for each in self.status.get("conditions", ())]
        containers = [(each.get("state"), each.get("resources")) for each in self._container_statuses]
        return self.status.get("phase"), conditions, containers

    @property
    def _main_container(self) -> Obj:
        return specs.main_container(self.raw.get("spec"))

    @property
    def _container_statuses(self) -> list[Obj]:
        return [each for key in ("initContainerStatuses", "containerStatuses") for each in self.status.get(key) or ()]


def _requests_of(container: Obj) -> Requests:
    return dig(container, "resources", "requests") or {}
