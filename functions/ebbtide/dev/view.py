"""A workspace's pod, as the local node reads it."""

from dataclasses import dataclass

from ebbtide.kube.kinds import POD, Kind
from ebbtide.kube.objects import Obj, dig
from ebbtide.kube.view import View
from ebbtide.pods import specs
from ebbtide.resources import names


@dataclass(frozen=True)
class PodView(View):
    kind: Kind = POD

    @property
    def is_scheduled(self) -> bool:
        """Whether a real node has it."""
        return bool(self.raw["spec"].get("nodeName"))

    @property
    def service_account(self) -> str:
        return str(self.raw["spec"].get("serviceAccountName", "default"))

    @property
    def grace_period(self) -> int:
        return int(self.raw["spec"].get("terminationGracePeriodSeconds", 30))

    @property
    def main_container(self) -> Obj:
        """Whole, to resolve its environment."""
        return specs.main_container(self.raw["spec"])

    @property
    def image(self) -> str | None:
        return self.main_container.get("image")

    @property
    def resources(self) -> Obj | None:
        return self.main_container.get("resources")

    @property
    def downward_variables(self) -> dict[str, str]:
        """Those that the main container takes from the pod's own fields."""
        paths = {
            each["name"]: dig(each, "valueFrom", "fieldRef", "fieldPath") for each in self.main_container.get("env", ())
        }
        return {name: str(dig(self.raw, *path.split(".")) or "") for name, path in paths.items() if path}

    @property
    def provider_cache(self) -> str | None:
        """The name of the claim."""
        volumes = (each for each in self.raw["spec"].get("volumes", ()) if each["name"] == names.PROVIDERS_VOLUME)
        return next((dig(each, "persistentVolumeClaim", "claimName") for each in volumes), None)

    def shows(self, state: Obj, last_state: Obj, *, ready: bool) -> bool:
        """Whether its status says this of its container."""
        shown: Obj = next(iter(self.status.get("containerStatuses") or ()), {})
        return (shown.get("state"), shown.get("lastState"), self.holds("Ready")) == (state, last_state, ready)
