"""A plan as people see it, with its secrets masked. The agent writes it into the status of a StackPlan."""

from dataclasses import dataclass, field

from ebbtide.common.codec import Json

SENSITIVE = "(sensitive)"
UNKNOWN = "(known after apply)"


@dataclass(frozen=True)
class Attribute:
    path: str
    #: As JSON text, or one of the two words above. None if it has no value.
    before: str | None = None
    after: str | None = None
    forces_replacement: bool = field(default=False, metadata={"key": "forcesReplacement"})


@dataclass(frozen=True)
class Change:
    address: str
    action: str
    attributes: list[Attribute] = field(default_factory=list)

    @property
    def destroys(self) -> bool:
        return self.action in ("delete", "replace")


@dataclass(frozen=True)
class Document:
    summary: str
    #: Creates, updates, replacements and deletes.
    changes: list[Change] = field(default_factory=list)
    #: Imports, moves, outputs and the like.
    other: list[Change] = field(default_factory=list)
    #: Whether attributes or entries are left out, for lack of room.
    abridged: bool = False

    @property
    def has_changes(self) -> bool:
        return bool(self.changes or self.other)


DOCUMENT_FORM = Json(Document, format=1)
