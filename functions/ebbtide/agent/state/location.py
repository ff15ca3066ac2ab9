"""Where a run found its state, as the condition `StateDurable` tells people and the command line."""

from dataclasses import dataclass

from ebbtide.common.codec import Line
from ebbtide.kube.conditions import Condition
from ebbtide.resources.update import runs


@dataclass(frozen=True)
class Location:
    #: The project's own, in words.
    backend: str = ""
    #: The Secret that has the state, or the copy of one that is on the pod's disk.
    secret: str = ""

    @staticmethod
    def of(found: Condition) -> "Location":
        stated = (form.read(found.message) for form in (_COPIED, _IN_CLUSTER, _IN_BACKEND))
        return next(filter(None, stated), Location())

    def condition(self) -> Condition:
        if self.backend and self.secret:
            return Condition(runs.STATE_DURABLE, True, "Copied", _COPIED.encode(self))
        form = _IN_CLUSTER if self.secret else _IN_BACKEND
        return Condition(runs.STATE_DURABLE, True, "Durable", form.encode(self))


_IN_CLUSTER = Line(Location, "The state is in the Secret {secret}.")
_IN_BACKEND = Line(Location, "The state is in {backend}.", backend=".+")
_COPIED = Line(
    Location,
    "The state is in {backend} on the pod's disk, and is copied to the Secret {secret} after each run.",
    backend=".+",
)
