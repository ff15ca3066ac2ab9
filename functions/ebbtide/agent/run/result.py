"""How a run ended. It stands apart so that the idle agent need not import the engines."""

from dataclasses import dataclass, field

from ebbtide.kube.conditions import Condition
from ebbtide.kube.objects import Obj


@dataclass(frozen=True)
class Result:
    reason: str
    message: str
    #: Further conditions and fields for the Update's status.
    conditions: list[Condition] = field(default_factory=list, metadata={"key": "facts"})
    fields: Obj = field(default_factory=dict)
