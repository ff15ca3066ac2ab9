"""When a run must not go on, and what to tell the person who has to decide."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ebbtide.agent.state.journal import Create
from ebbtide.agent.state.record import Entry
from ebbtide.agent.state.snapshot import Identity, Resource
from ebbtide.resources.update import runs

# A condition's message has room for a few. The log has all.
_LISTED_CHARACTERS = 1100


class Objection(NamedTuple):
    reason: str
    #: What was found, and how to mend it.
    message: str
    #: What accepting it does, as the start of a sentence.
    otherwise: str
    #: Follows the message, with its lines as they are.
    details: str = ""


@dataclass(frozen=True)
class Changes:
    """What a plan would do to resources."""

    deletes: int = 0
    #: How many would exist afterwards.
    leaves: int = 0
    #: Those that would outlast a lost state.
    creates: Sequence[Resource] = field(default_factory=list)
    imports: Sequence[Resource] = field(default_factory=list)


def compare(known: Entry, found: Identity, place: str) -> Objection | None:
    """Whether `found` is the state that the last run left, a later one, or a copy of it at a new place."""
    last = known.state
    if not last.resources:
        return None
    before = f"the last run left {last} in {known.place}" if last.lineage else "the Stack has had resources"
    if not found.resources:
        # Pulumi's lineage goes with the last resource.
        is_same = found.lineage == last.lineage or (known.journal and known.journal.type == "destroy")
        if known.journal and is_same and found.serial >= last.serial:
            return None  # That run emptied it.
        return Objection(
            runs.STATE_MOVED if last.lineage and place != known.place else runs.STATE_LOST,
            f"The state in {place} is empty, but {before}. A run would make those resources again, and a destroy "
            "would miss them. Undo the change of backend or `stack`, or put the state there, then `ebbtide reconcile`. "
            "`ebbtide state history` shows what the cluster has.",
            "To start afresh and leave them untracked",
        )
    same_resources = found.digest == last.digest or not last.digest
    if found.lineage == last.lineage:
        fits, what = found.serial > last.serial or (found.serial == last.serial and same_resources), "an older one"
    else:
        fits, what = found.digest == last.digest or not last.lineage, "another one"
    message = (
        f"The state in {place} is {what}: it has {found}, but {before}. A run might make resources twice, or delete "
        "another's. Undo the change of backend or `stack`, or put the right state there, then `ebbtide reconcile`."
    )
    return None if fits else Objection(runs.STATE_MISMATCH, message, "To go on from this state")


def shared(place: str, owner: str) -> Objection:
    return Objection(
        runs.STATE_SHARED,
        f"The state in {place} is that of {owner}, or a copy of it, so a run might delete what that one made. Give "
        "each a `stack` or a backend of its own, take any terraform.tfstate out of the source, or delete one of them.",
        "To use it all the same",
    )


def beside_default(place: str) -> Objection:
    return Objection(
        runs.STATE_MOVED,
        f"The state in {place} is empty, but the backend's default workspace tracks resources or cannot be read. If "
        "they are this Stack's, set `stack` to `default`, or a run would make them again.",
        "To start empty",
    )


def locked(holder: str, command: str) -> Objection:
    otherwise = f"If nothing else is running, use {command}. To have it done here"
    return Objection(runs.STATE_LOCKED, f"The state is locked by {holder}.", otherwise)


def deletes_everything(changes: Changes) -> Objection | None:
    if not changes.deletes or changes.leaves > 0:
        return None
    message = f"The plan deletes every resource ({changes.deletes}) and creates none. Check the source and the config."
    return Objection(runs.DELETES_EVERYTHING, message, "To delete them")


def untracked(creates: Sequence[Create], replaced: Sequence[str], *, can_import: bool = True) -> Objection:
    """Those that certainly exist come first."""
    entries = [
        _remedy(each, each.address in replaced)
        for each in sorted(creates, key=lambda each: (not each.id, each.address))
    ]
    remedy = (
        "Give each that exists the resource option `import`"
        if creates[0].address.startswith("urn:")
        else "Add an `import` block for each that exists"
    )
    remedy = remedy if can_import else "A destroy imports nothing, so delete each that exists"
    message = (
        f"A run was cut short, and the state lacks {len(creates)} of the resources that it made or may have made. "
        f"{remedy}; `ebbtide logs` lists them all."
    )
    return Objection(runs.RESOURCES_UNTRACKED, message, "Once none of them exists", "\n".join(entries))


def abridged(details: str) -> str:
    """Cut between two entries."""
    if len(details) <= _LISTED_CHARACTERS:
        return details
    return details[:_LISTED_CHARACTERS].rpartition("\n# ")[0] + "\n# The log has the rest."


def _remedy(create: Create, has_predecessor: bool) -> str:
    what = {"made": "was made", "started": "was being made", "planned": "may have been begun"}[create.stage]
    lines = [f"# {create.address} {what}{'' if create.id else ', and its id is not known'}."]
    if has_predecessor:
        return f"{lines[0]} What it was to replace is still tracked, so delete the new one {create.id}".rstrip()
    if create.address.startswith("urn:"):
        return lines[0]
    text = json.dumps(create.id or "ID", ensure_ascii=False).replace("${", "$${").replace("%{", "%%{")
    block = ["import {", f"  to = {create.address}", f"  id = {text}", "}"]
    return "\n".join(lines + [line if create.id else f"#{line}" for line in block])
