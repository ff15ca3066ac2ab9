"""What a run is about to create, and how far it has got. It tells what a killed run may have left untracked."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from ebbtide.agent.state.snapshot import Resource, Snapshot


@dataclass(frozen=True)
class Create:
    address: str
    type: str
    stage: Literal["planned", "started", "made"] = "planned"
    id: str = ""
    #: The ids that the state had at this address before.
    replaces: list[str] = field(default_factory=list)
    #: The Update that left it untracked.
    run: str = ""


@dataclass
class Journal:
    #: The Update's name and type.
    run: str
    type: str
    #: With the times or the process, this tells the run's lock from any other.
    host: str
    began: float
    held_lock_at: float = 0
    pid: int = 0
    creates: dict[str, Create] = field(default_factory=dict)

    def advance(self, address: str, stage: Literal["started", "made"], id_: str = "") -> None:
        if address in self.creates:
            self.creates[address] = replace(self.creates[address], stage=stage, id=id_)

    def suspects(self, *, is_whole: bool) -> list[Create]:
        """A journal that is not whole may lack its last lines, so any planned create may have begun."""
        return [each for each in self.creates.values() if each.stage != "planned" or not is_whole]


def creates_of(resources: Iterable[Resource], state: Snapshot | None) -> list[Create]:
    before: dict[str, list[str]] = {}
    for each in state.resources if state else ():
        before.setdefault(each.address, []).append(each.id)
    return [Create(each.address, each.type, replaces=before.get(each.address, [])) for each in resources]


def untracked(creates: Iterable[Create], tracked: Iterable[Resource]) -> list[Create]:
    """Those that are neither tracked under their id, nor have something new at their address."""
    ids, at = set(), dict[str, set[str]]()
    for resource in tracked:
        ids.add((resource.type, resource.id))
        at.setdefault(resource.address, set()).add(resource.id)
    return [
        each
        for each in creates
        if not (each.id and (each.type, each.id) in ids) and not at.get(each.address, set()) - set(each.replaces)
    ]
