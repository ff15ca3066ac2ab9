"""All that a decision about one node rests on."""

from dataclasses import dataclass, field

from ebbtide.controllers.scratch.eviction.protection import Protections
from ebbtide.controllers.scratch.nodes.usage import NodeUsage
from ebbtide.controllers.scratch.nodes.view import NodeView
from ebbtide.resources.scratch.view import ScratchPressureView


@dataclass(frozen=True)
class Observed:
    now: float
    record: ScratchPressureView | None
    node: NodeView | None = None
    #: None unless the node exists and has a valid policy.
    usage: NodeUsage | None = None
    protections: Protections = field(default_factory=Protections)
    #: Whether the recorded delete of a Workspace can no longer meet its preconditions.
    delete_is_stale: bool = False
