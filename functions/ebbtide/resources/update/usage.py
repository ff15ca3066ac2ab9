"""What a run used. It travels in a condition of its Update, as the operator's CRD prunes any field of ours."""

import re
from dataclasses import dataclass
from typing import Self

from ebbtide.kube import conditions
from ebbtide.kube.conditions import Condition
from ebbtide.kube.objects import Obj

TYPE = "Usage"
_MESSAGE = re.compile(r"v1 memory=([0-9]{1,18}) cpu=([0-9]{1,9})m")


@dataclass(frozen=True)
class Usage:
    #: The peak of the container's working set, in bytes.
    memory: int
    #: The most that it used over a few seconds, in millicores.
    cpu: int

    def condition(self) -> Condition:
        return Condition(TYPE, True, "Measured", f"v1 memory={self.memory} cpu={self.cpu}m")

    @classmethod
    def of(cls, update: Obj | None) -> Self | None:
        """None if nothing was measured, or it is written in a way that this release does not know."""
        found = conditions.find(update, TYPE)
        match = _MESSAGE.fullmatch(found.message) if found and found.status else None
        return cls(int(match[1]), int(match[2])) if match else None
