"""What an agent and the functions tell each other in the conditions of an Update.

An agent may write nothing but its Update's status, and the Pulumi operator's CRD prunes any field of ours from that.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from ebbtide.common.codec import Json, Line
from ebbtide.kube.conditions import MAX_RECORD, Condition
from ebbtide.kube.objects import digest

CLAIMED = "Claimed"
USAGE = "Usage"
CHANGES = "Changes"
#: Also a condition of the Update's Stack.
FILES = "Files"
#: False while an Update asks for a state, and true once its Stack has it.
STATE_CLAIMED = "StateClaimed"
STATE_PARTS = "StateParts"
#: Also a condition of the Update's Stack.
NEEDS_ACCEPTANCE = "NeedsAcceptance"
ACTIONS = ("create", "update", "replace", "delete")
MAX_PARTS = 256
_MAX_PART_SETS = 32


@dataclass(frozen=True)
class Claim:
    """Who runs an Update. It is written once, conditionally, and so the Update runs at most once."""

    agent: str
    pod_uid: str

    def condition(self) -> Condition:
        return Condition(CLAIMED, True, "Claimed", CLAIM_FORM.encode(self))


@dataclass(frozen=True)
class Usage:
    #: The peak of the container's working set, in bytes.
    memory: int
    #: The most that it used over a few seconds, in millicores.
    cpu: int

    def condition(self) -> Condition:
        return Condition(USAGE, True, "Measured", USAGE_FORM.encode(self))


@dataclass(frozen=True)
class Counts:
    """How many resources a run changes, or a plan would."""

    create: int = 0
    update: int = 0
    replace: int = 0
    delete: int = 0
    #: Imports, moves, outputs and the like.
    other: int = 0

    @classmethod
    def of(cls, actions: Iterable[str]) -> "Counts":
        return cls(**Counter(action if action in ACTIONS else "other" for action in actions))

    @property
    def is_destructive(self) -> bool:
        return bool(self.replace or self.delete)

    def condition(self) -> Condition:
        return Condition(CHANGES, self != Counts(), "Counted", COUNTS_FORM.encode(self))

    def __str__(self) -> str:
        counted = [f"{count} to {action}" for action in ACTIONS if (count := getattr(self, action))]
        return ", ".join(counted) or ("no resource changes" if self.other else "no changes")


@dataclass(frozen=True)
class Files:
    """What a run took from its repository. A commit in which the digest is the same needs no run."""

    commit: str
    #: These two start at the repository's root. The agent found the first, and a person gave the second.
    paths: list[str]
    globs: list[str]
    digest: str

    @classmethod
    def of(cls, found: Condition | None) -> "Files | None":
        return FILES_FORM.read(found.message) if found else None

    def condition(self) -> Condition:
        return Condition(FILES, True, "Recorded", FILES_FORM.encode(self), MAX_RECORD)


@dataclass(frozen=True)
class StateClaim:
    """The state that a run has found, which only one Stack may have."""

    key: str

    def condition(self, *, granted: bool) -> Condition:
        return Condition(STATE_CLAIMED, granted, "Claimed" if granted else "Asked", STATE_CLAIM_FORM.encode(self))

    @staticmethod
    def key_in(found: Condition | None, *, granted: bool) -> str | None:
        claim = STATE_CLAIM_FORM.read(found.message) if found and found.status == granted else None
        return claim.key if claim else None


@dataclass(frozen=True)
class PartsRequest:
    """Secrets that a run needs for one version of a large state."""

    token: str
    count: int


@dataclass(frozen=True)
class Finding:
    """What stops a run until a person accepts it."""

    reason: str
    id: str

    @classmethod
    def about(cls, reason: str, *found: object) -> "Finding":
        """The id follows from what was found, so accepting one waives no other."""
        return cls(reason, digest(reason, found, length=10))

    @classmethod
    def of(cls, found: Condition | None) -> "Finding | None":
        return cls(found.reason, found.message) if found and found.status else None

    def condition(self) -> Condition:
        return Condition(NEEDS_ACCEPTANCE, True, self.reason, self.id)


CLAIM_FORM = Line(Claim, "v1 agent={agent} pod={pod_uid}")
#: The message of `Progressing`. An Update that was claimed before there was a `Claimed` condition has only this.
STORED_CLAIM_FORM = Line(Claim, "Claimed by agent {agent} of pod {pod_uid}.")
USAGE_FORM = Line(Usage, "v1 memory={memory} cpu={cpu}m", cpu="[0-9]{1,9}")
COUNTS_FORM = Line(Counts, "v1 create={create} update={update} replace={replace} delete={delete} other={other}")
FILES_FORM = Json(Files, format=1)
STATE_CLAIM_FORM = Line(StateClaim, "{key}", key="[0-9a-f]{32}")
_PARTS_FORM = Line(PartsRequest, "{token}={count}", token="[0-9a-f]{10}", count="[0-9]{1,3}")


def parts_condition(requests: list[PartsRequest]) -> Condition:
    return Condition(STATE_PARTS, True, "Asked", " ".join(map(_PARTS_FORM.encode, requests)))


def parts_in(found: Condition | None) -> list[PartsRequest]:
    """Bounded, since each part becomes a Secret."""
    asked = filter(None, map(_PARTS_FORM.read, found.message.split()[:_MAX_PART_SETS] if found else ()))
    return [PartsRequest(each.token, min(each.count, MAX_PARTS)) for each in asked]


def accepted_ids(annotation: str | None) -> list[str]:
    """From `ebbtide.dev/accept`, which a person may have typed."""
    return (annotation or "").lower().replace(",", " ").split()
