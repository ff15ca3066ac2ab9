"""How far a pass has come, and its totals."""

from pydantic import ConfigDict, Field

from ebbtide.common.model import Model
from ebbtide.controllers.scratch.nodes.pressure import pressures
from ebbtide.controllers.scratch.nodes.usage import NodeUsage


class Progress(Model):
    """What a marker carries. No removal rests on it."""

    model_config = ConfigDict(frozen=False, extra="ignore", validate_by_name=True)

    generation: int
    started_at: float = Field(allow_inf_nan=False)
    token: str = ""
    nodes: int = 0
    unknown: int = 0
    overcommitted: int = 0
    pressured: int = 0
    over_limit: int = 0
    #: Of the nodes that are known, so that the three can be compared.
    allocatable: int = 0
    claimed: int = 0
    used: int = 0
    problem: str = ""

    def count(self, node: NodeUsage) -> None:
        self.nodes += 1
        self.overcommitted += node.is_overcommitted
        self.pressured += bool(pressures(node))
        self.over_limit += sum(bool(pod.over_limit) for pod in node.pods)
        if node.is_known:
            self.allocatable += node.allocatable or 0
            self.claimed += node.claimed
            self.used += node.used or 0
        else:
            self.unknown += 1
            self.problem = self.problem or node.problem or f"{node.name} does not report its disk's size and use"
