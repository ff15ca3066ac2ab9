"""How much each node could hold, and whether a pod is too large for it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ebbtide.common.quantities import format_bytes
from ebbtide.controllers.scratch.nodes import usage
from ebbtide.controllers.scratch.nodes.view import NodeView
from ebbtide.resources.scratch.schema import Policy, policy_for


@dataclass(frozen=True)
class Oversize:
    message: str
    #: Whether a policy asks for a warning in place of a refusal.
    warn_only: bool


@dataclass(frozen=True)
class Sizes:
    """With no nodes, as after a failed reading, nothing is known and every pod fits."""

    allocatable: dict[str, int | None] = field(default_factory=dict)
    #: The node with the most, if that of every node is known.
    largest: str | None = None
    #: Those whose policy says `oversized: Warn`.
    warn_only_nodes: frozenset[str] = frozenset()
    #: Whether any policy says so, as it may stand for a pool that has no nodes yet.
    warn_only: bool = False

    @classmethod
    def of(cls, nodes: Iterable[NodeView], policies: list[Policy]) -> "Sizes":
        sizes, warn_only_nodes = {}, set()
        for node in nodes:
            policy = policy_for(node.labels, policies)
            sizes[node.name] = usage.allocatable(node, policy)
            if policy and policy.spec.oversized == "Warn":
                warn_only_nodes.add(node.name)
        largest = None if None in sizes.values() else max(sizes, key=lambda name: sizes[name] or 0, default=None)
        warn_only = any(each.spec.oversized == "Warn" for each in policies)
        return cls(sizes, largest, frozenset(warn_only_nodes), warn_only)

    def oversize(self, claim: int, node: str) -> Oversize | None:
        room = self.allocatable.get(node or self.largest or "")
        if room is None or claim <= room:
            return None
        where = f"its node, {node}," if node else f"the largest node, {self.largest},"
        message = (
            f"The pod claims {format_bytes(claim)} of local storage ({claim} bytes), "
            f"but {where} has {format_bytes(room)} allocatable ({room} bytes)."
        )
        return Oversize(message, node in self.warn_only_nodes if node else self.warn_only)
