"""What Nodes and pods say about local storage. Sizes are bytes."""

from dataclasses import dataclass

from ebbtide.kube.kinds import DAEMON_SET, NODE, POD, Kind
from ebbtide.kube.objects import annotation, dig
from ebbtide.kube.view import View
from ebbtide.pods import storage
from ebbtide.pods.storage import RESOURCE, stored_bytes

MIRROR = "kubernetes.io/config.mirror"


@dataclass(frozen=True)
class NodeView(View):
    kind: Kind = NODE

    @property
    def capacity(self) -> int | None:
        return stored_bytes(dig(self.status, "capacity", RESOURCE)) or None

    @property
    def allocatable(self) -> int | None:
        stated = dig(self.status, "allocatable", RESOURCE)
        return None if stated is None else stored_bytes(stated)


@dataclass(frozen=True)
class PodView(View):
    kind: Kind = POD

    @property
    def static_uid(self) -> str | None:
        """Of a mirror pod: the UID by which the kubelet knows the static pod."""
        return annotation(self.raw, MIRROR)

    @property
    def is_finished(self) -> bool:
        return self.status.get("phase") in ("Succeeded", "Failed")

    @property
    def has_controller(self) -> bool:
        return any(owner.get("controller") for owner in self.raw["metadata"].get("ownerReferences", ()))

    @property
    def belongs_to_daemon_set(self) -> bool:
        """Of any API group, as each would only put the pod back."""
        return any(owner["kind"] == DAEMON_SET.name for owner in self.raw["metadata"].get("ownerReferences", ()))

    @property
    def priority(self) -> int:
        return int(self.raw["spec"].get("priority", 0))

    @property
    def request(self) -> int:
        return storage.request(self.raw["spec"])

    @property
    def claim(self) -> int:
        return storage.claim(self.raw["spec"])

    @property
    def limit(self) -> int:
        return storage.limit(self.raw["spec"])

    @property
    def volume_limits(self) -> dict[str, int]:
        return storage.size_limits(self.raw["spec"])

    @property
    def container_limits(self) -> dict[str, int]:
        return {each["name"]: storage.limit_of(each) for each in storage.running_containers(self.raw["spec"])}
