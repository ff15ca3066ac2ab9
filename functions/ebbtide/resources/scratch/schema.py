"""The ScratchPolicy kind, and the ScratchPressure that records what is done about one node."""

import re
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, field_validator

from ebbtide.common.errors import BadInput
from ebbtide.common.model import Model, Period, StrictModel, checked_by
from ebbtide.common.quantities import parse_size
from ebbtide.kube.objects import Obj
from ebbtide.kube.selectors import EVERY, LabelSelector, selector_text
from ebbtide.resources.fields import Condition
from ebbtide.resources.narrowing import written_spec


def parse_share(value: object, capacity: int = 0) -> int:
    """Bytes, from a size or from a percentage of `capacity`."""
    if "%" not in (text := str(value).strip()):
        return parse_size(value)
    if not (match := re.fullmatch(r"([0-9]{1,2}(?:\.[0-9]{1,9})?) ?%", text)):
        raise BadInput(f"{text[:40]!r} is not a percentage below 100; write it like 15% or 7.5%")
    # The kubelet's arithmetic, so that its own threshold gives its own figure.
    return int(capacity * _float32(_float32(float(match[1])) / 100))


def _float32(number: float) -> float:
    return float(struct.unpack("f", struct.pack("f", number))[0])


Share = Annotated[Any, checked_by(parse_share)]
NodeSelector = Annotated[
    LabelSelector | None,
    BeforeValidator(lambda given: None if given == EVERY else given, json_schema_input_type=LabelSelector | str),
]


class ScratchSpec(StrictModel):
    node_selector: NodeSelector = None
    """Or `*` for every node. A new policy must give it. Of several that select a node, the first by name has it."""
    reserve: Share = "0"
    """Held back from pods on top of what the node holds back: a quantity, or a percentage of the capacity."""
    threshold: Share = "0"
    """Reclaim when less than this is free on the disk: a quantity or a percentage. Set it above the kubelet's."""
    minimum_reclaim: Share = "0"
    """Once reclaiming has begun, it goes on until there is this much to spare: a quantity or a percentage."""
    mode: Literal["Report", "ReclaimWorkspaces", "EvictPods"] = "Report"
    """Report only says what would go. EvictPods reclaims idle workspaces first."""
    evict_pods_without_controller: bool = False
    """Nothing makes such a pod again, so otherwise it is left to the kubelet."""
    oversized: Literal["Refuse", "Warn"] = "Refuse"
    """What admission does with a pod that its node, or every node, is too small for."""
    interval: Period = "1m"
    """Between two passes over the nodes. There is at most one for each resync."""

    @field_validator("node_selector")
    @classmethod
    def _selects_something(cls, selector: LabelSelector | None) -> LabelSelector | None:
        selector_text(selector or EVERY)
        return selector


class ScratchStatus(Model):
    observed_generation: int = 0
    conditions: list[Condition] = []
    nodes: int = 0
    """Those that the policy had in its last pass."""
    unknown_nodes: int = 0
    """Those among them without a capacity or without stats."""


@dataclass(frozen=True)
class Policy:
    name: str
    spec: ScratchSpec
    #: Why the stored spec is invalid. Then `spec` is one that does nothing.
    problem: str = ""

    @classmethod
    def of(cls, policy: Obj) -> Self:
        name, given = policy["metadata"]["name"], written_spec(policy)
        try:
            return cls(name, ScratchSpec.read(given, "spec"))
        except BadInput as error:
            return cls(name, _inert_spec(given), str(error))

    def selects(self, labels: Mapping[str, str]) -> bool:
        return self.spec.node_selector is None or self.spec.node_selector.matches(labels)


def _inert_spec(invalid: Obj) -> ScratchSpec:
    """An invalid policy keeps its nodes, or a slip in a cautious one would hand them to a bolder one."""
    try:
        return ScratchSpec.read({"oversized": "Warn", "nodeSelector": invalid.get("nodeSelector")}, "")
    except BadInput:
        return ScratchSpec(oversized="Warn")


def policy_for(node_labels: Mapping[str, str], policies: list[Policy]) -> Policy | None:
    return next((policy for policy in policies if policy.selects(node_labels)), None)


class PressureSpec(Model):
    """Empty. The controller makes one of these for a node under pressure, with the node's name."""


class PressureStatus(Model):
    model_config = ConfigDict(extra="ignore", validate_by_name=True)

    policy: str = ""
    signals: list[str] = []
    """Each holds from when it trips until the minimum reclaim is reached."""
    reason: str = ""
    message: str = ""
    """With the numbers of the time when it was written."""
    pod: str = ""
    """The pod that was told to go, or that would be."""
    leaving: str = ""
    """The UID of the pod that was told to go, until it has gone."""
    told_at: str = ""
    workspace: str = ""
    """If that pod goes with its Workspace: the UID and version that the delete carries."""
    spent_sample: str = ""
    """By the node's clock. Only a later sample can make another pod go."""
    look_again_at: str = ""
    refused: list[str] = []
    """The UIDs of pods whose eviction was refused. They are tried last."""
