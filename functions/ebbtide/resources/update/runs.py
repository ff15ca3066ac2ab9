"""The life of an Update: pending, assigned to a pod, claimed by its agent, complete."""

from collections.abc import Iterable
from typing import NamedTuple

from ebbtide.common.times import format_time
from ebbtide.kube import conditions
from ebbtide.kube.conditions import MAX_MESSAGE, Condition
from ebbtide.kube.objects import Obj, annotation, compact, dig
from ebbtide.resources import names

SUCCEEDED = "UpdateSucceeded"
FAILED = "UpdateFailed"
ABORTED = "Aborted"
CANCELED = "Canceled"
CONFLICT = "UpdateConflict"
DEADLINE_EXCEEDED = "DeadlineExceeded"
DELETED = "UpdateDeleted"
DELETES_EVERYTHING = "DeletesEverything"
INVALID_TOKEN = "InvalidAccessToken"
OUT_OF_MEMORY = "OutOfMemory"
RESOURCES_UNTRACKED = "ResourcesUntracked"
SOURCE_UNAVAILABLE = "SourceUnavailable"
SPEC_INVALID = "SpecInvalid"
STATE_AT_RISK = "StateAtRisk"
STATE_LOCKED = "StateLocked"
STATE_LOST = "StateLost"
STATE_MISMATCH = "StateMismatch"
STATE_MOVED = "StateMoved"
STATE_NOT_SAVED = "StateNotSaved"
STATE_SHARED = "StateShared"
UNEXPECTED_CHANGES = "UnexpectedChanges"
VERSION_TOO_LOW = "PulumiVersionTooLow"

LAST_SUCCEEDED = "LastUpdateSucceeded"
CHANGES_PENDING = "ChangesPending"
STATE_DURABLE = "StateDurable"
STATE_ON_POD = "StateOnPod"
TRACKS_RESOURCES = "TracksResources"
INHERITED_REMEDY = (
    "The Pulumi operator made that pod, and a run needs a new one. Copy the state to a remote backend or a persistent "
    "volume, then delete the Workspace."
)
AT_RISK_REMEDY = "Copy it out and store it with `ebbtide state push`, then delete the pod."


class Assignment(NamedTuple):
    """The one Update that a Workspace's pod may run. While it stands, the Workspace counts as busy."""

    update: str
    pod_uid: str

    @classmethod
    def of(cls, workspace: Obj | None) -> "Assignment | None":
        update, _, pod_uid = (annotation(workspace, names.ASSIGNMENT) or "").partition("/")
        return cls(update, pod_uid) if update else None

    def __str__(self) -> str:
        return f"{self.update}/{self.pod_uid}"


def on_pod_disk(backend: str) -> Condition:
    message = f"The only copy of the state ({backend}) is on the pod's own disk, and is lost with the pod."
    return Condition(STATE_DURABLE, False, "PodDisk", message)


def left_on_pod(places: Iterable[object]) -> Condition:
    """What is on the pod's disk after a run. Unlike StateDurable, this covers other stacks and unsaved state."""
    if where := ", ".join(map(str, places)):
        return Condition(STATE_ON_POD, True, "PodDisk", on_pod_disk(where).message)
    return Condition(STATE_ON_POD, False, "NoLocalState")


def pin(workspace: Obj) -> str:
    return "{uid}/{generation}".format_map(workspace["metadata"])


def fits(update: Obj, workspace: Obj | None) -> bool:
    """A Stack's Update runs only against the very Workspace spec that it was made for."""
    return workspace is not None and annotation(update, names.PINNED_TO) in (None, pin(workspace))


def is_complete(update: Obj) -> bool:
    return conditions.holds(update, "Complete")


def is_running(update: Obj) -> bool:
    return conditions.holds(update, "Progressing") and not is_complete(update)


def is_waiting(update: Obj) -> bool:
    return not is_running(update) and not is_complete(update)


def has_begun(record: Obj | None, update: str) -> bool:
    """By a workspace's state record, which tells even once the Update has been deleted."""
    return annotation(record, names.HOLDER) == update


def is_under_way(record: Obj | None, deleted_update: str) -> bool:
    return has_begun(record, deleted_update) and annotation(record, names.ENDED) != deleted_update


def belongs_to_stack(update: Obj) -> bool:
    """Whether a Stack made this Update, and so must still want it for it to run."""
    return annotation(update, names.PINNED_TO) is not None


def claimed_by(update: Obj, identity: str) -> bool:
    """Whether the claim names this pod UID or agent id. The operator's CRD has no other field for it."""
    claim = conditions.find(update, "Progressing")
    return claim is not None and claim.status and identity in claim.message


def has_agent(update: Obj) -> bool:
    """A run that the Pulumi operator began has none, and ended when the operator did."""
    return claimed_by(update, "Claimed by agent")


def outcome(update: Obj) -> str:
    failed = conditions.find(update, "Failed")
    if failed is None:
        return FAILED
    return failed.reason if failed.status else SUCCEEDED


def waiting(update: Obj, reason: str, message: str, now: float) -> Obj:
    return _status(update, [Condition("Progressing", False, reason, message)], now)


def claimed(update: Obj, pod_uid: str, agent_id: str, now: float) -> Obj:
    states = [
        Condition("Progressing", True, "Progressing", f"Claimed by agent {agent_id} of pod {pod_uid}."),
        Condition("Complete", False, "Progressing"),
        Condition("Failed", False, "Progressing"),
    ]
    return _status(update, states, now, startTime=format_time(now))


def finished(update: Obj, reason: str, message: str, now: float, also: Iterable[Condition] = (), **more: object) -> Obj:
    states = [
        Condition("Progressing", False, "Complete"),
        Condition("Complete", True, "Updated" if reason == SUCCEEDED else reason),
        Condition("Failed", reason != SUCCEEDED, reason, message),
        *also,
    ]
    return _status(update, states, now, endTime=format_time(now), message=message[:MAX_MESSAGE], **more)


def _status(update: Obj, states: list[Condition], now: float, **fields: object) -> Obj:
    return {
        **(dig(update, "status") or {}),
        **compact(**fields),
        "observedGeneration": update["metadata"]["generation"],
        "conditions": conditions.merged(update, states, now),
    }
